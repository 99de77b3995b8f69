"""Several labels for each row, given as a list of them, to and from a matrix of 0 and 1."""

from itertools import chain
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.problem.label_matrix import LabelMatrix
from fastlogit.problem.labels import encode_labels
from fastlogit.problem.series import as_list

_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)


class LabelLists(list[Any]):
    """Rows that are known to be lists of labels, even if they would also make a matrix."""


def nested_rows(y: Any) -> list[Any] | None:
    """The rows of a y that has a collection for each, but not the shape of a matrix."""
    if isinstance(y, LabelLists):
        return y
    if len(getattr(y, "shape", ())) > 1 or not hasattr(y, "__len__") or np.isscalar(y):
        return None
    head = as_list(y.slice(0, 1)) if hasattr(y, "slice") else y
    if not np.iterable(head) or not isinstance(next(iter(head), None), _COLLECTIONS):
        return None
    rows = as_list(y)
    for row, own in enumerate(rows):
        if not isinstance(own, _COLLECTIONS):
            raise ValueError(f"Row {row} has the label {own!r}, but others a list of labels.")
    return rows


def as_label_lists(y: Any, counts: bool = False) -> LabelLists | None:
    """Each row's labels, or None if y has one for each row or is a matrix.

    Lists of one length are a matrix if they hold only numbers from 0 to 1, or if a row repeats a
    number. With `counts`, so are any that hold numbers, and lists of one item are a column of
    labels, as scikit-learn has it.
    """
    rows = nested_rows(y)
    if rows is None or isinstance(rows, LabelLists):
        return rows
    if not isinstance(rows[0], set | frozenset) and len(set(map(len, rows))) == 1:
        cells, width = chain.from_iterable(rows), len(rows[0])
        if counts and (width == 1 or all(isinstance(cell, Real | np.bool_) for cell in cells)):
            return None
        if not counts and width > 1 and (all(map(_is_share, cells)) or _are_counts(rows)):
            return None
    return LabelLists(rows)


def _are_counts(rows: list[Any]) -> bool:
    """Whether they are numbers, of which some row repeats one, as no list of labels would."""
    numbers = all(isinstance(cell, Real) for cell in chain.from_iterable(rows))
    return numbers and any(len(set(row)) < len(row) for row in rows)


def _is_share(cell: Any) -> bool:
    return isinstance(cell, Real | np.bool_) and 0 <= float(cell) <= 1


def could_be_tags(y: Any) -> bool:
    """Whether lists that make a matrix of counts would also pass for lists of labels."""
    return (rows := nested_rows(y)) is not None and all(
        len(set(row)) == len(row) and all(isinstance(cell, Integral) for cell in row)
        for row in rows
    )


def as_column(y: Any) -> Any:
    """Python's lists of labels as a vector of sets, which stay labels however they are cut."""
    lists = as_label_lists(y, counts=True) if isinstance(y, list | tuple) else None
    return np.fromiter(map(frozenset, lists), object, len(lists)) if lists else y


def encode_lists(rows: list[Any]) -> tuple[NDArray[Any], LabelMatrix]:
    """The sorted labels, and a matrix of which rows have each."""
    flat = np.fromiter(chain.from_iterable(rows), object)
    if not len(flat):
        raise ValueError("No row has a label.")
    classes, columns = encode_labels(flat, "labels")
    if len(classes) == 1:
        raise ValueError(
            f"The only label is {classes.tolist()[0]!r}. Give the other rows a label of their own."
        )
    places = np.repeat(np.arange(len(rows)), list(map(len, rows)))
    return classes, LabelMatrix(places, columns, (len(rows), len(classes)))


def to_lists(matrix: NDArray[Any] | LabelMatrix, classes: NDArray[Any]) -> list[list[Any]]:
    rows: list[list[Any]] = [[] for _ in range(len(matrix))]
    places, columns = matrix.nonzero()
    for place, label in zip(places.tolist(), classes[columns].tolist(), strict=True):
        rows[place].append(label)
    return rows
