"""The dual solver's proximal term: its weight in each column, and the move of its centre.

Columns are grouped in levels, half an octave of their sum of squares each, so that choosing the
weights costs nothing however many columns there are.
"""

from libc.math cimport fabs, sqrt
from libc.stdint cimport uint16_t

import numpy as np

from fastlogit.kernels.matrix cimport Scratch
from fastlogit.kernels.penalty cimport (
    Column, Gap, Penalty, add_to_gap, best_shift, column_of, l1_of, shrink
)
from fastlogit.kernels.scalar cimport from_bits, to_bits
from fastlogit.kernels.simd cimport real
from fastlogit.kernels.vectors cimport dot

cdef enum:
    LEVELS = 4096  # a float64's exponent and first bit
    LEVEL_SHIFT = 51


def group_columns(const double[::1] squares):
    """Return each column's level, then the levels in use with their sizes and typical squares."""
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
    budget, each kappa being kept within a factor of `spread` of `around`, unless that is None."""
    cdef Py_ssize_t k, attempt, n = counts.shape[0]
    cdef double[::1] kappas = np.empty(n)
    cdef bint clipped = around is not None
    cdef double high = 0, low, g = 0, stiffness
    for k in range(n):
        high += 2 * counts[k] * curvatures[k] / (shape[k] * budget + 1e-300)
    low = high * 1e-12
    for attempt in range(16):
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
        g = sqrt(low) * sqrt(high) if attempt < 14 else high
    return kappas.base


# The two kernels below share their first arguments. A replica holds each weight as it is before
# the L1 threshold and the bounds. Its step is the true one times the number of replicas, which
# makes it safe for them all to update at once. `kappas` has the proximal weights by level: a row
# for penalised columns, then one for unpenalised ones.

cdef inline real kappa_of(
    Penalty penalty, Py_ssize_t j, const uint16_t[::1] levels, const real[:, ::1] kappas
) noexcept nogil:
    return kappas[penalty.l2[j] == 0 and l1_of(penalty, j) == 0, levels[j]]


def start(
    real[:, :, :] replicas, real[:, :] steps, real[:, ::1] centre, real[:, ::1] average,
    Penalty penalty, const uint16_t[::1] levels, const real[:, ::1] kappas,
    const double[:, ::1] first_centre, const double[:, ::1] slopes, Py_ssize_t start,
    Py_ssize_t stop,
):
    """Set the weights that duals with these slopes (None for zeros) imply around a centre."""
    cdef Py_ssize_t j, k, r, count = replicas.shape[0]
    cdef bint has_slopes = slopes is not None
    cdef double kappa, step, u
    with nogil:
        for j in range(start, stop):
            kappa = kappa_of(penalty, j, levels, kappas)
            step = 1 / (penalty.l2[j] + kappa)
            for k in range(replicas.shape[2]):
                centre[j, k] = average[j, k] = <real> first_centre[j, k]
                u = step * (kappa * centre[j, k] - (slopes[j, k] if has_slopes else 0))
                for r in range(count):
                    replicas[r, j, k] = <real> u
            for r in range(count):
                steps[r, j] = <real> (count * step)


cdef inline bint balanced(real kappa, real strength) noexcept nogil:
    """Whether a penalty is so slight that the certificate will mend the column's slope, not pay."""
    return kappa > <real> 1e8 * strength


cdef inline void merge(
    real* u, Py_ssize_t apart, Py_ssize_t count, Py_ssize_t width, real* out
) noexcept nogil:
    cdef Py_ssize_t r, k
    cdef real share = <real> 1 / count
    for k in range(width):
        out[k] = share * u[k]
    for r in range(1, count):
        for k in range(width):
            out[k] += share * u[r * apart + k]


cdef struct Move:
    double momentum
    bint stay  # leave the centre where it is
    bint outward  # let it move only away from 0


cdef struct Motion:
    double travel  # the sum of kappa * (w - centre)**2,
    double heading  # of kappa * (w - centre) * (w - the last w),
    double inward  # and of kappa * |w - centre| * |w| where the centre is further from 0


cdef inline void advance_smooth(
    real* u, Py_ssize_t width, real* centre, real* average, real l2, real old_kappa, real kappa,
    Move move, Gap* gap, Motion* motion,
) noexcept nogil:
    """Move one column with an L2 penalty alone, whose u are its weights; u has room for three."""
    cdef Py_ssize_t k
    cdef real w, away, moved, ahead, step = <real> 1 / (l2 + kappa), momentum = <real> move.momentum
    for k in range(width):
        w = u[k]
        away, moved = w - centre[k], w - average[k]
        ahead = -away if move.stay else momentum * moved
        centre[k], average[k] = w + ahead, average[k] if move.stay else w
        u[k] = w + step * (old_kappa * away + kappa * ahead)
        u[width + k], u[2 * width + k] = away, moved
    away = old_kappa * (u[1] * u[1] if width == 1 else <real> dot(u + width, u + width, width))
    moved = old_kappa * (u[1] * u[2] if width == 1 else <real> dot(u + width, u + 2 * width, width))
    motion.travel += away
    motion.heading += moved
    gap.terms += <real> 0.5 * away * (<real> 1 if balanced(old_kappa, l2) else old_kappa / l2)


