cimport cython
from libc.stdint cimport int32_t, uint16_t, uint32_t, uint64_t

from fastlogit.kernels.text.buffer cimport Buffer

cdef enum:
    BLOCK = 512  # terms that are made, and looked up, at once


cdef struct Index:
    uint16_t* pilots
    uint64_t* slots
    uint64_t n_groups, n_slots
    int mark_bits


@cython.final
cdef class TermIndex:
    cdef Index index
    cdef Py_ssize_t count
    cdef object pilots, slots
    cdef list spare_counts

    cdef bint has(self, uint64_t fingerprint) noexcept nogil


@cython.final
cdef class Tally:
    cdef TermIndex term_index
    cdef object memory
    cdef uint32_t* counts  # for each mark
    cdef uint64_t waiting[2 * BLOCK]
    cdef Buffer found  # the marks whose counts are not 0
    cdef Py_ssize_t n_waiting, n_found
    # If the terms are to be scored, these are fetched beside their counts. Terms are `width` apart.
    cdef const double* idf
    cdef const double* weights
    cdef Py_ssize_t width

    cdef int add(self, const uint64_t* fingerprints, Py_ssize_t n) except -1 nogil
    cdef int look_up(self) except -1 nogil
    cdef void drain(self, int32_t* columns, uint32_t* counts) noexcept nogil
