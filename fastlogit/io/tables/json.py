"""The rows of a JSON Lines file. A nested field is a column such as meta.body.

The first block's records give the names and types. Arrow parses the blocks that keep to those, and
Python's json module the others, in which a field's type may vary or an emoji be cut in half.
"""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.json

from fastlogit.exceptions import warn
from fastlogit.io.dialect import Dialect, name_key
from fastlogit.io.inputs import Input, LateKeys
from fastlogit.io.tables.json_records import JsonRecords, values_at
from fastlogit.io.tables.reader import (
    TableReader,
    arrow_file,
    as_numbers,
    leaves,
    strings,
    text_blocks,
)
from fastlogit.kernels.io.cells import count_lines

SAMPLE_BYTES = 1 << 16
_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
_DECODER = json.JSONDecoder()
_BLANKS, _SURROGATE = re.compile(r"\s*"), re.compile("[\ud800-\udfff]")


class JsonReader(TableReader):
    """Each line is an object. An array of objects, or indented ones, are read all at once.

    The keys of `examples` are columns too. With `may_start_again`, one that is missed raises
    LateKeys, so that the caller can gather such records and open the file with them.
    """

    def __init__(
        self,
        source: Input,
        given: Dialect,
        threads: bool,
        examples: Sequence[dict[str, Any]] = (),
        may_start_again: bool = False,
    ) -> None:
        self._complete, self._may_start_again = bool(examples), may_start_again
        if re.match(rb'\s*\{\s*"[^"]*"\s*:\s*\{\s*"0"\s*:', source.head):
            raise ValueError(
                f"{source.name} holds an object for each column, but one is needed for each row. "
                "In pandas, save it with orient='records'."
            )
        self._source, self._threads, self._blocks = source, threads, text_blocks(source)
        self._whole = bool(re.match(rb"\s*(\[\s*[]{]|\{[ \t]*[\r\n])", source.head))
        self._first = b"".join(self._blocks) if self._whole else next(self._blocks, b"")
        if source.skipped and not self._whole:
            self._first = self._without_bad(self._first, 0)[0]
        # A few records serve for the whole block, if Arrow finds no other key or type in it.
        end = None if self._whole else self._first.find(b"\n", SAMPLE_BYTES) + 1 or None
        self._records = list(self._decode(self._first[:end], 0))
        self._fields = _fields([*self._records, *examples])
        if end and self._by_arrow(self._first, list(self._fields), "error") is None:
            self._fields = _fields([*self._decode(self._first, 0), *examples])
        if not self._fields:
            bad = source.skipped and source.skipped.count
            raise ValueError(f"{source.name} {'has no good record' if bad else 'is empty'}.")
        super().__init__(source.name, list(self._fields), given)

    def find(self, wanted: str, optional: bool = False) -> str:
        if name_key(wanted) not in self._spellings:
            if optional:
                return wanted
            if self._may_start_again:
                raise LateKeys
        return super().find(wanted)

    def batches(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[pa.Table]:
        # Where a table's features are read, a key that starts late may be a feature too.
        watch = self.wants_every_column and not self._complete
        keys = {name: name for name in names if name in self._fields}  # as the file spells them
        awaited = {name_key(name): name for name in names if name not in keys}
        for block, lines in self._numbered_blocks():
            every = watch or awaited
            parsed, others = (self._fields, "error") if every else (keys.values(), "ignore")
            columns = None if self._whole else self._by_arrow(block, list(parsed), others)
            typed = columns or {}
            if columns is None:
                records = self._records
                if not self._whole:
                    block, records = self._without_bad(block, lines)
                fields = _fields(records) if every else {}
                for key in fields:
                    if name := awaited.pop(name_key(key), None):
                        keys[name] = key
                        self._adopt(key, fields[key])
                if watch and (late := [key for key in fields if key not in self._fields]):
                    if self._may_start_again:
                        raise LateKeys
                    warn(f"Keys that the first lines of {self.name} lack are not read: {late}.")
                columns = {key: _column(records, self._fields[key][0]) for key in keys.values()}
                n_rows = len(records)
            else:
                n_rows = len(next(iter(columns.values())))
            empty = pa.nulls(n_rows, pa.string())
            cells = {name: columns[keys[name]] if name in keys else empty for name in names}
            paths = {name: self._fields[key][0] for name, key in keys.items()}
            typed = {name: typed[key] for name, key in keys.items() if key in typed}
            outer = list(dict.fromkeys(path[0] for path, _ in self._fields.values()))
            self.records = JsonRecords(block, lines, outer, paths, typed)
            yield pa.table({name: _plain(cells[name], name in numeric) for name in names})
        if awaited:
            warn(f"No row of {self.name} has {list(awaited.values())}, so those cells are empty.")

    def examples(self) -> list[dict[str, Any]]:
        """Read the file for a few records that together have a value for every key."""
        found: dict[str, dict[str, Any]] = {}
        for block, lines in self._numbered_blocks():
            if not lines or self._by_arrow(block, list(self._fields), "error") is None:
                records = self._records if self._whole else list(self._decode(block, lines))
                for name, (path, _) in _fields(records).items():
                    if name not in found or values_at([found[name]], path) == [None]:
                        cells = enumerate(values_at(records, path))
                        found[name] = records[next((k for k, v in cells if v is not None), 0)]
                self._fields = _fields([*found.values(), *records])
        return list(found.values())

    def _adopt(self, key: str, field: tuple[tuple[str, ...], pa.DataType]) -> None:
        """Add a field, in place of any that holds it, such as a record that was null so far."""
        path = field[0]
        apart = {k: f for k, f in self._fields.items() if f[0][: len(path)] != path[: len(f[0])]}
        self._fields = apart | {key: field}

    def _numbered_blocks(self) -> Iterator[tuple[bytes, int]]:
        """Each block, and the number of lines before it."""
        block, lines = self._first, 0
        while block:
            yield block, lines
            lines += count_lines(block)
            block, self._first, self._records = next(self._blocks, b""), b"", []

    def _by_arrow(self, block: bytes, names: Sequence[str], others: str) -> dict[str, Any] | None:
        schema = pa.schema(_struct([self._fields[name] for name in names]))
        options = pyarrow.json.ParseOptions(schema, unexpected_field_behavior=others)
        with suppress(pa.ArrowInvalid):
            reading = pyarrow.json.ReadOptions(self._threads, len(block) // 4 + (1 << 16))
            table = pyarrow.json.read_json(arrow_file(block), reading, options)
            table.validate(full=True)  # the parser lets any bytes through as UTF-8
            return {name: column.combine_chunks() for name, column in leaves(table).items()}
        return None

    def _without_bad(self, block: bytes, lines: int) -> tuple[bytes, list[dict[str, Any]]]:
        """The block, with a blank line for each that is rejected, and its records."""
        try:
            return block, list(self._decode(block, lines))
        except ValueError:
            if not self._source.skipped:
                raise
        each, records = block.split(b"\n"), []
        for k, line in enumerate(each):
            try:
                records += list(self._decode(line, lines + k))
            except ValueError as error:
                self._source.reject(error)
                each[k] = b""
        return b"\n".join(each), records

    def _decode(self, block: bytes, lines: int) -> Iterator[dict[str, Any]]:
        text, decode, end = self._source.decode(block, lines), _DECODER.raw_decode, 0
        while (start := next(_BLANKS.finditer(text, end)).end()) < len(text):
            try:
                value, end = decode(text, start)
                records = value if self._whole and isinstance(value, list) else [value]
                fault = "" if all(type(r) is dict for r in records) else "is not a JSON object"
            except json.JSONDecodeError as error:
                start = error.pos if self._whole else start
                fault = f"is not valid JSON, at {text[error.pos : error.pos + 20]!r}"
            except (ValueError, RecursionError):
                fault = "has a number too long, or nesting too deep, to read"
            if fault:
                line = lines + text.count("\n", 0, start) + 1
                raise ValueError(f"Line {line} of {self._source.name} {fault}.")
            yield from records


def _fields(records: list[dict[str, Any]], above: tuple[str, ...] = ()) -> dict[str, Any]:
    """The path and Arrow type of each field, by its dotted name, in order of first appearance."""
    values: dict[str, list[Any]] = {}
    for record in records:
        for key, value in record.items():
            values.setdefault(key, []).append(value)
    fields: dict[str, Any] = {}
    for key, cells in values.items():
        path = (*above, key)
        inner = set(map(type, cells)) <= {dict, type(None)} and _fields(
            [*filter(None, cells)], path
        )
        fields |= inner or {".".join(path): (path, _type(cells))}
    return fields


def _type(values: list[Any]) -> pa.DataType:
    """A string, unless the values that are not null agree on something else."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {list}:
        return pa.list_(_type([item for value in values for item in value or ()]))
    if kinds == {int, float}:
        return pa.float64()
    return _TYPES.get(kinds.pop(), pa.string()) if len(kinds) == 1 else pa.string()


def _struct(fields: list[tuple[tuple[str, ...], pa.DataType]]) -> pa.StructType:
    inner: dict[str, list[Any]] = {}
    for path, kind in fields:
        inner.setdefault(path[0], []).append((path[1:], kind))
    return pa.struct({key: _struct(f) if f[0][0] else f[0][1] for key, f in inner.items()})


def _column(records: list[dict[str, Any]], path: tuple[str, ...]) -> pa.Array:
    values = values_at(records, path)
    if pa.types.is_list(kind := _type(values)):
        with suppress(pa.ArrowException, OverflowError, UnicodeError):
            return pa.array(values, kind)
    texts = (
        v if v is None or type(v) is str else json.dumps(v, ensure_ascii=False) for v in values
    )
    return strings([text and _SURROGATE.sub("\ufffd", text) for text in texts])


def _plain(column: pa.Array, numeric: bool) -> pa.Array:
    """As a CSV would give it, so that a cell does not depend on the others of its block."""
    if pa.types.is_list(column.type):
        return column
    if numeric and column.type in (pa.int64(), pa.float64()):
        return column.cast(pa.float64(), safe=False)
    if column.type != pa.string():  # any cast loads pyarrow.compute
        column = column.cast(pa.string())
    return as_numbers(column) if numeric else column
