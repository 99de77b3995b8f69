"""Labels and weights, as the target probabilities and costs of the rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from fastlogit.exceptions import DataConversionWarning, warn
from fastlogit.runtime.types import Floats

ClassWeight = Mapping[Any, float] | str | None


@dataclass
class Targets:
    classes: NDArray[Any]
    probabilities: Floats  # of classes[1], in one column
    weights: Floats | None  # the sample weights times the class weights; None for all ones


def as_targets(y: Any, n_rows: int, sample_weight: Any, class_weight: ClassWeight) -> Targets:
    classes, codes = encode_labels(as_labels(y, n_rows))
    if len(classes) == 1:
        raise ValueError(f"y has only one class, {classes.tolist()[0]!r}; at least two are needed.")
    if len(classes) > 2:
        raise ValueError(f"Only binary classification is supported; y has {len(classes)} classes.")
    weights = as_weights(sample_weight, n_rows)
    if weights is not None:
        _check_classes_have_weight(classes, np.bincount(codes, weights), "sample weights")
    if class_weight is not None:
        factors = _class_factors(class_weight, classes, np.bincount(codes, weights))
        _check_classes_have_weight(classes, factors, "class weights")
        weights = factors[codes] if weights is None else factors[codes] * weights
    return Targets(classes, codes.astype(np.float64)[:, None], weights)


def as_labels(y: Any, n_rows: int) -> NDArray[Any]:
    """y as a vector with a label for each row."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    if sp.issparse(y):
        raise ValueError("y must be a dense vector of labels, not a sparse matrix.")
    labels = np.asarray(y)
    if labels.dtype.kind == "U" and isinstance(y, list | tuple):
        # NumPy would spell a NaN among strings as "nan", and make it a class.
        _check_present(np.array([label == label for label in y]))
    if labels.ndim == 2 and labels.shape[1] == 1:
        warn(
            "A column-vector y was passed when a 1d array was expected; it was flattened.",
            DataConversionWarning,
        )
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(f"y should be a 1d array of labels, but has the shape {labels.shape}.")
    check_length("y", labels, n_rows)
    return labels


def check_length(name: str, array: NDArray[Any], n_rows: int) -> None:
    if len(array) != n_rows:
        raise ValueError(
            f"Inconsistent numbers of samples: X has {n_rows} rows, but {name} has {len(array)}."
        )


def encode_labels(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the sorted classes, and each row's position among them."""
    if labels.dtype.kind == "O":
        return _encode_objects(labels)
    if labels.dtype.kind == "c":
        raise ValueError("Complex data not supported: y must hold class labels.")
    if labels.dtype.kind == "f":
        check_finite("y", labels)
        _check_whole(labels)
    differs = labels != labels[0]
    classes = np.sort(labels[[0, differs.argmax()]])
    if np.count_nonzero(labels == labels[differs.argmax()]) == np.count_nonzero(differs):
        return classes, (differs if classes[0] == labels[0] else ~differs).view(np.uint8)
    classes = np.unique(labels)
    return classes, np.searchsorted(classes, labels)


def _encode_objects(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    cells = labels.tolist()
    try:
        distinct = set(cells)
        if any(map(_is_missing, distinct)):
            _check_present(np.array([not _is_missing(cell) for cell in cells]))
        ordered = sorted(distinct)
    except TypeError:
        kinds = sorted({type(cell).__name__ for cell in cells})
        raise ValueError(f"Unknown label type: y's labels of type {kinds} cannot be sorted.") from None
    if all(isinstance(label, int | float | np.number | np.bool_) for label in ordered):
        return encode_labels(np.array(cells))
    position = {label: k for k, label in enumerate(ordered)}
    codes = np.fromiter(map(position.__getitem__, cells), np.intp, len(cells))
    return np.fromiter(ordered, object, len(ordered)), codes


def _is_missing(label: Any) -> bool:
    # pandas.NA compares as itself, and NaN as unequal.
    same = label == label
    return label is None or not (same is True or same is np.True_)


def _check_present(present: NDArray[np.bool_]) -> None:
    if not present.all():
        raise ValueError(f"y contains NaN or a missing label in row {present.argmin()}.")


def _check_whole(labels: NDArray[Any]) -> None:
    fractional = labels != np.floor(labels)
    if fractional.any():
        row = fractional.argmax()
        raise ValueError(
            f"Unknown label type: continuous. y is {labels[row]} in row {row}, not a class label."
        )


def check_finite(name: str, array: NDArray[Any]) -> None:
    finite = np.isfinite(array)
    if not finite.all():
        place = np.unravel_index(finite.argmin(), array.shape)
        what = "NaN" if np.isnan(array[place]) else "infinity"
        raise ValueError(f"{name} contains {what} in row {place[0]}.")


def as_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.ndim != 1:
        raise ValueError(f"sample_weight must be 1D, but has the shape {weights.shape}.")
    check_length("sample_weight", weights, n_rows)
    check_finite("sample_weight", weights)
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative in row {(weights < 0).argmax()}.")
    if weights.max() == 0:
        raise ValueError("sample_weight is zero in every row; at least one must be non-zero.")
    return weights


def _class_factors(class_weight: ClassWeight, classes: NDArray[Any], totals: NDArray[Any]) -> Floats:
    if isinstance(class_weight, str) and class_weight == "balanced":
        return np.asarray(totals.mean() / totals, np.float64)
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}.")
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    # A spare key is harmless (a fold may lack that class), unless it is a misspelt class.
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(f"class_weight names {unknown}, but the classes are {labels}.")
    factors = np.array([class_weight.get(label, 1) for label in labels], np.float64)
    for label, factor in zip(labels, factors, strict=True):
        if not 0 <= factor < np.inf:
            raise ValueError(f"class_weight for {label!r} is {factor}; it must be finite and not negative.")
    return factors


def _check_classes_have_weight(classes: NDArray[Any], totals: NDArray[Any], source: str) -> None:
    if not totals.all():
        label = classes.tolist()[totals.argmin()]
        raise ValueError(f"The {source} of class {label!r} are all zero; each class needs weight.")
