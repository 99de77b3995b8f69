"""The measures of a cross-validation fold. Higher is better.

A built-in one takes the raw scores and the target probabilities, both with a column for each
score, the rows' weights, the model's kind and its threshold.
"""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from fastlogit.estimators.linear import decisions, probabilities
from fastlogit.kernels import elementwise
from fastlogit.runtime.types import Floats

Metric = Callable[[Floats, Floats, Floats, str, float], float]


def neg_log_loss(scores: Floats, targets: Floats, weights: Floats, kind: str, _: float) -> float:
    if kind == "ovr":
        scores = probabilities(scores, kind, log=True)
    shape = (-1, 1) if kind == "multilabel" else scores.shape
    flat = scores.reshape(shape)
    losses = np.empty(len(flat))
    elementwise.losses_and_residuals(flat, targets.reshape(shape), losses, np.empty(flat.shape))
    return -float(np.average(losses.reshape(len(scores), -1).mean(axis=1), weights=weights))


def accuracy(
    scores: Floats, targets: Floats, weights: Floats, kind: str, threshold: float
) -> float:
    chosen = decisions(scores, kind, threshold).reshape(len(scores), -1)
    if kind in ("binary", "multilabel"):
        right = np.where(chosen, targets, 1 - targets).prod(axis=1)
    else:
        right = np.take_along_axis(targets, chosen, axis=1)[:, 0]
    return float(np.average(right, weights=weights))


def roc_auc(scores: Floats, targets: Floats, weights: Floats, kind: str, _: float) -> float:
    """The mean, over the classes that are both present and absent, of each against the rest."""
    if kind in ("multinomial", "ovr"):
        scores = probabilities(scores, kind, log=True)
    areas = []
    for score, target in zip(scores.T, targets.T, strict=True):
        rank = np.unique(score, return_inverse=True)[1]
        yes, no = np.bincount(rank, weights * target), np.bincount(rank, weights * (1 - target))
        if yes.any() and no.any():
            areas.append((yes / yes.sum() * (np.cumsum(no) - no / 2) / no.sum()).sum())
    return float(np.mean(areas)) if areas else np.nan


METRICS: dict[str, Metric] = {
    "neg_log_loss": neg_log_loss,
    "accuracy": accuracy,
    "roc_auc": roc_auc,
}


def as_scoring(scoring: Any) -> str | Callable[..., float]:
    """The name of a built-in measure, or a function of (model, X, y)."""
    if callable(scoring) or (isinstance(scoring, str) and scoring in METRICS):
        return scoring
    try:
        from sklearn.metrics import get_scorer

        return get_scorer(str(scoring))
    except (ImportError, ValueError):
        raise ValueError(
            f"scoring must be one of {list(METRICS)}, a function or, if scikit-learn is "
            f"installed, the name of one of its scorers. Got {scoring!r} instead."
        ) from None


def takes_weights(scoring: Callable[..., float]) -> bool:
    measure = getattr(scoring, "_score_func", scoring)  # what a scikit-learn scorer wraps
    return "sample_weight" in inspect.signature(measure).parameters
