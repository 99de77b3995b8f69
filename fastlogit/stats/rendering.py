"""Results laid out once, and shown as text, as HTML, as JSON values or as a data frame."""

from __future__ import annotations

import html
import math
import textwrap
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlogit.runtime.display import printable

LINE_WIDTH = 100


class ResultTable:
    """Named columns of equal length, each also an attribute. The first says what a row is about.

    Parameters
    ----------
    columns : dict of arrays
    formats, titles : dict of str, default=None
        For any column, a format as `number` takes it, and a heading other than its name.
    """

    def __init__(
        self,
        columns: Mapping[str, ArrayLike],
        formats: Mapping[str, str] | None = None,
        titles: Mapping[str, str] | None = None,
    ) -> None:
        self.columns = {name: np.asarray(values) for name, values in columns.items()}
        self._formats, self._titles = formats or {}, titles or {}

    def __getattr__(self, name: str) -> NDArray[Any]:
        try:
            return vars(self)["columns"][name]
        except KeyError:
            raise AttributeError(f"The table has no column {name!r}.") from None

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.columns[name]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for row in zip(*(values.tolist() for values in self.columns.values()), strict=True):
            yield dict(zip(self.columns, row, strict=True))

    def head(self, count: int) -> ResultTable:
        """The first `count` rows."""
        return self.take(slice(count))

    def take(self, rows: slice | NDArray[np.integer]) -> ResultTable:
        """The `rows` at some positions."""
        columns = {name: values[rows] for name, values in self.columns.items()}
        return ResultTable(columns, self._formats, self._titles)

    def without(self, *names: str) -> ResultTable:
        """All but the columns that have these `names`."""
        columns = {name: values for name, values in self.columns.items() if name not in names}
        return ResultTable(columns, self._formats, self._titles)

    def to_frame(self, library: str = "pandas") -> Any:
        """The table as a DataFrame.

        Parameters
        ----------
        library : {"pandas", "polars"}, default="pandas"
        """
        return import_module(library).DataFrame(self.columns)

    def __repr__(self) -> str:
        padded = []
        for cells, is_text in self._cells():
            widths = [_width(cell) for cell in cells]
            widest = max(widths)
            gaps = [" " * (widest - width) for width in widths]
            padded.append([c + g if is_text else g + c for c, g in zip(cells, gaps, strict=True)])
        return "\n".join("  ".join(line).rstrip() for line in zip(*padded, strict=True))

    def _repr_html_(self) -> str:
        columns = []
        for cells, is_text in self._cells():
            side, tags = "left" if is_text else "right", ["th"] + ["td"] * len(self)
            columns.append(
                [
                    f'<{tag} style="text-align: {side}">{html.escape(cell)}</{tag}>'
                    for tag, cell in zip(tags, cells, strict=True)
                ]
            )
        head, *body = (f"<tr>{''.join(row)}</tr>" for row in zip(*columns, strict=True))
        return _without_mathjax(
            f"<table><thead>{head}</thead><tbody>{''.join(body)}</tbody></table>"
        )

    def _cells(self) -> Iterator[tuple[list[str], bool]]:
        """Each column's heading and cells, and whether it is text, which aligns to the left."""
        for place, (name, values) in enumerate(self.columns.items()):
            is_text = values.dtype.kind in "OU" or (place == 0 and values.dtype.kind != "f")
            form = self._formats.get(name, "")
            cells = [printable(v) if is_text else number(v, form) for v in values.tolist()]
            yield [printable(self._titles.get(name, name.replace("_", " "))), *cells], is_text


class Document:
    """A result that shows itself as paragraphs and tables."""

    def _sections(self) -> Sequence[str | ResultTable]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(
            textwrap.fill(printable(part), LINE_WIDTH, break_on_hyphens=False)
            if isinstance(part, str)
            else repr(part)
            for part in self._sections()
        )

    def _repr_html_(self) -> str:
        return "\n".join(
            _without_mathjax(f"<p>{html.escape(printable(part))}</p>")
            if isinstance(part, str)
            else part._repr_html_()
            for part in self._sections()
        )

    def _json(self, *attributes: str, **others: Any) -> dict[str, Any]:
        return plain({name: getattr(self, name) for name in attributes} | others)


class Page(Document):
    """Paragraphs and tables that are already written."""

    def __init__(self, *sections: str | ResultTable) -> None:
        self._written = sections

    def _sections(self) -> Sequence[str | ResultTable]:
        return self._written


def number(value: float, form: str = "") -> str:
    """A number for people to read: by default whole, or to four significant digits or more.
    The form "p" is for p-values, and "ratio" has the digits to tell a ratio from 1."""
    if math.isnan(value):
        return "n/a"
    if form == "p":
        return "<0.0001" if value < 1e-4 else f"{value:.4f}"
    if form == "ratio":
        near = 0 < abs(value - 1) < 0.01
        return f"{value:.{1 - math.floor(math.log10(abs(value - 1)))}f}" if near else number(value)
    if form:
        return format(value, form)
    if abs(value) < 1e9 and (value == round(value) or abs(value) >= 1000):
        return f"{round(value):,}"
    return f"{value:#.4g}"


def p_value(value: float) -> str:
    return "p < 0.0001" if value < 1e-4 else f"p = {number(value, '.4f')}"


def listing(items: Sequence[str], most: int = 10) -> str:
    """The items as a sentence lists them, cut short if there are many."""
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def plain(value: Any) -> Any:
    """`value` in the types of strict JSON, where a number that is not finite is None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | ResultTable):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)


def _without_mathjax(markup: str) -> str:
    """A notebook would otherwise typeset whatever lies between two dollar signs."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{markup}</div>'


def _width(text: str) -> int:
    """The cells of a terminal that `text` takes."""
    if text.isascii():
        return len(text)
    spacing = (c for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in spacing)
