"""Sums over the coefficients. NumPy's would wake BLAS threads or allocate temporaries."""

from libc.math cimport INFINITY, fabs, sqrt

from fastlogit.kernels cimport vectors


def inner(const double[:, ::1] a, const double[:, ::1] b):
    return vectors.dot(&a[0, 0], &b[0, 0], a.shape[0] * a.shape[1])


def ridge(const double[:, ::1] weights, const double[::1] l2, double[:, ::1] gradient):
    """Return the L2 penalty, and add its gradient to `gradient` unless that is None."""
    cdef Py_ssize_t j, k
    cdef double value = 0
    cdef bint differentiate = gradient is not None
    with nogil:
        for j in range(weights.shape[0]):
            for k in range(weights.shape[1]):
                value += l2[j] * weights[j, k] * weights[j, k]
                if differentiate:
                    gradient[j, k] += l2[j] * weights[j, k]
    return 0.5 * value


def penalty_gap(
    const double[:, ::1] weights, const double[:, ::1] slopes, const double[::1] l2,
    const double[::1] squares, const double[:, ::1] noise, Py_ssize_t start, Py_ssize_t stop,
):
    """Return the penalty, its part of the duality gap, and the sum of |weight| * column norm.

    That part is g(w) + g*(-slope) + w * slope for each weight's penalty g. `noise` bounds the
    slopes' rounding errors in the last len(noise) columns; a slope within it of ideal is ideal.
    """
    cdef Py_ssize_t j, k, noisy = weights.shape[0] - noise.shape[0]
    cdef double w, error, value = 0, gap = 0, reach = 0, errors, sizes
    with nogil:
        for j in range(start, stop):
            errors = sizes = 0
            for k in range(weights.shape[1]):
                w = weights[j, k]
                error = fabs(slopes[j, k] + l2[j] * w)
                if j >= noisy:
                    error = 0 if error <= noise[j - noisy, k] else error
                if error != 0 and l2[j] == 0:
                    gap = INFINITY
                errors += error * error
                sizes += fabs(w)
                value += l2[j] * w * w
            if l2[j] > 0:
                gap += errors / l2[j]
            reach += sizes * sqrt(squares[j])
    return 0.5 * value, 0.5 * gap, reach


def survey(const double[:, ::1] moments, double count, double share, double[::1] squares):
    """From columns' sums and sums of squares over `count` rows: copy out the latter, and return how
    many owe more than `share` of it to their mean, and whether all are small enough to compute with."""
    cdef Py_ssize_t j, offset = 0, sound = 0
    with nogil:
        for j in range(moments.shape[0]):
            squares[j] = moments[j, 1]
            offset += moments[j, 0] * moments[j, 0] > share * count * moments[j, 1]
            sound += moments[j, 1] < 1e290
    return offset, sound == moments.shape[0]
