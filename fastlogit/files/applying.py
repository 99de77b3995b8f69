"""A fitted model, applied to files."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastlogit.base.parameters import COUNT, one_of
from fastlogit.exceptions import warn
from fastlogit.files.description import (
    FilesOrPaths,
    as_files,
    class_name,
    given,
    refuse,
    selection_for,
)
from fastlogit.files.feeding import dataset_for
from fastlogit.files.scoring import Scorer
from fastlogit.io.spelling import as_text, as_values
from fastlogit.problem.footprint import require_scores
from fastlogit.problem.label_lists import to_lists
from fastlogit.problem.label_matrix import LabelMatrix

if TYPE_CHECKING:
    from fastlogit.stats.evaluation.report import Report

MOST_COLUMNS = 100  # of probabilities; nobody reads more,
USUAL_TOP = 5  # and these are the ones that they look for
MOST_MEASURED = 256  # classes whose every probability is kept: 2 kB a row
MEASURED_TOP = 10  # the last of a report's usual ranks


class Predictions(NamedTuple):
    ids: list[Any] | None
    labels: list[Any]
    proba: Any


def predict_files(
    model: Any, files: FilesOrPaths, top: int | str = "auto"
) -> Iterator[Predictions]:
    """For each batch of rows in turn: its `ids` or None, its predicted `labels`, and `proba`.

    Parameters
    ----------
    model : fitted classifier
        Its `threshold` and `n_jobs` apply.
    files : Files, path or list of paths
        Every row is answered, even an empty one. A model of text also takes plain lines. If `id`
        is a list, each row's ids are a tuple.
    top : int, "all" or "auto", default="auto"
        With "all", `proba` is what `predict_proba` gives. With a number, it is the pair that
        `predict_top` gives. "auto" is "all" up to 100 labels, and 5 for more.
    """
    files, k = as_files(files), top_count(model, top)
    wanted = selection_for(model, files)
    classes = model.classes_.astype(object)  # so that the rows share them
    with dataset_for(model, files, wanted, every_row=True, lines=wanted.shape == "texts") as data:
        for batch, rows, chosen, proba in Scorer(model, k).over(data, wanted):
            columns = [cells[rows.start : rows.stop] for cells in (batch.ids or {}).values()]
            spelt = [list(map(as_text, as_values(cells))) for cells in columns]
            ids = spelt[0] if isinstance(files.id, str) else list(zip(*spelt, strict=True)) or None
            labels = to_lists(chosen, classes) if chosen.ndim == 2 else classes[chosen].tolist()
            yield Predictions(ids, labels, (model.classes_[proba[0]], proba[1]) if k else proba)


def evaluate_files(model: Any, files: FilesOrPaths, top: int | str = "auto") -> Report:
    """What `evaluate` gives for the rows of labelled files, with the classes spelt as strings.

    Parameters
    ----------
    model : fitted classifier
        Its `threshold` and `n_jobs` apply.
    files : Files, path or list of paths
    top : int, "all" or "auto", default="auto"
        How many of each row's likeliest labels are measured. The log loss and the areas need them
        all. "auto" is "all" up to 256 labels, and 10 for more.
    """
    from fastlogit.files.labels import Labels
    from fastlogit.stats.evaluation.measuring import evaluate
    from fastlogit.stats.evaluation.outcomes import as_truth
    from fastlogit.stats.evaluation.top import TopReport

    files, k = as_files(files), top_count(model, top, MOST_MEASURED, MEASURED_TOP)
    refuse(given(id=files.id), "applies only to predicting")
    wanted, classes = selection_for(model, files), list(map(class_name, model.classes_.tolist()))
    k = k if k and len(classes) > max(k, 2) else None
    labels = Labels(classes, several=model.kind_ == "multilabel")
    with dataset_for(model, files, wanted) as data:
        parts, n_rows = [], 0
        for batch, rows, *answers in Scorer(model, k).over(data, wanted, labels, overlap=True):
            parts.append((batch.codes[rows.start : rows.stop], *answers))
            n_rows += len(rows)
            require_scores(n_rows, k or len(classes))  # to join them
    codes, chosen, probas = zip(*parts, strict=True)
    truth, known = labels.decode(np.concatenate(codes)), set(classes)
    if unknown := sorted(labels.counts.keys() - known):
        problem = f"The model has the classes {_some(classes)}, but the rows also have "
        problem += _some(unknown)
        if labels.several:
            warn(f"{problem}, which are not measured.")
        elif len(classes) > 2 and 2 * sum(labels.counts[name] for name in classes) > n_rows:
            # Among many classes, a rare one may well have been absent from the training rows.
            warn(f"{problem}, which count as mistakes with a probability of 0.")
            classes += unknown
        else:
            raise ValueError(f"{problem}.")
    truth = list(map(known.intersection, truth)) if labels.several else truth
    if not k:
        proba = np.concatenate(probas)
        proba = np.pad(proba, [(0, 0), (0, len(classes) - len(known))]) if unknown else proba
        return evaluate(truth, proba, classes=classes, threshold=model.threshold_)
    places, proba = map(np.concatenate, zip(*probas, strict=True))
    predicted = LabelMatrix.stacked(chosen) if labels.several else np.concatenate(chosen)
    names = np.array(classes)
    return TopReport(
        names, as_truth(truth, names), (places, proba), predicted, model.threshold_, None
    )


def top_count(model: Any, top: Any, most: int = MOST_COLUMNS, usual: int = USUAL_TOP) -> int | None:
    """How many of each row's likeliest labels are wanted; None for a probability of every one."""
    (COUNT | one_of("all", "auto")).check("applying a model to files", "top", top)
    if top == "auto":
        return usual if len(model.classes_) > most else None
    return None if top == "all" else int(top)


def _some(names: list[str]) -> str:
    return ", ".join(map(repr, names[:8])) + ", ..." * (len(names) > 8)
