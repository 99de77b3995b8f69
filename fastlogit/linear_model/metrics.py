"""The measures of a cross-validation fold. Higher is better.

A built-in one takes the raw scores and the target probabilities, both with a column for each
score, the rows' weights, the model's kind and its threshold.
"""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlogit.kernels import elementwise
from fastlogit.linear_model.base import decisions, probabilities
from fastlogit.linear_model.dialect import UNSET
from fastlogit.problem.labels import as_target_array, encode_labels
from fastlogit.problem.targets import Targets, read_targets
from fastlogit.problem.vectors import as_weights
from fastlogit.runtime.types import Floats

Metric = Callable[[Floats, Floats, Floats, str, float], float]


def neg_log_loss(scores: Floats, targets: Floats, weights: Floats, kind: str, _: float) -> float:
    if kind == "ovr":
        scores = probabilities(scores, kind, log=True)
    shape = (-1, 1) if kind == "multilabel" else scores.shape
    flat = scores.reshape(shape)
    losses = np.empty(len(flat))
    elementwise.losses_and_residuals(flat, targets.reshape(shape), losses, np.empty(flat.shape))
    cells = losses.reshape(len(scores), -1)  # several labels may have a weight for each
    return -float(np.average(cells if weights.ndim > 1 else cells.mean(axis=1), weights=weights))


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
    pairs = zip(scores.T, targets.T, strict=True)
    return mean_of_known([Ranking(score, target, weights).auc for score, target in pairs])


def mean_of_known(values: ArrayLike) -> float:
    """The mean of the values that are not NaN, or NaN if there are none."""
    known = np.asarray(values)[~np.isnan(values)]
    return float(known.mean()) if len(known) else np.nan


class Ranking:
    """The distinct scores from the highest down, and the weight of each answer at or above each."""

    def __init__(self, scores: Floats, targets: NDArray[Any], weights: Floats) -> None:
        order = np.argsort(scores)[::-1]
        scores, targets, weights = scores[order], targets[order], weights[order]
        ends = np.flatnonzero(np.append(scores[1:] != scores[:-1], True))
        yes = weights * targets
        self.scores: Floats = scores[ends]
        self.yes: Floats = np.cumsum(yes)[ends]
        self.no: Floats = np.cumsum(weights - yes)[ends]

    @property
    def auc(self) -> float:
        """The chance that a yes scores above a no, a tie counting half."""
        if not (self.yes[-1] and self.no[-1]):
            return np.nan
        recall, false_alarms = self.yes / self.yes[-1], self.no / self.no[-1]
        heights = recall - np.diff(recall, prepend=0) / 2
        return float((heights * np.diff(false_alarms, prepend=0)).sum())

    @property
    def precision(self) -> Floats:
        called = self.yes + self.no
        return np.divide(self.yes, called, out=np.ones(len(called)), where=called > 0)

    @property
    def average_precision(self) -> float:
        if not self.yes[-1]:
            return np.nan
        return float((self.precision * np.diff(self.yes, prepend=0)).sum() / self.yes[-1])


METRICS: dict[str, Metric] = {
    "neg_log_loss": neg_log_loss,
    "accuracy": accuracy,
    "roc_auc": roc_auc,
}
# None is scikit-learn's name for accuracy. Our AUC needs no class to be present.
SYNONYMS = {None: "accuracy", "roc_auc_ovr": "roc_auc"} | dict.fromkeys(UNSET, "neg_log_loss")


def as_scoring(scoring: Any) -> str | Callable[..., float]:
    """The name of a built-in measure, or a function of (model, X, y)."""
    if scoring is None or isinstance(scoring, str):
        scoring = SYNONYMS.get(scoring, scoring)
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


def measured(model: Any, name: str, scores: Floats, y: Any, weights: Any, trials: Any) -> float:
    """A built-in measure of a fitted model's raw scores, on rows that may lack some classes."""
    n_rows, classes = len(scores), model.classes_
    if not n_rows:
        raise ValueError("X has no rows, so there is nothing to score.")
    if model._from_counts or trials is not None:
        targets = read_targets(y, n_rows, weights, None, trials, False)
        wanted, weights = targets.probabilities(), targets.weights
    elif model._kind == "multilabel":
        wanted = label_marks(model, y, n_rows).astype(np.float64)
    else:
        labels, codes = encode_labels(as_target_array(y, n_rows))
        wanted = Targets(classes, _places(labels.tolist(), classes)[codes]).probabilities()
    if wanted.shape != scores.shape:
        raise ValueError(f"y does not have the model's {len(classes)} classes.")
    weights = np.ones(n_rows) if weights is None else as_weights(weights, n_rows)
    return METRICS[name](scores, wanted, weights, model._kind, model.threshold)


def label_marks(model: Any, y: Any, n_rows: int) -> NDArray[np.uint8]:
    """Several labels a row, as a matrix with the model's columns."""
    lists, marks = model._as_lists(y, n_rows), np.zeros((n_rows, len(model.classes_)), np.uint8)
    rows = np.arange(n_rows).repeat(list(map(len, lists)))
    marks[rows, _places([label for own in lists for label in own], model.classes_)] = 1
    return marks


def _places(labels: list[Any], classes: NDArray[Any]) -> NDArray[np.intp]:
    place = {label: k for k, label in enumerate(classes.tolist())}
    try:
        return np.array([place[label] for label in labels], np.intp)
    except KeyError as error:
        raise ValueError(f"y has the label {error}, which the fit never saw.") from None


def takes_weights(scoring: Callable[..., float]) -> bool:
    measure = getattr(scoring, "_score_func", scoring)  # what a scikit-learn scorer wraps
    return "sample_weight" in inspect.signature(measure).parameters
