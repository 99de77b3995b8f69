"""Dual coordinate descent in a proximal metric, for wide problems.

Each epoch works on the problem plus sum_j kappa_j / 2 * (w_j - centre_j)**2, then moves the centre
with momentum (Catalyst: Lin, Mairal and Harchaoui, 2015). The duals r determine the weights,

    w_j = step_j * (kappa_j * centre_j - sum_i cost_i r_i x_ij),   step_j = 1 / (l2_j + kappa_j),

and a row's update makes its dual agree with its own score (Yu, Huang and Lin, 2011). A larger kappa
makes the rows converge faster and the centre slower; it also gives an unpenalised column a finite
step. Each thread updates a replica of the weights with a random share of the rows, and the replicas
are averaged after every epoch. Each takes steps that are longer by the number of replicas, so their
average adds up the threads' updates, as CoCoA+ does (Ma and others, 2015).
"""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.solvers import columns
from fastlogit.problem.packing import packed
from fastlogit.problem.problem import Problem
from fastlogit.runtime.memory import empty
from fastlogit.runtime.types import Floats
from fastlogit.solvers.certificate import balance, subgradient
from fastlogit.solvers.dual.drift import end_drift
from fastlogit.solvers.dual.epoch import EpochPlan, epoch_runner
from fastlogit.solvers.dual.momentum import CarefulMomentum, SteadyMomentum
from fastlogit.solvers.dual.proximal import (
    SINGLE_PRECISION_TOL,
    ProximalMetric,
    ProximalTerm,
    fits_single_precision,
)
from fastlogit.solvers.solution import TINY, Start

# A row is skipped while its urgency is below a share of the mean. Slow progress is the work of a
# few rows, so that share grows with the rate of convergence.
LEAST_SHARE, SHARE_PER_RATE = 0.55, 2
FASTEST_RATE, SLOWEST_RATE = 0.03, 0.5  # an epoch's fall of the urgency is noisy beyond these
GAP_PER_URGENCY = 0.375  # the rows' part of the gap after an epoch, over that times the rate
PURE_LASSO = 0.99  # above this l1_ratio, too little L2 is left to damp the centre
KEY_MULTIPLIER, KEY_INCREMENT = 6364136223846793005, 1442695040888963407  # Knuth's MMIX generator
DRIFT_MOVES, LEAST_FALL = 10, 8  # a lasso whose gap falls by less in so many moves is drifting
# Heavier replicas make room for the certificate, at the cost of a pass if it should fail.
HEAVY_BYTES = 64 << 20
FIRST_MEASURE = 20  # easy problems are done by this epoch, and never pay to measure curvatures


