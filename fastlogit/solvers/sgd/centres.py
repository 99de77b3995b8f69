"""Which columns of a stream to centre, and where, judged from samples of its batches.

A column whose mean dwarfs its spread is nearly the intercept again, and no step size for each
column can tell the two apart. Centring it changes the path to the optimum, never the optimum.
"""

from dataclasses import dataclass, field

import numpy as np

from fastlogit.problem.design import Design
from fastlogit.runtime.types import Floats, Indices

SAMPLE_ROWS = 256  # which find a mean to a sixteenth of the column's spread
# Rows this full are centred freely however they are stored, since that adds few entries to them.
FULL = 0.25
# The share of its sum of squares that a column's mean must make up, in those rows and in others.
# A heavy tail or an outlier stays below the first: its mean is far from its usual values. The
# commonest words of a text stay below the second: centring them would slow every step.
FULL_CENTRING, SPARSE_CENTRING = 0.25, 0.99
ROUNDING = 1e-13  # of a mean, at most
MEMORY = 2  # earlier samples together count as at most this many of the latest
# A column has moved if its centre is this many deviations from a sample of at least this many rows.
MOVED, FEWEST_ROWS = 10, 3


@dataclass(frozen=True)
class Centres:
    """The centred columns, with their moments over the `sampled` rows."""

    columns: Indices = field(default_factory=lambda: np.zeros(0, np.int64))
    means: Floats = field(default_factory=lambda: np.zeros(0))
    mean_squares: Floats = field(default_factory=lambda: np.zeros(0))
    sampled: int = 0
    due: int = 0  # the length of the stream at which to sample again

    def revised(self, design: Design, rows: Indices, seen: int) -> "Centres":
        """These centres after a sample of `rows`, which bring the stream to `seen` rows."""
        rows = rows[:: -(-len(rows) // SAMPLE_ROWS)]
        sample, n_rows = design.copied(rows), len(rows)
        if sample.indices is None:
            owners, values = sample.values.nonzero()[1], sample.values[sample.values != 0]
        else:
            owners, values = sample.indices, sample.values
        values = values.astype(np.float64)
        full = np.count_nonzero(values) >= FULL * len(rows) * design.shape[1]
        share = FULL_CENTRING if full else SPARSE_CENTRING
        # A mean makes up that share only in a column that at least that share of the rows has.
        _, places = _distinct(owners, design.shape[1])
        common = np.bincount(places)[places] >= share * len(rows)
        common |= np.isin(owners, self.columns)
        given, values = np.concatenate([self.columns, owners[common]]), values[common]
        columns, places = _distinct(given, design.shape[1])
        old, new, width = places[: len(self.columns)], places[len(self.columns) :], len(columns)
        means, mean_squares = (np.bincount(new, v, width) / n_rows for v in (values, values**2))
        absent = n_rows - np.bincount(new, minlength=width)
        spreads = np.bincount(new, (values - means[new]) ** 2, width) + absent * means**2
        deviations = np.sqrt(spreads / n_rows)
        before = np.zeros((2, width))
        before[:, old] = self.means, self.mean_squares
        # Where a column used to be says nothing of where to centre it now.
        moved = (np.abs(before[0] - means) > MOVED * deviations) & (n_rows >= FEWEST_ROWS)
        moved &= deviations > ROUNDING * np.abs(means)
        earlier = min(self.sampled, MEMORY * n_rows)
        sampled = earlier + n_rows
        past = np.where(moved, 0, earlier / sampled)
        means, mean_squares = past * before + (1 - past) * np.array([means, mean_squares])
        # A constant column must land on exactly 0: an adaptive step would magnify what was left.
        typical = np.zeros(len(columns))
        typical[places] = np.concatenate([self.means, values])
        means = np.where(np.abs(typical - means) <= ROUNDING * np.abs(means), typical, means)
        kept = means**2 > share * mean_squares
        return Centres(columns[kept], means[kept], mean_squares[kept], sampled, 2 * seen)

    def moved(self, places: Indices) -> "Centres":
        """These centres once each column j is column places[j], or is gone for -1."""
        columns = places[self.columns]
        order = np.argsort(columns)[np.count_nonzero(columns < 0) :]
        moments = self.means[order], self.mean_squares[order]
        return Centres(columns[order], *moments, self.sampled, self.due)


def _distinct(columns: Indices, width: int) -> tuple[Indices, Indices]:
    """Sorted columns that include the given ones, and the place of each given one among them."""
    if width <= 4 * len(columns):
        return np.arange(max(width, columns.max(initial=0) + 1), dtype=np.int64), columns
    return np.unique(columns, return_inverse=True)
