"""Labels as a file spells them, turned into one name for each class."""

import ast
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.exceptions import warn
from fastlogit.files.description import class_name, refuse
from fastlogit.problem.label_lists import LabelLists
from fastlogit.tables.cells import level_name, warn_of_lookalikes

Cell = str | float | tuple[Any, ...] | None
Codes = NDArray[np.int32]

MANY_CLASSES = 1000  # fewer can be fitted at little cost, even with one row each
ONE_THRESHOLD = "names labels only if a row may have several"
ROWS_FOR_A_SLIP = 50  # among fewer, a label that occurs once is no surprise

_SPREADSHEET_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!"}
_NOT_LABELS = {"", "nan", "inf", "infinity", "-inf", "null", *_SPREADSHEET_ERRORS}
_DOUBTFUL = frozenset(["na", "n/a", "?", "\\n", "."])  # no label among numbers; else maybe a class
_ITEM = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d++"""
_PRINTED_LIST = re.compile(rf"\[\s*+(?:(?:{_ITEM})[\s,]*+)++\]")  # as pandas writes one in CSV
_DIGITS = re.compile(r"[+-]?\d+(\.0*)?")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_PLUS = re.compile(r"^\+(?=[\d.]+$)")


class Labels:
    """1, 1.0 and +1 are one class, which keeps its first spelling; 007 and 7 are two.

    A `known` class may also be spelt in another case, or as true for 1, if that fits no other.
    `several` is whether each row has a list of labels. None stays until some row shows a list.
    """

    def __init__(self, known: Iterable[Any] = (), several: bool | None = None) -> None:
        self.several = several
        self.counts: Counter[Any] = Counter()
        self._classes = {_key(label): label for label in known}
        self.known = frozenset(self._classes)
        self._example = next(iter(self._classes.values()), None)
        loose = Counter(map(_loose, self._classes))
        self._known = {_loose(k): c for k, c in self._classes.items() if loose[_loose(k)] == 1}
        self._codes: dict[tuple[Any, ...], int] = {}  # of each distinct list of labels
        self._unlabelled = ""  # the place of the first row without a label

    def read(self, cells: Sequence[Cell], place: Callable[[int], str]) -> Codes:
        """A code for each cell, which `decode` turns into its label or labels."""
        counts, codes = Counter(cells), {}
        for cell, labels in {cell: self._list(cell) for cell in counts}.items():
            if len(labels) > 1 or cell == "[]":
                if self.several is False:
                    raise ValueError(
                        f"There is a list of {len(labels)} labels in {place(cells.index(cell))}, "
                        "but the model has one for each row."
                    )
                self.several = True
            elif labels and self._is_doubtful(labels[0]):
                others = (key for key in self._classes if not self._is_doubtful(key))
                if all(_DIGITS.fullmatch(_loose(key)) for key in others):
                    labels = ()
                elif labels[0] not in self.counts:
                    warn(
                        f"The label {labels[0]!r} in {place(cells.index(cell))} is taken as a "
                        "class. If it means that there is none, remove such rows."
                    )
            if not labels and not self._unlabelled:
                self._unlabelled = place(cells.index(cell))
            self.counts.update(dict.fromkeys(labels, counts[cell]))
            codes[cell] = self._codes.setdefault(labels, len(self._codes))
        return np.fromiter(map(codes.__getitem__, cells), np.int32, len(cells))

    def decode(self, codes: Codes) -> Any:
        """The rows' labels as a model takes them: a vector, or a tuple for each row."""
        lists = list(self._codes)
        if self.several:
            return LabelLists(map(lists.__getitem__, codes.tolist()))
        if self._unlabelled:
            raise ValueError(f"There is no label in {self._unlabelled}. Give it one, or remove it.")
        labels = [label for (label,) in lists]
        return np.array(labels, object if isinstance(labels[0], str) else None)[codes]

    def class_of(self, spelling: Any) -> Any:
        """The class that a cell or an option means, in the type of the known ones."""
        key = _key(spelling)
        if key not in self._classes:
            known = self._known.get(_loose(key))
            self._classes[key] = self._like_known(_tidy(spelling)) if known is None else known
        return self._classes[key]

    def settle_type(self) -> None:
        """Once every label has been read: if all spell integers, make them integers."""
        if are_integers(self.counts):
            self.counts = Counter({int(label): n for label, n in self.counts.items()})
            self._classes = {_key(label): label for label in self.counts}
            self._codes = {tuple(map(int, labels)): k for labels, k in self._codes.items()}

    def check_are_classes(self, n_rows: int) -> None:
        if not self.several and len(self.counts) > max(n_rows / 2, MANY_CLASSES):
            raise ValueError(
                f"There are {len(self.counts):,} different labels in {n_rows:,} rows, so they are "
                "measurements or identifiers rather than classes."
            )

    def warn_of_slips(self) -> None:
        warn_of_lookalikes(map(str, self.counts), "There are the labels")
        lone = [label for label, count in self.counts.items() if count == 1]
        if lone and self.counts.total() >= ROWS_FOR_A_SLIP and not self.several:
            others = f", as do {len(lone) - 1:,} more" * (len(lone) > 1)
            warn(f"The label {class_name(lone[0])[:40]!r} occurs in only one row{others}.")

    def _list(self, cell: Cell) -> tuple[Any, ...]:
        items = cell if isinstance(cell, tuple) else _as_list(cell)
        present = (item for item in items if item is not None)
        spelt = (item for item in present if str(item).strip().lower() not in _NOT_LABELS)
        return tuple(dict.fromkeys(map(self.class_of, spelt)))

    def _like_known(self, label: Any) -> Any:
        """A new class must be able to be sorted among a model's own."""
        if self._example is None or self._is_doubtful(label):
            return label
        if isinstance(self._example, str):
            return class_name(label)
        if type(self._example) in (int, float) and _DIGITS.fullmatch(str(label)):
            return int(_key(label))
        raise ValueError(f"The label {label!r} cannot join classes such as {self._example!r}.")

    def _is_doubtful(self, label: Any) -> bool:
        name = str(label).lower()
        return name in _DOUBTFUL and name not in self._known


