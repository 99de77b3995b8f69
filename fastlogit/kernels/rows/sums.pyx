"""Sums and updates over rows start..stop that read their targets and costs, but no matrix.

For n rows and k scores, residuals and duals are (n, k).
"""

from libc.math cimport INFINITY

import numpy as np

from fastlogit.kernels.loss cimport variance
from fastlogit.kernels.rows.costs cimport add_rows, by_cost
from fastlogit.kernels.rows.matrix cimport BLOCK_ROWS, Examples, Scratch, shares_of
from fastlogit.kernels.scalar cimport at_least, log_normal
from fastlogit.kernels.vectors cimport axpy


cdef inline double p_log_p(double target, double residual) noexcept nogil:
    """For p = target + residual; infinite if that is no probability."""
    cdef double p = target + residual
    # Near 1, the rounding of p would lose a small residual.
    cdef double lost = (residual + (target - 1)) - (p - 1) if p > 0.5 else 0.0
    cdef double floored = at_least(p, 1e-300)
    return p * log_normal(floored, lost / floored) if p >= 0 else INFINITY


def negative_entropy(
    Examples examples, const double[:, ::1] duals, double scale, Py_ssize_t start, Py_ssize_t stop
):
    """(k,): the sums of cost * p log p over p = target + scale * dual, the loss's conjugate."""
    cdef Py_ssize_t k, rows, width = examples.n_scores
    cdef Scratch scratch = Scratch(BLOCK_ROWS * width)
    cdef double* terms = scratch.data
    cdef const double* y
    cdef const double* r
    cdef double[::1] result = np.zeros(width)
    with nogil:
        while start < stop:
            rows = min(stop - start, <Py_ssize_t> BLOCK_ROWS)
            y, r = &examples.targets[start, 0], &duals[start, 0]
            for k in range(rows * width):
                terms[k] = p_log_p(y[k], scale * r[k])
            for k in range(rows * width if width == 1 or examples.independent else 0):
                terms[k] += p_log_p(1 - y[k], -scale * r[k])
            by_cost(examples, start, terms, rows, terms)
            add_rows(&result[0], terms, rows, width)
            start += rows
    return result.base


def variances(
    Examples examples, const double[:, ::1] residuals, double[::1] out, Py_ssize_t start,
    Py_ssize_t stop,
):
    """Write each row's cost * p (1 - p) to the (n,) `out`: its mean over independent models, or
    half its sum over a softmax's scores."""
    cdef Py_ssize_t i, k, width = examples.n_scores
    cdef double running, own
    cdef double part = 1.0 / width if width == 1 or examples.independent else 0.5
    with nogil:
        for i in range(start, stop):
            running = 0
            for k in range(width):
                own = variance(residuals[i, k], examples.targets[i, k])
                running += own * shares_of(examples, i)[k] if examples.independent else own
            out[i] = examples.costs[i] * running * part


def class_totals(Examples examples):
    """(max(k, 2),): the cost that falls on each class."""
    cdef Py_ssize_t i, width = examples.n_scores
    cdef double[::1] totals = np.zeros(max(width, 2))
    cdef double no = 0, yes = 0
    with nogil:
        for i in range(examples.costs.shape[0]):
            if width > 1:
                axpy(&totals[0], examples.costs[i], &examples.targets[i, 0], width)
            no += examples.costs[i] * (1 - examples.targets[i, 0])
            yes += examples.costs[i] * examples.targets[i, 0]
    if width == 1:
        totals[0], totals[1] = no, yes
    return totals.base


def intercept_sums(
    Examples examples, const double[:, ::1] duals, Py_ssize_t start, Py_ssize_t stop
):
    """(2, k), for two-class models: the intercept's gradient and its curvature."""
    cdef Py_ssize_t k, rows, width = examples.n_scores
    cdef double[:, ::1] sums = np.zeros((2, width))
    cdef Scratch scratch = Scratch(BLOCK_ROWS * width)
    cdef double* terms = scratch.data
    cdef const double* y
    cdef const double* r
    with nogil:
        while start < stop:
            rows = min(stop - start, <Py_ssize_t> BLOCK_ROWS)
            y, r = &examples.targets[start, 0], &duals[start, 0]
            by_cost(examples, start, r, rows, terms)
            add_rows(&sums[0, 0], terms, rows, width)
            for k in range(rows * width):
                terms[k] = variance(r[k], y[k])
            by_cost(examples, start, terms, rows, terms)
            add_rows(&sums[1, 0], terms, rows, width)
            start += rows
    return sums.base


def move_intercept(
    Examples examples, const double[:, ::1] duals, const double[::1] step, double[:, ::1] out,
    Py_ssize_t start, Py_ssize_t stop,
):
    """`extrapolate` for two-class models whose intercepts alone take a (k,) step, below 1."""
    cdef Py_ssize_t i, k, width = examples.n_scores
    cdef const double* y = &examples.targets[0, 0]
    cdef const double* r = &duals[0, 0]
    cdef double* moved = &out[0, 0]
    with nogil:
        for i in range(start, stop if width == 1 else 0):
            moved[i] = r[i] + step[0] * variance(r[i], y[i])
        for i in range(start, stop if width > 1 else 0):
            for k in range(i * width, (i + 1) * width):
                moved[k] = r[k] + step[k - i * width] * variance(r[k], y[k])
