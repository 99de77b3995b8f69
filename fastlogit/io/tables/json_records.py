"""The records of a block of JSON that is known to be valid."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from fastlogit.io.records import Column, Records, Style
from fastlogit.io.spelling import Number

_BETWEEN = re.compile(r"[\s\[\],]*")
_DECODER = json.JSONDecoder(parse_float=Number)


class JsonRecords(Records):
    """`paths` and `parsed` have the keys to each column that was read, and Arrow's typed cells."""

    style = Style("jsonl")

    def __init__(
        self,
        block: bytes,
        lines_before: int,
        keys: list[str],
        paths: dict[str, tuple[str, ...]],
        parsed: dict[str, Column],
    ) -> None:
        self.block, self._lines_before = block, lines_before
        self._keys, self._paths, self._parsed = keys, paths, parsed

    @property
    def names(self) -> list[str]:
        """The keys that the file's first records have."""
        return self._keys

    @cached_property
    def lines(self) -> Sequence[int]:  # type: ignore[override]
        return [line for _, line in self._objects()]

    @cached_property
    def columns(self) -> dict[str, Column]:  # type: ignore[override]
        keys = {key: None for record in self._records for key in record}
        return {key: values_at(self._records, (key,)) for key in keys}

    def exact(self, name: str, cells: Column) -> Column:
        if name in self._parsed and self._parsed[name].type in ("string", "int64", "bool"):
            return self._parsed[name].to_pylist()
        return values_at(self._records, self._paths[name]) if name in self._paths else cells

    @cached_property
    def _records(self) -> list[dict[str, Any]]:
        return [record for record, _ in self._objects()]

    def _objects(self) -> Iterator[tuple[dict[str, Any], int]]:
        """Each with its first line, whether it has one line, many lines, or is in an array."""
        text, line, last, end = self.block.decode(), self._lines_before + 1, 0, 0
        while (start := next(_BETWEEN.finditer(text, end)).end()) < len(text):
            record, end = _DECODER.raw_decode(text, start)
            line, last = line + text.count("\n", last, start), start
            yield record, line


def values_at(records: list[dict[str, Any]], path: tuple[str, ...]) -> list[Any]:
    values: list[Any] = records
    for key in path:
        values = [value.get(key) if type(value) is dict else None for value in values]
    return values
