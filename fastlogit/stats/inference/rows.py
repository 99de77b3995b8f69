"""Which of the user's rows a fit has, and what they are called."""

import re
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.exceptions import CollinearityError, SeparationError
from fastlogit.problem import frames, series
from fastlogit.problem.vectors import check_length
from fastlogit.runtime.extras import is_sparse
from fastlogit.runtime.types import Indices
from fastlogit.stats.rendering import listing

Mask = NDArray[np.bool_]


@dataclass
class GivenRows:
    index: Any = None  # pandas', of all the rows that were given
    first: int = 0  # what messages call the first row
    complete: Mask | None = None  # None if every row is
    gaps: dict[str, int] = field(default_factory=dict)  # the empty cells of each column

    @classmethod
    def of(cls, X: Any, y: Any) -> "GivenRows":
        holders = [*(X.values() if type(X) is dict else [X]), y]
        index = next((each.index for each in holders if hasattr(each, "iloc")), None)
        return cls(index, X.columns[0].first_row if _is_table(X) else 0)

    @cached_property
    def indexed(self) -> bool:
        """Whether there is an index that tells the rows apart, and is not just their positions."""
        if self.index is None or not self.index.is_unique:
            return False
        return not self.index.equals(sys.modules["pandas"].RangeIndex(len(self.index)))

    def names(self, fitted: Indices, first: int = 0) -> NDArray[Any]:
        """What the user calls the rows at some positions among those that were fitted."""
        given = fitted if self.complete is None else np.flatnonzero(self.complete)[fitted]
        return self._named(given, first)

    @property
    def dropped(self) -> NDArray[Any]:
        given = np.flatnonzero([] if self.complete is None else ~self.complete)
        return self._named(given, self.first)

    def naming(self, first: int) -> str:
        if self.indexed:
            counts = getattr(self.index, "step", None) == 1
            return (
                f"Rows count from {self.index[0]}." if counts else "Rows are named by their index."
            )
        repeats = self.index is not None and not self.index.is_unique
        return f"Rows count from {first}{', since the index has repeats' * repeats}."

    def notes(self) -> list[str]:
        if self.complete is None:
            return []
        dropped = self.dropped
        which = listing([*map(str, dropped[:12].tolist()), *[""] * (len(dropped) - 12)], 12)
        where = listing([f"{name} ({n:,})" for name, n in self.gaps.items()], len(self.gaps))
        verb, rows = ("is", "row") if len(dropped) == 1 else ("are", "rows")
        return [
            f"{len(dropped):,} of the {len(self.complete):,} rows {verb} left out for missing "
            f"values in {where}: {rows} {which}. {self.naming(self.first)}"
        ]

    def drop(
        self, gaps: Mapping[str, Mask], arguments: Mapping[str, Any], n_rows: int | None
    ) -> None:
        """Keep the rows that have none of X's `gaps`, and a value in each other argument.
        `n_rows` is needed only if X has no columns."""
        found, n_rows = dict(gaps), n_rows or len(next(iter(gaps.values()), ()))
        for name, given in arguments.items():
            if _has_rows(given):
                check_length(name, empty := _empty_rows(given), n_rows)
                own = str(getattr(given, "name", None) or name)
                found[own] = found.get(own, False) | empty
        self.gaps = {name: int(empty.sum()) for name, empty in found.items() if empty.any()}
        if self.gaps:
            self.complete = ~np.logical_or.reduce([found[name] for name in self.gaps])
            if not self.complete.any():
                worst = max(self.gaps, key=self.gaps.__getitem__)
                raise ValueError(
                    f"None of the {n_rows:,} rows is complete: {worst!r} alone is missing in "
                    f"{self.gaps[worst]:,}. Leave such columns out."
                )

    def taken(self, given: Any) -> Any:
        """The complete rows of an argument, in the form that it came in."""
        if self.complete is None or not _has_rows(given):
            return given
        return _take(given, np.flatnonzero(self.complete))

    @contextmanager
    def renumbering(self) -> Iterator[None]:
        """For checks that see only the fitted rows, count them from 0 and know of no others."""
        try:
            yield
        except ValueError as error:
            if self.complete is not None or self.first or self.indexed:

                def renamed(found: re.Match[str]) -> str:
                    return f"in row {self.names(np.array([int(found[1])]), self.first)[0]}"

                error.args = (re.sub(r"in row (\d+)", renamed, str(error)),)
            if isinstance(error, CollinearityError | SeparationError):
                error.args = (" ".join([str(error), *self.notes()]),)
            elif self.complete is None and "NaN" in str(error):
                error.args = (f"{error} missing='drop' leaves out incomplete rows.",)
            raise

    def _named(self, given: Indices, first: int) -> NDArray[Any]:
        if not self.indexed:
            return given + first
        labels = self.index[given]
        return labels.to_numpy(None if labels.dtype.kind in "iu" else object)


