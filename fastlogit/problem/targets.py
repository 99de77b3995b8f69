"""y in each of its forms, with the weights and offsets of the rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.exceptions import warn
from fastlogit.problem.label_lists import as_label_lists, could_be_tags, encode_lists
from fastlogit.problem.label_matrix import LabelMatrix
from fastlogit.problem.labels import as_target_matrix, encode_labels
from fastlogit.problem.vectors import as_offsets, as_weights, check_finite, check_length
from fastlogit.runtime.memory import zeros
from fastlogit.runtime.types import Floats, Indices

ClassWeight = Mapping[Any, float] | str | None
NO_AND_YES = np.array([0, 1])


@dataclass
class Targets:
    """`values` is a class index for each row, or a matrix with a column for each class: its
    probabilities or, if `multilabel`, a LabelMatrix."""

    classes: NDArray[Any]
    values: Any
    weights: Floats | None = None  # None for all ones
    offsets: Floats | None = None  # a column for each score
    multilabel: bool = False
    listed: bool = False  # y had a list of labels for each row
    separate: bool = False  # each class has a two-class model of its own
    label_weight: ClassWeight = None  # the class weights within each separate model

    @property
    def n_scores(self) -> int:
        return 1 if len(self.classes) == 2 and not self.multilabel else len(self.classes)

    @property
    def kind(self) -> str:
        if self.separate:
            return "multilabel" if self.multilabel else "ovr"
        return "binary" if self.n_scores == 1 else "multinomial"

    @property
    def one_hot(self) -> bool:
        """Whether y was a matrix of several labels, yet gives each row exactly one."""
        if not self.multilabel or self.listed:
            return False
        return bool((np.bincount(self.values.rows, minlength=len(self.values)) == 1).all())

    @property
    def counted(self) -> bool:
        """Whether y held counts or probabilities, not labels."""
        return self.values.ndim == 2 and not self.multilabel

    @property
    def n_models(self) -> int:
        return len(self.classes) if self.separate else 1

    def model(self, k: int) -> "Targets":
        """The targets of the k-th of `n_models`."""
        return self.against_the_rest(k).weighted(self.label_weight) if self.separate else self

    def against_the_rest(self, k: int) -> "Targets":
        if self.values.ndim == 1:
            values = (self.values == k).view(np.uint8)
        elif self.multilabel:
            values = self.values.column(k)
        else:
            values = np.column_stack([1 - self.values[:, k], self.values[:, k]])
        offsets = None if self.offsets is None else self.offsets[:, k : k + 1].copy()
        return Targets(NO_AND_YES, values, self.weights, offsets)

    def among(self, kept: NDArray[np.bool_]) -> "Targets":
        """A softmax's targets without some classes, which must have no weight."""
        offsets = None if self.offsets is None else np.ascontiguousarray(self.offsets[:, kept])
        if offsets is not None and kept.sum() == 2:
            offsets = np.diff(offsets)
        if self.values.ndim == 1:
            values = np.maximum(np.cumsum(kept) - 1, 0)[self.values]
        else:
            values = self.values[:, kept]
        return replace(self, classes=self.classes[kept], values=values, offsets=offsets)

    def only(self, rows: Indices) -> "Targets":
        """These targets with no weight on other rows. A row that is listed twice counts twice."""
        return replace(self, weights=weights_only_on(rows, len(self.values), self.weights))

    def weights_at(self, rows: Indices) -> Floats:
        """Some rows' weights, which are 1 if none were given."""
        return np.ones(len(rows)) if self.weights is None else self.weights[rows]

    def learnable_from(self, rows: Indices, class_weight: ClassWeight) -> NDArray[np.bool_]:
        """`learnable`, for a fold that trains on these rows."""
        return self.only(rows).weighted(class_weight).learnable()

    def probabilities(self, rows: Indices | None = None) -> Floats:
        """The target of each score, for some rows or for all."""
        values = self.values if rows is None else self.values[rows]
        if values.ndim == 2:
            return np.ascontiguousarray(values[:, -self.n_scores :], np.float64)
        if self.n_scores == 1:
            return values.astype(np.float64)[:, None]
        out = zeros((len(values), self.n_scores))
        out[np.arange(len(values)), values] = 1
        return out

    def totals(self) -> Floats:
        """The weight of each class."""
        if self.multilabel:
            return self.values.totals(self.weights)
        if self.values.ndim == 1:
            return np.bincount(self.values, self.weights, len(self.classes)).astype(np.float64)
        weights = np.ones(len(self.values)) if self.weights is None else self.weights
        totals: Floats = np.einsum("i,ik->k", weights, self.values)
        return totals

    def counts(self) -> Floats:
        """How many of the rows that have weight have each class."""
        return replace(
            self, weights=None if self.weights is None else np.sign(self.weights)
        ).totals()

    def absences(self) -> Floats:
        """How many of the rows that have weight lack each of several labels."""
        counted = np.ones(len(self.values)) if self.weights is None else np.sign(self.weights)
        return counted.sum() - self.values.totals(counted)

    def learnable(self) -> NDArray[np.bool_]:
        """Whether each class or label has weight both on rows that have it and on rows that don't.

        The others have no optimum: their probabilities tend to 0 or to 1.
        """
        if self.weights is None and self.values.ndim == 1:  # the classes came from these rows
            return np.ones(len(self.classes), bool)
        present = self.totals() > 0
        return present & (self.absences() > 0 if self.multilabel else present.sum() > 1)

    def check_classes(self) -> NDArray[np.bool_]:
        """`learnable`, or an error if nothing is."""
        if (learnable := self.learnable()).any():
            return learnable
        if self.multilabel:
            raise ValueError(
                "Every row with a weight above zero has the same labels, so nothing can be learnt."
            )
        label = self.classes.tolist()[self.totals().argmin()]
        raise ValueError(
            f"No row with a weight above zero has class {label!r}; at least two classes need one."
        )

    def weighted(self, class_weight: ClassWeight) -> "Targets":
        if class_weight is None:
            return self
        if self.multilabel or (self.separate and isinstance(class_weight, str)):
            return replace(self, label_weight=class_weight)
        return self.scaled(self.class_factors(class_weight))

    def class_factors(self, class_weight: ClassWeight) -> Floats:
        """Each class's factor. Several labels have two rows: for lacking and for having each."""
        totals = self.totals()
        if not self.multilabel:
            return _class_factors(class_weight, self.classes.tolist(), totals)
        whole = len(self.values) if self.weights is None else self.weights.sum()
        pairs = np.column_stack([np.maximum(whole - totals, 0), totals])
        return np.transpose([_class_factors(class_weight, [0, 1], pair) for pair in pairs])

    def scaled(self, factors: Floats) -> "Targets":
        """These targets with each class's weight times its factor."""
        if self.values.ndim == 1:
            values, weights = self.values, factors[self.values]
        else:
            weights = (self.values * factors).sum(axis=1)
            values = self.values * factors / np.where(weights > 0, weights, 1)[:, None]
        return replace(self, values=values, weights=product_of(weights, self.weights))


