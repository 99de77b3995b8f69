"""Scoring a fold's models on its test rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlogit.base.parameters import defaults_of
from fastlogit.exceptions import warn
from fastlogit.linear_model.folds import Fold
from fastlogit.linear_model.held_out import HeldOut, TermBlock
from fastlogit.linear_model.logistic import LogisticRegression
from fastlogit.linear_model.metrics import METRICS, accuracy, neg_log_loss, takes_weights
from fastlogit.linear_model.selection import Choice
from fastlogit.problem.design import Design
from fastlogit.problem.frames import take_rows
from fastlogit.problem.labels import as_target_array
from fastlogit.problem.passes import multiply
from fastlogit.problem.targets import ClassWeight, Targets
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats, Indices


class Marks(NamedTuple):
    score: float  # NaN if it is undefined
    log_loss: float
    spread: float  # the deviation of the log-odds
    accuracy: float  # over all the test rows, even those of a class that the fold lacked


Digest = Callable[[Floats, Team], Floats] | None  # what to keep of a model's weights
Marker = Callable[[Floats, float, float], Marks]  # of that, the C and the l1_ratio


class Judge:
    def __init__(
        self,
        search: Any,
        scoring: str | Callable[..., float],
        X: Any,
        y: Any,
        design: Design,
        targets: Targets,
        blocks: Sequence[TermBlock],
    ) -> None:
        if callable(scoring) and (targets.offsets is not None or targets.counted):
            raise ValueError(
                f"With an offset, counts or probabilities, scoring must be one of {list(METRICS)}."
            )
        self.design, self.targets, self._held_out = design, targets, HeldOut(design, blocks)
        self._search, self._scoring, self._y = search, scoring, y
        self._frame = X if design.names is not None and X is not design else None
        given = search.class_weight
        self._factors = None if given is None else targets.class_factors(given)
        self.keeps_weights = False  # whether the search wants them, after they are marked
        self._refusals: list[ValueError] = []

    def of_fold(self, train: Indices, test: Indices, team: Team) -> tuple[Digest, Marker]:
        targets, scoring, threshold = self.targets, self._scoring, self._search.threshold
        design, rows = self._held_out.rows(train, test, team)
        matrix = design.matrix(bool(self._search.fit_intercept)).take(rows)
        wanted, weights = answers(targets, self._search.class_weight, train, test)
        as_trained = self._class_weighted(wanted, weights)
        custom = self._custom(scoring, design, rows, test) if callable(scoring) else None
        # Until a path ends, it holds its weights or its scores, whichever are fewer.
        keeps_weights = self.keeps_weights or custom is not None or matrix.n_columns < len(test)

        def scores_of(fitted: Floats, team: Team) -> Floats:
            scores = multiply(matrix, np.ascontiguousarray(fitted[: matrix.n_columns]), team)
            if len(fitted) > matrix.n_columns:  # absent classes have an intercept in any model
                scores += fitted[-1]
            return scores

        def mark(kept: Floats, C: float, l1_ratio: float) -> Marks:
            if not weights.any():
                return Marks(math.nan, math.nan, math.nan, 0)
            scores = scores_of(kept, team) if keeps_weights else np.ascontiguousarray(kept)
            spread = float(scores.std(axis=0).mean())
            if targets.offsets is not None:
                scores = scores + targets.offsets[test]
            score = fit = neg_log_loss(scores, *as_trained, targets.kind, threshold)
            if custom:
                score = custom(self._model(design, kept, C, l1_ratio))
            elif scoring != "neg_log_loss":
                score = METRICS[str(scoring)](scores, wanted, weights, targets.kind, threshold)
            right = accuracy(scores, *truth_of(targets, test), targets.kind, threshold)
            return Marks(score, -fit, spread, right)

        return None if keeps_weights else scores_of, mark

    def settled(self, marks: Floats) -> tuple[NDArray[np.bool_], Floats, Floats, Floats]:
        """Which folds could be scored, and the first three `Marks` as (folds, l1_ratios, Cs)."""
        scores, losses, spreads, _ = np.moveaxis(marks, -1, 0)
        if np.isnan(losses).all():
            raise ValueError(
                "No fold of cv can be scored: none has test rows with weight whose class is also "
                "among its training rows."
            )
        if np.isnan(scores).all():
            if self._refusals:
                raise self._refusals[0]
            warn("The score is undefined in every fold, so the log loss takes its place.")
            scores = -losses
        scored = ~np.isnan(scores).all(axis=(1, 2))
        scores = np.where(np.isnan(scores), -np.inf, scores)
        return scored, scores[scored], losses[scored], spreads[scored]

    def overall(
        self,
        folds: dict[int, Fold],
        marks: Floats,
        scored: NDArray[np.bool_],
        choices: list[Choice],
    ) -> tuple[float, float]:
        """The score and the accuracy of all the test rows, from a choice for each scored fold."""
        if not choices:
            return math.nan, math.nan
        weights = self.targets.weights
        sizes = np.array(
            [len(test) if weights is None else weights[test].sum() for _, test in folds.values()]
        )
        places = np.zeros((len(folds), 2), int)  # a fold that has no score still has an accuracy
        places[:] = choices[0]
        places[scored] = choices
        scores, _, _, right = marks[np.arange(len(folds)), *places.T].T
        score = np.average(scores[scored], weights=sizes[scored])
        return float(score), float(np.average(right, weights=sizes))

    def _class_weighted(self, wanted: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """The log loss needs the class weights, or it would favour a C that undoes them."""
        factors = self._factors
        if factors is None:
            return wanted, weights
        if self.targets.multilabel:
            return wanted, weights[:, None] * np.where(wanted, factors[1], factors[0])
        each = np.hstack([1 - wanted, wanted]) if self.targets.n_scores == 1 else wanted
        scaled = Targets(self.targets.classes, each, weights).scaled(factors)
        assert scaled.weights is not None
        return scaled.probabilities(), scaled.weights

    @property
    def _scorers_classes(self) -> NDArray[Any]:
        targets = self.targets
        return np.arange(targets.n_scores) if targets.multilabel else targets.classes

    def _model(self, design: Design, fitted: Floats, C: float, l1_ratio: float) -> Any:
        given = self._search.get_params()
        shared = {name: given[name] for name in defaults_of(LogisticRegression) if name in given}
        model = LogisticRegression(C=C, l1_ratio=l1_ratio, **shared)
        targets = replace(self.targets, classes=self._scorers_classes, listed=False)
        design = replace(design, names=None) if self._frame is None else design
        model._keep_model(design, targets, fitted)
        return model

    def _custom(
        self, scoring: Callable[..., float], design: Design, rows: Indices, test: Indices
    ) -> Callable[[Any], float]:
        targets, extras = self.targets, {}
        X = design.take(rows) if self._frame is None else take_rows(self._frame, test)
        if targets.multilabel:  # scorers take several labels only as a matrix
            y = targets.values[test].toarray()
        else:
            y = as_target_array(self._y, len(targets.values))[test]
        if targets.weights is not None and takes_weights(scoring):
            extras["sample_weight"] = targets.weights[test]
        complete = targets.only(test).learnable().all()

        def score(model: Any) -> float:
            try:
                return float(scoring(model, X, y, **extras))
            except ValueError as error:
                if complete:
                    raise
                # Many scorers refuse test rows that lack a class. Other folds may have it.
                self._refusals.append(error.with_traceback(None))
                return math.nan

        return score


def truth_of(targets: Targets, rows: Indices) -> tuple[Floats, Floats]:
    """Some rows' probabilities and weights."""
    weights = targets.weights_at(rows)
    if targets.multilabel:
        return targets.values[rows].toarray(np.float64), weights
    return targets.probabilities(rows), weights


def answers(
    targets: Targets, class_weight: ClassWeight, train: Indices, test: Indices
) -> tuple[Floats, Floats]:
    """The test rows' probabilities and weights, without what the fold could not learn.

    A class that the training rows lack would cost every C dearly, and say nothing about any.
    """
    trained = targets.only(train)
    learnt = trained.weighted(class_weight).learnable()
    wanted, weights = truth_of(targets, test)
    if targets.multilabel:
        wanted[:, ~learnt] = trained.totals()[~learnt] > 0
        return wanted, weights
    if learnt.all():
        return wanted, weights
    shares = (wanted * learnt).sum(axis=1)
    return wanted * learnt / np.where(shares > 0, shares, 1)[:, None], weights * shares
