"""Newton's steps. On tall data they start from a subsample's fit, and use its Hessians."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fastlogit.kernels.solvers import columns, quadratic
from fastlogit.problem.problem import Problem
from fastlogit.runtime.types import Floats, Indices
from fastlogit.solvers.cholesky import Cholesky, cholesky_work
from fastlogit.solvers.newton.conjugate import QuadraticModel, blocks_pay
from fastlogit.solvers.newton.coordinate import minimise_model
from fastlogit.solvers.newton.line_search import Iterate, armijo_search, evaluate, step_toward
from fastlogit.solvers.solution import TINY, Start

THINNING, LEAST_SAMPLE = 8, 500  # a sample has one row in 8; a smaller one saves nothing
# The rows of the rarest class that a sample needs for each column, to give a start or a Hessian.
ROWS_TO_START, ROWS_FOR_HESSIAN = 4, 20
SAMPLE_STEPS, SAMPLE_ACCURACY = 12, 0.01  # its own fit is only a start, so it can be rough
SAMPLE_RATE = 8  # its Hessians serve while each step divides the decrement by this
SAMPLE_GAP = 1.2 * THINNING  # in decrements: its rows' duals take up the whole step
# The share of its error that a solve of the model may leave (the forcing term). Work on a Gram
# matrix is cheap beside forming it, but each conjugate gradient costs a pass.
GRAM_ACCURACY, CG_ACCURACY, BEST_ACCURACY = 1e-3, 0.1, 1e-13
SHARPER_GRAM, SHARPER_CG = 1e-5, 0.2  # its factors after a failed certificate
# Convergence is quadratic, so a decrement well below sqrt(tol) means that the next step can be the
# last, if it is solved to the end and leaves most of the tolerance to the model's own error.
LAST_STEP, LAST_ACCURACY, SOLVE_SHARE = 0.1, 1e-3, 0.3
# An old Hessian's error, squared, is about this many times the share of the decrement that is left.
STALE_GAP = 4
STALE_SHARE, MOST_STALE_STEPS = 0.5, 3  # of a new Hessian's work, which such steps may take
KINKED_SOLVE = 5  # under L1 or bounds each solve costs about this many factorisations
CHEAP_HESSIAN = 100_000  # work; a new one then brings more digits for next to nothing
QUADRATIC_MARGIN = 3  # on the next decrement, as that convergence predicts it
# The most steps' lengths that the line search may go. A longer one could cross a kink, or pass
# over the stretch in which separation shows.
KINKED_REACH, UNPENALISED_REACH, REACH = 1.0, 2.0, 4.0


@dataclass
class Subsample:
    """A thin sample of the rows, weighted to stand for all of them."""

    chosen: Indices
    problem: Problem


class GramModel:
    """The quadratic model with the Hessian at `point`. A smooth one has a `factor`."""

    def __init__(self, problem: Problem, point: Iterate, sample: Subsample | None = None) -> None:
        rows = sample.problem.rows if sample else problem.rows
        self._hessian = rows.gram(point.residuals[sample.chosen] if sample else point.residuals)
        self._penalty, self._rows = problem.penalty, rows
        self.factor: Cholesky | None = None
        if problem.penalty.smooth:
            self.factor = Cholesky(self._hessian, problem.penalty.l2, rows.n_scores)
        else:
            quadratic.mirror(self._hessian)

    def goal(self, point: Iterate, accuracy: float) -> Floats:
        """The weights that minimise it, from that point or a later one."""
        penalty, weights, slope = self._penalty, point.weights, point.gradient
        if self.factor is not None:
            goal = self.factor.solve(-slope)
            goal += weights
        else:
            goal = minimise_model(self._hessian, penalty, weights, slope, accuracy, self._rows.team)
        if self._rows.n_scores > 1 or penalty.bounded:
            columns.settle(goal, penalty)
        return goal


class NewtonSteps:
    """The current `point`, and the `step` to a `goal` that is proposed from it.

    `decrement` is half the squared Newton decrement over the objective: the share of it that the
    model expects the step to gain. `expected_gap` is about what would then be left.
    """

    def __init__(self, problem: Problem, start: Start | None, tol: float, factorise: bool) -> None:
        self._problem, self._tol, self._factorise = problem, tol, factorise
        sample = _subsample(problem) if factorise else None
        weights = problem.from_raw(start.weights) if start else None
        self.point = _first_point(problem, weights, sample)
        self.sample = sample if sample and gram_share(problem) < 1 else None
        self._gram: GramModel | None = None
        smooth_reach = UNPENALISED_REACH if len(problem.penalty.free) else REACH
        self.reach = smooth_reach if problem.penalty.smooth else KINKED_REACH
        self._accuracy = GRAM_ACCURACY if factorise else CG_ACCURACY
        self._previous = math.inf  # the last step's decrement
        self._stale_steps = _stale_steps(problem) if factorise else 0
        self._gram_at: Floats | None = None  # the residuals behind a Hessian of all the rows,
        self._stale = False  # and whether they are an earlier point's
        self.passes: list[int] = []  # of conjugate gradients, for each step

    @property
    def factor(self) -> Cholesky | None:
        return self._gram.factor if self._gram else None

    def propose(self, patience: float = math.inf) -> None:
        problem, point, previous = self._problem, self.point, self._previous
        if self._last_hessian_will_do():
            return
        self._gram_at, self._stale = None if self.sample else point.residuals, False
        if self._factorise:
            self._gram = None  # its room can serve the next
            self._gram = GramModel(problem, point, self.sample)
            self.goal, error = self._gram.goal(point, self._accuracy), 0.0
        else:
            last = previous < LAST_STEP * math.sqrt(self._tol)
            accuracy = self._accuracy * (LAST_ACCURACY if last else 1)
            enough = SOLVE_SHARE * self._tol * point.objective
            sparse = problem.penalty.has_l1 and self.passes
            active = np.count_nonzero(point.weights) / point.weights.size if sparse else 1
            blocks = blocks_pay(problem.rows, max(self.passes, default=0), active)
            model = QuadraticModel(problem, point, enough, blocks)
            self.goal, error = model.minimise(accuracy, patience - sum(self.passes))
            self.passes.append(model.passes)
            error /= point.objective or 1
        decrement = self._aim()
        if self.sample and decrement <= previous / SAMPLE_RATE:
            self.expected_gap = SAMPLE_GAP * decrement
        elif 0 < previous < math.inf and not self.sample:
            fall = min(QUADRATIC_MARGIN * min(decrement / previous, 1) ** 2, 1)
            self.expected_gap = decrement * fall + error
        else:
            self.expected_gap = decrement + error

    def _aim(self) -> float:
        self.step, self._derivative = step_toward(self._problem, self.point, self.goal)
        self.decrement = max(-0.5 * self._derivative, 0) / (self.point.objective or 1)
        return self.decrement

    def _last_hessian_will_do(self) -> bool:
        """Propose a step with the Hessian before, if so few more are likely to end within `tol`
        that they cost less than a new one."""
        fell_short = self._stale and self.expected_gap <= self._tol
        if not self._stale_steps or fell_short or self._gram is None or self._gram_at is None:
            return False
        self.goal = self._gram.goal(self.point, self._accuracy)
        decrement = self._aim()
        rate = STALE_GAP * decrement / (self._previous + TINY)
        self.expected_gap = rate * decrement
        self._stale = self.expected_gap * min(rate, 1) ** (self._stale_steps - 1) <= self._tol
        return self._stale

    def outgrew_sample(self) -> bool:
        """Whether the sample's Hessians have stopped serving, and so are dropped."""
        if not (self.sample and self.decrement > self._previous / SAMPLE_RATE):
            return False
        self.sample, self._previous = None, math.inf
        return True

    def sharpen(self) -> None:
        """Solve later models more accurately. Unpenalised columns forgive no error."""
        sharper = SHARPER_GRAM if self._factorise or len(self._problem.penalty.free) else SHARPER_CG
        self._accuracy = max(self._accuracy * sharper, BEST_ACCURACY)

    def duals(self) -> tuple[Floats, bool, bool]:
        """`Rows.extrapolate` for the step: its residuals have the gradient that suits the goal."""
        if self.sample is None:
            rows, variances = self._problem.rows, None
            if self._stale and self._gram_at is not None:
                variances = rows.variances(self._gram_at) / rows.costs
            return rows.extrapolate(self.point.residuals, self.step, variances)
        # The sample's rows stood for all, so they take up the whole change of the gradient.
        duals, chosen = self.point.residuals.copy(), self.sample.chosen
        rows = self.sample.problem.rows
        duals[chosen], halved, clipped = rows.extrapolate(duals[chosen], THINNING * self.step)
        return duals, halved, clipped

    def take(self) -> bool:
        """Move along the step, if that helps."""
        arguments = (self.point, self.goal, self.step, self._derivative, self.reach)
        moved = armijo_search(self._problem, *arguments)
        self.point, self._previous = moved or self.point, self.decrement
        return moved is not None


