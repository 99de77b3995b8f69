"""Making a fitted encoder and model fit a size: choose the columns, fit again, prune and round."""

import math
import sys
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from fastlogit.base.estimator import saved_size, twin
from fastlogit.base.parameters import as_seed, defaults_of
from fastlogit.linear_model.encoded import FittedTo
from fastlogit.linear_model.folds import drawn_folds
from fastlogit.linear_model.held_out import HeldOut, Refit
from fastlogit.linear_model.small.flat import FlatShrinker
from fastlogit.linear_model.small.pruning import Candidates
from fastlogit.linear_model.small.tree import TreeShrinker
from fastlogit.linear_model.tuning import unfitted
from fastlogit.problem.design import Design
from fastlogit.problem.passes import moments
from fastlogit.problem.targets import Targets, as_targets, weights_only_on
from fastlogit.problem.vectors import as_weights
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats, Indices

SPARE = 256  # bytes, for the digits of numbers that are yet to come, or that `set_params` changes
CALIBRATED_SHARE = 0.995  # weights that are divided by a temperature may deflate a little worse
WIDE_SPREAD = 30  # a power that spreads numbers over many exponents, so that they hardly deflate
FOLDS, MOST_TESTED = 5, 20_000  # one fold measures the cost; more of its rows would add little


class Narrowing(Protocol):
    """A fitted encoder's ways to do with fewer columns."""

    costs: Floats  # about the bytes that each takes in a file

    def encoder(self, columns: Indices) -> Any:
        """One that gives only these, which rise."""

    def rows(self, rows: Design, columns: Indices) -> Design:
        """What that would have made of the input behind these rows."""


