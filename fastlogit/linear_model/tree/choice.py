"""Whether a job gets a tree in place of the flat model that it would otherwise have."""

from collections.abc import Container
from contextlib import suppress
from itertools import chain
from typing import Any

from fastlogit.base.parameters import changed_parameters, defaults_of
from fastlogit.problem.label_lists import as_label_lists
from fastlogit.problem.label_matrix import LabelMatrix
from fastlogit.problem.series import as_list

MOST_FLAT = 256  # labels; a flat model of more takes gigabytes, and is no more accurate


def wants_tree(multi_class: str, y: Any) -> bool:
    if multi_class != "auto":
        return multi_class == "tree"
    if (count := _label_count(y)) > MOST_FLAT:
        import logging

        logging.getLogger("fastlogit").warning(
            "There are %s labels, so the model is a tree of them. Set multi_class to 'tree' to "
            "choose that, or to 'multinomial' for one flat model.",
            f"{count:,}",
        )
    return count > MOST_FLAT


def as_tree(flat: Any, chosen: Container[str]) -> Any:
    """A tree with the parameters of a flat model, but its own C and grid unless `chosen`."""
    from fastlogit.linear_model.tree.classifier import LabelTreeClassifier

    given, taken = flat.get_params(), defaults_of(LabelTreeClassifier)
    for name in changed_parameters(flat, "bounds", "standardize"):
        raise ValueError(f"`{name}` does not apply to a tree. Set `multi_class` to multinomial.")
    given["l1_ratio"] = given.get("l1_ratio") or (given.get("l1_ratios") or [0.0])[0]
    own = [name for name in ("C", "Cs", "scoring") if name not in chosen]
    return LabelTreeClassifier(**{n: given[n] for n in taken if n in given and n not in own})


def _label_count(y: Any) -> int:
    """0 for counts and probabilities, which only a flat model takes, and for a y that is wrong."""
    with suppress(TypeError, ValueError):
        if len(getattr(y, "shape", ())) > 1 and y.shape[1] > 1:
            return y.shape[1] if y.shape[1] > MOST_FLAT and LabelMatrix.of(y) is not None else 0
        lists = as_label_lists(y)
        labels = set(chain.from_iterable(lists) if lists else as_list(y))
        return 0 if any(isinstance(each, float) and each % 1 for each in labels) else len(labels)
    return 0
