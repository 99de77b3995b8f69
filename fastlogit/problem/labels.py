"""Class labels of any type: their positions among the sorted classes, and which are predicted."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.exceptions import DataConversionWarning, warn
from fastlogit.problem.frames import as_array
from fastlogit.problem.label_matrix import LabelMatrix
from fastlogit.problem.series import factorize, is_missing, narrowed, unwrapped
from fastlogit.problem.vectors import check_finite, check_length
from fastlogit.runtime.extras import is_sparse


def as_target_array(y: Any, n_rows: int) -> NDArray[Any]:
    """y as a vector, or as a matrix with several columns."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    try:
        array = _plain(y)
    except ValueError:
        raise ValueError(
            "y has rows of different lengths. Give several labels as a matrix of 0 and 1."
        ) from None
    if isinstance(y, np.ma.MaskedArray):
        _check_present(~np.ma.getmaskarray(y).reshape(len(y), -1).any(axis=1), "y")
    if array.dtype.kind == "O" and array.size and all(isinstance(v, float) for v in array.flat):
        array = array.astype(np.float64)
    if array.ndim == 2 and array.shape[1] == 1:
        warn(
            "A column-vector y was passed when a 1d array was expected; it was flattened.",
            DataConversionWarning,
        )
        array = array[:, 0]
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        raise ValueError(f"y should be a 1d array or a matrix, but has the shape {array.shape}.")
    check_length("y", array, n_rows)
    return array


def as_target_matrix(y: Any, n_rows: int) -> Any:
    """`as_target_array`, except that a sparse matrix of several labels becomes a LabelMatrix."""
    if (is_sparse(y) or isinstance(y, LabelMatrix)) and (labels := LabelMatrix.of(y)) is not None:
        check_length("y", labels, n_rows)
        return labels
    return as_target_array(y, n_rows)


def encode_labels(labels: NDArray[Any], name: str = "y") -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the sorted classes, and each row's position among them."""
    if labels.dtype.kind in "OT":
        return _encode_objects(as_array(labels), name)
    if labels.dtype.kind in "mM":
        _check_present(~np.isnat(labels), name)
    if labels.dtype.kind == "c":
        raise ValueError("Complex data not supported: y must hold class labels.")
    if labels.dtype.kind == "f":
        check_finite(name, labels)
        if name == "y":
            _check_whole(labels)
    differs = labels != labels[0]
    other = differs.argmax()
    if other and (differs == (labels == labels[other])).all():  # two classes need no sorting
        if labels[0] < labels[other]:
            return labels.take([0, other]), differs.view(np.uint8)
        return labels.take([other, 0]), (~differs).view(np.uint8)
    classes = np.unique(labels)
    return classes, np.searchsorted(classes, labels)


def declared_order(y: Any, classes: list[Any]) -> list[Any]:
    """The classes in the order that a categorical y declares, or as they are if it has none."""
    if unwrapped(y)[1] != "ordered":
        return classes
    place = {label: k for k, label in enumerate(factorize(y)[0])}
    return sorted(classes, key=lambda label: place.get(label, len(place)))


def check_alike(label: Any, known: Any) -> None:
    """1 is not the class "1", and would only ever count as a mistake."""
    if isinstance(label, str) != isinstance(known, str):
        raise ValueError(f"y has labels like {label!r}, but the classes are like {known!r}.")


def decide(values: NDArray[Any], kind: str, threshold: Any) -> NDArray[np.intp]:
    """Each row's class, as an index; for several labels, a matrix of 0 and 1.

    `values` are probabilities or raw scores, and `threshold` is on the same scale.
    """
    if kind in ("multinomial", "ovr"):
        return values.argmax(axis=1)
    return ((values[:, -1] if kind == "binary" else values) > threshold).astype(np.intp)


def is_half(threshold: Any) -> bool:
    return not hasattr(threshold, "__len__") and bool(threshold == 0.5)


def check_threshold(n_classes: int, kind: str, threshold: Any = None) -> None:
    """Raise if a threshold would have no effect, or if there is not one for each label."""
    if kind in ("multinomial", "ovr") and n_classes > 2:
        raise ValueError(
            f"A threshold applies to two classes or to several labels, but there are {n_classes} "
            "classes, of which the likeliest is predicted."
        )
    if np.ndim(threshold) and kind != "multilabel":
        raise ValueError("Two classes share one threshold, so give a number.")
    if np.ndim(threshold) and len(threshold) != n_classes:
        raise ValueError(f"There are {n_classes} labels, but thresholds for {len(threshold)}.")


def place_of_positive(positive: Any, classes: NDArray[Any]) -> int:
    """Its position among the classes. None stands for the second."""
    labels = classes.tolist()
    if positive is not None and positive not in labels:
        shown = ", ".join(map(repr, labels[:8])) + ", ..." * (len(labels) > 8)
        raise ValueError(f"`positive` is {positive!r}, which is not one of the classes: {shown}.")
    return 1 if positive is None else labels.index(positive)


def _plain(y: Any) -> NDArray[Any]:
    if not isinstance(y, list | tuple):
        array = as_array(y.toarray() if hasattr(y, "toarray") else y)
        return (
            np.array(array.tolist())
            if array.ndim == 1 and array.size and np.ndim(array[0])
            else array
        )
    array = np.asarray(y)
    # NumPy spells a NaN or a number among strings as a string, and rounds huge integers.
    if array.ndim == 1 and array.dtype.kind in "Uf":
        wanted = str if array.dtype.kind == "U" else float | np.floating
        return array if all(issubclass(kind, wanted) for kind in set(map(type, y))) else as_array(y)
    return array


def _encode_objects(labels: NDArray[Any], name: str) -> tuple[NDArray[Any], NDArray[Any]]:
    cells = labels.tolist()
    try:
        distinct = set(cells)
        if any(map(is_missing, distinct)):
            _check_present(np.array([not is_missing(cell) for cell in cells]), name)
        ordered = sorted(distinct)
    except TypeError:
        kinds = sorted({type(cell).__name__ for cell in cells})
        raise ValueError(
            f"Unknown label type: {name}'s labels of type {kinds} cannot be sorted."
        ) from None
    plain = all(isinstance(label, int | float | np.number | np.bool_) for label in ordered)
    if plain and (numbers := narrowed(labels)) is not labels and numbers.dtype != object:
        return encode_labels(numbers, name)
    position = {label: k for k, label in enumerate(ordered)}
    codes = np.fromiter(map(position.__getitem__, cells), np.intp, len(cells))
    return np.fromiter(ordered, object, len(ordered)), codes


def _check_present(present: Any, name: str) -> None:
    if not present.all():
        raise ValueError(f"{name} contains NaN or a missing label in row {present.argmin()}.")


def _check_whole(labels: NDArray[Any]) -> None:
    fractional = labels != np.floor(labels)
    if fractional.any():
        row = fractional.argmax()
        raise ValueError(
            f"Unknown label type: continuous. y is {labels[row]} in row {row}, but must hold "
            "either class labels or probabilities from 0 to 1."
        )
