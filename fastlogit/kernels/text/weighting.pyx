# build: once
"""From the counts in CSR rows to TF-IDF, in place.

`ends`, (rows,), holds where each row ends in `columns`, `counts` and `values`, each (entries,).
`numbers` and `idf` have an entry for each column.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t

from fastlogit.kernels.simd cimport prefetch, real

cdef enum:
    PREFETCH_AHEAD = 32  # entries; enough to hide a cache miss behind this little arithmetic

cdef double FREQUENCIES[3][SMALL_COUNTS]

for _kind in range(3):
    for _count in range(1, SMALL_COUNTS):
        FREQUENCIES[_kind][_count] = frequency_of(_count, _kind)


cdef const double* small_frequencies(Frequency kind) noexcept nogil:
    return FREQUENCIES[<int> kind]


cdef inline Py_ssize_t last_entry(const int64_t[::1] ends) noexcept:
    return ends[ends.shape[0] - 1] - 1 if ends.shape[0] else 0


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
    """Weigh the rows from entry `start` on. `idf` may be None, and `norm` is 1, 2 or 0 for none."""
    cdef Py_ssize_t row, k, last = last_entry(ends)
    cdef const double* factors = &idf[0] if idf is not None else NULL
    cdef const double* small = small_frequencies(kind)
    cdef const int32_t* places = &columns[0] if columns.shape[0] else NULL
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
            normalize_row(places + start, first + start, ends[row] - start, norm, boundary)
            start = ends[row]
