"""Passes over rows start..stop. Each adds to `out` and returns its scalar sums.

For n rows, d columns and k scores, weights, steps and directions are (d, k), and residuals and
duals (n, k). `out` is (d, k) unless the kernel says otherwise.
"""

from libc.math cimport fabs

import numpy as np

from fastlogit.kernels.loss cimport apply_curvature, close_row, losses_and_residuals
from fastlogit.kernels.rows.costs cimport add_rows, by_cost, weigh
from fastlogit.kernels.rows.matrix cimport BLOCK_ROWS, Block, Examples, Matrix, Scratch, Storage
from fastlogit.kernels.rows.rows cimport (
    accumulate, fill, multiply, prefetch_row, prefetch_slots, stored_dot
)
from fastlogit.kernels.scalar cimport at_least, at_most
from fastlogit.kernels.vectors cimport add_up, axpy, dot, gather


cdef inline Py_ssize_t next_scores(
    Block block, const double[:, ::1] weights, Py_ssize_t start, Py_ssize_t stop, double* scores
) noexcept nogil:
    """Load the next block, multiply it by the weights, and return its number of rows."""
    cdef Py_ssize_t rows = fill(block, <double*> block.values, NULL, start, stop)
    multiply(block, &weights[0, 0], weights.shape[1], scores, start + rows, stop)
    return rows


