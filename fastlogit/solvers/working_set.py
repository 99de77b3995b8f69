"""Under L1 most weights are 0, so solve for the likely columns alone and check the rest."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from fastlogit.kernels import columns
from fastlogit.problem.problem import Problem
from fastlogit.runtime.memory import zeros
from fastlogit.runtime.types import Floats, Indices
from fastlogit.solvers.certificate import certify
from fastlogit.solvers.solution import Solution, Start, Stop

Solver = Callable[[Problem, Start | None, float], Solution]

LIKELY = 0.8  # the pressure from which a column is worth including
ROUGH_TOL = 0.03  # while the set is still growing
GROWTH = 2.5
FIRST = 8

def solve_in_working_sets(problem: Problem, start: Start | None, tol: float, solve: Solver) -> Solution:
    rows, n_features = problem.raw_rows, problem.penalty.shape.n_features
    current = start or Start(problem.to_raw(problem.null_weights()))
    # A rare sparse column costs next to nothing, so the first set can be generous.
    least = max(min(n_features // 8, rows.count // FIRST if rows.matrix.sparse else 128), 64)
    chosen: Indices = np.zeros(0, np.int64)
    rounds = 0
    while True:
        slopes = current.slopes
        if slopes is None:
            slopes = rows.loss_and_gradient(current.weights)[1]
        pressures = _pressures(problem, current.weights, slopes)[:n_features]
        likely = np.flatnonzero(pressures > LIKELY)
        active = np.count_nonzero(pressures[likely] == np.inf)
        entering = np.count_nonzero(pressures[likely] > 1) - active
        size = max(int(GROWTH * active), least)
        if len(likely) > size:
            likely = np.sort(likely[np.argpartition(pressures[likely], -size)[-size:]])
        # After some rounds columns only join, so that the rounds must end.
        chosen = np.union1d(chosen, likely) if rounds > 5 else likely
        if len(chosen) > 0.6 * n_features or (len(chosen) == 0 and not rows.matrix.intercept):
            return solve(problem, start and current if rounds == 0 else current, tol)
        rough = entering > 0.5 * active + 5 and rounds <= 12 and tol < ROUGH_TOL
        kept = problem.with_intercept(chosen)
        guess = Start(current.weights[kept], current.duals) if start or rounds else None
        part = solve(problem.select(chosen), guess, ROUGH_TOL if rough else tol)
        weights = zeros(rows.shape)
        weights[kept] = part.weights
        if part.duals is None or part.stop is Stop.SEPARATION:
            return replace(part, weights=weights, slopes=None)
        found = current = replace(certify(problem, weights, part.duals, tol), solver=part.solver)
        if found.gap <= tol:
            return found
        rounds += 1
        no_better_set = not rough and found.gap <= 2 * part.gap and part.stop is not Stop.CONVERGED
        if part.stop is Stop.MAX_ITER or no_better_set or rounds > 50:
            return replace(found, stop=Stop.ROUNDING if part.stop is Stop.CONVERGED else part.stop)


def _pressures(problem: Problem, weights: Floats, slopes: Floats) -> Floats:
    out = zeros((len(weights),))
    kernel = partial(columns.pressures, weights, slopes, problem.penalty, out)
    problem.rows.team.cover_evenly(kernel, len(out), 2 * weights.size)
    return out
