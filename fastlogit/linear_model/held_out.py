"""A fold's test rows, as a vectoriser that had seen only its training rows would give them.

All folds share one matrix. A term that only held-out texts have gets no weight there, yet takes a
share of their length, which shrinks their scores. So it is dropped, and the length restored.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fastlogit.problem.chunks import DesignWriter
from fastlogit.problem.design import Design, as_design
from fastlogit.runtime.spool import Spool
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Indices

ENTRIES_AT_ONCE = 1_000_000  # bounds the work arrays
# From a fold's weights for the rows: a fitted model, and what turns new rows into that model's.
Refit = Callable[[Any], tuple[Any, Callable[[Design], Design]]]


class TermBlock(NamedTuple):
    """The columns of one vectoriser."""

    start: int
    stop: int
    power: int  # of the norm that gives each row a length of 1; 0 for none
    min_df: float  # the number or share of the texts that a term needs; 0 to keep unseen ones


class HeldOut:
    def __init__(self, design: Design, blocks: Sequence[TermBlock]) -> None:
        self._design, self._blocks = design, [block for block in blocks if block.min_df]
        if self._blocks:
            self._texts = self._texts_with_each_term(np.arange(design.shape[0]))

    def rows(self, train: Indices, test: Indices, team: Team) -> tuple[Design, Indices]:
        """A design, and the test rows' places in it."""
        design = self._design
        if not self._blocks:
            return design, test
        others = np.flatnonzero(np.bincount(train, minlength=design.shape[0]) == 0)
        texts = self._texts - self._texts_with_each_term(others)
        known, owner = np.ones(design.shape[1], bool), np.zeros(design.shape[1], np.intp)
        for k, (start, stop, _, min_df) in enumerate(self._blocks, 1):
            least = min_df if isinstance(min_df, Integral) else min_df * len(train)
            whole = self._texts[start:stop]  # which shows whether "auto" pruned any
            least = min(least, whole.min(initial=design.shape[0], where=whole > 0))
            known[start:stop], owner[start:stop] = texts[start:stop] >= least, k
        powers = np.array([0, *(block.power for block in self._blocks)])
        with closing(Spool.beside(design.spool, 1 / 8)) as spool:
            writer = DesignWriter(spool, design)
            for part in self._parts(test):
                assert part.indices is not None
                assert part.indptr is not None
                rows = np.arange(part.shape[0]).repeat(np.diff(part.indptr))
                block, values = owner[part.indices], part.values * known[part.indices]
                power, cell = powers[block], rows * len(powers) + block
                sizes = np.bincount(cell, np.where(power == 2, values * values, values))[cell]
                sizes = np.where(power == 2, np.sqrt(np.abs(sizes)), sizes)
                np.divide(values, sizes, values, where=(power > 0) & (sizes > 0))
                part.values = values
                writer.append(part, team)
            return writer.finish(), np.arange(len(test))

    def design(self, train: Indices, test: Indices, team: Team) -> Design:
        """The test rows alone."""
        design, rows = self.rows(train, test, team)
        return design if self._blocks else as_design(design.take(rows), team)

    def _texts_with_each_term(self, rows: Indices) -> Indices:
        texts = np.zeros(self._design.shape[1], np.int64)
        for part in self._parts(rows):
            assert part.indices is not None
            np.add.at(texts, part.indices, 1)
        return texts

    def _parts(self, rows: Indices) -> Iterator[Design]:
        """Copies of some rows of the design, which is sparse, a few at a time."""
        design = self._design
        count = 1 + len(design.values) * len(rows) // design.shape[0] // ENTRIES_AT_ONCE
        return map(design.copied, np.array_split(rows, count))
