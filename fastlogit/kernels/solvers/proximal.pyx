"""The dual solver's proximal term: its weight in each column, and the move of its centre.

Columns are grouped in levels, half an octave of their sum of squares each, so that choosing the
weights costs nothing however many columns there are.
"""

from libc.math cimport fabs, sqrt
from libc.stdint cimport uint16_t

import numpy as np

from fastlogit.kernels.solvers.penalty cimport (
    ColumnPenalty, Gap, PenaltyView, add_to_gap, best_shift, column_of, l1_of, shrink
)
from fastlogit.kernels.scalar cimport from_bits, to_bits
from fastlogit.kernels.simd cimport (
    add, add_scaled, add_times, lanes, load, real, splat, store, times, total, vec, zeros
)

cdef enum:
    LEVELS = 4096  # a float64's exponent and first bit
    LEVEL_SHIFT = 51
    RUN = 256  # columns at a time: six arrays of them stay in the nearest cache
    BISECTIONS = 14  # of a logarithm: they narrow 12 decades to a fraction of a percent


def group_columns(const double[::1] squares):
    """(d,) -> each column's level, then the m levels in use, their sizes and typical squares."""
    cdef uint16_t[::1] levels = np.empty(squares.shape[0], np.uint16)
    cdef double[::1] counts = np.zeros(LEVELS)
    cdef Py_ssize_t j
    with nogil:
        for j in range(squares.shape[0]):
            levels[j] = (to_bits(squares[j]) >> LEVEL_SHIFT) & (LEVELS - 1)
            counts[levels[j]] += 1
    used = np.flatnonzero(counts.base)
    typical = [from_bits((<unsigned long long> j * 2 + 1) << (LEVEL_SHIFT - 1)) for j in used]
    return levels.base, used, counts.base[used], np.array(typical)


def fit_kappas(
    const double[::1] counts, const double[::1] curvatures, double l2, double budget,
    const double[::1] shape, const double[::1] around, double spread,
):
    """The least multiple of `shape` that keeps the sum of counts * curvatures / (l2 + kappa) within
    budget, each kappa being kept within a factor of `spread` of `around`, unless that is None.
    The arrays are all (m,), for the levels in use."""
    cdef Py_ssize_t k, attempt, n = counts.shape[0]
    cdef double[::1] kappas = np.empty(n)
    cdef bint clipped = around is not None
    cdef double high = 0, low, g = 0, stiffness
    for k in range(n):
        high += 2 * counts[k] * curvatures[k] / (shape[k] * budget + 1e-300)
    low = high * 1e-12
    for attempt in range(BISECTIONS + 2):
        stiffness = 0
        for k in range(n):
            kappas[k] = g * shape[k]
            if clipped:
                kappas[k] = min(max(kappas[k], around[k] / spread), around[k] * spread)
            stiffness += counts[k] * curvatures[k] / (l2 + kappas[k] + 1e-300)
        if stiffness > budget:
            low = max(g, low)
        elif g == 0:
            break
        else:
            high = g
        g = sqrt(low) * sqrt(high) if attempt < BISECTIONS else high
    return kappas.base


# The two kernels below share their first arguments. A replica holds each weight as it is before
# the L1 threshold and the bounds. Its step is the true one times the number of replicas, which
# makes it safe for them all to update at once. `kappas` has the proximal weights by level: a row
# for penalised columns, then one for unpenalised ones. `replicas` is (count, d, k), `steps` is
# (count, d), `levels` (d,), and the other arrays (d, k).

cdef inline real kappa_of(
    PenaltyView penalty, Py_ssize_t j, const uint16_t[::1] levels, const real[:, ::1] kappas
) noexcept nogil:
    return kappas[penalty.l2[j] == 0 and l1_of(penalty, j) == 0, levels[j]]


def start(
    real[:, :, :] replicas, real[:, :] steps, real[:, ::1] centre, real[:, ::1] average,
    PenaltyView penalty, const uint16_t[::1] levels, const real[:, ::1] kappas, Py_ssize_t start,
    Py_ssize_t stop,
):
    """Centre on `average`, and set the weights that the duals imply. To spare an array, their
    gradient comes in `centre`."""
    cdef Py_ssize_t j, k, r, count = replicas.shape[0]
    cdef double kappa, step, u
    with nogil:
        for j in range(start, stop):
            kappa = kappa_of(penalty, j, levels, kappas)
            step = 1 / (penalty.l2[j] + kappa)
            for k in range(replicas.shape[2]):
                u = step * (kappa * average[j, k] - centre[j, k])
                replicas[0, j, k], centre[j, k] = <real> u, average[j, k]
            for r in range(1, count):
                for k in range(replicas.shape[2]):
                    replicas[r, j, k] = replicas[0, j, k]
            for r in range(count):
                steps[r, j] = <real> (count * step)


