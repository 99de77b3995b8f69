"""Newton steps by preconditioned conjugate gradients, for problems with many weights."""

import math

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.solvers import columns, quadratic
from fastlogit.problem.passes import moments
from fastlogit.problem.problem import Problem
from fastlogit.problem.rows import Rows
from fastlogit.runtime.memory import empty
from fastlogit.runtime.types import Floats
from fastlogit.solvers.cholesky import FACTORING_SPEED, Cholesky
from fastlogit.solvers.newton.line_search import MOST_HALVINGS, Iterate
from fastlogit.solvers.solution import TINY

Mask = NDArray[np.bool_] | None  # which weights may move; None for all

STEP_OVERHEAD = 100_000  # the driver's work for each pass or epoch
MAX_BLOCK_ENTRIES = 2**25  # in all the classes' blocks: 256 MB
MAX_BLOCK_PASSES = 60  # what forming them may cost
BLOCK_ROWS_LEFT = 3  # about one row in this many has curvature enough to enter a class's block
BLOCK_DAMPING = 1e-7  # of the diagonal: it stands in for the others
# Without rounding, a solve would take at most an iteration for each weight. It gets twice that.
SPARE_ITERATIONS, MAX_ITERATIONS = 10, 2000
ACTIVE_SETS_PER_STEP, ITERATIONS_PER_SET = 4, 60  # a set soon changes, so none is solved fully
# Shares of the diagonal, added to shorten the steps once kinks have cut them to a quarter.
LEAST_DAMPING, FIRM_DAMPING, DAMPING_GROWTH = 1e-10, 1e-3, 10
LEAST_SPREAD = 1e-9  # of a column's sum of squares: centring leaves only rounding below this

# This share of the rows, and no more than these, count as outliers; they keep a little curvature.
TAMED_SHARE, MOST_TAMED, LEAST_KEPT = 0.02, 40, 1e-8


def _tamed_variances(problem: Problem, residuals: Floats) -> Floats:
    """The rows' variances, with the largest few cut down if the problem is wide.

    There a weak penalty fits every row but a few, such as copies with different labels. Each costs
    conjugate gradients a few iterations, but in the diagonal it would misjudge all its columns.
    """
    rows, penalty, variances = problem.rows, problem.penalty, problem.rows.variances(residuals)
    ridge = penalty.smooth and len(penalty.free) == 0
    if not (ridge and rows.count < rows.shape[0] and isinstance(variances, np.ndarray)):
        return variances
    place = -1 - min(int(TAMED_SHARE * rows.count), MOST_TAMED)
    limit = max(np.partition(variances, place)[place], LEAST_KEPT * variances.max())
    return np.minimum(variances, limit, out=variances)


class CentredDiagonal:
    """The Hessian's diagonal once each column's weighted mean is moved into the intercept."""

    def __init__(self, problem: Problem, residuals: Floats) -> None:
        rows, l2, variances = problem.rows, problem.penalty.l2, _tamed_variances(problem, residuals)
        sums, squares = moments(rows.matrix, variances, rows.team).T * min(2 / rows.n_scores, 1)
        self._means = np.zeros(len(l2))
        if rows.matrix.intercept and sums[-1] > 0:
            self._means[:-1] = sums[:-1] / sums[-1]
        centred = np.maximum(squares - self._means * sums, LEAST_SPREAD * squares)
        self.diagonal = (centred + l2)[:, None]
        self.inverse = np.zeros_like(self.diagonal)
        np.divide(1, self.diagonal, self.inverse, where=self.diagonal > TINY)

    def restrict(self, mask: Mask, damping: float) -> None:
        self._scale = self.inverse if mask is None else self.inverse * mask

    def solve(self, right_side: Floats) -> Floats:
        solution = empty(right_side.shape)
        columns.solve_centred(right_side, self._means, self._scale, solution)
        return solution


class ClassBlocks(CentredDiagonal):
    """The Hessian without the terms that couple classes. It undoes any correlation of columns."""

    def __init__(self, problem: Problem, residuals: Floats) -> None:
        super().__init__(problem, residuals)
        rows = problem.rows
        self._l2 = problem.penalty.l2 + BLOCK_DAMPING * self.diagonal[:, 0]
        self._blocks = [rows.gram_of_score(residuals, k) for k in range(rows.n_scores)]

    def restrict(self, mask: Mask, damping: float) -> None:
        l2 = self._l2 + damping * self.diagonal[:, 0]
        self._factors = [
            Cholesky(block, l2, 1, None if mask is None else np.flatnonzero(mask[:, k]))
            for k, block in enumerate(self._blocks)
        ]

    def solve(self, right_side: Floats) -> Floats:
        by_class = zip(self._factors, right_side.T.copy(), strict=True)
        return np.column_stack([factor.solve(part) for factor, part in by_class])