def as_targets(
    y: Any, n_rows: int, sample_weight: Any, offset: Any, trials: Any, one_versus_rest: bool
) -> Targets:
    targets = read_targets(y, n_rows, sample_weight, offset, trials, one_versus_rest)
    targets.check_classes()
    return targets


def read_targets(
    y: Any, n_rows: int, sample_weight: Any, offset: Any, trials: Any, one_versus_rest: bool
) -> Targets:
    """`as_targets` for some of the rows, in which one class may have all the weight."""
    lists = as_label_lists(y, counts=True) if trials is None else None
    array = np.empty(0) if lists else as_target_matrix(y, n_rows)
    if lists:
        check_length("y", lists, n_rows)
        targets = Targets(*encode_lists(lists), multilabel=True, listed=True)
    elif trials is not None:
        targets = from_successes(array, as_weights(trials, n_rows, "trials"))
    elif array.ndim == 2:
        targets = _from_matrix(array)
        if targets.counted and could_be_tags(y):
            warn(
                "y has a list of as many integers for each row, so they are read as a count for "
                "each class. If they are labels, pass [set(row) for row in y]. If they are "
                "counts, pass an array of the shape (rows, classes)."
            )
    elif array.dtype.kind == "f" and _are_probabilities(array):
        targets = from_successes(array, None)
    else:
        targets = Targets(*encode_labels(array))
    if len(targets.classes) == 1:
        label = targets.classes.tolist()[0]
        raise ValueError(f"y has only one class, {label!r}; at least two are needed.")
    targets.separate = targets.multilabel or (one_versus_rest and len(targets.classes) > 2)
    targets.weights = product_of(targets.weights, as_weights(sample_weight, n_rows))
    targets.offsets = as_offsets(offset, n_rows, targets.n_scores, targets.separate)
    return targets


