"""The records of a block of CSV, with the line breaks that reading has made alike put back."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import pyarrow as pa

from fastlogit.io.records import Column, Records, Style
from fastlogit.io.tables.reader import LINE_BREAK, Original, strings


class Span(NamedTuple):
    """A row's lines, counted from its block's first, and its cells beyond the header's number."""

    start: int
    stop: int
    surplus: int = 0


def regular_spans(block: bytes, row: re.Pattern[bytes] | None, blanks: bool) -> Iterator[Span]:
    """Of the rows that Arrow reads: each line, or each match of `row`."""
    start = 0
    for text in row.findall(block) if row else block.splitlines(keepends=True):
        stop = start + text.count(b"\n")
        if blanks or text != b"\n":
            yield Span(start, stop)
        start = stop


class CsvRecords(Records):
    """`spans` gives those of all the rows that were parsed, which `filters` then thin in turn."""

    def __init__(
        self,
        cells: dict[str, Column],
        style: Style,
        block: bytes,
        lines_before: int,
        spans: Callable[[], Iterable[Span]],
        filters: list[pa.ChunkedArray],
        originals: list[Original],
    ) -> None:
        self._cells, self._block, self._lines_before = cells, block, lines_before
        self._all_spans, self._filters, self._originals = spans, filters, originals
        self.style: Style = style

    @property
    def names(self) -> list[str]:
        return list(self._cells)

    @cached_property
    def lines(self) -> Sequence[int]:  # type: ignore[override]
        return [self._lines_before + span.start + 1 for span in self._spans]

    @cached_property
    def raw(self) -> list[bytes]:  # type: ignore[override]
        lines, delimiter, rows = self._block.split(b"\n"), self.style.delimiter.encode(), []
        for start, stop, surplus in self._spans:
            row = lines[stop - 1]
            if stop - start > 1:
                row = b"".join([*(lines[k] + self._break(k) for k in range(start, stop - 1)), row])
            if surplus:  # blank cells, which would move the columns that are added
                row = (
                    row.rsplit(delimiter, surplus)[0] if surplus > 0 else row + delimiter * -surplus
                )
            rows.append(row)
        return rows

    @cached_property
    def columns(self) -> dict[str, Column]:  # type: ignore[override]
        long = {row: span for row, span in enumerate(self._spans) if span.stop - span.start > 1}
        if not (self._originals and long):
            return self._cells
        columns = {name: cells.to_pylist() for name, cells in self._cells.items()}
        for row, span in long.items():
            breaks = (self._break(k).decode() for k in range(span.start, span.stop))
            for cells in columns.values():
                if cells[row]:
                    first, *others = cells[row].split("\n")
                    cells[row] = first + "".join(next(breaks, "\n") + line for line in others)
        return {name: strings(cells) for name, cells in columns.items()}

    @cached_property
    def _spans(self) -> list[Span]:
        spans = self._all_spans()
        for kept in self._filters:
            spans = compress(spans, kept.to_pylist())
        return list(spans)

    @cached_property
    def _breaks(self) -> dict[int, bytes]:
        return {
            line - self._lines_before: found
            for first, _, block in self._originals
            for line, found in enumerate(LINE_BREAK.findall(block), first)
        }

    def _break(self, line: int) -> bytes:
        return self._breaks.get(line, b"\n")
