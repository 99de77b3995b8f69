"""Deciding what kind each column is, from all of its rows, a chunk at a time."""

import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from fastlogit.exceptions import warn
from fastlogit.tables import cells as table_cells
from fastlogit.tables.columns import Column, Parsed, Table, spread
from fastlogit.tables.conventions import DateOrder, Thousands
from fastlogit.tables.dates import ORDERS, spelt_date
from fastlogit.text.characters import count_unspaced

KINDS = ("number", "category", "text", "date", "vector", "ignore")
SAMPLE = 2000  # cells, which tell prose, identifiers and codes from the rest
RUN = 50  # neighbouring rows in a sample from all over a table
FEWEST_FOR_IDENTIFIER = 20
PROSE_WORDS = 8
MOST_WORDS = 10  # different ones, such as "refused" and "<5", that may stand in for a number
CELLS_TRIED = 20  # for a sign that spares reading the others
STRAY_SHARE = 0.05  # among numbers, more words than this are meant; fewer are slips

# The last few are what pandas and R call the numbers of the rows.
_IDENTIFIER_NAME = re.compile(
    r".*[a-z]I[dD]|(?i:(.*[\W_])?id|index|rownames?|unnamed: 0(\.\d)?|__index_level_0__|\.\.\.1|)"
)
_SPLIT_NAME = re.compile(r"(?i)(.*[\W_])?(split|subset|set|partition)")
_SPLIT_LEVEL = re.compile(r"(?i)train(ing)?|test(ing)?|val(id(ation)?)?|dev")


@dataclass
class Attempt:
    """How reading a column in one way has gone so far."""

    read: int = 0
    strays: int = 0
    first_stray: str = ""
    words: set[str] = field(default_factory=set)  # the strays, until they are over MOST_WORDS

    def add(self, column: Column, parsed: Parsed) -> None:
        self.read += len(column) - int(np.count_nonzero(np.isnan(parsed.values)))
        if len(parsed.strays) and not self.strays:
            self.first_stray = column.quote(int(parsed.strays[0]))
        self.strays += len(parsed.strays)
        if len(parsed.strays) and len(self.words) <= MOST_WORDS:
            names, codes = column.levels
            self.words.update(names[k] for k in np.unique(codes[parsed.strays]))


