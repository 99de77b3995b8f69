"""The penalty on one weight: l1 |w| + l2 w**2 / 2, between a lower and an upper bound."""

from libc.math cimport INFINITY, copysign, fabs

from fastlogit.kernels.simd cimport real


cdef class PenaltyView:
    cdef const double[::1] l2
    cdef const double[:, ::1] limits
    cdef readonly bint smooth, bounded, independent


cdef struct ColumnPenalty:
    double l2, l1, lower, upper
    bint shifts  # whether one number may be added to all its weights, as in an unbounded softmax


cdef struct Gap:
    double penalty
    double lasso  # the part of the penalty from columns with no L2 term
    double terms  # the sum of g(w) + g*(-v) + w v, for each weight's penalty g and gradient v,
    double excess  # once the gradient is divided by 1 + excess, if that is above 0


cdef inline double l1_of(PenaltyView penalty, Py_ssize_t j) noexcept nogil:
    return 0 if penalty.smooth else penalty.limits[0, j]


cdef inline ColumnPenalty column_of(PenaltyView penalty, Py_ssize_t j) noexcept nogil:
    cdef ColumnPenalty column = ColumnPenalty(
        penalty.l2[j], l1_of(penalty, j), -INFINITY, INFINITY, not penalty.independent
    )
    if penalty.bounded:
        column.lower, column.upper = penalty.limits[1, j], penalty.limits[2, j]
        column.shifts &= column.lower == -INFINITY and column.upper == INFINITY
    return column


cdef inline double shrink(ColumnPenalty column, double u, double step) noexcept nogil:
    """Move u toward 0 by step * l1, and into the bounds."""
    cdef double threshold = step * column.l1
    return min(max(u - min(max(u, -threshold), threshold), column.lower), column.upper)


cdef inline double subgradient(ColumnPenalty column, double w, double gradient) noexcept nogil:
    """The smallest subgradient at w, given the gradient of all but the L1 term and the bounds."""
    if w == 0:
        gradient -= min(max(gradient, -column.l1), column.l1)
    else:
        gradient += copysign(column.l1, w)
    if (gradient > 0 and w <= column.lower) or (gradient < 0 and w >= column.upper):
        return 0
    return gradient


cdef inline double penalty_of(ColumnPenalty column, double w) noexcept nogil:
    return column.l1 * fabs(w) + 0.5 * column.l2 * w * w


cdef inline double best_under_l2(ColumnPenalty column, double gradient) noexcept nogil:
    """The weight that minimises its penalty plus gradient * weight, but for the bounds."""
    return (min(max(gradient, -column.l1), column.l1) - gradient) / column.l2


cdef inline double gap_term(
    ColumnPenalty column, double w, double gradient, double best
) noexcept nogil:
    best = min(max(best, column.lower), column.upper)
    # The gradient meets the L1 slope first: they all but cancel, and `best` may be huge.
    cdef double slope = copysign(column.l1, best)
    return (column.l1 * fabs(w) - slope * w) + (w - best) * (
        (gradient + slope) + 0.5 * column.l2 * (w + best)
    )


cdef inline void add_to_gap(
    Gap* gap, ColumnPenalty column, double w, double gradient
) noexcept nogil:
    cdef double best = 0
    gap.penalty += penalty_of(column, w)
    if column.l2 > 0:
        best = best_under_l2(column, gradient)
    else:
        gap.lasso += column.l1 * fabs(w)
        if not fabs(gradient) <= column.l1:
            best = column.lower if gradient > 0 else column.upper
        if fabs(best) == INFINITY:
            gap.excess = max(fabs(gradient) / column.l1 - 1, gap.excess)
            best = 0
    gap.terms += gap_term(column, w, gradient, best)


cdef inline double best_shift(ColumnPenalty column, const real* w, Py_ssize_t width) noexcept nogil:
    """The t that minimises the penalty of w - t over a column's classes, if it `shifts`."""
    cdef Py_ssize_t k, _, ties
    cdef double t = 0, total = 0, descent, nearest
    if width == 1 or not column.shifts:
        return 0
    for k in range(width):
        total += w[k]
    if column.l1 == 0:
        return total / width
    # Walk from kink to kink while the penalty falls.
    for _ in range(width):
        descent, ties = column.l2 * (total - width * t), 0
        for k in range(width):
            descent += column.l1 * ((w[k] > t) - (w[k] < t))
            ties += w[k] == t
        if fabs(descent) <= column.l1 * (ties + 1e-9):  # an exact balance must survive rounding
            break
        nearest = t + (descent - copysign(column.l1 * ties, descent)) / (column.l2 * width)
        for k in range(width):
            if (t < w[k] < nearest) or (nearest < w[k] < t):
                nearest = w[k]
        t = nearest
    return t
