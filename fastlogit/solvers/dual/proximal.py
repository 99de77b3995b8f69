"""The dual solver's state by column: the proximal weights, and each thread's copy of the model."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.solvers import proximal
from fastlogit.problem.passes import moments
from fastlogit.problem.problem import Problem
from fastlogit.runtime.memory import zeros
from fastlogit.runtime.types import Floats
from fastlogit.solvers.certificate import ColumnGap
from fastlogit.solvers.dual.epoch import EpochRunner, ReplicaArrays
from fastlogit.solvers.dual.momentum import Motion, Move
from fastlogit.solvers.solution import TINY

# Frequent words nearly add up to one another, so sparse columns get a kappa that grows more slowly
# than their curvature, within this factor of a proportional one.
SPARSE_POWER, SPARSE_SPREAD = 0.4, 64
# An unpenalised column is held at least as firmly as this many rows would hold it, unless that
# leaves it less than one part in so many of a row's stiffness, when it would lag behind the others.
UNPENALISED_ROWS, ROWS_PER_FREE_COLUMN, FREE_STIFFNESS = 250, 4, 30
# Held by h of n rows, it jitters by 1 / sqrt(h) and lags by h / n, so h grows as n ** (2 / 3).
HOLD_GROWTH = 1.5
FIRST_VARIANCE = 0.2  # times the null model's: a fitted one is more confident
LEAST_VARIANCE_KEPT = 0.25  # from one epoch to the next, since an epoch sees only some rows
SQUARES_KEPT = 0.5  # beside a measured curvature, as other rows will be contested later
MOST_EMPHASIS = 1e4  # which keeps float32 safe
# Single precision halves the replicas' traffic, and is good to a gap of about this.
SINGLE_PRECISION_TOL = 1e-7
SINGLE_RANGE = 1e20  # sums of squares and strengths within this of 1 are safe in float32
LEAST_SINGLE_KAPPA, LEAST_KAPPA = 1e-30, 1e-150  # an empty column still needs a finite step
# For a unit of work: weights moved under a smooth penalty and a kinked one. A column costs 3 more.
SMOOTH_SPEED, KINKED_SPEED, COLUMN_WORK = 2, 0.3, 3


class ProximalMetric:
    """Chooses kappa so that the mean row has a given stiffness.

    A row's stiffness, cost * p (1 - p) * sum_j step_j * x_j**2, is how strongly its own update
    feeds back into its score. Rows converge in a few epochs while it is below about 1. Where the
    penalty alone achieves that, kappa is 0.
    """

    def __init__(self, problem: Problem) -> None:
        self._group(problem.squares)
        self._n_rows, self._l2 = problem.rows.count, _typical_l2(problem)
        # The variance is the mean over independent scores, and half the sum over a softmax's.
        spread = problem.rows.n_scores ** (0.5 if problem.members else -0.5)
        held = min(max(UNPENALISED_ROWS, HOLD_GROWTH * self._n_rows ** (2 / 3)), self._n_rows / 2)
        self._held_rows = max(held * spread, ROWS_PER_FREE_COLUMN * len(problem.penalty.free))
        self._parts = FREE_STIFFNESS * (1 + len(problem.penalty.free))
        # A standardised penalty is proportional to the curvature, and kappa does best to follow it.
        self._sparse = problem.rows.matrix.sparse and not problem.penalty.shape.standardized
        totals = problem.class_totals
        variances = (totals * (1 - totals / totals.sum(axis=0))).sum(axis=0) / self._n_rows
        self._variance = FIRST_VARIANCE * float(variances.mean())

    def _group(self, squares: Floats) -> None:
        self.levels, self._used, self._counts, self._squares = proximal.group_columns(squares)
        self._shape = self._squares**SPARSE_POWER

    def measure(self, problem: Problem, duals: Floats) -> None:
        """Give more kappa to the columns of contested rows, whose p (1 - p) is unusually high."""
        variances = problem.rows.variances(duals)
        self._variance = max(float(variances.mean()), TINY)
        curvatures = moments(problem.rows.matrix, variances / self._variance, problem.rows.team)[
            :, 1
        ]
        self._group(curvatures + SQUARES_KEPT * problem.squares)

    def set_variance(self, variance: float) -> None:
        """Take note of the mean of p (1 - p)."""
        self._variance = max(variance, LEAST_VARIANCE_KEPT * self._variance)

    def kappas(self, stiffness: float, dtype: type) -> NDArray[Any]:
        """kappa by level, for penalised columns and then for unpenalised ones."""
        curvatures = self._variance * self._squares
        fit = partial(
            proximal.fit_kappas, self._counts, curvatures, self._l2, stiffness * self._n_rows
        )
        kappas = fit(curvatures, None, 1)
        if self._sparse:
            kappas = fit(self._shape, kappas, SPARSE_SPREAD)
        steps = float((self._counts * self._squares / (self._l2 + kappas + TINY)).sum())
        held = self._squares * min(
            self._held_rows / self._n_rows * self._variance, self._parts / (steps + TINY)
        )
        table: NDArray[Any] = np.zeros((2, self._used[-1] + 1), dtype)
        table[:, self._used] = kappas, held
        table += LEAST_SINGLE_KAPPA if dtype is np.float32 else LEAST_KAPPA
        return table


def fits_single_precision(problem: Problem, tol: float) -> bool:
    if tol < SINGLE_PRECISION_TOL:
        return False
    strength = _typical_l2(problem) or problem.penalty.strength
    return bool(problem.squares.max() < SINGLE_RANGE and 1 / SINGLE_RANGE < strength < SINGLE_RANGE)


def _typical_l2(problem: Problem) -> float:
    """The one strength that would give the penalised columns the stiffness that they have."""
    penalty = problem.penalty
    strength, factors = penalty.strength * (1 - penalty.shape.l1_ratio), penalty.shape.l2_factors
    if factors is None or not factors.any():
        return strength
    squares = problem.squares[: len(factors)][factors > 0] + TINY
    return strength * float(squares.sum() / (squares / factors[factors > 0]).sum())


def _emphasis(problem: Problem) -> Floats:
    """(k,): how much each score's errors count. Each model of a batch must meet `tol` beside its
    own objective, which for a rare label is small."""
    if not problem.members:
        return np.ones(problem.rows.n_scores)
    totals = problem.class_totals
    entropies = (totals * np.log(totals.sum(axis=0) / totals)).sum(axis=0)
    return np.minimum(entropies.mean() / (entropies + TINY), MOST_EMPHASIS)


class ProximalTerm:
    """The (d, k) centre, with the replicas that it holds near it and their last average.

    With hundreds of classes these arrays are most of a fit's memory. The average and the duals
    determine the others, so those can be let go while a float64 gradient needs their room.
    """

    replicas: ReplicaArrays

    def __init__(
        self, problem: Problem, metric: ProximalMetric, epochs: EpochRunner, single: bool
    ) -> None:
        self._metric, self._penalty, self._team = metric, problem.penalty, problem.rows.team
        self._epochs, self.running = epochs, False
        self.average = zeros(problem.rows.shape, np.float32 if single else np.float64)
        self.emphasis = _emphasis(problem).astype(self.average.dtype)

    def move_to(self, weights: Floats) -> None:
        with np.errstate(over="ignore"):  # the first epoch then reports that it has diverged
            self.average[:] = weights

    def start(self, stiffness: float, gradient: Callable[[], Floats] | None) -> None:
        """Centre on the average, and set the weights that duals with this gradient imply there."""
        self.release()
        self._centre = zeros(self.average.shape, self.average.dtype)
        if gradient is not None:
            with np.errstate(over="ignore"):
                self._centre[:] = gradient()
        self.replicas = self._epochs.replicas(self.average.dtype, self._penalty)
        self._each_column(proximal.start, stiffness)
        self.running = True

    def release(self) -> None:
        """Keep only the average, until the next `start`."""
        if self.running:
            del self.replicas, self._centre
        self.running = False

    def recentre(self, stiffness: float, move: Move) -> tuple[ColumnGap, Motion]:
        shares = self._each_column(proximal.recentre, stiffness, self._kappas, self.emphasis, *move)
        motion = Motion(*(sum([share[name] for _, share in shares]) for name in Motion._fields))
        return ColumnGap.of([ColumnGap(**gap) for gap, _ in shares]), motion

    def _each_column(self, kernel: Any, stiffness: float, *arguments: Any) -> list[Any]:
        weights = self.replicas.weights
        state = (weights, self.replicas.steps, self._centre, self.average)
        self._kappas = self._metric.kappas(stiffness, self._centre.dtype.type)
        task = partial(kernel, *state, self._penalty, self._metric.levels, self._kappas, *arguments)
        speed = SMOOTH_SPEED if self._penalty.smooth else KINKED_SPEED
        work = weights.size / speed + COLUMN_WORK * len(self._centre)
        return self._team.cover_evenly(task, len(self._centre), work)
