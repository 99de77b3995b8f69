"""The rows of a Parquet file, or of a folder of them."""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from fastlogit.io.dialect import Dialect
from fastlogit.io.inputs import Input
from fastlogit.io.records import Records
from fastlogit.io.streams import naming_file
from fastlogit.io.tables.reader import TableReader, as_numbers, leaves, strings

BATCH_BYTES = 1 << 25


class ParquetReader(TableReader):
    """A folder's files are read in order of their names. Folders such as year=2024 are columns."""

    def __init__(self, source: Input, given: Dialect, threads: bool, stack: ExitStack) -> None:
        self.name, self._threads, path = source.name, threads, source.plain_path
        if path is None:  # the index is at the file's end, where a stream cannot go and return
            path = os.path.join(stack.enter_context(tempfile.TemporaryDirectory()), "rows")
            with naming_file(path), open(path, "wb") as copy:
                shutil.copyfileobj(source.stream, copy)
        self._keep = source.keep
        self._root = root = Path(path)
        # Writers keep their own records in files and folders that start with _ or a dot.
        found = sorted(p.relative_to(root) for p in root.rglob("*") if p.is_file())
        found = [p for p in found if not any(part[0] in "._" for part in p.parts)]
        self._parts = found if root.is_dir() else [Path()]
        if not self._parts:
            raise ValueError(f"{self.name} is a folder without Parquet files.")
        with self._open(self._parts[0]) as file:
            names = list(leaves(pa.Table.from_batches([], file.schema_arrow)))
        names += [key for key in _partition(self._parts[0]) if key not in names]
        super().__init__(source.name, names, given)

    def batches(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[pa.Table]:
        for part in self._parts:
            with self._open(part) as file:
                groups = map(file.metadata.row_group, range(file.num_row_groups))
                n_rows = file.metadata.num_rows
                # A value that is stored as a code of a few bits takes some 16 bytes once read.
                size = sum(g.total_byte_size + 16 * g.num_rows * g.num_columns for g in groups)
                step = max(n_rows * BATCH_BYTES // (size + 1), 1)
                # pandas and R keep a category's levels in their declared order, ranked or not.
                declared = not {b"pandas", b"r"}.isdisjoint(file.schema_arrow.metadata or ())
                read = None if self._keep else names
                for batch in file.iter_batches(step, columns=read, use_threads=self._threads):
                    table = pa.Table.from_batches([batch])
                    self.records = Records(
                        dict(zip(table.column_names, table.columns, strict=True))
                    )
                    columns = leaves(table)
                    for key, value in _partition(part).items():
                        cells = strings([value] * batch.num_rows)
                        self.records.columns.setdefault(key, cells)
                        columns.setdefault(key, as_numbers(cells) if key in numeric else cells)
                    if lacking := [name for name in names if name not in columns]:
                        raise ValueError(f"{Path(self.name, part)} has no column {lacking[0]!r}.")
                    yield pa.table({name: _decoded(columns[name], declared) for name in names})

    @contextmanager
    def _open(self, part: Path) -> Iterator[pq.ParquetFile]:
        with pa.OSFile(os.fsencode(self._root / part)) as file:  # a name could be taken for a URL
            try:
                yield pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
                name = Path(self.name, part)
                raise ValueError(f"{name} cannot be read as parquet: {error}".strip()) from None


def _partition(part: Path) -> dict[str, str | None]:
    """What the folders above a file say. pyarrow.dataset would tell, but it loads pandas."""
    pairs = (map(unquote, folder.split("=", 1)) for folder in part.parts[:-1] if "=" in folder)
    return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}


def _decoded(column: pa.ChunkedArray, declared: bool) -> pa.ChunkedArray:
    """Older writers do not mark their strings as text."""
    if declared and pa.types.is_dictionary(kind := column.type):
        return column.cast(pa.dictionary(kind.index_type, kind.value_type, ordered=True))
    return column.cast(pa.string()) if pa.types.is_binary(column.type) else column
