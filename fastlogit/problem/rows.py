"""The rows of a problem, and the sums over them that solvers are built from.

Shapes are in n rows, d columns (the intercept's among them) and k scores. A residual is a
probability minus its target, and a dual variable is any number that could be one.
"""

from collections.abc import Callable
from functools import partial, singledispatch
from typing import Any, Protocol

import numpy as np

from fastlogit.kernels.rows import gram, passes, sums
from fastlogit.kernels.rows.matrix import Examples, Matrix
from fastlogit.problem.passes import (
    gram_work,
    multiply,
    outer_products,
    over_rows,
    pass_work,
    sandwich,
    sum_over_rows,
)
from fastlogit.runtime.memory import aligned, empty, zeros
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats, Indices

FAINT_CURVATURE = 0.05  # of the mean row's: a preconditioner does as well without such rows
KNUTH_HASH = 2654435761  # 2**32 over the golden ratio


class Rows(Protocol):
    """All that solvers may ask of the data, in this process or on a cluster.

    An array with n rows stays beside the data: on a cluster it is a `RowArray`. In a batch, the
    loss and the other sums that come with it are (k,); the methods on Hessians do not serve one.
    """

    matrix: Matrix  # (n, d)
    targets: Floats  # (n, k) probabilities
    costs: Floats  # (n,) weights
    offsets: Floats | None  # (n, k), added to the scores by the loss
    shares: Floats | None  # (n, k) or (1, k), in a batch: each score's model has costs * shares
    team: Team
    count: int  # n
    n_scores: int  # k
    shape: tuple[int, int]  # (d, k), that of the weights
    work: float  # of a pass, in the units of Team
    fixed_shares: bool  # whether they lie in several places, and cannot be dealt out afresh

    def through(self, matrix: Matrix) -> "Rows":
        """The same rows with other columns."""
        return rows_of(matrix, self.targets, self.costs, self.offsets, self.team, self.shares)

    def take(self, chosen: Indices, factor: float = 1.0) -> "Rows":
        """Some of the rows, their costs times `factor`. The matrix is not copied."""
        offsets = None if self.offsets is None else self.offsets[chosen]
        costs = self.costs[chosen] * factor
        return rows_of(self.matrix.take(chosen), self.targets[chosen], costs, offsets, self.team)

    def weighted(self, duals: Floats) -> Floats:
        """(n, k) -> (n, k): each times its cost."""
        product = duals * self.costs[:, None]
        return product if self.shares is None else product * self.shares

    def one_in(self, length: int) -> Indices:
        """(n // length,): a row of each run, at a place that follows no period of the data."""

    def zero_duals(self) -> Floats:
        """(n, k) zeros."""

    def typical_offsets(self) -> Floats:
        """(k,): about the median of the offsets, which must exist."""

    def class_totals(self) -> Floats:
        """(max(k, 2),): the cost that falls on each class."""

    def scores(self, weights: Floats, absolute: bool = False) -> Floats:
        """(d, k) -> (n, k): X @ weights, or abs(X) @ abs(weights)."""

    def variances(self, residuals: Floats) -> Floats:
        """(n, k) -> (n,): cost * p (1 - p), or half its sum over several scores."""

    def sandwich(self, diagonal: Floats) -> Floats:
        """(n,) -> (d, d): X' D X, for a diagonal that is nowhere negative."""

    def count_small(self, limits: Floats) -> Floats:
        """(d, m) -> (d, m): how many of a column's non-zeros have cost * x**2 below each limit."""

    def loss_and_gradient(self, weights: Floats) -> tuple[Any, Floats, Floats]:
        """(d, k) -> the loss, its (d, k) gradient and the (n, k) residuals."""

    def gradient(self, duals: Floats, absolute: bool = False) -> Floats:
        """(n, k) -> (d, k): X' (costs * duals), or the sum of the sizes of its terms."""

    def duality_sums(self, weights: Floats, duals: Floats) -> tuple[Floats, Any, Any, Any]:
        """In one pass: gradient(duals), the loss at the (d, k) weights, and the sums of
        costs * duals * (scores + offsets) and of costs * |duals|."""

    def hessian_product(self, residuals: Floats, direction: Floats) -> Floats:
        """(n, k), (d, k) -> (d, k): the loss's Hessian times the direction."""

    def gram(self, residuals: Floats) -> Floats:
        """(n, k) -> (d k, d k), padded: the upper triangle of the loss's Hessian."""

    def gram_of_score(self, residuals: Floats, score: int) -> Floats:
        """(n, k) -> (d, d), padded: one score's block of `gram`, without the faintest rows."""

    def gram_work(self) -> float:
        """The work of `gram`, in the units of Team."""

    def extrapolate(
        self, residuals: Floats, step: Floats, variances: Floats | None = None
    ) -> tuple[Floats, bool, bool]:
        """(n, k), (d, k) -> the (n, k) residuals after the step, to first order; whether it
        halves a probability; and whether it takes one below 0, where it is clipped. For two
        classes, (n,) `variances` may stand for p (1 - p); a batch needs them."""

    def intercept_sums(self, duals: Floats) -> Floats:
        """(n, k) -> (2, k), for two-class models: the intercept's gradient and its curvature."""

    def move_intercept(self, duals: Floats, step: Floats) -> Floats:
        """(n, k), (k,) -> (n, k): `extrapolate` for such intercepts alone, and steps below 1."""

    def negative_entropy(self, duals: Floats, scale: float = 1.0) -> Any:
        """(n, k) -> the sum of cost * p log p, for p = target + scale * dual."""

    def dual_loss(self, duals: Floats) -> float:
        """(n, k) -> the rows' part of the dual objective."""