class Shrinking:
    """For an EncodedClassifier's `encoder`, and what that was fitted to."""

    def __init__(
        self, classifier: Any, encoder: Any, narrowing: Narrowing, fitted_to: FittedTo
    ) -> None:
        self._classifier, self._encoder, self._narrowing = classifier, encoder, narrowing
        self._rows, self._y, sample_weight, self._groups = fitted_to
        self._weights = as_weights(sample_weight, self._rows.shape[0])
        self._size = int(classifier.max_size)
        self.cost: dict[str, Any] = {}  # pairs of the full model's figure and the small one's

    def run(self, model: Any) -> tuple[Any, Any, Refit | None]:
        """The small encoder and model, and a way to make more like it; or the same, if they fit."""
        narrowing, self._model = self._narrowing, model
        full, candidates = self._candidates(model, self._rows, self._weights)
        share = CALIBRATED_SHARE if self._classifier.calibrate else 1
        room = int(share * self._size) - SPARE
        if full.n_numbers <= room and self._measure(self._encoder, model) <= room:
            return self._encoder, model, None

        # 1. Choose the columns. The weights that they have now stand in for those to come, and
        # the intercepts to come may deflate worse.
        def size_with_columns(price: float) -> int:
            columns = candidates.columns(price, narrowing.costs)
            trial = full.holding(candidates.weights(price, columns))
            return self._measure(narrowing.encoder(columns), trial) + SPARE + full.n_outputs

        if (least := size_with_columns(candidates.highest_price)) > room:
            raise self._too_small((least + SPARE) / share)
        self._column_price = candidates.lowest_price(size_with_columns, room)
        columns = candidates.columns(self._column_price, narrowing.costs)
        # 2. Fit again, since rows have other lengths now, and columns must stand in for lost ones.
        encoder, rows = narrowing.encoder(columns), narrowing.rows(self._rows, columns)
        refit = self._refitted(rows, self._weights)
        narrow, candidates = self._candidates(refit, rows, self._weights)

        # 3. Spend the bytes that are left on the new weights.
        def size_with_weights(price: float) -> int:
            return self._measure(encoder, narrow.holding(candidates.weights(price)))

        self._price = candidates.lowest_price(size_with_weights, room)
        small = narrow.holding(kept := candidates.weights(self._price))
        narrow.certify(small, rows, self._y, self._weights)
        if (size := self._measure(encoder, small)) > room + SPARE:
            raise self._too_small((size + 2 * SPARE) / share)
        self.cost = {
            "terms": (self._rows.shape[1], len(columns)),
            "weights": (full.n_weights, len(kept.values)),
            "gap": (model.gap_, refit.gap_),
        }
        return encoder, small, lambda own: self._again(self._refitted(self._rows, own), own)

    def accuracies(self) -> dict[str, Any]:
        """Make both models again without some rows, and score them on those, if there are any."""
        classifier, n_rows = self._classifier, self._rows.shape[0]
        targets = as_targets(self._y, n_rows, self._weights, None, None, False)
        seed, blocks = as_seed(classifier.random_state), classifier._term_blocks(self._encoder)
        with Team(classifier.n_jobs) as team:
            try:
                folds = drawn_folds(FOLDS, self._rows, targets, self._groups, 0, seed, team)
                train, test = max(folds, key=lambda fold: len(fold[1]))
                targets.only(train).weighted(classifier.class_weight).check_classes()
            except ValueError:  # too few rows or groups
                return {}
            test = test[:: len(test) // MOST_TESTED + 1]
            unseen = HeldOut(self._rows, blocks).design(train, test, team)
        weights = weights_only_on(train, n_rows, self._weights)
        full = self._refitted(self._rows, weights)
        small, narrowed = self._again(full, weights)
        pairs = (full, unseen), (small, narrowed(unseen))
        accuracy = tuple(_accuracy(*pair, targets, test) for pair in pairs)
        return {"accuracy": accuracy, "n_tested": len(test)}

    def _again(self, full: Any, weights: Any) -> tuple[Any, Callable[[Design], Design]]:
        """`run` at the prices that it found, for a fold. Even the choice of columns must not have
        seen its test rows."""
        candidates = self._candidates(full, self._rows, weights)[1]
        columns = candidates.columns(self._column_price, self._narrowing.costs)
        rows = self._narrowing.rows(self._rows, columns)
        narrow, candidates = self._candidates(self._refitted(rows, weights), rows, weights)
        small = narrow.holding(candidates.weights(self._price))
        return small, lambda unseen: self._narrowing.rows(unseen, columns)

    def _refitted(self, rows: Design, weights: Any) -> Any:
        """The model for other columns or weights. It keeps the results of any search for C."""
        fresh = unfitted(self._model).fit(rows, self._y, weights)
        found = {name: vars(fresh)[name] for name in vars(fresh).keys() - defaults_of(fresh).keys()}
        return twin(self._model, **found)

    def _candidates(self, model: Any, rows: Design, weights: Any) -> tuple[Any, Candidates]:
        shares = np.ones(rows.shape[0]) if weights is None else weights / weights.max()
        with Team(self._classifier.n_jobs) as team:
            squares = moments(rows.matrix(False), shares / shares.sum(), team)[:, 1]
        shrinker = FlatShrinker(model) if model._linear else TreeShrinker(model)
        return shrinker, Candidates(shrinker.entries(), squares, shrinker.n_outputs, self._size)

    def _measure(self, encoder: Any, model: Any) -> int:
        """The size of the file, with the longest spelling of what is yet to be learnt."""
        thresholds: Any = None
        if isinstance(self._classifier.threshold, str):
            thresholds = np.random.default_rng(0).random(len(model.classes_)) ** WIDE_SPREAD
            thresholds = thresholds if model.kind_ == "multilabel" else float(thresholds[0])
        parts = {f"{self._classifier._ENCODER}_": encoder, "model_": twin(model)}
        trial = twin(self._classifier, **parts, _tuned=(1.0, thresholds))
        if not isinstance(trial.max_size, np.generic):  # whose spelling never varies
            trial.max_size = sys.maxsize
        return saved_size(trial)

    def _too_small(self, needed: float) -> ValueError:
        return ValueError(
            f"max_size={self._size} is too small. With these labels and options, a model of a "
            f"single term needs {math.ceil(needed / 100) * 100} bytes, and a useful one needs more."
        )


def _accuracy(model: Any, rows: Design, targets: Targets, test: Indices) -> float:
    """How often the likeliest label is one of the row's."""
    best, truth = model._top(rows, 1, None)[0][:, 0], targets.values[test]
    if targets.multilabel:
        right = np.bincount(truth.rows, best[truth.rows] == truth.columns, len(test))
    else:
        right = truth == best if truth.ndim == 1 else truth[np.arange(len(test)), best]
    return float(np.average(right, weights=targets.weights_at(test)))
