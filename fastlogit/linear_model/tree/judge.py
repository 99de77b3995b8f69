"""Scoring a fold's trees on its test rows, without a score for every row and label."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fastlogit.linear_model.judge import Judge, Marks, answers
from fastlogit.linear_model.metrics import METRICS
from fastlogit.linear_model.tree.structure import NEAR_ONE, label_marks_of
from fastlogit.problem.design import Design
from fastlogit.problem.label_matrix import LabelMatrix
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats, Indices

LIKELIEST = 32  # a wrong label below these adds next to nothing to the log loss


class TreeJudge(Judge):
    def marker(self, train: Indices, test: Indices, team: Team) -> Callable[[Any], Marks]:
        """The marks of a fitted LabelTreeClassifier, which this may alter."""
        targets, scoring, search = self.targets, self._scoring, self._search
        X, truth = self._held_out.design(train, test, team), label_marks_of(targets)[test]
        y = truth if targets.multilabel else targets.classes[targets.values[test]]
        weights = targets.weights_at(test)
        learnt = targets.learnable_from(train, search.class_weight)
        custom = self._custom(scoring, X, np.arange(len(test)), test) if callable(scoring) else None

        def mark(model: Any) -> Marks:
            if not weights.any():
                return Marks(math.nan, math.nan, math.nan, 0)
            model._listed = False
            loss, spread = self._log_loss(model, X, truth, weights, learnt, team)
            score, right = -loss, model.score(X, y, weights)
            if custom:
                model.classes_ = self._scorers_classes
                score = custom(model)
            elif scoring == "accuracy":
                score = right
            elif scoring != "neg_log_loss":  # which needs every score
                wanted = answers(targets, search.class_weight, train, test)
                score = METRICS[str(scoring)](model._scores(X, None), *wanted, targets.kind, 0.5)
            return Marks(score, loss, spread, right)

        return mark

    def _log_loss(
        self, model: Any, X: Design, truth: LabelMatrix, weights: Floats, learnt: Any, team: Team
    ) -> tuple[float, float]:
        """Over the labels that the fold could learn; and how far apart the likeliest ones are."""
        tree, n_labels, width = model._tree, truth.shape[1], model.beam_width
        factors = np.ones((2, n_labels)) if self._factors is None else self._factors
        factors = np.broadcast_to(factors * learnt, (2, n_labels))
        rows, labels = truth.nonzero()
        costs = weights[rows] * factors[1, labels]
        loss = -float((costs * tree.named(X, rows, labels, width, team)).sum())
        best, logs = tree.best(X, min(LIKELIEST, n_labels), width, team)
        spread = float(logs.std(axis=1).mean())
        if tree.exclusive:
            return (loss / costs.sum() if costs.any() else math.nan), spread
        wrong = ~truth.holds(np.arange(len(best)).repeat(best.shape[1]), best.ravel())
        costs = weights[:, None] * factors[0, best] * wrong.reshape(best.shape)
        loss -= float((costs * np.log(-np.expm1(np.minimum(logs, NEAR_ONE)))).sum())
        return loss / (weights.sum() * n_labels), spread
