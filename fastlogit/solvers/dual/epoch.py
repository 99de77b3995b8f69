"""The rows' side of the dual solver: an epoch, with a thread and some rows for each replica."""

import math
from functools import partial, singledispatch
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.solvers import dual
from fastlogit.problem.penalty import Penalty
from fastlogit.problem.rows import LocalRows, Rows
from fastlogit.runtime.memory import zeros
from fastlogit.runtime.types import Floats

MAX_REPLICAS = 8  # more cost as many extra epochs as they save time
# Replicas take steps small enough for the case that all pull one way. Rows seldom do, so each
# goes somewhat beyond its own best.
REPLICA_TIMIDITY = 0.72
# Near copies with different labels undo each other's updates, and would hold up the end. So rows
# with this many times the mean urgency get some more visits after the others.
CONTESTED, MORE_VISITS = 10, 3
# Threads take rows in runs, so that no two write to one cache line of the rows' state, and shuffle
# them within a window of runs, so that the pages in use stay few.
RUN, WINDOW = 16, 128
# On disk a run is as long as a read should be, so long as there are runs enough to mix.
ENTRIES_PER_READ, FEWEST_RUNS = 32_000, 4096
SPARE_NUMBERS = 1024  # between replicas, which keeps each off the others' cache lines
ALIGNED_COLUMNS, SLOT_BYTES = 16, 32  # so replicas start on a line, and slots on half of one


class EpochPlan(NamedTuple):
    """Which rows an epoch visits; see `choose_rows` in kernels/solvers/dual.pyx."""

    threshold: float
    key: int
    turn: int
    folded_step: float  # for `binary_epoch` there
    emphasis: NDArray[Any]  # and for `vector_epoch`


class ReplicaArrays:
    """(count, d, k) weights and (count, d) steps, as an epoch reads them, of `total` in all."""

    def __init__(
        self, rows: Rows, count: int, total: int, dtype: np.dtype[Any], limits: Floats | None
    ) -> None:
        self.total = total
        n_columns, n_scores = rows.shape
        spare = SPARE_NUMBERS // n_scores + 1 if count > 1 else 0
        room = _round_up(n_columns + spare, ALIGNED_COLUMNS)
        if rows.matrix.sparse and rows.shares is None:
            # A column's step lies beside its weights, and together they straddle few cache lines.
            unit = SLOT_BYTES // dtype.itemsize
            width = _round_up(n_scores + 1, 2 if n_scores < 4 else unit)
            slots = zeros((count, room, width), dtype)[:, :n_columns]
            self.weights, self.steps = slots[:, :, :n_scores], slots[:, :, n_scores]
        else:
            short = n_scores == 1 or rows.matrix.sparse  # a batch is padded already
            unit = 1 if short else dual.REGISTER_BYTES // dtype.itemsize
            padded = zeros((count, room, _round_up(n_scores, unit)), dtype)
            self.weights = padded[:, :n_columns, :n_scores]
            self.steps = zeros((count, n_columns), dtype)
        self.limits: NDArray[Any] | None = None
        self.shared_l1 = 0.0
        if limits is not None:
            with np.errstate(over="ignore"):
                self.limits = limits.astype(dtype)
            self.limits[0] /= total
            of_features = self.limits[0, : n_columns - rows.matrix.intercept]
            if len(limits) == 1 and len(of_features) and not np.ptp(of_features):
                self.shared_l1 = float(of_features[0])


class EpochRunner:
    """Runs epochs over rows in this process."""

    def __init__(self, rows: LocalRows, most: int = MAX_REPLICAS) -> None:
        self.rows = rows
        # Averaging a replica costs about as much as two entries for each weight.
        self.parts = min(rows.team.parts(2 * rows.work, 2 * math.prod(rows.shape)), most)
        self._run = RUN
        if rows.matrix.spool is not None:
            per_read = ENTRIES_PER_READ * rows.count // (rows.matrix.n_entries + 1)
            self._run *= max(min(per_read, rows.count // FEWEST_RUNS) // RUN, 1)
        self._urgency = np.zeros(rows.count, np.float32)
        self._unheeded = np.empty(rows.count, np.float32)  # the urgency at those later visits
        room = dual.share_size(rows.count, self._run, self.parts)
        self._orders = zeros((self.parts, room), np.int64)

    def replicas(self, dtype: np.dtype[Any], penalty: Penalty) -> ReplicaArrays:
        return ReplicaArrays(self.rows, self.parts, self.parts, dtype, penalty.limits)

    def run(self, duals: Floats, replicas: ReplicaArrays, plan: EpochPlan) -> Floats:
        """Update the duals and the replicas. Returns the two sums that `binary_epoch` describes,
        the urgency of the skipped rows, and then each independent model's disagreement."""
        first, *others = self.rows.team.run(partial(self._share, duals, replicas, plan), self.parts)
        return sum(others, first)

    def _share(self, duals: Floats, replicas: ReplicaArrays, plan: EpochPlan, part: int) -> Floats:
        rows, order = self.rows, self._orders[part]
        dealing = (self._run, WINDOW, part, self.parts)
        due, skipped = dual.choose_rows(self._urgency, *plan[:3], *dealing, order)
        replica = (
            replicas.weights[part],
            replicas.steps[part],
            replicas.limits,
            replicas.shared_l1,
        )
        timidity = REPLICA_TIMIDITY if replicas.total > 1 else 1.0
        epoch: Any = dual.binary_epoch if rows.n_scores == 1 else dual.vector_epoch
        by_model = np.zeros_like(plan.emphasis)
        options = (timidity, plan.folded_step, *[plan.emphasis, by_model] * (rows.n_scores > 1))

        def visit(count: int, urgency: Any, times: int) -> list[tuple[float, float]]:
            state = (rows.examples, order, duals, urgency, *replica, *options, times)
            runs = rows.team.slices(0, count, 2 * rows.work * times * count / rows.count)
            return [epoch(*state, *run) for run in runs]

        sums = visit(due, self._urgency, 1)
        totals = [sum(each[0] for each in sums), sum(each[1] for each in sums), skipped]
        totals += by_model.tolist()
        if plan.threshold:  # until there is one, all rows are far off
            share = CONTESTED * self.parts / rows.count
            contested = dual.keep_contested(self._urgency, order[:due], share)
            visit(contested, self._unheeded, MORE_VISITS)
        return np.array(totals)


def _round_up(n: int, unit: int) -> int:
    return -(-n // unit) * unit


@singledispatch
def epoch_runner(rows: Any) -> EpochRunner:
    return EpochRunner(rows)
