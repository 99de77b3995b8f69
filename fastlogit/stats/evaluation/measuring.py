"""evaluate."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastlogit.base.parameters import one_of
from fastlogit.exceptions import warn
from fastlogit.linear_model.parameters import THRESHOLD
from fastlogit.problem.label_matrix import LabelMatrix
from fastlogit.problem.labels import check_threshold
from fastlogit.problem.pairing import in_step
from fastlogit.problem.ranking import marks_above, may_omit
from fastlogit.problem.vectors import as_weights
from fastlogit.stats.evaluation.outcomes import line_up, line_up_top
from fastlogit.stats.evaluation.report import Report
from fastlogit.stats.evaluation.top import TopReport


def evaluate(
    y: Any,
    proba: Any,
    *,
    classes: ArrayLike | None = None,
    threshold: Any = 0.5,
    positive: Any = None,
    sample_weight: ArrayLike | None = None,
    weights: str = "auto",
) -> Report:
    """Measure predicted probabilities against the true labels.

    Parameters
    ----------
    y : array-like
        A label for each row. For several, a matrix of 0 and 1, or a list of them for each row.
    proba : array-like of shape (rows, classes)
        For two classes, the second column alone will do. For many, so will the pair that
        `predict_top` gives; the log loss, the Brier score and the areas are then NaN.
    classes : array-like, default=None
        The class of each column of `proba`; None is the sorted labels of `y`.
    threshold : float or array-like, default=0.5
        Yes is predicted above it; several labels may have one each, as in a model's `threshold_`.
        Of three or more classes, the likeliest is predicted.
    positive : label, default=None
        The class that precision, recall, F1 and the areas speak of, and of two classes the
        threshold too. None is `classes[1]` of two, and otherwise the mean over all.
    sample_weight : array-like, default=None
        Each row's weight in every measure.
    weights : {"auto", "frequency", "survey"}, default="auto"
        What `sample_weight` is to standard errors and intervals: counts of observations, or survey
        weights, whose unit does not matter. "auto" takes it as counts if all of it is whole.
    """
    one_of("auto", "frequency", "survey").check("evaluate", "weights", weights)
    THRESHOLD.check("evaluate", "threshold", threshold)
    threshold = np.array(threshold, float) if np.ndim(threshold) else float(threshold)
    if isinstance(proba, tuple) and len(proba) == 2 and np.ndim(proba[0]) == 2:
        return _of_top(y, proba, classes, threshold, sample_weight, positive, weights)
    y, proba, sample_weight = in_step(y=y, proba=proba, sample_weight=sample_weight)
    classes, truth, proba = line_up(y, proba, classes)
    sample_weight = as_weights(sample_weight, len(proba))
    return Report(classes, truth, proba, threshold, sample_weight, positive, weights)


def _of_top(
    y: Any, top: Any, classes: Any, threshold: Any, weights: Any, positive: Any, weight_kind: str
) -> Report:
    y, labels, proba, weights = in_step(y=y, labels=top[0], proba=top[1], sample_weight=weights)
    classes, truth, (places, proba) = line_up_top(y, labels, proba, classes)
    weights = as_weights(weights, len(proba))
    predicted: Any = places[:, 0]
    if places.shape[1] == len(classes):  # nothing is left out
        proba = np.take_along_axis(proba, places.argsort(axis=1), 1)
        return Report(classes, truth, proba, threshold, weights, positive, weight_kind)
    if isinstance(truth, LabelMatrix):
        check_threshold(len(classes), "multilabel", threshold)
        predicted = marks_above((places, proba), len(classes), threshold)
        if may_omit(proba, threshold):
            warn(
                f"Some rows may have more than {proba.shape[1]} labels above the threshold, but "
                "only that many count as predicted. Give predict_top a larger k."
            )
    elif len(classes) == 2:
        raise ValueError("Two classes need the probabilities of both. Give predict_top a k of 2.")
    return TopReport(classes, truth, (places, proba), predicted, threshold, weights, positive)
