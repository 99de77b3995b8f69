"""Which solver runs, and which takes over when it stalls."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from fastlogit.problem.problem import Problem
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Indices
from fastlogit.solvers.certificate import can_balance, mostly_unpenalised
from fastlogit.solvers.dual.solver import solve_dual
from fastlogit.solvers.estimates import WorkEstimates
from fastlogit.solvers.lone_columns import merged_columns
from fastlogit.solvers.newton.line_search import evaluate
from fastlogit.solvers.newton.solver import solve_newton
from fastlogit.solvers.row_space import RowSpace
from fastlogit.solvers.solution import Budget, Solution, Start, Stop, widened
from fastlogit.solvers.working_set import solve_in_working_sets

SEPARATION_STEPS = 100  # the test for it gets these, however low max_iter is
USEFUL_GAP = 0.1  # shares that each hold their own classes can leave a start worse than none
ROUGH_GAP = 0.8  # a rough answer with a larger gap says nothing about which columns are needed
REDUCED_TOL = 0.5  # the rest of the tolerance is left for the way back from a reduction
LEAST_PROGRESS = 0.1  # of the gap that is left
# The dual solver would stall on the next working set too, unless it had this many times as long.
RETRY_PATIENCE = 2
SATURATED = 1e-12  # a residual this small is a probability that has all but reached 0 or 1


def solve(
    problem: Problem, solver: str, start: Start | None, tol: float, budget: Budget, seed: int
) -> Solution:
    if solver == "dual" and mostly_unpenalised(problem):
        raise ValueError(
            "solver='dual' needs a penalty on most features; use a finite C, or solver='auto'."
        )
    if len(problem.penalty.free) and can_balance(problem):
        # Only unpenalised columns can separate the classes, and Newton's method on those alone
        # settles whether they do.
        own = replace(budget, used=0, max_iter=max(budget.max_iter, SEPARATION_STEPS))
        found = solve_among(problem, problem.penalty.free, tol, own)
        if found.stop is Stop.SEPARATION:
            return found
        if found.stop in (Stop.NEAR_SEPARATION, Stop.MAX_ITER) and solver in ("auto", "dual"):
            solver = "newton"  # still in doubt, and the dual solver has no test of its own
    direct = partial(solve_directly, solver=solver, budget=budget, seed=seed)
    if problem.penalty.has_l1:
        return solve_in_working_sets(problem, start, tol, direct)
    return direct(problem, start, tol, False)


def solve_among(problem: Problem, features: Indices, tol: float, budget: Budget) -> Solution:
    """Solve for a few features and the intercept, every other weight being 0 or at a bound."""
    weights, kept = problem.to_raw(problem.null_weights()), problem.with_intercept(features)
    if len(kept) == 0:
        return Solution(weights, objective=math.inf, gap=1.0)
    part = solve_directly(problem.select(features), None, tol, False, "newton", budget, 0)
    found = widened(part, kept, weights)
    return replace(found, duals=None, objective=_objective(problem, found), gap=1.0)


def solve_directly(
    problem: Problem,
    start: Start | None,
    tol: float,
    rough: bool,
    solver: str,
    budget: Budget,
    seed: int,
) -> Solution:
    costs = WorkEstimates(problem, warm=start is not None)
    if solver == "newton-cholesky" and not costs.narrow:
        solver = "newton"  # the matrix would be too large to factorise
    if solver == "dual" and mostly_unpenalised(problem):  # a working set may hold few other columns
        solver = "auto"
    costs.dual_first &= not (
        costs.narrow and costs.patience < RETRY_PATIENCE * budget.stalled_patience
    )
    if solver == "dual" or (solver == "auto" and costs.dual_first):
        patience = 0 if rough else math.inf if solver == "dual" else costs.patience
        found = solve_dual(problem, start, tol, budget, seed, patience)
        if rough and solver == "auto" and found.stop is Stop.STALLED and found.gap > ROUGH_GAP:
            # Replicas may be the cause: their average unsettles rows far longer than the rest.
            rough, again = False, start and Start(start.weights)
            with Team(1, problem.rows.team) as alone:
                found = solve_dual(problem.on(alone), again, tol, budget, seed, costs.patience)
        found.solver = "dual"
        if found.stop is Stop.MAX_ITER and start is not None:
            return _with_progress(problem, start, found, tol)
        if solver == "dual" or rough or found.stop not in (Stop.STALLED, Stop.ROUNDING):
            return found
        start, budget.stalled_patience = _better_start(problem, start, found), costs.patience

    if solver in ("newton-cholesky", "newton-cg"):
        found = solve_newton(problem, start, tol, budget, solver == "newton-cholesky")
    else:
        found = _solve_by_newton(problem, start, tol, rough, budget, costs)
    if (
        found.stop is Stop.ROUNDING
        and found.gap == 1
        and len(problem.penalty.free)
        and found.duals is not None
        and np.abs(found.duals).min() < SATURATED
    ):
        found.stop = Stop.NEAR_SEPARATION
    return found


def _solve_by_newton(
    problem: Problem,
    start: Start | None,
    tol: float,
    rough: bool,
    budget: Budget,
    costs: WorkEstimates,
) -> Solution:
    """Conjugate gradients while they are the cheaper, and then a factorisation."""
    found = None
    if patience := costs.conjugate_patience:
        start = found = _solve_by_conjugate_gradients(problem, start, tol, budget, patience)
    if costs.in_row_space and (found is None or found.stop in (Stop.STALLED, Stop.ROUNDING)):
        start = found = _solve_in_row_space(problem, start, tol, budget)
    if found is None or found.stop is Stop.STALLED:
        found = solve_newton(problem, start, tol, budget, costs.narrow)
    if found.stop is Stop.ROUNDING and costs.narrow and not rough:
        # Rounding defeats the two in different ways: one squares the condition number, and the
        # other loses its directions. A poor start can be the cause too, so begin afresh.
        second = solve_newton(problem, None, tol, budget, found.solver == "newton-cg")
        found = min(found, second, key=lambda each: (each.gap, each.objective))
    return found


def _solve_by_conjugate_gradients(
    problem: Problem, start: Start | None, tol: float, budget: Budget, patience: float
) -> Solution:
    merged = merged_columns(problem)
    if merged is None:
        return solve_newton(problem, start, tol, budget, False, patience)
    start = start and merged.reduce(start)
    found = solve_newton(merged.reduced, start, REDUCED_TOL * tol, budget, False, patience)
    return merged.restore(found, tol)


def _solve_in_row_space(
    problem: Problem, start: Start | None, tol: float, budget: Budget
) -> Solution:
    space = RowSpace(problem)
    start, costs = start and space.reduce(start), WorkEstimates(space.reduced, start is not None)
    costs.in_row_space = False  # huge columns stay beside the factor, and may leave it wide
    found = _solve_by_newton(space.reduced, start, REDUCED_TOL * tol, True, budget, costs)
    return space.restore(found, tol)


def _better_start(problem: Problem, start: Start | None, stalled: Solution) -> Start | None:
    """Under L1 the gap overstates the distance from the optimum, so the objective decides."""
    if problem.penalty.smooth:
        useful = stalled.gap < (USEFUL_GAP if problem.rows.fixed_shares else 1)
    else:
        useful = not start or stalled.objective < _objective(problem, start)
    return stalled if useful else start


def _objective(problem: Problem, at: Start) -> float:
    return evaluate(problem, problem.from_raw(at.weights)).objective


def _with_progress(problem: Problem, start: Start, found: Solution, tol: float) -> Solution:
    """The dual solver's first epochs can raise the objective. If they are all that a warm start
    had, and gained little, add a Newton step, so that repeated fits reach the optimum."""
    before = _objective(problem, start)
    if before - found.objective > LEAST_PROGRESS * found.gap * found.objective:
        return found
    one_step = Budget(1, lambda *_: problem.rows.team.check_open())
    better = found if found.objective < before else start
    stepped = solve_newton(problem, better, tol, one_step, factorise=False)
    return min(found, replace(stepped, solver=found.solver), key=lambda each: each.objective)
