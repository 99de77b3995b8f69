"""The records of a block of JSON that is known to be valid."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from fastlogit.io.records import Column, Records, Style
from fastlogit.io.spelling import Number

_BETWEEN, _BREAK = re.compile(r"[\s\[\],]*"), re.compile(r"\n\s*")
_DECODER = json.JSONDecoder(parse_float=Number)


class JsonRecords(Records):
    """`paths` and `parsed` have the keys to each column that was read, and Arrow's typed cells."""

    style = Style("jsonl")

    def __init__(
        self,
        block: bytes,
        lines_before: int,
        n_rows: int,
        keys: list[str],
        paths: dict[str, tuple[str, ...]],
        parsed: dict[str, Column],
    ) -> None:
        self.block, self._lines_before, self._n_rows = block, lines_before, n_rows
        self._keys, self._paths, self._parsed = keys, paths, parsed

    @property
    def names(self) -> list[str]:
        """The keys that the file's first records have."""
        return self._keys

    @cached_property
    def raw(self) -> list[bytes]:  # type: ignore[override]
        lines = list(filter(None, map(bytes.strip, io.BytesIO(self.block))))
        # No record can go on with { after }, so each such line has one at least.
        if len(lines) == self._n_rows and {(s[0], s[-1]) for s in lines} == {(ord("{"), ord("}"))}:
            return lines
        return [_BREAK.sub(" ", text).encode() for _, text, _ in self._objects()]

    @cached_property
    def lines(self) -> Sequence[int]:  # type: ignore[override]
        return [line for _, _, line in self._objects()]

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
        return [record for record, _, _ in self._objects()]

    def _objects(self) -> Iterator[tuple[dict[str, Any], str, int]]:
        """Each with its text and its line, whether it has a line, many lines, or is in an array."""
        text, line, last, end = self.block.decode(), self._lines_before + 1, 0, 0
        while (start := next(_BETWEEN.finditer(text, end)).end()) < len(text):
            record, end = _DECODER.raw_decode(text, start)
            line, last = line + text.count("\n", last, start), start
            yield record, text[start:end], line


def values_at(records: list[dict[str, Any]], path: tuple[str, ...]) -> list[Any]:
    values: list[Any] = records
    for key in path:
        values = [value.get(key) if type(value) is dict else None for value in values]
    return values
