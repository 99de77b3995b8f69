"""Running the dual descent until the certificate passes, or until it stalls."""

import math
from dataclasses import replace

import numpy as np

from fastlogit.problem.problem import Problem
from fastlogit.solvers.certificate import certify
from fastlogit.solvers.dual.descent import DualDescent
from fastlogit.solvers.dual.stopping import LOWEST_ESTIMATE, DualStopping
from fastlogit.solvers.solution import Budget, Solution, Start, Stop

FEW_LEFT = 0.2  # of a batch: so few unproved models finish sooner alone
SAME_GAP = 0.7  # a second certificate that stays above this share of the first blames the rounding


def solve_dual(
    problem: Problem, start: Start | None, tol: float, budget: Budget, seed: int, patience: float
) -> Solution:
    """Stalls, rather than go on, once it expects to need more than `patience` further epochs.

    With no patience, `tol` is only for how far the weights still move, not for the proven gap.
    """
    rough, missed = patience == 0, math.inf
    descent = DualDescent(problem, start, seed, tol)
    stopping = DualStopping(problem, tol, budget, patience)
    while True:
        # 1. Run an epoch, and move the proximal centre.
        estimate = descent.advance(0 if rough else stopping.allowed_gap)
        if rough and math.isfinite(estimate):
            estimate = min(estimate, descent.unrest)
        if not math.isfinite(estimate):
            null = problem.to_raw(problem.null_weights())
            return replace(
                certify(problem, null, problem.rows.zero_duals(), tol), stop=Stop.STALLED
            )
        # 2. See whether to go on.
        stopping.observe(estimate, descent.dual_objective)
        budget.spend(stopping.gap)
        stop = stopping.reason_to_give_up()
        if not (stopping.seems_converged or stop):
            continue
        # 3. Try the certificate.
        found = _certified(problem, descent, tol)
        if found.gap <= tol:
            return found
        if stop or (stopping.gap < LOWEST_ESTIMATE and not descent.rounds):
            return replace(found, stop=stop or Stop.ROUNDING)
        if rough or (found.parts and np.mean([p.gap > tol for p in found.parts]) <= FEW_LEFT):
            return replace(found, stop=Stop.STALLED)
        # 4. The estimate was too low: go on without rounding, or for longer.
        stopping.objective = found.objective
        if descent.rounds and found.gap > SAME_GAP * missed:
            descent = DualDescent(problem, Start(found.weights, descent.duals), seed, tol=0)
        else:
            stopping.distrust(found.gap)
        missed = found.gap
        del found  # the epochs need its room


def _certified(problem: Problem, descent: DualDescent, tol: float) -> Solution:
    weights = descent.weights()
    duals, weights = descent.balanced_duals(weights), problem.to_raw(weights)
    return certify(problem, weights, duals, tol)
