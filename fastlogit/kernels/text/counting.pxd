cimport cython
from libc.stdint cimport uint32_t, uint64_t

from fastlogit.kernels.text.buffer cimport Buffer
from fastlogit.kernels.text.term_index cimport Tally, TermIndex
from fastlogit.kernels.text.term_table cimport Slot, TermTable
from fastlogit.kernels.text.tokenizer cimport Tokenizer


cdef struct Source:
    const char* utf8
    Py_ssize_t length


cdef struct Term:
    uint64_t key  # its fingerprint or, when hashing, its column
    uint32_t count
    uint32_t first, size  # its tokens, where it first occurs


@cython.final
cdef class Ngrams(Tokenizer):
    cdef TermIndex stop_words
    cdef Py_ssize_t shortest, longest, stop_size
    cdef uint64_t first_column, n_columns
    cdef bint in_quotes
    cdef uint32_t end  # of its terms among those of the last text

    cdef void drop_stop_words(self) noexcept nogil
    cdef Py_ssize_t length(self, Term term) noexcept nogil
    cdef void write(self, Term term, char* out) noexcept nogil


@cython.final
cdef class NgramCounter:
    cdef Ngrams first, second
    cdef TermTable term_table
    cdef Tally tally
    cdef object documents
    cdef uint32_t* document_counts
    # One text's distinct terms. A slot of `seen` holds `base` plus a term's place, so raising
    # `base` empties it.
    cdef Buffer terms, seen
    cdef uint32_t n_terms, base, mask
    # The batch's rows.
    cdef Buffer sources, ends, columns, counts
    cdef Py_ssize_t n_rows, n_entries

    cdef object open_batch(self, texts)
    cdef int count_row(self, Py_ssize_t row) except -1 nogil
    cdef object _point_at(self, text, Source* source)
    cdef int _find_terms(self, Ngrams kind, Source source) except -1 nogil
    cdef int _add_ngrams(
        self, Ngrams kind, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t shortest
    ) except -1 nogil
    cdef int _add_terms(
        self, Ngrams kind, const uint64_t* fingerprints, Py_ssize_t n, Py_ssize_t first,
        Py_ssize_t size,
    ) except -1 nogil
    cdef void _forget_terms(self) noexcept nogil
    cdef int _size_table(self, Py_ssize_t expected) except -1 nogil
    cdef int _add_row(self) except -1 nogil
    cdef int _add_known(self) except -1 nogil
    cdef int _enter(self, Ngrams kind, Slot* slot, Term term) except -1 nogil
