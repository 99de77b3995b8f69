"""The proof: a duality gap, from the caller's data and the weights that are returned.

Any dual variables r that make targets + r probabilities give a lower bound on the optimum. The
objective's distance from it is a sum of terms that cannot be negative: one for each row (the
divergence of targets + r from the model's probabilities) and one for each weight (how far the
gradient X.T @ (costs * r) is from the one at which that weight would be optimal). This is Fenchel
duality; for scaling the duals under L1, see Koh, Kim and Boyd (2007).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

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
    Glance,
    blurred_loss,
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
    reach: float = 0  # the sum of |w| times its column's norm

    @classmethod
    def of(cls, shares: Sequence["ColumnGap"]) -> "ColumnGap":
        if len(shares) == 1:
            return shares[0]
        penalty, lasso, terms, excess, reach = zip(*shares, strict=True)
        return cls(sum(penalty), sum(lasso), sum(terms), max(excess), sum(reach))

    def estimate(self) -> float:
        """About what the columns add to the gap, once the duals are shrunk to suit L1."""
        return abs(self.terms) + self.excess * self.lasso


def certify(
    problem: Problem, weights: Floats, duals: Floats, tol: float, factor: Cholesky | None = None
) -> Solution:
    """Measure (d, k) weights, for the uncentred columns, against the bound of (n, k) duals.

    A `factor` of the objective's Hessian, if there is one, can save forming a Gram matrix.
    """
    rows, glance = problem.raw_rows, Glance(problem)
    gradient, loss, pairing, mass = rows.duality_sums(weights, duals)
    at = weights, duals, gradient
    # An unpenalised column needs a gradient of 0, which can only mean 0 to within the rounding of
    # its sum. For the intercept, the sizes of that sum's terms are known.
    term_sizes = np.full((int(rows.matrix.intercept), rows.n_scores), mass)
    of_columns = _column_gaps(problem, at, term_sizes)
    if not problem.members:
        entropy = None if of_columns[0].excess > 0 else rows.negative_entropy(duals)
        model = Measured(problem, at, loss, pairing, mass, entropy, of_columns[0])
        return model.solution(tol, glance, factor)
    pure = all(each.excess > 0 for each in of_columns)
    entropies = [None] * rows.n_scores if pure else rows.negative_entropy(duals).tolist()
    loss, pairing, mass = loss.tolist(), pairing.tolist(), mass.tolist()

    def of_member(k: int, team: Team) -> Solution:
        own = tuple(array[:, k, None] for array in at)
        sums = loss[k], pairing[k], mass[k], entropies[k], of_columns[k]
        return Measured(problem, own, *sums, (k, team)).solution(tol, glance, None)

    work = rows.work if problem.penalty.has_l1 else 0
    return joined(rows.team.each(of_member, len(problem.members), work), *at)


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


def _column_gaps(
    problem: Problem, at: Sequence[Floats], term_sizes: Floats, scale: float = 1
) -> list[ColumnGap]:
    """One for each model, at `scale` times the gradient."""
    rows, (weights, _, gradient) = problem.raw_rows, at
    noise = _summing_error(rows.count) * term_sizes
    arguments = (weights, gradient, problem.penalty, problem.raw_squares, noise, scale)
    kernel = partial(columns.penalty_gap, *arguments)
    shares = rows.team.cover_evenly(kernel, len(weights), 2 * weights.size)
    by_score = [[ColumnGap(*score) for score in share.T.tolist()] for share in shares]
    if problem.members:
        return [ColumnGap.of(own) for own in zip(*by_score, strict=True)]
    return [ColumnGap.of([score for share in by_score for score in share])]


@dataclass
class Measured:
    """One model's sums, `at` its weights, duals and their gradient, on the way to its gap."""

    problem: Problem
    at: Sequence[Floats]
    loss: float
    pairing: float
    mass: float
    entropy: float | None  # unless the duals need shrinking first
    of_columns: ColumnGap
    member: tuple[int, Team] | None = None  # its place, while the problem is its whole batch

    def solution(self, tol: float, glance: Glance, factor: Cholesky | None) -> Solution:
        rows, reach, root_mass = self.problem.raw_rows, self.of_columns.reach, math.sqrt(self.mass)
        summing_error, objective = _summing_error(rows.count), self.loss + self.of_columns.penalty
        # 1. Add the rows' terms and the columns'.
        gap = self._gap(self.of_columns, None) + PRODUCT_ERROR * reach * root_mass
        # 2. Add what rounding could hide in the columns. If that matters, measure it in a pass.
        allowed = (tol - summing_error) * objective
        unit = summing_error * root_mass  # times a column's norm, it bounds its gradient's error
        hidden = glance.gain(unit, objective, gap)
        harmless = gap + hidden <= allowed or hidden <= NOTICEABLE**2 * max(allowed, gap)
        row_error = max(PRODUCT_ERROR, EPSILON * math.sqrt(rows.matrix.n_entries / rows.count) / 2)
        if row_error * reach > SMALL_BLUR or not (
            harmless and unit * reach <= NOTICEABLE * allowed
        ):
            gap, hidden = self._with_measured_errors(row_error, objective, allowed, factor)
        gap += hidden
        # 3. Allow for the rounding of the offsets and of the objective itself.
        if rows.offsets is not None:
            own: Any = self._alone().raw_rows
            sizes = np.abs(self.at[1] * own.offsets).sum(axis=1)
            gap += PRODUCT_ERROR * float((own.costs * sizes).sum())
        gap = gap / objective + summing_error if objective else 1
        # The optimum is at least 0, so 1 is always a bound. It also stands in for NaN.
        weights, duals, gradient = self.at
        return Solution(weights, duals, gradient, objective=objective, gap=gap if gap < 1 else 1.0)

    def _alone(self) -> Problem:
        """Take the model out of any batch, for passes of its own."""
        if self.member:
            self.problem, self.member = self.problem.member(*self.member), None
            self.at = [array.copy() for array in self.at]
        return self.problem

    def _gap(self, of_columns: ColumnGap, term_sizes: Floats | None) -> float:
        scale, entropy = 1.0, self.entropy
        if of_columns.excess > 0:  # shrink the duals until no gradient outweighs its L1 penalty
            problem, scale = self._alone(), (1 - PRODUCT_ERROR) / (1 + of_columns.excess)
            if term_sizes is None:
                rows = problem.rows
                term_sizes = np.full((int(rows.matrix.intercept), rows.n_scores), self.mass)
            of_columns, entropy = _column_gaps(problem, self.at, term_sizes, scale)[0], None
        if entropy is None:
            entropy = self._alone().raw_rows.negative_entropy(self.at[1], scale)
        return max(self.loss - scale * self.pairing + entropy, 0) + of_columns.terms

    def _with_measured_errors(
        self, row_error: float, objective: float, allowed: float, factor: Cholesky | None
    ) -> tuple[float, float]:
        """The gap, and what rounding could still hide from it."""
        problem = self._alone()
        rows, (weights, duals, gradient) = problem.raw_rows, self.at
        term_sizes = rows.gradient(duals, absolute=True)
        score_error = row_error * columns.inner(term_sizes, np.abs(weights))
        if row_error * self.of_columns.reach > SMALL_BLUR * math.sqrt(rows.costs.min()):
            score_error = max(blurred_loss(problem, weights, self.loss, row_error), score_error)
        gap = self._gap(_column_gaps(problem, self.at, term_sizes)[0], term_sizes) + score_error
        if not gap < objective:
            return gap, 0
        at, errors = (weights, duals, gradient), _summing_error(rows.count) * term_sizes
        return gap, hidden_gain(problem, at, errors, objective, gap, allowed, factor)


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
    if len(features) == 0 and (moved := balance_intercept(problem, duals)) is not None:
        return moved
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


def balance_intercept(problem: Problem, duals: Floats) -> Floats | None:
    """`balance` for the intercept alone, if a short step in closed form does it."""
    if not problem.rows.matrix.intercept:
        return duals
    if len(problem.class_totals) == 2:
        gradient, curvature = problem.rows.intercept_sums(duals)
        if (np.abs(gradient) < curvature).all():
            return problem.rows.move_intercept(duals, -gradient / curvature)
    return None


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
