"""What the rounding of the gradient could hide from the certificate.

An error e in a column's gradient hides a gain of up to e times the way that its weight has yet to
go. Usually the penalty keeps that way short. Where it does not, the loss's curvature must.
"""

import math

import numpy as np

from fastlogit.problem.problem import Problem
from fastlogit.problem.rows import rows_of
from fastlogit.runtime.types import Floats, Indices
from fastlogit.solvers.cholesky import MAX_SIDE, Cholesky
from fastlogit.solvers.separation import SOLVE_NOISE, without_faint
from fastlogit.solvers.solution import TINY

NOTICEABLE = 0.1  # the share of the allowed gap that is worth another pass
SLACK = 4  # a weight of 0 stays so if its gradient is this many errors inside its L1 penalty
INDEPENDENT = 1e-11  # of a column's sum of squares: less curvature has few good digits
UNEVEN = 1e-8  # the lightest row's share of the heaviest's
STILL = 1e-12  # of the size of a score's terms: a smaller move is only in the data's last digits,
STILLEST = 1e-15  # unless a dwarfed value may be all that moves a row of huge terms
AT_ONCE, MOST_FLAT = 8, 64  # directions tested in one pass, and whose curvature is measured
SHORT_MOVE = 0.5  # in a row's log-odds; over a longer one its curvature could fade
# A column is dwarfed if far more of its non-zeros are below these shares of their typical size
# than a smooth spread of values would put there. At the milder shares, one could be by chance.
DWARFED_SIZES, BY_CHANCE, FAR_MORE = np.array([1e-6, 1e-9, 1e-12]), (1, 1, 0), 1e4


class Glance:
    """A bound that takes no pass. A batch's members share one."""

    def __init__(self, problem: Problem) -> None:
        penalty, shape = problem.penalty, problem.penalty.shape
        squares, (by_l1, by_l2) = problem.raw_squares[: shape.n_features], shape.factors()
        l1 = penalty.strength * shape.l1_ratio
        l2, self._over_l1, self._over_l2 = penalty.strength - l1, math.inf, math.inf
        if len(penalty.free):
            return
        with np.errstate(over="ignore"):
            if l2 > 0:
                self._over_l2 = float((squares if shape.uniform else squares / by_l2).sum()) / l2
            if l1 > 0:
                most = (squares if shape.uniform else squares / by_l1 / by_l1).max(initial=0)
                self._over_l1 = math.sqrt(most) / l1

    def gain(self, unit: float, objective: float, gap: float) -> float:
        """For errors of at most `unit` times each column's norm."""
        by_l1 = 2 * objective * unit * self._over_l1 if self._over_l1 < math.inf else math.inf
        return min(_under_l2(2 * unit * unit * self._over_l2, gap), by_l1)


def hidden_gain(
    problem: Problem,
    at: tuple[Floats, Floats, Floats],
    errors: Floats,
    objective: float,
    gap: float,
    allowed: float,
    factor: Cholesky | None,
) -> float:
    """A bound for the (d, k) `errors` of the gradient. `at` is the weights, duals and gradient."""
    weights, duals, gradient = at
    penalty, n = problem.penalty, problem.penalty.shape.n_features
    l1 = penalty.limits[0, :n, None] if penalty.limits is not None else np.zeros((n, 1))
    held = (weights[:n] == 0) & (np.abs(gradient[:n]) + SLACK * errors[:n] < l1)
    loose = np.where(held, 0, errors[:n])
    # 1. Charge for the columns whose penalty bounds the gain closely enough.
    with np.errstate(all="ignore"):
        by_l1 = 2 * objective * (loose / l1).max(axis=1)
        by_l2 = 2 * (loose * loose).sum(axis=1) / penalty.l2[:n]
    allowed = NOTICEABLE * max(allowed, gap)
    cheap = by_l1 <= allowed
    rest = np.flatnonzero(loose.any(axis=1) & ~cheap)
    rest = rest[np.argsort(by_l2[rest])]
    with np.errstate(over="ignore"):
        count = np.count_nonzero(np.cumsum(by_l2[rest]) <= NOTICEABLE * allowed)
    gain = by_l1.max(initial=0, where=cheap) + _under_l2(by_l2[rest[:count]].sum(), gap)
    # 2. The others need curvature in every direction that moves any row.
    costly = np.sort(rest[count:])
    if len(costly) == 0 or (factor is not None and _is_regular(problem, factor)):
        return float(gain)
    if problem.rows.n_scores > 1:
        dwarfed = np.intersect1d(dwarfed_features(problem, gravely=True), costly)
        if len(dwarfed) and _classes_may_drift(problem, dwarfed, duals):
            return math.inf
        own = (array[dwarfed] for array in (weights, gradient, errors, l1, penalty.l2[:, None]))
        gain += _gain_of_tied_classes(objective, *own)
    # Only dwarfed entries get lost, and two passes find those. Use them where a Gram matrix would
    # be too large, or to refuse early where it would be larger than the columns themselves.
    too_many = len(costly) >= MAX_SIDE
    if too_many or len(costly) > problem.rows.count + MOST_FLAT:
        if np.isin(dwarfed_features(problem), costly).any():
            return math.inf
        if too_many:
            return float(gain)
    along = _gain_along_flat_directions(problem, costly, duals, errors)
    if 0 < along < math.inf and len(costly) < n:  # other columns could cancel what curvature it has
        if n >= MAX_SIDE:
            return math.inf
        every = np.arange(n, dtype=np.int64)
        along = max(_gain_along_flat_directions(problem, every, duals, errors), along)
    return float(gain) + along


