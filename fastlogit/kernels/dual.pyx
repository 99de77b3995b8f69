"""One epoch of dual coordinate descent on one replica. solvers/dual.py states the method."""

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint64_t

from fastlogit.kernels.matrix cimport BLOCK_ROWS, Block, Examples
from fastlogit.kernels.rows cimport (
    fill, prefetch_extent, prefetch_row, prefetch_slots, row_axpy, row_columns
)
from fastlogit.kernels.scalar cimport at_least, log_normal, sigmoid
from fastlogit.kernels.simd cimport (
    add_product, lanes, load, prefetch, real, store, total, vec, zeros
)
from fastlogit.kernels.vectors cimport add_up

cdef enum:
    # A row that looks settled may not be, so it is visited at least this often.
    LONGEST_WAIT = 5


def choose_rows(
    const float[::1] urgency, double threshold, uint64_t key, Py_ssize_t epoch, Py_ssize_t part,
    Py_ssize_t parts, int64_t[::1] out,
):
    """Write one of `parts` random shares of the rows that are due, and return its length.

    The order is a keyed bijection on the next power of two, so each thread computes its own share.
    `out` needs room for twice the rows over `parts`, plus two.
    """
    cdef uint64_t n = urgency.shape[0], x
    cdef int bits = max(int(n - 1).bit_length(), 1), half = (bits + 1) // 2
    cdef uint64_t mask = (<uint64_t> 1 << bits) - 1
    cdef Py_ssize_t k, rows = 0, due = 0, size = mask + 1
    cdef unsigned int turn = epoch % LONGEST_WAIT
    with nogil:
        for k in range(size * part // parts, size * (part + 1) // parts):
            x = ((k + key) * 0x9e3779b97f4a7c15ULL) & mask
            x = ((x ^ (x >> half)) * 0xbf58476d1ce4e5b9ULL + (key >> 21)) & mask
            x = ((x ^ (x >> half)) * 0x94d049bb133111ebULL + (key >> 42)) & mask
            x ^= x >> half
            out[rows] = x
            rows += x < n
        for k in range(rows):
            x = out[k]
            out[due] = x
            due += (urgency[x] >= threshold) | (<unsigned int> x % LONGEST_WAIT == turn)
    return due


cdef inline double sparse_score(
    real* x, const int32_t* columns, Py_ssize_t n, const real* slots, bint far, double* stiffness
) noexcept nogil:
    """Return x . weights, write the sum of steps * x**2, and leave steps * x in place of x.

    A slot is a column's weight followed by its step, so that one cache miss brings both.
    """
    cdef Py_ssize_t k = 0
    cdef const real* slot
    cdef real z[4]
    cdef real q[4]
    cdef real value, scaled
    cdef int lane
    for lane in range(4):
        z[lane] = q[lane] = 0
    while k < n:
        if far:
            prefetch_slots(slots, 2, columns + k)
        for lane in range(4):
            slot, value = slots + 2 * <Py_ssize_t> columns[k + lane], x[k + lane]
            scaled = slot[1] * value
            z[lane] += slot[0] * value
            q[lane] += scaled * value
            x[k + lane] = scaled
        k += 4
    stiffness[0] = (q[0] + q[1]) + (q[2] + q[3])
    return (z[0] + z[1]) + (z[2] + z[3])


cdef inline double dense_score(
    real* x, Py_ssize_t n, const real* weights, const real* steps, double* stiffness
) noexcept nogil:
    """The same for a dense row, with the weights and the steps each in a run of their own."""
    cdef int step = lanes(x), part
    cdef vec z = zeros(), q = zeros()
    cdef real scaled[16]
    cdef Py_ssize_t k = 0
    while k < n:
        part = min(n - k, step)
        z = add_product(z, x + k, weights + k, part)
        store(&scaled[0], add_product(zeros(), x + k, steps + k, part), step)
        q = add_product(q, x + k, &scaled[0], part)
        store(x + k, load(&scaled[0], step), part)
        k += step
    stiffness[0] = total(q, x)
    return total(z, x)


cdef inline double solve_row(double t, double old, double score, double q) noexcept nogil:
    """Move t = logit(old) toward the root of t - score + q (sigmoid(t) - old); return sigmoid(t).

    Newton's method inside a bracket. Near the optimum one step is enough, and so short that two
    terms of the sigmoid's series stand in for it.
    """
    cdef double p = old, error = t - score, enough = min(0.3 * fabs(error), 0.5) + 1e-9
    cdef double low = min(t, score), high = max(t, score)
    cdef double slope = old * (1 - old), move = -error / (1 + q * slope)
    cdef int _
    if fabs(move) < 0.4:
        return old + slope * move * (1 + (0.5 - old) * move)
    for _ in range(60):
        t -= error / (1 + q * p * (1 - p))
        if not low - 1e-9 <= t <= high + 1e-9:
            t = 0.5 * (low + high)
        p = sigmoid(t)
        error = t - score + q * (p - old)
        if not fabs(error) > enough:
            break
        if error < 0:
            low = t
        else:
            high = t
    return p


def epoch(
    Examples examples, const int64_t[::1] order, double[:, ::1] duals, float[::1] urgency,
    real[:, :] weights, const real[:] steps, Py_ssize_t start, Py_ssize_t stop,
):
    """Update the duals of rows order[start:stop], their urgency, and this replica's weights.

    Returns two sums over those rows: how far each dual was from agreeing with its score, in units
    of the objective, and the cost times p (1 - p).
    """
    cdef Block block = Block(examples.matrix)
    cdef Py_ssize_t i, row, rows, stride = weights.strides[0] // sizeof(real)
    cdef Py_ssize_t lead = 2 + min(
        block.max_rows, block.capacity * examples.matrix.n_rows // (examples.matrix.n_entries + 1)
    )
    # A row is turned by `sign` so that p is its less likely class's, and stays accurate near 0.
    cdef double sign[BLOCK_ROWS]
    cdef double target[BLOCK_ROWS]
    cdef double old[BLOCK_ROWS]
    cdef double new[BLOCK_ROWS]
    cdef double logits[BLOCK_ROWS]
    cdef double costs[BLOCK_ROWS]
    cdef double scores[BLOCK_ROWS]
    cdef double q, y, drift, disagreement = 0, curvature = 0
    cdef real* x
    with nogil:
        while start < stop:
            rows = fill(block, <real*> block.values, &order[0], start, stop)
            for i in range(rows):
                row = order[start + i]
                target[i], old[i] = examples.targets[row, 0], duals[row, 0]
                costs[i] = examples.costs[row]
            for i in range(rows):
                y = target[i]
                sign[i], target[i] = (-1.0 if y > 0.5 else 1.0), (1 - y if y > 0.5 else y)
                old[i] = target[i] + sign[i] * old[i]
                logits[i] = log_normal(at_least(old[i], 1e-30) / at_least(1 - old[i], 1e-16), 0)
            for i in range(rows):
                if start + i + lead + 8 < stop:
                    prefetch_extent(block, order[start + i + lead + 8])
                if start + i + lead < stop:
                    row = order[start + i + lead]
                    prefetch_row(block, row)
                    prefetch(&duals[row, 0])
                    prefetch(&examples.targets[row, 0])
                    prefetch(&examples.costs[row])
                x = <real*> block.values + block.start[i]
                if block.columns:
                    y = sparse_score(x, row_columns(block, i), block.length[i], &weights[0, 0], block.far, &q)
                else:
                    y = dense_score(x, block.length[i], &weights[0, 0], &steps[0], &q)
                if examples.has_offsets:
                    y += examples.offsets[order[start + i], 0]
                scores[i] = sign[i] * y
                new[i] = solve_row(logits[i], old[i], scores[i], costs[i] * q)
                y = costs[i] * sign[i] * (old[i] - new[i])
                row_axpy(block, i, <real> y, &weights[0, 0], stride)
            for i in range(rows):
                old[i] = 0.5 * costs[i] * (logits[i] - scores[i]) * (old[i] - sigmoid(scores[i]))
                costs[i] *= new[i] * (1 - new[i])
            disagreement += add_up(old, rows)
            curvature += add_up(costs, rows)
            # Next time a row will disagree by about what it did, plus its share of the drift.
            drift = disagreement / (curvature + 1e-300)
            for i in range(rows):
                row = order[start + i]
                duals[row, 0] = sign[i] * (new[i] - target[i])
                urgency[row] = <float> (old[i] + drift * costs[i])
            start += rows
    return disagreement, curvature
