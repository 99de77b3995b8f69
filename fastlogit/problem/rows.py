"""The rows of a problem, and the sums over them that solvers are built from.

Solvers reach the data only through these methods, and only coefficient-sized arrays and scalars
come back. Each splits its rows between threads and adds the shares in a fixed order.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastlogit.kernels import gram, passes
from fastlogit.kernels.matrix import Examples, Matrix
from fastlogit.runtime.memory import zeros
from fastlogit.runtime.team import WORK_PER_THREAD, Team
from fastlogit.runtime.types import Floats, Indices

# Work that a row costs beyond its entries, and how much less a dense entry costs than a sparse one.
ROW_OVERHEAD = 16
DENSE_DISCOUNT = 3


def pass_work(matrix: Matrix, n_scores: int) -> float:
    """The work of one pass over the matrix, in the units of `Team`."""
    entries = matrix.n_entries if matrix.sparse else matrix.n_entries / DENSE_DISCOUNT
    return entries * (1 + n_scores // 4) + ROW_OVERHEAD * matrix.n_rows * (1 + n_scores // 8)


def multiply(matrix: Matrix, weights: Floats, team: Team) -> Floats:
    """matrix @ weights."""
    scores = np.empty((matrix.n_rows, weights.shape[1]))
    work = pass_work(matrix, weights.shape[1])
    if work < 2 * WORK_PER_THREAD:
        passes.scores(matrix, weights, scores, 0, matrix.n_rows)
    else:
        kernel = partial(passes.scores, matrix, weights, scores)
        team.cover(kernel, matrix.split(team.parts(work)), work)
    return scores


class Rows:
    def __init__(
        self, matrix: Matrix, targets: Floats, costs: Floats, offsets: Floats | None, team: Team
    ) -> None:
        self.matrix, self.targets, self.costs, self.offsets = matrix, targets, costs, offsets
        self.team = team
        self.examples = Examples(matrix, targets, costs, offsets)
        self.count, self.n_scores = targets.shape
        self.shape = (matrix.n_columns, self.n_scores)  # of the weights
        self.work = pass_work(matrix, self.n_scores)
        self._cuts: dict[int, list[int]] = {}

    def through(self, matrix: Matrix) -> "Rows":
        """The same rows with other columns."""
        return Rows(matrix, self.targets, self.costs, self.offsets, self.team)

    def take(self, chosen: Indices, factor: float = 1.0) -> "Rows":
        """Some of the rows, their costs times `factor`. The matrix is not copied."""
        offsets = None if self.offsets is None else self.offsets[chosen]
        costs = self.costs[chosen] * factor
        return Rows(self.matrix.take(chosen), self.targets[chosen], costs, offsets, self.team)

    def scores(self, weights: Floats) -> Floats:
        return multiply(self.matrix, weights, self.team)

    def class_totals(self) -> Floats:
        """The cost that falls on each class."""
        totals: Floats = np.einsum("i,ik->k", self.costs, self.targets)
        if self.n_scores > 1:
            return totals
        return np.array([np.einsum("i,ik->", self.costs, 1 - self.targets), totals[0]])

    def moments(self, row_weights: Floats) -> Floats:
        """Each column's weighted sum, beside its weighted sum of squares."""
        return self._sum(passes.moments, (self.matrix, row_weights), (self.shape[0], 2))[0]

    def variances(self, residuals: Floats) -> Floats:
        """Each row's cost times its mean p (1 - p)."""
        out = np.empty(self.count)
        self._each_row(partial(passes.variances, self.examples, residuals, out))
        return out

    def loss_and_gradient(self, weights: Floats) -> tuple[float, Floats, Floats]:
        """The loss, its gradient and the residuals."""
        residuals = np.empty(self.targets.shape)
        arguments = (self.examples, weights, residuals, False)
        gradient, sums = self._sum(passes.loss_and_gradient, arguments, self.shape)
        return sum([share[0] for share in sums]), gradient, residuals

    def loss_and_slopes(self, weights: Floats, duals: Floats) -> tuple[Floats, list[float]]:
        """X.T @ (costs * duals); then the loss and the sums of costs * (duals * scores, |duals|)."""
        arguments = (self.examples, weights, duals, True)
        slopes, sums = self._sum(passes.loss_and_gradient, arguments, self.shape)
        return slopes, [sum(terms) for terms in zip(*sums, strict=True)]

    def slopes(self, duals: Floats, absolute: bool = False) -> Floats:
        """X.T @ (costs * duals), or the same sum of the terms' absolute values."""
        return self._sum(passes.transposed_product, (self.examples, duals, absolute), self.shape)[0]

    def hessian_product(self, residuals: Floats, direction: Floats) -> Floats:
        arguments = (self.examples, residuals, direction)
        return self._sum(passes.hessian_product, arguments, self.shape)[0]

    def gram_work(self) -> float:
        width = self.matrix.n_entries / self.count
        return self.count * (width * width / (3 if self.matrix.sparse else 64) + ROW_OVERHEAD + width / 3)

    def gram(self, residuals: Floats, score: int) -> Floats:
        """The loss's Hessian in one score's weights, laid out as kernels/gram.pyx describes."""
        side = gram.padded_side(self.shape[0], self.matrix.sparse)
        arguments = (self.examples, residuals, score)
        hessian = self._sum(gram.add_gram, arguments, (side, side), self.gram_work())[0]
        if self.matrix.sparse:
            gram.fold(hessian)
        return hessian

    def extrapolate(self, residuals: Floats, step: Floats) -> tuple[Floats, int]:
        """The residuals after `step`, to first order, and how many probabilities it halves."""
        duals = zeros(residuals.shape)
        kernel = partial(passes.extrapolate, self.examples, residuals, step, duals)
        return duals, sum(self.team.cover(kernel, self._split(self.work), self.work))

    def negative_entropy(self, duals: Floats, scale: float = 1.0) -> float:
        return float(sum(self._each_row(partial(passes.negative_entropy, self.examples, duals, scale))))

    def _each_row(self, kernel: Callable[[int, int], Any]) -> list[Any]:
        return self.team.cover_evenly(kernel, self.count, 2 * self.targets.size)

    def _split(self, work: float, overhead: float = 0) -> list[int]:
        parts = self.team.parts(work, overhead)
        if parts not in self._cuts:
            self._cuts[parts] = self.matrix.split(parts)
        return self._cuts[parts]

    def _sum(
        self,
        kernel: Callable[..., Any],
        arguments: tuple[Any, ...],
        shape: tuple[int, int],
        work: float = 0,
    ) -> tuple[Floats, list[Any]]:
        """Run kernel(*arguments, out, start, stop) over all rows; return `out` and the results."""
        work = work or self.work
        if work < 2 * WORK_PER_THREAD:
            out = np.zeros(shape)
            return out, [kernel(*arguments, out, 0, self.count)]
        cuts = self._split(work, overhead=shape[0] * shape[1] / 2)
        parts = len(cuts) - 1

        def share(part: int) -> tuple[Floats, list[Any]]:
            out = zeros(shape)
            slices = self.team.slices(cuts[part], cuts[part + 1], work / parts)
            return out, [kernel(*arguments, out, *rows) for rows in slices]

        (total, results), *others = self.team.run(share, parts)
        for out, more in others:
            self.team.cover_evenly(partial(_add, total, out), len(out), out.size / 2)
            results += more
        return total, results


def _add(total: Floats, more: Floats, start: int, stop: int) -> None:
    total[start:stop] += more[start:stop]
