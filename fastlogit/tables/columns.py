"""The columns of a frame, a dict or an array, in one form."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import timedelta
from functools import cached_property
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlogit.problem import frames, native, series
from fastlogit.problem.frames import as_array
from fastlogit.problem.pairing import in_step
from fastlogit.problem.series import is_missing
from fastlogit.runtime.types import Floats, Indices
from fastlogit.tables import cells as table_cells
from fastlogit.tables.dates import FIRST_YEAR, days, spelt_date

NO_ROWS: Indices = np.empty(0, np.int64)
VIEW_BYTES = 16  # for each cell, in the codes and numbers that a Column keeps
_LISTS = (list, tuple, np.ndarray)


class Levels(NamedTuple):
    """Row i holds names[codes[i]]. An empty cell's name is "", and names may repeat."""

    names: list[str]
    codes: Indices


class Parsed(NamedTuple):
    """NaN stands for an empty cell, and for the stray cells, whose rows are listed."""

    values: Floats
    strays: Indices


class Column:
    """`storage` is "number", "date", "category", "vector" or, for anything else, "cells".

    `source` is an array, except that the strings and lists of Arrow and Polars stay as they are.
    A category's source holds positions in `dictionary`. Each view of the values is worked out
    when first wanted, and kept.
    """

    first_row, file = 0, ""  # of a chunk among others, for messages
    origin: Callable[[int], tuple[int, str]] | None = None  # both, for each of some mixed rows
    unit = "row"  # what they count

    def __init__(
        self, name: str, storage: str, source: Any, dictionary: Any = None, ordered: bool = False
    ) -> None:
        self.name = name
        self.storage = storage
        self.source = source
        self.dictionary = dictionary
        self.ordered = ordered  # whether the dictionary is in an order that was chosen
        self._parsed: dict[str, Parsed] = {}

    def __len__(self) -> int:
        return len(self.source)

    def copy(self) -> "Column":
        dictionary = None if self.dictionary is None else self.dictionary.copy()
        copy = Column(self.name, self.storage, native.copied(self.source), dictionary, self.ordered)
        copy.first_row, copy.file, copy.origin = self.first_row, self.file, self.origin
        return copy

    @property
    def nbytes(self) -> int:
        size = native.size_of(self.source)
        return 2 * size if self.storage == "vector" else size + VIEW_BYTES * len(self)

    @property
    def holds_strings(self) -> bool:
        return any(isinstance(cell, str) for cell in self._cells(slice(16)))

    def place(self, row: int) -> str:
        number, file = self.origin(row) if self.origin else (self.first_row + row, self.file)
        return f"{self.unit} {number}" + (f" of {file}" if file else "")

    def quote(self, row: int) -> str:
        """A cell and its place, for a message."""
        return f"{table_cells.shortened(self.cell(row))} in {self.place(row)}"

    def cell(self, row: int) -> str:
        return self.texts(slice(row, row + 1))[0].strip()

    def texts(self, rows: slice = slice(None)) -> list[str]:
        return [cell if type(cell) is str else _as_text(cell) for cell in self._cells(rows)]

    def head(self, count: int) -> list[str]:
        """The cells that are not empty among the first `count`."""
        return [text for text in map(str.strip, self.texts(slice(count))) if text]

    @cached_property
    def levels(self) -> Levels:
        values, codes = self._factorize()
        return Levels(["" if is_missing(v) else table_cells.level_name(v) for v in values], codes)

    def numbers(self, mark: str) -> Parsed:
        """The cells as numbers with this decimal mark."""
        if (mark == "." or self.storage == "number") and self.plain is not None:
            return Parsed(self.plain, NO_ROWS)
        if mark not in self._parsed and (found := self._grouped()):
            self._parsed[mark] = found
        return self._parse(mark, lambda cell: table_cells.spelt_number(cell, mark))

    def ambiguous_rows(self) -> Indices:
        """The rows, such as those of 1,234, that hold another number with each decimal mark."""
        point, comma = self.numbers(".").values, self.numbers(",").values
        return np.flatnonzero((point < comma) | (point > comma))

    def dates(self, order: str | None = None, first_year: int = FIRST_YEAR) -> Parsed:
        """The cells as days from 1970."""
        if self.storage == "date":
            return Parsed(days(self.source), NO_ROWS)
        return self._parse(f"{order} {first_year}", lambda c: spelt_date(c, order, first_year))

    @cached_property
    def plain(self) -> Floats | None:
        """The cells as numbers, if that takes no judgement."""
        if self.storage == "number":
            return np.asarray(self.source, np.float64)
        if self.storage != "cells":
            return None
        first = [c for c in self.head(16) if c.lower() not in table_cells.NO_VALUE]
        if table_cells.plain_numbers(first) is None:
            return None
        if not isinstance(self.source, np.ndarray):
            return native.parse_floats(self.source, table_cells.NO_VALUE_PATTERN)
        try:
            return table_cells.plain_numbers(self._cells())
        except TypeError:  # not all strings
            return table_cells.plain_numbers([text or None for text in self.texts()])

    def vectors(self, width: int | None = None) -> NDArray[Any]:
        """A row for each list of `width` numbers, by default the first's; NaN for an empty cell."""
        numbers, lengths = self._lists
        present = lengths > 0
        width = width or int(lengths[present.argmax()])
        if (wrong := present & (lengths != width)).any():
            row = int(wrong.argmax())
            raise ValueError(
                f"Column {self.name!r} holds lists of {width:,} numbers, but one of "
                f"{lengths[row]:,} in {self.place(row)}. Make them one length, or give the column "
                "the kind 'text'."
            )
        if present.all():
            return numbers.reshape(len(self), width)
        vectors = np.full((len(self), width), np.nan, numbers.dtype)
        vectors[present] = numbers.reshape(np.count_nonzero(present), width)
        return vectors

    @cached_property
    def _lists(self) -> tuple[NDArray[Any], Indices]:
        """Every list's numbers end to end, and each list's length."""
        if series.unwrapped(self.source)[1] == "vectors":
            numbers, lengths = native.flattened(self.source)
        else:
            lists = [table_cells.listed_numbers(cell) for cell in self._cells()]
            lengths = np.array([-1 if own is None else len(own) for own in lists], np.int64)
            if lengths.min(initial=0) < 0:
                raise ValueError(
                    f"Column {self.name!r} must hold lists of numbers, but has "
                    f"{self.quote(int(lengths.argmin()))}."
                )
            numbers = np.concatenate([np.empty(0, np.float32), *lists])
        return (numbers if numbers.dtype == np.float32 else np.asarray(numbers, float)), lengths

    def _grouped(self) -> Parsed | None:
        """Plain numbers with each point between thousands, if their library can tell at once."""
        if isinstance(self.source, np.ndarray) or self.plain is None:
            return None
        grouped = native.matches(self.source, r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$")
        if not grouped.all() and (native.matches(self.source, r"\.") != grouped).any():
            return None
        return Parsed(
            np.where(grouped, np.rint(1000 * self.plain.clip(-1000, 1000)), self.plain), NO_ROWS
        )

    def _parse(self, key: str, read: Callable[[str], float | None]) -> Parsed:
        if key not in self._parsed:
            values, codes = self._factorize()
            found = [_read_cell(value, read, key in (".", ",")) for value in values]
            stray = np.array([number is None for number in found], bool)
            parsed = np.array(found, np.float64)[codes]
            self._parsed[key] = Parsed(parsed, np.flatnonzero(stray[codes]))
        return self._parsed[key]

    def _cells(self, rows: slice = slice(None)) -> list[Any]:
        cells = self.source[rows]
        return series.as_list(cells if self.dictionary is None else self.dictionary[cells])

    def _factorize(self) -> tuple[list[Any], Indices]:
        if self.dictionary is not None:
            return series.as_list(self.dictionary), self.source
        try:
            values, codes = series.factorize(
                np.array(self.texts(), object) if self.storage == "vector" else self.source
            )
        except TypeError as error:
            raise TypeError(
                f"Column {self.name!r} has a cell of {error}, but each argument must be a string, "
                "a number or a date."
            ) from None
        return series.as_list(values), codes


class Table(NamedTuple):
    columns: list[Column]
    n_rows: int
    named: bool

    def located(self, first_row: int, file: str = "") -> "Table":
        """Say where these rows are among others, for messages."""
        for column in self.columns:
            column.first_row, column.file = first_row, file
        return self

    def copy(self) -> "Table":
        """A table that shares no memory that the caller could change, and can be pickled."""
        return self._replace(columns=[column.copy() for column in self.columns])

    @property
    def nbytes(self) -> int:
        """About how much memory the table takes once it has been encoded."""
        return sum(column.nbytes for column in self.columns)


def spread(n_rows: int, count: int) -> Indices:
    """About `count` rows from all over a table, in order. Golden steps follow no period of it."""
    if n_rows <= count:
        return np.arange(n_rows)
    return np.sort(np.arange(count) * ((5**0.5 - 1) / 2) % 1 * n_rows).astype(np.int64)


def as_table(X: Any) -> Table:
    if isinstance(X, Table):
        return X
    (X,) = in_step(X=X)
    if hasattr(X, "toarray"):
        raise TypeError("Sparse input is not supported: it needs no encoding, so use it as it is.")
    found = (list(X), list(X.values())) if isinstance(X, Mapping) else frames.frame_columns(X)
    given, sources = found or (None, _array_columns(X))
    names = [f"x{j}" for j in range(len(sources))] if given is None else frames.distinct(given)
    columns = list(map(_as_column, names, sources))
    lengths = {len(column.source): column.name for column in columns}
    if len(lengths) != 1:
        sizes = ", ".join(f"{name!r} has {length} rows" for length, name in lengths.items())
        raise ValueError(f"X needs columns of one length, but {sizes or 'it has none'}.")
    return Table(columns, len(columns[0]), given is not None)


def _array_columns(X: Any) -> list[NDArray[Any]]:
    array = as_array(X)
    if array.ndim != 2:
        raise ValueError(
            f"Expected a table, but X has the shape {array.shape}. Reshape your data, or pass "
            "a frame or a dict of columns."
        )
    if not array.shape[1]:
        raise ValueError(
            f"Found 0 feature(s) (shape={array.shape}) while a minimum of 1 is required."
        )
    return list(array.T)


def _as_column(name: str, source: Any) -> Column:
    if isinstance(source, list | tuple):
        source = series.narrowed(np.fromiter(source, object, len(source)))
    source, layout = series.unwrapped(source)
    if layout in ("vectors", "strings"):
        return Column(name, "vector" if layout == "vectors" else "cells", source)
    if layout in series.CODED:
        dictionary, codes = series.factorize(source)
        return Column(name, "category", codes, dictionary, layout == "ordered")
    array = as_array(source)
    kind = array.dtype.kind
    if kind == "c":
        raise ValueError(f"Complex data not supported, as in column {name!r}.")
    if array.ndim == 2:
        return _as_column(name, array if kind in "biuf" else array.tolist())
    if array.ndim != 1:
        raise ValueError(f"Column {name!r} must be a vector, but has the shape {array.shape}.")
    if kind == "O":
        return _object_column(name, array, nested=layout == "nested")
    return Column(name, "number" if kind in "biuf" else "date" if kind in "mM" else "cells", array)


def _object_column(name: str, cells: NDArray[Any], nested: bool) -> Column:
    """The first cell that is not empty tells lists and durations from the rest."""
    present = (cell for cell in cells if not is_missing(cell))
    first = next(present, None)
    if isinstance(first, timedelta) and all(isinstance(cell, timedelta) for cell in present):
        return Column(
            name, "date", np.array([None if is_missing(c) else c for c in cells], "m8[us]")
        )
    if not nested and not isinstance(first, _LISTS):
        return Column(name, "cells", cells)
    items = (item for cell in cells if isinstance(cell, _LISTS) for item in cell)
    if isinstance(next((item for item in items if not _is_null(item)), None), Number | np.bool_):
        return Column(name, "vector", cells)
    return Column(name, "cells", np.array([_as_text(cell) for cell in cells], object))


def _is_null(item: Any) -> bool:
    return not isinstance(item, Number) and is_missing(item)


def _as_text(cell: Any) -> str:
    """Lists and records are spelt as in a JSON file."""
    cell = cell.tolist() if isinstance(cell, np.ndarray) else cell
    if isinstance(cell, list | tuple | dict):
        return json.dumps(cell, ensure_ascii=False, separators=(",", ":"), default=_as_text)
    return "" if is_missing(cell) else str(cell)


def _read_cell(cell: Any, read: Callable[[str], float | None], numeric: bool) -> float | None:
    if is_missing(cell):
        return np.nan
    if isinstance(cell, timedelta) and not numeric:
        return cell / timedelta(days=1)
    if numeric and isinstance(cell, Number):
        with suppress(OverflowError):
            return float(cell)  # type: ignore[arg-type]
    return read(str(cell).strip())
