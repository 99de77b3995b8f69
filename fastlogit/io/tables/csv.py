"""The rows of a CSV or TSV file.

Arrow parses the blocks that follow RFC 4180. It cannot name a line and passes over a quote that
never closes, so any other block goes to Python's csv module.
"""

import csv
import io
import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fastlogit.exceptions import warn
from fastlogit.io.dialect import Dialect, name_key
from fastlogit.io.inputs import Input
from fastlogit.io.records import Style
from fastlogit.io.tables.csv_records import CsvRecords, Span, regular_spans
from fastlogit.io.tables.delimited import find_layout, row_reader
from fastlogit.io.tables.reader import (
    Original,
    TableReader,
    arrow_file,
    as_numbers,
    strings,
    text_blocks,
)
from fastlogit.kernels.io.cells import count_lines

SAMPLE_BYTES = 1 << 20
_NOT_UTF8 = re.compile("[\udc80-\udcff]")  # what stands for such a byte


class DelimitedReader(TableReader):
    def __init__(
        self, source: Input, given: Dialect, hint: Dialect, expected: Collection[str], keep: bool
    ) -> None:
        self._source, self._keep_empty, self._may_unquote = source, keep, given.quote is None
        self._originals: list[Original] = []
        name, blocks = source.name, text_blocks(source, self._originals if source.keep else None)
        first = next(blocks, b"")
        head = self._text(first[: first.find(b"\n", SAMPLE_BYTES) + 1 or None], 0)
        layout = find_layout(head, given, hint, expected)
        given = layout.given
        if layout.unsure:
            warn(f"As in training, `skip` is {given.skip} for {name}.")
        if not layout.header:
            raise ValueError(f"{name} is empty.")
        if not given.columns and layout.has_header() is False:
            raise ValueError(
                f"{name} seems to have no header: line {layout.lines_before_rows} looks like a row "
                "of data. Name the columns with `columns`, and give `skip` 1 if it is the header."
            )
        self._header, self._lines, rows = layout.header, layout.lines_before_rows, layout.rows
        if layout.lines_above > head.lower().startswith("sep=") and given.skip is None:
            start = "first row" if given.columns else "header"
            line = self._lines + bool(given.columns)
            warn(f"The {start} of {name} is on line {line}; lines above are skipped.")
        # R's write.table gives row names no title. Stray commas, unlike these, come without quotes.
        if (
            not given.columns
            and (layout.delimiter == "\t" or head.startswith('"'))
            and len({row[0] for row in rows}) == len(rows) > 1
            and all(len(row) == len(self._header) + 1 for row in rows)
            and any(row[-1].strip() for row in rows)
        ):
            warn(f"The rows of {name} have a cell more than its header, read as the row's name.")
            self._header = ["", *self._header]
        own = (
            not given.columns
            and self._header is layout.header
            and "\n" not in "".join(self._header)
        )
        self._titles = first.split(b"\n", self._lines)[self._lines - 1] if own else None
        self._header = [cell.strip() for cell in self._header]
        # A sheet's margins are columns with neither a title nor cells, unless a model takes them.
        names = [own or (f"column {k + 1}" if k else "index") for k, own in enumerate(self._header)]
        taken = set(map(name_key, expected)) - set(map(name_key, self._header))
        self._places = [
            k
            for k, own in enumerate(self._header)
            if own or names[k] in taken or _has_cells(rows, k)
        ]
        names = [names[k] for k in self._places]
        self._blocks = itertools.chain([first.split(b"\n", self._lines)[-1]], blocks)
        self._delimiter, self._quote = layout.delimiter, layout.quote
        patterns = _patterns(self._delimiter, self._quote or '"')
        self._regular_row, self._regular_rows, self._any_rows, self._padded_cell = patterns
        super().__init__(name, names, replace(given, delimiter=layout.delimiter, quote=self._quote))

    def batches(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[pa.Table]:
        numeric, place = set(numeric), dict(zip(self.names, self._places, strict=True))
        margins = sorted(set(range(len(self._header))) - set(self._places))
        style = Style("csv", self._delimiter, self._quote, tuple(self._header))
        unwanted = [] if self._keep_empty else [[""] * len(self._header)]
        # Files that were joined repeat their header, but a header of numbers may be data too.
        if len(self._header) > 1 and any(map(str.isalpha, "".join(self._header))):
            unwanted.append(self._header)
        for block, regular in self._whole_rows():
            (table, spans), before, filters = self._parse(block, regular), self._lines, []
            self._lines += count_lines(block)
            for row in unwanted:
                if (others := _unlike(table, row)) is not None:
                    table = table.filter(others)
                    filters.append(others)
            filled = _unlike(table.select(margins), [""] * len(margins)) if margins else None
            if margins and table.num_rows and (filled is None or pc.any(filled).as_py()):
                warn(f"{self.name} has late cells in a column without a title, which is not read.")
            # Beside decimal commas, 1.234 may be a thousand and more.
            if numeric and self._delimiter != "," and re.search(rb",(?<=\d,)\d", block):
                numeric = set()
            if table.num_rows:
                cells = table.combine_chunks().to_batches()[0].columns
                self._originals[:] = [each for each in self._originals if each[1] > before]
                every = {name: cells[k] for name, k in place.items()}
                self.records = CsvRecords(
                    every, style, block, before, spans, filters, self._originals.copy()
                )
                self.records.header = self._titles
                chosen = {name: cells[place[name]] for name in names}
                chosen |= {name: as_numbers(chosen[name]) for name in numeric & chosen.keys()}
                numeric = {n for n in numeric & chosen.keys() if chosen[n].type == pa.float64()}
                yield pa.table(chosen)

    def _whole_rows(self) -> Iterator[tuple[bytes, bool]]:
        """Blocks that end outside any quoted cell, and whether their quoting is regular."""
        held = b""
        for block in self._blocks:
            held += block
            regular = end = len(held)
            if self._quote and self._quote.encode() in held:
                regular = next(self._regular_rows.finditer(held)).end()
                end = next(self._any_rows.finditer(held, regular)).end()
            if end:
                yield held[:end], regular == end
            held = held[end:]
        if held:
            yield held, False

    def _parse(self, block: bytes, regular: bool) -> tuple[pa.Table, Callable[[], Iterable[Span]]]:
        """The rows, and a function that says which lines each is on."""
        width, quote = len(self._header), self._quote
        if not regular and self._delimiter == "\t" and self._may_unquote:
            # Most TSV has no quoting, and then each line is a whole row.
            lines = filter(bytes.strip, block.split(b"\n"))
            if all(line.count(b"\t") >= width - 1 for line in lines):
                regular, quote = True, ""
        numbered = list(map(str, range(width)))
        if regular:
            with suppress(pa.ArrowInvalid):
                table = pyarrow.csv.read_csv(
                    arrow_file(block),
                    pyarrow.csv.ReadOptions(
                        use_threads=False, block_size=len(block) + 1, column_names=numbered
                    ),
                    pyarrow.csv.ParseOptions(
                        delimiter=self._delimiter,
                        quote_char=quote or False,
                        newlines_in_values=True,
                        ignore_empty_lines=width > 1,
                    ),
                    pyarrow.csv.ConvertOptions(
                        column_types=dict.fromkeys(numbered, pa.string()),
                        null_values=[""],
                        strings_can_be_null=True,
                    ),
                )
                row = self._regular_row if quote and quote.encode() in block else None
                return table, partial(regular_spans, block, row, width == 1)
        written = block
        if quote:  # the csv module allows no space after a closing quote
            block = self._padded_cell.sub(rb"\1", block)
        text = self._text(block, self._lines)
        found, faults = self._rows(text, quote, None)
        if faults:  # R and MySQL put a backslash before a quote, in place of doubling it
            other = self._rows(text, quote, "\\")
            found, faults = other if len(other[1]) < len(faults) else (found, faults)
        for fault in faults:
            self._source.reject(fault)
        spans = [span for _, span in found]
        if faults and found:  # the others are read as if those had not been there
            each = written.split(b"\n")
            good = b"".join(line + b"\n" for a, b, _ in spans for line in each[a:b])
            table = self._parse(good, not quote or bool(self._regular_rows.fullmatch(good)))[0]
            if len(table) == len(spans):
                return table, partial(iter, spans)
        columns = [strings([row[k] or None for row, _ in found]) for k in range(width)]
        return pa.table(columns, numbered), partial(iter, spans)

    def _text(self, block: bytes, lines_before: int) -> str:
        if self._source.skipped:  # `_rows` then finds the rows that are not UTF-8
            return block.decode(errors="surrogateescape")
        return self._source.decode(block, lines_before)

    def _rows(
        self, text: str, quote: str, escape: str | None
    ) -> tuple[list[tuple[list[str], Span]], list[ValueError]]:
        """The good rows, and the faults of the others; only the first, unless they are skipped."""
        stream, width, least = io.StringIO(text), len(self._header), self._places[-1] + 1
        reader = row_reader(stream, self._delimiter, quote, escapechar=escape, strict=True)
        found: list[tuple[list[str], Span]] = []
        faults: list[ValueError] = []
        start, garbled = 0, self._source.skipped and _NOT_UTF8.search(text)
        while (position := stream.tell()) < len(text) and (self._source.skipped or not faults):
            line, read = self._lines + start + 1, reader.line_num
            try:
                cells = next(reader)
            except csv.Error:
                fault = "opens a quote that is not closed at the cell's end"
                faults.append(ValueError(f"Line {line} of {self.name} {fault}."))
                stream.seek(position)  # the lines that it took in may be rows
                stream.readline()
                start += 1
                continue
            span = Span(start, start + reader.line_num - read, len(cells) - width)
            if "".join(cells if len(cells) < least else cells[width:]).strip():
                fault = f"{least} cells separated by {self._delimiter!r}, but has {len(cells)}"
                faults.append(ValueError(f"Line {line} of {self.name} should have {fault}."))
            elif garbled and any(map(_NOT_UTF8.search, cells)):
                faults.append(self._source.not_utf8(line))
            elif len(cells) > 1 or width == 1 or "".join(cells).strip():
                found.append((cells + [""] * -span.surplus, span if cells else Span(*span[:2])))
            start = span.stop
        return found, faults


def _has_cells(rows: Sequence[list[str]], column: int) -> bool:
    return any(row[column].strip() for row in rows if column < len(row))


def _patterns(delimiter: str, quote: str) -> list[re.Pattern[bytes]]:
    """For one row and for all that Arrow can read, for any whole rows, and for a padded cell."""
    quote, edge = re.escape(quote), re.escape(delimiter) + r"\n"
    start = rf"(?:(?<![^{edge}])|(?<= )(?<![^{edge}] ))"
    opened = f"{quote}(?:[^{quote}]++|{quote}{quote})*+"
    closed = f"{opened}{quote}(?= *[{edge}])"
    # In TSV, a quoted cell with both a tab and a line break may be two stray quotes.
    short = rf"(?={quote}(?:[^{quote}\n]*+|[^{quote}\t]*+){quote})" if delimiter == "\t" else ""
    regular = f"(?<![^{edge}]){short}{closed}|(?!{start}){quote}"
    # A quote is a mere character unless it opens a cell that closes properly, or has not yet.
    loose = rf"{start}{closed}|(?!{start}{opened}\Z){quote}"
    row, any_row = (rf"(?:[^{quote}\n]++|{cell})*+\n" for cell in (regular, loose))
    rows = [row, f"(?:{row})*+", f"(?:{any_row})*+"]
    padded = f"({start}{closed})" + (" *" if delimiter != " " else "")
    return [re.compile(pattern.encode()) for pattern in (*rows, padded)]


def _unlike(table: pa.Table, row: list[str]) -> pa.ChunkedArray | None:
    """Which rows lack these cells; None if all do, as a column or two usually show."""
    same = None
    for k, cell in enumerate(row):
        found = pc.is_in(pc.utf8_trim_whitespace(table[k]), strings([cell, cell or None]))
        same = found if same is None else pc.and_(same, found)
        if not pc.any(same).as_py():
            return None
    return pc.invert(same)
