"""The arithmetic of TF-IDF, which a matrix's rows and a text's scores must share to the bit."""

from libc.math cimport log, sqrt
from libc.stdint cimport int32_t

from fastlogit.kernels.simd cimport real

cdef enum:
    SMALL_COUNTS = 256  # below this a table spares the logarithm

cpdef enum Frequency:
    COUNT
    PRESENCE
    LOGARITHM

cdef const double* small_frequencies(Frequency kind) noexcept nogil


cdef inline double frequency_of(double count, int kind) noexcept nogil:
    return count if kind == COUNT else 1 if kind == PRESENCE else 1 + log(count)


cdef inline double size_of(const real* values, Py_ssize_t n, int norm) noexcept nogil:
    """The sum of the values, which are positive, or of their squares."""
    cdef double sums[4]
    cdef Py_ssize_t k, lane
    sums[:] = [0, 0, 0, 0]
    for k in range(0, n - 3, 4):
        for lane in range(4):
            sums[lane] += values[k + lane] * (<double> values[k + lane] if norm == 2 else 1)
    for k in range(n & -4, n):
        sums[0] += values[k] * (<double> values[k] if norm == 2 else 1)
    return (sums[0] + sums[1]) + (sums[2] + sums[3])


cdef inline void normalize(real* values, Py_ssize_t n, int norm) noexcept nogil:
    cdef double total = size_of(values, n, 2) if norm == 2 else size_of(values, n, 1)
    cdef Py_ssize_t k
    if total:
        total = 1 / (sqrt(total) if norm == 2 else total)
        for k in range(n):
            values[k] = <real> (values[k] * total)


cdef inline void normalize_row(
    const int32_t* columns, real* values, Py_ssize_t n, int norm, int32_t boundary
) noexcept nogil:
    """The columns below `boundary`, which come first in a row, have a norm of their own."""
    cdef Py_ssize_t middle = 0
    if norm:
        while middle < n and columns[middle] < boundary:
            middle += 1
        normalize(values, middle, norm)
        normalize(values + middle, n - middle, norm)