def weights_only_on(rows: Indices, n_rows: int, weights: Floats | None) -> Floats | None:
    """The weight of every row, times how often it is listed in `rows`."""
    return product_of(np.bincount(rows, minlength=n_rows).astype(np.float64), weights)


def product_of(first: Floats | None, second: Floats | None) -> Floats | None:
    if first is None or second is None:
        return second if first is None else first
    with np.errstate(over="ignore"):
        product = first * second
    check_finite("The product of the weights", product)
    return product


def _are_probabilities(y: NDArray[Any]) -> bool:
    return bool(y.min() >= 0 and y.max() <= 1 and ((y > 0) & (y < 1)).any())


def _as_numbers(array: NDArray[Any], what: str) -> NDArray[Any]:
    try:
        numbers = (
            array
            if array.dtype.kind in "biuf"
            else array.astype(np.float64, casting="unsafe" if array.dtype.kind == "O" else "safe")
        )
    except (TypeError, ValueError):
        raise ValueError(f"Unknown label type: y must hold numbers when it is {what}.") from None
    check_finite("y", numbers)
    if numbers.min() < 0:
        row = np.unravel_index(numbers.argmin(), numbers.shape)[0]
        raise ValueError(f"y is negative in row {row}, which it cannot be when it is {what}.")
    return numbers


def from_successes(array: NDArray[Any], trials: Floats | None) -> Targets:
    if array.ndim != 1:
        raise ValueError("With trials, y must be a vector: each row's number of successes.")
    successes = _as_numbers(array, "a count of successes").astype(np.float64)
    failures = (1 if trials is None else trials) - successes
    if failures.min() < 0:
        raise ValueError(f"y has more successes than trials in row {(failures < 0).argmax()}.")
    return _from_counts(np.column_stack([failures, successes]))


def _from_matrix(array: Any) -> Targets:
    if not isinstance(array, LabelMatrix):
        array = _as_numbers(array, "a matrix of labels, counts or probabilities")
    if (labels := LabelMatrix.of(array)) is None:
        return _from_counts(array.astype(np.float64))
    return Targets(np.arange(array.shape[1]), labels, multilabel=True)


def _from_counts(counts: Floats) -> Targets:
    """A row of counts is that many rows, one of each class counted."""
    totals = counts.sum(axis=1)
    shares = np.full(counts.shape, 1 / counts.shape[1])
    np.divide(counts, totals[:, None], shares, where=totals[:, None] > 0)
    return Targets(np.arange(counts.shape[1]), shares, totals)


def _class_factors(class_weight: ClassWeight, labels: list[Any], totals: Floats) -> Floats:
    if isinstance(class_weight, str) and class_weight == "balanced":
        mean = totals.sum() / np.count_nonzero(totals)
        return np.divide(mean, totals, np.zeros(len(totals)), where=totals > 0)
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}.")
    unknown = [label for label in class_weight if label not in labels]
    # A spare key is harmless (a fold may lack that class), unless it is a misspelt class.
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(f"class_weight names {unknown}, but the classes are {labels}.")
    factors = np.array([class_weight.get(label, 1) for label in labels], np.float64)
    for label, factor in zip(labels, factors, strict=True):
        if not 0 <= factor < np.inf:
            raise ValueError(
                f"class_weight for class {label!r} is {factor}, but must be finite and 0 or more."
            )
    return factors
