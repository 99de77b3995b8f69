# build: once
"""From texts to their scores. Each row is used while it is in the nearest cache, and not kept."""

from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy

from fastlogit.kernels.simd cimport prefetch
from fastlogit.kernels.text.counting cimport NgramCounter
from fastlogit.kernels.text.weighting cimport (
    SMALL_COUNTS, Frequency, frequency_of, normalize_row, small_frequencies,
)


def score(
    NgramCounter counter, texts, Frequency kind, const double[::1] idf, int norm, int32_t boundary,
    const double[:, ::1] weights, double[:, ::1] scores,
):
    """Write the product of the texts' float32 rows and `weights`, (columns, scores).

    The arguments in between are those of `weigh`.
    """
    cdef Py_ssize_t row, k, j, n, width = weights.shape[1]
    cdef const double* factors = &idf[0] if idf is not None else NULL
    cdef const double* first = &weights[0, 0]
    cdef const double* small = small_frequencies(kind)
    cdef const int32_t* columns
    cdef float* values
    cdef uint32_t count
    cdef double value
    cdef bint hashed = counter.tally is None
    if not hashed:
        counter.tally.idf = factors if factors else first
        counter.tally.weights, counter.tally.width = first, width
    held = counter.open_batch(texts)
    with nogil:
        for row in range(counter.n_rows):
            counter.n_entries = 0
            counter.count_row(row)
            n, columns = counter.n_entries, <int32_t*> counter.columns.data
            values = <float*> counter.counts.data  # each takes the place of its count
            for k in range(n if hashed else 0):
                prefetch(first + columns[k] * width)
                prefetch((factors if factors else first) + columns[k])
            for k in range(n):
                memcpy(&count, values + k, sizeof(count))
                value = small[count] if count < SMALL_COUNTS else frequency_of(<float> count, kind)
                values[k] = <float> (value * factors[columns[k]] if factors else value)
            normalize_row(columns, values, n, norm, boundary)
            for j in range(width):
                scores[row, j] = product(columns, values, n, first + j, width)
    del held


cdef inline double product(
    const int32_t* columns, const float* values, Py_ssize_t n, const double* weights,
    Py_ssize_t step,
) noexcept nogil:
    cdef double sums[4]
    cdef Py_ssize_t k, lane
    sums[:] = [0, 0, 0, 0]
    for k in range(0, n - 3, 4):
        for lane in range(4):
            sums[lane] += values[k + lane] * weights[columns[k + lane] * step]
    for k in range(n & -4, n):
        sums[0] += values[k] * weights[columns[k] * step]
    return (sums[0] + sums[1]) + (sums[2] + sums[3])
