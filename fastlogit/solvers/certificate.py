"""The proof: a duality gap, from the caller's data and the weights that are returned.

Any dual variables r that make targets + r probabilities give a lower bound on the optimum. The
objective's distance from it is a sum of terms that cannot be negative: one for each row (the
divergence of targets + r from the model's probabilities) and one for each weight (how far the
gradient X.T @ (costs * r) is from the one at which that weight would be optimal). This is Fenchel
duality; for scaling the duals under L1, see Koh, Kim and Boyd (2007).
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fastlogit.kernels.solvers import columns, quadratic
from fastlogit.problem.batch import in_lanes
from fastlogit.problem.penalty import Penalty
from fastlogit.problem.problem import Problem
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats, Indices
from fastlogit.solvers.cholesky import MAX_SIDE, Cholesky
from fastlogit.solvers.rounding import (
    NOTICEABLE,
    SLACK,
    blurred_loss,
    gain_at_a_glance,
    hidden_gain,
)
from fastlogit.solvers.solution import Solution, joined

EPSILON = 2.0**-52
PRODUCT_ERROR = 4 * EPSILON  # of a term that takes a few operations
SHORT_SUM_ERROR = 32  # in EPSILON; a long sum adds the root of its length, as errors mostly cancel
SMALL_BLUR = 1e-3  # in the log-odds: a larger error could hide a loss in a row that looks certain
HUGE_COLUMN = 1e9  # a sum of squares, over the penalty's strength, at which that is next to nothing
MAX_HUGE_WEIGHTS = 256  # more would make balancing them cost as much as a Newton step
BALANCING_STEPS = 8  # one is exact unless it clips a probability


class ColumnGap(NamedTuple):
    """The columns' part of the gap, as `Gap` in kernels/solvers/penalty.pxd defines it."""

    penalty: float
    lasso: float
    terms: float
    excess: float

    @classmethod
    def of(cls, shares: Sequence[dict[str, float]]) -> "ColumnGap":
        if len(shares) == 1:
            return cls(**shares[0])
        penalty, lasso, terms = (sum(share[name] for share in shares) for name in cls._fields[:3])
        return cls(penalty, lasso, terms, max(share["excess"] for share in shares))

    def estimate(self) -> float:
        """About what the columns add to the gap, once the duals are shrunk to suit L1."""
        return abs(self.terms) + self.excess * self.lasso


def certify(
    problem: Problem, weights: Floats, duals: Floats, tol: float, factor: Cholesky | None = None
) -> Solution:
    """Measure (d, k) weights, for the uncentred columns, against the bound of (n, k) duals.

    A `factor` of the objective's Hessian, if there is one, can save forming a Gram matrix.
    """
    gradient, *sums = problem.raw_rows.duality_sums(weights, duals)
    if not problem.members:
        return _measure(problem, (weights, duals, gradient), sums, tol, factor)

    def of_member(k: int, team: Team) -> Solution:
        own = [array[:, k, None].copy() for array in (weights, duals, gradient)]
        return _measure(problem.member(k, team), own, [float(each[k]) for each in sums], tol, None)

    parts = problem.rows.team.each(of_member, len(problem.members), problem.rows.work)
    return joined(parts, weights, duals, gradient)


def holds_beyond(problem: Problem, kept: Indices, violations: Floats) -> bool:
    """Whether a certificate for the `kept` columns is one for all, given the (d,) KKT violations
    of its duals. A weight of 0 adds nothing to the gap if its gradient is within its L1 penalty."""
    assert problem.penalty.limits is not None
    count = problem.rows.count
    unit = SLACK * _summing_error(count) * math.sqrt(2 * count)  # no mass is larger
    with np.errstate(all="ignore"):
        margins = 1 - violations - unit * np.sqrt(problem.raw_squares) / problem.penalty.limits[0]
    margins[kept] = 0
    return bool(margins.min() >= 0)


def _summing_error(count: int) -> float:
    return (SHORT_SUM_ERROR + math.sqrt(count)) * EPSILON


