"""Passes over a matrix, split between threads. Shares are added in a fixed order."""

from collections.abc import Callable
from functools import partial, singledispatch
from typing import Any

import numpy as np

from fastlogit.kernels.rows import gram, passes
from fastlogit.kernels.rows.matrix import Matrix
from fastlogit.kernels.solvers import quadratic
from fastlogit.runtime.memory import LARGEST_KEPT, aligned, zeros
from fastlogit.runtime.team import WORK_PER_THREAD, Team
from fastlogit.runtime.types import Floats

# Work that a row costs beyond its entries, and how much less a dense entry costs than a sparse one.
ROW_OVERHEAD = 16
DENSE_DISCOUNT = 3
# Several scores cost as much as two, and one more for each this many, since they share registers.
ENTRY_SCORES, ROW_SCORES = 5, 8
SPARSE_PAIRS, DENSE_PAIRS = 3, 64  # products of two entries that a Gram matrix gets for that work
# A thread's own copy of a sum costs this much for each number; more if it needs fresh pages.
KEPT_SUM, FRESH_SUM = 0.5, 2


def pass_work(matrix: Matrix, n_scores: int = 1) -> float:
    """The work of one pass over the matrix, in the units of `Team`."""
    entries = matrix.n_entries if matrix.sparse else matrix.n_entries / DENSE_DISCOUNT
    if n_scores == 1:
        return entries + ROW_OVERHEAD * matrix.n_rows
    entry, row = 2 + n_scores / ENTRY_SCORES, 2 + n_scores / ROW_SCORES
    return entries * entry + ROW_OVERHEAD * matrix.n_rows * row


def gram_work(matrix: Matrix, n_scores: int) -> float:
    width = matrix.n_entries / max(matrix.n_rows, 1) * n_scores
    pairs = width**2 / (SPARSE_PAIRS if matrix.sparse else DENSE_PAIRS)
    return matrix.n_rows * (pairs + ROW_OVERHEAD + width / DENSE_DISCOUNT)


def over_rows(
    kernel: Callable[[int, int], Any], matrix: Matrix, work: float, team: Team
) -> list[Any]:
    """The results of kernel(start, stop) over all the rows."""
    if work < 2 * WORK_PER_THREAD:
        return [kernel(0, matrix.n_rows)]
    return team.cover(kernel, matrix.split(team.parts(work)), work)


def sum_over_rows(
    kernel: Callable[..., Any],
    arguments: tuple[Any, ...],
    shape: tuple[int, int],
    matrix: Matrix,
    work: float,
    team: Team,
) -> tuple[Floats, list[Any]]:
    """Run kernel(*arguments, out, start, stop) over all the rows; return `out` and the results."""
    if work < 2 * WORK_PER_THREAD:
        out = np.zeros(shape)
        return out, [kernel(*arguments, out, 0, matrix.n_rows)]
    size = shape[0] * shape[1]
    parts = team.parts(work, overhead=size * (FRESH_SUM if 8 * size > LARGEST_KEPT else KEPT_SUM))
    cuts = matrix.split(parts)

    def share(part: int) -> tuple[Floats, list[Any]]:
        out = aligned(zeros(shape))
        slices = team.slices(cuts[part], cuts[part + 1], work / parts)
        return out, [kernel(*arguments, out, *rows) for rows in slices]

    (total, results), *others = team.run(share, parts)
    for out, more in others:
        team.cover_evenly(partial(_add, total, out), len(out), out.size / 2)
        results += more
    return total, results


def _add(total: Floats, more: Floats, start: int, stop: int) -> None:
    total[start:stop] += more[start:stop]


def multiply(matrix: Matrix, weights: Floats, team: Team, absolute: bool = False) -> Floats:
    """(d, k) -> (n, k): matrix @ weights, or abs(matrix) @ weights."""
    scores = np.empty((matrix.n_rows, weights.shape[1]))
    kernel = partial(passes.scores, matrix, weights, absolute, scores)
    over_rows(kernel, matrix, pass_work(matrix, weights.shape[1]), team)
    return scores


def outer_products(
    matrix: Matrix,
    row_weights: Floats,
    targets: Floats | None,
    residuals: Floats | None,
    team: Team,
) -> Floats:
    """The padded upper triangle that `add_gram` in kernels/rows/gram.pyx describes."""
    n_scores = 1 if targets is None else targets.shape[1]
    side = gram.padded_side(matrix.n_columns * n_scores, matrix.sparse)
    arguments, work = (matrix, row_weights, targets, residuals), gram_work(matrix, n_scores)
    total, _ = sum_over_rows(gram.add_gram, arguments, (side, side), matrix, work, team)
    if matrix.sparse:
        gram.fold(total)
    return total


def sandwich(matrix: Matrix, diagonal: Floats, team: Team) -> Floats:
    """(n,) -> (d, d): X' D X, for a diagonal that is nowhere negative."""
    padded = outer_products(matrix, np.ascontiguousarray(diagonal), None, None, team)
    quadratic.mirror(padded)
    return padded[: matrix.n_columns, : matrix.n_columns].copy()


@singledispatch
def moments(matrix: Any, row_weights: Floats, team: Team) -> Floats:
    """(n,) -> (d, 2): each column's weighted sum, beside its weighted sum of squares."""
    shape, work = (matrix.n_columns, 2), pass_work(matrix)
    return sum_over_rows(passes.moments, (matrix, row_weights), shape, matrix, work, team)[0]
