"""Sums over the coefficients. NumPy's would wake BLAS threads or allocate temporaries.

Every matrix is (d, k), for d columns and k scores, and every vector (d,), unless it says otherwise.
"""

from libc.math cimport INFINITY, fabs, sqrt

import numpy as np

from fastlogit.kernels cimport vectors
from fastlogit.kernels.rows.matrix cimport Scratch
from fastlogit.kernels.simd cimport real
from fastlogit.kernels.solvers.penalty cimport (
    ColumnPenalty, Gap, PenaltyView, add_to_gap, best_shift, best_under_l2, column_of, gap_term,
    l1_of, penalty_of, subgradient
)

cdef enum:
    BAND = 64  # rows that are worked on together, in the nearest cache


def inner(const double[:, ::1] a, const double[:, ::1] b):
    return vectors.dot(&a[0, 0], &b[0, 0], a.shape[0] * a.shape[1])


def add_multiple(double[:, ::1] out, double scale, const double[:, ::1] x):
    with nogil:
        vectors.axpy(&out[0, 0], scale, &x[0, 0], x.shape[0] * x.shape[1])


def solve_centred(
    const double[:, ::1] right_side, const double[::1] means, const double[:, ::1] scale,
    double[:, ::1] out,
):
    """Solve a system that is diagonal once the columns' `means` are moved into the last column.
    `scale`, (d, k) or (d, 1), is the inverse of that diagonal."""
    cdef Py_ssize_t j, k, n = out.shape[0], width = out.shape[1]
    cdef bint shared = scale.shape[1] == 1
    cdef const double* last = &right_side[n - 1, 0]
    cdef Scratch scratch = Scratch(width)
    cdef double* moved = scratch.data
    with nogil:
        for j in range(n):
            for k in range(width):
                out[j, k] = (right_side[j, k] - means[j] * last[k]) * scale[j, 0 if shared else k]
                moved[k] += means[j] * out[j, k]
        for k in range(width):
            out[n - 1, k] -= moved[k]


def ridge(const real[:, ::1] weights, PenaltyView penalty, double[:, ::1] gradient):
    """Return the L2 penalty, and add its gradient to `gradient` unless that is None."""
    cdef Py_ssize_t j, k, width = weights.shape[1]
    cdef double value = 0
    cdef bint differentiate = gradient is not None
    with nogil:
        for j in range(weights.shape[0]):
            if width == 1:
                value += penalty.l2[j] * weights[j, 0] * weights[j, 0]
            elif penalty.l2[j]:
                value += penalty.l2[j] * vectors.dot(&weights[j, 0], &weights[j, 0], width)
            for k in range(width if differentiate else 0):
                gradient[j, k] += penalty.l2[j] * weights[j, k]
    return 0.5 * value


def gap_from_gradient(const double[:, ::1] gradient, PenaltyView penalty):
    """What the smallest subgradient adds to the duality gap where there is an L2 penalty,
    and where there is only L1, its largest share of that."""
    cdef Py_ssize_t j, k
    cdef double terms = 0, excess = 0, squares, largest
    with nogil:
        for j in range(gradient.shape[0]):
            squares = largest = 0
            for k in range(gradient.shape[1]):
                squares += gradient[j, k] * gradient[j, k]
                largest = max(largest, fabs(gradient[j, k]))
            if penalty.l2[j] > 0:
                terms += 0.5 * squares / penalty.l2[j]
            elif l1_of(penalty, j) > 0:
                excess = max(excess, largest / l1_of(penalty, j))
    return terms, excess


def lasso(const double[:, ::1] weights, PenaltyView penalty):
    """The L1 penalty."""
    cdef Py_ssize_t j, k
    cdef double value = 0
    with nogil:
        for j in range(0 if penalty.smooth else weights.shape[0]):
            for k in range(weights.shape[1]):
                value += penalty.limits[0, j] * fabs(weights[j, k])
    return value


def settle(double[:, ::1] weights, PenaltyView penalty):
    """Clip the weights to their bounds, and give each column the common shift of its classes that
    the penalty likes best. No such shift changes a probability."""
    cdef Py_ssize_t j, k, width = weights.shape[1]
    cdef ColumnPenalty column
    cdef double shift
    cdef bint needed = penalty.bounded or (width > 1 and not penalty.independent)
    with nogil:
        for j in range(weights.shape[0] if needed else 0):
            column = column_of(penalty, j)
            shift = best_shift(column, &weights[j, 0], width)
            for k in range(width):
                weights[j, k] = min(max(weights[j, k] - shift, column.lower), column.upper)


cdef inline bint add_run(
    const double* w, const double* g, const double* l2, const double* squares, double scale,
    double[:, ::1] out,
) noexcept nogil:
    """`penalty_gap` for a run of columns with one weight each, if all have an L2 penalty alone."""
    cdef double terms[3][BAND]
    cdef ColumnPenalty column
    cdef Py_ssize_t j
    cdef int free = 0
    for j in range(BAND):
        column, free = ColumnPenalty(l2[j], 0, -INFINITY, INFINITY, False), free | (l2[j] == 0)
        terms[0][j], terms[2][j] = penalty_of(column, w[j]), fabs(w[j]) * sqrt(squares[j])
        terms[1][j] = gap_term(column, w[j], scale * g[j], best_under_l2(column, scale * g[j]))
    for j in range(0 if free else 3):
        out[2 * j, 0] += vectors.add_up(&terms[j][0], BAND)
    return not free