def class_called(name: Any, classes: NDArray[Any], option: str) -> Any:
    """The class that an option means, which may be spelt as a file's cell may; None for None."""
    if name is None:
        return None
    spelt = dict(zip(map(class_name, classes.tolist()), classes.tolist(), strict=True))
    if (found := Labels(spelt).class_of(class_name(name))) not in spelt:
        raise ValueError(f"`{option}` names {name!r}, but the classes are {some(list(spelt))}.")
    return spelt[found]


def thresholds_by_label(
    named: Mapping[Any, float], classes: NDArray[Any], several: bool, others: Any
) -> NDArray[Any]:
    """One for each of the classes, of which those that are not named have `others`."""
    refuse(["threshold"] * (not several), ONE_THRESHOLD)
    thresholds, labels = np.full(len(classes), others), classes.tolist()
    for name, value in named.items():
        thresholds[labels.index(class_called(name, classes, "threshold"))] = value
    return thresholds


def some(names: list[str]) -> str:
    return ", ".join(map(repr, names[:8])) + ", ..." * (len(names) > 8)


def are_integers(labels: Iterable[Any]) -> bool:
    return all(_INTEGER.fullmatch(class_name(label)) for label in labels)


def _as_list(cell: str | float | None) -> list[Any]:
    if isinstance(cell, str) and cell.startswith("["):
        with suppress(ValueError, RecursionError):
            return [None if item is None else str(item) for item in json.loads(cell)]
        if _PRINTED_LIST.fullmatch(cell):  # unlike the interval [0, 5)
            with suppress(ValueError, SyntaxError):
                return [str(ast.literal_eval(item)) for item in re.findall(_ITEM, cell)]
    return [cell]


def _tidy(label: Any) -> Any:
    # With its sign, +1 would sort before -1 and so be the negative class.
    return _PLUS.sub("", label.strip()) if isinstance(label, str) else label


def _key(label: Any) -> str:
    return level_name(_tidy(label))


def _loose(key: str) -> str:
    key = re.sub(r"^(-?\d+),00?$", r"\1", key.casefold().rstrip(",;"))
    return {"true": "1", "false": "0"}.get(key, key)
