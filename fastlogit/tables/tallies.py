"""What an encoding learns of its column, gathered a chunk at a time."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastlogit.runtime.types import Floats, Indices
from fastlogit.tables import cells as table_cells
from fastlogit.tables.columns import NO_ROWS, Column
from fastlogit.tables.encodings import ColumnEncoding
from fastlogit.tables.outliers import GAP, Tails, bulk_of

UNLIKE = 30  # times most positions' deviation, beyond which a vector's have different units
BLOCK_CELLS = 1 << 16  # which stay in cache while their moments are found


class LevelCounts:
    """A category's levels, gathered a chunk at a time."""

    def __init__(self, encoding: ColumnEncoding) -> None:
        self.encoding = encoding
        self._counts: Counter[str] = Counter()
        self._ordered = False

    def add(self, columns: Mapping[str, Column]) -> None:
        column = columns[self.encoding.name]
        names, codes = column.levels
        for name, count in zip(names, np.bincount(codes, minlength=len(names)), strict=True):
            self._counts[name] += int(count)
        self._ordered = column.ordered

    def finish(self) -> None:
        self.encoding.n_empty = self._counts.pop("", 0)
        levels = list(+self._counts)
        self.encoding.blank = not levels
        self.encoding.levels = levels if self._ordered else table_cells.sorted_levels(levels)
        table_cells.warn_of_lookalikes(levels, f"Column {self.encoding.name!r} has the levels")


class Suspect:
    """A column's outliers, if it has any, found a chunk at a time."""

    def __init__(self, encoding: ColumnEncoding, tails: Tails) -> None:
        self.encoding, self._tails = encoding, tails

    def add(self, columns: Mapping[str, Column]) -> None:
        self._tails.add(self.encoding.values(columns[self.encoding.name])[0])

    def finish(self) -> None:
        self.encoding.limits, self.encoding.n_outliers = self._tails.limits() or (None, 0)


class Moments:
    """The means and deviations of a vector, or of several numbers, gathered a chunk at a time.

    `sampled` are the rows to keep for `suspects`.
    """

    def __init__(
        self, encodings: list[ColumnEncoding], standardize: bool, sampled: Indices = NO_ROWS
    ) -> None:
        self._encodings, self._standardize = encodings, standardize
        self._sampled, self._seen = sampled, 0
        self._samples: list[Floats] = []
        self._vector = encodings[0].kind == "vector"
        width = len(encodings[0].means if self._vector else encodings)
        # A spread is the root of the sum of squared deviations, which cannot overflow.
        self._counts, self._means, self._spreads = np.zeros((3, width))
        self._lows, self._highs = np.full(width, np.inf), np.full(width, -np.inf)
        for encoding in encodings:
            encoding.n_empty = 0

    def add(self, columns: Mapping[str, Column]) -> None:
        found, holes = [], False
        for encoding in self._encodings:
            values, empty = encoding.values(columns[encoding.name])
            found.append(encoding.clipped(values)[0])
            if empty is not None:
                encoding.n_empty += int(np.count_nonzero(empty))
                holes = True
        by_feature = np.array(found) if len(found) > 1 else np.atleast_2d(found[0].T)
        start, self._seen = self._seen, self._seen + by_feature.shape[1]
        rows = self._sampled[slice(*self._sampled.searchsorted([start, self._seen]))]
        features: Any = rows[None] % len(by_feature) if self._vector else slice(None)
        self._samples.append(by_feature[features, rows - start])
        step = max(BLOCK_CELLS // len(by_feature), 1)
        for start in range(0, by_feature.shape[1], step):
            self._merge(by_feature[:, start : start + step], holes)

    def finish(self) -> None:
        sizes, deviations = np.abs(self._means), self._spreads / np.maximum(self._counts, 1) ** 0.5
        if self._vector:
            # One scale keeps an embedding's geometry. The variances of d numbers then sum to the
            # root of d: a sum of d overfits, and a sum of 1 leaves the probabilities timid.
            self._encodings[0].means = self._means
            varied = deviations > 1e-14 * sizes
            own = np.sort(deviations[varied])
            unlike = self._standardize and len(own) and own[-1] / UNLIKE > own[len(own) // 4]
            self._encodings[0].scales = np.where(varied, deviations, 1.0) if unlike else None
            deviations = np.hypot.reduce(deviations, keepdims=True) / len(sizes) ** 0.25
            sizes = sizes.max(keepdims=True)
        # What is left of a constant column is the rounding of its mean.
        scales = np.where(deviations > 1e-14 * sizes, deviations, 1.0).tolist()
        for k, encoding in enumerate(self._encodings):
            encoding.mean = 0.0 if self._vector else float(self._means[k])
            encoding.scale = scales[k] if self._standardize else None
            encoding.blank = not (self._vector or self._counts[k])

    def suspects(self) -> list[Suspect]:
        """The columns that reach far enough beyond their bulk to have outliers."""
        lows, highs = self._lows, self._highs
        if self._vector:
            lows, highs = lows.min(keepdims=True), highs.max(keepdims=True)
        with np.errstate(over="ignore"):
            medians, reaches = bulk_of(np.hstack(self._samples, dtype=float))
            farthest = np.maximum(highs - medians, medians - lows)
        shares = (lows == 0) & (highs == 1)  # which spares the many columns of 0 and 1 a pass
        found = np.flatnonzero((farthest / GAP > reaches) & (farthest < np.inf) & ~shares)
        return [Suspect(self._encodings[k], Tails(medians[k], reaches[k])) for k in found]

    def _merge(self, block: Floats, holes: bool) -> None:
        """Add a block with a row for each feature (Chan, Golub and LeVeque, 1983)."""
        counts = block.shape[1]
        lows, highs = np.fmin.reduce(block, axis=1), np.fmax.reduce(block, axis=1)
        self._lows, self._highs = np.fmin(self._lows, lows), np.fmax(self._highs, highs)
        if holes:
            present = ~np.isnan(block)
            block, counts = np.where(present, block, 0), np.count_nonzero(present, axis=1)
        units = np.maximum(highs, -lows, dtype=np.float64)
        units[~(units > 0)] = 1
        scaled = block / units[:, None]
        means = scaled.sum(axis=1) / np.maximum(counts, 1)
        scaled -= means[:, None]
        if holes:
            scaled *= present
        spreads = np.einsum("ij,ij->i", scaled, scaled) ** 0.5 * units
        shares = counts / np.maximum(self._counts + counts, 1)
        shifts = means * units - self._means
        between = shifts * (self._counts * shares) ** 0.5
        self._spreads = np.hypot(np.hypot(self._spreads, spreads), between)
        self._means = self._means + shifts * shares
        self._counts = self._counts + counts
