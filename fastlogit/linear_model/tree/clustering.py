"""An order of the labels in which those under one node have like rows.

A label is the sum of its rows. Groups are halved by balanced, spherical 2-means, as in Parabel
(Prabhu and others, 2018), and all the groups of one depth are halved together.
"""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from fastlogit.kernels.rows.matrix import Matrix
from fastlogit.kernels.tree import clusters
from fastlogit.linear_model.tree.structure import even_cuts
from fastlogit.problem.label_matrix import LabelMatrix
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats, Indices

LEAST_ENTRY = 0.02  # of a sparse vector of length 1: smaller ones are many, and change no cluster
ROUNDS = 6  # of 2-means; few labels change sides after these


def leaf_order(
    matrix: Matrix, marks: LabelMatrix, weights: Floats, sizes: list[int], seed: int, team: Team
) -> Indices:
    """The label of each leaf, in a tree with levels of these sizes."""
    order, rng = np.arange(sizes[-1], dtype=np.int64), np.random.default_rng(seed % 2**64)
    if len(sizes) == 2:
        return order
    vectors = _label_vectors(matrix, marks, weights, team)
    for (above, below), leaves in zip(pairwise(sizes[:-1]), leaf_cuts(sizes)[1:], strict=False):
        cuts = even_cuts(above, below)  # groups of the level's nodes, until each is of one
        while len(cuts) <= below:
            middles = (cuts[:-1] + cuts[1:]) // 2
            order = _halved(vectors, matrix, order, leaves[cuts], leaves[middles], rng, team)
            cuts = np.union1d(cuts, middles)
    return order


def leaf_cuts(sizes: list[int]) -> list[Indices]:
    """For each level, where each node's leaves begin; and then their number."""
    cuts = [np.arange(sizes[-1] + 1, dtype=np.int64)]
    for below, above in pairwise(sizes[::-1]):
        cuts.append(cuts[-1][even_cuts(above, below)])
    return cuts[::-1]


def _label_vectors(matrix: Matrix, marks: LabelMatrix, weights: Floats, team: Team) -> Any:
    firsts = marks.columns.searchsorted(np.arange(marks.shape[1] + 1))
    least = LEAST_ENTRY if matrix.sparse else 0
    longest = min(matrix.n_columns, int(LEAST_ENTRY**-2)) if least else matrix.n_columns
    rooms = np.minimum(np.diff(firsts) * matrix.longest_row, longest)
    kernel = partial(clusters.label_vectors, matrix, marks.rows, firsts, weights / weights.max())
    work = 4 * len(marks.rows) * matrix.n_entries / matrix.n_rows
    parts = team.cover_evenly(
        lambda start, stop: kernel(least, rooms[start:stop].sum(), start, stop), len(rooms), work
    )
    lengths, columns, values = map(np.concatenate, zip(*parts, strict=True))
    return np.append(0, np.cumsum(lengths)), columns, values


def _halved(
    vectors: Any,
    matrix: Matrix,
    order: Indices,
    cuts: Indices,
    middles: Indices,
    rng: np.random.Generator,
    team: Team,
) -> Indices:
    """The order, with each group between two cuts parted at its middle."""
    lengths, places = np.diff(cuts), np.arange(len(order))
    groups, leanings = np.arange(len(lengths)).repeat(lengths), rng.random(len(order))
    halves = (places >= middles[groups]).astype(np.int8)
    # The first centres are two labels, drawn at random.
    sides = np.full(len(order), -1, np.int8)
    sides[cuts[:-1]], sides[cuts[1:] - 1] = 0, 1
    for _ in range(ROUNDS):
        order = order[np.lexsort((leanings, groups))]
        kernel = partial(clusters.leanings, vectors, matrix.n_columns, order, cuts, sides, leanings)
        team.cover_evenly(kernel, len(lengths), 3 * len(vectors[1]))
        sides = halves
    return order[np.lexsort((leanings, groups))]
