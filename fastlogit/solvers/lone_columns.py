"""Most of a text's columns have one entry, and those of one row can be merged into one.

This is the reduction whose K is diagonal. The result stays sparse, and conjugate gradients then
spend far less of their time on vectors the size of the weights.
"""

import numpy as np

from fastlogit.kernels.rows import pack
from fastlogit.problem.design import Design
from fastlogit.problem.problem import Problem
from fastlogit.runtime.extras import scipy_sparse
from fastlogit.runtime.limits import can_spare
from fastlogit.runtime.types import Floats, Indices
from fastlogit.solvers.reduction import Reduction, can_reduce

WEIGHT_WORK = 8  # for each weight in an iteration of conjugate gradients, beside its pass
LEAST_SAVING = 1_000_000  # of that work; less would not repay the copies
COPY_BYTES = 36  # for each entry, while the parts are joined
LARGEST = 1e100  # a column's squares over its penalty: the merged one's stay far from overflow


class MergedColumns(Reduction):
    def _design(self, folded: Indices, apart: Indices) -> Design:
        norms = np.sqrt(self._copy(folded).as_scipy().power(2) @ self._inverse_l2[folded, 0])
        self._inverse = np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)[:, None]
        places = np.arange(len(norms) + 1, dtype=np.int32)
        z = Design((len(norms),) * 2, norms, places[:-1], places)
        if len(apart) == 0:
            return z
        joined = scipy_sparse().hstack([z.as_scipy(), self._copy(apart).as_scipy()], format="csr")
        return Design(joined.shape, joined.data, joined.indices, joined.indptr)

    def _weights_for(self, scores: Floats) -> Floats:
        return self._inverse * scores

    def _combination(self, weights: Floats) -> Floats:
        return self._inverse * weights


def merged_columns(problem: Problem) -> MergedColumns | None:
    """None unless merging saves about half a pass's work in every iteration."""
    rows, matrix, penalty = problem.rows, problem.rows.matrix, problem.penalty
    n_features, saving = penalty.shape.n_features, max(rows.work / 2, LEAST_SAVING)
    needed = rows.count + saving / (WEIGHT_WORK * rows.n_scores)
    plain = can_reduce(problem) and matrix.sparse and matrix.shift is None and not len(penalty.free)
    if not (plain and n_features > needed and can_spare(COPY_BYTES * matrix.n_entries)):
        return None
    counts = np.zeros(n_features, np.uint16)
    for part in rows.team.slices(0, rows.count, rows.work):
        pack.count_entries(matrix, counts, *part)
    squares = problem.squares[:n_features]
    apart = np.flatnonzero((counts > 1) | (squares / LARGEST >= penalty.l2[:n_features]))
    if n_features - len(apart) <= needed:
        return None
    # In this order the weights in most use share cache lines.
    return MergedColumns(problem, apart[np.argsort(-squares[apart], kind="stable")])
