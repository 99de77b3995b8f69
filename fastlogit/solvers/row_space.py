"""Under L2, a problem with more columns than rows is the same as one with a column for each row."""

import math
from functools import partial

import numpy as np

from fastlogit.kernels.rows import extract, gram
from fastlogit.problem.design import Design
from fastlogit.problem.passes import DENSE_PAIRS, SPARSE_PAIRS, outer_products, over_rows
from fastlogit.problem.problem import Problem
from fastlogit.runtime.limits import can_spare
from fastlogit.runtime.memory import empty
from fastlogit.runtime.types import Floats, Indices
from fastlogit.solvers.cholesky import FACTORING_SPEED, MAX_SIDE, Cholesky
from fastlogit.solvers.reduction import Reduction, can_reduce

WIDE = 1.5  # with fewer columns for each row, too little is saved
# In K a column drowns those whose squares are this much smaller, and a penalty that is too.
DROWNING = 1e7
ENTRIES_AT_ONCE = 2**21  # of the columns that are transposed together: 16 MB
SQUARE_ARRAYS = 8  # of n by n: K, Z and the Hessians of a side of up to 2 n
SPARSE_COPYING, DENSE_COPYING = 8, 2  # the work for each entry: to transpose it, and the way back
SHARED_SHARE = 0.2  # about this many of a sparse row's columns are also in another row


def reduction_work(problem: Problem) -> float:
    """The work of making a RowSpace, which is infinite if there can be none."""
    rows, matrix = problem.rows, problem.rows.matrix
    n, side = rows.count, rows.count + len(problem.penalty.free)
    small = side < min(rows.shape[0] / WIDE, MAX_SIDE) and can_spare(8 * SQUARE_ARRAYS * side**2)
    if not (can_reduce(problem) and small):
        return math.inf
    copying = (SPARSE_COPYING if matrix.sparse else DENSE_COPYING) * matrix.n_entries
    return min(_product_works(problem)) + n**3 / FACTORING_SPEED + copying


def _product_works(problem: Problem) -> tuple[float, float]:
    """That of forming K from dense columns, and from sparse ones."""
    n, matrix = problem.rows.count, problem.rows.matrix
    shared = max(SHARED_SHARE, matrix.n_entries / (n * matrix.n_columns))
    return n * n * matrix.n_columns / DENSE_PAIRS, n * matrix.n_entries * shared / SPARSE_PAIRS


class RowSpace(Reduction):
    """The reduction of nearly all the features, with the Cholesky factor of K as Z."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem, _features_apart(problem))

    def _design(self, folded: Indices, apart: Indices) -> Design:
        self._factor = Cholesky(self._row_products(folded), np.zeros(self._problem.rows.count))
        z = self._factor.lower()
        self._z = z if z.size else np.zeros((len(z), 1))  # a matrix needs a column
        values = np.ascontiguousarray(np.hstack([self._z, self._centred(apart)]))
        return Design(values.shape, values)

    def _weights_for(self, scores: Floats) -> Floats:
        return np.einsum("ij,ik->jk", self._z, self._solve(scores))

    def _combination(self, weights: Floats) -> Floats:
        return self._solve(np.einsum("ij,jk->ik", self._z, weights))

    def _solve(self, scores: Floats) -> Floats:
        return np.column_stack([self._factor.solve(each) for each in scores.T.copy()])

    def _row_products(self, features: Indices) -> Floats:
        """K, as a Gram matrix: that of the transposed features."""
        rows, shift = self._problem.rows, self._problem.rows.matrix.shift
        n, (dense_work, sparse_work) = rows.count, _product_works(self._problem)
        dense = np.full(len(features), not rows.matrix.sparse or dense_work < sparse_work)
        if shift is not None:
            dense |= shift[features] != 0
        total = np.zeros((gram.padded_side(n, False),) * 2)

        def add(part: Indices, transposed: Design) -> None:
            arguments = (transposed.matrix(False), self._inverse_l2[part, 0], None, None)
            total[:n, :n] += outer_products(*arguments, rows.team)[:n, :n]

        full, thin, step = features[dense], features[~dense], ENTRIES_AT_ONCE // n
        for part in (full[first : first + step] for first in range(0, len(full), step)):
            add(part, Design((len(part), n), self._transposed(part)))
        if len(thin):
            by_column = self._copy(thin).as_scipy().tocsc()
            add(thin, Design((len(thin), n), by_column.data, by_column.indices, by_column.indptr))
        return total

    def _transposed(self, features: Indices) -> Floats:
        rows = self._problem.rows
        if rows.matrix.sparse:
            return self._centred(features).T.copy()
        out = empty((len(features), rows.count))
        kernel = partial(extract.transposed_columns, rows.matrix, features, out)
        over_rows(kernel, rows.matrix, 2 * rows.work, rows.team)
        return out

    def _centred(self, features: Indices) -> Floats:
        design, shift = self._copy(features), self._problem.rows.matrix.shift
        values: Floats = design.values if design.indices is None else design.as_scipy().toarray()
        return values if shift is None else values - shift[features]


def _features_apart(problem: Problem) -> Indices:
    """The unpenalised features, and fewer than n that would drown the others."""
    n, l2 = problem.rows.count, problem.penalty.l2[: problem.penalty.shape.n_features]
    with np.errstate(over="ignore"):
        sizes = np.divide(problem.squares[: len(l2)], l2, out=np.zeros(len(l2)), where=l2 > 0)
    return np.flatnonzero((l2 == 0) | (sizes / DROWNING > max(np.partition(sizes, -n)[-n], n)))
