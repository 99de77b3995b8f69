"""The layout of a CSV file, found from its first lines: its delimiter, quote and header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from itertools import islice
from typing import Any

from fastlogit.io.dialect import Dialect, name_key

DELIMITERS = "\t;|, "  # of equals the first wins: the last two also occur in numbers and prose
SAMPLE_ROWS = 200
_GAPS = ("NA", "N/A", "NaN", "nan", "null", "NULL", "None")
_NUMBER = re.compile(r"\s*[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?\s*")


class Layout:
    """The first rows as one dialect cuts them. The header is the first with most `wanted` names.

    Attributes
    ----------
    header : the cells of the header, or else the columns that were given.
    rows : the first rows of data.
    lines_above, lines_before_rows : how many lines precede the header, and the data.
    named, fits : how many wanted names it holds, and whether the given columns fit the rows.
    unsure : whether lines that may be rows are skipped only because training skipped them.
    merit : greater for the dialect that shows the wanted names and cuts rows to one width.
    """

    def __init__(
        self, head: str, delimiter: str, quote: str, given: Dialect, wanted: set[str]
    ) -> None:
        self.delimiter, self.quote, self.given, self.unsure = delimiter, quote, given, False
        skip = given.skip or 0
        reader = row_reader(head.split("\n", skip)[-1], delimiter, quote)
        filled = ((skip + reader.line_num, row) for row in reader if "".join(row).strip())
        ends, rows = zip(*list(islice(filled, SAMPLE_ROWS)) or [(skip, [])], strict=True)
        widths = Counter(map(len, rows))
        width = max(widths, key=lambda width: (widths[width], width))
        named = [len(wanted.intersection(map(name_key, row))) for row in rows]
        if given.skip is not None:
            at = 0
        elif given.columns:
            at = next((k for k, row in enumerate(rows) if len(row) > 1 or width == 1), 0)
        elif any(named):
            at = max(range(len(rows)), key=lambda k: (named[k], len(rows[k]) == width))
        else:  # a title fills few cells, and a header most of those after the first
            full = (len(row) == width < 2 + 2 * sum(map(bool, row[1:])) for row in rows)
            at = next((k for k, is_full in enumerate(full) if is_full), 0)
        self.lines_above = ends[at - 1] if at else skip
        self.header = list(given.columns or rows[at]) if rows[at] else []
        self.rows = rows[at:] if given.columns else rows[at + 1 :]
        self.lines_before_rows = self.lines_above if given.columns else ends[at]
        self.named, self._wanted = named[at], wanted
        self.fits = fits = bool(given.columns) and len(self.header) == width
        several = len(rows[at]) > 1
        even = widths[width] / len(rows) * (several or width == 1)
        tabbed = several and delimiter == "\t" and given.format == "tsv"
        self.merit: tuple[float, ...] = (self.named, fits, several, tabbed, even)
        if delimiter == " " and not ((fits or self.named) and {*map(len, rows[at:])} == {width}):
            self.merit = ()  # any prose can be cut at its spaces

    def has_header(self) -> bool | None:
        """Whether the header differs from the rows below it. None if nothing tells."""
        titles = [cell.strip() for cell in self.header]
        counted = list(map(str, range(len(titles))))  # as pandas names an array's columns
        if self.named > 1 or titles in (counted, ["", *counted[:-1]]):
            return True
        verdict = None
        rows = [row for row in self.rows if row != self.header and len(row) >= len(titles)]
        for k, title in enumerate(titles):
            cells = {row[k].strip() for row in rows} - {""}
            if title in cells or _NUMBER.fullmatch(title):
                verdict = False
            elif name_key(title) in self._wanted or (
                any(map(str.isalpha, title)) and title not in _GAPS and _all_numbers(cells)
            ):
                return True
        return verdict


def _all_numbers(cells: set[str]) -> bool:
    return bool(cells) and all(map(_NUMBER.fullmatch, cells))


def find_layout(head: str, given: Dialect, hint: Dialect, expected: Collection[str]) -> Layout:
    """The best layout that keeps to `given`. Without a header, it has the `hint`'s columns."""
    wanted = set(map(name_key, expected))
    layout = _best(head, given, hint, set() if given.columns else wanted)
    if given.columns or not hint.columns:
        return layout
    headed = layout.has_header()
    if headed and (layout.named or not hint.skip):
        return layout
    skip, unsure = given.skip, False
    if hint.skip and skip is None and headed:  # training replaced a header
        skip = layout.lines_before_rows
    elif hint.skip and skip is None and (headed is None or layout.lines_above):
        skip, unsure = hint.skip, layout.lines_above != hint.skip
    # A file to predict may lack the columns that the model does not take.
    for columns in (hint.columns, [name for name in hint.columns if name_key(name) in wanted]):
        headless = _best(head, replace(given, skip=skip, columns=columns), hint, set())
        if headless.fits:
            headless.unsure = unsure
            return headless
    return layout


def is_table(head: str, column: str, hint: Dialect) -> bool:
    """Whether text is a table, which should have this column, rather than lines of prose."""
    layout = _best(head, Dialect(), hint, {name_key(column)}, DELIMITERS.strip(" "))
    if layout.named and not layout.lines_above:
        return True
    if hint.columns and not layout.named:
        like = _best(head, hint, hint, set())
        layout = like if like.fits else layout
    # Prose has a space or a digit after a comma. The last row of the sample may be cut short.
    first = head.split("\n", layout.lines_above if layout.fits else 0)[-1].lstrip()
    tight = re.search(re.escape(layout.delimiter) + r"[^\s\d]", first.partition("\n")[0])
    widths, width = {len(row) for row in layout.rows[:-1] or layout.rows}, len(layout.header)
    like_training = layout.fits and (layout.delimiter not in ", " or len(layout.rows) > 1)
    return width > 1 and bool(tight or layout.named or like_training) and widths == {width}


def _best(
    head: str, given: Dialect, hint: Dialect, wanted: set[str], usual: str = DELIMITERS
) -> Layout:
    """Among the usual delimiters and quote and the hint's, unless one is given."""
    delimiters = given.delimiter or (hint.delimiter or "").strip(usual) + usual
    quotes = ['"'] if given.quote is None else [given.quote]
    if given.quote is None and hint.quote not in (None, '"'):
        opening = Counter(re.findall(r"(?<![^\n\t;|, ])\W", head))
        if not hint.quote or opening[hint.quote] > opening['"']:
            quotes.insert(0, hint.quote or "")
    layouts = (Layout(head, d, q, given, wanted) for d in delimiters for q in quotes)
    return max(layouts, key=lambda layout: layout.merit)


def row_reader(text: str | io.StringIO, delimiter: str, quote: str, **style: Any) -> Any:
    csv.field_size_limit(2**31 - 1)
    style |= {"quotechar": quote} if quote else {"quoting": csv.QUOTE_NONE}
    lines = io.StringIO(text) if isinstance(text, str) else text
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, **style)
