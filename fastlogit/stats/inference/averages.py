"""Each class's probability, or its slope, averaged over the rows, with the delta method's terms."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from fastlogit.runtime.types import Floats
from fastlogit.stats.inference.estimable import breaks
from fastlogit.stats.inference.likelihood import Maximum
from fastlogit.stats.inference.terms import ModelTerms
from fastlogit.stats.inference.variables import Block, Setting

BLOCK_ROWS = 1 << 15  # enough to hide what a formula costs for each call
BLOCK_NUMBERS = 1 << 22  # but no more than this in the columns that are made for a block
AT_ONCE = 32  # averages that share a product with the block


class Averages(NamedTuple):
    values: Floats  # (averages, classes)
    gradients: Floats  # (averages, classes, centred columns, equations)

    def errors(self, root: Floats) -> Floats:
        return np.linalg.norm(np.tensordot(self.gradients, root), axis=2)


class _Part(NamedTuple):
    """What a block's rows give to one average. The rows are the last axis."""

    values: Floats  # (classes, rows)
    by_score: Floats  # their derivatives, as (classes, equations, rows)
    columns: list[int]  # which also enter by another way:
    extra: Floats  # (columns, rows), or (columns, 1)
    by_extra: Floats  # laid out as by_score


_Rule = Callable[[Block, Floats], _Part]  # from a block and its log-odds


class Averager:
    """Only `classes[1]` is followed if there are two classes. What is not estimable is NaN."""

    def __init__(self, maximum: Maximum, terms: ModelTerms) -> None:
        self._maximum, self._terms, self._recipe = maximum, terms, terms.recipe
        self._slopes = np.zeros((len(self._recipe.names), maximum.equations.shape[1]))
        self._slopes[terms.kept] = maximum.equations[:-1]
        with maximum.likelihood() as likelihood:
            scores, weights = likelihood.scores(maximum.weights), likelihood.row_weights
        if scores.shape[1] > 1:
            scores = scores[:, 1:] - scores[:, :1]
        self._scores, self._shares = np.ascontiguousarray(scores.T), weights / weights.sum()

    def probabilities(self, settings: Sequence[Setting]) -> Averages:
        """With every row given each setting in turn."""
        widest = max((len(self._recipe.columns_of(s)) for s in settings), default=0)
        return self._run([partial(self._probability, s) for s in settings], widest)

    def slopes(self, names: Sequence[str]) -> Averages:
        """In each of some numbers, through all its columns."""
        own = [self._recipe.variables[name].columns for name in names]
        plain = np.array([self._recipe.is_plain(name) for name in names], bool)
        # A slope that is the same in all rows is a sum of those in each equation's log-odds.
        n_equations = len(self._scores)
        rules: list[_Rule] = [partial(_along, unit[:, None]) for unit in np.eye(n_equations)]
        rules += [partial(self._slope, name) for name in compress(names, ~plain)]
        found = self._run(rules, max(map(len, own), default=0))
        columns = np.array([own[k][0] for k in np.flatnonzero(plain)], np.int64)
        out = Averages(*(np.empty((len(names), *each.shape[1:])) for each in found))
        for whole, each in zip(out, found, strict=True):
            whole[plain] = np.tensordot(self._slopes[columns], each[:n_equations], 1)
            whole[~plain] = each[n_equations:]
        fitted = np.isin(columns, self._terms.kept)
        places = np.searchsorted(self._terms.kept, columns[fitted])
        out.gradients[np.flatnonzero(plain)[fitted], :, places] += found.values[:n_equations].T
        tied = np.isin(columns, [j for relation in self._terms.relations for j in relation.columns])
        for whole in out:
            whole[np.flatnonzero(plain)[tied]] = np.nan
        return out

    def _probability(self, setting: Setting, block: Block, scores: Floats) -> _Part:
        columns = self._recipe.columns_of(setting)
        change = self._recipe.altered(block, setting) - block.columns(columns)
        proba, curvature = _curve(scores + np.dot(self._slopes[columns].T, change))
        return _Part(proba, curvature, columns, change, curvature)

    def _slope(self, name: str, block: Block, scores: Floats) -> _Part:
        columns, slopes = self._recipe.variables[name].columns, self._recipe.slopes(block, name)
        part = _along(np.dot(self._slopes[columns].T, slopes), block, scores)
        return part._replace(columns=columns, extra=slopes)

    def _run(self, rules: list[_Rule], widest: int) -> Averages:
        width, n_equations = self._slopes.shape
        n_classes = 1 if n_equations == 1 else n_equations + 1
        values = np.zeros((len(rules), n_classes))
        sums = np.zeros((len(rules), n_classes, n_equations, width + 1))
        for block in self._blocks(max(widest, AT_ONCE * n_classes * n_equations)):
            scores, shares = self._scores[:, block.rows], self._shares[block.rows]
            for first in range(0, len(rules), AT_ONCE):
                batch = rules[first : first + AT_ONCE]
                weights = np.empty((len(batch), n_classes, n_equations, block.size))
                for k, rule in enumerate(batch, first):
                    part = rule(block, scores)
                    values[k] += part.values @ shares
                    np.multiply(part.by_score, shares, out=weights[k - first])
                    extra = np.broadcast_to(part.extra, (len(part.columns), block.size))
                    sums[k][..., part.columns] += (part.by_extra * shares) @ extra.T
                    if self._terms.relations and shares @ breaks(
                        self._terms.relations, part.columns, extra
                    ):
                        values[k] = sums[k] = np.nan
                own = sums[first : first + AT_ONCE].reshape(-1, width + 1)
                flat = weights.reshape(-1, block.size)
                own[:, :-1] += flat @ block.values
                own[:, -1] += flat.sum(axis=1)
        gradients = sums.swapaxes(2, 3)[:, :, [*self._terms.kept, width]]
        gradients[:, :, :-1] -= self._maximum.sample.shift[:, None] * gradients[:, :, -1:]
        return Averages(values, gradients)

    def _blocks(self, numbers_per_row: int) -> Iterator[Block]:
        length = min(max(BLOCK_NUMBERS // numbers_per_row, 1), BLOCK_ROWS)
        for first in range(0, len(self._shares), length):
            yield Block(self._recipe.design, first, first + length)


def _curve(scores: Floats) -> tuple[Floats, Floats]:
    """The probabilities, and their derivatives in the log-odds."""
    if len(scores) == 1:
        proba = expit(scores)
        return proba, (proba * expit(-scores))[None]
    proba = softmax(np.vstack([np.zeros(scores.shape[1]), scores]), axis=0)
    return proba, proba[:, None] * (np.eye(len(proba))[:, 1:, None] - proba[1:])


def _along(direction: Floats, block: Block, scores: Floats) -> _Part:
    """The probabilities' slopes where those of the log-odds are `direction`."""
    proba, curvature = _curve(scores)
    if len(scores) == 1:
        slopes = curvature[0] * direction
        by_score = (slopes * (1 - 2 * proba))[None]
    else:
        above_mean = np.vstack([np.zeros(direction.shape[1]), direction])
        above_mean = above_mean - (proba * above_mean).sum(axis=0)
        slopes = proba * above_mean
        by_score = curvature * above_mean[:, None] - proba[:, None] * slopes[1:]
    return _Part(slopes, by_score, [], np.empty((0, 1)), curvature)
