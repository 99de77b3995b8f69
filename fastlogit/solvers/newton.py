"""Newton's method with a line search, for narrow, ill-conditioned or unpenalised problems.

The residuals after a Newton step, taken to first order, have the slopes that the stepped weights
call for, so they are the duals for the certificate.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from fastlogit.kernels import columns
from fastlogit.problem.problem import Problem
from fastlogit.problem.rows import Rows
from fastlogit.runtime.types import Floats, Indices
from fastlogit.solvers.certificate import balance, certify
from fastlogit.solvers.cholesky import Cholesky, cholesky_work
from fastlogit.solvers.conjugate import conjugate_gradients
from fastlogit.solvers.separation import separates
from fastlogit.solvers.solution import Budget, Solution, Stop

THINNING = 8  # a sample has one row in this many,
ROWS_PER_COLUMN = 20  # and needs this many of the rarest class for each column


@dataclass
class Point:
    weights: Floats
    objective: float
    gradient: Floats
    residuals: Floats


@dataclass
class Sample:
    """A thin sample of the rows, weighted to stand for all of them."""

    chosen: Indices
    problem: Problem


def solve_newton(problem: Problem, start: Floats | None, budget: Budget, factorise: bool) -> Solution:
    """`factorise` chooses Cholesky over conjugate gradients."""
    sample = _thin(problem) if factorise else None
    point = _first_point(problem, start, sample)
    if cholesky_work(problem.rows) < 2 * problem.rows.work:
        sample = None
    unpenalised = len(problem.penalty.free) > 0
    best: Solution | None = None
    previous, accuracy, idle, reach = math.inf, 0.1, 0, 2.0
    while True:
        step = _step(problem, point, sample, factorise, accuracy)
        # The decrease that the step promises, which estimates the true gap.
        promise = max(-0.5 * columns.inner(point.gradient, step), 0) / (point.objective or 1)
        budget.spend(promise)
        if sample is not None and promise > previous / 8:
            sample, previous = None, math.inf
            if not budget.exhausted:
                continue
        rate = min(promise / previous, 1) if 0 < previous < math.inf else 1
        if sample is not None:
            expected = 1.2 * THINNING * promise
        else:
            expected = promise * (min(3 * rate**2, 1) if factorise else 1)
        idle += not promise > 1e-15
        stop = Stop.MAX_ITER if budget.exhausted else Stop.ROUNDING if idle > 4 else None
        if unpenalised and point.objective < 0.1 * problem.rows.costs.min():
            if separates(problem, point.weights):
                return _separated(problem, point)
        elif expected <= budget.tol or stop or idle:
            duals, halved = _duals(problem, point, step, sample, factorise)
            if unpenalised and halved:
                # No proof that an optimum exists. Either none does, or an outlier is holding the
                # steps back, and a long one will leave it behind.
                if promise < 1e-9 and separates(problem, step):
                    return _separated(problem, point)
                reach = 1024.0 if promise < 1e-12 else reach
            else:
                found = certify(problem, point.weights + step, duals, budget.tol)
                if found.gap <= budget.tol:
                    return found
                best = found if found.gap < (best.gap if best else 1) else best
                accuracy = max(accuracy * (1e-6 if unpenalised else 0.2), 1e-13)
            sample = None
        if stop:
            return replace(best or _unproved(problem, point), stop=stop)
        moved = _line_search(problem, point, step, reach)
        if moved is None and sample is None:
            idle += 2
        elif moved is None:
            sample = None
        point, previous = moved or point, promise


def _unproved(problem: Problem, point: Point) -> Solution:
    return Solution(problem.to_raw(point.weights), point.objective, 1.0)


def _separated(problem: Problem, point: Point) -> Solution:
    return replace(_unproved(problem, point), stop=Stop.SEPARATION)


def _evaluate(problem: Problem, weights: Floats) -> Point:
    loss, gradient, residuals = problem.rows.loss_and_gradient(weights)
    penalty = columns.ridge(weights, problem.penalty.l2, gradient)
    return Point(weights, loss + penalty, gradient, residuals)


def _step(
    problem: Problem, point: Point, sample: Sample | None, factorise: bool, accuracy: float
) -> Floats:
    l2 = problem.penalty.l2
    if not factorise:
        return conjugate_gradients(problem.rows, point.residuals, l2, point.gradient, accuracy)
    return Cholesky(*_curved_rows(problem, point, sample), l2).solve(-point.gradient)


def _curved_rows(problem: Problem, point: Point, sample: Sample | None) -> tuple[Rows, Floats]:
    """The rows that the Hessian is taken from, and their residuals."""
    if sample is None:
        return problem.rows, point.residuals
    return sample.problem.rows, point.residuals[sample.chosen]


def _duals(
    problem: Problem, point: Point, step: Floats, sample: Sample | None, factorise: bool
) -> tuple[Floats, int]:
    rows, residuals = _curved_rows(problem, point, sample)
    if sample is None:
        duals, halved = rows.extrapolate(residuals, step)
    else:
        # The sample's rows stood for all, so they take up the whole change of the slopes.
        duals = point.residuals.copy()
        duals[sample.chosen], halved = rows.extrapolate(residuals, THINNING * step)
    return (duals if factorise and not halved else balance(problem, duals)), halved


def _line_search(problem: Problem, point: Point, step: Floats, reach: float) -> Point | None:
    """A better point along `step`, at most `reach` steps away; None if there is none."""
    slope, length = columns.inner(point.gradient, step), 1.0
    noise = 1e-14 * point.objective
    if not slope < 0:
        return None
    for _ in range(40):
        trial = _evaluate(problem, point.weights + length * step)
        excess = trial.objective - point.objective - length * slope
        if excess <= -0.9999 * length * slope + noise:
            break
        # The minimum of the parabola through what is known, within reason.
        length *= min(max(0.1, -0.5 * length * slope / excess), 0.5)
    else:
        return None
    # Far from the optimum the loss is nearly exponential, and Newton's steps fall short.
    still_steep = length == 1 and columns.inner(trial.gradient, step) < 0.25 * slope
    while still_steep and length < reach:
        length *= 2
        further = _evaluate(problem, point.weights + length * step)
        if not further.objective <= trial.objective + noise:
            break
        trial = further
    return trial


def _thin(problem: Problem) -> Sample | None:
    rows = problem.rows
    size = rows.count // THINNING
    rarest = problem.class_totals.min() / rows.costs.max() / THINNING if size > 500 else 0
    if rarest < ROWS_PER_COLUMN * rows.shape[0]:
        return None
    # One row from each run, at a place that follows no period that the data could have.
    runs = np.arange(size, dtype=np.int64)
    chosen = runs * THINNING + (runs * runs * 2654435761 >> 20) % THINNING
    thin = rows.take(chosen, THINNING)
    totals = thin.class_totals()
    return Sample(chosen, replace(problem, rows=thin, class_totals=totals)) if totals.all() else None


def _first_point(problem: Problem, start: Floats | None, sample: Sample | None) -> Point:
    """The start, or else the sample's optimum, unless the null model is better."""
    if start is None and sample is not None:
        start = _rough_optimum(sample.problem)
    null = problem.null_weights()
    if start is not None:
        point = _evaluate(problem, start)
        totals = problem.class_totals
        if point.objective < -(totals * np.log(totals / totals.sum())).sum():
            return point
    return _evaluate(problem, null)


def _rough_optimum(problem: Problem) -> Floats:
    """Iterate until what is left to gain is small beside the sampling error."""
    point = _first_point(problem, None, _thin(problem))
    sampling_error = 0.5 * point.weights.size * problem.rows.costs.mean()
    for _ in range(12):
        step = _step(problem, point, None, True, 0)
        if -0.5 * columns.inner(point.gradient, step) < sampling_error:
            return point.weights + step
        point = _line_search(problem, point, step, 2) or point
    return point.weights
