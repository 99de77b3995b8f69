"""The loss's Hessian as a matrix, and its Cholesky factor.

BLAS and LAPACK are not used: their threads keep spinning after a call and slow the next pass, can
be limited only process-wide, and have no factorisation that passes over a dependent column.

A Gram matrix is square, its side padded to a multiple of 8, with only the upper triangle valid.
Unpadded, its side is d k for d columns and k = `width` scores, and so is a vector's length.
"""

from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

import numpy as np

from fastlogit.kernels.loss cimport variance
from fastlogit.kernels.rows.matrix cimport BLOCK_ROWS, Block, Matrix, Scratch
from fastlogit.kernels.rows.rows cimport fill, prefetch_row, row_columns
from fastlogit.kernels.simd cimport VECTOR_BYTES, add_scaled, lanes, load, store, vec, zeros
from fastlogit.kernels.vectors cimport axpy, dot, gather, rescale

PANEL_ROWS = BLOCK_ROWS

cdef enum:
    CACHED_SIDE = 512  # a Gram matrix up to this side is small enough to update in any order


def padded_side(Py_ssize_t n, bint sparse):
    """Sparse rows update scattered lines, which an odd length spreads over the cache's sets."""
    return ((n + 7) // 8 | sparse) * 8


cdef inline int tile_rows() noexcept nogil:
    return 8 if VECTOR_BYTES == 64 else 4


cdef inline void update_tile(
    double* out, Py_ssize_t side, const double* left, const double* right, Py_ssize_t pitch,
    Py_ssize_t rows, double sign, int registers,
) noexcept nogil:
    cdef int i, r, step = lanes(out)
    cdef Py_ssize_t _
    cdef vec sums[8][2]
    cdef vec held[2]
    cdef double* target
    for i in range(tile_rows()):
        for r in range(registers):
            sums[i][r] = zeros()
    for _ in range(rows):
        for r in range(registers):
            held[r] = load(right + r * step, step)
        for i in range(tile_rows()):
            for r in range(registers):
                sums[i][r] = add_scaled(sums[i][r], left[i], held[r])
        left, right = left + pitch, right + pitch
    for i in range(tile_rows()):
        for r in range(registers):
            target = out + i * side + r * step
            store(target, add_scaled(load(target, step), sign, sums[i][r]), step)


cdef void rank_update(
    double* out, Py_ssize_t side, Py_ssize_t first, const double* panel, Py_ssize_t pitch,
    Py_ssize_t rows, double sign,
) noexcept nogil:
    """out[first:, first:] += sign * panel[:, first:].T @ panel[:, first:]."""
    cdef Py_ssize_t i = first, j, step = lanes(out)
    while i < side:
        j = i
        while j + 2 * step <= side:
            update_tile(out + i * side + j, side, panel + i, panel + j, pitch, rows, sign, 2)
            j += 2 * step
        if j < side:
            update_tile(out + i * side + j, side, panel + i, panel + j, pitch, rows, sign, 1)
        i += tile_rows()


cdef inline void add_pairs(
    double* out, Py_ssize_t side, const int32_t* columns, const double* x, Py_ssize_t n, double h
) noexcept nogil:
    """Add each pair of a sparse row once, on whichever side of the diagonal it falls."""
    cdef Py_ssize_t a = 0, b, i, j, column, following
    cdef Py_ssize_t own[4]
    cdef double* lines[4]
    cdef double scaled[4]
    cdef double value
    while a < n:
        for i in range(4):
            own[i], scaled[i] = columns[a + i], h * x[a + i]
            lines[i] = out + own[i] * side
        following = columns[a + 4]
        for j in range(4):
            value = x[a + j]
            for i in range(j + 1):
                lines[i][own[j]] += scaled[i] * (0.5 * value if i == j else value)
        for b in range(a + 4, n):
            column, following, value = following, columns[b + 1], x[b]
            for i in range(4):
                lines[i][column] += scaled[i] * value
        a += 4


cdef inline Py_ssize_t sort_row(
    const int32_t* columns, const double* x, Py_ssize_t n, Py_ssize_t side, double* by_column,
    int32_t* sorted_columns, double* sorted_x,
) noexcept nogil:
    """Copy a row, padded, with its last column first; return its length. `by_column` stays zeros.

    Its pairs then fall in one triangle. With columns in order of frequency, as a working set has
    them, most fall in the first few cache lines of each of that triangle's rows.
    """
    cdef Py_ssize_t j, length = 0
    for j in range(n):
        by_column[columns[j]] += x[j]
    for j in reversed(range(side)):
        sorted_columns[length] = <int32_t> j
        length += by_column[j] != 0
    for j in range(length):
        sorted_x[j], by_column[sorted_columns[j]] = by_column[sorted_columns[j]], 0
    for j in range(length, length + 4):
        sorted_columns[j], sorted_x[j] = 0, 0
    return length


def add_gram(
    Matrix matrix, const double[::1] row_weights, const double[:, ::1] targets,
    const double[:, ::1] residuals, double[:, ::1] out, Py_ssize_t start, Py_ssize_t stop,
):
    """Add the rows' outer products, times their (n,) weights, to the padded (d k, d k) `out`.

    Given (n, k) targets and residuals, that is the Hessian or, if k > 1, its coupling terms.
    `fold` completes the sum for sparse rows, and then `couple_classes` for several scores.
    """
    cdef Block block = Block(matrix, tall=True)
    cdef Py_ssize_t width = 1 if targets is None else targets.shape[1]
    cdef bint binary = targets is not None and width == 1
    cdef Py_ssize_t i, k, n, row, rows, side = out.shape[0]
    cdef Py_ssize_t longest = block.capacity * width + 8
    cdef Scratch scratch = Scratch(0 if width == 1 else 2 * longest + width)
    cdef double* values = <double*> block.values
    cdef double* panel = values if width == 1 else scratch.data
    cdef int32_t* places = <int32_t*> (scratch.data + longest)
    cdef double* p = scratch.data + 2 * longest
    cdef bint sorts = block.columns != NULL and side > CACHED_SIDE
    cdef Scratch sorting = Scratch(3 * side + 16 if sorts else 0)
    cdef double* sorted_x = sorting.data + side
    cdef int32_t* sorted_columns = <int32_t*> (sorted_x + side + 8)
    cdef Py_ssize_t pitch = block.pitch * width
    cdef const int32_t* columns
    cdef double* x
    cdef const double* r
    cdef const double* y
    cdef double h[BLOCK_ROWS]
    with nogil:
        while start < stop:
            rows = fill(block, values, NULL, start, stop)
            memcpy(h, &row_weights[start], rows * sizeof(double))
            if binary:
                r, y = &residuals[start, 0], &targets[start, 0]
                for i in range(rows):
                    h[i] *= variance(r[i], y[i])
            for i in range(0 if block.columns else rows):
                h[i] = sqrt(h[i])
            for i in range(rows):
                row = start + i
                if row + rows < stop:
                    prefetch_row(block, row + rows, False)
                columns, x, n = row_columns(block, i), values + block.start[i], block.length[i]
                if width > 1:
                    for k in range(width):
                        p[k] = targets[row, k] + residuals[row, k]
                    spread(x, columns, n, p, width, panel + i * pitch, places)
                    columns, x, n = (places if columns else NULL), panel + i * pitch, n * width
                if sorts and n * n > 2 * side:  # its pairs outnumber the places to look through
                    n = sort_row(columns, x, n, side, sorting.data, sorted_columns, sorted_x)
                    columns, x = sorted_columns, sorted_x
                if columns:
                    add_pairs(&out[0, 0], side, columns, x, n, h[i])
                else:
                    rescale(x, h[i], side)
            if not block.columns:
                rank_update(&out[0, 0], side, 0, panel, pitch, rows, 1)
            start += rows


cdef inline void spread(
    const double* x, const int32_t* columns, Py_ssize_t n, const double* p, Py_ssize_t width,
    double* out, int32_t* places,
) noexcept nogil:
    """The Kronecker product of a row and its probabilities, padded like a block's row."""
    cdef Py_ssize_t j, k
    for j in range(n):
        for k in range(width):
            out[j * width + k] = x[j] * p[k]
        for k in range(width if columns else 0):
            places[j * width + k] = <int32_t> (columns[j] * width + k)
    for k in range(n * width, n * width + 4 if columns else 0):
        out[k], places[k] = 0, 0


def couple_classes(double[:, ::1] gram, Py_ssize_t n_columns, Py_ssize_t width):
    """Turn the sum of (x p)(x p)' into the softmax Hessian, x x' (diag(p) - p p').

    Each diagonal is taken as the sum of its row's other terms: subtracting would cancel.
    """
    cdef Py_ssize_t j, other, k, m, a, b
    cdef double others
    with nogil:
        for j in range(n_columns):
            for other in range(j, n_columns):
                for k in range(width):
                    others = 0
                    for m in range(width):
                        a, b = j * width + k, other * width + m
                        others += gram[min(a, b), max(a, b)] if m != k else 0.0
                    gram[j * width + k, other * width + k] = -others
        for a in range(n_columns * width):
            for b in range(a, n_columns * width):
                gram[a, b] = -gram[a, b]


def fold(double[:, ::1] gram):
    """Add the lower triangle, with the diagonal, onto the upper one."""
    cdef Py_ssize_t first, i, j
    with nogil:
        for first in range(0, gram.shape[0], 8):  # a cache line of the lower rows at a time
            for j in range(first, gram.shape[0]):
                for i in range(first, min(first + 8, j + 1)):
                    gram[i, j] += gram[j, i]


def factor_panel(double[:, ::1] gram, const double[::1] diagonal, Py_ssize_t first):
    """Advance gram = U.T @ U, in place, by the PANEL_ROWS rows from `first`.

    A column that the earlier ones explain to rounding, judged by the original `diagonal`, gets a
    row of zeros.
    """
    cdef Py_ssize_t side = gram.shape[0], i, j, last = min(first + BLOCK_ROWS, diagonal.shape[0])
    cdef double above[BLOCK_ROWS]
    cdef double scale, rounding = 1e-13  # a few hundred ulps, from the sums that made the pivot
    with nogil:
        for i in range(first, last):
            for j in range(first, i):
                above[j - first] = -gram[j, i]
            gather(&gram[i, i], side - i, &gram[first, i], side, NULL, &above[0], 1, i - first)
            scale = 1 / sqrt(gram[i, i]) if gram[i, i] > rounding * diagonal[i] else 0.0
            rescale(&gram[i, i], scale, side - i)
        if last < diagonal.shape[0]:
            rank_update(&gram[0, 0], side, last, &gram[first, 0], side, last - first, -1)


def drop(double[:, ::1] factor, Py_ssize_t n, Py_ssize_t column):
    """Take a column out of an n by n factor, by rotating its row into the rows below."""
    cdef Py_ssize_t i, j
    cdef double* spare = &factor[column, 0]
    cdef double* row
    cdef double length, cosine, sine
    with nogil:
        spare[column] = 0
        for i in range(column + 1, n):
            row = &factor[i, 0]
            if row[i] > 0:
                length = sqrt(row[i] * row[i] + spare[i] * spare[i])
                cosine, sine = row[i] / length, spare[i] / length
                for j in range(i, n):
                    row[j], spare[j] = (
                        cosine * row[j] + sine * spare[j], cosine * spare[j] - sine * row[j]
                    )
            spare[i] = 0


def solve(const double[:, ::1] factor, double[::1] x):
    """Overwrite x with the solution of U.T @ U @ solution = x; dependent columns get zero."""
    cdef Py_ssize_t i, n = x.shape[0]
    cdef double* v = &x[0]
    cdef const double* row
    with nogil:
        for i in range(n):
            row = &factor[i, i]
            v[i] = v[i] / row[0] if row[0] > 0 else 0.0
            axpy(v + i + 1, -v[i], row + 1, n - i - 1)
        for i in reversed(range(n)):
            row = &factor[i, i]
            v[i] = (v[i] - dot(row + 1, v + i + 1, n - i - 1)) / row[0] if row[0] > 0 else 0.0


def add_diagonal(double[:, ::1] gram, const double[::1] extra, Py_ssize_t width):
    """Add each of the (d,) `extra` to `width` entries of the diagonal; return a copy of that."""
    cdef double[::1] diagonal = np.empty(extra.shape[0] * width)
    cdef Py_ssize_t j, i
    for j in range(extra.shape[0]):
        for i in range(j * width, (j + 1) * width):
            gram[i, i] += extra[j]
            diagonal[i] = gram[i, i]
    return diagonal.base


def submatrix(const double[:, ::1] gram, const int64_t[::1] subset):
    """The Gram matrix of some rows and columns, given in ascending order."""
    cdef Py_ssize_t i, j, n = subset.shape[0]
    cdef double[:, ::1] out = np.zeros((padded_side(n, True),) * 2)
    with nogil:
        for i in range(n):
            for j in range(i, n):
                out[i, j] = gram[subset[i], subset[j]]
    return out.base
