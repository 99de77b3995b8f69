"""A batch's rows as their file has them: to carry to another file, and to name by their lines."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from fastlogit.exceptions import warn

T = TypeVar("T")
Column = Any  # a list of Python's values, or an array of NumPy or Arrow
FAULTS_NAMED = 5  # more would bury the other messages


class Style(NamedTuple):
    """Records can be copied as bytes to a file of the same style."""

    format: str  # "csv", "jsonl" or "lines"
    delimiter: str = ""
    quote: str = ""
    titles: tuple[str, ...] = ()


class Records:
    """Columns by name. A subclass works out each view when it is first wanted, if ever."""

    style: Style | None = None
    header: bytes | None = None  # a CSV's line of titles
    columns: dict[str, Column]
    raw: list[bytes]  # each record without its line break, for CSV and lines
    lines: Sequence[int] | None = None  # the number of each record's first

    def __init__(self, columns: dict[str, Column]) -> None:
        self.columns = columns

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    def exact(self, name: str, cells: Column) -> Column:
        """The values of a column that the reader gave as `cells`, with the file's own types."""
        return cells


class LineRecords(Records):
    """A block of lines, of which those that `is_row` accepts by position and content are rows."""

    style = Style("lines")

    def __init__(
        self,
        block: bytes,
        first_line: int,
        at_cr: bool,
        is_row: Callable[[int, bytes], bool] | None = None,
    ) -> None:
        self._block, self.first_line, self._at_cr, self.is_row = block, first_line, at_cr, is_row

    @cached_property
    def every_line(self) -> list[bytes]:
        if self._at_cr:
            return self._block.splitlines()
        return self._block.removesuffix(b"\n").split(b"\n")

    @cached_property
    def lines(self) -> Sequence[int]:  # type: ignore[override]
        numbered = enumerate(self.every_line, self.first_line)
        return [k for k, line in numbered if not self.is_row or self.is_row(k, line)]

    @cached_property
    def raw(self) -> list[bytes]:  # type: ignore[override]
        if not self.is_row:
            return self.every_line
        return [self.every_line[k - self.first_line] for k in self.lines]

    @cached_property
    def columns(self) -> dict[str, Column]:  # type: ignore[override]
        return {"text": [line.rstrip(b"\r").decode(errors="backslashreplace") for line in self.raw]}


class Skipped:
    """Counts the bad records that are passed over, and names the first few."""

    def __init__(self) -> None:
        self.count = 0

    def add(self, fault: ValueError) -> None:
        self.count += 1
        if self.count <= FAULTS_NAMED:
            warn(f"A record is skipped. {fault}")


def by_halves(attempt: Callable[[range], T], rows: range) -> Iterator[tuple[range, T | ValueError]]:
    """In order, the result of each run of rows that works, and the error of each that fails."""
    try:
        yield rows, attempt(rows)
        return
    except ValueError as error:
        if len(rows) == 1:
            yield rows, error
            return
    yield from by_halves(attempt, rows[: len(rows) // 2])
    yield from by_halves(attempt, rows[len(rows) // 2 :])
