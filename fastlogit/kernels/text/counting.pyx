# build: once
"""From a batch of texts to the count of each term in each."""

cimport cython
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from fastlogit.kernels.text.alphabet cimport CHARACTERS_IN_WORDS, GIVEN_TERMS, WORDS, Alphabet
from fastlogit.kernels.text.buffer cimport reserve
from fastlogit.kernels.text.fingerprint cimport QUOTE, Seed, extended, quoted
from fastlogit.kernels.text.term_index cimport BLOCK, Tally, TermIndex
from fastlogit.kernels.text.term_table cimport (
    PREFETCH_AHEAD, Slot, Slots, TermTable, expect, find, prefetch_slot,
)
from fastlogit.kernels.simd cimport multiply_high, prefetch, real
from fastlogit.kernels.text.tokenizer cimport Span

import numpy as np

cdef enum:
    # The table of a text's terms is kept very empty while it fits the nearest cache.
    NEAR_SLOTS = 8192
    MAX_SLOTS = 1 << 30  # so that `base` plus a term's place fits 32 bits
    SHORT_TOKEN = 16  # bytes; one copy of a fixed size is quicker than one of the true length


def running_lengths(list texts, Py_ssize_t overhead):
    """The characters before each text and after the last, (texts + 1,); None for a non-string."""
    totals = np.empty(len(texts) + 1, np.int64)
    cdef int64_t[::1] out = totals
    cdef Py_ssize_t k
    out[0] = 0
    for k in range(len(texts)):
        if not isinstance(texts[k], str):
            return None
        out[k + 1] = out[k] + len(texts[k]) + overhead
    return totals


@cython.final
cdef class Ngrams(Tokenizer):
    """One kind of term: the runs of tokens of the sizes in `ngram_range`, less any `stop_words`.

    A stop word has up to `stop_size` tokens. With `columns`, a range, terms are hashed into those.
    `in_quotes` is for runs of characters that are counted beside words.
    """

    def __cinit__(
        self, Alphabet alphabet, seed, ngram_range, columns, TermIndex stop_words,
        Py_ssize_t stop_size, bint in_quotes,
    ):
        self.shortest, self.longest = ngram_range
        self.first_column, self.n_columns = columns.start, len(columns)
        self.stop_words, self.stop_size, self.in_quotes = stop_words, stop_size, in_quotes
        if in_quotes:
            self.seed = quoted(self.seed)

    cdef void drop_stop_words(self) noexcept nogil:
        cdef Span* spans = <Span*> self.spans.data
        cdef uint64_t* fingerprints = <uint64_t*> self.fingerprints.data
        cdef uint64_t ngram
        cdef Py_ssize_t k, last, kept = 0, stopped = 0  # the end of the stop words so far
        for k in range(self.count):
            ngram = fingerprints[k]
            stopped = max(stopped, (k + 1) * self.stop_words.has(ngram))
            for last in range(k + 1, min(k + self.stop_size, self.count)):
                ngram = extended(ngram, fingerprints[last], self.seed)
                stopped = max(stopped, (last + 1) * self.stop_words.has(ngram))
            spans[kept], fingerprints[kept] = spans[k], fingerprints[k]
            kept += k >= stopped
        self.count = kept

    cdef Py_ssize_t length(self, Term term) noexcept nogil:
        cdef const Span* spans = <Span*> self.spans.data + term.first
        cdef Py_ssize_t k, length
        length = term.size - 1 if self.alphabet.kind == WORDS else 2 * self.in_quotes
        for k in range(term.size):
            length += spans[k].end - spans[k].start
        return length

    cdef void write(self, Term term, char* out) noexcept nogil:
        """Write a term's text, and up to SHORT_TOKEN bytes beyond it."""
        cdef const Span* spans = <Span*> self.spans.data + term.first
        cdef Py_ssize_t k, length
        out[0] = QUOTE
        out += self.in_quotes
        for k in range(term.size):
            length = spans[k].end - spans[k].start
            memcpy(out, self.text.data + spans[k].start, SHORT_TOKEN)
            if length > SHORT_TOKEN:
                memcpy(out, self.text.data + spans[k].start, length)
            out[length] = c' '
            out += length + (self.alphabet.kind == WORDS)
        out[0] = QUOTE


