"""The dual solver's proximal term: its weight in each column, and the move of its centre.

Columns are grouped in levels, half an octave of their sum of squares each, so that choosing the
weights costs nothing however many columns there are.
"""

from libc.math cimport sqrt
from libc.stdint cimport uint16_t

import numpy as np

from fastlogit.kernels.scalar cimport from_bits, to_bits
from fastlogit.kernels.simd cimport real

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


def fit_weights(
    const double[::1] counts, const double[::1] curvatures, double l2, double budget,
    const double[::1] shape, const double[::1] floors,
):
    """The least g for which kappa = max(g * shape, floors) keeps the stiffness within budget.

    The stiffness is the sum of counts * curvatures / (l2 + kappa).
    """
    cdef Py_ssize_t k, _, n = counts.shape[0]
    cdef double high = 0, low, g = 0, stiffness
    for k in range(n):
        high += counts[k] * curvatures[k] / (shape[k] * budget + 1e-300)
    low = high * 1e-9
    for _ in range(14):
        stiffness = 0
        for k in range(n):
            stiffness += counts[k] * curvatures[k] / (l2 + max(g * shape[k], floors[k]) + 1e-300)
        if stiffness <= budget:
            high = g
            if g == 0:
                break
        elif g > 0:
            low = g
        g = sqrt(low) * sqrt(high)
    return high


# The two kernels below share their first arguments. `kappas` has the proximal weights by level:
# a row for penalised columns, then one for unpenalised ones. A stored step is the true one times
# the number of replicas, which makes it safe for them all to update at once.

def start(
    real[:, :, :] replicas, real[:, :] steps, real[:, ::1] centre, real[:, ::1] average,
    const double[::1] l2, const uint16_t[::1] levels, const real[:, ::1] kappas,
    const double[:, ::1] first_centre, const double[:, ::1] slopes, Py_ssize_t start,
    Py_ssize_t stop,
):
    """Set the weights that duals with these slopes (None for zeros) imply around a centre."""
    cdef Py_ssize_t j, k, r, count = replicas.shape[0]
    cdef bint has_slopes = slopes is not None
    cdef double kappa, step, w
    with nogil:
        for j in range(start, stop):
            kappa = kappas[l2[j] == 0, levels[j]]
            step = 1 / (l2[j] + kappa)
            for k in range(replicas.shape[2]):
                centre[j, k] = average[j, k] = <real> first_centre[j, k]
                w = step * (kappa * centre[j, k] - (slopes[j, k] if has_slopes else 0))
                for r in range(count):
                    replicas[r, j, k] = <real> w
            for r in range(count):
                steps[r, j] = <real> (count * step)


def recentre(
    real[:, :, :] replicas, real[:, :] steps, real[:, ::1] centre, real[:, ::1] average,
    const double[::1] l2, const uint16_t[::1] levels, const real[:, ::1] kappas,
    const real[:, ::1] old_kappas, real momentum, Py_ssize_t start, Py_ssize_t stop,
):
    """Average the replicas, move the centre, and restart the replicas under the new `kappas`.

    Returns what the old proximal term adds to the duality gap, and twice its value.
    """
    cdef Py_ssize_t j, k, r, count = replicas.shape[0]
    cdef real w, pull, away, strength, old_kappa, kappa, step, pulls, travels
    cdef real share = <real> 1 / count
    cdef double slack = 0, travel = 0
    with nogil:
        for j in range(start, stop):
            strength = <real> l2[j]
            old_kappa, kappa = old_kappas[strength == 0, levels[j]], kappas[strength == 0, levels[j]]
            step = <real> 1 / (strength + kappa)
            pulls = travels = 0
            for k in range(replicas.shape[2]):
                w = replicas[0, j, k]
                for r in range(1, count):
                    w += replicas[r, j, k]
                w *= share
                away = w - centre[j, k]
                pull = old_kappa * away
                pulls, travels = pulls + pull * pull, travels + pull * away
                away = momentum * (w - average[j, k])
                centre[j, k], average[j, k] = w + away, w
                w += step * (pull + kappa * away)
                for r in range(count):
                    replicas[r, j, k] = w
            slack += pulls / (strength if strength > 0 else old_kappa)
            travel += travels
            for r in range(count):
                steps[r, j] = count * step
    return 0.5 * slack, travel