cdef inline bint balanced(real kappa, real strength) noexcept nogil:
    """Whether a penalty is so slight that `balance` will mend the column's gradient for free."""
    return kappa > <real> 1e8 * strength


cdef struct Move:
    double momentum
    bint stay  # leave the centre where it is
    bint outward  # let it move only away from 0


cdef struct Motion:
    double travel  # the sum of kappa * (w - centre)**2,
    double heading  # of kappa * (w - centre) * (w - the last w),
    double inward  # and of kappa * |w - centre| * |w| where the centre is further from 0


cdef struct Pull:
    # For weights under L2 alone: the old kappa and the new one, each times the new step; the old
    # kappa; and what a squared move adds to twice the gap.
    vec before, after, kappa, cost


cdef inline real cost_of(real kappa, real strength) noexcept nogil:
    return kappa * (kappa / (kappa if balanced(kappa, strength) else strength))


cdef inline vec advance_smooth(
    vec u, real* centre, real* average, int n, Pull pull, real momentum, vec* travel, vec* costs
) noexcept nogil:
    """Move the centre of n weights, u, and return those. Only the steady schedule drives these: it
    never stays."""
    cdef vec away = add_scaled(u, <real> -1, load(centre, n))
    cdef vec ahead = add_scaled(zeros(), momentum, add_scaled(u, <real> -1, load(average, n)))
    cdef vec squares = times(away, away, centre)
    store(average, u, n)
    store(centre, add(u, ahead, centre), n)
    travel[0] = add_times(travel[0], pull.kappa, squares, centre)
    costs[0] = add_times(costs[0], pull.cost, squares, centre)
    return add_times(add_times(u, pull.before, away, centre), pull.after, ahead, centre)


cdef inline void recentre_line(
    real* first, Py_ssize_t apart, Py_ssize_t count, real* centre, real* average, int n, Pull pull,
    const real* emphasis, real momentum, vec* travel, vec* costs,
) noexcept nogil:
    """A register's worth of one column's weights, in `count` replicas `apart` from each other."""
    cdef Py_ssize_t r
    cdef vec u = load(first, n), counts = load(emphasis, n)
    for r in range(1, count):
        u = add(u, load(first + r * apart, n), first)
    u = add_scaled(zeros(), <real> 1 / count, u)
    pull.kappa, pull.cost = times(pull.kappa, counts, first), times(pull.cost, counts, first)
    u = advance_smooth(u, centre, average, n, pull, momentum, travel, costs)
    for r in range(count):
        store(first + r * apart, u, n)


cdef inline void advance(
    ColumnPenalty column, real* u, Py_ssize_t width, real* centre, real* average, real old_kappa,
    real kappa, Move move, Gap* gap, Motion* motion,
) noexcept nogil:
    """The same for any penalty."""
    cdef Py_ssize_t k
    cdef double w, force, old_step = 1 / (column.l2 + old_kappa), step = 1 / (column.l2 + kappa)
    cdef double shift = 0
    cdef bint inward
    for k in range(width):
        w = shrink(column, u[k], old_step)
        u[k] = <real> (old_kappa * centre[k] - (column.l2 + old_kappa) * u[k])  # the gradient
        if not balanced(old_kappa, <real> (column.l1 + column.l2)):
            add_to_gap(gap, column, w, u[k])
        force = old_kappa * (w - centre[k])
        inward = column.l1 > 0 and force * centre[k] < 0 and w * centre[k] >= 0
        motion.travel += force * (w - centre[k])
        motion.heading += force * (w - average[k])
        motion.inward += fabs(force * w) if inward else 0.0
        if not move.stay:
            if not (move.outward and inward):
                centre[k] = <real> (w + move.momentum * (w - average[k]))
            average[k] = <real> w
    if not (move.stay or move.outward):
        shift = best_shift(column, average, width)
    for k in range(width):
        centre[k], average[k] = <real> (centre[k] - shift), <real> (average[k] - shift)
        u[k] = <real> (step * (kappa * centre[k] - u[k]))