def gaps_in(X: Any, encoder: Any) -> dict[str, Mask]:
    """The rows in which each column is empty, if the model will use it."""
    from fastlogit.tables.columns import as_table
    from fastlogit.tables.encoder import TableEncoder

    if is_sparse(X) or len(getattr(X, "shape", ())) == 1 or series.is_arrow(X):
        return {str(getattr(X, "name", None) or "X"): _empty_rows(X)}
    table = as_table(X)
    if encoder is None and all(column.storage == "number" for column in table.columns):
        return {column.name: _empty_rows(column.source) for column in table.columns}
    # Only a column's kind tells whether a cell such as "n/a" is empty.
    options = encoder.get_params(deep=False) if isinstance(encoder, TableEncoder) else {}
    with warnings.catch_warnings(action="ignore"):  # the fit itself will give them
        readings = TableEncoder(**options).fit(table).columns_
    gaps = {}
    for column in table.columns:
        reading, empty = readings[column.name], None
        if reading.numeric:
            empty = reading.values(column)[1]
        elif reading.kind == "category":
            names, codes = column.levels
            empty = np.array([not name for name in names])[codes]
        gaps[column.name] = np.zeros(table.n_rows, bool) if empty is None else empty
    return gaps


def _has_rows(given: Any) -> bool:
    return not (given is None or np.isscalar(given) or getattr(given, "ndim", 1) == 0)


def _is_table(X: Any) -> bool:
    module = sys.modules.get("fastlogit.tables.columns")  # which plain arrays never load
    return module is not None and isinstance(X, module.Table)


def _empty_rows(given: Any) -> Mask:
    if is_sparse(given):
        entries = given.tocoo()
        return np.bincount(entries.row[np.isnan(entries.data)], minlength=given.shape[0]) > 0
    cells = frames.as_array(given)
    if cells.dtype == object:
        empty = np.frompyfunc(series.is_missing, 1, 1)(cells).astype(bool)
    else:
        empty = cells != cells
    return empty.any(axis=tuple(range(1, empty.ndim)))


def _take(given: Any, rows: Indices) -> Any:
    if is_sparse(given):
        return given.tocsr()[rows]
    if isinstance(given, Mapping):
        return {name: _take(column, rows) for name, column in given.items()}
    if _is_table(given):
        columns = [
            type(c)(c.name, c.storage, _take(c.source, rows), c.dictionary, c.ordered)
            for c in given.columns
        ]
        return given._replace(columns=columns, n_rows=len(rows))
    if isinstance(given, list | tuple | range):
        return [given[row] for row in rows.tolist()]
    if series.is_arrow(given):  # which would import pandas to read NumPy's positions
        pa = sys.modules["pyarrow"]
        places = pa.py_buffer(rows.astype(np.int64))
        return given.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, places]))
    if hasattr(given, "iloc"):
        return given.take(rows)
    return frames.take_rows(given, rows) if hasattr(type(given), "columns") else given[rows]
