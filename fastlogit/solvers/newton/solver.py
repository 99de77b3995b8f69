"""Newton's method with a line search, for narrow, ill-conditioned or unpenalised problems.

See Boyd and Vandenberghe, Convex Optimization (2004), section 9.5. Under L1 or bounds it is the
proximal Newton method of Lee, Sun and Saunders (2014).
"""

import math

import numpy as np

from fastlogit.problem.problem import Problem
from fastlogit.runtime.limits import require_memory
from fastlogit.runtime.types import Floats
from fastlogit.solvers.certificate import balance, balance_intercept, certify, subgradient
from fastlogit.solvers.newton.steps import NewtonSteps
from fastlogit.solvers.newton.stopping import NewtonStopping, unproved
from fastlogit.solvers.separation import separating_part, separation_ahead
from fastlogit.solvers.solution import Budget, Solution, Start, Stop

PERFECT_LOSS = 0.1  # times the least cost: below log 2, so every row is on its own side
SETTLED_DECREMENT = 1e-7  # by now a step holds little but a separating direction, if there is one
CONJUGATE_COPIES = 6  # arrays the size of the weights that conjugate gradients hold at once


def solve_newton(
    problem: Problem,
    start: Start | None,
    tol: float,
    budget: Budget,
    factorise: bool,
    patience: float = math.inf,
) -> Solution:
    """`factorise` chooses the Gram matrix over conjugate gradients, which stall once they have
    taken `patience` passes."""
    if not factorise:
        require_memory(8 * CONJUGATE_COPIES * problem.rows.shape[0] * problem.rows.n_scores)
    with np.errstate(over="ignore", invalid="ignore"):  # the line search rejects such a step
        steps = NewtonSteps(problem, start, tol, factorise)
        found = _iterate(problem, steps, tol, budget, patience)
    found.solver = "newton-cholesky" if factorise else "newton-cg"
    return found


def approach(problem: Problem, tol: float, max_iter: int) -> Floats | None:
    """Centred weights that are probably within `tol`, for a caller with a proof of its own."""
    steps = NewtonSteps(problem, None, tol, factorise=True)
    with np.errstate(over="ignore", invalid="ignore"):
        for _ in range(max_iter):
            steps.propose()
            if steps.expected_gap <= tol:
                return steps.goal
            if not steps.outgrew_sample() and not steps.take():
                break
    return None


def _iterate(
    problem: Problem, steps: NewtonSteps, tol: float, budget: Budget, patience: float
) -> Solution:
    stopping = NewtonStopping(problem, budget)
    while True:
        # 1. Minimise the quadratic model.
        steps.propose(patience)
        budget.spend(steps.decrement)
        if steps.outgrew_sample() and not budget.exhausted:
            continue
        # 2. See whether to go on.
        stop = stopping.reason_to_give_up(steps.point.objective, steps.decrement)
        if (direction := _whole_separation(problem, steps)) is not None:
            return unproved(problem, steps.point, Stop.SEPARATION, direction)
        # 3. Near the end, try to prove that the step's goal is optimal, or that nothing is.
        if steps.expected_gap <= tol or stop or stopping.signs_of_rounding:
            duals, halved, clipped = steps.duals()
            # Without a penalty, only duals well inside their range show an optimum to exist.
            if not (halved and len(problem.penalty.free)):
                found = _certify_goal(problem, steps, duals, clipped, tol)
                if found.gap <= tol:
                    return found
                stopping.certificate_failed(found, steps.decrement)
                steps.sharpen()
            elif steps.decrement < SETTLED_DECREMENT:
                direction = separation_ahead(problem, steps.step)
                if direction is not None:
                    return unproved(problem, steps.point, Stop.SEPARATION, direction)
            if halved and stop is None:
                stopping.outlier_moved()
            steps.sample = None
        if stop:
            if stop is Stop.MAX_ITER:  # the last step counts too, for a warm start to go on from
                steps.take()
            return stopping.best_effort(steps.point, stop, tol)
        # 4. Search along the step. If that fails, blame the sample before rounding.
        if not steps.take():
            if steps.sample is None:
                stopping.line_search_failed()
            steps.sample = None
        if sum(steps.passes) > patience:
            return unproved(problem, steps.point, Stop.STALLED)


def _whole_separation(problem: Problem, steps: NewtonSteps) -> Floats | None:
    point = steps.point
    if not (
        len(problem.penalty.free) and point.objective < PERFECT_LOSS * problem.rows.costs.min()
    ):
        return None
    direction = separating_part(problem, point.weights)
    return separating_part(problem, steps.step) if direction is None else direction


def _certify_goal(
    problem: Problem, steps: NewtonSteps, duals: Floats, clipped: bool, tol: float
) -> Solution:
    weights = problem.to_raw(steps.goal)
    if clipped and steps.factor is not None and len(problem.penalty.free) == 0:
        # The few rows that were clipped are seldom more than a penalty forgives.
        nearly = balance_intercept(problem, duals)
        if nearly is not None and (found := certify(problem, weights, nearly, tol)).gap <= tol:
            return found
    if clipped or steps.factor is None:  # only an exact, smooth step gives balanced duals
        duals = balance(problem, steps.goal, duals)
    found = certify(problem, weights, duals, tol, steps.factor)
    if found.gap <= tol or steps.factor is None or steps.decrement > SETTLED_DECREMENT:
        return found
    # Where large terms cancel, the scores' rounding unbalances every step's duals anew. A round of
    # iterative refinement moves the duals alone.
    errors, _ = subgradient(problem.penalty, steps.goal, problem.rows.gradient(duals))
    duals, halved, _ = problem.rows.extrapolate(duals, steps.factor.solve(-errors))
    refined = found if halved else certify(problem, weights, duals, tol, steps.factor)
    return min(found, refined, key=lambda each: each.gap)
