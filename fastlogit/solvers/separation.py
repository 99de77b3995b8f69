"""Telling a problem that has no optimum from one that is merely slow."""

import numpy as np

from fastlogit.kernels import columns
from fastlogit.problem.problem import Problem
from fastlogit.runtime.types import Floats


def separates(problem: Problem, direction: Floats) -> bool:
    """Whether the unpenalised part of `direction` can be followed forever, harming no row."""
    rows, direction = problem.raw_rows, problem.to_raw(direction)
    effects = np.abs(direction) * np.sqrt(problem.raw_squares)[:, None]
    lower, upper = problem.penalty.bounds()
    open_ended = np.zeros(direction.shape, bool)
    open_ended[problem.with_intercept(problem.penalty.free)] = True
    effects *= open_ended & np.isinf(np.where(direction > 0, upper, lower))
    # What is left of the finite coefficients' convergence is no part of the direction.
    direction = np.where(effects > 1e-5 * effects.max(), direction, 0)
    moves = rows.scores(direction)
    best = np.maximum(moves[:, 0], 0) if rows.n_scores == 1 else moves.max(axis=1)
    harm = best - (rows.targets * moves).sum(axis=1)
    harmed = np.broadcast_to((harm > 0)[:, None], moves.shape).astype(np.float64, order="C")
    term_sizes = columns.inner(rows.slopes(harmed, absolute=True), np.abs(direction))
    return bool(
        (moves if rows.n_scores == 1 else np.ptp(moves, axis=1)).any()
        and (rows.costs * harm).sum() <= 1e-7 * term_sizes
    )
