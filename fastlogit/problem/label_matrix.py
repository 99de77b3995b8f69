"""Which rows have each of several labels, in memory that grows with the labels that they have."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastlogit.runtime.extras import is_sparse
from fastlogit.runtime.types import Floats


class LabelMatrix:
    """The places of the ones in a matrix of 0 and 1, by column. Unlike SciPy's, it loads fast."""

    ndim = 2

    def __init__(self, rows: NDArray[Any], columns: NDArray[Any], shape: tuple[int, ...]) -> None:
        height = max(shape[0], 1)
        places = np.sort(columns.astype(np.int64) * height + rows)
        self.columns, self.rows = np.divmod(places[np.diff(places, prepend=-1) > 0], height)
        self.shape = shape

    @classmethod
    def of(cls, y: Any) -> "LabelMatrix | None":
        """None unless y is an array or a sparse matrix, with several columns of 0 and 1."""
        if isinstance(y, cls):
            return y
        if not (is_sparse(y) or isinstance(y, np.ndarray)) or y.ndim != 2 or y.shape[1] < 2:
            return None
        if is_sparse(y):
            y = y.tocoo(copy=True)
            y.sum_duplicates()
        cells = y.data if is_sparse(y) else y
        if np.count_nonzero(cells == 1) < cells.size - np.count_nonzero(cells == 0):
            return None
        return cls.of_marks(y)

    @classmethod
    def of_marks(cls, marks: Any) -> Self:
        rows, columns = marks.nonzero()
        return cls(rows, columns, marks.shape)

    @classmethod
    def stacked(cls, parts: Sequence["LabelMatrix"]) -> Self:
        firsts = np.cumsum([0, *map(len, parts)])
        rows = [part.rows + first for part, first in zip(parts, firsts, strict=False)]
        shape = int(firsts[-1]), max(part.shape[1] for part in parts)
        return cls(np.concatenate(rows), np.concatenate([part.columns for part in parts]), shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | NDArray[Any]) -> "LabelMatrix":
        """Some rows, which may repeat."""
        chosen = np.arange(len(self))[rows]
        times = np.bincount(chosen, minlength=len(self))
        copies = spans((np.cumsum(times) - times)[self.rows], times[self.rows])
        columns = np.repeat(self.columns, times[self.rows])
        return LabelMatrix(np.argsort(chosen)[copies], columns, (len(chosen), self.shape[1]))

    def column(self, k: int) -> NDArray[np.uint8]:
        marks = np.zeros(len(self), np.uint8)
        marks[self.rows[slice(*self.columns.searchsorted([k, k + 1]))]] = 1
        return marks

    def totals(self, weights: Floats | None) -> Floats:
        """The weight of the rows that have each label."""
        own = None if weights is None else weights[self.rows]
        return np.bincount(self.columns, own, self.shape[1]).astype(np.float64)

    def equals(self, marks: "NDArray[Any] | LabelMatrix") -> NDArray[np.bool_]:
        """Whether each row is that of another matrix of the same shape."""
        rows, columns = marks.nonzero()
        places = self.columns * len(self) + self.rows, columns * len(self) + rows
        wrong = np.setxor1d(*places, assume_unique=True) % len(self)
        if not isinstance(marks, LabelMatrix):
            wrong = np.append(wrong, rows[marks[rows, columns] != 1])
        return np.equal(np.bincount(wrong, minlength=len(self)), 0)

    def holds(self, rows: NDArray[Any], columns: NDArray[Any]) -> NDArray[np.bool_]:
        """Whether there is a 1 at each of some places."""
        own = np.append(self.columns * len(self) + self.rows, -1)
        asked = columns.astype(np.int64) * len(self) + rows
        return np.equal(own[own[:-1].searchsorted(asked)], asked)

    def nonzero(self) -> tuple[NDArray[Any], NDArray[Any]]:
        return self.rows, self.columns

    def toarray(self, dtype: type = np.uint8) -> NDArray[Any]:
        marks: NDArray[Any] = np.zeros(self.shape, dtype)
        marks[self.rows, self.columns] = 1
        return marks


def spans(starts: NDArray[Any], lengths: NDArray[Any]) -> NDArray[np.int64]:
    """The ranges with these starts and lengths, end to end."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())
