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
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fastlogit.kernels import columns, dual, quadratic
from fastlogit.problem.problem import Problem
from fastlogit.problem.rows import Rows
from fastlogit.runtime.memory import zeros
from fastlogit.runtime.types import Floats
from fastlogit.solvers.certificate import balance, certify
from fastlogit.solvers.pace import CarefulPace, SteadyPace
from fastlogit.solvers.replicas import Metric, Replicas
from fastlogit.solvers.solution import Budget, Solution, Start, Stop

MAX_REPLICAS = 8  # more cost as many extra epochs as they save time
# A row is skipped while its urgency is below this share of the mean.
URGENCY_SHARE = 0.7
# Single precision halves the replicas' traffic, and is good to a gap of about this.
SINGLE_PRECISION_TOL = 1e-7
TREND_EPOCHS = 10
FIRST_MEASURE = 20  # easy problems are done by this epoch, and never pay to measure curvatures


def solve_dual(
    problem: Problem, start: Start | None, tol: float, budget: Budget, seed: int, patience: float
) -> Solution:
    """Stalls, rather than go on, once it expects to need more than `patience` further epochs."""
    if start is not None and start.duals is not None and start.may_be_done:
        duals = balance(problem, start.weights, start.duals)
        found = certify(problem, start.weights, duals, tol)
        if found.gap <= tol:
            return found
    descent = Descent(problem, start, seed, single=tol >= SINGLE_PRECISION_TOL)
    objective = problem.rows.count * math.log(len(problem.class_totals))  # until it is measured
    lowest: list[float] = []
    caution = 1.0  # how far the certificate has been above the estimate
    while True:
        estimate = descent.advance(tol * objective / caution)
        if not math.isfinite(estimate):
            found = certify(
                problem, problem.to_raw(problem.null_weights()), np.zeros_like(descent.duals), tol
            )
            return replace(found, stop=Stop.STALLED)
        if estimate * caution <= tol * objective or len(lowest) % TREND_EPOCHS == TREND_EPOCHS - 1:
            measured = descent.dual_objective()
            objective = measured if measured > 10 * estimate else min(objective, 10 * estimate)
        gap = estimate / objective if estimate else 0
        budget.spend(gap)
        lowest.append(min([estimate, *lowest[-1:]]))
        stalled = _epochs_left(lowest, max(tol, 1e-18) * objective / caution) > patience
        stalled |= patience < math.inf and len(lowest) > budget.max_iter / 2 > 2 * TREND_EPOCHS
        stop = Stop.MAX_ITER if budget.exhausted else Stop.STALLED if stalled else None
        if gap * caution <= max(tol, 1e-18) or stop:
            weights = descent.replicas.weights()
            duals = balance(problem, weights, descent.duals)
            found = certify(problem, problem.to_raw(weights), duals, tol)
            if found.gap <= tol:
                return found
            if stop or (gap < 1e-18 and not descent.replicas.single):
                return replace(found, stop=stop or Stop.ROUNDING)
            objective = found.objective
            if descent.replicas.single and (found.gap > 4 * gap or caution > 1):
                descent.restart(weights, problem.rows.slopes(descent.duals), single=False)
                caution *= 2
            else:
                caution = min(max(1.2 * found.gap / max(gap, 1e-30), caution), 30 * caution)


def head_starts(
    problems: Sequence[Problem], tol: float, max_iter: int, seed: int
) -> tuple[list[Start], int]:
    """Descend on L2 problems that differ only in their labels, all in the same passes.

    A row is then read once for all of them. Returns a start for each, and the epochs used.
    """
    first, rows = problems[0], problems[0].rows
    targets = np.hstack([problem.rows.targets for problem in problems])
    offsets = (
        None if rows.offsets is None else np.hstack([problem.rows.offsets for problem in problems])
    )
    totals = np.mean([problem.class_totals for problem in problems], axis=0)
    joint = replace(
        first, rows=Rows(rows.matrix, targets, rows.costs, offsets, rows.team), class_totals=totals
    )
    null = zeros(joint.rows.shape)
    null[-1] = [problem.null_weights()[-1, 0] for problem in problems]
    descent = Descent(joint, Start(null), seed, tol >= SINGLE_PRECISION_TOL, independent=True)
    for epochs in range(1, min(FIRST_MEASURE, max_iter) + 1):
        estimate = descent.advance(0)
        if not math.isfinite(estimate):
            return [Start(problem.null_weights()) for problem in problems], epochs
        if estimate <= tol * descent.curvature:  # the objective is a few times that sum
            break
    weights = np.ascontiguousarray(joint.to_raw(descent.replicas.average.astype(np.float64)).T)
    duals = np.ascontiguousarray(descent.duals.T)
    return [
        Start(w[:, None], r[:, None], may_be_done=True) for w, r in zip(weights, duals, strict=True)
    ], epochs


