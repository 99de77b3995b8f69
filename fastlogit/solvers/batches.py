"""Solving a batch of models: together while that pays, and the last few alone."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fastlogit.problem.batch import in_lanes
from fastlogit.problem.problem import Problem
from fastlogit.runtime.team import Team
from fastlogit.solvers.choice import solve_directly
from fastlogit.solvers.cholesky import FACTORING_SPEED
from fastlogit.solvers.dual.solver import solve_dual
from fastlogit.solvers.estimates import WorkEstimates
from fastlogit.solvers.newton.chord import solve_chord
from fastlogit.solvers.solution import Budget, Solution, Start, Stop, joined
from fastlogit.solvers.working_set import solve_in_working_sets

CHORD_PASSES = 5  # what the chord method usually takes, besides a factorisation for each point


def can_batch(problem: Problem, solver: str) -> bool:
    """Unpenalised columns need a test for separation, which is each model's own."""
    penalty = problem.penalty
    simple = len(penalty.free) == 0 and not penalty.bounded
    return simple and problem.rows.n_scores == 1 and solver in ("auto", "dual")


def solve_batch(
    batch: Problem,
    solver: str,
    start: Start | None,
    tol: float,
    budgets: Sequence[Budget],
    seed: int,
) -> list[Solution]:
    """A solution for each member, within its own budget."""
    direct = partial(_solve_members, solver=solver, budgets=budgets, seed=seed)
    if batch.penalty.has_l1:
        found = solve_in_working_sets(batch, start, tol, direct)
    else:
        found = direct(batch, start, tol, False)
    for part in found.parts:
        part.stop = Stop.CONVERGED if part.gap <= tol else found.stop
    return found.parts


def _solve_members(
    batch: Problem,
    start: Start | None,
    tol: float,
    rough: bool,
    solver: str,
    budgets: Sequence[Budget],
    seed: int,
) -> Solution:
    """`solve_directly` for a batch: first together, and then alone for each that is not done."""
    together = _solve_together(batch, start, tol, rough, solver, budgets, seed)
    if together and (together.gap <= tol or (rough and together.solver == "dual")):
        return together

    def finish(k: int, team: Team) -> Solution:
        if together is None:
            own = start and Start(start.weights[:, k, None].copy())
        elif (own := together.parts[k]).gap <= tol:
            return own
        elif budgets[k].exhausted:
            return replace(own, stop=Stop.MAX_ITER)
        else:
            own = own.copy()
        return solve_directly(batch.member(k, team), own, tol, rough, solver, budgets[k], seed)

    parts = batch.rows.team.each(finish, len(budgets), batch.rows.work)
    if not batch.penalty.has_l1:  # only a working set goes on from the batch's own arrays
        return joined(parts, np.empty((0, 0)))
    weights, duals = zip(*[(part.weights, part.duals) for part in parts], strict=True)
    return joined(parts, in_lanes(weights), in_lanes(duals))


def _solve_together(
    batch: Problem,
    start: Start | None,
    tol: float,
    rough: bool,
    solver: str,
    budgets: Sequence[Budget],
    seed: int,
) -> Solution | None:
    """None if each member does better by Newton's method, with Hessians of its own."""
    shared = Budget(budgets[0].max_iter, budgets[0].report, max(each.used for each in budgets))
    alone = WorkEstimates(batch.member(0, batch.rows.team), warm=start is not None)
    if solver == "auto" and _chord_pays(batch, alone):
        found, name = solve_chord(batch, start, tol, shared), "newton-cholesky"
    elif solver == "dual" or alone.dual_first_for(len(budgets)) or _one_path(batch):
        patience = 0 if rough else alone.patience
        found, name = solve_dual(batch, start, tol, shared, seed, patience), "dual"
    else:
        return None
    for budget in budgets:
        budget.used += len(shared.history)
        budget.history += shared.history
    for each in (found, *found.parts):
        each.solver = name
    return found if math.isfinite(found.objective) else None


def _one_path(batch: Problem) -> bool:
    """The points of a path share the very same arrays."""
    first, *others = batch.members
    return all(each.targets is first.targets and each.costs is first.costs for each in others)


def _chord_pays(batch: Problem, alone: WorkEstimates) -> bool:
    if not (alone.narrow and _one_path(batch)):
        return False
    solves = len(batch.members) * batch.rows.shape[0] ** 3 / FACTORING_SPEED
    return (
        alone.step + solves + CHORD_PASSES * batch.rows.work < WorkEstimates(batch, True).descending
    )
