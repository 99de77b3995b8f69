"""Which solver runs, and which takes over when it stalls."""

import math

from fastlogit.problem.problem import Problem
from fastlogit.runtime.types import Floats
from fastlogit.solvers.cholesky import MAX_SIDE, cholesky_work
from fastlogit.solvers.dual import solve_dual
from fastlogit.solvers.newton import solve_newton
from fastlogit.solvers.solution import Budget, Solution, Stop

SOLVERS = ("auto", "dual", "newton", "newton-cholesky", "newton-cg")

# What each method usually needs, from which their costs are compared.
NEWTON_STEPS = 6
DUAL_EPOCHS = 16
CONJUGATE_GRADIENT_PASSES = 400
EPOCH_OVERHEAD = 100_000  # the driver's work for each epoch,
ROW_UPDATE = 30  # and the epoch's for each row, beyond a pass


def solve(problem: Problem, solver: str, start: Floats | None, budget: Budget, seed: int) -> Solution:
    """Solve from `start`, which is for the uncentred columns, or from nothing."""
    rows = problem.rows
    narrow = math.prod(rows.shape) <= MAX_SIDE
    unpenalised = len(problem.penalty.free) > 0
    if solver == "newton-cholesky" and not narrow:
        raise ValueError(f"solver='newton-cholesky' takes at most {MAX_SIDE} coefficients.")
    if solver == "dual" and unpenalised:
        raise ValueError("solver='dual' needs a penalty; use a finite C, or solver='auto'.")

    factorising = NEWTON_STEPS * (cholesky_work(rows) + rows.work) if narrow else math.inf
    iterating = CONJUGATE_GRADIENT_PASSES * (rows.work + EPOCH_OVERHEAD)
    epoch = rows.work + ROW_UPDATE * rows.count + EPOCH_OVERHEAD
    if solver == "dual" or (solver == "auto" and not unpenalised and factorising > DUAL_EPOCHS * epoch):
        patience = math.inf if solver == "dual" else min(factorising, iterating) / epoch
        found = solve_dual(problem, _centred(problem, start), budget, seed, patience)
        found.solver = "dual"
        if solver == "dual" or found.stop in (Stop.CONVERGED, Stop.MAX_ITER):
            return found
        start = found.weights

    if solver in ("auto", "newton"):
        # Only a factorisation reliably reaches the precision that unpenalised columns need.
        factorise = narrow and (unpenalised or factorising < iterating)
    else:
        factorise = solver == "newton-cholesky"
    found = solve_newton(problem, _centred(problem, start), budget, factorise)
    found.solver = "newton-cholesky" if factorise else "newton-cg"
    return found


def _centred(problem: Problem, weights: Floats | None) -> Floats | None:
    return None if weights is None else problem.from_raw(weights)
