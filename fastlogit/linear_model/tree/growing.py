"""Fitting a tree's nodes, level by level. Each is a fit of several labels: its children."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.rows.matrix import Matrix
from fastlogit.kernels.tree import nodes
from fastlogit.linear_model.sparse_weights import SparseWeights
from fastlogit.linear_model.tree.clustering import leaf_cuts, leaf_order
from fastlogit.linear_model.tree.structure import LabelTree, even_cuts, label_marks_of
from fastlogit.problem.design import Design
from fastlogit.problem.label_matrix import LabelMatrix
from fastlogit.problem.passes import multiply, pass_work
from fastlogit.problem.scan import scan_design
from fastlogit.problem.targets import Targets
from fastlogit.runtime.limits import can_spare
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats, Indices
from fastlogit.solvers.absent import CERTAIN
from fastlogit.solvers.solution import TINY, Stop
from fastlogit.solvers.training import Fit, Request, Training

# A node also learns from rows that its parent would wrongly send it, since it will meet those. A
# row goes on to this many wrong children, if their log-odds are not too low; a stray, to just one.
RIVALS, LEAST_RIVAL = 2, -5
UNIT_C = 100.0  # chosen on tags, glosses and their relations
LARGEST_COLUMNS = 9  # none counts toward a row's length for more than the middle one of these
NOTABLE_SHARE = 0.05  # of its model's largest effect: a weight with more is never dropped
# Entries of a row. What a longer one loses to pruning grows as the root of their number, so the bar
# falls as fast. Without that, 20 Newsgroups loses up to 0.013 of its accuracy.
SHORT_ROW = 16
ENTRY_BYTES = 24  # of a node's copy, with the solver's own
NO_FIT = Fit(np.empty(0), 0, 0, [0], Stop.CONVERGED, "", [])


class NodeModels(NamedTuple):
    """What is kept of the models of one node's children."""

    entries: tuple[NDArray[Any], ...]  # features, children and values
    intercepts: Floats
    priors: Floats
    rows: list[Indices]  # that each child learns from
    fit: Fit  # without its weights


