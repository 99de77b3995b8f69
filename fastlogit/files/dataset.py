"""Files of any format, as one stream of batches."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from fastlogit.exceptions import warn
from fastlogit.files.description import Files, Selection, given, refuse
from fastlogit.io.dialect import Dialect, name_key
from fastlogit.io.inputs import Input, LateKeys, open_data, scattered_lines
from fastlogit.io.records import Column, Skipped
from fastlogit.io.streams import input_name, naming_file

if TYPE_CHECKING:
    from fastlogit.files.labels import Cell, Labels

_COLUMNS = {"label", "text", "id"}
_DELIMITED = _COLUMNS | {"encoding", "delimiter", "quote", "skip", "columns"}
_OPTIONS = {  # those of Files that mean something to each of the other formats
    "xlsx": _COLUMNS | {"sheet", "skip", "columns"},
    "jsonl": _COLUMNS | {"encoding"},
    "parquet": _COLUMNS,
    "fasttext": {"encoding"},
    "svmlight": {"encoding", "first_index"},
}
_SHAPES = {"table": ("texts", "table", "numbers"), "fasttext": ("texts",), "svmlight": ("matrix",)}
_NEEDS = {"texts": "text", "table": "a table", "numbers": "a table", "matrix": "svmlight"}


class Batch(NamedTuple):
    n_rows: int
    X: Any  # in the Selection's shape
    codes: Any  # of the labels, if they are read
    ids: dict[str, Column] | None = None
    cells: Any = None  # a table's features as they were read: Arrow's columns, by name
    records: Any = None  # the rows' `Records`, if they are kept or are a table's to score


class Dataset(ExitStack):
    """Files that are read once. The first is open from the start, so that its columns can be seen.

    `expected` are names that a table's header should hold, and `hint` is a model's dialect. With
    `every_row`, empty rows are kept, so that answers line up with them. With `lines`, text that is
    not plainly a table, with the first of those names or without, is a text to a line. `keep` and
    `skipped` are each Input's.
    """

    def __init__(
        self,
        files: Files,
        expected: Sequence[str],
        n_jobs: int | None,
        hint: Dialect | None = None,
        every_row: bool = False,
        lines: bool = False,
        keep: bool = False,
        skipped: Skipped | None = None,
    ) -> None:
        super().__init__()
        self.files, self.n_rows, self.scattered = files, 0, False
        self._expected, self._n_jobs, self._hint = expected, n_jobs, hint or Dialect()
        self._every_row, self.keep, self.skipped = every_row, keep, skipped
        self.to_score = False  # then a table's batch has its records, and its texts as Arrow's
        self._idle = set(given(**vars(files), **vars(files.dialect)))  # options yet to apply
        self._idle -= {"paths", "dialect", "format"}
        self._lines = lines and self._idle <= _OPTIONS["fasttext"]
        self._first_names: set[str] = set()
        self.may_start_again = False  # these two are JsonReader's
        self.examples: list[dict[str, Any]] = []

    def __enter__(self) -> Self:
        for path in set(self.files.paths[1:]) - {"-"}:
            os.stat(path)  # a slip in the last name should not wait for the first file
        self._open(0)
        return self

    @cached_property
    def table(self) -> Any:
        """The open file as a TableReader."""
        from fastlogit.io.tables.opening import open_table

        if self.format != "table":
            raise ValueError(f"{self.source.name} is read as {self.format}, which has no columns.")
        options: dict[str, Any] = {"expected": self._expected, "keep_empty": self._every_row}
        options |= {"n_jobs": self._n_jobs, "hint": self._hint}
        options |= {"examples": self.examples, "may_start_again": self.may_start_again}
        return self.enter_context(open_table(self.source, self.files.dialect, **options))

    @property
    def dialect(self) -> Dialect:
        """How the open file is written."""
        plain = Dialect(self.format, self.source.encoding)
        return self.table.dialect if self.format == "table" else plain

    @property
    def piped(self) -> bool:
        """Whether some input is a stream, whose end may be far off."""
        return any(
            p == "-" or not (os.path.isfile(p) or os.path.isdir(p)) for p in self.files.paths
        )

    def json_examples(self) -> list[dict[str, Any]]:
        """Read the files for records that show all their keys."""
        examples = []
        with self:
            for k in range(len(self.files.paths)):
                if k:
                    self._open(k)
                if self.source.format == "jsonl":
                    with naming_file(self.source.name):
                        examples += self.table.examples()
        return examples

    def scatter(self, least_bytes: float) -> bool:
        """Before any batch: read blocks from all over, if this is one large file of lines."""
        path, lines = self.source.plain_path, self.format != "table" and b"\n" in self.source.head
        if path and lines and len(self.files.paths) == 1 and os.path.getsize(path) > least_bytes:
            self.source.stream, self.scattered = self.enter_context(scattered_lines(path)), True
        return self.scattered

    def batches(self, wanted: Selection, labels: Labels | None) -> Iterator[Batch]:
        """The rows of all the files, in order. With `labels` they are read too, and must exist."""
        readers = {"table": self._table, "fasttext": self._fasttext, "svmlight": self._svmlight}
        for k in range(len(self.files.paths)):
            if k:
                self._open(k)
            if self.files.id and self.format != "table":
                raise ValueError(f"`id` needs a table, but {self.source.name} has no columns.")
            if wanted.shape not in _SHAPES[self.format]:
                raise ValueError(
                    f"{self.source.name} is read as {self.format}, but the model takes "
                    f"{_NEEDS[wanted.shape]}. If the file is that, name its `format`."
                )
            with naming_file(self.source.name):
                for batch in readers[self.format](wanted, labels):
                    self.n_rows += batch.n_rows
                    if batch.n_rows:
                        yield batch
        self.close()  # a reader's buffers need not outlast it into the fit
        if labels and not self.n_rows:
            raise ValueError(f"There are no rows in {'the files' if k else self.source.name}.")

    def _open(self, k: int) -> None:
        self.close()
        vars(self).pop("table", None)
        with naming_file(input_name(self.files.paths[k])), ExitStack() as stack:
            opened = open_data(self.files.paths[k], self.files.dialect, self._hint)
            self.source: Input = stack.enter_context(opened)
            self.source.keep, self.source.skipped = self.keep, self.skipped
            known = self.source.format or ("fasttext" if self._is_lines() else "csv")
            self.format = known if known in ("fasttext", "svmlight") else "table"
            self._idle -= _OPTIONS.get(known, _DELIMITED)
            if k == len(self.files.paths) - 1:
                refuse(
                    self._idle, f"does not apply to {self.source.name}, which is read as {known}"
                )
            self.push(stack.pop_all())

    def _is_lines(self) -> bool:
        if not self._lines:
            return False
        from fastlogit.io.tables.delimited import is_table

        head = "\n".join(self.source.head.decode(errors="replace").splitlines())
        return not is_table(head, self._expected[0], self._hint)

    def _table(self, wanted: Selection, labels: Labels | None) -> Iterator[Batch]:
        from fastlogit.tables.columns import as_table

        table = self.table
        features = {name: table.find(name, name in wanted.optional) for name in wanted.features}
        label = table.find(wanted.label) if labels else None
        keys = {name: table.find(name) for name in self.files.ids}
        others = [*keys.values(), *filter(None, [label])]
        names = list(dict.fromkeys([*features.values(), *others]))
        self._first_names = self._first_names or set(map(name_key, [*table.names, *names]))
        late = [name for name in table.names if name_key(name) not in self._first_names]
        table.wants_every_column = bool(labels) and wanted.shape != "texts"
        if late and table.wants_every_column:
            if self.may_start_again and self.source.format == "jsonl":
                raise LateKeys
            warn(f"{table.name} has columns that the first file lacks, which are not read: {late}.")
        row = 1
        for rows in table.batches(names, {features[n] for n in wanted.numeric} - {*others}):
            columns = dict(zip(names, rows.columns, strict=True))
            cells = {name: columns[own] for name, own in features.items()}
            X: Any = as_table(cells).located(row, table.name)
            first = X.columns[0]
            codes = labels.read(_spelt(columns[label]), first.place) if labels else None
            ids = {name: table.records.exact(own, columns[own]) for name, own in keys.items()}
            if wanted.shape == "texts":
                (texts,) = cells.values()
                plain = texts.type in ("string", "large_string") and not texts.null_count
                X = texts if plain and self.to_score else first.texts()
            yield Batch(len(rows), X, codes, ids, cells, table.records if self.to_score else None)
            row += len(rows)

    def _fasttext(self, wanted: Selection, labels: Labels | None) -> Iterator[Batch]:
        from fastlogit.io.fasttext import glued_label, read_lines

        for numbers, texts, tags, records in read_lines(self.source):
            if not self._every_row and () in tags:
                kept = [k for k, text in enumerate(texts) if tags[k] or text.strip()]
                texts, tags = [texts[k] for k in kept], [tags[k] for k in kept]
                numbers = [numbers[k] for k in kept]
            place = self._placer("line", numbers)
            if labels and (glued := glued_label(tags, labels.known)):
                raise ValueError(
                    f"The label {glued[1][:40]!r} in {place(glued[0])} seems to run into what "
                    "follows it. Put a space after each label, or _ after a mark within one."
                )
            codes = labels.read(tags, place) if labels else None
            yield Batch(len(texts), texts, codes, records=records)

    def _svmlight(self, wanted: Selection, labels: Labels | None) -> Iterator[Batch]:
        from fastlogit.io.svmlight.functions import svmlight_chunks
        from fastlogit.io.svmlight.records import check_finite, chunks_with_records

        row, stream, name = 1, self.source.stream, self.source.name
        numbering = wanted.numbering
        assert numbering is not None
        limit: dict[str, Any] = {"n_features": numbering.most_columns, "drop_unseen": True}
        chunks: Iterator[tuple[Any, ...]] = (
            chunks_with_records(self.source, numbering.most_columns, self._n_jobs)
            if self._every_row
            else (
                (*own, None) for own in svmlight_chunks(stream, name, n_jobs=self._n_jobs, **limit)
            )
        )
        for X, y, records in chunks:
            place, codes = self._placer("row", range(row, row + len(y))), None
            if records is None:
                check_finite(X, place)
            if row == 1:
                numbering.begin(X, name)
            if numbering.start == 1 and not X.indices.all():
                where = place(X.indptr.searchsorted(X.indices.argmin(), "right") - 1)
                raise ValueError(f"There is an index 0 in {where}, so give `first_index` 0.")
            if labels:
                cells: list[Cell] = y.tolist() if isinstance(y, np.ndarray) else y
                codes = labels.read(cells, place)
            yield Batch(len(y), numbering.lined_up(X), codes, records=records)
            row += len(y)

    def _placer(self, unit: str, numbers: Sequence[int]) -> Callable[[int], str]:
        if self.scattered:
            return lambda k: f"a {unit} of {self.source.name}"
        return lambda k: f"{unit} {numbers[k]} of {self.source.name}"


def joined_cells(parts: list[Any]) -> Any:
    """One Arrow column. Where batches differ in type, as when one holds a word, it is strings."""
    import pyarrow as pa

    from fastlogit.io.tables.reader import strings

    if len({part.type for part in parts}) > 1:
        parts = [
            pa.chunked_array([strings(_spelt(part))])
            if part.type.num_fields
            else part.cast(pa.string())
            for part in parts
        ]
    return pa.chunked_array([chunk for part in parts for chunk in part.chunks], parts[0].type)


def _spelt(column: Any) -> list[Any]:
    """An Arrow column's cells as a file of text would spell them."""
    cells: list[Any] = column.to_pylist()
    if column.type == "string":
        return cells
    if column.type.num_fields:  # lists
        return [cell if cell is None else json.dumps(cell, default=str) for cell in cells]
    spellings = {c: json.dumps(c) if isinstance(c, bool) else str(c) for c in set(cells) - {None}}
    return list(map(spellings.get, cells))
