"""A fitted tree of labels, and the probabilities that it gives (Jasinska and others, 2016).

Each node has a model of whether a row that has come to its parent has a label under it, and a
label's probability is the product along its path. Only the likeliest nodes of a level are opened.
Below any other, each model is replaced by its prior: the share of the parent's rows that it took.
With one class a row, the products are divided by their sum.

Nodes are numbered level by level from the root, which is 0, and all leaves are in the last level.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastlogit.functions import log_sigmoid
from fastlogit.io.model.state import State
from fastlogit.kernels.rows.matrix import Matrix
from fastlogit.kernels.tree import beam
from fastlogit.linear_model.sparse_weights import SparseWeights
from fastlogit.problem.design import Design
from fastlogit.problem.footprint import require_scores
from fastlogit.problem.label_matrix import LabelMatrix
from fastlogit.problem.passes import over_rows, pass_work
from fastlogit.problem.ranking import BLOCK_SCORES, FIRST_FEW, best_places, marks_above
from fastlogit.problem.targets import Targets
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats, Indices

REACH = math.log(1e3)  # a node this much less likely than the best is not worth opening
NEAR_ONE = -1e-300  # the logarithm of a probability whose log-odds are still finite
MOST_RANKED = 256  # the search keeps its best in a sorted list, which a longer one would slow
SEARCH_WORK = 10  # passes that opening a node costs


def level_sizes(n_labels: int, most_children: int) -> list[int]:
    """The nodes in each level: the leaves' parents are full, and the others branch evenly."""
    sizes = [n_labels]
    if n_labels > most_children:
        parents, depth = -(-n_labels // most_children), 1
        while most_children**depth < parents:
            depth += 1
        sizes.append(parents)
        for left in range(depth, 1, -1):
            branches = min(math.ceil(sizes[-1] ** (1 / left)), most_children)
            sizes.append(-(-sizes[-1] // branches))
    return [1, *sizes[::-1]]


def log_odds(logs: Floats) -> Floats:
    """From the logarithms of probabilities."""
    odds: Floats = logs - np.log(-np.expm1(np.minimum(logs, NEAR_ONE)))
    return odds


def label_marks_of(targets: Targets) -> LabelMatrix:
    """Which rows have each label or class."""
    if targets.multilabel:
        return targets.values
    n_rows = len(targets.values)
    return LabelMatrix(np.arange(n_rows), targets.values, (n_rows, len(targets.classes)))


def even_cuts(parents: int, children: int) -> Indices:
    """(parents + 1,): where each node's children begin in the next level."""
    return np.arange(parents + 1, dtype=np.int64) * children // parents


@dataclass
class LabelTree:
    sizes: list[int]  # of the levels
    labels: Indices  # each leaf's position among the classes
    weights: SparseWeights  # with an output for each node
    intercepts: Floats
    priors: Floats  # as logarithms
    exclusive: bool  # whether a row has exactly one label
    temperature: float = 1.0  # divides a class's log probability, or a label's log-odds

    @cached_property
    def first_child(self) -> Indices:
        """For each node above the leaves; and then the number of nodes."""
        levels = zip(np.cumsum(self.sizes), pairwise(self.sizes), strict=False)
        firsts = [first + even_cuts(*pair)[:-1] for first, pair in levels]
        return np.concatenate([*firsts, [sum(self.sizes)]], dtype=np.int64)

    @cached_property
    def most_children(self) -> int:
        return int(np.diff(self.first_child).max())

    @cached_property
    def masses(self) -> Floats:
        """The logarithm of the sum, over each node's labels, of the priors on the way to them."""
        masses, ends = np.zeros(len(self.priors)), np.cumsum([0, *self.sizes])
        for level in range(len(self.sizes) - 2, -1, -1):
            nodes, terms = slice(*ends[level : level + 2]), self.priors / self.temperature + masses
            masses[nodes] = np.logaddexp.reduceat(terms[: ends[level + 2]], self.first_child[nodes])
        return masses

    def paths(self, labels: Indices) -> Indices:
        """(len(labels), depth): the nodes from below the root to each label's leaf."""
        nodes = [len(self.first_child) - 1 + np.argsort(self.labels)[labels]]
        for _ in self.sizes[2:]:
            nodes.append(self.first_child.searchsorted(nodes[-1], side="right") - 1)
        return np.column_stack(nodes[::-1])

    def weights_along(self, features: NDArray[np.integer], path: Indices) -> Floats:
        """Each feature's weight, added up over the nodes of a path."""
        places, nodes, values = self.weights.entries(features)
        return np.bincount(places, values * np.isin(nodes, path), len(features)).astype(float)

    def leaf_weights(self) -> Iterator[tuple[Indices, Floats]]:
        """For each label, the features that speak for its leaf, and `weights_along` its path."""
        nodes = self.weights.by_output()
        for path in self.paths(np.arange(len(self.labels))):
            *above, (own, sums) = (nodes[node] for node in path)
            own, sums = own[sums > 0], sums[sums > 0]
            for features, values in (node for node in above if len(node[0])):
                places = features.searchsorted(own).clip(max=len(features) - 1)
                sums += values[places] * (features[places] == own)
            yield own, sums

    def best(self, design: Design, k: int, beam_width: int, team: Team) -> tuple[Indices, Floats]:
        """Each row's likeliest k labels, and the logarithms of their probabilities."""
        return self._best(design, design.matrix(False), k, beam_width, team)

    def above(self, design: Design, threshold: Any, beam_width: int, team: Team) -> LabelMatrix:
        """The labels above their thresholds. Only a row that fills its top gets a longer one."""
        matrix, n_labels, least = design.matrix(False), len(self.labels), np.min(threshold)
        rows, k = np.arange(design.shape[0]), FIRST_FEW
        found = [(rows[:0], rows[:0])]
        while len(rows):
            k, full = min(k, n_labels), []
            for part in np.array_split(rows, 1 + len(rows) * k // BLOCK_SCORES):
                own = matrix.take(part) if len(part) < design.shape[0] else matrix
                best, logs = self._best(design, own, k, beam_width, team)
                chances = np.exp(logs, out=logs)
                more = (chances[:, -1] > least) & (k < n_labels)
                marks = marks_above((best[~more], chances[~more]), n_labels, threshold)
                found.append((part[~more][marks.rows], marks.columns))
                full.append(part[more])
            rows, k = np.concatenate(full), 4 * k
        rows, labels = map(np.concatenate, zip(*found, strict=True))
        return LabelMatrix(rows, labels, (design.shape[0], n_labels))

    def _best(
        self, design: Design, matrix: Matrix, k: int, width: int, team: Team
    ) -> tuple[Indices, Floats]:
        best, n_labels = np.empty((matrix.n_rows, k), np.int64), len(self.labels)
        if k <= MOST_RANKED:
            return best, self._search(design, matrix, None, best, k, width, team)
        logs, step = np.empty(best.shape), 1 + BLOCK_SCORES // n_labels
        for start in range(0, len(best), step):
            rows = np.arange(start, min(start + step, len(best)))
            every = self._search(design, matrix.take(rows), None, None, n_labels, width, team)
            best[rows] = best_places(every, k)
            logs[rows] = np.take_along_axis(every, best[rows], 1)
        return best, logs

    def every(self, design: Design, beam_width: int, team: Team) -> Floats:
        """Those logarithms for all the labels."""
        matrix, k = design.matrix(False), len(self.labels)
        require_scores(design.shape[0], k)
        return self._search(design, matrix, None, None, k, beam_width, team)

    def named(
        self, design: Design, rows: Indices, labels: Indices, beam_width: int, team: Team
    ) -> Floats:
        """And for some pairs of a row and a label."""
        matrix, paths = design.matrix(False).take(rows), self.paths(labels)
        return self._search(design, matrix, paths, None, 1, beam_width, team)[:, 0]

    def _search(
        self, design: Design, matrix: Matrix, paths: Any, best: Any, k: int, width: int, team: Team
    ) -> Floats:
        logs, width = np.empty((matrix.n_rows, k)), min(width, self.sizes[-2])

        def kernel(start: int, stop: int) -> None:
            beam.Search(self, width, REACH).run(matrix, paths, logs, best, start, stop)

        work = SEARCH_WORK * width * (len(self.sizes) - 1) * pass_work(matrix) + logs.size
        over_rows(kernel, matrix, work, team)
        if not np.isfinite(logs.min(initial=0)):
            design.explain_non_finite()
        if self.temperature != 1 and not self.exclusive:
            return log_sigmoid(log_odds(logs) / self.temperature)
        return np.minimum(logs, 0, out=logs)

    def state(self) -> dict[str, Any]:
        return {
            "sizes": np.array(self.sizes, np.int64),
            "labels": self.labels.astype(np.int32),
            "weights": self.weights.state(),
            "intercepts": self.intercepts.astype(np.float32),
            "priors": self.priors.astype(np.float32),
            "temperature": self.temperature,
        }

    @classmethod
    def restored(cls, state: State, n_labels: int, exclusive: bool) -> Self:
        """The kernel trusts the result, so all of it is checked."""
        sizes = state.array("sizes", np.int64, (None,)).tolist()
        ends = len(sizes) > 1 and (sizes[0], sizes[-1]) == (1, n_labels)
        branches = all(2 * above - 1 <= below for above, below in pairwise(sizes))
        state.require(ends and branches and sizes[1] > 1, "sizes", f"a tree of {n_labels} leaves")
        labels = state.array("labels", np.int32, (n_labels,)).astype(np.int64)
        state.require((np.sort(labels) == np.arange(n_labels)).all(), "labels", "each class once")
        intercepts, priors = (
            state.array(name, np.float32, (sum(sizes),)).astype(np.float64)
            for name in ("intercepts", "priors")
        )
        state.require(priors.max() <= 0, "priors", "logarithms of shares")
        weights = SparseWeights.restored(state.section("weights"), sum(sizes))
        temperature = state.number("temperature")
        state.require(temperature > 0, "temperature", "positive")
        return cls(sizes, labels, weights, intercepts, priors, exclusive, temperature)