cdef inline void recentre_run(
    real* first, Py_ssize_t apart, Py_ssize_t count, real* centre, real* average, const double* l2,
    const uint16_t* levels, const real[:, ::1] kappas, const real[:, ::1] old_kappas, Py_ssize_t n,
    real momentum, vec* travel, vec* costs,
) noexcept nogil:
    """Slots of one weight and its step, under a smooth penalty: a run of them fills registers."""
    cdef real u[RUN]
    cdef real old[RUN]
    cdef real cost[RUN]
    cdef real before[RUN]
    cdef real after[RUN]
    cdef real step[RUN]
    cdef real share = <real> 1 / count
    cdef Py_ssize_t k, r
    cdef int part
    cdef Pull pull
    cdef vec moved
    for k in range(n):
        old[k], after[k] = old_kappas[l2[k] == 0, levels[k]], kappas[l2[k] == 0, levels[k]]
    for k in range(n):
        step[k], cost[k] = <real> 1 / (<real> l2[k] + after[k]), cost_of(old[k], <real> l2[k])
        before[k], after[k], u[k] = old[k] * step[k], after[k] * step[k], share * first[2 * k]
    for r in range(1, count):
        for k in range(n):
            u[k] += share * first[r * apart + 2 * k]
    k = 0
    while k < n:
        part = min(n - k, lanes(first))
        pull.before, pull.after = load(&before[k], part), load(&after[k], part)
        pull.kappa, pull.cost = load(&old[k], part), load(&cost[k], part)
        moved = load(&u[k], part)
        moved = advance_smooth(moved, centre + k, average + k, part, pull, momentum, travel, costs)
        store(&u[k], moved, lanes(first))
        k += part
    for r in range(count):
        for k in range(n):
            first[r * apart + 2 * k], first[r * apart + 2 * k + 1] = u[k], count * step[k]


def recentre(
    real[:, :, :] replicas, real[:, :] steps, real[:, ::1] centre, real[:, ::1] average,
    PenaltyView penalty, const uint16_t[::1] levels, const real[:, ::1] kappas,
    const real[:, ::1] old_kappas, const real[::1] emphasis, double momentum, bint stay,
    bint outward, Py_ssize_t start, Py_ssize_t stop,
):
    """Average the replicas, move the centre, and restart the replicas under the new `kappas`.

    Returns the columns' Gap and their Motion about the old centre. Under a smooth penalty, each
    score counts in those by its (k,) `emphasis`.
    """
    cdef Py_ssize_t j = start, k, r, n, count = replicas.shape[0], width = replicas.shape[2]
    cdef Py_ssize_t apart = replicas.strides[0] // sizeof(real)
    cdef real* first
    cdef real l2, old_kappa, kappa, step, share = <real> 1 / count
    cdef Move move = Move(momentum, stay, outward)
    cdef Gap gap = Gap(0, 0, 0, 0)
    cdef Motion motion = Motion(0, 0, 0)
    cdef Pull pull
    cdef vec travel = zeros(), costs = zeros()
    cdef bint slots = width == 1 and penalty.smooth and replicas.strides[1] == 2 * sizeof(real)
    with nogil:
        while slots and j < stop:  # sparse rows, where columns are many
            n, first = min(stop - j, <Py_ssize_t> RUN), &replicas[0, j, 0]
            recentre_run(
                first, apart, count, &centre[j, 0], &average[j, 0], &penalty.l2[j], &levels[j],
                kappas, old_kappas, n, <real> momentum, &travel, &costs,
            )
            j += n
        for j in range(j, stop):
            l2, first = <real> penalty.l2[j], &replicas[0, j, 0]
            old_kappa = kappa_of(penalty, j, levels, old_kappas)
            kappa = kappa_of(penalty, j, levels, kappas)
            step, k = <real> 1 / (l2 + kappa), 0
            for r in range(count):
                steps[r, j] = count * step
            if penalty.smooth:
                pull.before, pull.after = splat(old_kappa * step), splat(kappa * step)
                pull.kappa, pull.cost = splat(old_kappa), splat(cost_of(old_kappa, l2))
                while k + lanes(first) <= width:
                    recentre_line(
                        first + k, apart, count, &centre[j, k], &average[j, k], lanes(first), pull,
                        &emphasis[k], <real> momentum, &travel, &costs,
                    )
                    k += lanes(first)
                if k < width:
                    recentre_line(
                        first + k, apart, count, &centre[j, k], &average[j, k], width - k, pull,
                        &emphasis[k], <real> momentum, &travel, &costs,
                    )
                continue
            for r in range(1, count):
                for k in range(width):
                    first[k] += first[r * apart + k]
            for k in range(width if count > 1 else 0):
                first[k] *= share
            advance(
                column_of(penalty, j), first, width, &centre[j, 0], &average[j, 0], old_kappa,
                kappa, move, &gap, &motion,
            )
            for r in range(1, count):
                for k in range(width):
                    first[r * apart + k] = first[k]
    motion.travel += total(travel, &step)
    gap.terms += 0.5 * total(costs, &step)
    return gap, motion
