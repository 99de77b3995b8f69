"""Copying rows start..stop into narrow types; problem/packing.py says why.

`counts` and `places` are (d,), for the matrix's features.
"""

from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

import numpy as np

from fastlogit.kernels.rows.matrix cimport (
    LOOKAHEAD, Block, Matrix, Scratch, Storage, row_start, stored_row
)
from fastlogit.kernels.rows.rows cimport fill, packed_index, prefetch_row, stored_index
from fastlogit.kernels.simd cimport leading_zeros, prefetch

cdef enum:
    MOST_COUNTED = 0xffff
    OCTAVES = 32


cdef inline void count_run(
    const stored_index* indices, Py_ssize_t n, uint16_t* counts
) noexcept nogil:
    cdef Py_ssize_t k
    cdef uint16_t* count
    for k in range(n):
        count = counts + indices[k]
        count[0] += count[0] < MOST_COUNTED


def count_entries(Matrix matrix, uint16_t[::1] counts, Py_ssize_t start, Py_ssize_t stop):
    """Add each column's stored entries to its count, up to 65,535. The indices must be sound."""
    cdef const Storage* s = &matrix.storage
    cdef Py_ssize_t first, n, rows = 1 if s.selection else stop - start
    with nogil:
        while start < stop:
            first = row_start(s, stored_row(s, start))
            n = row_start(s, stored_row(s, start) + rows) - first
            if s.index_size == 2:
                count_run(<const uint16_t*> s.indices + first, n, &counts[0])
            elif s.index_size == 4:
                count_run(<const uint32_t*> s.indices + first, n, &counts[0])
            else:
                count_run(<const uint64_t*> s.indices + first, n, &counts[0])
            start += rows


cdef inline Py_ssize_t octave_of(uint32_t count) noexcept nogil:
    return leading_zeros(count | 1) - (64 - OCTAVES)


def order_by_frequency(const uint16_t[:, ::1] counts, int least, int32_t[::1] places):
    """Number the columns with at least `least` entries by octave of frequency, and the rest -1.

    `counts` has a row for each share of the matrix. Returns the numbered columns in their new
    order, and each share's entries in the others.
    """
    cdef Py_ssize_t j, k, part, n = 0, parts = counts.shape[0], d = places.shape[0]
    cdef int64_t[::1] left_out = np.zeros(parts, np.int64), sizes = np.zeros(OCTAVES + 1, np.int64)
    cdef int32_t[::1] kept = np.empty(d + 1, np.int32)
    cdef int32_t* totals = &places[0]
    cdef const uint16_t* own
    cdef int64_t entries
    with nogil:
        memset(totals, 0, d * sizeof(int32_t))
        for part in range(parts):
            own = &counts[part, 0]
            for j in range(d):
                totals[j] += own[j]
        for part in range(parts):
            own, entries = &counts[part, 0], 0
            for j in range(d):
                entries += own[j] * (totals[j] < least)
            left_out[part] = entries
        for j in range(d):
            kept[n] = <int32_t> j
            n += totals[j] >= least
        for k in range(n):
            sizes[octave_of(totals[kept[k]]) + 1] += 1
    cdef int64_t[::1] following = np.cumsum(sizes), order = np.empty(n, np.int64)
    with nogil:
        for k in range(n):
            j = octave_of(totals[kept[k]])
            order[following[j]] = kept[k]
            following[j] += 1
        memset(totals, 0xff, d * sizeof(int32_t))
        for k in range(n):
            places[order[k]] = <int32_t> k
    return order.base, left_out.base


def sparse_rows(
    Matrix matrix, const int32_t[::1] places, tuple kept, packed_index[::1] indices, tuple folded,
    float[::1] folded_squares, Py_ssize_t at, Py_ssize_t folded_at, Py_ssize_t start,
    Py_ssize_t stop,
):
    """Deal each entry to one of two CSR matrices, from positions `at` and `folded_at` on.

    An entry whose column has a place goes to `kept`, (values, indptr), under that number. Any other
    goes to `folded`, (values, indices, indptr), and into its row's sum of squares. Returns the next
    two positions.
    """
    cdef float[::1] values = kept[0], folded_values = folded[0]
    cdef int32_t[::1] folded_indices = folded[1]
    cdef int64_t[::1] ends = kept[1], folded_ends = folded[2]
    cdef Block block = Block(matrix)
    cdef Scratch scratch = Scratch(2 * block.capacity)
    cdef int32_t* found = <int32_t*> scratch.data
    cdef int32_t* staying = found + block.capacity
    cdef int32_t* leaving = staying + block.capacity
    cdef float* x = <float*> block.values
    cdef float* moved = <float*> (leaving + block.capacity)
    cdef const int32_t* columns = block.columns
    cdef Py_ssize_t i, k, n, m, end, rows, last = places.shape[0] - 1
    cdef float squares
    with nogil:
        while start < stop:
            rows = fill(block, x, NULL, start, stop)
            for k in range(block.start[rows]):
                if block.far:
                    prefetch(&places[0] + columns[k + LOOKAHEAD])
                found[k] = places[min(columns[k], last)]
            for i in range(rows):
                if start + rows + i < stop:
                    prefetch_row(block, start + rows + i, False)
                n = m = 0
                end = block.start[i] + block.length[i] - matrix.storage.intercept
                for k in range(block.start[i], end):
                    staying[n], moved[n], leaving[m] = found[k], x[k], <int32_t> k
                    n += found[k] >= 0
                    m += found[k] < 0
                memcpy(&values[0] + at, moved, n * sizeof(float))
                for k in range(n):
                    indices[at + k] = <packed_index> staying[k]
                squares = 0
                for k in range(m):
                    folded_indices[folded_at + k] = columns[leaving[k]]
                    folded_values[folded_at + k] = x[leaving[k]]
                    squares += x[leaving[k]] * x[leaving[k]]
                at, folded_at = at + n, folded_at + m
                ends[start + i + 1], folded_ends[start + i + 1] = at, folded_at
                folded_squares[start + i] = squares
            start += rows
    return at, folded_at


def unfold(
    tuple folded, const double[:, ::1] pulls, double[:, ::1] weights, Py_ssize_t start,
    Py_ssize_t stop,
):
    """Set each folded column's (d, k) weights to its one value times its row's (n, k) pulls."""
    cdef const float[::1] values = folded[0]
    cdef const int32_t[::1] indices = folded[1]
    cdef const int64_t[::1] indptr = folded[2]
    cdef Py_ssize_t row, entry, k
    with nogil:
        for row in range(start, stop):
            for entry in range(indptr[row], indptr[row + 1]):
                for k in range(weights.shape[1]):
                    weights[indices[entry], k] = values[entry] * pulls[row, k]
