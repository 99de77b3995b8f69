"""Copying some of a matrix's columns out of rows start..stop, for a working set."""

from libc.stdint cimport int32_t, int64_t

from fastlogit.kernels.rows.matrix cimport LOOKAHEAD, Block, Matrix
from fastlogit.kernels.rows.rows cimport fill, packed_index, prefetch_row
from fastlogit.kernels.simd cimport prefetch, real


def dense_columns(
    Matrix matrix, const int64_t[::1] chosen, real[:, ::1] out, Py_ssize_t start, Py_ssize_t stop
):
    """Write the m chosen columns of a dense matrix to the (n, m) `out`."""
    cdef Block block = Block(matrix)
    cdef double* values = <double*> block.values
    cdef Py_ssize_t i, k, rows
    with nogil:
        while start < stop:
            rows = fill(block, values, NULL, start, stop)
            for i in range(rows):
                if start + rows + i < stop:
                    prefetch_row(block, start + rows + i, False)
                for k in range(chosen.shape[0]):
                    out[start + i, k] = <real> values[block.start[i] + chosen[k]]
            start += rows


def sparse_columns(
    Matrix matrix, const int32_t[::1] places, packed_index[::1] indices, real[::1] data,
    int32_t[::1] lengths, Py_ssize_t at, Py_ssize_t start, Py_ssize_t stop,
):
    """Write the non-zeros of the columns whose new place, in the (d,) `places`, is not -1.

    They go into the CSR arrays from position `at` on, and their counts into the (n,) `lengths`.
    Returns the next position, which may be written too.
    """
    cdef Block block = Block(matrix)
    cdef real* values = <real*> block.values
    cdef Py_ssize_t i, k, lane, rows, first
    cdef int32_t found[4]
    cdef Py_ssize_t kept[4]
    cdef int32_t* columns = block.columns
    with nogil:
        while start < stop:
            rows = fill(block, values, NULL, start, stop)
            for k in range(block.start[rows]):
                if block.far:
                    prefetch(&places[0] + columns[k + LOOKAHEAD])  # past the end, it may be -1
                columns[k] = places[columns[k]]
            for i in range(rows):
                if start + rows + i < stop:
                    prefetch_row(block, start + rows + i, False)
                first = at
                for k in range(block.start[i], block.start[i + 1], 4):  # see row_axpy
                    for lane in range(4):
                        found[lane] = columns[k + lane]
                        kept[lane] = (found[lane] >= 0) & (values[k + lane] != 0)
                    for lane in range(4):
                        indices[at], data[at] = <packed_index> found[lane], values[k + lane]
                        at += kept[lane]
                lengths[start + i] = <int32_t> (at - first)
            start += rows
    return at


def transposed_columns(
    Matrix matrix, const int64_t[::1] chosen, double[:, ::1] out, Py_ssize_t start, Py_ssize_t stop
):
    """Write the m chosen columns of a dense matrix to the rows of the (m, n) `out`."""
    cdef Block block = Block(matrix, tall=True)
    cdef double* values = <double*> block.values
    cdef Py_ssize_t i, k, rows, line = 8  # so many rows fill a cache line of `out`
    with nogil:
        while start < stop:
            rows = fill(block, values, NULL, start, min(start + line, stop))
            for k in range(chosen.shape[0]):
                for i in range(rows):
                    out[k, start + i] = values[i * block.pitch + chosen[k]]
            start += rows