cdef inline void advance(
    Column column, real* u, Py_ssize_t width, real* centre, real* average, real old_kappa,
    real kappa, Move move, Gap* gap, Motion* motion,
) noexcept nogil:
    """The same for any penalty."""
    cdef Py_ssize_t k
    cdef double w, pull, old_step = 1 / (column.l2 + old_kappa), step = 1 / (column.l2 + kappa)
    cdef double shift = 0
    cdef bint inward
    for k in range(width):
        w = shrink(column, u[k], old_step)
        u[k] = <real> (old_kappa * centre[k] - (column.l2 + old_kappa) * u[k])  # now the slope
        if not balanced(old_kappa, <real> (column.l1 + column.l2)):
            add_to_gap(gap, column, w, u[k])
        pull = old_kappa * (w - centre[k])
        inward = column.l1 > 0 and pull * centre[k] < 0 and w * centre[k] >= 0
        motion.travel += pull * (w - centre[k])
        motion.heading += pull * (w - average[k])
        motion.inward += fabs(pull * w) if inward else 0.0
        if not move.stay:
            if not (move.outward and inward):
                centre[k] = <real> (w + move.momentum * (w - average[k]))
            average[k] = <real> w
    if not (move.stay or move.outward):
        shift = best_shift(column, average, width)
    for k in range(width):
        centre[k], average[k] = <real> (centre[k] - shift), <real> (average[k] - shift)
        u[k] = <real> (step * (kappa * centre[k] - u[k]))


cdef inline void recentre_columns(
    real[:, :, :] replicas, real[:, :] steps, real[:, ::1] centre, real[:, ::1] average,
    Penalty penalty, const uint16_t[::1] levels, const real[:, ::1] kappas,
    const real[:, ::1] old_kappas, Move move, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t width,
    real* u, Gap* gap, Motion* motion,
) noexcept nogil:
    cdef Py_ssize_t j, k, r, count = replicas.shape[0], apart = replicas.strides[0] // sizeof(real)
    cdef real l2, old_kappa, kappa
    for j in range(start, stop):
        l2 = <real> penalty.l2[j]
        old_kappa = kappa_of(penalty, j, levels, old_kappas)
        kappa = kappa_of(penalty, j, levels, kappas)
        merge(&replicas[0, j, 0], apart, count, width, u)
        if penalty.smooth:
            advance_smooth(
                u, width, &centre[j, 0], &average[j, 0], l2, old_kappa, kappa, move, gap, motion
            )
        else:
            advance(
                column_of(penalty, j), u, width, &centre[j, 0], &average[j, 0], old_kappa, kappa,
                move, gap, motion,
            )
        for r in range(count):
            for k in range(width):
                (&replicas[r, j, 0])[k] = u[k]
            steps[r, j] = count * (<real> 1 / (l2 + kappa))


def recentre(
    real[:, :, :] replicas, real[:, :] steps, real[:, ::1] centre, real[:, ::1] average,
    Penalty penalty, const uint16_t[::1] levels, const real[:, ::1] kappas,
    const real[:, ::1] old_kappas, double momentum, bint stay, bint outward, Py_ssize_t start,
    Py_ssize_t stop,
):
    """Average the replicas, move the centre, and restart the replicas under the new `kappas`.

    Returns the columns' Gap and their Motion about the old centre.
    """
    cdef Py_ssize_t width = replicas.shape[2]
    cdef Scratch scratch = Scratch(3 * width)
    cdef real in_registers[3]
    cdef Move move = Move(momentum, stay, outward)
    cdef Gap gap = Gap(0, 0, 0, 0)
    cdef Motion motion = Motion(0, 0, 0)
    with nogil:
        if width == 1 and penalty.smooth:  # constants here, so the loops over the scores vanish
            recentre_columns(
                replicas, steps, centre, average, penalty, levels, kappas, old_kappas, move, start,
                stop, 1, &in_registers[0], &gap, &motion,
            )
        else:
            recentre_columns(
                replicas, steps, centre, average, penalty, levels, kappas, old_kappas, move, start,
                stop, width, <real*> scratch.data, &gap, &motion,
            )
    return gap, motion