def _stale_steps(problem: Problem) -> int:
    """How many steps with an old Hessian are a fair price for saving a new one."""
    rows, work = problem.rows, cholesky_work(problem.rows)
    if rows.n_scores > 1 or len(problem.penalty.free) or work <= CHEAP_HESSIAN:
        return 0
    solving = 0 if problem.penalty.smooth else KINKED_SOLVE * (work - rows.gram_work())
    if solving > STALE_SHARE * rows.gram_work():
        return 0
    return 1 + min(int(STALE_SHARE * work / (rows.work + solving)), MOST_STALE_STEPS - 1)


def gram_share(problem: Problem) -> float:
    """The share of the rows that Hessians will be taken from: all, if that costs two passes."""
    if _rows_per_column(problem) < ROWS_FOR_HESSIAN:
        return 1
    return 1 / THINNING if cholesky_work(problem.rows) > 2 * problem.rows.work else 1


def _rows_per_column(problem: Problem) -> float:
    rows = problem.rows
    if rows.count < LEAST_SAMPLE * THINNING:
        return 0
    return float(problem.class_totals.min() / rows.costs.max() / THINNING / rows.shape[0])


def _subsample(problem: Problem) -> Subsample | None:
    if _rows_per_column(problem) < ROWS_TO_START:
        return None
    chosen = problem.rows.one_in(THINNING)
    thin = problem.rows.take(chosen, THINNING)
    totals = thin.class_totals()
    if not totals.all():
        return None
    return Subsample(chosen, replace(problem, rows=thin, class_totals=totals))


def _first_point(problem: Problem, start: Floats | None, sample: Subsample | None) -> Iterate:
    """The start, or else the sample's optimum, unless the null model is better."""
    if start is None and sample is not None:
        start = _rough_optimum(sample.problem)
    if start is None:
        return evaluate(problem, problem.null_weights())
    point, totals = evaluate(problem, start), problem.class_totals
    if point.objective < -(totals * np.log(totals / totals.sum())).sum():
        return point
    null = evaluate(problem, problem.null_weights())
    return point if point.objective < null.objective else null


def _rough_optimum(problem: Problem) -> Floats:
    """Iterate until what is left to gain is below the sampling error, half a row for a weight."""
    point = _first_point(problem, None, _subsample(problem))
    sampling_error = 0.5 * point.weights.size * problem.rows.costs.mean()
    reach = UNPENALISED_REACH if problem.penalty.smooth else KINKED_REACH
    for _ in range(SAMPLE_STEPS):
        goal = GramModel(problem, point).goal(point, SAMPLE_ACCURACY)
        step, derivative = step_toward(problem, point, goal)
        if -0.5 * derivative < sampling_error:
            return goal
        point = armijo_search(problem, point, goal, step, derivative, reach) or point
    return point.weights
