"""How one column becomes features: what is learnt of it, and then applied to it."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.exceptions import warn
from fastlogit.io.model.state import State
from fastlogit.runtime.types import Floats
from fastlogit.tables import cells as table_cells
from fastlogit.tables.cells import shortened
from fastlogit.tables.columns import NO_ROWS, Column
from fastlogit.tables.dates import EITHER, FIRST_YEAR, ORDERS
from fastlogit.tables.kinds import KINDS
from fastlogit.tables.matrix import Factor
from fastlogit.tables.outliers import far_out

FAR = 50  # standard deviations; a wrong decimal mark is a factor of a thousand
REFERENCE, EMPTY, UNSEEN = -1, -2, -3  # the codes of cells that have no feature
FEWEST_FLAGGED = 10  # outliers, for a feature of their own to learn anything


@dataclass
class ColumnEncoding:
    """How a column is read. Printed, it says so in words.

    The names of the fields are keys of the model file.
    """

    name: str
    kind: str  # one of KINDS
    decimal: str = "."
    n_empty: int = 0
    flagged: bool = False  # whether empty cells have a feature of their own
    mean: float = 0.0  # which fills empty cells
    scale: float | None = None  # the standard deviation, if standardised
    levels: list[str] = field(default_factory=list)  # those with a feature
    reference: str | None = None
    vectorizer: Any = None
    means: Any = field(default=None, compare=False, repr=False)  # a vector's, in place of `mean`
    order: str | None = None  # of the day, month and year in its strings
    first_year: int = FIRST_YEAR  # of the hundred that two digits stand for
    limits: Any = field(default=None, compare=False)  # the low and the high that outliers become
    n_outliers: int = 0
    blank: bool = False  # whether every cell was empty, so that nothing is known of its kind
    words: list[str] = field(default_factory=list)  # that stand in for numbers
    scales: Any = field(default=None, compare=False, repr=False)  # if a vector's units differ
    weight: float = 1.0  # which multiplies its features
    printed: bool = False  # whether levels are as their library printed them, as in files of 0.1.0

    @classmethod
    def restored(cls, state: State) -> "ColumnEncoding":
        encoding = cls(
            state.text("name"), state.text("kind", KINDS), state.text("decimal", (".", ","))
        )
        encoding.n_empty, encoding.flagged = state.integer("n_empty"), state.flag("flagged")
        encoding.mean, encoding.levels = state.number("mean"), state.strings("levels").tolist()
        encoding.scale = state.number("scale") if "scale" in state else None
        encoding.reference = state.text("reference") if "reference" in state else None
        state.require(encoding.scale is None or encoding.scale > 0, "scale", "positive")
        coded = encoding.kind == "category"
        state.require(coded or not encoding.levels, "levels", "empty for this kind")
        state.require(coded or encoding.numeric or not encoding.flagged, "flagged", "false")
        if "order" in state:
            encoding.order = state.text("order", (*ORDERS, EITHER))
            encoding.first_year = state.integer("first_year", 1000, 9900)
        if "limits" in state:
            encoding.limits = state.array("limits", np.float64, (2,))
            encoding.n_outliers = state.integer("n_outliers")
            sound = encoding.numeric and encoding.limits[0] < encoding.limits[1]
            state.require(sound, "limits", "a low and a high number")
        encoding.blank = "blank" in state and state.flag("blank")
        encoding.weight = state.number("weight") if "weight" in state else 1.0
        encoding.printed = "printed" not in state or state.flag("printed")
        encoding.words = state.strings("words").tolist() if "words" in state else []
        state.require(encoding.kind == "number" or not encoding.words, "words", "empty")
        if encoding.kind == "vector":
            encoding.means = state.array("means", np.float64, (None,))
            state.require(len(encoding.means), "means", "at least one number")
            if "scales" in state:
                encoding.scales = state.array("scales", np.float64, encoding.means.shape)
                state.require((encoding.scales > 0).all(), "scales", "positive")
        if encoding.kind == "text":
            from fastlogit.text.vectorizer import TextVectorizer

            encoding.vectorizer = state.instance("vectorizer", TextVectorizer)
            opens_no_files = encoding.vectorizer.input == "content"
            state.require(opens_no_files, "vectorizer", "one of texts, not of files")
        return encoding

    def __str__(self) -> str:
        if self.blank:
            return "wholly empty"
        said = {"date": "date, as days since 1970", "ignore": "left out"}.get(self.kind, self.kind)
        if self.decimal == ",":
            said += " with a decimal comma"
        if self.order in ORDERS:
            said += f", with the {('day', 'month', 'year')[ORDERS.index(self.order)]} first"
        if self.words:
            said += f", or {', '.join(map(shortened, self.words))}"
        if self.kind == "category":
            levels = self.levels if self.reference is None else [self.reference, *self.levels]
            shown = ", ".join(map(shortened, levels[:5])) + ", ..." * (len(levels) > 5)
            said += f" of {len(levels):,} level{'s' * (len(levels) != 1)}: {shown}"
            said += "" if self.reference is None else "; the first is the reference"
        if self.kind == "vector":
            said += f" of {len(self.means):,} number{'s' * (len(self.means) != 1)}"
        if self.scale is not None:
            said += ", standardised" + " one by one" * (self.scales is not None)
        if self.weight != 1:
            said += f", times {self.weight:.2g}"
        if self.limits is not None:
            said += f"; {self.n_outliers:,} far out, clipped to {self.limits[0]:.6g} to "
            said += f"{self.limits[1]:.6g}" + " and flagged" * self._flags_outliers
        if self.n_empty:
            done = ["filled with the mean"] * self.numeric + ["flagged"] * self.flagged
            said += f"; {self.n_empty:,} empty" + ", " * bool(done) + " and ".join(done)
        return said

    @property
    def numeric(self) -> bool:
        return self.kind in ("number", "date", "vector")

    def factors(self) -> list[tuple[list[str], str]]:
        """The features' names, and the kind or "flag", of each factor that `encode` gives."""
        if self.kind == "vector":
            names = [f"{self.name}[{j}]" for j in range(len(self.means))]
        else:
            names = [self.name] if self.numeric else [f"{self.name}={n}" for n in self.levels]
        own = [(names, self.kind)] if names else []
        flags = ["empty"] * self.flagged + ["far out"] * self._flags_outliers
        own += [([f"{self.name} is {flag}"], "flag") for flag in flags]
        return own + [([f"{self.name}={word}"], "flag") for word in self.words]

    def set_reference(self, level: str) -> None:
        """Take away a level's feature."""
        if level not in self.levels:
            raise ValueError(
                f"The reference {level!r} is not a level of column {self.name!r}, which is read "
                f"as: {self}."
            )
        self.reference = level
        self.levels.remove(level)

    def values(self, column: Column) -> tuple[Floats, NDArray[np.bool_] | None]:
        """A numeric column's values, with NaN where they are empty, and the rows that have any."""
        if self.kind == "vector":
            values, strays = column.vectors(len(self.means)), NO_ROWS
        elif self.kind == "date":
            values, strays = column.dates(self.order, self.first_year)
        else:
            values, strays = column.numbers(self.decimal)
        if self.blank:
            values, strays = np.where(np.isinf(values), np.nan, values), NO_ROWS
        if len(strays) and self.words:
            names, codes = column.levels
            strays = strays[np.array([name not in self.words for name in names])[codes[strays]]]
        if len(strays) and self.kind == "number" and self._has_other_mark(column, int(strays[0])):
            values, strays = column.numbers(self._other_mark)
        if not len(strays):
            if np.isfinite(values).all():
                return values, None
            by_row = values.reshape(len(values), -1)
            strays = np.flatnonzero(np.isinf(by_row).any(axis=1))
            if not len(strays):
                return values, np.isnan(by_row).any(axis=1)
        mark = " with a decimal comma" * (self.decimal == ",")
        dates = "dates in training's order, or" if self.order in ORDERS else "dates"
        wanted = f"{dates} such as 2024-12-31" if self.kind == "date" else f"finite numbers{mark}"
        raise ValueError(
            f"Column {self.name!r} must hold {wanted}, but has {column.quote(int(strays[0]))}."
        )

    def grown(self, column: Column, add_levels: bool, add_flag: bool) -> "ColumnEncoding":
        """This encoding, or a copy with features for the column's new levels and empty cells."""
        new, empty, add_flag = [], False, add_flag and not self.flagged
        if self.kind == "category":
            names, codes = column.levels
            positions = self._level_positions(column)
            present = np.flatnonzero(np.bincount(codes)).tolist()
            new = [names[k] for k in present if add_levels and positions[k] == UNSEEN]
            empty = any(positions[k] == EMPTY for k in present)
        elif self.numeric and add_flag:
            empty = self.values(column)[1] is not None
        if not new and not (empty and add_flag):
            return self
        levels = self.levels + table_cells.sorted_levels(list(set(new)))
        return replace(self, levels=levels, flagged=self.flagged or (empty and add_flag))

    def clipped(self, values: Floats) -> tuple[Floats, NDArray[np.bool_] | None]:
        """The values with their outliers brought in, and the rows of those."""
        if self.limits is None:
            return values, None
        far = far_out(values, self.limits)
        rows: Any = far if far.ndim == 1 else far.any(axis=1)
        return np.where(far, values.clip(*self.limits), values), rows

    def encode(self, column: Column, missing: str, unseen: str) -> list[Factor]:
        """The values of `factors`. `missing` and `unseen` are TableEncoder's."""
        if not self.numeric:
            factor, empty = self._encode_levels(column, unseen)
        else:
            values, empty = self.values(column)
            if self.scale is not None and self.kind == "number" and column.storage != "number":
                self._check_mark(column, values, self.scale)
            values, far = self.clipped(values)
            prepare = partial(self._standardised, fill=empty is not None)
            if self.kind == "vector":
                factor = Factor(len(self.means), values, prepare=prepare)
            else:
                factor = Factor(1, prepare(values))
        if missing == "error" and empty is not None:
            raise ValueError(
                f"Column {self.name!r} is empty (NaN) in {np.count_nonzero(empty):,} of its rows, "
                f"first in {column.place(int(empty.argmax()))}. Fill those cells or drop the rows."
            )
        if missing == "flag" and not (self.flagged or self.blank) and empty is not None:
            effect = "the mean" if self.numeric else "no level"
            warn(f"Column {self.name!r} had no empty cell in training; those here get {effect}.")
        own = [factor] if factor.width else []
        if self.flagged:
            own.append(Factor(1, np.zeros(len(column), bool) if empty is None else empty))
        if self._flags_outliers:
            own.append(Factor(1, far))
        for word in self.words:
            names, codes = column.levels
            own.append(Factor(1, np.array([name == word for name in names])[codes]))
        return own

    @property
    def _flags_outliers(self) -> bool:
        return self.n_outliers >= FEWEST_FLAGGED

    def _standardised(self, values: Floats, fill: bool) -> Floats:
        mean = self.mean if self.means is None else self.means
        if self.scale is not None:
            values, mean = values - mean, 0.0
            values /= self.scale if self.scales is None else self.scales
        return np.where(np.isnan(values), mean, values) if fill else values

    def _level_positions(self, column: Column) -> list[int]:
        names = column.levels.names
        positions = [self._positions.get(name, UNSEEN) for name in names]
        if UNSEEN in positions and self.printed and not column.holds_strings:
            return list(map(self._typed_position, names))
        return positions

    def _encode_levels(self, column: Column, unseen: str) -> tuple[Factor, Any]:
        positions, own = self._level_positions(column), column.levels.codes
        codes = np.array(positions, np.int64)[own]
        if unseen != "ignore" and not self.blank and UNSEEN in positions and UNSEEN in codes:
            if unseen == "error":
                raise ValueError(
                    f"Column {self.name!r} has {column.quote(int(codes.argmin()))}, a level that "
                    "was not seen in training."
                )
            effect = (
                "add nothing to the score" if self.reference is None else "count as the reference"
            )
            warn(f"Column {self.name!r} has levels that were not seen in training, which {effect}.")
        has_empty = EMPTY in positions and EMPTY in codes
        return Factor(len(self.levels), None, codes), codes == EMPTY if has_empty else None

    @cached_property
    def _positions(self) -> dict[str | None, int]:
        return {"": EMPTY, self.reference: REFERENCE} | {n: k for k, n in enumerate(self.levels)}

    def _typed_position(self, name: str) -> int:
        whole = re.sub(r"^(\d\d:\d\d:\d\d)\.\d+$", r"\1", name)  # as Polars prints a time
        return self._typed_positions.get(name, self._typed_positions.get(whole, UNSEEN))

    @cached_property
    def _typed_positions(self) -> dict[str | None, int]:
        levels = [(level, k) for level, k in self._positions.items() if level]
        typed = {name: k for level, k in levels for name in table_cells.typed_names(level)}
        return typed | self._positions

    @property
    def _other_mark(self) -> str:
        return "," if self.decimal == "." else "."

    def _has_other_mark(self, column: Column, stray: int) -> bool:
        """Whether rows from another country can be read with no cell changing its value."""
        if len(column.numbers(self._other_mark).strays):
            return False
        if len(ambiguous := column.ambiguous_rows()):
            raise ValueError(
                f"Column {self.name!r} had the decimal mark {self.decimal!r} in training, but has "
                f"{column.quote(stray)}, so {column.quote(int(ambiguous[0]))} could be either of "
                f"two numbers. Write the column with the mark {self.decimal!r}."
            )
        return True

    def _check_mark(self, column: Column, values: Floats, scale: float) -> None:
        """Cells such as 1,234 do not show that they are from another country; their size does."""
        far = np.abs(values - self.mean) > FAR * scale
        if far.any():
            other, strays = column.numbers(self._other_mark)
            if not len(strays) and (np.abs(other[far] - self.mean) < FAR * scale).all():
                warn(
                    f"Column {self.name!r} has {column.quote(int(far.argmax()))}. It is read with "
                    f"training's decimal mark, {self.decimal!r}, but its size suggests that "
                    f"{self._other_mark!r} is meant."
                )
