"""A search's attributes, in the forms that scikit-learn's scripts read."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from fastlogit.exceptions import warn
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


class ByFold(np.ndarray[Any, Any]):
    """An array with a row for each fold, which also answers as scikit-learn's dict by class did.

    Only an integer can mean either. It is a fold, with a warning if it is a class too.
    """

    _labels: Sequence[Any] = ()  # which a part of the array lacks
    _with_ratios = False

    @classmethod
    def of(cls, values: Floats, labels: Sequence[Any], with_ratios: bool) -> Self:
        array = values.view(cls)
        array._labels, array._with_ratios = labels, with_ratios
        return array

    def by_class(self) -> dict[Any, Floats]:
        """From (folds, l1_ratios, Cs, classes, ...) to each class's (folds, Cs, l1_ratios, ...)."""
        values = np.asarray(self)
        if values.ndim == 3:  # the classes share their scores
            values = np.repeat(values[..., None], len(self._labels), 3)
        each = np.moveaxis(values, (3, 1), (0, 3))
        return dict(zip(self._labels, each if self._with_ratios else each[:, :, :, 0], strict=True))

    def __getitem__(self, key: Any) -> Any:
        if np.isscalar(key) and key in self._labels:
            if isinstance(key, bool) or not isinstance(key, int | np.integer):
                return self.by_class()[key]
            warn(
                f"[{key}] is fold {key} of this search, not class {key}. For the fold, write "
                f"[{key}, :]. For the class, set use_legacy_attributes=True."
            )
        return np.asarray(self)[key]

    def keys(self) -> Any:
        return self.by_class().keys()

    def values(self) -> Any:
        return self.by_class().values()

    def items(self) -> Any:
        return self.by_class().items()

    def __iter__(self) -> Iterator[Any]:
        return iter(np.asarray(self))

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __array_wrap__(self, array: Any, *_: Any) -> Any:
        return np.asarray(array)[()]  # what is computed from it is a plain array or number

    def __reduce__(self) -> Any:
        return np.asarray(self).__reduce__()  # a pickle must not name this module

    def __deepcopy__(self, memo: Any) -> Self:
        return self.of(np.array(self), self._labels, self._with_ratios)


def keep_results(
    search: Any, C: float, l1_ratio: float, scores: Floats, paths: Floats | None
) -> None:
    """`scores` are (folds, l1_ratios, Cs), and `paths` have (scores, coefficients) for each."""
    count = len(search.intercept_)
    labels, legacy = search.classes_.tolist()[-count:], search.use_legacy_attributes
    for name, value in (("C_", C), ("l1_ratio_", l1_ratio)):
        chosen = ChosenValue.for_each(value, count)
        setattr(search, name, chosen[:] if legacy else chosen)
    for name, values in (("scores_", scores), ("coefs_paths_", paths)):
        if values is not None:
            array = ByFold.of(values, labels, search._ratios_are_given())
            setattr(search, name, array.by_class() if legacy else array)


def plain_results(search: Any) -> tuple[float, float, Floats]:
    """The C, l1_ratio and scores that `keep_results` was given."""
    scores = search.scores_
    if isinstance(scores, dict):
        scores = np.atleast_3d(next(iter(scores.values()))).swapaxes(1, 2)
    return np.ravel(search.C_).item(0), np.ravel(search.l1_ratio_).item(0), np.asarray(scores)
