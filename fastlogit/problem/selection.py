"""Copies of a few of a matrix's features, for working sets."""

from contextlib import closing
from functools import partial, singledispatch
from itertools import pairwise
from typing import Any

import numpy as np

from fastlogit.kernels.rows import extract
from fastlogit.kernels.rows.matrix import Matrix
from fastlogit.problem.chunks import DesignWriter
from fastlogit.problem.design import Design
from fastlogit.problem.passes import over_rows, pass_work
from fastlogit.runtime.memory import empty
from fastlogit.runtime.spool import Spool
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Indices

ENTRIES_AT_ONCE = 4_000_000  # of a matrix on disk


@singledispatch
def copy_features(matrix: Any, features: Indices, team: Team, rounded: bool = False) -> Matrix:
    """A new matrix of some of an unshifted matrix's features, with its intercept.

    If `rounded`, values in memory become float32.
    """
    if matrix.spool is None or len(features) == 0:
        index = index_type(len(features))
        copy = copy_as_design(matrix, features, team, index, np.float32 if rounded else np.float64)
        return copy.matrix(matrix.intercept)
    # The copy may be too large for memory as well. The last one lives until this one is made.
    writer, cuts = None, matrix.split(matrix.n_entries // ENTRIES_AT_ONCE + 1)
    with closing(Spool.beside(matrix.spool, 1 / 2)) as spool:
        for start, stop in pairwise(np.unique(cuts)):
            part = copy_as_design(matrix.take(np.arange(start, stop)), features, team)
            writer = writer or DesignWriter(spool, part)
            writer.append(part, team)
        assert writer is not None
        return writer.finish().matrix(matrix.intercept)


def index_type(n_features: int) -> type:
    """The narrowest for a copy in memory."""
    return np.uint16 if n_features < 2**16 else np.int32


def copy_as_design(
    matrix: Matrix, features: Indices, team: Team, index: type = np.int32, value: type = np.float64
) -> Design:
    """Some of an unshifted matrix's features, in memory."""
    work, shape = pass_work(matrix), (matrix.n_rows, len(features))
    if not matrix.sparse or len(features) == 0:
        values = empty(shape, value)
        if len(features):
            over_rows(partial(extract.dense_columns, matrix, features, values), matrix, work, team)
        return Design(shape, values)

    places = empty((matrix.n_columns,), np.int32)
    places.fill(-1)
    places[features] = np.arange(len(features))
    # Each thread has room for all its entries. Only the pages that it writes take memory.
    cuts = matrix.split(team.parts(work))
    room = [matrix.entries_before(cut) + part for part, cut in enumerate(cuts)]
    indices, values = empty((room[-1],), index), empty((room[-1],), value)
    lengths = np.empty(matrix.n_rows, np.int32)

    def share(part: int) -> int:
        at = room[part]
        for rows in team.slices(cuts[part], cuts[part + 1], work / (len(cuts) - 1)):
            at = extract.sparse_columns(matrix, places, indices, values, lengths, at, *rows)
        return at

    stored, *ends = team.run(share, len(cuts) - 1)
    for first, end in zip(room[1:], ends, strict=False):
        for array in (indices, values):
            array[stored : stored + end - first] = array[first:end]
        stored += end - first
    indptr = np.zeros(matrix.n_rows + 1, np.int32 if stored < 2**31 else np.int64)
    np.cumsum(lengths, out=indptr[1:])
    return Design(shape, values[:stored], indices[:stored], indptr)
