"""Multiplying a block's values by their rows' costs, and adding them up."""

from fastlogit.kernels.rows.matrix cimport Examples, shares_of
from fastlogit.kernels.simd cimport lanes, load, splat, store, times, vec
from fastlogit.kernels.vectors cimport add_up, gather


cdef inline void weigh(
    const double* source, const double* costs, Py_ssize_t rows, Py_ssize_t width, double* out
) noexcept nogil:
    cdef Py_ssize_t i, k
    if width == 1:
        for i in range(rows):
            out[i] = costs[i] * source[i]
        return
    for i in range(rows):
        for k in range(width):
            out[i * width + k] = costs[i] * source[i * width + k]


cdef inline void by_cost(
    Examples examples, Py_ssize_t start, const double* source, Py_ssize_t rows, double* out
) noexcept nogil:
    """Multiply the values of some rows' scores by what each costs."""
    cdef Py_ssize_t i, k, width = examples.n_scores
    cdef const double* shares
    cdef int step = lanes(out)
    cdef vec cost, own
    if not examples.independent:
        weigh(source, &examples.costs[start], rows, width, out)
        return
    for i in range(rows):
        cost, shares, k = splat(examples.costs[start + i]), shares_of(examples, start + i), 0
        while k < width:  # a batch fills whole registers
            own = times(cost, load(shares + k, step), out)
            store(out, times(own, load(source, step), out), step)
            k, source, out = k + step, source + step, out + step


cdef inline void add_rows(
    double* sums, const double* terms, Py_ssize_t rows, Py_ssize_t width
) noexcept nogil:
    cdef double one = 1
    if width == 1:
        sums[0] += add_up(terms, rows)
    else:
        gather(sums, width, terms, width, NULL, &one, 0, rows)
