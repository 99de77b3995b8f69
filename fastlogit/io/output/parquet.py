"""Rows as Parquet, in which Arrow's columns keep their types and JSON's values get theirs."""

from collections.abc import Iterable
from itertools import chain
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from fastlogit.exceptions import warn
from fastlogit.io.output.rows import Part, free_titles
from fastlogit.io.output.settling import settled
from fastlogit.io.output.shapes import Shape
from fastlogit.io.records import Column
from fastlogit.io.spelling import as_utf8

GROUP_BYTES = 1 << 25  # a filter may leave a few rows of each batch, and small groups read slowly


def write_parquet(
    parts: Iterable[Part], out: BinaryIO, label: Any, several: bool, settle: bool
) -> None:
    """`label` is one of the labels. With `settle`, the first part may not show the schema."""
    types = _Types()
    parts = iter(settled(parts, types.see) if settle else parts)
    first = next(parts)
    if not settle:
        types.see(first.records.columns)  # a filter may have left none of its rows
    fields = types.fields()
    kind = pa.array([label]).type
    for title, name in zip(free_titles(first.added, types.names), first.added, strict=True):
        own = pa.list_(kind) if several and name == "label" else kind
        fields.append((title, own if isinstance(first.added[name], list) else pa.float64()))
    schema = pa.schema([(as_utf8(name), kind) for name, kind in fields])
    with pq.ParquetWriter(out, schema) as writer:
        held, size = [], 0
        for part in chain([first], parts):
            columns = [types.array(name, cells) for name, cells in part.carried().items()]
            for cells, field in zip(part.added.values(), list(schema)[len(columns) :], strict=True):
                columns.append(pa.array(cells, field.type, from_pandas=True))  # NaN is null
            held.append(pa.Table.from_arrays(columns, schema=schema))
            if (size := size + held[-1].nbytes) >= GROUP_BYTES:
                writer.write_table(pa.concat_tables(held))
                held, size = [], 0
        if held:
            writer.write_table(pa.concat_tables(held))


class _Types:
    """Of each column, the types that Arrow's parts have and the shape of Python's values."""

    def __init__(self) -> None:
        self.names: dict[str, list[pa.DataType]] = {}
        self._shapes: dict[str, Shape] = {}
        self._settled: dict[str, pa.DataType] = {}

    def see(self, columns: dict[str, Column]) -> None:
        for name, cells in columns.items():
            kinds = self.names.setdefault(name, [])
            if isinstance(cells, list):
                self._shapes.setdefault(name, Shape()).add(cells)
            elif cells.type not in kinds:
                kinds.append(cells.type)

    def fields(self) -> list[tuple[str, pa.DataType]]:
        for name, own in self.names.items():
            kinds = [*own, self._shapes[name].type] if name in self._shapes else own
            try:
                schemas = [pa.schema([("", kind)]) for kind in kinds]
                self._settled[name] = pa.unify_schemas(schemas, promote_options="permissive")[
                    0
                ].type
            except pa.ArrowException:
                raise ValueError(
                    f"The column {name!r} has the types {' and '.join(map(str, kinds))} in "
                    "different files, but Parquet takes one. Write JSON Lines, or a file for each."
                ) from None
        if mixed := [name for name, shape in self._shapes.items() if shape.has_json]:
            warn(f"No type of Parquet holds all the values within {mixed}, so some are JSON text.")
        return list(self._settled.items())

    def array(self, name: str, cells: Column) -> Any:
        kind = self._settled[name]
        if isinstance(cells, list) and name not in self._shapes:  # its file lacks the column
            return pa.nulls(len(cells), kind)
        if isinstance(cells, list):
            shape = self._shapes[name]
            cells = pa.array(list(map(shape.fitted, cells)), shape.type)
        return cells if cells.type == kind else cells.cast(kind)