def blocks_pay(rows: Rows, passes: int = 0, active: float = 1) -> bool:
    """Whether to use ClassBlocks, given the most passes that a step has taken, and the share of
    the weights that are `active`, since only those are factorised."""
    side, classes = rows.shape
    block = side**2 + (active * side) ** 3 / FACTORING_SPEED
    work = rows.gram_work() / classes / BLOCK_ROWS_LEFT + classes * block
    affordable = max(MAX_BLOCK_PASSES * rows.work, passes * (rows.work + STEP_OVERHEAD))
    return classes > 1 and classes * side**2 <= MAX_BLOCK_ENTRIES and work < affordable


class QuadraticModel:
    """The objective's quadratic model at a point, known only by products with its Hessian.

    A solve may end once its error adds no more than `enough` to the duality gap.
    """

    def __init__(self, problem: Problem, point: Iterate, enough: float, blocks: bool) -> None:
        self.passes = 0
        self._rows, self._penalty, self._point = problem.rows, problem.penalty, point
        self._enough = enough if len(problem.penalty.free) == 0 else -1  # theirs has no such price
        kind = ClassBlocks if blocks else CentredDiagonal
        self._preconditioner = kind(problem, point.residuals)

    def minimise(self, accuracy: float, patience: float) -> tuple[Floats, float]:
        """Weights near the model's minimum, and about what their error adds to the duality gap.

        Each solve reduces the gradient to `accuracy` times its first size. A smooth one also
        ends after `patience` passes.
        """
        if self._penalty.smooth:
            most = min(2 * self._point.weights.size, patience) + SPARE_ITERATIONS
            limit = int(min(most, MAX_ITERATIONS))
            step, error = self._solve(self._point.gradient, accuracy, limit, None, 0)
            weights = self._point.weights + step
        else:
            weights, error = self._minimise_over_active_sets(accuracy)
        columns.settle(weights, self._penalty)
        return weights, error

    def _minimise_over_active_sets(self, accuracy: float) -> tuple[Floats, float]:
        """Projected Newton steps on the model, after Bertsekas (1982)."""
        weights, gradient = self._point.weights, self._point.gradient
        damping, error = LEAST_DAMPING, math.inf
        for turn in range(ACTIVE_SETS_PER_STEP):
            # 1. Find the weights that no kink holds, and how far each can go.
            steepest, lowest, highest = quadratic.active_set(
                self._penalty, weights.shape[1], weights.ravel(), gradient.ravel()
            ).reshape(3, *weights.shape)
            error = self._error(steepest)
            if turn and error <= self._enough:
                break
            # 2. Solve for them. One about to meet its kink would cut the step short, so goes alone.
            alone = -steepest * self._preconditioner.inverse
            meeting = (weights + alone < lowest) | (weights + alone > highest)
            free = (lowest < highest) & ~meeting
            step, _ = self._solve(steepest, accuracy, ITERATIONS_PER_SET, free, damping)
            step += alone * meeting
            # 3. Halve the step, stopping each weight at its kink, until the model falls.
            for halvings in range(MOST_HALVINGS):
                trial = np.clip(weights + step / 2**halvings, lowest, highest)
                move = trial - weights
                change = self._product(move)
                if columns.inner(steepest + 0.5 * change, move) <= 0:
                    break
            else:
                break
            weights, gradient = trial, gradient + change
            damping = max(DAMPING_GROWTH * damping, FIRM_DAMPING) if halvings > 1 else damping
        return weights, error

    def _error(self, gradient: Floats) -> float:
        terms, excess = columns.gap_from_gradient(gradient, self._penalty)
        return terms + excess * self._point.lasso

    def _product(self, direction: Floats) -> Floats:
        self.passes += 1
        product = self._rows.hessian_product(self._point.residuals, direction)
        columns.ridge(direction, self._penalty, product)
        return product

    def _solve(
        self, gradient: Floats, accuracy: float, limit: int, mask: Mask, damping: float
    ) -> tuple[Floats, float]:
        """Preconditioned conjugate gradients: Nocedal and Wright (2006), algorithm 5.3."""
        self._preconditioner.restrict(mask, damping)
        step, remainder = np.zeros_like(gradient), -gradient
        direction = self._precondition(remainder)
        size = columns.inner(remainder, direction)
        goal = accuracy**2 * size
        error = math.inf
        for _ in range(limit):
            if not (size > goal and error > self._enough):
                break
            self._rows.team.check_open()
            product = self._product(direction)
            if damping:
                product += damping * self._preconditioner.diagonal * direction
            curvature = columns.inner(direction, product)
            if not curvature > 0:
                break
            columns.add_multiple(step, size / curvature, direction)
            columns.add_multiple(remainder, -size / curvature, product)
            preconditioned = self._precondition(remainder)
            previous, size = size, columns.inner(remainder, preconditioned)
            columns.add_multiple(preconditioned, size / previous, direction)
            direction = preconditioned
            error = self._error(remainder if mask is None else remainder * mask)
        return step, error if error < math.inf else 0

    def _precondition(self, remainder: Floats) -> Floats:
        direction = self._preconditioner.solve(remainder)
        if self._penalty.smooth:
            columns.settle(direction, self._penalty)  # stay clear of the shift that no loss resists
        return direction
