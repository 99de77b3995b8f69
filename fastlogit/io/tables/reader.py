"""What the readers of tables share. Each gives its rows as Arrow tables, a batch at a time."""

import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastlogit.io.dialect import Dialect, name_key
from fastlogit.io.inputs import Input
from fastlogit.io.records import Records
from fastlogit.io.streams import line_blocks
from fastlogit.kernels.io.cells import count_lines

BLOCK_BYTES = 1 << 23
LINE_BREAK = re.compile(rb"\r{0,3}\n|\r")  # what `text_blocks` turns into one LF
Original = tuple[int, int, bytes]  # a block that had a CR, after its first line and the next's


class TableReader:
    """`names` are the file's columns, and `dialect` is how it was found to be written."""

    wants_every_column = False  # whether the caller would have read one that `names` lacks
    records: Records  # of the latest batch

    def __init__(self, name: str, names: list[str], dialect: Dialect) -> None:
        self.name, self.names, self.dialect = name, names, dialect
        self._spellings: dict[str, list[str]] = {}
        for column, count in Counter(names).items():
            if count > 1:
                raise ValueError(f"{name} has more than one column named {column!r}.")
            self._spellings.setdefault(name_key(column), []).append(column)

    def find(self, wanted: str, optional: bool = False) -> str:
        """The file's own spelling of a name, without regard to case unless that decides it.

        An `optional` column may be absent from a format that leaves out empty cells.
        """
        found = self._spellings.get(name_key(wanted), [])
        if wanted in found or len(found) == 1:
            return wanted if wanted in found else found[0]
        if found:
            raise ValueError(f"{wanted!r} could be any of the columns {found} of {self.name}.")
        listed = ", ".join(repr(name[:40]) for name in self.names[:60])
        listed += ", ..." * (len(self.names) > 60)
        advice = " If that is a row of data, give `columns`." * bool(self.dialect.delimiter)
        raise ValueError(f"{self.name} has no column {wanted!r}; its columns are {listed}.{advice}")

    def batches(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[pa.Table]:
        """These columns, in the file's order of rows. The file can be read only once.

        Parquet keeps its types, and JSON its lists. Any other cell is a string, or null if empty.
        A column among `numeric` is float64 instead, in batches where its cells are plain numbers.
        """
        raise NotImplementedError


def text_blocks(source: Input, originals: list[Original] | None = None) -> Iterator[bytes]:
    """Whole lines, each ending in LF, so that they can be counted and cut by one rule."""
    lines = 0
    for view in line_blocks(source.stream, BLOCK_BYTES):
        original = block = bytes(view)
        if b"\r" in block:  # Python's csv module on Windows is prone to write CR CR LF
            block = block.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if BOM_UTF8[:1] in block:  # files that were joined end to end keep their marks
            block = block.removeprefix(BOM_UTF8).replace(b"\n" + BOM_UTF8, b"\n")
        block = block if block.endswith(b"\n") else block + b"\n"
        if originals is not None:
            first, lines = lines, lines + count_lines(block)
            originals += [(first, lines, original)] * (b"\r" in original)
        yield block


def arrow_file(block: bytes) -> pa.BufferReader:
    """A copy that Arrow owns: its threads abort the process if they free Python's during exit."""
    copy = pa.allocate_buffer(len(block))
    pa.FixedSizeBufferWriter(copy).write(block)
    return pa.BufferReader(copy)


def strings(cells: Sequence[str | None]) -> pa.Array:
    """What `pyarrow.array` would give, without the fifth of a second in which it loads pandas."""
    encoded = [(cell or "").encode() for cell in cells]
    valid = np.packbits([cell is not None for cell in cells] or [False], bitorder="little")
    offsets = np.array([0, *map(len, encoded)]).cumsum().astype(np.int32)
    buffers = map(pa.py_buffer, (valid, offsets, b"".join(encoded)))
    return pa.Array.from_buffers(pa.string(), len(cells), list(buffers))


def integers(values: Sequence[int]) -> pa.Array:
    """Likewise."""
    buffer = pa.py_buffer(np.array(values, np.int64))
    return pa.Array.from_buffers(pa.int64(), len(values), [None, buffer])


def as_numbers(cells: pa.Array) -> pa.Array:
    """Strings as float64, unless one is not a number or is a code, such as 007.

    They also stay as they are if each point could stand between thousands, as in 1.070.
    """
    _, offsets, data = cells.buffers()
    edges = np.frombuffer(offsets, np.int32)[cells.offset :][: len(cells) + 1]
    starts, text = edges[:-1][np.diff(edges) > 1], np.frombuffer(data or b"", np.uint8)
    after_zeros = text[starts[text[starts] == ord("0")] + 1]
    grouped = not len(after_zeros) and _may_be_grouped(text[edges[0] : edges[-1]], edges - edges[0])
    if not grouped and not (after_zeros - ord("0") < 10).any():
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.float64())
    return cells


def _may_be_grouped(text: NDArray[np.uint8], edges: NDArray[np.int32]) -> bool:
    """Whether cells have points, each of them three characters from its cell's end."""
    points = text == ord(".")
    count, lengths = np.count_nonzero(points), np.diff(edges)
    ends = edges[1:][(lengths > 4) & (lengths <= len("-999.999"))] if count else edges[:0]
    return bool(0 < count == np.count_nonzero(points[ends - 4]))


def leaves(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    """The columns, with each field of a record as a column of its own, such as meta.body."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return dict(zip(table.column_names, table.columns, strict=True))