@dataclass
class Growth:
    design: Design
    targets: Targets
    request: Request
    intercept: bool
    prune: float

    def __post_init__(self) -> None:
        self._matrix, n_rows = self.design.matrix(False), self.design.shape[0]
        targets = self.targets
        self._weights = np.ones(n_rows) if targets.weights is None else targets.weights
        self._features = np.arange(self.design.shape[1], dtype=np.int32)
        self._places: SimpleQueue[NDArray[np.int32]] = SimpleQueue()  # a table for each thread

    @cached_property
    def _least_effect(self) -> float:
        """On a row's log-odds, of a weight that is kept. A dense row meets every weight."""
        if self.design.indptr is None:
            return 0
        length = np.average(np.diff(self.design.indptr), weights=self._weights)
        return self.prune * math.sqrt(SHORT_ROW / max(float(length), SHORT_ROW))

    def tree(self, sizes: list[int], team: Team) -> tuple[LabelTree, Fit]:
        """A tree with levels of these sizes, and its nodes' fits as one, as good as the worst."""
        self.design.check_values()
        self._threads = team.size
        marks, weights = label_marks_of(self.targets), self._weights
        seed = self.request.settings.seed
        labels = leaf_order(self._matrix, marks, weights, sizes, seed, team)
        counted = weights[marks.rows] > 0
        places = labels.argsort()[marks.columns[counted]]
        leaves = LabelMatrix(marks.rows[counted], places, marks.shape)
        level_rows, fitted = [np.flatnonzero(weights)], []
        for cuts in leaf_cuts(sizes)[1:]:
            fitted += (level := self._level(level_rows, leaves, cuts, team))
            level_rows = [rows for node in level for rows in node.rows]
        features, children, values = zip(*[node.entries for node in fitted], strict=True)
        firsts = np.cumsum([1, *(len(node.priors) for node in fitted)], dtype=np.int32)
        outputs = [own + first for own, first in zip(children, firsts, strict=False)]
        entries = np.concatenate(features), np.concatenate(outputs), np.concatenate(values)
        kept = SparseWeights.of_entries(*entries, (self.design.shape[1], sum(sizes)))
        intercepts, priors = (
            np.concatenate([[0], *parts], dtype=np.float32).astype(np.float64)  # as in a file
            for parts in zip(*[(node.intercepts, node.priors) for node in fitted], strict=True)
        )
        tree = LabelTree(sizes, labels, kept, intercepts, priors, not self.targets.multilabel)
        return tree, _as_one([node.fit for node in fitted])

    def _level(
        self, level_rows: list[Indices], leaves: LabelMatrix, cuts: Indices, team: Team
    ) -> list[NodeModels]:
        """`cuts` says where the leaves of each node of the next level begin."""
        firsts = even_cuts(len(level_rows), len(cuts) - 1)
        entries, last = leaves.columns.searchsorted(cuts), len(cuts) > leaves.shape[1]
        order = np.argsort([-len(rows) for rows in level_rows], kind="stable")  # to end together

        def job(k: int, team: Team) -> NodeModels:
            rows, own = level_rows[order[k]], entries[firsts[order[k]] : firsts[order[k] + 1] + 1]
            children = np.arange(len(own) - 1).repeat(np.diff(own))
            shape = len(rows), len(own) - 1
            marks = LabelMatrix(rows.searchsorted(leaves.rows[own[0] : own[-1]]), children, shape)
            return self._node(rows, marks, last, team)

        work = pass_work(self._matrix, len(cuts) // len(level_rows))
        fitted = team.each(job, len(order), work)
        return [fitted[k] for k in order.argsort()]

    def _node(self, rows: Indices, marks: LabelMatrix, last: bool, team: Team) -> NodeModels:
        """`marks` says which children each of the rising `rows` belongs to."""
        weights, n_children = self._weights[rows], marks.shape[1]
        shares = marks.totals(weights) / (weights.sum() + TINY)
        priors = np.log(shares.clip(math.exp(-CERTAIN), 1))
        if not self._targets_of(marks, rows).learnable().any():
            nothing, intercepts = np.zeros(0, np.int32), np.where(shares > 0, CERTAIN, -CERTAIN)
            passed = [rows if share else rows[:0] for share in shares]
            return NodeModels((nothing,) * 3, intercepts, priors, passed, NO_FIT)
        design, features, matrix, targets = self._problem(rows, marks)
        request = self.request.under(self.request.shape.select(features))
        fit = Training(design, targets, self.intercept, team).fit(request)[0]
        width, passed = len(features), []
        intercepts, sizes = fit.weights[width:].sum(axis=0), np.zeros(width)
        team.cover(partial(nodes.raise_to_largest, matrix, sizes), [0, len(rows)], matrix.n_entries)
        least = self._least_effect
        own, children, values = nodes.notable_weights(fit.weights, sizes, least, NOTABLE_SHARE)
        if not last:
            scores = multiply(matrix, np.ascontiguousarray(fit.weights[:width]), team) + intercepts
            passed = [rows[chosen] for chosen in _passed_on(scores, marks)]
        fit = replace(fit, weights=np.empty((0, n_children)), histories=[])
        return NodeModels((features[own], children, values), intercepts, priors, passed, fit)

    def _problem(self, rows: Indices, marks: LabelMatrix) -> tuple[Design, Any, Matrix, Targets]:
        """A design for a node, the feature behind each of its columns, its rows, and its targets.

        It is a copy without the empty columns, unless that would not fit in memory.
        """
        design, view = self.design, self._matrix.take(rows)
        features, size = self._features, ENTRY_BYTES * view.n_entries
        roomy = size < design.spool.budget / self._threads if design.spool else can_spare(size)
        if not roomy or (not view.sparse and len(rows) == design.shape[0]):
            every = LabelMatrix(rows[marks.rows], marks.columns, (design.shape[0], marks.shape[1]))
            return design, features, view, self._targets_of(every, slice(None)).only(rows)
        if not view.sparse:
            design = design.copied(rows)
        else:
            try:
                places = self._places.get_nowait()
            except Empty:
                places = np.zeros(design.shape[1], np.int32)
            values = np.empty(view.n_entries, design.values.dtype)
            features, indices, indptr = nodes.copy_rows(view, places, values)
            self._places.put(places)
            design = Design((len(rows), len(features)), values, indices, indptr, sound=True)
        return design, features, design.matrix(False), self._targets_of(marks, rows)

    def _targets_of(self, marks: LabelMatrix, rows: Indices | slice) -> Targets:
        given, children = self.targets, np.arange(marks.shape[1])
        weights = None if given.weights is None else given.weights[rows]
        own = Targets(children, marks, weights, multilabel=True, separate=True)
        return own.weighted(given.label_weight)


def usual_C(design: Design, targets: Targets, intercept: bool, team: Team) -> float:
    """The C at which these rows feel the penalty as those of length 1 do at UNIT_C."""
    targets.check_classes()
    scan = scan_design(design, targets.weights, intercept, team)
    squares = np.sort(scan.squares[: design.shape[1]]) / len(scan.costs)
    if not len(squares := squares[squares > 0]):
        return UNIT_C
    # A few columns in large units must not bring a penalty that would silence all the others.
    largest = squares[-LARGEST_COLUMNS:]
    return float(f"{UNIT_C / np.minimum(squares, largest[(len(largest) - 1) // 2]).sum():.2g}")


def _as_one(fits: list[Fit]) -> Fit:
    solvers = sorted({name for fit in fits for name in fit.solver.split("+")} - {""})
    return replace(
        max(fits, key=lambda fit: fit.gap),
        objective=sum(fit.objective for fit in fits),
        iterations=[max(fit.iterations) for fit in fits],
        solver="+".join(solvers),
    )


def _passed_on(scores: Floats, marks: LabelMatrix) -> list[Indices]:
    """For each child, its own rows and its rivals'. It overwrites the scores."""
    chosen, every = marks.toarray().view(bool), np.arange(len(scores))
    belongs = chosen.any(axis=1)
    scores[chosen] = -np.inf
    for rank in range(RIVALS):
        best = scores.argmax(axis=1)
        chosen[every, best] |= (scores[every, best] > LEAST_RIVAL) & (belongs | (rank == 0))
        scores[every, best] = -np.inf
    return [np.flatnonzero(column) for column in chosen.T]