class DualDescent:
    """The state of the method between epochs. It rounds rows and weights if `tol` allows."""

    def __init__(self, problem: Problem, start: Start | None, seed: int, tol: float) -> None:
        narrow = fits_single_precision(problem, tol)
        # Under L1 alone the gap is in proportion to the gradient's error, not to its square.
        single = narrow and problem.penalty.shape.l1_ratio < 1
        centre = None if start is None else problem.from_raw(start.weights)
        if start is None or centre is None:
            self.duals, gradient = problem.rows.zero_duals(), None
        elif start.duals is None:
            self.duals, gradient = _duals_for(problem, centre)
        else:
            self.duals, gradient = start.duals, start.gradient
            if gradient is None or tol < SINGLE_PRECISION_TOL:
                gradient = problem.rows.gradient(self.duals)
        self._source, self._packed = problem, packed(problem) if narrow else None
        self.rounds = single or self._packed is not None
        kept = self._packed.kept if self._packed else slice(None)
        problem = self._packed.problem if self._packed else problem
        self._problem, self._rows, self._key = problem, problem.rows, seed
        self._moves, self._next_measure = 0, FIRST_MEASURE
        self._urgency = self._threshold = 0.0
        self._unevenness = 1.0  # a batch's worst model, which must pass too, over its mean one
        self._lowest = self._earlier = math.inf  # the best estimate, now and at the last look
        self.unrest = math.inf  # how far the rows and the centre last moved, in objective units
        self._metric = ProximalMetric(problem)
        if start is not None:
            self._metric.set_variance(float(self._rows.variances(self.duals).mean()))
        self._schedule = (
            CarefulMomentum(1 if problem.members else self._rows.n_scores)
            if problem.penalty.has_l1 and problem.penalty.shape.l1_ratio > PURE_LASSO
            else SteadyMomentum()
        )
        self._epochs = epoch_runner(self._rows)
        self._proximal = ProximalTerm(problem, self._metric, self._epochs, single)
        self._proximal.move_to(problem.null_weights() if centre is None else centre[kept])
        own = None if gradient is None else lambda: gradient[kept]
        self._proximal.start(self._schedule.stiffness, own)

    def weights(self) -> Floats:
        """The model after the last epoch, for the centred columns."""
        average = self._proximal.average
        if average.nbytes > HEAVY_BYTES:
            self._proximal.release()
        if not self._packed:
            return _settled(self._problem, average)
        weights = self._packed.unpack(average, self.duals)
        columns.settle(weights, self._source.penalty)
        return weights

    def balanced_duals(self, weights: Floats) -> Floats:
        """The duals for a certificate. A descent that must restart anyway goes on from these."""
        duals = balance(self._source, weights, self.duals)
        if not self._proximal.running:
            self.duals = duals
        return duals

    def advance(self, allowed_gap: float) -> float:
        """Run epochs until the centre moves, and return an estimate of the duality gap."""
        if self._moves == self._next_measure and self._schedule.measures:
            self._next_measure *= 2
            self._metric.measure(self._problem, self.duals)
            self._proximal.release()
        if not self._schedule.measures and self._moves % DRIFT_MOVES == 0:
            if self._earlier < LEAST_FALL * self._lowest < math.inf:
                self._proximal.release()
                weights = _settled(self._problem, self._proximal.average)
                weights, self.duals = end_drift(self._problem, weights, self.duals)
                self._proximal.move_to(weights)
            self._earlier = self._lowest
        if not self._proximal.running:
            self._proximal.start(self._schedule.stiffness, partial(self._rows.gradient, self.duals))
        turn = self._moves = self._moves + 1
        while True:
            disagreement, urgency = self._run_epoch(turn)
            if not math.isfinite(disagreement):
                return math.inf
            move = self._schedule.next_move(disagreement)
            column_gap, motion = self._proximal.recentre(self._schedule.stiffness, move)
            self._schedule.observe(motion, allowed_gap)
            rate = self._follow_rate(urgency)
            self.unrest = disagreement + motion.travel
            if not move.stay:
                # The urgency was measured before each row's update, so it lags by an epoch.
                estimate = GAP_PER_URGENCY * rate * urgency + column_gap.estimate()
                estimate *= self._unevenness
                self._lowest = min(self._lowest, estimate)
                return estimate
            turn = -1

    def _run_epoch(self, turn: int) -> tuple[float, float]:
        """Update the rows that are due; return how far their duals were from their scores, and the
        urgency of all the rows."""
        self._key = (self._key * KEY_MULTIPLIER + KEY_INCREMENT) % 2**64
        folded_step = self._packed.folded_step if self._packed else 0
        plan = EpochPlan(self._threshold, self._key, turn, folded_step, self._proximal.emphasis)
        sums = self._epochs.run(self.duals, self._proximal.replicas, plan)
        disagreement, curvature, skipped = sums[:3].tolist()
        if self._problem.members and disagreement > 0:
            worst = (sums[3:] * self._proximal.emphasis).max()
            self._unevenness = max(float(worst) * self._rows.n_scores / disagreement, 1)
        if not math.isfinite(disagreement):
            return math.inf, math.inf
        # The rows left out have little curvature; that is why they are.
        models = self._rows.n_scores if self._problem.members else 1
        self._metric.set_variance(curvature / (models * self._rows.count))
        disagreement = max(disagreement, 0)  # rounding can take a vanishing one below
        return disagreement, 2 * disagreement + (skipped if 0 < skipped < math.inf else 0)

    def _follow_rate(self, urgency: float) -> float:
        """Estimate the rate of convergence, and from it which rows the next epoch may skip."""
        fall = urgency / self._urgency if self._urgency else 1
        rate, self._urgency = min(max(fall, FASTEST_RATE), SLOWEST_RATE), urgency
        if self._moves > 1:
            self._threshold = max(SHARE_PER_RATE * rate, LEAST_SHARE) * urgency / self._rows.count
        return rate

    def dual_objective(self) -> float:
        """Near the optimum, this is the objective, without a pass over the matrix."""
        weights, penalty = self._proximal.average, self._problem.penalty
        folded = self._packed.folded_ridge(self.duals) if self._packed else 0
        return self._rows.dual_loss(self.duals) - columns.ridge(weights, penalty, None) - folded


def _settled(problem: Problem, average: NDArray[Any]) -> Floats:
    weights = empty(average.shape)
    weights[:] = average
    columns.settle(weights, problem.penalty)
    return weights


def _duals_for(problem: Problem, weights: Floats) -> tuple[Floats, Floats]:
    """The residuals at `weights` and their gradient, shrunk until that best suits the weights."""
    _, gradient, residuals = problem.rows.loss_and_gradient(weights)
    error = subgradient(problem.penalty, weights, gradient.copy())[0]
    scaled = gradient / (problem.squares + problem.penalty.l2 + TINY)[:, None]
    share = 1 - columns.inner(scaled, error) / (columns.inner(scaled, gradient) + TINY)
    if not share > 0:
        return problem.rows.zero_duals(), np.zeros_like(gradient)
    residuals *= min(share, 1)
    gradient *= min(share, 1)
    return residuals, gradient
