"""A row's scores against a replica, with its stiffness: the sum of step * x**2.

Under L1 or bounds a replica holds each weight as it was before them, and `limits` has a row of L1
strengths per unit of step and, if `bounded`, rows of lower and upper bounds. A weight that is well
inside its threshold will stay 0 whatever the row does, so it adds no stiffness.
"""

from libc.stdint cimport int32_t

from fastlogit.kernels.matrix cimport Block
from fastlogit.kernels.rows cimport prefetch_slots, row_columns
from fastlogit.kernels.simd cimport (
    add, add_scaled, if_greater, lanes, load, real, splat, store, times, total, vec, zeros
)
from fastlogit.kernels.vectors cimport dot, gather, line


cdef inline double near() noexcept nogil:
    """The share of its threshold from which a weight counts as able to move."""
    return 0.9


cdef inline vec clamp(vec v, vec low, vec high, const real* like) noexcept nogil:
    return if_greater(low, v, low, if_greater(v, high, high, v, like), like)


cdef inline vec negated(vec v, const real* _like) noexcept nogil:
    return add_scaled(zeros(), <real> -1, v)


cdef inline vec thresholded(vec u, vec threshold, vec* stiffness, const real* like) noexcept nogil:
    """Return the weights, and zero the stiffness in the lanes that cannot move."""
    cdef vec inside = clamp(u, negated(threshold, like), threshold, like)
    cdef vec edge = add_scaled(zeros(), <real> near(), threshold)
    stiffness[0] = if_greater(times(edge, edge, like), times(u, u, like), zeros(), stiffness[0], like)
    return add_scaled(u, <real> -1, inside)


cdef inline double _sparse_score(
    Block block, Py_ssize_t i, const real* slots, const real* limits, bint bounded, double* stiffness
) noexcept nogil:
    cdef real* x = <real*> block.values + block.start[i]
    cdef const int32_t* columns = row_columns(block, i)
    cdef Py_ssize_t j, k = 0, n = block.length[i], size = block.matrix.n_columns
    cdef real z[4]
    cdef real q[4]
    cdef real w, step, value, threshold
    cdef int lane
    for lane in range(4):
        z[lane] = q[lane] = 0
    while k < n:
        if block.far:
            prefetch_slots(slots, 2, columns + k)
        for lane in range(4):
            j, value = columns[k + lane], x[k + lane]
            w, step = slots[2 * j], slots[2 * j + 1]
            x[k + lane] = step * value
            if limits:
                threshold = step * limits[j]
                step *= <real> (abs(w) >= <real> near() * threshold)
                w -= min(max(w, -threshold), threshold)
                if bounded:
                    w = min(max(w, limits[size + j]), limits[2 * size + j])
            z[lane] += w * value
            q[lane] += step * value * value
        k += 4
    stiffness[0] = (q[0] + q[1]) + (q[2] + q[3])
    return (z[0] + z[1]) + (z[2] + z[3])


cdef inline double _dense_score(
    Block block, Py_ssize_t i, const real* weights, const real* steps, const real* limits,
    bint bounded, double* stiffness,
) noexcept nogil:
    cdef real* x = <real*> block.values + block.start[i]
    cdef Py_ssize_t k = 0, n = block.length[i]
    cdef vec z = zeros(), q = zeros(), value, w, step, scaled
    cdef int part
    while k < n:
        part = min(n - k, lanes(x))
        value, w, step = load(x + k, part), load(weights + k, part), load(steps + k, part)
        scaled = times(step, value, x)
        store(x + k, scaled, part)
        if limits:
            w = thresholded(w, times(step, load(limits + k, part), x), &scaled, x)
            if bounded:
                w = clamp(w, load(limits + n + k, part), load(limits + 2 * n + k, part), x)
        z, q = add(z, times(w, value, x), x), add(q, times(scaled, value, x), x)
        k += lanes(x)
    stiffness[0] = total(q, x)
    return total(z, x)


cdef inline double binary_score(
    Block block, Py_ssize_t i, const real* weights, const real* steps, const real* limits,
    bint bounded, double* stiffness,
) noexcept nogil:
    """Return row i's score, write its stiffness, and leave step * x in place of x.

    For sparse rows each weight is followed by its step, so that one cache miss brings both.
    """
    if not block.columns:
        return _dense_score(block, i, weights, steps, limits, bounded, stiffness)
    if not limits:  # a constant here, so the loop is compiled without the thresholds
        return _sparse_score(block, i, weights, <const real*> NULL, False, stiffness)
    return _sparse_score(block, i, weights, limits, bounded, stiffness)


cdef inline void class_scores(
    Block block, Py_ssize_t i, const real* weights, Py_ssize_t stride, Py_ssize_t width,
    const real* steps, Py_ssize_t step_stride, const real* limits, bint bounded, real* scores,
    real* stiffness, real* scaled,
) noexcept nogil:
    """Write row i's score and stiffness for each class, in whole registers, and step * x."""
    cdef const real* x = <const real*> block.values + block.start[i]
    cdef const int32_t* columns = row_columns(block, i)
    cdef Py_ssize_t j, k, first = 0, n = block.length[i], size = block.matrix.n_columns
    cdef vec z, q, w, own
    cdef real common
    cdef int part
    if columns:
        for k in range(n):
            scaled[k] = steps[columns[k] * step_stride] * x[k]
    else:
        for k in range(n):
            scaled[k] = steps[k] * x[k]
    common = <real> dot(x, scaled, n)
    while first < width:
        part, z, q = min(width - first, lanes(x)), zeros(), zeros() if limits else splat(common)
        for k in range(n if limits else 0):
            j, own = line(columns, k, 1), splat(<real> (scaled[k] * x[k]))
            w = load(weights + j * stride + first, part)
            w = thresholded(w, splat(<real> (steps[j * step_stride] * limits[j])), &own, x)
            if bounded:
                w = clamp(w, splat(limits[size + j]), splat(limits[2 * size + j]), x)
            z, q = add_scaled(z, x[k], w), add(q, own, x)
        store(scores + first, z, lanes(x))
        store(stiffness + first, q, lanes(x))
        first += lanes(x)
    if not limits:
        gather(scores, width, weights, stride, columns, x, 1, n)