class Survey:
    """What has been seen of one column. `forced` is the kind that the user gave it, if any."""

    def __init__(self, name: str, forced: str | None, decimal: str | None, n_rows: int) -> None:
        self.name = name
        self.width = 0  # of its vectors
        self.words: list[str] = []  # that stand in for its numbers
        self._forced = forced
        # The kind, once the user or the column's type leaves no need to try the cells.
        self._known = None if forced in ("number", "date") else forced
        self._named_as_id = bool(_IDENTIFIER_NAME.fullmatch(name))
        self._ways = ["date"] if forced == "date" else [decimal] if decimal else [".", ","]
        self._attempts: defaultdict[str, Attempt] = defaultdict(Attempt)
        self._sample: list[str] = []  # the first cells
        self._spread: list[str] = []  # and some from all over, since the rows may be sorted
        self._n_rows, self._seen = n_rows, 0
        self.thousands = Thousands(name)
        self.dates: DateOrder | None = None  # once a date needs an order
        self._ambiguous = ""  # a cell whose value depends on the decimal mark

    def add(self, columns: Mapping[str, Column]) -> None:
        column = columns[self.name]
        typed = column.storage in ("date", "category", "vector")
        if typed and self._forced in (None, column.storage) and set(self._sample) <= {"[]"}:
            self._known = self._known or column.storage
        spelling_matters = column.storage != "number" or self._named_as_id
        if spelling_matters and not self._known and len(self._sample) < SAMPLE:
            self._sample += column.head(SAMPLE)[: SAMPLE - len(self._sample)]
            self._sample = self._sample or column.head(len(column))[:SAMPLE]
            if column.plain is None:
                self._choose_ways()
        if spelling_matters and not self._known and self._n_rows > SAMPLE:
            for start in np.unique(spread(self._n_rows // RUN, SAMPLE // RUN)) * RUN - self._seen:
                if -RUN < start < len(column):
                    cells = column.texts(slice(max(int(start), 0), int(start) + RUN))
                    self._spread += filter(None, map(str.strip, cells))
        self._seen += len(column)
        if self._known == "vector":
            self.width = column.vectors(self.width).shape[1]
        for way in () if self._known else self._ways:
            if way == "date":
                self._try_dates(column)
            else:
                self._attempts[way].add(column, self._parse(column, way))

    @property
    def cells(self) -> list[str]:
        """A sample of those that are not empty."""
        return self._spread if len(self._spread) >= FEWEST_FOR_IDENTIFIER else self._sample

    @property
    def mark_is_open(self) -> bool:
        """Whether either decimal mark reads every cell, and it matters which."""
        return bool(self._ambiguous) and not any(self._attempts[mark].strays for mark in ".,")

    @property
    def order(self) -> str | None:
        """The order of day, month and year, if this column's own cells prove it."""
        best = self.dates.best if self.dates else []
        return best[0] if len(best) == 1 and not self._attempts[best[0]].strays else None

    @property
    def mark(self) -> str | None:
        """The decimal mark, if this column's own cells prove it."""
        point, comma = self._attempts["."], self._attempts[","]
        if self.thousands.shown:
            return "." if "," in self._ambiguous else ","
        if self._ways != [".", ","] or point.strays == comma.strays:
            return None
        return "." if not point.strays else "," if not comma.strays else None

    def decide(self, marks: set[str | None]) -> tuple[str, str]:
        """The kind and the decimal mark. `marks` are those that the table's columns prove."""
        if self._known == "vector" and not self.width:
            warn(f"Column {self.name!r} has no list of numbers, and is left out.")
            return "ignore", "."
        if self._known:
            return self._known, "."
        if "date" in self._ways:
            self._attempts["date"] = self._attempts[self.dates.best[0] if self.dates else "dmy"]
        way = min(self._ways, key=lambda way: self._attempts[way].strays, default=None)
        if way is not None and (kind := self._numeric_kind(way)):
            return kind, self._settle_mark(way, marks - {None}) if kind == "number" else "."
        return self._wordy_kind(), "."

    @property
    def _all_distinct(self) -> bool:
        return len(set(self.cells)) == len(self.cells) >= FEWEST_FOR_IDENTIFIER

    def _choose_ways(self) -> None:
        """Spare the other rows those readings that the first cells rule out."""
        if not self._forced and _are_vectors(self._sample):
            self._known = "vector"
        elif self._forced or len(self._sample) < FEWEST_FOR_IDENTIFIER:
            if not self._forced and any(_is_date(cell) for cell in self._sample):
                self._ways = list(dict.fromkeys([*self._ways, "date"]))
        elif cells := {cell for cell in self._sample if cell.lower() not in table_cells.NO_VALUE}:
            if sum(map(_is_date, cells)) > len(cells) / 2:
                self._ways = ["date"]
            elif not any(_is_number(cell) for cell in cells):
                self._ways = []

    def _try_dates(self, column: Column) -> None:
        plain = column.dates()
        if len(plain.strays):
            self.dates = self.dates or DateOrder(self.name)
            self.dates.add(column)
        for order in ORDERS:
            self._attempts[order].add(column, column.dates(order) if len(plain.strays) else plain)

    def _parse(self, column: Column, way: str) -> Parsed:
        if way == "." or "." not in self._ways or column.storage == "number":
            return column.numbers(way)
        if column.plain is not None:
            rows = np.flatnonzero(np.floor(column.plain) < column.plain)
            # Whole numbers read alike with either mark, unless they are written as 1.000.
            if not len(rows) and (self._attempts[","].strays or "." not in "".join(self._sample)):
                return column.numbers(".")
            # A decimal comma is ruled out by one cell such as 0.5, which saves reading the rest.
            start = int(rows[0]) if len(rows) else 0
            cells = column.texts(slice(start, start + CELLS_TRIED))
            if any(table_cells.spelt_number(cell, ",") is None for cell in cells):
                return Parsed(column.plain, rows)
        if not self._ambiguous and len(rows := column.ambiguous_rows()):
            self._ambiguous = column.cell(int(rows[0]))
        return column.numbers(",")

    def _numeric_kind(self, way: str) -> str | None:
        attempt, kind = self._attempts[way], "date" if way == "date" else "number"
        if not attempt.strays:
            if self._forced or kind == "date":
                return kind
            if self._named_as_id and self._all_distinct and all(map(_is_whole, self._sample)):
                return self._leave_out()
            return None if _are_codes(self._sample) or _are_codes(self._spread) else kind
        slips = attempt.strays <= max(2, STRAY_SHARE * attempt.read)
        if kind == "number" and not slips and self._measures(attempt.words):
            self.words = sorted(attempt.words)
            return kind
        if attempt.read < attempt.strays and not self._forced:
            return None
        if self._forced or slips:
            raise ValueError(
                f"Column {self.name!r} holds {kind}s, but also {attempt.first_stray}"
                f"{_and_more(attempt.strays - 1)}. Correct or empty such cells, or give the column "
                "the kind 'category'."
            )
        warn(
            f"Column {self.name!r} holds mostly {kind}s, but is not read as such because of "
            f"{attempt.first_stray}{_and_more(attempt.strays - 1)}."
        )
        return None

    def _measures(self, words: set[str]) -> bool:
        """Whether the cells beside a few words are too varied to learn anything as levels."""
        if len(words) > MOST_WORDS or self._named_as_id or any(map(_is_number, words)):
            return False
        numbers = list(filter(_is_number, set(self.cells)))
        return len(numbers) > FEWEST_FOR_IDENTIFIER and not _are_codes(numbers)

    def _settle_mark(self, way: str, marks: set[str | None]) -> str:
        if self.mark or not self._ambiguous:
            return self.mark or way
        if len(marks) == 1:
            return str(min(marks, key=str))
        if "," not in self._ambiguous and not marks and not self.thousands.possible:
            return "."  # as any program writes 1.234
        raise ValueError(
            f"Column {self.name!r} holds {self._ambiguous!r}, whose value depends on the decimal "
            "mark. Set decimal to '.' or ','."
        )

    def _wordy_kind(self) -> str:
        cells, counts = self.cells, Counter(self.cells)
        if marks_split(self.name, cells):
            warn(
                f"Column {self.name!r} marks rows for training and testing, and is left out unless "
                "given a kind. All the rows are used."
            )
            return "ignore"
        words = sum(n * _count_words(cell[:200]) for cell, n in counts.items()) / len(cells)
        length = sum(n * min(len(cell), 200) for cell, n in counts.items()) / len(cells)
        varied = len(counts) > len(cells) / 2
        # Length stands in for words in web addresses and paths.
        if words >= PROSE_WORDS or (varied and (words >= 2.5 or length > 40)):
            return "text"
        if self._all_distinct:
            return "text" if words >= 1.5 else self._leave_out()
        return "category"

    def _leave_out(self) -> str:
        warn(f"Column {self.name!r} looks like an identifier, and is left out unless given a kind.")
        return "ignore"


def sole_text_column(table: Table, kinds: Mapping[str, str], decimal: str | None) -> int | None:
    """The position of the table's text, if it has no other column but identifiers."""
    found: list[str] = []
    with warnings.catch_warnings(action="ignore"):
        for column in table.columns:
            survey = Survey(column.name, kinds.get(column.name), decimal, table.n_rows)
            try:
                survey.add({column.name: column})
                found.append(survey.decide(set())[0])
            except ValueError:  # which the whole table may yet settle
                return None
            if found[-1] in ("number", "date", "vector"):
                return None
    used = [k for k, kind in enumerate(found) if kind != "ignore"]
    if not used and len(found) == 1 and table.columns[0].plain is None:
        return 0  # a distinct word in each row, such as a name
    if len(used) != 1:
        return None
    column = table.columns[used[0]]
    # With nothing else to learn from, even a few short phrases are worth taking apart.
    phrases = column.name not in kinds and any(" " in cell for cell in column.head(SAMPLE))
    return (
        used[0] if found[used[0]] == "text" or (found[used[0]] == "category" and phrases) else None
    )


def marks_split(name: str, cells: list[str]) -> bool:
    """Whether a column says only which rows are meant for training and which for testing."""
    return bool(cells and _SPLIT_NAME.fullmatch(name)) and all(map(_SPLIT_LEVEL.fullmatch, cells))


def _count_words(cell: str) -> float:
    """Two characters of a script without spaces count as a word."""
    unspaced = 0 if cell.isascii() else count_unspaced(cell)
    return max(len(cell.split(None, 20)), min(unspaced / 2, 20))


def _and_more(count: int) -> str:
    return f" and {count:,} more like it" if count else ""


def _is_number(cell: str) -> bool:
    return len(cell) < 100 and any(table_cells.spelt_number(cell, m) is not None for m in ".,")


def _is_date(cell: str) -> bool:
    if cell.lower() in table_cells.NO_VALUE or len(cell) > 50:
        return False
    return any(spelt_date(cell, order) is not None for order in ORDERS)


def _is_whole(cell: str) -> bool:
    return table_cells.level_name(cell).isdigit()


def _are_vectors(cells: list[str]) -> bool:
    """Whether the first cells spell lists of numbers, as a CSV file holds embeddings."""
    filled = (cell for cell in cells if cell != "[]" and cell.lower() not in table_cells.NO_VALUE)
    first = list(islice(filled, CELLS_TRIED))
    return bool(first) and all(table_cells.listed_numbers(cell) is not None for cell in first)


def _are_codes(cells: list[str]) -> bool:
    """Digits padded with zeros to one width, such as postcodes, name things and count nothing."""
    padded = any(len(cell) > 1 and cell[0] == "0" for cell in cells)
    return padded and all(cell.isdigit() and len(cell) == len(cells[0]) for cell in cells)
