"""A list of terms, held compactly, with a table to look them up in."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastlogit.io.model.sorted_strings import front_coded, text_and_lengths
from fastlogit.io.model.state import State
from fastlogit.kernels.text import terms as kernel
from fastlogit.kernels.text.alphabet import TokenKind
from fastlogit.kernels.text.term_index import TermIndex
from fastlogit.kernels.text.term_table import TermTable
from fastlogit.runtime.limits import require_memory
from fastlogit.runtime.memory import zeros
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Indices

# Terms are told apart by 64-bit fingerprints. With a secret seed, no text can be made to collide.
VOCABULARY_SEED = tuple(int.from_bytes(os.urandom(8)) | 1 for _ in range(4))
TERM_WORK, SORT_WORK = 15, 60  # to copy or hash a term, and to sort it, as a Team counts work
SORT_BYTES = 32  # for each term


@dataclass
class TermList:
    """Term k is the UTF-8 in text[offsets[k]:offsets[k + 1]]."""

    text: NDArray[np.uint8]  # ends in the padding that the kernels need
    offsets: Indices

    @classmethod
    def from_bytes(cls, text: bytes | NDArray[np.uint8], lengths: Iterable[int]) -> Self:
        padded = np.append(np.frombuffer(text, np.uint8), np.zeros(kernel.PADDING, np.uint8))
        return cls(padded, np.append(0, np.cumsum(np.asarray(lengths), dtype=np.int64)))

    @classmethod
    def from_strings(cls, strings: Iterable[str]) -> Self:
        encoded = [string.encode("utf-8", "surrogatepass") for string in strings]
        return cls.from_bytes(b"".join(encoded), [len(term) for term in encoded])

    @classmethod
    def from_term_table(cls, term_table: TermTable, numbers: Indices, team: Team) -> Self:
        offsets = np.zeros(len(numbers) + 1, np.int64)
        kernel.measure(term_table, numbers, offsets[1:])
        np.cumsum(offsets, out=offsets)
        require_memory(offsets[-1])
        text = np.zeros(offsets[-1] + kernel.PADDING, np.uint8)
        task = partial(kernel.copy_out, term_table, numbers, offsets, text)
        team.cover_evenly(task, len(numbers), TERM_WORK * len(numbers))
        return cls(text, offsets)

    @classmethod
    def restored(cls, state: State) -> Self:
        text, lengths = text_and_lengths(state)
        counted = lengths.dtype.kind == "u" and lengths.itemsize <= 4 and len(lengths) > 0
        state.require(counted and lengths.sum(dtype=np.int64) == len(text), "lengths", "the terms'")
        terms = cls.from_bytes(text, lengths)
        str(text.data, "utf-8", "surrogatepass")  # raises a ValueError if it is not
        whole = text.max(initial=0) < 0x80 or (terms.text[terms.offsets] & 0xC0 != 0x80).all()
        state.require(whole, "lengths", "of whole characters")
        return terms

    def state(self) -> dict[str, Any]:
        return front_coded(self.text, self.offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def strings(self, chosen: NDArray[np.integer] | None = None) -> list[str]:
        numbers = np.arange(len(self)) if chosen is None else chosen
        return kernel.decode(self.text, self.offsets, np.ascontiguousarray(numbers, np.int64))

    def index(self, kind: TokenKind, seed: tuple[int, ...], team: Team) -> TermIndex:
        fingerprints = zeros((len(self),), np.uint64)
        task = partial(kernel.fingerprint, self.text, self.offsets, kind, seed, fingerprints)
        team.cover_evenly(task, len(self), TERM_WORK * len(self))
        return TermIndex(fingerprints)


def in_order(term_table: TermTable, numbers: Indices, team: Team) -> Indices:
    """`numbers`, sorted by their terms' code points."""
    require_memory(SORT_BYTES * len(numbers))
    sorter, parts = kernel.Sorter(term_table, numbers), team.parts(SORT_WORK * len(numbers))
    ranges = sorter.sort(0, len(numbers), 0, len(numbers) // (4 * parts) if parts > 1 else 0)
    waiting = iter(sorted(ranges, key=lambda each: each[0] - each[1]))  # the longest first

    def take_ranges(_: int) -> None:
        for start, stop, depth in waiting:
            team.check_open()
            sorter.sort(start, stop, depth, 0)

    team.run(take_ranges, parts)
    return sorter.numbers()