def penalty_gap(
    const double[:, ::1] weights, const double[:, ::1] gradient, PenaltyView penalty,
    const double[::1] squares, const double[:, ::1] noise, double scale, Py_ssize_t start,
    Py_ssize_t stop,
):
    """(5, k): each score's Gap for `scale` times the gradient, and its sum of |w| * column norm.

    `noise`, (m, k), bounds the gradient's rounding error in the last m columns. A gradient that is
    within it of the one that makes its weight optimal is taken to be that one.
    """
    cdef Py_ssize_t j, k, width = weights.shape[1], noisy = weights.shape[0] - noise.shape[0]
    cdef double own, error, norm
    cdef double[:, ::1] out = np.zeros((5, width))
    cdef Scratch scratch = Scratch(4 * width)
    cdef Gap* gaps = <Gap*> scratch.data
    cdef double* penalties = &out[0, 0]
    cdef double* terms = &out[2, 0]
    cdef double* reaches = &out[4, 0]
    cdef const double* w
    cdef const double* g
    cdef ColumnPenalty column
    with nogil:
        while width == 1 and penalty.smooth and start + BAND <= min(stop, noisy):
            w, g = &weights[start, 0], &gradient[start, 0]
            if not add_run(w, g, &penalty.l2[start], &squares[start], scale, out):
                break
            start += BAND
        for j in range(start, stop):
            column, norm = column_of(penalty, j), sqrt(squares[j])
            w, g = &weights[j, 0], &gradient[j, 0]
            if column.l2 > 0 and j < noisy:  # the usual case, in vector registers
                for k in range(width):
                    own = scale * g[k]
                    terms[k] += gap_term(column, w[k], own, best_under_l2(column, own))
                    penalties[k] += penalty_of(column, w[k])
                    reaches[k] += fabs(w[k]) * norm
                continue
            for k in range(width):
                own = g[k]
                if j >= noisy:
                    error = subgradient(column, w[k], own + column.l2 * w[k])
                    own -= error if fabs(error) <= noise[j - noisy, k] else 0.0
                add_to_gap(&gaps[k], column, w[k], scale * own)
                reaches[k] += fabs(w[k]) * norm
        for k in range(width):
            penalties[k], terms[k] = penalties[k] + gaps[k].penalty, terms[k] + gaps[k].terms
            out[1, k], out[3, k] = gaps[k].lasso, gaps[k].excess
    return out.base


def side_by_side(columns, double[:, ::1] out):
    """Copy k arrays of the shape (d, 1) into `out`, a band of rows at a time."""
    cdef Py_ssize_t j, k, first = 0, width = out.shape[1]
    cdef Scratch scratch = Scratch(2 * width)
    cdef const double** starts = <const double**> scratch.data
    cdef Py_ssize_t* strides = <Py_ssize_t*> (scratch.data + width)
    cdef const double[:, :] column
    for k in range(width):
        column = columns[k]
        starts[k], strides[k] = &column[0, 0], column.strides[0] // 8
    with nogil:
        while first < out.shape[0]:
            for k in range(width):
                for j in range(first, min(first + BAND, out.shape[0])):
                    out[j, k] = starts[k][j * strides[k]]
            first += BAND


def kkt_violations(
    const double[:, ::1] weights, const double[:, ::1] gradient, PenaltyView penalty,
    double[::1] out, Py_ssize_t start, Py_ssize_t stop,
):
    """Write each column's largest gradient away from 0, over its L1 strength. Above 1, weights
    of 0 violate the KKT conditions.

    It is infinite for a column that is off 0 already, or that has no L1 penalty. A batch may
    have one (d, 1) gradient for all its models.
    """
    cdef Py_ssize_t j, k
    cdef ColumnPenalty column
    cdef double outward
    with nogil:
        for j in range(start, stop):
            column, outward = column_of(penalty, j), 0
            for k in range(gradient.shape[1]):
                outward = max(outward, -gradient[j, k] if column.upper > 0 else 0.0)
                outward = max(outward, gradient[j, k] if column.lower < 0 else 0.0)
            for k in range(weights.shape[1]):
                outward = INFINITY if weights[j, k] != 0 else outward
            out[j] = outward / column.l1 if column.l1 > 0 else INFINITY


def survey(const double[:, ::1] moments, double count, double share, double[::1] squares):
    """From (d, 2) sums and sums of squares over `count` rows: copy out the latter, and return how
    many owe more than `share` of it to their mean, and whether all are safely finite."""
    cdef Py_ssize_t j, offset = 0, sound = 0
    with nogil:
        for j in range(moments.shape[0]):
            squares[j] = moments[j, 1]
            offset += moments[j, 0] * moments[j, 0] > share * count * moments[j, 1]
            sound += moments[j, 1] < 1e290  # room for the solvers to add more
    return offset, sound == moments.shape[0]
