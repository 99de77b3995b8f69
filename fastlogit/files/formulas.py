"""A file's columns, as a formula takes them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from fastlogit.files.description import Files, refuse
from fastlogit.stats.inference.formula import FileColumns, Formula
from fastlogit.tables.cells import plain_numbers
from fastlogit.tables.columns import Table
from fastlogit.tables.encoder import TableEncoder


def formula_for(
    text: str, table: Any, files: Files, kinds: Mapping[str, str], roles: Iterable[str]
) -> Formula:
    """Over an open table's columns, but for those to ignore."""
    ignored = {table.find(name) for name, kind in kinds.items() if kind == "ignore"}
    columns = [name for name in table.names if name not in ignored]
    formula = Formula(text, columns, {}, map(table.find, roles))
    if files.label and table.find(files.label) != formula.outcome:
        refuse(["label"], "is not the outcome that `formula` has on its left")
    return formula


def typed_columns(table: Table, encoder: TableEncoder) -> FileColumns:
    """Numbers and categories as the encoder reads them, with each reference level first."""
    readings = encoder.fit(table).columns_
    if words := [name for name, own in readings.items() if own.kind in ("text", "ignore")]:
        kinds = dict(encoder.kinds or {}) | dict.fromkeys(words, "category")
        readings = encoder.set_params(kinds=kinds).fit(table).columns_
    typed = FileColumns()
    typed.first_row = table.columns[0].first_row
    for column in table.columns:
        reading = readings[column.name]
        if reading.words:
            raise ValueError(
                f"Column {column.name!r} must hold numbers, but has {reading.words[0]!r}."
            )
        if reading.numeric:
            typed[column.name] = reading.values(column)[0]
            continue
        levels: Any = [] if reading.reference is None else [reading.reference, *reading.levels]
        codes = pd.Index(levels).get_indexer(column.levels.names)[column.levels.codes]
        numbers = plain_numbers(levels)
        if numbers is not None and not (numbers % 1).any() and len(set(numbers)) == len(levels):
            levels = numbers.astype(np.int64)  # so that Treatment(2) finds its level
        typed[column.name] = pd.Series(pd.Categorical.from_codes(codes, levels))
    return typed
