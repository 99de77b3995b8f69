"""Learning which terms there are, and how many texts each is in."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.text.counting import NgramCounter
from fastlogit.kernels.text.term_table import TermTable
from fastlogit.runtime.limits import require_memory
from fastlogit.runtime.memory import zeros
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats, Indices
from fastlogit.text.analyzer import Analyzer
from fastlogit.text.counts import CountedBatch, Counts, count_terms
from fastlogit.text.documents import Documents
from fastlogit.text.terms import TermList, in_order

# With this many terms in several texts, those in one add time and size but no accuracy.
PLENTY = 50_000


@dataclass
class Vocabulary:
    """The columns that the texts call for."""

    terms: TermList | None  # None when hashing
    documents: NDArray[np.uint32]  # how many texts have each column
    numbers: list[NDArray[np.int32]] | None  # for each thread, the column of each term or -1


class VocabularyBuilder:
    """Each thread numbers the terms that it meets in its own way, until `close`."""

    def __init__(self, analyzer: Analyzer, options: dict[str, Any], team: Team) -> None:
        self._analyzer, self._options, self._team = analyzer, options, team
        self._term_tables: list[TermTable] = []
        self._hashed_documents: list[NDArray[np.uint32]] = []  # or each column's number of texts
        self._totals: list[Floats] = []  # each term's occurrences, for max_features
        self.n_texts = 0
        self.forgotten_below = 0

    def add(self, documents: Documents) -> Counts:
        self.n_texts += len(documents.texts)
        dtype = self._options["dtype"]
        return count_terms(documents, self._analyzer, self._counter, dtype, self._total, self._team)

    def shrink_to(self, budget: float) -> None:
        """If the terms take more than `budget` bytes, forget the rarest."""
        if sum(term_table.nbytes for term_table in self._term_tables) <= budget:
            return
        self._merge()
        (merged,) = self._term_tables
        if merged.nbytes > budget / 2:
            documents = merged.documents()
            kept = int(len(documents) * budget / 3 / merged.nbytes)
            least = int(np.partition(documents, -kept - 1)[-kept - 1]) + 1
            self.forgotten_below = max(self.forgotten_below, least)
            self._term_tables.insert(0, TermTable())
            self._totals.insert(0, np.zeros(0))
            self._merge(least)

    def close(self) -> Vocabulary:
        if not self.n_texts:
            raise ValueError("There are no texts to learn from.")
        if self._analyzer.n_features:
            return self._hashed_columns()
        merged_numbers = self._merge()
        term_table = self._term_tables.pop()
        if not term_table.count:
            raise ValueError(
                "The texts give an empty vocabulary: they hold only stop words, or no word of two "
                "or more letters."
            )
        documents = term_table.documents()
        term_table.drop_table()
        kept = in_order(term_table, self._allowed(documents), self._team)
        kept = self._most_frequent(kept, documents)
        column_of = np.full(term_table.count, -1, np.int32)
        column_of[kept] = np.arange(len(kept), dtype=np.int32)
        numbers = [column_of, *(column_of[merged] for merged in merged_numbers)]
        return Vocabulary(
            TermList.from_term_table(term_table, kept, self._team), documents[kept], numbers
        )

    def _counter(self, part: int) -> NgramCounter:
        n_features = self._analyzer.n_features
        if part == len(self._totals):
            self._totals.append(np.zeros(0))
            if n_features:
                self._hashed_documents.append(zeros((n_features,), np.uint32))
            else:
                self._term_tables.append(TermTable())
        if n_features:
            return self._analyzer.counter(documents=self._hashed_documents[part])
        return self._analyzer.counter(term_table=self._term_tables[part])

    def _total(self, counts: Counts, batch: CountedBatch) -> None:
        if self._options["max_features"] is not None and not self._options["binary"]:
            entries = slice(batch.start, counts.indptr[batch.rows][-1])
            self._add_totals(batch.part, counts.columns[entries], counts.values[entries])

    def _add_totals(self, part: int, numbers: NDArray[Any], amounts: NDArray[Any]) -> None:
        size, totals = int(numbers.max(initial=-1)) + 1, self._totals[part]
        if size > len(totals):
            self._totals[part] = np.append(totals, np.zeros(2 * size - len(totals)))
        np.add.at(self._totals[part], numbers, amounts.astype(np.float64, copy=False))

    def _merge(self, least: int = 0) -> list[NDArray[np.int32]]:
        """Move the other threads' terms into the first's, and return their numbers there."""
        merged = []
        while len(self._term_tables) > 1:
            numbers = self._term_tables[0].absorb(self._term_tables.pop(1), least)
            totals = self._totals.pop(1)
            moved = np.flatnonzero(numbers[: len(totals)] >= 0)
            self._add_totals(0, numbers[moved], totals[moved])
            merged.append(numbers)
        return merged

    def _hashed_columns(self) -> Vocabulary:
        documents = self._hashed_documents[0]
        for own, totals in zip(self._hashed_documents[1:], self._totals[1:], strict=True):
            documents += own
            self._add_totals(0, np.flatnonzero(totals), totals[totals != 0])
        if not is_selective(self._options):
            return Vocabulary(None, documents, None)
        require_memory(4 * len(documents))
        kept = self._most_frequent(self._allowed(documents), documents)
        column_of = np.full(len(documents), -1, np.int32)
        column_of[kept] = kept
        return Vocabulary(None, documents, [column_of] * len(self._hashed_documents))

    def _allowed(self, documents: NDArray[np.uint32]) -> Indices:
        least = self._options["min_df"]
        if least == "auto":
            plenty = np.count_nonzero(documents > 1) >= PLENTY and not self._analyzer.n_features
            least = 2 if plenty else 1
        low, high = (
            float(limit) * (1 if isinstance(limit, Integral) else self.n_texts)
            for limit in (least, self._options["max_df"])
        )
        if high < low:
            raise ValueError(f"max_df allows {high:g} texts, but min_df asks for {low:g}.")
        allowed = np.flatnonzero((documents >= max(low, 1)) & (documents <= high))
        if not len(allowed):
            raise ValueError("After pruning, no terms remain. Lower min_df or raise max_df.")
        return allowed

    def _most_frequent(self, numbers: Indices, documents: NDArray[np.uint32]) -> Indices:
        limit = self._options["max_features"]
        if limit is None or len(numbers) <= limit:
            return numbers
        totals = documents if self._options["binary"] else self._totals[0]
        # This sort, on this dtype, settles ties as it does for scikit-learn.
        ranking = (-totals[numbers].astype(self._options["dtype"])).argsort()
        return numbers[np.sort(ranking[:limit])]


def is_selective(options: dict[str, Any]) -> bool:
    """Whether the options could leave out a hashed column."""
    low, high = options["min_df"], options["max_df"]
    keeps_rare = low == "auto" or low <= (1 if isinstance(low, Integral) else 0)
    keeps_common = high == 1 and not isinstance(high, Integral)
    return not (keeps_rare and keeps_common and options["max_features"] is None)
