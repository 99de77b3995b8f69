"""A Newton step for the few columns that hold up a lasso's dual descent.

Nearly duplicate columns have a direction of almost no curvature, along which the proximal centre
drifts for hundreds of epochs. That gains next to nothing, but leaves errors in their gradients, and
under L1 the gap is in proportion to those. The same errors show which columns they are.
"""

import numpy as np

from fastlogit.kernels.solvers import columns, quadratic
from fastlogit.problem.batch import in_lanes
from fastlogit.problem.problem import Problem
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats, Indices
from fastlogit.solvers.certificate import subgradient
from fastlogit.solvers.newton.coordinate import minimise_model
from fastlogit.solvers.newton.line_search import evaluate
from fastlogit.solvers.solution import TINY

BLOCK_WEIGHTS = 256  # so many cost about as much to solve for as to copy out
ACCURACY = 1e-3
LENGTHS = 1, 1 / 4, 1 / 16, 1 / 64
MOST_RISE = 2  # of the objective: the weights lag behind the duals, so a sound step may raise it


def end_drift(problem: Problem, weights: Floats, duals: Floats) -> tuple[Floats, Floats]:
    """Centred weights and duals, after the step for the columns whose gradients are most wrong."""
    gradient, n_features = problem.rows.gradient(duals), problem.penalty.shape.n_features
    errors = np.abs(subgradient(problem.penalty, weights, gradient.copy())[0]).max(axis=1)
    errors = (errors / np.sqrt(problem.squares + TINY))[:n_features]
    classes = 1 if problem.members else weights.shape[1]
    count = min(max(BLOCK_WEIGHTS // classes, 2), n_features)
    features = np.sort(np.argsort(-errors)[:count])
    block, kept = problem.select(features), problem.with_intercept(features)
    if not problem.members:
        weights[kept], duals = _step(problem, block, kept, weights, gradient[kept], duals)
        return weights, duals

    def of_member(k: int, team: Team) -> tuple[Floats, Floats]:
        own = weights[:, k, None], gradient[kept, k, None], duals[:, k, None].copy()
        return _step(problem.member(k, team), block.member(k, team), kept, *own)

    steps = problem.rows.team.each(of_member, len(problem.members), block.rows.work)
    weights[kept], duals = (in_lanes(each) for each in zip(*steps, strict=True))
    return weights, duals


def _step(
    problem: Problem, block: Problem, kept: Indices, weights: Floats, slope: Floats, duals: Floats
) -> tuple[Floats, Floats]:
    """The new weights of the `kept` columns, which are those of `block`, and the new duals."""
    hessian, start = block.rows.gram(duals), weights[kept]
    quadratic.mirror(hessian)
    columns.ridge(start, block.penalty, slope)
    goal = minimise_model(hessian, block.penalty, start, slope, ACCURACY, block.rows.team)
    with np.errstate(over="ignore", invalid="ignore"):
        goal = _within_reason(problem, kept, weights, goal)
    return goal, block.rows.extrapolate(duals, goal - start)[0]


def _within_reason(problem: Problem, kept: Indices, weights: Floats, goal: Floats) -> Floats:
    """A column whose rows all look certain has no curvature to hold it. So a step that is larger
    than the model is tried on the objective, and cut short or dropped."""
    start = weights[kept]
    if np.abs(goal - start).sum() <= np.abs(weights).sum():
        return goal
    trial = weights.copy()
    limit = MOST_RISE * evaluate(problem, trial).objective
    for length in LENGTHS:
        trial[kept] = start + length * (goal - start)
        if evaluate(problem, trial).objective <= limit:
            return trial[kept]
    return start
