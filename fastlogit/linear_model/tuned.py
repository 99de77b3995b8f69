"""The owner of a learnt threshold and temperature, and of which class is the positive one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fastlogit.base.parameters import as_seed, check_parameters, with_parameters
from fastlogit.io.model.state import State
from fastlogit.linear_model.base import Classifier
from fastlogit.linear_model.parameters import THRESHOLD, TuningParameters
from fastlogit.problem.design import as_design
from fastlogit.problem.labels import is_half, place_of_positive
from fastlogit.problem.targets import as_targets
from fastlogit.problem.vectors import as_weights
from fastlogit.runtime.team import Team

if TYPE_CHECKING:
    from fastlogit.linear_model.held_out import Refit, TermBlock

Tuned = tuple[float, Any]  # a temperature, and any thresholds in the terms of the model within
UNTUNED: Tuned = 1.0, None


@with_parameters
class TunedClassifier(TuningParameters, Classifier):
    """It has a model within, which makes every prediction.

    That model's weights hold the temperature, and `_model_threshold` gives it the threshold.
    """

    _tuned = UNTUNED

    @property
    def temperature_(self) -> float:
        """What `calibrate` divided the weights by; 1 without it."""
        self._check_fitted()
        return self._tuned[0]

    @property
    def threshold_(self) -> Any:
        """The threshold in force: a number for the positive class, or one for each label."""
        if not isinstance(self.threshold, str):
            return super().threshold_
        learnt = self._learnt_threshold()
        if self.kind_ == "multilabel":
            return learnt.copy()
        return learnt if place_of_positive(self.positive, self.classes_) else 1 - learnt

    @property
    def _tunes(self) -> bool:
        return bool(self.calibrate) or isinstance(self.threshold, str)

    def _learnt_threshold(self) -> Any:
        self._check_fitted()
        check_parameters(self, "threshold")
        if self._tuned[1] is None:
            raise ValueError(
                "threshold='f1' is learnt by fit, and this model's fit did not have it."
            )
        return self._tuned[1]

    def _model_threshold(self, kind: str, classes: Any) -> Any:
        """For the model within, whose positive class is always the second."""
        if isinstance(self.threshold, str):
            return self._learnt_threshold()
        if (
            self.positive is None
            or is_half(self.threshold)
            or (kind, len(classes)) != ("binary", 2)
        ):
            return self.threshold
        self._check_threshold(2, kind)
        return self.threshold if place_of_positive(self.positive, classes) else 1 - self.threshold

    def _fit_tuned(
        self,
        fit: Callable[[], tuple[Any, Refit | None]],
        model: Any,
        matrix: Any,
        blocks: Callable[[], Sequence[TermBlock]],
        y: Any,
        sample_weight: Any,
        groups: Any,
    ) -> Tuned:
        """Call `fit`, which fits the model to the matrix, and then learn what was asked for.

        `fit` gives the final model and, if more than a plain fit made that, a way to make another.
        """
        if not self._tunes and self.positive is None:
            fit()
            return UNTUNED
        from fastlogit.linear_model.folds import folds_of
        from fastlogit.linear_model.tuning import Tuning, unfitted

        n_rows, f1 = matrix.shape[0], isinstance(self.threshold, str)
        targets = as_targets(y, n_rows, sample_weight, None, None, False)
        positive = place_of_positive(self.positive, targets.classes)
        self._check_threshold(len(targets.classes), targets.kind)
        model.threshold = 0.5 if f1 else self._model_threshold(targets.kind, targets.classes)
        if not self._tunes:
            fit()
            return UNTUNED
        with Team(self.n_jobs) as team:
            design, seed = as_design(matrix, team), as_seed(self.random_state)
            folds = folds_of(self, matrix, y, groups, design, targets, blocks(), seed, team)
            model, refit = fit()
            weights = as_weights(sample_weight, n_rows)
            tuning = Tuning(targets, bool(self.calibrate), f1, positive)
            refit = refit or (lambda own: (unfitted(model).fit(design, y, own), lambda rows: rows))
            tuned = tuning.learn(refit, design, weights, folds.values(), blocks(), team)
        if self.calibrate:
            model._divide(tuned[0])
        return tuned

    def _tuning_state(self) -> dict[str, Any]:
        return dict(zip(("temperature", "thresholds"), self._tuned, strict=True))

    def _restore_tuning(self, state: State, model: Classifier) -> None:
        temperature = state.number("temperature") if "temperature" in state else 1.0
        learnt: Any = None
        if "thresholds" in state:
            if model.kind_ == "multilabel":
                learnt = state.array("thresholds", np.float64, (len(model.classes_),))
            else:
                learnt = state.number("thresholds")
            state.require(THRESHOLD.accepts(learnt), "thresholds", "from 0 to 1")
        self._tuned = temperature, learnt
