"""A search's attributes, in the forms that scikit-learn's scripts read."""

from typing import Any, Self

import numpy as np

from fastlogit.runtime.types import Floats

MOST_UNASKED = 2**20  # coefficients that a search keeps of its folds' models: 8 MB


class ChosenValue(float):
    """A number that `[k]` also gives, since scikit-learn long had one for each class."""

    __iter__ = None  # or indexing would make it look like a list
    _count: int

    @classmethod
    def for_each(cls, value: float, count: int) -> Self:
        chosen = cls(value)
        chosen._count = count
        return chosen

    def __getitem__(self, k: Any) -> Any:
        return np.full(self._count, float(self))[k]

    def __reduce__(self) -> tuple[Any, ...]:
        return float, (float(self),)


def keep_results(
    search: Any, C: float, l1_ratio: float, scores: Floats, paths: Floats | None
) -> None:
    """`scores` are (folds, l1_ratios, Cs), and `paths` have (scores, coefficients) for each."""
    count = len(search.intercept_)
    found: dict[str, Any] = {"C_": C, "l1_ratio_": l1_ratio, "scores_": scores}
    for name in ("C_", "l1_ratio_"):
        found[name] = ChosenValue.for_each(found[name], count)
    if paths is not None:
        found["coefs_paths_"] = paths
    if search.use_legacy_attributes:
        labels = search.classes_.tolist()[-count:]
        with_ratios = search._ratios_are_given()
        found |= {name: found[name][:] for name in ("C_", "l1_ratio_")}
        found["scores_"] = _by_class(np.repeat(scores[..., None], count, 3), labels, with_ratios)
        if paths is not None:
            found["coefs_paths_"] = _by_class(paths, labels, with_ratios)
    vars(search).update(found)


def plain_results(search: Any) -> tuple[float, float, Floats]:
    """The C, l1_ratio and scores that `keep_results` was given."""
    scores = search.scores_
    if isinstance(scores, dict):
        scores = np.atleast_3d(next(iter(scores.values()))).swapaxes(1, 2)
    return np.ravel(search.C_).item(0), np.ravel(search.l1_ratio_).item(0), scores


def _by_class(values: Floats, labels: list[Any], with_ratios: bool) -> dict[Any, Floats]:
    """From (folds, l1_ratios, Cs, classes, ...) to each class's (folds, Cs, l1_ratios, ...)."""
    each = np.moveaxis(values, (3, 1), (0, 3))
    return dict(zip(labels, each if with_ratios else each[:, :, :, 0], strict=True))