cdef inline void strip_signs(double* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(n):
        values[k] = fabs(values[k])


def scores(
    Matrix matrix, const double[:, ::1] weights, bint absolute, double[:, ::1] out,
    Py_ssize_t start, Py_ssize_t stop,
):
    """Write matrix @ weights, or abs(matrix) @ weights, to the (n, k) `out`."""
    cdef const Storage* s = &matrix.storage
    cdef Py_ssize_t rows, row
    cdef bint short_rows = s.index_size >= 4 and matrix.n_entries < BLOCK_ROWS * matrix.n_rows
    if short_rows and not (s.shift or s.intercept or absolute) and weights.shape[1] == 1:
        with nogil:
            for row in range(start, stop):
                out[row, 0] = stored_dot(s, row, &weights[0, 0])
        return
    cdef Block block = Block(matrix)
    with nogil:
        while start < stop:
            rows = fill(block, <double*> block.values, NULL, start, stop)
            if absolute:
                strip_signs(<double*> block.values, block.start[rows])
            multiply(block, &weights[0, 0], weights.shape[1], &out[start, 0], start + rows, stop)
            start += rows


cdef inline void add_sparse_moments(
    Block block, Py_ssize_t i, double weight, double* out
) noexcept nogil:
    cdef const double* x = <const double*> block.values
    cdef double* pairs[4]
    cdef double term
    cdef Py_ssize_t lane, k = block.start[i], stop = block.start[i + 1]
    while k < stop:
        for lane in range(4):
            pairs[lane] = out + 2 * <Py_ssize_t> block.columns[k + lane]
        if block.far:
            prefetch_slots(out, 2, block.columns + k)
        for lane in range(4):
            term = weight * x[k + lane]
            pairs[lane][0], pairs[lane][1] = (
                pairs[lane][0] + term, pairs[lane][1] + term * x[k + lane]
            )
        k += 4


def moments(
    Matrix matrix, const double[::1] row_weights, double[:, ::1] out, Py_ssize_t start,
    Py_ssize_t stop,
):
    """Add each column's sum and sum of squares, under (n,) weights, to the (d, 2) `out`."""
    cdef Block block = Block(matrix)
    cdef Py_ssize_t i, j, k, rows, n = matrix.n_columns, dense_size = 0 if block.columns else n
    cdef Scratch dense_sums = Scratch(2 * dense_size)
    cdef double* values = <double*> block.values
    cdef double* sums = dense_sums.data
    with nogil:
        while start < stop:
            rows = fill(block, values, NULL, start, stop)
            if dense_size:
                gather(sums, n, values, block.pitch, NULL, &row_weights[start], 1, rows)
            for i in range(rows):
                if start + rows + i < stop:
                    prefetch_row(block, start + rows + i, False)
                if dense_size:
                    for k in range(block.start[i], block.start[i + 1]):
                        values[k] *= values[k]
                    continue
                add_sparse_moments(block, i, row_weights[start + i], &out[0, 0])
            if dense_size:
                gather(sums + n, n, values, block.pitch, NULL, &row_weights[start], 1, rows)
            start += rows
        for j in range(dense_size):
            out[j, 0] += sums[j]
            out[j, 1] += sums[n + j]


def count_small(
    Examples examples, const double[:, ::1] limits, double[:, ::1] out, Py_ssize_t start,
    Py_ssize_t stop,
):
    """Count each column's non-zeros whose cost * x**2 is below its (d, m) limits, in (d, m) out."""
    cdef Block block = Block(examples.matrix)
    cdef Py_ssize_t i, j, k, m, rows, n = examples.matrix.n_columns
    cdef double* x = <double*> block.values
    with nogil:
        while start < stop:
            rows = fill(block, x, NULL, start, stop)
            for i in range(rows):
                for k in range(block.start[i], block.start[i + 1]):
                    j = block.columns[k] if block.columns else k - block.start[i]
                    for m in range(limits.shape[1] if j < n and x[k] != 0 else 0):
                        out[j, m] += examples.costs[start + i] * x[k] * x[k] < limits[j, m]
            start += rows


def loss_and_gradient(
    Examples examples, const double[:, ::1] weights, double[:, ::1] residuals, bint given,
    double[:, ::1] out, Py_ssize_t start, Py_ssize_t stop,
):
    """Add X.T @ (costs * residuals) to out.

    The residuals are written, which makes that the gradient, unless they are `given` as dual
    variables. Returns the loss and, for duals, the sums of costs * duals * scores and of
    costs * |duals|.
    """
    cdef Block block = Block(examples.matrix, tall=examples.n_scores > 1)
    cdef Py_ssize_t rows, width = examples.n_scores
    cdef Scratch scratch = Scratch(2 * BLOCK_ROWS * width)
    cdef double* z = scratch.data
    cdef double* weighted = z + BLOCK_ROWS * width
    cdef double losses[BLOCK_ROWS]
    cdef double loss = 0, pairing = 0, mass = 0
    with nogil:
        while start < stop:
            rows = next_scores(block, weights, start, stop, z)
            if examples.has_offsets:
                axpy(z, 1.0, &examples.offsets[start, 0], rows * width)
            losses_and_residuals(
                z, &examples.targets[start, 0], rows, width, losses,
                weighted if given else &residuals[start, 0],
            )
            weigh(&residuals[start, 0], &examples.costs[start], rows, width, weighted)
            loss += dot(&losses[0], &examples.costs[start], rows)
            accumulate(block, weighted, width, &out[0, 0])
            if given:
                pairing += dot(weighted, z, rows * width)
                strip_signs(weighted, rows * width)
                mass += add_up(weighted, rows * width)
            start += rows
    return loss, pairing, mass


def losses_and_gradients(
    Examples examples, const double[:, ::1] weights, double[:, ::1] residuals, bint given,
    double[:, ::1] out, Py_ssize_t start, Py_ssize_t stop,
):
    """`loss_and_gradient` for independent models. Each of its sums is (k,)."""
    cdef Block block = Block(examples.matrix, tall=True)
    cdef Py_ssize_t k, rows, width = examples.n_scores
    cdef Scratch scratch = Scratch(3 * BLOCK_ROWS * width)
    cdef double* z = scratch.data
    cdef double* weighted = z + BLOCK_ROWS * width
    cdef double* terms = weighted + BLOCK_ROWS * width
    cdef double[:, ::1] sums = np.zeros((3, width))
    with nogil:
        while start < stop:
            rows = next_scores(block, weights, start, stop, z)
            if examples.has_offsets:
                axpy(z, 1.0, &examples.offsets[start, 0], rows * width)
            losses_and_residuals(
                z, &examples.targets[start, 0], rows * width, 1, terms,
                weighted if given else &residuals[start, 0],
            )
            by_cost(examples, start, terms, rows, terms)
            add_rows(&sums[0, 0], terms, rows, width)
            by_cost(examples, start, &residuals[start, 0], rows, weighted)
            accumulate(block, weighted, width, &out[0, 0])
            if given:
                for k in range(rows * width):
                    z[k] *= weighted[k]
                strip_signs(weighted, rows * width)
                add_rows(&sums[1, 0], z, rows, width)
                add_rows(&sums[2, 0], weighted, rows, width)
            start += rows
    return tuple(sums.base)


def transposed_product(
    Examples examples, const double[:, ::1] residuals, bint absolute, double[:, ::1] out,
    Py_ssize_t start, Py_ssize_t stop,
):
    """Add X.T @ (costs * residuals) to out, or the same sum of the terms' absolute values."""
    cdef Block block = Block(examples.matrix, tall=examples.n_scores > 1)
    cdef Py_ssize_t k, rows, width = examples.n_scores
    cdef Scratch weighted = Scratch(BLOCK_ROWS * width)
    cdef const double* targets
    cdef double cost, target
    cdef double* values = <double*> block.values
    with nogil:
        while start < stop:
            rows = fill(block, values, NULL, start, stop)
            for k in range(start + rows, min(start + 2 * rows, stop) if block.columns else 0):
                prefetch_row(block, k, False)
            by_cost(examples, start, &residuals[start, 0], rows, weighted.data)
            if absolute:
                strip_signs(values, block.start[rows])
                # A residual from a fractional target is known only to that target's rounding.
                targets = &examples.targets[start, 0]
                for k in range(rows * width):
                    cost, target = examples.costs[start + k // width], targets[k]
                    weighted.data[k] = fabs(weighted.data[k]) + cost * min(target, 1 - target)
            accumulate(block, weighted.data, width, &out[0, 0])
            start += rows


def hessian_product(
    Examples examples, const double[:, ::1] residuals, const double[:, ::1] direction,
    double[:, ::1] out, Py_ssize_t start, Py_ssize_t stop,
):
    """Add the loss's Hessian, at the given residuals, times `direction` to out."""
    cdef Block block = Block(examples.matrix, tall=examples.n_scores > 1)
    cdef Py_ssize_t rows, width = examples.n_scores
    cdef Scratch moves = Scratch(BLOCK_ROWS * width)
    with nogil:
        while start < stop:
            rows = next_scores(block, direction, start, stop, moves.data)
            apply_curvature(
                &residuals[start, 0], &examples.targets[start, 0], rows, width, moves.data
            )
            weigh(moves.data, &examples.costs[start], rows, width, moves.data)
            accumulate(block, moves.data, width, &out[0, 0])
            start += rows


def extrapolate(
    Examples examples, const double[:, ::1] residuals, const double[:, ::1] step,
    const double[::1] variances, double[:, ::1] duals, Py_ssize_t start, Py_ssize_t stop,
):
    """Write the residuals after `step`, to first order, kept where probabilities are valid.

    Two-class models may take the (n,) `variances` for p (1 - p), and independent ones must.
    Returns how many probabilities the step cuts by half or more, and how many to below 0.
    """
    cdef Block block = Block(examples.matrix, tall=examples.n_scores > 1)
    cdef Py_ssize_t _, k, top, rows, width = examples.n_scores, halved = 0, clipped = 0
    cdef const double* r
    cdef const double* y
    cdef double* out
    cdef double room
    with nogil:
        while start < stop:
            r, y, out = &residuals[start, 0], &examples.targets[start, 0], &duals[start, 0]
            rows = next_scores(block, step, start, stop, out)
            if variances is not None:
                weigh(out, &variances[start], rows, width, out)
            else:
                apply_curvature(r, y, rows, width, out)
            for k in range(rows * width):
                room = y[k] + r[k] if out[k] < 0 else (1 - y[k]) - r[k]
                halved += fabs(out[k]) > at_least(0.5 * room, 1e-300)
                clipped += fabs(out[k]) > at_least(room, 1e-300)
                out[k] = at_most(at_least(r[k] + out[k], -y[k]), 1 - y[k])
            for _ in range(rows if width > 1 and not examples.independent else 0):
                top = 0
                for k in range(width):
                    top = k if y[k] + out[k] > y[top] + out[top] else top
                close_row(out, width, top)
                y, out = y + width, out + width
            start += rows
    return halved, clipped