def _epochs_left(lowest: list[float], goal: float) -> float:
    """Extrapolate the recent fall of the lowest gap; the early epochs say little."""
    window = max(TREND_EPOCHS, len(lowest) // 3)
    if len(lowest) < 2 * TREND_EPOCHS or lowest[-1] <= goal:
        return 0
    gain = math.log(lowest[-1 - window] / lowest[-1]) / window
    return math.log(lowest[-1] / goal) / gain if gain > 0 else math.inf


class Descent:
    """The state of the method between epochs. If `independent`, each score is its own model."""

    def __init__(
        self,
        problem: Problem,
        start: Start | None,
        seed: int,
        single: bool,
        independent: bool = False,
    ) -> None:
        self._independent, self.curvature = independent, math.inf
        rows = self._rows = problem.rows
        self._problem = problem
        self._key = seed
        self._moves, self._next_measure = 0, FIRST_MEASURE
        self._disagreement = self._threshold = 0.0
        self._urgency = np.zeros(rows.count, np.float32)
        # Averaging a replica costs about as much as two entries for each weight.
        self._parts = min(rows.team.parts(2 * rows.work, 2 * math.prod(rows.shape)), MAX_REPLICAS)
        self._orders = zeros((self._parts, dual.share_size(rows.count, self._parts)), np.int64)
        self._metric = Metric(problem, independent)
        self._pace = (
            CarefulPace(rows.n_scores)
            if problem.penalty.has_l1 and problem.penalty.shape.l1_ratio > 0.99
            else SteadyPace()
        )
        centre = problem.null_weights() if start is None else problem.from_raw(start.weights)
        if start is None or independent:
            self.duals = zeros(rows.targets.shape)
            self.restart(centre, None, single)
            return
        if start.duals is None:
            self.duals, slopes = _duals_for(problem, centre)
        else:
            self.duals, slopes = start.duals, rows.slopes(start.duals)
        self._metric.set_variance(float(rows.variances(self.duals).mean()))
        self.restart(centre, slopes, single)

    def restart(self, centre: Floats, slopes: Floats | None, single: bool) -> None:
        """Build the replicas from the duals' slopes, which clears their rounding error."""
        self.replicas = Replicas(self._problem, self._metric, self._parts, single)
        self.replicas.start(self._pace.stiffness, centre, slopes)

    def advance(self, allowed_gap: float) -> float:
        """Run epochs until the centre moves, and return an estimate of the duality gap."""
        if self._moves == self._next_measure and isinstance(self._pace, SteadyPace):
            self._next_measure *= 2
            self._metric.measure(self._problem, self.duals)
            self.replicas.start(
                self._pace.stiffness, self.replicas.weights(), self._rows.slopes(self.duals)
            )
        turn = self._moves = self._moves + 1
        while True:
            self._key = (self._key * 6364136223846793005 + 1442695040888963407) % 2**64
            shares = self._rows.team.run(partial(self._descend, turn), self._parts)
            disagreement = sum([terms[0] for share in shares for terms in share])
            if not math.isfinite(disagreement):
                return math.inf
            # The rows left out have little curvature; that is why they are.
            self.curvature = sum([terms[1] for share in shares for terms in share])
            self._metric.set_variance(
                self.curvature / (self.duals.size if self._independent else self._rows.count)
            )
            move = self._pace.next_move(disagreement)
            column_gap, motion = self.replicas.recentre(self._pace.stiffness, move)
            self._pace.observe(motion, allowed_gap)
            if self._moves > 1:
                self._threshold = URGENCY_SHARE * 2 * disagreement / self._rows.count
            # The disagreement was measured before each row's update, so it lags by about an epoch.
            rate = (
                min(max(disagreement / self._disagreement, 0.17), 0.5) if self._disagreement else 1
            )
            self._disagreement, turn = disagreement, -1
            if not move.stay:
                return float(rate * disagreement + column_gap.estimate())

    def _descend(self, turn: int, part: int) -> list[tuple[float, float]]:
        rows, order = self._rows, self._orders[part]
        due = dual.choose_rows(
            self._urgency, self._threshold, self._key, turn, part, self._parts, order
        )
        state = (self.duals, self._urgency, *self.replicas.of(part))
        epoch = (
            dual.binary_epoch
            if rows.n_scores == 1
            else partial(dual.vector_epoch, self._independent)
        )
        kernel = partial(epoch, rows.examples, order, *state)
        return [kernel(*run) for run in rows.team.slices(0, due, 2 * rows.work / self._parts)]

    def dual_objective(self) -> float:
        """Near the optimum, this is the objective, without a pass over the matrix."""
        weights, penalty = self.replicas.weights(), self._problem.penalty
        return self._rows.dual_loss(self.duals) - columns.ridge(weights, penalty, None)


def _duals_for(problem: Problem, weights: Floats) -> tuple[Floats, Floats]:
    """The residuals at `weights` and their slopes, shrunk until those best suit the weights."""
    _, slopes, residuals = problem.rows.loss_and_gradient(weights)
    error = slopes.copy()
    columns.ridge(weights, problem.penalty, error)
    if not problem.penalty.smooth:
        face = quadratic.face(problem.penalty, weights.shape[1], weights.ravel(), error.ravel())
        error = face[0].reshape(weights.shape)
    scaled = slopes / (problem.squares + problem.penalty.l2 + 1e-300)[:, None]
    share = 1 - columns.inner(scaled, error) / (columns.inner(scaled, slopes) + 1e-300)
    if not share > 0:
        return np.zeros_like(residuals), np.zeros_like(slopes)
    residuals *= min(share, 1)
    slopes *= min(share, 1)
    return residuals, slopes