def _under_l2(squared: float, gap: float) -> float:
    """The gap's terms are squares of the gradient, so an error adds a cross term too."""
    return squared + math.sqrt(squared) * math.sqrt(max(gap, 0)) if squared < math.inf else math.inf


def _is_regular(problem: Problem, factor: Cholesky) -> bool:
    """Whether a factor of the Hessian shows curvature in every direction, beside all the rows."""
    if not (
        factor.pivots().reshape(problem.rows.shape) > INDEPENDENT * problem.squares[:, None]
    ).all():
        return False
    # One small pivot magnifies the rounding of the next. Inverse iteration is not misled by that.
    norms = np.sqrt(problem.squares)[:, None]
    probe = np.sin(1.0 + np.arange(math.prod(problem.rows.shape))).reshape(problem.rows.shape)
    for _ in range(2):
        probe = norms * factor.solve(norms * probe / (np.abs(probe).max() + TINY))
    return bool(INDEPENDENT * np.abs(probe).max() < 1)


def nearly_dependent(gram: Floats, size: int) -> Indices:
    """The columns without which a Gram matrix, scaled by its diagonal, has no tiny eigenvalue."""
    lowered = -INDEPENDENT * gram.diagonal()[:size]
    return Cholesky(gram, lowered, subset=np.arange(size, dtype=np.int64)).dependent()


def blurred_loss(problem: Problem, weights: Floats, loss: float, error: float) -> float:
    """How far the loss could be off, if each score is by `error` times the size of its terms."""
    rows = problem.raw_rows
    harm = error * rows.scores(weights, absolute=True) * (1 - 2 * (rows.targets > 0.5))
    offsets = harm if rows.offsets is None else rows.offsets + harm
    worst = rows_of(rows.matrix, rows.targets, rows.costs, offsets, rows.team)
    return abs(worst.loss_and_gradient(weights)[0] - loss)


def has_uneven_costs(problem: Problem) -> bool:
    return bool(problem.rows.costs.min() <= UNEVEN * problem.rows.costs.max())


def dwarfed_features(problem: Problem, gravely: bool = False) -> Indices:
    """The features with entries so far above their others that a sum could lose those.

    `gravely` leaves out the mildest degree, which matters only beside other such columns.
    """
    rows, squares = problem.raw_rows, problem.raw_squares
    counts = rows.count_small(np.full((len(squares), 1), np.inf))
    small = rows.count_small(squares[:, None] / np.maximum(counts, 1) * DWARFED_SIZES**2)
    dwarfed = (small > FAR_MORE * DWARFED_SIZES * counts + BY_CHANCE)[:, int(gravely) :].any(axis=1)
    return np.flatnonzero(dwarfed[: problem.penalty.shape.n_features])


def _classes_may_drift(problem: Problem, features: Indices, duals: Floats) -> bool:
    """Whether a dwarfed column's weights could move together for some classes, unseen.

    Its huge rows then tie only those classes, and a test of one class at a time finds nothing.
    """
    size = len(problem.with_intercept(features))
    side = size * problem.rows.n_scores
    if problem.penalty.bounded or side > MAX_SIDE:
        return True
    # Without bounds, each column's shift of all the classes is flat.
    return len(nearly_dependent(problem.select(features).rows.gram(duals), side)) > size


