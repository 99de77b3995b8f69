"""How well each row's few likeliest labels predict, where there are too many to score them all."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.linear_model.metrics import Ranking
from fastlogit.problem.ranking import Top
from fastlogit.runtime.types import Floats
from fastlogit.stats.evaluation.report import RANKS_SHOWN, Report


class TopReport(Report):
    """A Report whose `_proba` has a column for each rank. What needs every probability is NaN."""

    log_loss = brier = auc = average_precision = np.nan
    _has_positive = False
    _MEASURED = ("accuracy", "precision", "recall", "f1", "micro_f1")
    _OF_A_CLASS = "Precision, recall and F1"

    def __init__(
        self,
        classes: NDArray[Any],
        truth: Any,
        top: Top,
        predicted: Any,  # in the form of `truth`; a row may have more labels than its top
        threshold: Any,
        weights: Floats | None,
        positive: Any = None,
    ) -> None:
        super().__init__(classes, truth, top[1], threshold, weights, positive)
        self._places, self._predicted = top[0], predicted

    def ranking(self, k: int) -> Ranking:
        raise ValueError(
            "A class's curves need its probability in every row, but this report has only each "
            "row's likeliest labels. Give evaluate the result of predict_proba."
        )

    def _best(self, k: int) -> NDArray[np.intp]:
        if k > (known := self._places.shape[1]):
            raise ValueError(f"k is {k}, but this report has only the best {known} of each row.")
        return self._places[:, :k]

    def _ranks(self) -> list[int]:
        known = self._places.shape[1]
        return [*(k for k in RANKS_SHOWN if k < known), known]

    def _decisions(self) -> tuple[Floats, NDArray[Any], Floats]:
        if self.kind != "multilabel":
            return super()._decisions()
        known = self._places.shape[1]
        return self._proba.ravel(), self._hits(known).ravel(), self._weights.repeat(known)

    def _pooled(self) -> Ranking:
        """True labels beyond the top are missed at any threshold, like those of probability 0."""
        proba, hits, weights = self._decisions()
        missed = max(self._counts[1].sum() - weights[hits].sum(), 0)
        return Ranking(np.append(proba, 0), np.append(hits, True), np.append(weights, missed))
