"""The type of Arrow that holds all of a column's values exactly, found a batch at a time."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import pyarrow as pa

from fastlogit.io.spelling import Number, as_json, as_utf8

MOST_FIELDS = 1000  # objects with more keys among them are maps, and would be mostly nulls
_WHOLE = [  # each type of integers, and the first and last that it holds
    (pa.int64(), -(2**63), 2**63 - 1),
    (pa.uint64(), 0, 2**64 - 1),
    (pa.decimal128(38, 0), 1 - 10**38, 10**38 - 1),
]


class Shape:
    """Values that no one type holds, such as numbers among strings, become their JSON text."""

    def __init__(self) -> None:
        self._kinds: set[type] = set()
        self._least = self._most = 0  # of the integers
        self._inner: dict[str | None, Shape] = {}  # of each key; None for the items of lists

    def add(self, values: Iterable[Any]) -> None:
        inner: dict[str | None, list[Any]] = {}
        for value in values:
            kind = type(value)
            self._kinds.add(kind)
            if kind is int:
                self._least, self._most = min(self._least, value), max(self._most, value)
            elif kind is list:
                inner.setdefault(None, []).extend(value)
            elif kind is dict:
                for key, item in value.items():
                    inner.setdefault(key, []).append(item)
        for key, items in inner.items():
            if len(self._inner) <= MOST_FIELDS:
                self._inner.setdefault(key, Shape()).add(items)

    @property
    def type(self) -> pa.DataType:
        return pa.string() if self._own is None else self._own

    @property
    def has_json(self) -> bool:
        return self._own is None or any(shape.has_json for shape in self._inner.values())

    def fitted(self, value: Any) -> Any:
        """The value as Arrow takes it for `type`."""
        if value is None:
            return None
        if self._own is None:
            return as_utf8(as_json(value))
        if type(value) is str:
            return as_utf8(value)
        if type(value) is list:
            return list(map(self._inner[None].fitted, value))
        if type(value) is dict:
            return tuple(shape.fitted(value.get(key)) for key, shape in self._inner.items())
        return float(value) if type(value) is Number else value

    @cached_property
    def _own(self) -> pa.DataType | None:
        kinds = {float if kind is Number else kind for kind in self._kinds} - {type(None)}
        if kinds == {int}:
            return next((k for k, a, b in _WHOLE if a <= self._least and self._most <= b), None)
        if kinds in ({float}, {int, float}):
            return pa.float64() if max(-self._least, self._most) <= 2**53 else None
        if kinds == {list}:
            return pa.list_(self._inner[None].type)
        if kinds == {dict} and 0 < len(self._inner) <= MOST_FIELDS:  # Parquet has no empty record
            return pa.struct([(as_utf8(str(k)), shape.type) for k, shape in self._inner.items()])
        plain = {(): pa.null(), (str,): pa.string(), (bool,): pa.bool_()}
        return plain.get(tuple(kinds))
