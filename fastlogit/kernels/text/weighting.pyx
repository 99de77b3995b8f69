# build: once
"""From the counts in CSR rows to TF-IDF, in place.

`ends`, (rows,), holds where each row ends in `columns`, `counts` and `values`, each (entries,).
`numbers` and `idf` have an entry for each column.
"""

from libc.math cimport log, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t

from fastlogit.kernels.simd cimport prefetch, real

cdef enum:
    PREFETCH_AHEAD = 32  # entries; enough to hide a cache miss behind this little arithmetic
    SMALL_COUNTS = 256  # below this a table spares the logarithm

cpdef enum Frequency:
    COUNT
    PRESENCE
    LOGARITHM

cdef double FREQUENCIES[3][SMALL_COUNTS]


cdef inline double frequency_of(double count, int kind) noexcept nogil:
    return count if kind == COUNT else 1 if kind == PRESENCE else 1 + log(count)


for _kind in range(3):
    for _count in range(1, SMALL_COUNTS):
        FREQUENCIES[_kind][_count] = frequency_of(_count, _kind)


cdef inline Py_ssize_t last_entry(const int64_t[::1] ends) noexcept:
    return ends[ends.shape[0] - 1] - 1 if ends.shape[0] else 0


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
    cdef double total = size_of(values, n, norm)
    cdef Py_ssize_t k
    if total:
        total = 1 / (sqrt(total) if norm == 2 else total)
        for k in range(n):
            values[k] = <real> (values[k] * total)


def renumber(
    int64_t[::1] ends, int32_t[::1] columns, real[::1] counts, int64_t start,
    const int32_t[::1] numbers,
):
    """Give the rows from entry `start` on new column numbers; close up where those are -1."""
    cdef Py_ssize_t row, k, at = start, last = last_entry(ends)
    cdef int32_t number
    with nogil:
        for row in range(ends.shape[0]):
            # A loop of its own, so that these loads do not wait behind the stores below.
            for k in range(start, ends[row]):
                prefetch(&numbers[columns[min(k + PREFETCH_AHEAD, last)]])
                columns[k] = numbers[columns[k]]
            for k in range(start, ends[row]):
                number = columns[k]
                columns[at], counts[at] = number, counts[k]
                at += number >= 0
            start, ends[row] = ends[row], at


def prune(
    int64_t[::1] ends, int32_t[::1] columns, real[::1] counts, int64_t start,
    const uint8_t[::1] kept,
):
    """Close up the rows from entry `start` on. Column j stays if bit j of `kept` is set."""
    cdef Py_ssize_t row, k, at = start
    cdef int32_t column
    with nogil:
        for row in range(ends.shape[0]):
            for k in range(start, ends[row]):
                column = columns[k]
                columns[at], counts[at] = column, counts[k]
                at += kept[column >> 3] >> (column & 7) & 1
            start, ends[row] = ends[row], at


def weigh(
    const int64_t[::1] ends, const int32_t[::1] columns, real[::1] values, int64_t start,
    Frequency kind, const double[::1] idf, int norm, int32_t boundary,
):
    """Weigh the rows from entry `start` on. `idf` may be None, and `norm` is 1, 2 or 0 for none.

    The columns below `boundary`, which come first in a row, have a norm of their own.
    """
    cdef Py_ssize_t row, k, middle, last = last_entry(ends)
    cdef const double* factors = &idf[0] if idf is not None else NULL
    cdef const double* small = FREQUENCIES[<int> kind]
    cdef real* first = &values[0] if values.shape[0] else NULL
    cdef double value
    with nogil:
        for row in range(ends.shape[0]):
            for k in range(start, ends[row]):
                value = values[k]
                value = small[<int> value] if value < SMALL_COUNTS else frequency_of(value, kind)
                if factors:
                    prefetch(factors + columns[min(k + PREFETCH_AHEAD, last)])
                    value *= factors[columns[k]]
                values[k] = <real> value
            middle = start
            while middle < ends[row] and columns[middle] < boundary:
                middle += 1
            if norm:
                normalize(first + start, middle - start, norm)
                normalize(first + middle, ends[row] - middle, norm)
            start = ends[row]
