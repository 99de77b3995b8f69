"""Learning a temperature and thresholds from models that are fitted to folds of the rows."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastlogit.base.parameters import defaults_of
from fastlogit.functions import logit, sigmoid
from fastlogit.linear_model.folds import Fold
from fastlogit.linear_model.held_out import HeldOut, Refit, TermBlock
from fastlogit.linear_model.judge import answers
from fastlogit.linear_model.logistic import LogisticRegression
from fastlogit.linear_model.metrics import neg_log_loss
from fastlogit.linear_model.thresholds import Calls, f1_thresholds
from fastlogit.problem.design import Design
from fastlogit.problem.targets import Targets, weights_only_on
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats, Indices

# A parabola through the best three of these finds the least loss to within a per cent.
LOG_TEMPERATURES = np.linspace(-4, 4, 33)
SCORES_SAMPLED = 2**21  # of a fold; one number needs no more
# Of many labels, a row has little hope of any but its likeliest few, or of one as unlikely as this.
LIKELIEST, LEAST_CHANCE = 32, 1e-3
RIVALS = 256  # of a tree's labels for a row; the rest have next to no probability
TINY = np.finfo(float).tiny
SUREST_SCORE = 36  # beyond it, a probability rounds to 1
ROWS_AT_ONCE = 50_000  # bounds the work arrays


class Tuning:
    """What the folds' models say of the rows that they did not see."""

    def __init__(self, targets: Targets, calibrate: bool, f1: bool, positive: int) -> None:
        self._targets, self._calibrate, self._f1, self._positive = targets, calibrate, f1, positive
        weights = np.ones(len(targets.values)) if targets.weights is None else targets.weights
        self._unit = weights.mean(where=weights > 0)  # a mean row, whatever the weights' scale
        self._weights = weights / self._unit
        # A normal prior on the logarithm keeps it finite where no held-out row is wrong.
        self._losses = LOG_TEMPERATURES**2 / 2
        self._calls: list[Calls] = []
        self._totals = np.zeros(targets.n_scores)

    def learn(
        self,
        refit: Refit,
        design: Design,
        sample_weight: Floats | None,
        folds: Iterable[Fold],
        blocks: Sequence[TermBlock],
        team: Team,
    ) -> tuple[float, Any]:
        """The temperature for a fitted model, and the thresholds at that temperature or None.

        Of two classes, the threshold is one of the probability of `classes_[1]`.
        """
        held_out = HeldOut(design, blocks)

        def unseen(as_its_own: Callable[[Design], Design], train: Indices, test: Indices) -> Design:
            return as_its_own(held_out.design(train, test, team))

        for train, test in folds:
            fold, as_its_own = refit(weights_only_on(train, design.shape[0], sample_weight))
            design_of = partial(unseen, as_its_own, train)
            if self._calibrate:
                self._add_losses(fold, train, test, design_of)
            if self._f1:
                self._add_calls(fold, design_of(test), train, test)
            del fold  # before the next is fitted
        temperature = _least_of(self._losses) if self._calibrate else 1.0
        return temperature, self._thresholds(temperature) if self._f1 else None

    def _add_losses(
        self, fold: Any, train: Indices, test: Indices, design_of: Callable[[Indices], Design]
    ) -> None:
        targets = self._targets
        width = targets.n_scores if fold._linear else min(len(targets.classes), RIVALS)
        test = test[:: 1 + len(test) * width // SCORES_SAMPLED]
        if fold._linear:
            scores = fold._scores(design_of(test), None)
            wanted, weights = answers(targets, fold.class_weight, train, test)
            kind = fold.kind_
        else:
            X, learnt = design_of(test), self._learnt(fold, train)
            scores, wanted, weights = _among_likeliest(fold, X, targets, test, learnt, width)
            kind = "multilabel" if targets.multilabel else "multinomial"
        if not weights.any():
            return
        n_answers = weights.sum() / self._unit * (width if targets.multilabel else 1)
        for k, temperature in enumerate(np.exp(LOG_TEMPERATURES)):
            mean = neg_log_loss(scores / temperature, wanted, weights, kind, 0.5)
            self._losses[k] -= n_answers * mean

    def _add_calls(self, fold: Any, X: Design, train: Indices, test: Indices) -> None:
        targets, n_classes = self._targets, len(self._targets.classes)
        learnt = self._learnt(fold, train)
        totals = targets.only(test).totals() * learnt / self._unit
        self._totals += totals if targets.multilabel else totals[self._positive]
        for start in range(0, len(test), ROWS_AT_ONCE):
            rows = test[start : start + ROWS_AT_ONCE]
            places, chances = fold._top(X.run(start, start + len(rows)), min(LIKELIEST, n_classes))
            kept = learnt[places] if targets.multilabel else places == self._positive
            if n_classes > LIKELIEST:
                kept &= chances > LEAST_CHANCE
            which, labels = kept.nonzero()[0], places[kept]
            if targets.multilabel:
                truth = targets.values[rows].holds(which, labels)
            else:
                truth, labels = targets.probabilities(rows)[:, 0], 0 * labels
                truth = truth if self._positive else 1 - truth
            right, wrong = self._weights[rows[which]] * [truth, 1 - truth]
            self._calls.append(Calls(labels, chances[kept], right, wrong))

    def _learnt(self, fold: Any, train: Indices) -> Any:
        """A label that the fold could not learn says nothing of a model that has."""
        return self._targets.learnable_from(train, fold.class_weight)

    def _thresholds(self, temperature: float) -> Any:
        targets = self._targets
        counts = targets.counts() if targets.multilabel else targets.counts()[[self._positive]]
        calls = Calls(*map(np.concatenate, zip(*self._calls, strict=True)))
        least = LEAST_CHANCE if len(targets.classes) > LIKELIEST else 0  # none below was counted
        scores = logit(f1_thresholds(calls, self._totals, counts).clip(least)) / temperature
        scores = scores.clip(-SUREST_SCORE, SUREST_SCORE)
        if targets.multilabel:
            return sigmoid(scores)
        return float(sigmoid(scores[0] if self._positive else -scores[0]))


def _among_likeliest(
    tree: Any, X: Design, targets: Targets, rows: Indices, learnt: Any, k: int
) -> tuple[Floats, Floats, Floats]:
    """The scores, answers and weights of a smaller job: to tell apart each row's likeliest k.

    The right temperature is also the right one for that, so it needs no score of the others.
    """
    places, chances = tree._top(X, k)
    weights = targets.weights_at(rows)
    if targets.multilabel:
        wanted = targets.values[rows].holds(np.arange(len(rows))[:, None], places)
        scores = logit(chances).clip(-SUREST_SCORE, SUREST_SCORE)
        return scores, np.where(learnt[places], wanted, scores > 0).astype(np.float64), weights
    wanted = (places == targets.values[rows, None]) & learnt[places]
    scores = np.log(np.maximum(chances, TINY))
    ranked = wanted.any(axis=1)
    return scores[ranked], wanted[ranked].astype(np.float64), weights[ranked]


def unfitted(model: Any) -> Any:
    """A model like a fitted one, with the penalty that any search chose."""
    given, kind = model.get_params(), type(model)
    if hasattr(model, "l1_ratio_"):
        given, kind = given | {"C": model.C_, "l1_ratio": model.l1_ratio_}, LogisticRegression
    elif hasattr(model, "C_"):  # a tree
        given = {name: given[name] for name in given.keys() - {"cv", "Cs", "scoring"}}
        given["C"] = model.C_
    return kind(**{name: given[name] for name in defaults_of(kind) if name in given})


def _least_of(losses: Floats) -> float:
    """The temperature, from the loss at each of LOG_TEMPERATURES."""
    k = int(losses.argmin())
    best, step = LOG_TEMPERATURES[k], LOG_TEMPERATURES[1] - LOG_TEMPERATURES[0]
    if 0 < k < len(losses) - 1:
        before, at, after = losses[k - 1 : k + 2]
        best += step * (before - after) / (2 * (before - 2 * at + after))
    return float(np.exp(best))