@cython.final
cdef class NgramCounter:
    """Counts the terms of one or two `kinds` of Ngrams, for one thread. A row has them in turn.

    A term's column is its number in a `term_table`, which enters new terms, or in a `term_index`,
    which leaves them out. With neither it is its hash, and then `documents`, (n_features,), if
    given, adds up the texts that have each column.
    """

    def __cinit__(self, list kinds, TermTable term_table, TermIndex term_index, documents):
        cdef uint32_t[::1] document_counts
        self.first, self.second = kinds[0], kinds[1] if len(kinds) > 1 else None
        self.term_table, self.documents = term_table, documents
        self.tally = None if term_index is None else Tally(term_index)
        self.base = 1
        if documents is not None:
            document_counts = documents
            self.document_counts = &document_counts[0]

    def __dealloc__(self):
        free(self.terms.data)
        free(self.seen.data)
        free(self.sources.data)
        free(self.ends.data)
        free(self.columns.data)
        free(self.counts.data)

    def count(self, texts):
        """Take a batch of texts, and return its number of entries."""
        cdef Py_ssize_t row
        held = self.open_batch(texts)
        reserve(&self.ends, self.n_rows * sizeof(int64_t))
        with nogil:
            for row in range(self.n_rows):
                self.count_row(row)
                (<int64_t*> self.ends.data)[row] = self.n_entries
        del held
        return self.n_entries

    def store(self, int64_t[::1] ends, int32_t[::1] columns, real[::1] counts, int64_t before):
        """Copy the last batch to `columns` and `counts`, both (entries,), from entry `before` on.
        `ends`, (texts,), gets where each of its rows ends."""
        cdef Py_ssize_t k
        cdef const int32_t* own_counts = <const int32_t*> self.counts.data
        with nogil:
            for k in range(self.n_rows):
                ends[k] = before + (<int64_t*> self.ends.data)[k]
            if self.n_entries:
                memcpy(&columns[before], self.columns.data, self.n_entries * sizeof(int32_t))
            for k in range(self.n_entries):
                counts[before + k] = own_counts[k]

    def spell(self):
        """The text of each entry of a batch of one text, if no term was left out of it."""
        cdef Term* terms = <Term*> self.terms.data
        cdef Py_ssize_t k, length
        cdef bytearray out
        cdef Ngrams kind
        spellings = []
        for k in range(self.n_terms):
            kind = self.first if k < self.first.end else self.second
            length = kind.length(terms[k])
            out = bytearray(length + SHORT_TOKEN)
            kind.write(terms[k], out)
            spellings.append(out[:length].decode("utf-8", "surrogatepass"))
        return spellings

    cdef object open_batch(self, texts):
        """Take ArrowTexts, or a list of strings or of lists of terms. Keep the result meanwhile."""
        cdef Py_ssize_t k, n = len(texts)
        reserve(&self.sources, n * sizeof(Source))
        cdef Source* sources = <Source*> self.sources.data
        self.n_rows, self.n_entries = n, 0
        if isinstance(texts, list):
            return [self._point_at(texts[k], sources + k) for k in range(n)]
        cdef const unsigned char[::1] utf8 = texts.utf8
        cdef const int64_t[::1] offsets = texts.offsets
        cdef const char* start = ""
        if utf8.shape[0]:
            start = <const char*> &utf8[0]
        for k in range(n):
            sources[k] = Source(start + offsets[k], offsets[k + 1] - offsets[k])
        return texts

    cdef int count_row(self, Py_ssize_t row) except -1 nogil:
        """Add one of the batch's texts to `columns` and `counts`."""
        cdef const Source* source = <Source*> self.sources.data + row
        if row + 1 < self.n_rows:
            prefetch(source[1].utf8)
            prefetch(source[1].utf8 + 64)
        self._forget_terms()
        self.n_terms = 0
        self._find_terms(self.first, source[0])
        if self.second is not None:
            self._find_terms(self.second, source[0])
        return self._add_row() if self.tally is None else self._add_known()

    cdef object _point_at(self, text, Source* source):
        """Find a text's UTF-8, and return the object that holds it."""
        if self.first.alphabet.kind == GIVEN_TERMS:
            text = b"".join([term.encode("utf-8", "surrogatepass") + b"\xff" for term in text])
        elif text.isascii():  # other strings would keep the UTF-8 that this call makes
            source.utf8 = PyUnicode_AsUTF8AndSize(text, &source.length)
            return text
        else:
            text = text.encode("utf-8", "surrogatepass")
        source.utf8, source.length = <bytes> text, len(text)
        return text

    cdef int _find_terms(self, Ngrams kind, Source source) except -1 nogil:
        kind.split(<const unsigned char*> source.utf8, source.length)
        if kind.stop_words is not None:
            kind.drop_stop_words()
        cdef Py_ssize_t k, first = 0, n = kind.count
        cdef const Span* spans = <Span*> kind.spans.data
        cdef Py_ssize_t sizes = min(kind.longest - kind.shortest + 1, BLOCK)
        if self.tally is None:
            self._size_table(self.n_terms + (n * sizes if n < BLOCK else BLOCK))
        if kind.alphabet.kind != CHARACTERS_IN_WORDS:
            self._add_ngrams(kind, 0, n, kind.shortest)
        else:
            for k in range(1, n):
                if kind.text.data[spans[k].start] == c' ':
                    # A word too short for any n-gram counts once, whole.
                    self._add_ngrams(kind, first, k + 1, min(kind.shortest, k + 1 - first))
                    first = k
        kind.end = self.n_terms
        return 0

    cdef int _add_ngrams(
        self, Ngrams kind, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t shortest
    ) except -1 nogil:
        """Count the n-grams within tokens start..stop."""
        cdef const uint64_t* fingerprints = <uint64_t*> kind.fingerprints.data
        cdef uint64_t ngrams[BLOCK]
        cdef const uint64_t* shorter
        cdef Seed seed = kind.seed
        cdef Py_ssize_t size, k, n
        while start < stop:
            shorter = fingerprints + start
            for size in range(1, min(kind.longest, stop - start) + 1):
                n = min(stop - start - size + 1, BLOCK)
                if size > 1:
                    for k in range(n):
                        ngrams[k] = extended(shorter[k], fingerprints[start + k + size - 1], seed)
                    shorter = ngrams
                if size >= shortest and self.tally is not None:
                    self.tally.add(shorter, n)
                elif size >= shortest:
                    self._add_terms(kind, shorter, n, start, size)
            start += BLOCK
        return 0

    cdef int _add_terms(
        self, Ngrams kind, const uint64_t* fingerprints, Py_ssize_t n, Py_ssize_t first,
        Py_ssize_t size,
    ) except -1 nogil:
        if 4 * (self.n_terms + n) > self.mask:
            self._size_table(2 * (self.n_terms + n))
        cdef Term* terms = <Term*> self.terms.data
        cdef uint32_t* seen = <uint32_t*> self.seen.data
        cdef uint32_t slot, place, count = self.n_terms, base = self.base, mask = self.mask
        cdef uint64_t key, first_column = kind.first_column, n_columns = kind.n_columns
        cdef Py_ssize_t k
        for k in range(n):
            # Whether a term is new is unpredictable. So it is always written as if it were, and
            # an empty slot leads to that copy.
            key = fingerprints[k]
            if n_columns:
                key = first_column + multiply_high(key, n_columns)
            slot = key & mask
            place = min(<uint32_t> (seen[slot] - base), count)
            terms[count] = Term(key, 0, <uint32_t> (first + k), <uint32_t> size)
            while terms[place].key != key:
                slot = (slot + 1) & mask
                place = min(<uint32_t> (seen[slot] - base), count)
            terms[place].count += 1
            seen[slot] = base + place
            count += place == count
        self.n_terms = count
        return 0

    cdef void _forget_terms(self) noexcept nogil:
        self.base += self.n_terms
        if self.base > MAX_SLOTS:
            memset(self.seen.data, 0, self.seen.size)
            self.base = 1

    cdef int _size_table(self, Py_ssize_t expected) except -1 nogil:
        """Give `seen` room for `expected` terms, and enter those found so far."""
        cdef Py_ssize_t size = 64, had = self.seen.size
        cdef uint32_t k, slot
        while size <= 4 * expected or size < min(32 * expected, NEAR_SLOTS):
            size *= 2
        if size > MAX_SLOTS:
            raise ValueError("A text has more than the limit of 100 million distinct terms.")
        reserve(&self.terms, size // 4 * sizeof(Term))
        reserve(&self.seen, size * sizeof(uint32_t))
        memset(self.seen.data + had, 0, self.seen.size - had)
        self._forget_terms()
        self.mask = <uint32_t> (size - 1)
        cdef uint32_t* seen = <uint32_t*> self.seen.data
        for k in range(self.n_terms):
            slot = (<Term*> self.terms.data)[k].key & self.mask
            while seen[slot] >= self.base:
                slot = (slot + 1) & self.mask
            seen[slot] = self.base + k
        return 0

    cdef int _add_row(self) except -1 nogil:
        cdef Py_ssize_t k, n = self.n_terms, at = self.n_entries
        reserve(&self.columns, (at + n) * sizeof(int32_t))
        reserve(&self.counts, (at + n) * sizeof(int32_t))
        cdef int32_t* columns = <int32_t*> self.columns.data
        cdef uint32_t* counts = <uint32_t*> self.counts.data
        cdef const Term* terms = <Term*> self.terms.data
        cdef Slot* slot
        if self.term_table is None:
            for k in range(n):
                columns[at + k], counts[at + k] = <int32_t> terms[k].key, terms[k].count
            for k in range(n if self.document_counts else 0):
                prefetch(self.document_counts + terms[min(k + PREFETCH_AHEAD, n - 1)].key)
                self.document_counts[terms[k].key] += 1
            self.n_entries += n
            return 0
        expect(self.term_table, n)
        cdef Slots table = self.term_table.table
        for k in range(min(PREFETCH_AHEAD, n)):
            prefetch_slot(table, terms[k].key)
        for k in range(n):
            prefetch_slot(table, terms[min(k + PREFETCH_AHEAD, n - 1)].key)
            slot = find(table, terms[k].key)
            if not slot.mark and k < self.first.end:
                self._enter(self.first, slot, terms[k])
            elif not slot.mark:
                self._enter(self.second, slot, terms[k])
            slot.documents += 1
            columns[at + k], counts[at + k] = slot.mark - 1, terms[k].count
        self.n_entries += n
        return 0

    cdef int _add_known(self) except -1 nogil:
        self.tally.look_up()
        cdef Py_ssize_t at = self.n_entries
        self.n_entries += self.tally.n_found
        reserve(&self.columns, (self.n_entries + 1) * sizeof(int32_t))
        reserve(&self.counts, (self.n_entries + 1) * sizeof(int32_t))
        self.tally.drain(<int32_t*> self.columns.data + at, <uint32_t*> self.counts.data + at)
        return 0

    cdef int _enter(self, Ngrams kind, Slot* slot, Term term) except -1 nogil:
        kind.write(term, self.term_table.enter(slot, term.key, kind.length(term)))
        return 0
