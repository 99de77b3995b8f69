"""A fitted classifier of a matrix, as scikit-learn's own objects."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from fastlogit.base.estimator import no_equal
from fastlogit.linear_model.dialect import RATIOS
from fastlogit.linear_model.search_results import plain_results
from fastlogit.problem.labels import is_half


def exported_model(model: Any) -> Any:
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.multioutput import MultiOutputClassifier
    from sklearn.preprocessing import LabelBinarizer

    if not model._linear:
        raise no_equal("a tree of labels", "Fit a flat model, as multi_class='multinomial' does.")
    if model._with_offset:
        raise no_equal("a model with an offset", "Use its coef_ and intercept_.")
    kind, classes = model._kind, np.array(model.classes_)
    if len(classes) < 2:
        raise no_equal("a model of one class", "Let it learn from a second.")
    with model._steady():
        coef, threshold = np.array(model._coef, np.float64, order="C"), model.threshold_
        intercept = np.full(len(coef), model.intercept_, np.float64)
    if kind in ("binary", "multinomial"):
        return _above(_regression(model, coef, intercept, classes), threshold)
    parts = [_regression(model, coef[[k]], intercept[[k]], np.arange(2)) for k in range(len(coef))]
    thresholds = np.broadcast_to(threshold, len(parts))
    if (thresholds == 0.5).all():
        whole = OneVsRestClassifier(_unfitted(model))
        shown = np.arange(len(parts)) if kind == "ovr" else np.eye(2, len(parts), dtype=int)
        whole.label_binarizer_ = LabelBinarizer(sparse_output=True).fit(shown)
    else:  # the first would ignore thresholds
        whole = MultiOutputClassifier(_unfitted(model))
        parts = list(map(_above, parts, thresholds.tolist()))
        classes = [part.classes_ for part in parts]  # type: ignore[assignment]
    vars(whole).update(_columns(model), estimators_=parts, classes_=classes)
    return whole


def _unfitted(model: Any) -> Any:
    """With the penalty of the fit, as far as it has words for that."""
    from sklearn.linear_model import LogisticRegression

    if hasattr(model, "C_"):
        C, l1_ratio, _ = plain_results(model)
    else:
        penalty = getattr(model, "penalty", "auto")
        C = math.inf if penalty in (None, "none") else getattr(model, "C", 1.0)
        l1_ratio = RATIOS.get(penalty, model.l1_ratio or 0.0)
    return LogisticRegression(
        C=float(C),
        l1_ratio=l1_ratio,
        solver="saga" if l1_ratio else "lbfgs",
        fit_intercept=bool(model.fit_intercept),
        class_weight=model.class_weight,
    )


def _regression(model: Any, coef: Any, intercept: Any, classes: Any) -> Any:
    theirs, n_iter = _unfitted(model), np.max(getattr(model, "n_iter_", 0))
    vars(theirs).update(_columns(model), coef_=coef, intercept_=intercept, classes_=classes)
    theirs.n_features_in_, theirs.n_iter_ = coef.shape[1], np.array([n_iter], np.int32)
    return theirs


def _columns(model: Any) -> dict[str, Any]:
    names = ("n_features_in_", "feature_names_in_")
    return {name: getattr(model, name) for name in names if hasattr(model, name)}


def _above(regression: Any, threshold: float) -> Any:
    from sklearn.model_selection import FixedThresholdClassifier

    if is_half(threshold):
        return regression
    # Theirs also says yes at the threshold. At 0 so do we, where a probability underflows.
    least = threshold and math.nextafter(threshold, 2)
    fixed = FixedThresholdClassifier(regression, threshold=least, response_method="predict_proba")
    vars(fixed).update(_columns(regression), estimator_=regression)
    return fixed