def _measure(
    problem: Problem,
    at: Sequence[Floats],
    sums: Sequence[float],
    tol: float,
    factor: Cholesky | None,
) -> Solution:
    """One model's gap, `at` its weights, duals and their gradient, from `Rows.duality_sums`."""
    rows, (weights, duals, gradient), (loss, pairing, mass) = problem.raw_rows, at, sums
    summing_error = _summing_error(rows.count)

    def column_gap(term_sizes: Floats, scale: float = 1) -> tuple[ColumnGap, float]:
        noise = summing_error * term_sizes
        arguments = (weights, gradient, problem.penalty, problem.raw_squares, noise, scale)
        kernel = partial(columns.penalty_gap, *arguments)
        shares = rows.team.cover_evenly(kernel, len(weights), 2 * weights.size)
        return ColumnGap.of([gap for gap, _ in shares]), sum([reach for _, reach in shares])

    def whole_gap(gap: ColumnGap, term_sizes: Floats) -> float:
        scale = 1.0
        if gap.excess > 0:  # shrink the duals until no gradient outweighs its L1 penalty
            scale = (1 - PRODUCT_ERROR) / (1 + gap.excess)
            gap = column_gap(term_sizes, scale)[0]
        return max(loss - scale * pairing + rows.negative_entropy(duals, scale), 0) + gap.terms

    # 1. Add the columns' terms. An unpenalised one needs a gradient of 0, which can only mean 0 to
    # within the rounding of its sum. For the intercept, the sizes of that sum's terms are known.
    term_sizes = np.full((int(rows.matrix.intercept), rows.n_scores), mass)
    of_columns, reach = column_gap(term_sizes)
    objective = loss + of_columns.penalty
    gap = whole_gap(of_columns, term_sizes) + PRODUCT_ERROR * reach * math.sqrt(mass)
    # 2. Add what rounding could hide in the other columns. If that matters, measure it in a pass.
    allowed = (tol - summing_error) * objective
    unit = summing_error * math.sqrt(mass)  # times a column's norm, it bounds its gradient's error
    hidden = gain_at_a_glance(problem, unit, objective, gap)
    harmless = gap + hidden <= allowed or hidden <= NOTICEABLE**2 * max(allowed, gap)
    row_error = max(PRODUCT_ERROR, EPSILON * math.sqrt(rows.matrix.n_entries / rows.count) / 2)
    if row_error * reach > SMALL_BLUR or not (harmless and unit * reach <= NOTICEABLE * allowed):
        term_sizes = rows.gradient(duals, absolute=True)
        score_error = row_error * columns.inner(term_sizes, np.abs(weights))
        if row_error * reach > SMALL_BLUR * math.sqrt(rows.costs.min()):
            score_error = max(blurred_loss(problem, weights, loss, row_error), score_error)
        gap, hidden = whole_gap(column_gap(term_sizes)[0], term_sizes) + score_error, 0
        if gap < objective:
            at, errors = (weights, duals, gradient), summing_error * term_sizes
            hidden = hidden_gain(problem, at, errors, objective, gap, allowed, factor)
    gap += hidden
    # 3. Allow for the rounding of the offsets and of the objective itself.
    if rows.offsets is not None:
        sizes = np.abs(duals * rows.offsets).sum(axis=1)
        gap += PRODUCT_ERROR * float((rows.costs * sizes).sum())
    gap = gap / objective + summing_error if objective else 1
    # The optimum is at least 0, so 1 is always a bound. It also stands in for NaN.
    return Solution(weights, duals, gradient, objective=objective, gap=gap if gap < 1 else 1.0)


def can_balance(problem: Problem) -> bool:
    free = len(problem.penalty.free)
    return free <= problem.rows.shape[0] // 2 and (free + 1) * problem.rows.n_scores <= MAX_SIDE


def mostly_unpenalised(problem: Problem) -> bool:
    """Whether so many columns lack a penalty that only a factorisation reliably gives a proof."""
    return len(problem.penalty.free) > 0 and not can_balance(problem)


def balance(problem: Problem, weights: Floats, duals: Floats) -> Floats:
    """Move the duals as little as possible to where some columns have exactly their ideal gradient.

    Those are the columns whose penalty forgives no error: the intercept, and unless they are too
    many, the unpenalised ones and those so large that their penalty is next to nothing.
    """
    features = _unforgiving_features(problem)
    if len(features) == 0 and not problem.rows.matrix.intercept:
        return duals
    if len(features) == 0 and len(problem.class_totals) == 2:  # the usual case, in closed form
        gradient, curvature = problem.rows.intercept_sums(duals)
        if (np.abs(gradient) < curvature).all():
            return problem.rows.move_intercept(duals, -gradient / curvature)
    if problem.members:
        each = [
            balance(problem.member(k, problem.rows.team), weights[:, [k]], duals[:, k, None].copy())
            for k in range(len(problem.members))
        ]
        return in_lanes(each)
    part, own = problem.select(features), weights[problem.with_intercept(features)]
    no_penalty = np.zeros(len(own))
    for _ in range(BALANCING_STEPS):
        gradient = part.rows.gradient(duals)
        # A softmax row's duals add up to 0. The step ends by restoring that, which undoes its
        # balance if the rounding of many epochs has piled up beside tiny duals.
        drift = abs(gradient[-1].sum()) if own.shape[1] > 1 else 0
        errors, movable = subgradient(part.penalty, own, gradient)
        factor = Cholesky(part.rows.gram(duals), no_penalty, own.shape[1], movable)
        duals, _, clipped = part.rows.extrapolate(duals, factor.solve(-errors))
        if not (clipped or drift > SHORT_SUM_ERROR * EPSILON * factor.pivots().sum() > 0):
            break
    return duals


def subgradient(
    penalty: Penalty, weights: Floats, gradient: Floats
) -> tuple[Floats, Indices | None]:
    """The objective's smallest subgradient, and the active set. It overwrites `gradient`."""
    columns.ridge(weights, penalty, gradient)
    if penalty.smooth:
        return gradient, None
    active = quadratic.active_set(penalty, weights.shape[1], weights.ravel(), gradient.ravel())
    return active[0].reshape(weights.shape), np.flatnonzero(active[1] < active[2])


def _unforgiving_features(problem: Problem) -> Indices:
    penalty = problem.penalty
    free = penalty.free if can_balance(problem) else penalty.free[:0]
    squares, limit = problem.squares[: penalty.shape.n_features], HUGE_COLUMN * penalty.strength
    if not 0 < limit < squares.max(initial=0):
        return free
    huge = np.flatnonzero(squares > limit)
    return np.union1d(free, huge) if len(huge) * problem.rows.n_scores <= MAX_HUGE_WEIGHTS else free
