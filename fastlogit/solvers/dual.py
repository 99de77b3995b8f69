"""Dual coordinate descent in a proximal metric, for wide problems.

Each epoch works on the problem plus sum_j kappa_j / 2 * (w_j - centre_j)**2, then moves the centre
with momentum (Catalyst: Lin, Mairal and Harchaoui, 2015). The duals r determine the weights,

    w_j = step_j * (kappa_j * centre_j - sum_i cost_i r_i x_ij),   step_j = 1 / (l2_j + kappa_j),

and a row's update makes its dual agree with its own score. A larger kappa makes the rows converge
faster and the centre slower; it also gives an unpenalised column a finite step. Each thread updates
a replica of the weights with a random share of the rows, and the replicas are averaged after every
epoch (CoCoA+: Ma and others, 2015). None of this needs a proof of its own: the certificate decides.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from fastlogit.kernels import columns, dual
from fastlogit.problem.problem import Problem
from fastlogit.runtime.memory import zeros
from fastlogit.runtime.types import Floats
from fastlogit.solvers.certificate import balance, certify
from fastlogit.solvers.replicas import Metric, Replicas
from fastlogit.solvers.solution import Budget, Solution, Stop

MOMENTUM = 0.5
MAX_REPLICAS = 8  # more cost as many extra epochs as they save time
# A row is skipped while its urgency is below this share of the mean.
URGENCY_SHARE = 0.7
# Single precision halves the replicas' traffic, and is good to a gap of about this.
SINGLE_PRECISION_TOL = 1e-7
TREND_EPOCHS = 10
REB=3
FULL=1


def solve_dual(
    problem: Problem, start: Floats | None, budget: Budget, seed: int, patience: float
) -> Solution:
    """Stalls, rather than go on, once it expects to need more than `patience` further epochs."""
    descent = Descent(problem, start, seed, single=budget.tol >= SINGLE_PRECISION_TOL)
    objective = problem.rows.count * math.log(len(problem.class_totals))
    lowest: list[float] = []
    caution = 1.0
    while True:
        estimate = descent.epoch()
        if estimate * caution <= budget.tol * objective:
            objective = descent.dual_objective()
        gap = estimate / objective if objective > 0 else 1
        budget.spend(gap)
        lowest.append(min([gap, *lowest[-1:]]))
        stop = None
        if budget.exhausted:
            stop = Stop.MAX_ITER
        elif not math.isfinite(estimate) or _epochs_left(lowest, budget.tol / caution) > patience:
            stop = Stop.STALLED
        if gap * caution <= budget.tol or stop:
            weights = descent.replicas.weights()
            if not math.isfinite(estimate):
                weights, descent.duals[:] = problem.null_weights(), 0
            found = certify(problem, weights, balance(problem, descent.duals), budget.tol)
            if found.gap <= budget.tol or stop:
                return found if found.gap <= budget.tol or not stop else replace(found, stop=stop)
            objective = found.objective
            if found.gap > 4 * gap * caution and descent.replicas.single:
                descent.restart(weights, single=False)
                caution *= 2
            elif gap < 1e-18:
                return replace(found, stop=Stop.ROUNDING)
            else:
                caution = min(max(1.2 * found.gap / gap, caution), 30 * caution)


def _epochs_left(lowest: list[float], tol: float) -> float:
    """Extrapolate the recent fall of the lowest gap; the early epochs say little."""
    window = max(TREND_EPOCHS, len(lowest) // 3)
    if len(lowest) < 2 * TREND_EPOCHS or lowest[-1] <= tol:
        return 0
    gain = math.log(lowest[-1 - window] / lowest[-1]) / window
    return math.log(lowest[-1] / max(tol, 1e-18)) / gain if gain > 0 else math.inf


class Descent:
    """The state of the method between epochs."""

    def __init__(self, problem: Problem, start: Floats | None, seed: int, single: bool) -> None:
        rows = self._rows = problem.rows
        self._problem = problem
        self._key = seed
        self._epochs = 0
        self._disagreement = self._threshold = 0.0
        self._urgency = np.zeros(rows.count, np.float32)
        # Averaging a replica costs about as much as two entries for each weight.
        self._parts = min(rows.team.parts(2 * rows.work, 2 * math.prod(rows.shape)), MAX_REPLICAS)
        self._orders = zeros((self._parts, 2 * rows.count // self._parts + 2), np.int64)
        self._metric = Metric(problem)
        if start is None:
            self.duals = zeros(rows.targets.shape)
            self.replicas = Replicas(problem, self._metric, self._parts, single)
            self.replicas.start(problem.null_weights(), None)
        else:
            self.duals = _duals_for(problem, start)
            self._metric.set_variance(float(rows.variances(self.duals).mean()))
            self.restart(start, single)

    def restart(self, centre: Floats, single: bool) -> None:
        """Rebuild the replicas from the duals, which clears their rounding error."""
        self.replicas = Replicas(self._problem, self._metric, self._parts, single)
        self.replicas.start(centre, self._rows.slopes(self.duals))

    def epoch(self) -> float:
        """Run an epoch, and return an estimate of the duality gap after it."""
        self._epochs += 1
        self._key = (self._key * 6364136223846793005 + 1442695040888963407) % 2**64
        sums = [terms for share in self._rows.team.run(self._descend, self._parts) for terms in share]
        disagreement, curvature = map(sum, zip(*sums, strict=True)) if sums else (0, 0)
        if not math.isfinite(disagreement):
            return math.inf
        # The rows left out have little curvature; that is why they are.
        self._metric.set_variance(curvature / self._rows.count)
        slack, travel = self.replicas.recentre(MOMENTUM if self._epochs > 1 else 0)
        if self._epochs > REB:
            self._metric.rebalance(disagreement, travel)
        if self._epochs > FULL:
            self._threshold = URGENCY_SHARE * 2 * disagreement / self._rows.count
        # The disagreement was measured before each row's update, so it lags by about an epoch.
        rate = min(max(disagreement / self._disagreement, 0.17), 0.5) if self._disagreement else 1
        self._disagreement = disagreement
        return float(rate * disagreement + slack)

    def _descend(self, part: int) -> list[tuple[float, float]]:
        rows, order = self._rows, self._orders[part]
        due = dual.choose_rows(
            self._urgency, self._threshold, self._key, self._epochs, part, self._parts, order
        )
        state = (self.duals, self._urgency, *self.replicas.of(part))
        kernel = partial(dual.epoch, rows.examples, order, *state)
        return [kernel(*run) for run in rows.team.slices(0, due, 2 * rows.work / self._parts)]

    def dual_objective(self) -> float:
        """Near the optimum, this is the objective, without a pass over the matrix."""
        penalty = columns.ridge(self.replicas.weights(), self._problem.penalty.l2, None)
        return -self._rows.negative_entropy(self.duals) - penalty


def _duals_for(problem: Problem, weights: Floats) -> Floats:
    """The residuals at `weights`, shrunk until the weights that they imply are nearest to those."""
    _, slopes, residuals = problem.rows.loss_and_gradient(weights)
    wanted = np.zeros_like(weights)
    columns.ridge(weights, problem.penalty.l2, wanted)
    scaled = slopes / (problem.squares + problem.penalty.l2 + 1e-300)[:, None]
    share = -columns.inner(scaled, wanted) / (columns.inner(scaled, slopes) + 1e-300)
    return residuals * min(share, 1) if share > 0 else np.zeros_like(residuals)
