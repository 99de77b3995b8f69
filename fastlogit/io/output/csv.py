"""Rows as CSV. Records from a like file are copied as bytes."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from fastlogit.exceptions import warn
from fastlogit.io.output.rows import Part, free_titles
from fastlogit.io.records import Column, Records
from fastlogit.io.spelling import as_text, as_utf8, as_values
from fastlogit.kernels.io.cells import joined, printed
from fastlogit.runtime.display import CONTROLS, printable

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
# Lines of ids that need neither quotes nor a guard, as a whole column usually does.
_PLAIN = re.compile(r"(?:(?:\w[\w./:-]*+)?\n)*+(?:\w[\w./:-]*+)?")
# Those that a file may keep, by the format of the output. None is a name that tells no format.
DELIMITERS = {"csv": ",;|", "tsv": "\t", None: ",;|\t"}


def as_csv(
    parts: Iterable[Part], format: str | None, keep: bool, verbatim: bool
) -> Iterator[bytes]:
    """The first part's records name the columns. With `keep`, their cells are never altered."""
    writer = None
    for part in parts:
        if writer is None:
            writer = _Writer(part.records, DELIMITERS[format], keep, verbatim)
            yield writer.header(part)
        yield writer.rows(part)
    if writer and writer.n_altered:
        warn(
            f"Altered {writer.n_altered:,} cell{'s' * (writer.n_altered > 1)} that a spreadsheet "
            "would take for a formula, or that held control characters. `verbatim` writes them "
            "exactly."
        )
    if writer and writer.n_formulas and not verbatim:
        warn(f"A spreadsheet would take {writer.n_formulas:,} of the kept cells for formulas.")


class _Writer:
    def __init__(self, first: Records, delimiters: str, keep: bool, verbatim: bool) -> None:
        style = first.style
        like = style and style.format == "csv" and style.delimiter in delimiters
        if style and len(style.titles) == 1 and style.delimiter != delimiters[0]:
            like = False  # one column shows no delimiter, so it was only a guess
        self._style, self._names = style if like else None, first.names
        self._delimiter = self._style.delimiter if self._style else delimiters[0]
        self._quote = (self._style and self._style.quote) or '"'
        # Where a comma is the decimal mark, a spreadsheet cuts at semicolons.
        marks = self._delimiter + self._quote + ";" * (self._delimiter == ",")
        self._special = re.compile(f"[{re.escape(marks)}\r\n]")
        self._keep, self._verbatim, self.n_altered, self.n_formulas = keep, verbatim, 0, 0

    def header(self, part: Part) -> bytes:
        names = self._style.titles if self._style else self._names
        own = list(map(self._kept if self._keep else self._guarded, names))
        if self._style and part.records.header:
            own = [part.records.header]
        added = map(self._guarded, free_titles(part.added, self._names))
        return self._delimiter.encode().join([*own, *added]) + b"\n"

    def rows(self, part: Part) -> bytes:
        columns: list[Any]
        if self._style and part.records.style == self._style:
            columns = [part.taken(part.records.raw)]
        else:
            cell, carried = self._kept if self._keep else self._guarded, part.carried()
            columns = [
                self._carried(carried[name], cell) if name in carried else b""
                for name in self._names
            ]
        columns += map(self._added, part.added.values())
        between = self._delimiter.encode()
        pieces = [piece for column in columns for piece in (column, between)]
        return joined([*pieces[:-1], b"\n"], len(part.rows))

    def _carried(self, column: Column, cell: Callable[[str], bytes]) -> list[bytes]:
        values = as_values(column)
        texts = list(map(str if set(map(type, values)) <= {str, int} else as_text, values))
        lines = "\n".join(texts)
        plain = texts and self._quote == '"' and _PLAIN.fullmatch(lines)
        if plain and lines.count("\n") == len(texts) - 1:
            return lines.encode().split(b"\n")
        return list(map(cell, texts))

    def _added(self, column: Column) -> list[bytes]:
        if not isinstance(column, list):
            return printed(column, b"")
        texts = {label: _label_text(label) for label in set(column)}
        if any(_safe(text) != text for text in texts.values()):  # they are counted by the row
            return [self._guarded(texts[label]) for label in column]
        cells = {label: self._quoted(text) for label, text in texts.items()}
        return list(map(cells.__getitem__, column))

    def _guarded(self, text: str) -> bytes:
        cell = text if self._verbatim else _safe(text)
        self.n_altered += cell != text
        return self._quoted(cell)

    def _kept(self, text: str) -> bytes:
        self.n_formulas += _is_formula(text)
        return self._quoted(text)

    def _quoted(self, text: str) -> bytes:
        if not text.isalnum() and self._special.search(text):
            text = self._quote + text.replace(self._quote, 2 * self._quote) + self._quote
        return as_utf8(text)


def _label_text(label: Any) -> str:
    if isinstance(label, tuple):
        return json.dumps(list(map(str, label)), ensure_ascii=False)
    return "" if label is None else str(label)


def _safe(text: str) -> str:
    """A spreadsheet would run =1+1 as a formula, and a terminal would obey an escape."""
    if text.isalnum():
        return text
    text = printable(text, CONTROLS)
    return "'" + text if _is_formula(text) else text


def _is_formula(text: str) -> bool:
    return text.lstrip()[:1] in ("=", "+", "-", "@") and not _NUMBER.fullmatch(text)
