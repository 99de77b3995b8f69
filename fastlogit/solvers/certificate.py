"""The proof: a duality gap, from the caller's data and the weights that are returned.

Any dual variables r that make targets + r probabilities give a lower bound on the optimum. The
objective's distance from it is a sum of terms that cannot be negative: one for each row (the
divergence of targets + r from the model's probabilities) and one for each weight (how far the
slope X.T @ (costs * r) is from the one at which that weight would be optimal).
"""

import math
from functools import partial

import numpy as np

from fastlogit.kernels import columns
from fastlogit.kernels.matrix import Matrix
from fastlogit.problem.problem import Problem
from fastlogit.runtime.types import Floats
from fastlogit.solvers.cholesky import Cholesky
from fastlogit.solvers.solution import Solution

EPSILON = 2.0**-52


def certify(problem: Problem, weights: Floats, duals: Floats, tol: float) -> Solution:
    """Measure `weights` (for the centred columns) against the bound that `duals` give."""
    rows, weights = problem.raw_rows, problem.to_raw(weights)
    slopes, (loss, pairing, mass) = rows.loss_and_slopes(weights, duals)
    row_gap = max(loss - pairing + rows.negative_entropy(duals), 0)
    summing_error = (32 + math.sqrt(rows.count)) * EPSILON

    def measure(term_sizes: Floats) -> list[float]:
        noise = summing_error * term_sizes
        arguments = (weights, slopes, problem.penalty.l2, problem.raw_squares, noise)
        shares = rows.team.cover_evenly(
            partial(columns.penalty_gap, *arguments), len(weights), 2 * weights.size
        )
        return [sum(terms) for terms in zip(*shares, strict=True)]

    # An unpenalised column needs a slope of exactly 0, which can only mean 0 to within the rounding
    # of its sum. For the intercept that is known; for the others it takes a pass, made if it helps.
    penalty, column_gap, reach = measure(np.full((int(rows.matrix.intercept), rows.n_scores), mass))
    objective = loss + penalty
    allowed = (tol - summing_error) * objective - row_gap
    score_error = 4 * EPSILON * reach * math.sqrt(mass)
    if 0 < allowed < column_gap + score_error and _rounding_may_explain(problem, mass, allowed):
        term_sizes = rows.slopes(duals, absolute=True)
        column_gap = measure(term_sizes)[1]
        score_error = 4 * EPSILON * columns.inner(term_sizes, np.abs(weights))
    gap = (row_gap + column_gap + score_error) / objective + summing_error if objective else 1
    # The optimum is at least 0, so 1 is always a bound. It also stands in for NaN.
    return Solution(weights, objective, gap if gap < 1 else 1.0)


def _rounding_may_explain(problem: Problem, mass: float, allowed: float) -> bool:
    largest_noise = 1e-20 * mass * float(problem.raw_squares.max())
    penalty = problem.penalty
    return len(penalty.free) > 0 or largest_noise > allowed * min(penalty.typical_l2, allowed)


def balance(problem: Problem, duals: Floats) -> Floats:
    """Move the duals as little as possible to where the intercept's slope is 0."""
    if not problem.rows.matrix.intercept:
        return duals
    rows = problem.rows.through(Matrix(np.empty((problem.rows.count, 0)), None, None, 0, True))
    for _ in range(8):
        step = Cholesky(rows, duals, np.zeros(rows.shape[0])).solve(-rows.slopes(duals))
        duals, halved = rows.extrapolate(duals, step)
        if not halved:
            break
    return duals
