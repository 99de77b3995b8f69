"""A copy of a sparse matrix in the form that the dual solver's epochs read fastest.

An epoch spends its time fetching entries, and missing the cache on their weights. So values become
float32 and indices 16 bits where they can, and columns go in order of frequency, which puts the
weights in most use side by side. Under a plain L2 penalty a column of one entry is folded into its
row: its weight follows from that row's dual, and it only adds to that row's stiffness.

The copy is rounded, so it may steer a solver but proves nothing.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.rows import pack
from fastlogit.kernels.rows.matrix import Matrix
from fastlogit.problem.passes import pass_work
from fastlogit.problem.problem import Problem
from fastlogit.problem.selection import index_type
from fastlogit.runtime.limits import can_spare
from fastlogit.runtime.memory import empty, zeros
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats, Indices

LOCALITY = 4  # most entries fall on the first few columns, so a table acts this much smaller
SLACK_ROWS = 0.25  # a mean row's squares over the penalty's strength, below which 4 epochs suffice
LEAST_ENTRIES = 50_000  # times the scores: a smaller problem stays in the cache as it is


@dataclass
class Packing:
    matrix: Matrix  # centred already, if its source was
    features: Indices  # the source's feature behind each of its own
    folded: Any = None  # CSR arrays of the entries that it leaves out


class PackedProblem:
    """`source` on packed rows, with the way there and back for centred weights."""

    def __init__(self, source: Problem, packing: Packing) -> None:
        self._source, self._packing = source, packing
        self.kept = source.with_intercept(packing.features)
        self.folded_step = 0 if packing.folded is None else 1 / source.penalty.strength
        rows = source.rows.through(packing.matrix)
        squares = source.squares[self.kept]
        penalty = source.penalty.select(packing.features)
        self.problem = replace(
            source, rows=rows, raw_rows=rows, squares=squares, raw_squares=squares, penalty=penalty
        )

    def unpack(self, weights: NDArray[Any], duals: Floats) -> Floats:
        rows, whole = self._source.rows, zeros(self._source.rows.shape)
        whole[self.kept] = weights
        if self._packing.folded is not None:
            pulls = rows.weighted(duals)
            pulls *= -self.folded_step
            kernel = partial(pack.unfold, self._packing.folded, pulls, whole)
            rows.team.cover_evenly(kernel, rows.count, 2 * whole.size)
        return whole

    def folded_ridge(self, duals: Floats) -> float:
        """The penalty on the folded columns' weights."""
        if not self.folded_step:
            return 0
        pulls, squares = self.problem.rows.weighted(duals), self.problem.rows.matrix.folded_squares
        return self.folded_step / 2 * float((np.einsum("ik,ik->i", pulls, pulls) * squares).sum())


def packed(problem: Problem) -> PackedProblem | None:
    """None if the rows are few, or not in memory, or there is no room for a copy."""
    matrix, penalty = problem.rows.matrix, problem.penalty
    if not isinstance(matrix, Matrix) or matrix.spool:
        return None
    if matrix.n_entries * problem.rows.n_scores < LEAST_ENTRIES:
        return None
    if not matrix.sparse:  # its rows stream in, and its weights stay in the cache
        return None
    if problem.rounded:  # as narrow as it will get
        return None
    fold = penalty.smooth and penalty.shape.uniform and penalty.strength > 0
    if fold not in matrix.packings:  # every label, fold and C of a fit shares it
        if _converges_at_once(problem) or not can_spare(8 * matrix.n_entries):
            return None
        matrix.packings[fold] = _pack(matrix, fold, problem.rows.team)
    return PackedProblem(problem, matrix.packings[fold])


def _converges_at_once(problem: Problem) -> bool:
    """Whether the penalty is so strong that a lone model is done before a copy would pay."""
    penalty, rows = problem.penalty, problem.rows
    squares = float(problem.squares[: penalty.shape.n_features].sum()) / rows.count
    return penalty.smooth and not problem.members and squares < SLACK_ROWS * penalty.strength


def _pack(source: Matrix, fold: bool, team: Team) -> Packing:
    n_features, work = source.n_columns - source.intercept, pass_work(source)
    parts = team.parts(work, overhead=n_features / 8)
    cuts = source.split(parts)
    slices = [list(team.slices(cuts[k], cuts[k + 1], work / parts)) for k in range(parts)]

    # 1. Count each share's entries in each column, which gives the order and where each writes.
    counts = zeros((parts, n_features), np.uint16)

    def count(k: int) -> None:
        for rows in slices[k]:
            pack.count_entries(source, counts[k], *rows)

    team.run(count, parts)
    shifted = np.zeros(0, np.int64) if source.shift is None else np.flatnonzero(source.shift)
    counts[:, shifted] = np.iinfo(np.uint16).max  # they gain an entry in every row
    places = empty((n_features,), np.int32)
    features, left_out = pack.order_by_frequency(counts, 2 if fold else 0, places)
    if len(features) == 0:  # a matrix needs a column
        return _pack(source, False, team)
    folded_before = np.cumsum([0, *left_out])
    before = [source.entries_before(cut) + cut * len(shifted) for cut in cuts] - folded_before

    # 2. Copy the entries.
    def room(size: int, index: type) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        indptr = zeros((source.n_rows + 1,), np.int64)
        return empty((size + 1,), np.float32), empty((size + 1,), index), indptr

    values, indices, indptr = room(int(before[-1]), index_type(len(features)))
    folded, squares = room(int(folded_before[-1]), np.int32), empty((source.n_rows,), np.float32)
    copy = partial(pack.sparse_rows, source, places, (values, indptr), indices, folded, squares)

    def share(k: int) -> None:
        at = before[k], folded_before[k]
        for rows in slices[k]:
            team.check_open()
            at = copy(*at, *rows)

    team.run(share, parts)
    matrix = Matrix(values, indices, indptr, len(features), source.intercept)
    matrix.locality = LOCALITY
    if not folded_before[-1]:
        return Packing(matrix, features)
    matrix.folded_squares = squares
    return Packing(matrix, features, folded)
