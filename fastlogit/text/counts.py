"""Texts to CSR rows, in batches that threads count in their caches and then copy into place."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.text.counting import NgramCounter
from fastlogit.problem.design import Design
from fastlogit.runtime.limits import require_memory
from fastlogit.runtime.memory import empty
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Indices
from fastlogit.text.analyzer import Analyzer
from fastlogit.text.documents import Documents

BATCH_WORK = 1_000_000  # about a millisecond, whose entries still fit a core's cache
HEADROOM = 1.2  # times the entries that the texts so far predict, so that arrays seldom grow twice
CHECK_EVERY = 1 << 22  # entries that are written between looks at the free memory


@dataclass(slots=True)
class CountedBatch:
    rows: slice
    start: int  # its first entry
    part: int  # the thread, and so the counter, that made it


@dataclass(slots=True)
class Counts:
    """The arrays of a CSR matrix. `columns` and `values` may have room to spare."""

    indptr: Indices
    columns: NDArray[np.int32]
    values: NDArray[Any]
    batches: list[CountedBatch]

    def of(self, batch: CountedBatch) -> tuple[Indices, NDArray[np.int32], NDArray[Any], int]:
        """A batch as the weighting kernels take it."""
        return self.indptr[batch.rows], self.columns, self.values, batch.start

    def design(self, width: int) -> Design:
        n, shape = self.indptr[-1], (len(self.indptr) - 1, width)
        return Design(shape, self.values[:n], self.columns[:n], self.indptr, sound=True)

    def close_gaps(self) -> None:
        """Move the batches together, after some have lost entries."""
        at = 0
        for batch in self.batches:
            ends = self.indptr[batch.rows]
            if batch.start > at:
                for array in (self.columns, self.values):
                    array[at : at + ends[-1] - batch.start] = array[batch.start : ends[-1]]
                ends -= batch.start - at
            at = int(self.indptr[batch.rows.stop - 1])

    def make_room(self, used: int, needed: int, share_done: float) -> None:
        if needed // CHECK_EVERY > used // CHECK_EVERY:
            ahead = CHECK_EVERY if share_done < 1 else 0
            require_memory((needed - used + ahead) * (4 + self.values.itemsize))
        if needed > len(self.columns):
            # Pages that are never written take no memory.
            room = needed if share_done == 1 else int(HEADROOM * needed / share_done)
            for name in ("columns", "values"):
                old = getattr(self, name)
                setattr(self, name, empty((room,), old.dtype))
                getattr(self, name)[:used] = old[:used]


Finish = Callable[[Counts, CountedBatch], None]


def count_terms(
    documents: Documents,
    analyzer: Analyzer,
    counter_of: Callable[[int], NgramCounter],
    dtype: Any,
    finish: Finish,
    team: Team,
) -> Counts:
    """Count with counter_of(part) on each thread, and `finish` each batch while it is in cache."""
    texts, sizes = documents
    work = int(sizes[-1]) * analyzer.work_per_character
    parts = team.parts(work)
    indptr = np.zeros(len(texts) + 1, np.int64)
    counters = [counter_of(part) for part in range(parts)]
    if parts == 1 and work < BATCH_WORK:  # the same steps, with nothing to schedule
        n = counters[0].count(analyzer.prepared(texts))
        batch = CountedBatch(slice(1, len(indptr)), 0, 0)
        counts = Counts(indptr, np.empty(n, np.int32), np.empty(n, dtype), [batch])
        counters[0].store(*counts.of(batch))
        finish(counts, batch)
        return counts

    counts = Counts(indptr, np.empty(0, np.int32), np.empty(0, dtype), [])
    counted: dict[int, CountedBatch] = {}

    def step(shares: list[Any], part: int) -> int:
        if batch := counted.pop(part, None):
            counters[part].store(*counts.of(batch))
            finish(counts, batch)
        return counters[part].count(shares[part])

    used = 0
    for spans in rounds(sizes, parts, -(-work // (parts * BATCH_WORK))):
        shares = [analyzer.prepared(texts[start:stop]) for start, stop in spans]
        entries = team.run(partial(step, shares), parts)
        counts.make_room(used, used + sum(entries), sizes[spans[-1][1]] / sizes[-1])
        for part, (start, stop) in enumerate(spans):
            if stop > start:
                counted[part] = CountedBatch(slice(start + 1, stop + 1), used, part)
                counts.batches.append(counted[part])
                used += entries[part]
    team.run(partial(step, [[]] * parts), parts)
    return counts


def rounds(sizes: Indices, parts: int, count: int) -> Iterator[list[tuple[int, int]]]:
    """For each round, the rows of each thread."""
    cuts = np.searchsorted(sizes, np.linspace(0, sizes[-1], count * parts + 1)).tolist()
    for first in range(0, count * parts, parts):
        if cuts[first + parts] > cuts[first]:
            yield [(cuts[first + part], cuts[first + part + 1]) for part in range(parts)]
