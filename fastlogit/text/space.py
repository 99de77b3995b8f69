"""A fitted vectoriser's columns: which term each stands for, and how much it weighs."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.io.model.state import State
from fastlogit.kernels.text import weighting
from fastlogit.kernels.text.term_index import TermIndex
from fastlogit.kernels.text.weighting import Frequency
from fastlogit.problem.design import Design
from fastlogit.runtime.limits import require_memory, with_advice
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats, Indices
from fastlogit.text.analyzer import MOST_SIZES, Analyzer
from fastlogit.text.counts import CountedBatch, Counts, count_terms
from fastlogit.text.documents import Documents, as_documents
from fastlogit.text.terms import TermList
from fastlogit.text.vocabulary import Vocabulary

NORMS = {None: 0, "l1": 1, "l2": 2}
RANGES = ("ngram_range", "char_ngram_range")


class TextSpace:
    def __init__(self, options: dict[str, Any]) -> None:
        self.options, self.analyzer = options, Analyzer(options)
        self.terms: TermList | None = None  # None when hashing
        self.idf: Floats | None = None
        self.kept: Indices | None = None  # if hashed columns are pruned, those that are left
        self.hashes: Indices | None = None  # the same, if the matrix has no others
        self._kept_bits: NDArray[np.uint8] | None = None
        self._term_index: TermIndex | None = None
        self.boundary = self.analyzer.boundary(None)  # the columns before it are normed apart
        self._norm = NORMS[options["norm"]]
        self._frequency = Frequency.LOGARITHM if options["sublinear_tf"] else Frequency.COUNT
        if options["binary"]:
            self._frequency = Frequency.PRESENCE

    def __reduce__(self) -> tuple[Any, ...]:
        names = ("terms", "idf", "kept", "hashes", "boundary")
        return TextSpace, (self.options,), {name: getattr(self, name) for name in names}

    @property
    def width(self) -> int:
        if self.hashes is not None:
            return len(self.hashes)
        return self.analyzer.n_features if self.terms is None else len(self.terms)

    def advice(self) -> str:
        """For a user whose memory these terms have filled."""
        sizes, width = tuple(self.options["ngram_range"]), self.analyzer.n_features
        if width:
            return (
                f"The terms are ngram_range={sizes} hashed into n_features={width}: lower either."
            )
        return f"The terms are those of ngram_range={sizes}: narrow it, or hash with n_features."

    def state(self) -> dict[str, Any]:
        return {
            "options": self.options,
            "terms": None if self.terms is None else self.terms.state(),
            "idf": self.idf,
            "kept": self.kept if self.hashes is None else None,
            "skips": None if self.hashes is None else np.diff(self.hashes, prepend=-1) - 1,
        }

    def restore(self, state: State) -> None:
        if not self.analyzer.n_features:
            self.terms = TermList.restored(state.section("terms"))
            self.boundary = self.analyzer.boundary(self.terms)
        elif "skips" in state:
            skips = state.array("skips", np.int64, (None,))
            kept, width = np.cumsum(skips + 1) - 1, self.width
            sound = len(skips) and skips.min() >= 0 and max(skips.max(), kept[-1]) < width
            state.require(sound, "skips", f"within {width} columns")
            self.keep_only(kept)
        elif "kept" in state:
            kept = self.kept = state.array("kept", np.int64, (None,))
            state.require(((kept >= 0) & (kept < self.width)).all(), "kept", "column numbers")
        if self.options["use_idf"]:
            self.idf = np.ascontiguousarray(state.array("idf", np.float64, (self.width,)))

    def learn(self, vocabulary: Vocabulary, n_texts: int) -> None:
        self.terms, self.boundary = vocabulary.terms, self.analyzer.boundary(vocabulary.terms)
        if vocabulary.terms is None and vocabulary.numbers is not None:
            self.kept = np.flatnonzero(vocabulary.numbers[0] >= 0)
        if self.options["use_idf"]:
            require_memory(8 * len(vocabulary.documents))
            # One logarithm for each count rather than for each column. An unseen column is as
            # rare as any can be.
            extra = int(self.options["smooth_idf"])
            documents = np.maximum(np.arange(int(vocabulary.documents.max()) + 1) + extra, 1)
            self.idf = (np.log((n_texts + extra) / documents) + 1).take(vocabulary.documents)

    def keep_only(self, columns: Indices) -> None:
        """Give the matrix only these rising hashed columns."""
        self.kept = self.hashes = columns
        self.boundary = int(columns.searchsorted(self.boundary))

    @property
    def weighing(self) -> tuple[Frequency, Floats | None, int, int]:
        """How counts become values, as the kernels take it."""
        return self._frequency, self.idf, self._norm, self.boundary

    def term_index(self, team: Team) -> TermIndex | None:
        return self._term_index or self._index(team)

    def rows(self, documents: Documents, n_jobs: int | None) -> Design:
        try:
            with Team(n_jobs) as team:
                return self.transform(documents, team).design(self.width)
        except MemoryError as error:  # unlike a MemoryNeed, this costs one short text nothing
            raise with_advice(error, self.advice) from None

    def transform(self, documents: Documents, team: Team) -> Counts:
        term_index = self.term_index(team)
        counts = count_terms(
            documents,
            self.analyzer,
            lambda _: self.analyzer.counter(term_index),
            self.options["dtype"],
            partial(self._finish_batch, None),
            team,
        )
        if self.kept is not None:
            counts.close_gaps()
        return counts

    def finish(self, counts: Counts, numbers: list[NDArray[np.int32]] | None, team: Team) -> None:
        """Turn a vocabulary builder's counts into the rows that `transform` would give."""

        def finish_batches(part: int) -> None:
            for batch in counts.batches:
                if batch.part == part:
                    team.check_open()
                    self._finish_batch(numbers[part] if numbers else None, counts, batch)

        team.run(finish_batches, 1 + max(batch.part for batch in counts.batches))
        counts.close_gaps()

    def names(self, columns: NDArray[np.integer]) -> list[str]:
        if self.terms is None:
            return [f"#{column}" for column in self._hashes(columns)]
        return self.terms.strings(columns)

    def names_in(self, text: str, columns: NDArray[np.integer]) -> list[str]:
        """The terms behind some of a text's columns, which the text supplies even when hashing."""
        if self.terms is not None:
            return self.terms.strings(columns)
        counter = self.analyzer.counter(None)
        n = counter.count(self.analyzer.prepared(as_documents([text]).texts))
        own = np.empty(n, np.int32)
        counter.store(np.empty(1, np.int64), own, np.empty(n), 0)
        name_of = dict(zip(own.tolist(), counter.spell(), strict=True))
        return [name_of[column] for column in self._hashes(columns)]

    def _hashes(self, columns: NDArray[np.integer]) -> list[int]:
        return (columns if self.hashes is None else self.hashes[columns]).tolist()

    def _index(self, team: Team) -> TermIndex | None:
        """Make the tables that `transform` looks terms up in, when it first runs."""
        if self.terms is not None:
            self._skip_hopeless_sizes(self.terms)
            self._term_index = self.terms.index(self.analyzer.kind, self.analyzer.seed, team)
        elif self.kept is not None and self._kept_bits is None:
            bits = np.zeros(self.analyzer.n_features // 8 + 1, np.uint8)
            np.bitwise_or.at(bits, self.kept >> 3, (1 << (self.kept & 7)).astype(np.uint8))
            self._kept_bits = bits
        return self._term_index

    def _skip_hopeless_sizes(self, terms: TermList) -> None:
        """Making n-grams of every size takes the square of a text's length, and finds no more."""
        wide = [name for name in RANGES if self.options[name][1] > MOST_SIZES]
        if wide:
            hopeless = int(np.diff(terms.offsets).max()) + 2  # n tokens take n - 1 bytes or more
            narrowed = {name: [min(n, hopeless) for n in self.options[name]] for name in wide}
            self.analyzer = Analyzer(self.options | narrowed)

    def _finish_batch(
        self, numbers: NDArray[np.int32] | None, counts: Counts, batch: CountedBatch
    ) -> None:
        rows = counts.of(batch)
        if numbers is not None:
            weighting.renumber(*rows, numbers)
        elif self._kept_bits is not None:
            weighting.prune(*rows, self._kept_bits)
            if self.hashes is not None and len(rows[0]):
                columns = counts.columns[batch.start : rows[0][-1]]
                columns[:] = self.hashes.searchsorted(columns)
        weighting.weigh(*rows, *self.weighing)
