"""The labels' vectors, as CSR arrays, and a step of 2-means on them."""

from libc.math cimport fabs, sqrt
from libc.stdint cimport int8_t, int32_t, int64_t

import numpy as np

from fastlogit.kernels.rows.matrix cimport Block, Matrix
from fastlogit.kernels.rows.rows cimport fill, prefetch_row, row_columns
from fastlogit.kernels.vectors cimport line


def label_vectors(
    Matrix matrix, const int64_t[::1] rows, const int64_t[::1] firsts, const double[::1] weights,
    double least, Py_ssize_t room, Py_ssize_t start, Py_ssize_t stop,
):
    """For each of labels start..stop, the weighted sum of `rows[firsts[k]:firsts[k + 1]]`, scaled
    to a length of 1, without its entries below `least`. There are at most `room` in all.

    Returns each one's number of entries, and their columns and values.
    """
    cdef Block block = Block(matrix)
    cdef double* x = <double*> block.values
    cdef double[::1] sums = np.zeros(matrix.n_columns)
    cdef int32_t[::1] met = np.empty(matrix.n_columns + 1, np.int32)
    cdef int8_t[::1] seen = np.zeros(matrix.n_columns, np.int8)
    cdef int64_t[::1] lengths = np.empty(stop - start, np.int64)
    cdef int32_t[::1] columns = np.empty(room + 1, np.int32)
    cdef float[::1] values = np.empty(room + 1, np.float32)
    cdef Py_ssize_t label, i, j, k, place, n, before, at = 0
    cdef double squares, scale, weight
    with nogil:
        for label in range(start, stop):
            place, n, squares, before = firsts[label], 0, 0, at
            while place < firsts[label + 1]:
                for i in range(fill(block, x, &rows[0], place, firsts[label + 1])):
                    prefetch_row(block, rows[min(place + block.count, rows.shape[0] - 1)], False)
                    weight, place = weights[rows[place]], place + 1
                    for k in range(block.length[i]):
                        met[n] = j = line(row_columns(block, i), k, 1)
                        n, seen[j] = n + 1 - seen[j], 1
                        sums[j] += weight * x[block.start[i] + k]
            for k in range(n):
                squares += sums[met[k]] * sums[met[k]]
            scale = 1 / sqrt(squares) if squares > 0 else 0
            for k in range(n):
                j = columns[at] = met[k]
                values[at] = <float> (scale * sums[j])
                at += fabs(values[at]) > least
                sums[j], seen[j] = 0, 0
            lengths[label - start] = at - before
    return lengths.base, columns.base[:at], values.base[:at]


def leanings(
    tuple vectors, Py_ssize_t n_columns, const int64_t[::1] order, const int64_t[::1] cuts,
    const int8_t[::1] sides, double[::1] out, Py_ssize_t start, Py_ssize_t stop,
):
    """Write how much nearer, by cosine, each label is to its group's second centre than its first.

    Group g of start..stop is `order[cuts[g]:cuts[g + 1]]`. `sides` and `out` go with `order`, and a
    centre is the sum of the labels whose side is 0, or 1.
    """
    cdef const int64_t[::1] ends = vectors[0]
    cdef const int32_t[::1] columns = vectors[1]
    cdef const float[::1] values = vectors[2]
    cdef float[:, ::1] centres = np.zeros((n_columns, 2), np.float32)
    cdef float[::1] other = np.empty(order.shape[0], np.float32)
    cdef Py_ssize_t group, i, k, side
    cdef float first, second
    cdef double squares[2]
    with nogil:
        for group in range(start, stop):
            squares[0] = squares[1] = 1e-30
            for i in range(cuts[group], cuts[group + 1]):
                side = sides[i]
                for k in range(ends[order[i]], ends[order[i] + 1] if side >= 0 else 0):
                    centres[columns[k], side] += values[k]
            for i in range(cuts[group], cuts[group + 1]):
                first = second = 0
                for k in range(ends[order[i]], ends[order[i] + 1]):
                    first += values[k] * centres[columns[k], 0]
                    second += values[k] * centres[columns[k], 1]
                other[i], out[i] = first, second
                if sides[i] >= 0:
                    squares[sides[i]] += second if sides[i] else first
            for i in range(cuts[group], cuts[group + 1]):
                out[i] = out[i] / sqrt(fabs(squares[1])) - other[i] / sqrt(fabs(squares[0]))
                for k in range(ends[order[i]], ends[order[i] + 1] if sides[i] >= 0 else 0):
                    centres[columns[k], 0] = centres[columns[k], 1] = 0
