"""A file's columns as the variables of a statistical model, in which any cell may be missing."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from fastlogit.files.labels import Cell, Codes, Labels
from fastlogit.problem.frames import as_array
from fastlogit.problem.series import factorize, unwrapped
from fastlogit.runtime.types import Floats
from fastlogit.stats.inference.reading import NA_VALUES
from fastlogit.tables.columns import as_table
from fastlogit.tables.encoder import TableEncoder
from fastlogit.tables.kinds import Survey

FIRST_ROW = 1  # as in every message about a file; the header is not a row
_ROW_NAMES = re.compile(r"(?i)index|rownames?|unnamed: 0|__index_level_0__|\.\.\.1")
_CODE = re.compile(r"[A-Z]{2}")  # among which NA is Namibia or North America


class _Named(np.ndarray):
    """A column's values with its name, which `infer` reads as it does that of a series."""

    name = ""


def named(values: Any, name: str) -> _Named:
    view: _Named = values.view(_Named)
    view.name = name
    return view


class Outcomes(Labels):
    """Labels, of which a row may have none."""

    def __init__(self, na_values: Sequence[str] | None) -> None:
        super().__init__(several=False)
        self._na_values = set(NA_VALUES if na_values is None else na_values)

    def read(self, cells: Sequence[Cell], place: Callable[[int], str]) -> Codes:
        blank = {cell: None for cell in set(cells) if str(cell).strip() in self._na_values}
        return super().read([blank.get(cell, cell) for cell in cells] if blank else cells, place)

    def decode(self, codes: Codes) -> Any:
        return np.array([own[0] if own else None for own in self._codes], object)[codes]

    def reference(self, named: Any, column: Any) -> Any:
        """The class that is named, or else the first that the column declares, or the least."""
        classes = Labels(self.counts)
        if named is not None:
            return classes.class_of(named)
        if unwrapped(column)[1] == "ordered":
            declared = (classes.class_of(str(label)) for label in factorize(column)[0])
            return next((label for label in declared if label in self.counts), None)
        with suppress(ValueError):  # as text, 10 would come before 2
            return min(sorted(self.counts), key=float)
        return None


def why_unfit(name: str, cells: Any, decimal: str | None) -> str | None:
    """Why a column cannot be a term, if it cannot."""
    if cells.null_count == len(cells):
        return "it is empty"
    if _ROW_NAMES.fullmatch(name) and len(cells.unique()) == len(cells):
        return "it only names the rows"
    if unwrapped(cells)[1] == "strings":
        survey = Survey(name, None, decimal, len(cells))
        # The encoder gives these errors and warnings, once it has seen the other columns.
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):
            survey.add({name: as_table({name: cells}).columns[0]})
            return "it holds names or free text" if survey.decide(set())[0] == "text" else None
    return None


def blanked(cells: Any, na_values: Sequence[str] | None) -> Any:
    """An Arrow column, with a null for each cell that means no value."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if unwrapped(cells)[1] not in (("strings", "plain") if na_values else ("strings",)):
        return cells
    spelt = pc.utf8_trim_whitespace(cells.cast(pa.large_string()))
    markers = {"", *(NA_VALUES if na_values is None else na_values)}
    distinct = spelt.unique().drop_null()
    others = set(as_array(distinct[: 26 * 26 + len(markers)])) - markers
    if na_values is None and len(others) > 1 and all(map(_CODE.fullmatch, others)):
        markers.remove("NA")
    blank = pc.match_substring_regex(spelt, f"^({'|'.join(map(re.escape, markers))})$")
    return pc.if_else(blank, pa.nulls(1, cells.type)[0], cells)


def as_numbers(name: str, cells: Any, decimal: str | None) -> Floats:
    """With NaN for an empty cell."""
    table = as_table({name: cells}).located(FIRST_ROW)
    encoder = TableEncoder(kinds={name: "number"}, decimal=decimal, missing="fill").fit(table)
    if words := encoder.columns_[name].words:
        raise ValueError(f"Column {name!r} must hold numbers, but has {words[0]!r}.")
    return encoder.columns_[name].values(table.columns[0])[0]


def as_groups(name: str, cells: Any) -> Any:
    levels, codes = as_table({name: cells}).columns[0].levels
    return np.array([level or None for level in levels], object)[codes]
