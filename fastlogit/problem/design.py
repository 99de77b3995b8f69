"""The user's X, in any form, as a matrix that the kernels can read."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.rows.matrix import Matrix
from fastlogit.problem.footprint import require_scores, too_wide
from fastlogit.problem.frames import as_array, frame_to_array, from_pydata
from fastlogit.problem.label_matrix import spans
from fastlogit.problem.passes import DENSE_DISCOUNT, multiply
from fastlogit.runtime.extras import is_sparse, scipy_sparse
from fastlogit.runtime.limits import MemoryNeed
from fastlogit.runtime.spool import Spool
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats

MAX_COLUMNS = 2**31 - 2  # the kernels index columns with 32 bits
# Repeated entries only slow the solvers, and only if they are common, so a sample finds them.
ROWS_CHECKED_FOR_REPEATS = 200


@dataclass
class Design:
    """A dense array or the three arrays of a CSR matrix, with the columns' names if it has any.

    Values and column indices are not yet checked: the first pass over them does that for free,
    by coming out not finite, and then `explain_non_finite` finds the cause.
    """

    shape: tuple[int, int]
    values: NDArray[Any]
    indices: NDArray[Any] | None = None
    indptr: NDArray[Any] | None = None
    names: NDArray[np.object_] | None = None
    sound: bool = False  # they have been checked
    by_column: bool = False
    spool: Spool | None = None  # if the arrays are mapped from its files

    def matrix(self, intercept: bool) -> Matrix:
        return Matrix(self.values, self.indices, self.indptr, self.shape[1], intercept, self.spool)

    def product(self, weights: Floats, team: Team) -> Floats:
        """X @ weights."""
        require_scores(self.shape[0], weights.shape[1])
        if not self.by_column:
            return multiply(self.matrix(intercept=False), weights, team)
        scores = np.empty((self.shape[0], weights.shape[1]))

        def score_rows(start: int, stop: int) -> None:
            for own, out in zip(weights.T, scores[start:stop].T, strict=True):
                np.einsum("ij,j->i", self.values[start:stop], own, out=out)

        team.cover_evenly(score_rows, len(scores), self.values.size / DENSE_DISCOUNT)
        return scores

    def run(self, start: int, stop: int) -> "Design":
        """The rows from start to before stop, with no copy of their values."""
        stop = min(stop, self.shape[0])
        if stop - start == self.shape[0]:
            return self
        part = replace(self, shape=(stop - start, self.shape[1]))
        if self.indices is None or self.indptr is None:
            part.values = self.values[start:stop]
        else:
            own = slice(self.indptr[start], self.indptr[stop])
            part.values, part.indices = self.values[own], self.indices[own]
            part.indptr = self.indptr[start : stop + 1] - own.start
        return part

    def take(self, rows: NDArray[np.int64]) -> Any:
        """A copy of some rows, as a NumPy or SciPy array."""
        return self.values[rows] if self.indices is None else self.as_scipy()[rows]

    def copied(self, rows: NDArray[np.int64]) -> "Design":
        """A copy of some rows, without the time that importing SciPy takes."""
        shape = len(rows), self.shape[1]
        if self.indices is None or self.indptr is None:
            return Design(shape, self.values[rows])
        lengths = self.indptr[rows + 1] - self.indptr[rows]
        entries, ends = spans(self.indptr[rows], lengths), np.append(0, np.cumsum(lengths))
        return Design(shape, self.values[entries], self.indices[entries], ends)

    def as_scipy(self) -> Any:
        arrays: Any = (self.values, self.indices, self.indptr)
        return scipy_sparse().csr_array(arrays, self.shape)

    def column(self, j: int) -> str:
        """How a message refers to column j."""
        return f"column {j}" if self.names is None else f"column {self.names[j]!r}"

    def without_repeats(self) -> "Design":
        """This design, copied with repeated entries summed if a sample of its rows has any."""
        every = max(self.shape[0] // ROWS_CHECKED_FOR_REPEATS, 1)
        if self.indices is None or self.spool:
            return self
        with MemoryNeed(0, partial(too_wide, self.shape[1])):
            if not self.matrix(False).repeats_columns(every):
                return self
        self.check_indices()
        summed = self.as_scipy().copy()
        summed.sum_duplicates()
        return Design(self.shape, summed.data, summed.indices, summed.indptr, self.names)

    def explain_non_finite(self) -> NoReturn:
        """Raise the error behind a pass whose result was not finite."""
        self.check_values()
        row, column, value = self.largest_value()
        raise ValueError(
            f"X has values too large to compute with, such as {value:g} in row {row}, "
            f"{self.column(column)}. Rescale that column or remove the row."
        )

    def largest_value(self) -> tuple[int, int, float]:
        """The row, the column and the value that is furthest from 0."""
        ends = [self.values.argmax(), self.values.argmin()] if self.values.size else []
        places = [self._locate(int(entry)) for entry in ends]
        return max(places, key=lambda place: abs(place[2]), default=(0, 0, 0.0))

    def check_values(self) -> None:
        """Raise if X has a bad index, a NaN or an infinity."""
        if self.sound:
            return
        self.check_indices()
        finite = np.isfinite(self.values)
        if not finite.all():
            row, column, value = self._locate(int(finite.argmin()))
            what = "NaN" if np.isnan(value) else "infinity"
            raise ValueError(f"X contains {what} in row {row}, {self.column(column)}.")
        self.sound = True

    def check_indices(self) -> None:
        if self.indices is not None:
            unsigned = self.indices.view(f"u{self.indices.itemsize}")  # negatives become huge
            if unsigned.max(initial=0) >= self.shape[1]:
                row, column, _ = self._locate(int((unsigned >= self.shape[1]).argmax()))
                raise ValueError(
                    f"X is a corrupt sparse matrix: row {row} has the column index {column}, "
                    f"but there are {self.shape[1]} columns."
                )

    def _locate(self, entry: int) -> tuple[int, int, float]:
        if self.indices is None or self.indptr is None:
            row, column = divmod(entry, self.shape[1])
            return row, column, float(self.values[row, column])
        row = int(np.searchsorted(self.indptr, entry, side="right")) - 1
        return row, int(self.indices[entry]), float(self.values[entry])


def as_design(X: Any, team: Team, by_column: bool = False) -> Design:
    """Take X as it is if it is CSR or has contiguous rows of floats, and convert it otherwise.

    With `by_column`, float64 in Fortran order stays so. That suits `product`, but not `matrix`.
    """
    names = None
    if not isinstance(X, np.ndarray):
        if isinstance(X, Design):
            _check_shape(X.shape)
            return X
        if is_sparse(X):
            return _from_sparse(X)
        X, names = frame_to_array(from_pydata(X))
        if is_sparse(X):
            design = _from_sparse(X)
            design.names = names
            return design
    array = np.asarray(X if isinstance(X, list | tuple) else as_array(X))
    if array.ndim == 1 and array.size and isinstance(array[0], str):
        raise ValueError("X holds text. Turn it into a matrix of numbers with a vectoriser first.")
    _check_shape(array.shape)
    design = Design((array.shape[0], array.shape[1]), array, names=names)
    dtype = _float_dtype(array.dtype)
    if array.dtype.kind not in "biuf":
        design.values = _parse_numbers(design)
    elif by_column and array.dtype == np.float64 and array.flags.fnc:
        design.by_column = True
    elif array.dtype != dtype or array.strides[1] != dtype.itemsize or not array.flags.aligned:
        design.values = _with_contiguous_rows(array, dtype, team)
    return design


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"Expected a 2D array for X, got {len(shape)}D with shape {shape}. Reshape your data: "
            "X.reshape(-1, 1) if it is one feature, or X.reshape(1, -1) if it is one sample."
        )
    for size, unit in zip(shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise ValueError(
                f"X has no {'rows' if unit == 'sample' else 'columns'}: found 0 {unit}(s) "
                f"(shape={shape}) while a minimum of 1 is required."
            )
    if shape[1] > MAX_COLUMNS:
        raise ValueError(f"X has {shape[1]:,} columns; the limit is {MAX_COLUMNS:,}.")


def _float_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The smaller float type that holds `dtype`."""
    if dtype.kind == "c":
        raise ValueError("Complex data not supported: X must hold real numbers.")
    small = dtype.kind in "biuf" and dtype.itemsize <= (4 if dtype.kind == "f" else 2)
    return np.dtype(np.float32 if small else np.float64)


