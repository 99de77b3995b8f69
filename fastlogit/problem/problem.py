"""A validated problem, scaled and centred for the solvers."""

import math
from dataclasses import dataclass

import numpy as np

from fastlogit.kernels import columns
from fastlogit.problem.design import Design
from fastlogit.problem.penalty import Penalty, ridge_penalty
from fastlogit.problem.rows import Rows
from fastlogit.problem.targets import Targets
from fastlogit.runtime.memory import zeros
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats

# A column is centred when its mean makes up this share of its sum of squares. That is nearly free
# for dense rows. A sparse row gains an entry for it, so there it takes a column that is mostly full.
CENTRING_SHARE = {"dense": 0.05, "sparse": 0.95}


@dataclass
class Problem:
    """Minimise sum_i cost_i * loss_i + penalty; times `scale`, that is the user's objective.

    The costs average 1, so no choice of weights or C overflows. Weights have a row for each column
    of the design, the intercept last, and a column for each score. Solvers work on `rows`, whose
    columns may be centred; the certificate works on `raw_rows`, the data as given.
    """

    rows: Rows
    raw_rows: Rows
    squares: Floats  # each column's sum of cost * x**2 in `rows`,
    raw_squares: Floats  # and in `raw_rows`
    class_totals: Floats
    penalty: Penalty
    scale: float

    def to_raw(self, weights: Floats) -> Floats:
        """The weights that give the same scores on the uncentred columns."""
        return self._move_intercept(weights, -1)

    def from_raw(self, weights: Floats) -> Floats:
        return self._move_intercept(weights, 1)

    def _move_intercept(self, weights: Floats, sign: int) -> Floats:
        shift = self.rows.matrix.shift
        if shift is None:
            return weights
        moved = weights.copy()
        moved[-1] += sign * np.einsum("j,jk->k", shift, weights[:-1])
        return moved

    def null_weights(self) -> Floats:
        """The best model that ignores the features."""
        weights = zeros(self.rows.shape)
        if self.rows.matrix.intercept:
            weights[-1] = math.log(self.class_totals[1]) - math.log(self.class_totals[0])
        return weights


def make_problem(design: Design, targets: Targets, C: float, intercept: bool, team: Team) -> Problem:
    matrix = design.without_repeats().matrix(intercept)
    if targets.weights is None:
        costs, mean_weight = np.ones(matrix.n_rows), 1.0
    else:
        costs = targets.weights / targets.weights.max()
        mean_weight = float(targets.weights.max()) * float(costs.mean())
        costs /= costs.mean()
    raw_rows = Rows(matrix, targets.probabilities, costs, None, team)
    if targets.weights is not None and not costs.all():
        design.check_values()  # the scan below will not see the rows left out
        kept = np.flatnonzero(costs)
        raw_rows = raw_rows.take(kept, len(kept) / len(costs))
        mean_weight *= len(costs) / len(kept)
    scale = mean_weight if math.isinf(C) else C * mean_weight
    class_totals = raw_rows.class_totals()
    if not 1e-300 < scale < 1e300 or not class_totals.all():
        raise ValueError("C and the weights are too large, too small or too uneven to compute with.")
    penalty = ridge_penalty(0.0 if math.isinf(C) else 1 / scale, design.shape[1], intercept)

    moments = raw_rows.moments(raw_rows.costs)
    raw_squares = zeros((matrix.n_columns,))
    share = CENTRING_SHARE["sparse" if matrix.sparse else "dense"]
    offset_columns, finite = columns.survey(moments, raw_rows.count, share, raw_squares)
    if not finite:
        design.explain_non_finite()
    rows, squares = raw_rows, raw_squares
    if intercept and offset_columns > 1:
        rows, squares = _centre(raw_rows, moments)
    return Problem(rows, raw_rows, squares, raw_squares, class_totals, penalty, scale)


def _centre(raw_rows: Rows, moments: Floats) -> tuple[Rows, Floats]:
    """Shift the columns whose mean dwarfs their spread. With an intercept, that changes no score."""
    sums, squares = moments[:-1].T
    means = sums / raw_rows.count
    share = CENTRING_SHARE["sparse" if raw_rows.matrix.sparse else "dense"]
    shift = np.where(means * sums > share * squares, means, 0)
    centred = moments[:, 1].copy()
    centred[:-1] -= shift * sums
    if (centred < 1e-6 * moments[:, 1]).any():
        # The subtraction lost its digits. Measure again from the mean, which also lands a
        # constant column exactly on zero.
        again = raw_rows.through(raw_rows.matrix.shifted(shift)).moments(raw_rows.costs)
        correction = np.where(shift != 0, again[:-1, 0] / raw_rows.count, 0)
        shift = shift + correction
        centred = again[:, 1].copy()
        centred[:-1] = np.maximum(centred[:-1] - correction * again[:-1, 0], 0)
    return raw_rows.through(raw_rows.matrix.shifted(shift)), centred
