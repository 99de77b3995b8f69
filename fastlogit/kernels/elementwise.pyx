"""The stable functions over whole arrays. An `out` has the shape of the input, if not stated."""

from fastlogit.kernels cimport loss
from fastlogit.kernels cimport scalar


def sigmoid(const double[::1] z, double[::1] out):
    cdef Py_ssize_t i
    with nogil:
        for i in range(z.shape[0]):
            out[i] = scalar.sigmoid(z[i])


def log_sigmoid(const double[::1] z, double[::1] out):
    cdef Py_ssize_t i
    with nogil:
        for i in range(z.shape[0]):
            out[i] = -scalar.softplus(-z[i])


def logit(const double[::1] p, double[::1] out):
    cdef Py_ssize_t i
    with nogil:
        for i in range(p.shape[0]):
            out[i] = scalar.logit(p[i])


def softmax(const double[:, ::1] z, double[:, ::1] out, bint log):
    """The softmax of each row, or its logarithm."""
    cdef Py_ssize_t i, k, top, width = z.shape[1]
    cdef double against
    with nogil:
        for i in range(z.shape[0]):
            top = loss.argmax(&z[i, 0], width)
            against = loss.softmax(&z[i, 0], width, top, &out[i, 0])
            if log:
                against = scalar.log1p(against)
                for k in range(width):
                    out[i, k] = (z[i, k] - z[i, top]) - against


def losses_and_residuals(
    const double[:, ::1] scores, const double[:, ::1] targets, double[::1] losses,
    double[:, ::1] residuals,
):
    """(n, k) scores and targets -> (n,) losses and (n, k) residuals."""
    with nogil:
        loss.losses_and_residuals(
            &scores[0, 0], &targets[0, 0], scores.shape[0], scores.shape[1], &losses[0],
            &residuals[0, 0],
        )


def both_classes(const double[:, ::1] z, double[:, ::1] out, bint log):
    """(n, 1) scores -> the two classes' (n, 2) probabilities, or their logarithms."""
    if z.shape[0] == 0:
        return
    cdef const double* scores = &z[0, 0]
    cdef double* pairs = &out[0, 0]
    cdef Py_ssize_t i
    with nogil:
        if log:
            for i in range(z.shape[0]):
                pairs[2 * i] = -scalar.softplus(scores[i])
                pairs[2 * i + 1] = -scalar.softplus(-scores[i])
        else:
            for i in range(z.shape[0]):
                pairs[2 * i] = scalar.sigmoid(-scores[i])
                pairs[2 * i + 1] = scalar.sigmoid(scores[i])


def all_finite(const double[:, ::1] z):
    cdef const double* values = &z[0, 0]
    cdef Py_ssize_t i, finite = 0, size = z.shape[0] * z.shape[1]
    for i in range(size):
        finite += values[i] - values[i] == 0
    return finite == size