def _with_contiguous_rows(array: NDArray[Any], dtype: np.dtype[Any], team: Team) -> NDArray[Any]:
    copy = np.empty(array.shape, dtype)
    # Transposing a band of rows that fits the cache is several times faster than all at once.
    band = max(2**16 // array.shape[1], 16)

    def copy_rows(start: int, stop: int) -> None:
        for first in range(start, stop, band):
            rows = slice(first, min(first + band, stop))
            copy[rows] = array[rows]

    team.cover_evenly(copy_rows, len(array), array.size)
    return copy


def _parse_numbers(design: Design) -> NDArray[np.float64]:
    if design.values.dtype.kind in "mM":
        raise ValueError("X holds dates or durations. Convert them to numbers first.")
    try:
        return np.ascontiguousarray(design.values, np.float64)
    except (TypeError, ValueError):
        for (row, column), cell in np.ndenumerate(design.values):
            try:
                float(cell)
            except (TypeError, ValueError) as error:
                kind = TypeError if isinstance(cell, dict) else ValueError
                place = f"row {row}, {design.column(column)}"
                raise kind(f"X has no number in {place}, but {cell!r}: {error}") from None
        raise


def _from_sparse(X: Any) -> Design:
    _check_shape(X.shape)
    if X.format != "csr":
        if hasattr(X, "check_format"):  # converting a corrupt matrix could crash
            X = type(X)((X.data, X.indices, X.indptr), shape=X.shape)
            X.check_format(full_check=True)
        elif X.format == "coo":
            X = type(X)((X.data, (X.row, X.col)), shape=X.shape)
        X = X.astype(_float_dtype(X.dtype), copy=False).tocsr()
    narrow = X.indices.dtype == X.indptr.dtype == np.int32
    indptr = np.ascontiguousarray(X.indptr, np.int32 if narrow else np.int64)
    stored = _check_indptr(indptr, X.shape[0], min(len(X.data), len(X.indices)))
    indices = np.ascontiguousarray(X.indices[:stored], indptr.dtype)
    values = np.ascontiguousarray(X.data[:stored], _float_dtype(X.data.dtype))
    return Design(X.shape, values, indices, indptr)


def _check_indptr(indptr: NDArray[Any], n_rows: int, available: int) -> int:
    if indptr.shape != (n_rows + 1,) or indptr[0] != 0 or indptr[-1] > available:
        raise ValueError(
            f"X is a corrupt sparse matrix: its indptr should have {n_rows + 1} entries, "
            f"from 0 to at most {available}."
        )
    if n_rows == 1:
        decreasing = [0] if indptr[1] < 0 else []
    else:
        decreasing = np.flatnonzero(indptr[1:] < indptr[:-1]).tolist()
    if decreasing:
        raise ValueError(
            f"X is a corrupt sparse matrix: its indptr decreases at row {decreasing[0]}."
        )
    return int(indptr[-1])
