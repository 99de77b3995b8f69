"""A node's own copy of its rows, and the weights that are worth keeping."""

from libc.math cimport fabs, rint
from libc.stdint cimport int32_t, int64_t

import numpy as np

from fastlogit.kernels.rows.matrix cimport Block, Matrix
from fastlogit.kernels.rows.rows cimport fill, prefetch_row, row_columns
from fastlogit.kernels.scalar cimport from_bits, to_bits
from fastlogit.kernels.simd cimport real
from fastlogit.kernels.vectors cimport line


def copy_rows(Matrix matrix, int32_t[::1] places, real[::1] values):
    """Copy a sparse matrix without its empty columns. Returns the others, and the CSR indices and
    row starts for `values`. The (d,) `places` is 0 before and after."""
    cdef Block block = Block(matrix)
    cdef real* x = <real*> block.values
    cdef int32_t[::1] features = np.empty(min(matrix.n_entries, matrix.n_columns) + 1, np.int32)
    cdef int32_t[::1] indices = np.empty(matrix.n_entries, np.int32)
    cdef int64_t[::1] indptr = np.zeros(matrix.n_rows + 1, np.int64)
    cdef Py_ssize_t i, j, k, rows, start = 0, at = 0
    cdef int32_t n = 0, place
    with nogil:
        while start < matrix.n_rows:
            rows = fill(block, x, NULL, start, matrix.n_rows)
            for i in range(rows):
                prefetch_row(block, min(start + rows + i, matrix.n_rows - 1), False)
                for k in range(block.start[i], block.start[i] + block.length[i]):
                    j = features[n] = block.columns[k]
                    place = places[j]
                    n += place == 0
                    places[j] = place = place if place else n
                    indices[at], values[at] = place - 1, x[k]
                    at += 1
                indptr[start + i + 1] = at
            start += rows
        for k in range(n):
            places[features[k]] = 0
    features[0] = features[0] if n else 0  # a matrix needs a column
    return features.base[: max(n, 1)], indices.base, indptr.base


def raise_to_largest(Matrix matrix, double[::1] out, Py_ssize_t start, Py_ssize_t stop):
    """Raise each of the (d,) `out` to the size of its column's values."""
    cdef Block block = Block(matrix)
    cdef double* x = <double*> block.values
    cdef Py_ssize_t i, j, k
    with nogil:
        while start < stop:
            for i in range(fill(block, x, NULL, start, stop)):
                for k in range(block.length[i]):
                    j = line(row_columns(block, i), k, 1)
                    out[j] = max(out[j], fabs(x[block.start[i] + k]))
            start += block.count


def notable_weights(
    const double[:, :] weights, const double[::1] sizes, double least, double share
):
    """The rows, columns and values of the (d, k) weights that, times their row's size, are above
    `least` or above that share of their column's largest such product.

    Each is rounded to a power of two, and so errs by at most a quarter of a weight that is dropped.
    That leaves so few distinct values that a file gives each under a byte.
    """
    cdef Py_ssize_t j, k, n = 0, d = sizes.shape[0], width = weights.shape[1]
    cdef unsigned long long exponent = 0x7ff0000000000000ULL
    cdef double step
    cdef double[::1] bars = np.zeros(width)
    cdef int32_t[::1] rows = np.empty(d * width + 1, np.int32)
    cdef int32_t[::1] columns = np.empty(d * width + 1, np.int32)
    cdef float[::1] values = np.empty(d * width + 1, np.float32)
    with nogil:
        for j in range(d):
            for k in range(width):
                bars[k] = max(bars[k], fabs(weights[j, k]) * sizes[j])
        for k in range(width):
            bars[k] = min(least, share * bars[k])
        for j in range(d):
            for k in range(width):
                rows[n], columns[n], values[n] = <int32_t> j, <int32_t> k, <float> weights[j, k]
                n += fabs(weights[j, k]) * sizes[j] > bars[k]
        for j in range(n if least > 0 else 0):
            step = 0.5 * from_bits(to_bits(bars[columns[j]] / sizes[rows[j]]) & exponent)
            values[j] = <float> (rint(values[j] / step) * step) if step > 0 else values[j]
    return rows.base[:n].copy(), columns.base[:n].copy(), values.base[:n].copy()
