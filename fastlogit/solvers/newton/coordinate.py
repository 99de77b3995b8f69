"""Newton steps under L1 or bounds, by coordinate descent on the Gram matrix.

As in glmnet (Friedman, Hastie and Tibshirani, 2010), its epochs find the active set. They are slow
to settle its weights when columns are correlated, so between them a Cholesky solve does that.
"""

from functools import partial

import numpy as np

from fastlogit.kernels.rows import gram
from fastlogit.kernels.solvers import quadratic
from fastlogit.problem.penalty import Penalty
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats
from fastlogit.solvers.cholesky import Cholesky

MAX_ROUNDS = 40  # the next Newton step goes on from wherever these end
IDLE_ROUNDS = 3  # if so many bring the moves no lower, rounding is what drives them
EPOCHS_PER_CALL, WEIGHTS_PER_CALL = 4, 500  # so a round's epochs cost about one factorisation
CRAWL_MARGIN = 0.01  # an epoch's move can be this small a share of the way that is left
# Dependent columns leave directions with a gradient and no curvature, which lead to the next kink.
DAMPING = 1e-12


def minimise_model(
    hessian: Floats, penalty: Penalty, start: Floats, slope: Floats, accuracy: float, team: Team
) -> Floats:
    """The weights that minimise the penalised model, or come within `accuracy` of the way there.

    The L2 penalty is in the (d, k) `slope` at `start`, but not in the symmetric `hessian`.
    """
    shape = start.shape
    hessian = hessian.copy() if penalty.l2.any() else hessian
    diagonal = gram.add_diagonal(hessian, penalty.l2, shape[1])
    best, gradient = start.flatten(), slope.flatten()
    run_epochs = partial(quadratic.coordinate_epochs, hessian, penalty, shape[1], best, gradient)
    first = run_epochs(1)
    moves: list[float] = []
    for _ in range(MAX_ROUNDS):
        for _ in range(1 + np.count_nonzero(best) // WEIGHTS_PER_CALL):
            team.check_open()
            if not run_epochs(EPOCHS_PER_CALL) > (CRAWL_MARGIN * accuracy) ** 2 * first:
                return best.reshape(shape)
        _solve_active_set(hessian, diagonal, penalty, best, gradient, team)
        moves.append(run_epochs(1))
        stuck = len(moves) > IDLE_ROUNDS and min(moves[-IDLE_ROUNDS:]) > min(moves[:-IDLE_ROUNDS])
        if stuck or not moves[-1] > accuracy**2 * first:
            break
    return best.reshape(shape)


def _solve_active_set(
    hessian: Floats,
    diagonal: Floats,
    penalty: Penalty,
    weights: Floats,
    gradient: Floats,
    team: Team,
) -> None:
    """Minimise over the weights that are off their kinks; any that meets one stays there."""
    width = len(weights) // len(penalty.l2)
    active = quadratic.active_set(penalty, width, weights, gradient)
    movable = np.flatnonzero((active[1] < weights) & (weights < active[2]))
    factor = Cholesky(hessian, DAMPING * diagonal, 1, movable)
    while len(movable):
        team.check_open()
        quadratic.walk(hessian, active, factor.solve(-active[0]), weights, gradient)
        stopped = ((weights <= active[1]) | (weights >= active[2]))[movable]
        if not stopped.any():
            return
        factor.drop(movable[stopped])
        movable = movable[~stopped]
        active = quadratic.active_set(penalty, width, weights, gradient)
