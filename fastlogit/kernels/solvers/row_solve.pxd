"""One row's dual update: the probabilities that agree with the scores they would cause.

q is the row's stiffness: moving its probability by d moves its score by -q d.
"""

from libc.math cimport fabs

from fastlogit.kernels.scalar cimport (
    at_least, at_most, exp_negative, log_normal, rough_logit, rough_sigmoid, sigmoid
)
from fastlogit.kernels.simd cimport real
from fastlogit.kernels.vectors cimport add_up, axpy, dot

cdef enum:
    MAX_LABELS = 128  # so that a row's arrays fit on the stack
    ROW_STEPS = 100  # each goes at least 1 toward a root, which is near -log(q)
    SOFTMAX_STEPS = 20  # a row that needs more is left as it was until the next epoch


cdef inline real logit_of(real p) noexcept nogil:
    """Finite at 0 and 1, where the duals start."""
    if real is float:
        return rough_logit(p)
    else:
        return log_normal(at_least(p, 1e-30) / at_least(1 - p, 1e-16), 0)


# A row with one score solves t - score + q (sigmoid(t) - old) = 0 for its logit t, by Newton's
# method. That function bends one way on each side of 0, and whole steps can leap from side to side
# for ever. Steps that stop at 0 close in on the root.

cdef inline real newton_move(real t, real p, real old, real score, real q) noexcept nogil:
    return (score - t - q * (p - old)) / (<real> 1 + q * p * (<real> 1 - p))


cdef inline bint is_long(real move) noexcept nogil:
    """Within this, two terms of the sigmoid's series are enough."""
    return move * move > <real> (0.4 * 0.4)


cdef inline void take_long_move(real* t, real* p, real move) noexcept nogil:
    t[0] = 0 if t[0] * (t[0] + move) < 0 else t[0] + move
    if real is float:
        p[0] = rough_sigmoid(t[0])
    else:
        p[0] = sigmoid(t[0])


cdef inline real after_short_move(real p, real move) noexcept nogil:
    return p + p * (<real> 1 - p) * move * (<real> 1 + (<real> 0.5 - p) * move)


cdef inline double solve_row(double t, double old, double score, double q) noexcept nogil:
    """The new probability of a row with one score, whose old one has the logit t."""
    cdef double p = old, move
    cdef int _
    for _ in range(ROW_STEPS):
        move = newton_move(t, p, old, score, q)
        if not is_long(move):
            return after_short_move(p, move)
        take_long_move(&t, &p, move)
    return p


cdef struct LabelRow:
    # A row of independent models. All its arrays are as wide as they are, a multiple of 8.
    const double* targets
    const double* shares  # of its cost
    double* duals
    const void* emphasis  # how much each model's disagreement counts, in the working precision,
    void* disagreements  # like these sums of them
    double cost, stiffness
    double folded  # the part of the stiffness that comes from columns outside the scores


cdef inline double solve_labels(
    LabelRow row, Py_ssize_t width, real* scores, real* change, double* curvature
) noexcept nogil:
    """`solve_row` for independent scores, in vector registers. Updates the duals, writes the fall
    of cost * dual and the sum of cost * p (1 - p), and returns the row's disagreement."""
    cdef real sign[MAX_LABELS]
    cdef real costs[MAX_LABELS]
    cdef real old[MAX_LABELS]
    cdef real new[MAX_LABELS]
    cdef real t[MAX_LABELS]
    cdef real move[MAX_LABELS]
    cdef real error[MAX_LABELS]
    cdef real one = 1, q = <real> row.stiffness, folded = <real> row.folded
    cdef Py_ssize_t k, _
    cdef int unsettled
    cdef double y
    width &= -8  # which spares the loops their tails
    for k in range(width):  # turned, so that p is the less likely class's, and accurate near 0
        y = row.targets[k]
        old[k] = <real> (1 - y - row.duals[k] if y > 0.5 else y + row.duals[k])
        sign[k], costs[k] = (-one if y > 0.5 else one), <real> (row.cost * row.shares[k])
        change[k] = <real> row.duals[k]
    for k in range(width):
        scores[k] = sign[k] * (scores[k] - folded * costs[k] * change[k])
        t[k], new[k] = logit_of(old[k]), old[k]
        error[k] = t[k] - scores[k]
    for _ in range(ROW_STEPS):
        unsettled = 0
        for k in range(width):
            move[k] = newton_move(t[k], new[k], old[k], scores[k], q * costs[k])
            unsettled |= is_long(move[k])
        if not unsettled:
            break
        for k in range(width):
            take_long_move(&t[k], &new[k], move[k])
    for k in range(width):
        new[k] = after_short_move(new[k], <real> 0 if unsettled else move[k])
        change[k] = costs[k] * (old[k] - new[k])
        error[k] *= change[k] * (one + q * costs[k] * old[k] * (one - old[k]))
        change[k], t[k] = sign[k] * change[k], new[k] * (one - new[k])
    for k in range(width):
        row.duals[k] = sign[k] * (new[k] - min(row.targets[k], 1 - row.targets[k]))
    curvature[0] = dot(&t[0], &costs[0], width)
    axpy(<real*> row.disagreements, <real> 0.5, &error[0], width)
    return 0.5 * dot(&error[0], <const real*> row.emphasis, width)


cdef inline double solve_classes(
    const double* old, const double* scores, double q, Py_ssize_t width, Py_ssize_t padded,
    double* p, double* scratch,
) noexcept nogil:
    """Move p from `old` toward where log p - scores + q (p - old) is the same for every class.

    Newton's method: the Jacobian in the logits, I + q (diag p - p p'), inverts in O(width).
    The arrays are padded with classes of probability 0. Returns the row's disagreement.
    """
    cdef double* error = scratch
    cdef double* move = scratch + padded
    cdef double* term = scratch + 2 * padded
    cdef double* moved = scratch + 3 * padded
    cdef double mean, scale, disagreement = 0
    cdef double nearly_linear = 0.2  # a step's nonlinearity may move the scores this much in all
    cdef Py_ssize_t k, attempt
    for k in range(padded):
        p[k] = at_least(old[k], 1e-30) if k < width else 0.0
    for attempt in range(SOFTMAX_STEPS):
        for k in range(padded):
            error[k] = scores[k] - log_normal(at_least(p[k], 1e-300), 0) - q * (p[k] - old[k])
            move[k] = 1 / (1 + q * p[k])
            term[k] = p[k] * move[k]
        mean = dot(term, error, padded) / add_up(term, padded)
        for k in range(padded):
            error[k] -= mean
            move[k] *= error[k]
            # exp(move), as exp(move - 69) * exp(69); 69 takes the least p to 1.
            moved[k] = p[k] * exp_negative(at_most(move[k], 69) - 69) * 9.253781725587787e29
            # Upward, a step in the logit overshoots. Let q p exceed the straight line by only 1.
            moved[k] = at_most(moved[k], p[k] * (1 + fabs(move[k])) + 1 / (1 + q))
        scale = 1 / add_up(moved, padded)
        if attempt == 0:
            for k in range(padded):
                term[k] = fabs(error[k] * (1 + q * p[k]) * (scale * moved[k] - p[k]))
            disagreement = 0.5 * add_up(term, padded)
        for k in range(padded):
            term[k] = q * fabs(scale * moved[k] - p[k] * (1 + move[k]))
            p[k] = scale * moved[k]
        if not add_up(term, padded) > nearly_linear:
            return disagreement
    for k in range(padded):
        p[k] = old[k]
    return disagreement
