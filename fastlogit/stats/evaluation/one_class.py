"""The part of a Report that is about the probabilities of one class."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.linear_model.metrics import Ranking
from fastlogit.runtime.types import Floats
from fastlogit.stats.confidence import wald_intervals
from fastlogit.stats.evaluation import validation
from fastlogit.stats.rendering import Document, ResultTable, number

LEVEL = 0.95  # of the printed intervals


class OneClassMeasures(Document):
    """Without a `positive` class and its probability in every row, these measures are NaN."""

    kind: str
    positive: Any
    measured: list[int]
    _proba: Floats
    _weights: Floats
    _weighted: bool
    _weight_kind: str

    def ranking(self, k: int) -> Ranking:
        raise NotImplementedError

    @cached_property
    def auc_std_err(self) -> float:
        """The standard error of `auc`, by DeLong's method. It needs two rows of each kind."""
        if not self._has_positive:
            return np.nan
        proba, happened = self._of_positive()
        return validation.delong_error(self._ranking, proba, happened, self._weights, self._survey)

    def auc_conf_int(self, level: float = 0.95, method: str = "logit") -> Floats:
        """The lower and upper end for `auc`. They are NaN if it is 0 or 1.

        Parameters
        ----------
        level : float, default=0.95
            The confidence level.
        method : {"logit", "wald"}, default="logit"
            Symmetric about the AUC's log-odds, or about the AUC itself, as in R's pROC. The
            second misses more often where positives are few or the AUC is high.
        """
        return validation.auc_interval(self._ranking.auc, self.auc_std_err, level, method)

    @property
    def ks(self) -> float:
        """Kolmogorov and Smirnov's statistic: the ROC curve's greatest height off the diagonal."""
        if not self._has_positive:
            return np.nan
        yes, no = self._ranking.yes, self._ranking.no
        return float(np.abs(yes / yes[-1] - no / no[-1]).max()) if yes[-1] and no[-1] else np.nan

    def lift_table(self, groups: int = 10) -> ResultTable:
        """The rows from the likeliest down, in groups, and how many positives each group has.

        Parameters
        ----------
        groups : int, default=10
            Of about equal weight. Equal probabilities stay together, so there may be fewer.
        """
        return validation.lift_table(self._ranking, groups)

    @property
    def calibration_slope(self) -> float:
        """The slope of the true log-odds in the predicted ones; below 1 they are too extreme."""
        return self._line.slope

    @property
    def calibration_intercept(self) -> float:
        """The intercept of that line: the true log-odds where the probability given is 0.5."""
        return self._line.intercept

    def validation_table(self, level: float = 0.95) -> ResultTable:
        """The AUC and the calibration line, with standard errors and intervals.

        Parameters
        ----------
        level : float, default=0.95
            The confidence level.
        """
        auc_ends, line = self.auc_conf_int(level), self._line
        values = np.array([self._ranking.auc, line.slope, line.intercept])
        errors = np.array([self.auc_std_err, line.slope_error, line.intercept_error])
        ends = wald_intervals(values, errors, level)
        ends[0] = auc_ends
        numbers = {"value": values, "std_err": errors, "low": ends[:, 0], "high": ends[:, 1]}
        names = ["ROC AUC", "calibration slope", "calibration intercept"]
        titles = {end: f"{100 * level:g}% {end}" for end in ("low", "high")}
        return ResultTable({"measure": names, **numbers}, dict.fromkeys(numbers, ".4f"), titles)

    @property
    def design_effect(self) -> float:
        """With survey weights, how many times a share's variance is what counts would give it,
        by Kish's formula; otherwise 1."""
        return float(np.average(self._weights, weights=self._weights)) if self._survey else 1.0

    @property
    def _present(self) -> NDArray[np.bool_]:
        raise NotImplementedError

    @property
    def _has_positive(self) -> bool:
        return self.positive is not None

    @cached_property
    def _ranking(self) -> Ranking:
        if self.positive is None:
            raise ValueError(
                "This is a measure of one class against the rest. Name the class with "
                "evaluate(..., positive=)."
            )
        return self.ranking(self.measured[0])

    @cached_property
    def _survey(self) -> bool:
        if self._weight_kind == "auto":
            return bool((self._weights % 1).any())
        return self._weight_kind == "survey"

    @cached_property
    def _line(self) -> validation.CalibrationLine:
        if not self._has_positive:
            return validation.CalibrationLine()
        proba, happened = self._of_positive()
        rest = 1 - proba
        if self.kind != "multilabel":  # near 1, the other classes have kept more digits
            rest = np.delete(self._proba, self.measured, axis=1).sum(axis=1)
        return validation.calibration_line(proba, rest, happened, self._weights, self._survey)

    def _of_positive(self) -> tuple[Floats, NDArray[np.bool_]]:
        return self._proba[:, self.measured[0]], self._present[:, self.measured[0]]

    def _validation_fields(self) -> dict[str, Any]:
        if not self._has_positive:
            return {}
        names = "auc_std_err", "ks", "calibration_slope", "calibration_intercept"
        tables = {"validation": self.validation_table(LEVEL), "lift": self.lift_table()}
        return self._json(*names, auc_conf_int=self.auc_conf_int(LEVEL), **tables)

    def _validation_sections(self) -> list[str | ResultTable]:
        if not self._has_positive or np.isnan(self.ks):
            return []
        notes = ["Calibrated probabilities have a slope of 1 and an intercept of 0."]
        if count := self._line.left_out:
            rows = f"{number(count)} row{'s' * (count > 1)}"
            notes.append(f"That line leaves out {rows} with a probability of exactly 0 or 1.")
        if self._weighted:
            meaning = "survey weights" if self._survey else "counts of observations"
            notes.append(f"The intervals take the weights as {meaning}.")
        heading = f"Lift, from the rows likeliest to be {self.positive!r} down:"
        return [self.validation_table(LEVEL), " ".join(notes), heading, self.lift_table()]