class LocalRows(Rows):
    """Rows in this process's memory, or mapped from its disk."""

    fixed_shares = False

    def __init__(
        self,
        matrix: Matrix,
        targets: Floats,
        costs: Floats,
        offsets: Floats | None,
        team: Team,
        shares: Floats | None = None,
    ) -> None:
        self.matrix, self.targets, self.costs, self.offsets = matrix, targets, costs, offsets
        self.team, self.shares = team, shares
        self.examples = Examples(matrix, targets, costs, offsets, shares)
        self._losses = passes.loss_and_gradient if shares is None else passes.losses_and_gradients
        self.count, self.n_scores = targets.shape
        self.shape = (matrix.n_columns, self.n_scores)
        self.work = pass_work(matrix, self.n_scores)

    def one_in(self, length: int) -> Indices:
        runs = np.arange(self.count // length, dtype=np.int64)
        return runs * length + (runs * runs * KNUTH_HASH >> 20) % length

    def zero_duals(self) -> Floats:
        return zeros(self.targets.shape)

    def typical_offsets(self) -> Floats:
        assert self.offsets is not None
        return np.median(self.offsets, axis=0)

    def class_totals(self) -> Floats:
        return sums.class_totals(self.examples)

    def scores(self, weights: Floats, absolute: bool = False) -> Floats:
        return multiply(self.matrix, np.abs(weights) if absolute else weights, self.team, absolute)

    def variances(self, residuals: Floats) -> Floats:
        out = np.empty(self.count)
        self._each_row(partial(sums.variances, self.examples, residuals, out))
        return out

    def sandwich(self, diagonal: Floats) -> Floats:
        return sandwich(self.matrix, diagonal, self.team)

    def count_small(self, limits: Floats) -> Floats:
        task = (passes.count_small, (self.examples, limits), (len(limits), limits.shape[1]))
        return sum_over_rows(*task, self.matrix, self.work, self.team)[0]

    def loss_and_gradient(self, weights: Floats) -> tuple[Any, Floats, Floats]:
        residuals = empty(self.targets.shape)
        gradient, totals = self._sum(self._losses, self._table(weights), residuals, False)
        return sum([share[0] for share in totals]), gradient, residuals

    def gradient(self, duals: Floats, absolute: bool = False) -> Floats:
        return self._sum(passes.transposed_product, duals, absolute)[0]

    def duality_sums(self, weights: Floats, duals: Floats) -> tuple[Floats, Any, Any, Any]:
        gradient, totals = self._sum(self._losses, self._table(weights), duals, True)
        loss, pairing, mass = map(sum, zip(*totals, strict=True))
        return gradient, loss, pairing, mass

    def hessian_product(self, residuals: Floats, direction: Floats) -> Floats:
        return self._sum(passes.hessian_product, residuals, direction)[0]

    def gram(self, residuals: Floats) -> Floats:
        hessian = outer_products(self.matrix, self.costs, self.targets, residuals, self.team)
        if self.n_scores > 1:
            gram.couple_classes(hessian, *self.shape)
        return hessian

    def gram_of_score(self, residuals: Floats, score: int) -> Floats:
        p = self.targets[:, score] + residuals[:, score]
        curvatures = self.costs * p * (1 - p)
        chosen = np.flatnonzero(self.count * curvatures >= FAINT_CURVATURE * curvatures.sum())
        own = self.targets[chosen, score, None], residuals[chosen, score, None]
        return outer_products(self.matrix.take(chosen), self.costs[chosen], *own, self.team)

    def gram_work(self) -> float:
        return gram_work(self.matrix, self.n_scores)

    def extrapolate(
        self, residuals: Floats, step: Floats, variances: Floats | None = None
    ) -> tuple[Floats, bool, bool]:
        duals, step = empty(residuals.shape), self._table(step)
        kernel = partial(passes.extrapolate, self.examples, residuals, step, variances, duals)
        halved, clipped = zip(*over_rows(kernel, self.matrix, self.work, self.team), strict=True)
        return duals, any(halved), any(clipped)

    def intercept_sums(self, duals: Floats) -> Floats:
        first, *others = self._each_row(partial(sums.intercept_sums, self.examples, duals))
        return sum(others, first)

    def move_intercept(self, duals: Floats, step: Floats) -> Floats:
        moved = empty(duals.shape)
        self._each_row(partial(sums.move_intercept, self.examples, duals, step, moved))
        return moved

    def negative_entropy(self, duals: Floats, scale: float = 1.0) -> Any:
        kernel = partial(sums.negative_entropy, self.examples, duals, scale)
        first, *others = self._each_row(kernel)
        each = sum(others, first)
        return sum(each.tolist()) if self.shares is None else each

    def dual_loss(self, duals: Floats) -> float:
        entropy = -self.negative_entropy(duals)
        entropy = entropy if self.shares is None else float(entropy.sum())
        if self.offsets is None:
            return entropy
        return entropy + float(np.einsum("ik,ik->", self.weighted(duals), self.offsets))

    def _table(self, weights: Floats) -> Floats:
        return weights if self.shares is None else aligned(weights)

    def _each_row(self, kernel: Callable[[int, int], Any]) -> list[Any]:
        return self.team.cover_evenly(kernel, self.count, 2 * self.targets.size)

    def _sum(self, kernel: Callable[..., Any], *arguments: Any) -> tuple[Floats, list[Any]]:
        arguments = (self.examples, *arguments)
        return sum_over_rows(kernel, arguments, self.shape, self.matrix, self.work, self.team)


@singledispatch
def rows_of(
    matrix: Matrix,
    targets: Floats,
    costs: Floats,
    offsets: Floats | None,
    team: Team,
    shares: Floats | None = None,
) -> Rows:
    """The Rows of a matrix, wherever that is held."""
    return LocalRows(matrix, targets, costs, offsets, team, shares)
