"""What a writer is given, and the titles of the columns that it adds."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fastlogit.io.records import Column, Records


class Part(NamedTuple):
    """Some `rows` of `records`, in rising order, and the columns that follow them.

    An added column is an array of probabilities with NaN for none, or else a list of labels, of
    tuples of them, or of None.
    """

    records: Records
    rows: Sequence[int]
    added: dict[str, Column]

    def taken(self, column: Column) -> Column:
        if isinstance(self.rows, range):
            return column[self.rows.start : self.rows.stop]
        if isinstance(column, list):
            return [column[row] for row in self.rows]
        from fastlogit.io.tables.reader import integers

        return column.take(integers(self.rows))

    def carried(self) -> dict[str, Column]:
        return {name: self.taken(column) for name, column in self.records.columns.items()}


def free_titles(titles: Iterable[str], taken: Iterable[str]) -> list[str]:
    """A record keeps its own `label`, so the one that is added becomes `predicted_label`."""
    keys, free = set(taken), []
    for title in titles:
        while title in keys:
            title = f"predicted_{title}"
        free.append(title)
    return free
