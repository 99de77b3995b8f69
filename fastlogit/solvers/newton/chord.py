"""The chord method for nearby points of a path: Newton's steps, with one Hessian for them all.

The points are a batch, so each pass serves them all too. A Hessian X' D X need not be a point's
own for the proof: the duals r + D X step have exactly the gradient that the model gives its
minimum, and the error in D costs the gap only its square times the step's decrement.
"""

import math
from functools import partial

import numpy as np

from fastlogit.kernels.solvers import columns, quadratic
from fastlogit.problem.batch import in_lanes
from fastlogit.problem.penalty import Penalty
from fastlogit.problem.problem import Problem
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats
from fastlogit.solvers.certificate import balance, certify
from fastlogit.solvers.cholesky import Cholesky
from fastlogit.solvers.newton.coordinate import minimise_model
from fastlogit.solvers.solution import TINY, Budget, Solution, Start, Stop

GAP_PER_DECREMENT = 0.1  # the mean square of D's relative error, until a certificate tells better
LEAST_FALL = 8  # a step that divides the decrement by less calls for a new Hessian,
MOST_HESSIANS = 3  # and after these the points are too far apart to share one
ACCURACY = 1e-4  # see GRAM_ACCURACY


class SharedHessian:
    """The loss's Hessian at a batch's middle point, for costs with a share of 1."""

    def __init__(self, problem: Problem, residuals: Floats) -> None:
        middle = len(problem.members) // 2
        rows, own = (
            problem.member(middle, problem.rows.team).rows,
            residuals[:, middle, None].copy(),
        )
        self.variances = np.maximum((rows.targets + own) * (1 - rows.targets - own), 0)[:, 0]
        self._matrix = rows.gram(own)
        self._matrix /= problem.members[middle].share
        quadratic.mirror(self._matrix)
        self._problem = problem

    def minimise(
        self, weights: Floats, gradient: Floats, losses: Floats, k: int, team: Team
    ) -> tuple[Floats, float]:
        """The weights that minimise point k's model, and the share of its objective they gain."""
        share, shared = self._problem.members[k].share, self._problem.penalty
        penalty = Penalty(
            shared.shape, shared.strength / share, self._problem.rows.matrix.intercept
        )
        own, slope = weights[:, k, None].copy(), gradient[:, k, None] / share
        lasso = columns.lasso(own, penalty)
        objective = losses[k] / share + lasso + columns.ridge(own, penalty, slope)
        if penalty.smooth:
            goal = own - Cholesky(self._matrix.copy(), penalty.l2).solve(slope.copy())
        else:
            goal = minimise_model(self._matrix, penalty, own, slope, ACCURACY, team)
        gain = lasso - columns.lasso(goal, penalty) - columns.inner(slope, goal - own)
        return goal, 0.5 * gain / (objective + TINY)


def solve_chord(problem: Problem, start: Start | None, tol: float, budget: Budget) -> Solution:
    """For a batch whose members differ only in their shares. It has no line search, and stalls."""
    rows, count = problem.rows, len(problem.members)
    weights = problem.null_weights() if start is None else problem.from_raw(start.weights)
    hessian, hessians, previous, per_decrement = None, 0, math.inf, GAP_PER_DECREMENT
    while True:
        # 1. Minimise each point's model.
        losses, gradient, residuals = rows.loss_and_gradient(weights)
        if hessian is None:
            hessian, hessians = SharedHessian(problem, residuals), hessians + 1
        minimise = partial(hessian.minimise, weights, gradient, losses)
        goals, decrements = zip(
            *rows.team.each(minimise, count, 8 * len(weights) ** 2), strict=True
        )
        goal, decrement = in_lanes(goals), float(np.max(decrements))
        budget.spend(decrement)
        # 2. See whether to go on.
        slow = not 0 < decrement < previous / LEAST_FALL
        stalled = slow and (hessians == MOST_HESSIANS or not 0 < decrement < previous)
        stop = Stop.MAX_ITER if budget.exhausted else Stop.STALLED if stalled else None
        # 3. Near the end, try the certificate.
        if per_decrement * decrement <= tol or stop:
            duals = rows.extrapolate(residuals, goal - weights, hessian.variances)[0]
            found = certify(problem, problem.to_raw(goal), balance(problem, goal, duals), tol)
            found.stop = Stop.CONVERGED if found.gap <= tol else stop or Stop.STALLED
            if stop or found.gap <= tol:
                return found
            per_decrement = max(per_decrement, min(found.gap / decrement, 1))
        weights, previous, hessian = goal, decrement, None if slow else hessian
