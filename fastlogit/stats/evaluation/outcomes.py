"""Labels and predicted probabilities, checked and lined up by class."""

from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.exceptions import warn
from fastlogit.functions import SUM_TOLERANCE
from fastlogit.problem.label_lists import as_label_lists, nested_rows
from fastlogit.problem.label_matrix import LabelMatrix
from fastlogit.problem.labels import as_target_matrix, declared_order, encode_labels
from fastlogit.problem.ranking import Top
from fastlogit.problem.vectors import check_finite
from fastlogit.runtime.types import Floats, Indices
from fastlogit.stats.rendering import listing


def line_up(y: Any, proba: Any, classes: Any) -> tuple[NDArray[Any], Any, Floats]:
    """The classes; each row's class, or a matrix of which labels it has; and the probabilities,
    with a column for each class."""
    proba = _as_probabilities(proba)
    width = proba.shape[1]
    labels = _as_labels(y, len(proba), width, lists=classes is not None)
    if isinstance(labels, list | LabelMatrix):
        classes = _as_classes(np.arange(width) if classes is None else classes, width)
        return classes, as_truth(labels, classes), proba
    if width == 1:
        # A probability that has rounded to 1 leaves the other class tiny, not impossible.
        proba = np.hstack([np.maximum(1 - proba, np.finfo(float).epsneg), proba])
    _check_sums(proba)
    if classes is None:
        classes = _implied_classes(encode_labels(labels)[0], proba.shape[1])
        if (declared := declared_order(y, classes.tolist())) != classes.tolist():
            warn(
                f"y declares the order {declared}, which `infer` follows, but proba is read in "
                f"sorted order, as classifiers give it: {classes.tolist()}. Pass classes= to say."
            )
    classes = _as_classes(classes, proba.shape[1])
    return classes, as_truth(labels, classes), proba


def line_up_top(y: Any, best: Any, proba: Any, classes: Any) -> tuple[NDArray[Any], Any, Top]:
    """`line_up`, for the labels and probabilities of `predict_top`."""
    best, proba = np.asarray(best), _as_probabilities(proba)
    if best.shape != proba.shape or (np.diff(proba) > SUM_TOLERANCE).any():
        raise ValueError("A pair must be labels and their probabilities, each row's best first.")
    shape: Any = (
        np.shape(y) if nested_rows(y) and not as_label_lists(y) else getattr(y, "shape", ())
    )
    width = len(classes) if classes is not None else shape[1] if len(shape) == 2 else 0
    labels = _as_labels(y, len(proba), width, lists=True)
    found, codes = encode_labels(best.ravel(), "labels")
    if classes is None and isinstance(labels, LabelMatrix):
        classes = np.arange(width)
    elif classes is None:
        true = chain.from_iterable(labels) if isinstance(labels, list) else labels.tolist()
        classes = encode_labels(np.fromiter({*true, *found.tolist()}, object), "labels")[0]
    classes = _as_classes(classes, len(classes))
    places = _positions(
        found.tolist(), classes, lambda code: (codes == code).argmax() // best.shape[1], "The pair"
    )
    return classes, as_truth(labels, classes), (places[codes].reshape(best.shape), proba)


def as_truth(labels: Any, classes: NDArray[Any]) -> Any:
    """A vector of labels as their places among the classes, and lists as a LabelMatrix."""
    if isinstance(labels, LabelMatrix):
        return labels
    if isinstance(labels, list):
        row_of = np.repeat(np.arange(len(labels)), list(map(len, labels)))
        places = _positions(list(chain.from_iterable(labels)), classes, row_of.item)
        return LabelMatrix(row_of, places, (len(labels), len(classes)))
    found, codes = encode_labels(labels)
    return _positions(found.tolist(), classes, lambda code: (codes == code).argmax())[codes]


def _as_labels(y: Any, n_rows: int, width: int, lists: bool) -> Any:
    """y as a vector, as a LabelMatrix of that width or, with `lists`, as a list for each row."""
    if y is None:
        raise ValueError("y is None, but should hold the true labels.")
    if (length := y.shape[0] if hasattr(y, "shape") else len(y)) != n_rows:
        raise ValueError(f"y has {length} rows, but proba has {n_rows}.")
    rows = nested_rows(y) if lists else None
    if rows and (len(rows[0]) != width or as_label_lists(rows)):  # and so not a matrix
        return rows
    labels = as_target_matrix(y, n_rows)
    if labels.ndim == 1:
        return labels
    marks = LabelMatrix.of(labels)
    if marks is None or marks.shape[1] != width:
        raise ValueError(
            f"Several labels are given as a matrix of 0 and 1 of the shape {(n_rows, width)}, "
            "or as a list of labels for each row along with classes."
        )
    return marks


def _positions(
    labels: list[Any], classes: NDArray[Any], row_of: Callable[[int], Any], name: str = "y"
) -> Indices:
    """Each label's place among the classes. row_of(k) is a row that has labels[k]."""
    place = {label: k for k, label in enumerate(classes.tolist())}
    places = np.array([place.get(label, -1) for label in labels], np.int64)
    if (places < 0).any():
        k, known = int(places.argmin()), listing(list(map(repr, place)))
        raise ValueError(
            f"{name} has the label {labels[k]!r} in row {row_of(k)}, but the classes are {known}."
        )
    return places


def _as_probabilities(proba: Any) -> Floats:
    try:
        array = np.array(proba, np.float64)
    except (TypeError, ValueError):
        raise ValueError("proba must hold probabilities, as predict_proba gives them.") from None
    if array.ndim not in (1, 2) or array.size == 0:
        raise ValueError(
            f"proba should have a row for each label in y and a column for each class, but has "
            f"the shape {array.shape}."
        )
    check_finite("proba", array)
    array = array.reshape(len(array), -1)
    if array.min() < 0 or array.max() > 1:
        row, column = np.argwhere((array < 0) | (array > 1))[0]
        raise ValueError(
            f"proba is {array[row, column]:g} in row {row}, but must hold probabilities from 0 to "
            "1, not scores."
        )
    return array


def _check_sums(proba: Floats) -> None:
    sums = np.einsum("ik->i", proba)
    wrong = np.abs(sums - 1) > SUM_TOLERANCE
    if wrong.any():
        row = wrong.argmax()
        raise ValueError(f"The probabilities in row {row} of proba sum to {sums[row]:g}, not 1.")


def _implied_classes(found: NDArray[Any], count: int) -> NDArray[Any]:
    if len(found) == count:
        return found
    if count == 2 and found.dtype.kind in "biuf" and found.tolist() in ([0], [1]):
        return np.array([0, 1], found.dtype)
    raise ValueError(
        f"y has {len(found)} distinct labels, but proba is for {count} classes. Say which column "
        "is which with classes=model.classes_."
    )


def _as_classes(classes: Any, count: int) -> NDArray[Any]:
    array = np.array(classes)
    if array.shape != (count,):
        raise ValueError(f"classes has {array.size} entries, but proba is for {count} classes.")
    if len(set(array.tolist())) < count:
        raise ValueError("classes names a class twice.")
    return array
