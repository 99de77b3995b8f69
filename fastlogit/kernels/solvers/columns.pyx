"""Sums over the coefficients. NumPy's would wake BLAS threads or allocate temporaries.

Every matrix is (d, k), for d columns and k scores, and every vector (d,), unless it says otherwise.
"""

from libc.math cimport INFINITY, fabs, sqrt

from fastlogit.kernels cimport vectors
from fastlogit.kernels.simd cimport real
from fastlogit.kernels.solvers.penalty cimport (
    ColumnPenalty, Gap, PenaltyView, add_to_gap, best_shift, column_of, l1_of, subgradient
)


def inner(const double[:, ::1] a, const double[:, ::1] b):
    return vectors.dot(&a[0, 0], &b[0, 0], a.shape[0] * a.shape[1])


def add_multiple(double[:, ::1] out, double scale, const double[:, ::1] x):
    with nogil:
        vectors.axpy(&out[0, 0], scale, &x[0, 0], x.shape[0] * x.shape[1])


def ridge(const real[:, ::1] weights, PenaltyView penalty, double[:, ::1] gradient):
    """Return the L2 penalty, and add its gradient to `gradient` unless that is None."""
    cdef Py_ssize_t j, k
    cdef double value = 0
    cdef bint differentiate = gradient is not None
    with nogil:
        for j in range(weights.shape[0]):
            for k in range(weights.shape[1]):
                value += penalty.l2[j] * weights[j, k] * weights[j, k]
                if differentiate:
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


def penalty_gap(
    const double[:, ::1] weights, const double[:, ::1] gradient, PenaltyView penalty,
    const double[::1] squares, const double[:, ::1] noise, double scale, Py_ssize_t start,
    Py_ssize_t stop,
):
    """Return the columns' Gap for `scale` times the gradient, and the sum of |w| * column norm.

    `noise`, (m, k), bounds the gradient's rounding error in the last m columns. A gradient that is
    within it of the one that makes its weight optimal is taken to be that one.
    """
    cdef Py_ssize_t j, k, noisy = weights.shape[0] - noise.shape[0]
    cdef double own, error, reach = 0, sizes
    cdef Gap gap = Gap(0, 0, 0, 0)
    cdef ColumnPenalty column
    with nogil:
        for j in range(start, stop):
            column, sizes = column_of(penalty, j), 0
            for k in range(weights.shape[1]):
                own = gradient[j, k]
                if j >= noisy:
                    error = subgradient(column, weights[j, k], own + column.l2 * weights[j, k])
                    own -= error if fabs(error) <= noise[j - noisy, k] else 0.0
                add_to_gap(&gap, column, weights[j, k], scale * own)
                sizes += fabs(weights[j, k])
            reach += sizes * sqrt(squares[j])
    return gap, reach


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