def _gain_of_tied_classes(
    objective: float, weights: Floats, gradient: Floats, errors: Floats, l1: Floats, l2: Floats
) -> float:
    """A column's gradients add up to 0 over the classes. So what some classes' have left over,
    the others' have between them, although their errors let each of those pass for ideal."""
    ideal, play = -l2 * weights - l1 * np.sign(weights), l1 * (weights == 0)
    least, most = (
        np.clip(end, gradient - errors, gradient + errors).sum(axis=1, keepdims=True)
        for end in (ideal - play, ideal + play)
    )
    left = np.maximum(least, -most)
    with np.errstate(all="ignore"):
        gains = np.minimum(2 * objective * left / l1, left * left / (2 * l2))
    return float(gains.sum(where=left > 0))


def _gain_along_flat_directions(
    problem: Problem, features: Indices, duals: Floats, errors: Floats
) -> float:
    """Columns can look dependent as a whole, yet differ in some rows.

    That happens when the same few rows hold a huge value in several of them. The other rows' part
    of the gradient is then blurred by rounding, however much there is to gain from it.
    """
    part, errors = problem.select(features), errors[problem.with_intercept(features)]
    rows, gain = part.rows, 0.0
    for k in range(rows.n_scores):
        p = rows.targets[:, k] + duals[:, k]
        curvatures = rows.costs * np.abs(p * ((1 - rows.targets[:, k]) - duals[:, k]))
        # A row on the wrong side adds to the error even if it has no curvature.
        flat = _flat_directions(part, curvatures + rows.costs * np.abs(duals[:, k]))
        if flat.shape[1] > MOST_FLAT:
            return math.inf
        if flat.size:
            # In these units, the gradient's error is at most 1 along each.
            flat /= np.einsum("j,jm->m", errors[:, k], np.abs(part.to_raw(flat))) + TINY
            gain += _gain_of_unit_errors(part, flat, curvatures)
    return gain


def _flat_directions(part: Problem, row_weights: Floats) -> Floats:
    """(d, m): the directions that the Gram matrix takes for null, although they move some row."""
    size, hessian = part.rows.shape[0], part.rows.sandwich(row_weights)
    dependent = nearly_dependent(hessian, size)
    independent = np.setdiff1d(np.arange(size, dtype=np.int64), dependent)
    dependent = dependent[hessian.diagonal()[dependent] > 0]
    if len(dependent) == 0:
        return np.zeros((size, 0))
    factor = Cholesky(hessian, np.zeros(size), subset=independent)
    flat, dwarfed = np.zeros((size, 0)), dwarfed_features(part)

    def those_that_move(null: Floats) -> Floats:
        raw = without_faint(part.raw_squares, part.to_raw(null), SOLVE_NOISE, 0)
        limit = STILLEST if raw[dwarfed].any() else STILL
        moving = np.abs(part.raw_rows.scores(raw)) > limit * part.raw_rows.scores(raw, True)
        return np.ascontiguousarray(null[:, [moving[:, m].any() for m in range(null.shape[1])]])

    for first in range(0, len(dependent), AT_ONCE):
        columns = dependent[first : first + AT_ONCE]
        null = np.column_stack([factor.solve(hessian[j]) for j in columns])
        null[columns, range(len(columns))] = -1
        if (null := those_that_move(null)).size:
            # What the solve left of the curved directions would pass for a move, and for curvature.
            null -= np.column_stack([factor.solve(g) for g in _product(part, row_weights, null).T])
            flat = np.hstack([flat, those_that_move(null)])
        if flat.shape[1] > MOST_FLAT:
            break
    return flat


def _product(part: Problem, row_weights: Floats, directions: Floats) -> Floats:
    """X' D X times (d, m) directions. Taken row by row, it keeps what a Gram matrix loses."""
    moves = part.rows.scores(directions)
    return rows_of(part.rows.matrix, moves, row_weights, None, part.rows.team).gradient(moves)


def _gain_of_unit_errors(part: Problem, flat: Floats, curvatures: Floats) -> float:
    with np.errstate(all="ignore"):
        hessian = np.einsum("ja,jb->ab", flat, _product(part, curvatures, flat))
        if not np.isfinite(hessian).all():
            return math.inf
        eigenvalues = np.linalg.eigvalsh(hessian)
        least = eigenvalues[0] - INDEPENDENT * eigenvalues[-1]
        move = np.abs(part.rows.scores(flat)).sum(axis=1).max() * math.sqrt(len(hessian))
        return float(2 * len(hessian) / least) if move < SHORT_MOVE * least else math.inf
