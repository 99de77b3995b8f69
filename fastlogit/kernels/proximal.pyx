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


def start(
    real[:, :, :] replicas, real[:, :] steps, real[:, ::1] centre, real[:, ::1] average,
    const double[::1] l2, const uint16_t[::1] levels, const double[:, ::1] kappas,
    const double[:, ::1] first_centre, const double[:, ::1] slopes, Py_ssize_t start,
    Py_ssize_t stop,
):
    """Fill the state that `recentre` works on, for duals with these slopes (None for zeros)."""
    cdef Py_ssize_t j, k, r
    cdef bint has_slopes = slopes is not None
    cdef double w
    cdef real step
    with nogil:
        for j in range(start, stop):
            step = <real> (1 / (l2[j] + kappas[l2[j] == 0, levels[j]]))
            for k in range(replicas.shape[2]):
                centre[j, k] = average[j, k] = <real> first_centre[j, k]
                w = (1 - step * l2[j]) * centre[j, k] - (step * slopes[j, k] if has_slopes else 0)
                for r in range(replicas.shape[0]):
                    replicas[r, j, k] = <real> w
            for r in range(replicas.shape[0]):
                steps[r, j] = step


def recentre(
    real[:, :, :] replicas, real[:, :] steps, real[:, ::1] centre, real[:, ::1] average,
    const double[::1] l2, const uint16_t[::1] levels, const double[:, ::1] kappas, double momentum,
    Py_ssize_t start, Py_ssize_t stop,
):
    """Average the replicas, move the centre, and restart the replicas under new proximal weights.

    kappas[0] has those by level, and kappas[1] those for unpenalised columns. Returns what the old
    proximal term adds to the duality gap, and twice its value.
    """
    cdef Py_ssize_t j, k, r, count = replicas.shape[0]
    cdef double w, pull, old_kappa, new_kappa, to_gap, slack = 0, travel = 0, share = 1.0 / count
    cdef real step
    with nogil:
        for j in range(start, stop):
            # The stored, rounded step defines kappa, so rounding it perturbs nothing.
            old_kappa = 1.0 / steps[0, j] - l2[j]
            step = <real> (1 / (l2[j] + kappas[l2[j] == 0, levels[j]]))
            new_kappa = 1.0 / step - l2[j]
            to_gap = 0.5 / (l2[j] if l2[j] > 0 else old_kappa)
            for k in range(replicas.shape[2]):
                w = replicas[0, j, k]
                for r in range(1, count):
                    w += replicas[r, j, k]
                w *= share
                pull = old_kappa * (w - centre[j, k])
                slack += pull * pull * to_gap
                travel += pull * (w - centre[j, k])
                centre[j, k] = <real> (w + momentum * (w - average[j, k]))
                average[j, k] = <real> w
                w = step * (l2[j] * w + pull + new_kappa * centre[j, k])
                for r in range(count):
                    replicas[r, j, k] = <real> w
            for r in range(count):
                steps[r, j] = step
    return slack, travel
