"""The loss and its derivatives for a run of rows. It sees scores, never the matrix.

A row has one score for two classes (the log-odds) and otherwise one for each class. Its residual,
probability minus target, is the loss's gradient in the scores and also the row's dual variable.
Residuals keep their relative accuracy however confident the row is; probabilities would not.
"""

from libc.math cimport fabs

from fastlogit.kernels.scalar cimport at_least, exp_negative, log1p
from fastlogit.kernels.vectors cimport add_up, dot


cdef inline Py_ssize_t argmax(const double* a, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t k, best = 0
    cdef double top = a[0]
    for k in range(1, n):
        best = k if a[k] > top else best
        top = a[k] if a[k] > top else top
    return best


cdef inline double softmax(const double* z, Py_ssize_t n, Py_ssize_t top, double* p) noexcept nogil:
    """Write the probabilities of one row, and return the odds against its top class."""
    cdef Py_ssize_t k
    cdef double largest = z[top], against, scale
    for k in range(n):
        p[k] = exp_negative(0.0 if z[k] == largest else z[k] - largest)  # inf - inf is NaN
    against = p[top]  # 1, or NaN
    p[top] = 0
    against *= add_up(p, n)
    p[top] = 1
    scale = 1 / (1 + against)
    for k in range(n):
        p[k] *= scale
    return against


cdef inline void close_row(double* residuals, Py_ssize_t n, Py_ssize_t top) noexcept nogil:
    """A row's residuals sum to zero. The top class's is the least accurate, so derive it."""
    residuals[top] = 0
    residuals[top] = -add_up(residuals, n)


cdef inline void losses_and_residuals(
    const double* scores, const double* targets, Py_ssize_t rows, Py_ssize_t width,
    double* losses, double* residuals,
) noexcept nogil:
    cdef Py_ssize_t i, k, top
    cdef double z, y, odds, shortfall
    if width == 1:
        for i in range(rows):
            z = scores[i]
            odds = exp_negative(-fabs(z))
            # The target's share on the side that the score calls unlikely.
            y = 1 - targets[i] if z >= 0 else targets[i]
            losses[i] = log1p(odds) + (y * fabs(z) if y > 0 else 0.0)
            shortfall = y - odds / (1 + odds)
            residuals[i] = shortfall if z >= 0 else -shortfall
        return
    for i in range(rows):
        top = argmax(scores, width)
        shortfall = log1p(softmax(scores, width, top, residuals))
        for k in range(width):
            if targets[k] > 0:
                shortfall += targets[k] * (scores[top] - scores[k]) if k != top else 0.0
                residuals[k] -= targets[k]
        losses[i] = shortfall
        close_row(residuals, width, top)
        scores, targets, residuals = scores + width, targets + width, residuals + width


cdef inline double variance(double residual, double target) noexcept nogil:
    """p (1 - p), for p = target + residual."""
    return at_least((target + residual) * ((1 - target) - residual), 0)


cdef inline void apply_curvature(
    const double* residuals, const double* targets, Py_ssize_t rows, Py_ssize_t width, double* moves
) noexcept nogil:
    """Turn small moves of the scores into the moves of the residuals that they cause."""
    cdef Py_ssize_t i, k, _
    cdef double mean
    if width == 1:
        for i in range(rows):
            moves[i] *= variance(residuals[i], targets[i])
        return
    for _ in range(rows):
        mean = dot(residuals, moves, width) + dot(targets, moves, width)
        for k in range(width):
            moves[k] = (targets[k] + residuals[k]) * (moves[k] - mean)
        moves, targets, residuals = moves + width, targets + width, residuals + width
