"""One epoch of dual coordinate descent on one replica; solvers/dual/descent.py states the method.

`duals` is (n, k), `urgency` (n,), `weights` (d, k), `steps` (d,), and `limits` (1, d) or (3, d).
"""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t

from fastlogit.kernels.rows.matrix cimport BLOCK_ROWS, Block, Examples, Scratch, shares_of
from fastlogit.kernels.solvers.row_solve cimport (
    MAX_LABELS, LabelRow, logit_of, solve_classes, solve_labels, solve_row
)
from fastlogit.kernels.rows.rows cimport (
    fill, prefetch_extent, prefetch_lines, prefetch_row, row_axpy, row_columns
)
from fastlogit.kernels.scalar cimport sigmoid
from fastlogit.kernels.solvers.scoring cimport Limits, binary_score, class_scores
from fastlogit.kernels.simd cimport (
    VECTOR_BYTES, add, if_greater, lanes, load, prefetch, real, splat, total, vec, zeros
)
from fastlogit.kernels.vectors cimport add_up, axpy, dot, scatter, sum_into

REGISTER_BYTES = VECTOR_BYTES
MOST_MODELS = MAX_LABELS

cdef enum:
    # A row that looks settled may not be, so it is visited at least this often.
    LONGEST_WAIT = 5


def share_size(Py_ssize_t n, Py_ssize_t run, Py_ssize_t parts):
    """The room that `choose_rows` needs."""
    return (2 * (n // run + 1) // parts + 2) * run


def choose_rows(
    const float[::1] urgency, double threshold, uint64_t key, Py_ssize_t moves, Py_ssize_t run,
    Py_ssize_t window, Py_ssize_t part, Py_ssize_t parts, int64_t[::1] out,
):
    """Write one of `parts` random shares of the rows that are due; return its length, and the
    sum of the other rows' urgency.

    Rows are due if urgent, and each run in rotation as the centre `moves`; -1 says that it has not.
    The runs are dealt by a keyed bijection on the next power of two, so each thread computes its
    own. The rows are then shuffled within each `window` of runs.
    """
    cdef Py_ssize_t n = urgency.shape[0], k, row, other, due = 0, place = 1
    cdef int bits = max(int((n - 1) // run).bit_length(), 1), half = (bits + 1) // 2
    cdef uint64_t x, mask = (<uint64_t> 1 << bits) - 1
    cdef Py_ssize_t size = mask + 1, turn = moves % LONGEST_WAIT if moves >= 0 else -1
    cdef Py_ssize_t first, last
    cdef float bar
    cdef vec own, skipped = zeros()
    with nogil:
        for k in range(size * part // parts, size * (part + 1) // parts):
            x = ((k + key) * 0x9e3779b97f4a7c15ULL) & mask
            x = ((x ^ (x >> half)) * 0xbf58476d1ce4e5b9ULL + (key >> 21)) & mask
            x = ((x ^ (x >> half)) * 0x94d049bb133111ebULL + (key >> 42)) & mask
            x ^= x >> half
            first, last = <Py_ssize_t> x * run, min(<Py_ssize_t> (x + 1) * run, n)
            bar = -INFINITY if <Py_ssize_t> x % LONGEST_WAIT == turn else <float> threshold
            for row in range(first, last):
                out[due] = row
                due += not urgency[row] < bar
            while first < last:
                own = load(&urgency[first], min(last - first, lanes(&bar)))
                first += lanes(&bar)
                skipped = add(skipped, if_greater(splat(bar), own, own, zeros(), &bar), &bar)
        for k in range(1, due):
            key = key * 6364136223846793005ULL + 1442695040888963407ULL
            place = place + 1 if place < window * run else 1
            other = k - <Py_ssize_t> (((key >> 32) * <uint64_t> place) >> 32)
            out[k], out[other] = out[other], out[k]
    return due, total(skipped, &bar)


def keep_contested(const float[::1] urgency, int64_t[::1] rows, double share):
    """Move the rows with over that share of their urgency to the front, and return their number."""
    cdef Py_ssize_t k, kept = 0
    cdef double bar = 0
    with nogil:
        for k in range(rows.shape[0]):
            bar += share * urgency[rows[k]]
        for k in range(rows.shape[0]):
            rows[kept] = rows[k]
            kept += urgency[rows[k]] > bar
    return kept


cdef inline Py_ssize_t prefetch_lead(Block block) noexcept nogil:
    """How many rows ahead the next block ends."""
    cdef Py_ssize_t usual = block.capacity * block.matrix.n_rows // (block.matrix.n_entries + 1)
    return min(block.max_rows, usual) + 2


cdef inline void look_ahead(
    Block block, Examples examples, const int64_t* order, const double* duals, Py_ssize_t position,
    Py_ssize_t stop, bint paced,
) noexcept nogil:
    cdef Py_ssize_t row, k, width = examples.n_scores
    if position + 8 < stop:
        prefetch_extent(block, order[position + 8])
    if position < stop:
        row = order[position]
        prefetch_row(block, row, paced)
        prefetch(&examples.costs[row])
        if block.matrix.folded_squares is not None:
            prefetch(&block.matrix.folded_squares[row])
        if examples.independent:
            prefetch(shares_of(examples, row))
        for k in range(0, min(width, 64), 8):
            prefetch(duals + row * width + k)
            prefetch(&examples.targets[row, k])


cdef inline Limits limits_of(const real[:, ::1] table, double shared):
    if table is None:
        return Limits(NULL, 0, False)
    return Limits(&table[0, 0], shared, table.shape[0] > 1)


cdef inline double folded_squares(Block block, Py_ssize_t row) noexcept nogil:
    return 0 if block.matrix.folded_squares is None else block.matrix.folded_squares[row]


cdef inline void set_aside(
    Block block, real* intercepts, Py_ssize_t width, real* held
) noexcept nogil:
    """Let the intercepts start an epoch from 0. Every row moves them, and beside a rare label's
    large one, float32 would drop most of those moves, and all in one direction."""
    cdef Py_ssize_t k
    for k in range(width if block.matrix.storage.intercept else 0):
        held[k], intercepts[k] = intercepts[k], 0


def binary_epoch(
    Examples examples, const int64_t[::1] order, double[:, ::1] duals, float[::1] urgency,
    real[:, :] weights, const real[:] steps, const real[:, ::1] limits, double shared_l1,
    double timidity, double folded_step, int times, Py_ssize_t start, Py_ssize_t stop,
):
    """Update the duals of rows order[start:stop], their urgency and this replica, so many `times`.

    `limits` and `shared_l1` are the Limits of scoring.pxd. A row's stiffness is taken times
    `timidity`; any value above one half still improves the dual. `folded_step` is the step of the
    columns that packing has folded into their rows. Returns two sums over those rows: how far each
    dual was from agreeing with its score, in units of the objective, and the cost times p (1 - p).
    """
    cdef Block block = Block(examples.matrix)
    cdef Py_ssize_t i, row, rows, first = start, lead = prefetch_lead(block)
    cdef Limits kinks = limits_of(limits, shared_l1)
    cdef Scratch scratch = Scratch(4 * block.capacity)
    cdef real* scaled = <real*> scratch.data
    # A row is turned by `sign` so that p is its less likely class's, and stays accurate near 0.
    cdef double sign[BLOCK_ROWS]
    cdef double target[BLOCK_ROWS]
    cdef double old[BLOCK_ROWS]
    cdef double new[BLOCK_ROWS]
    cdef double logits[BLOCK_ROWS]
    cdef double costs[BLOCK_ROWS]
    cdef double scores[BLOCK_ROWS]
    cdef double folded[BLOCK_ROWS]
    cdef double q, y, drift, disagreement = 0, curvature = 0
    cdef real* last = &weights[weights.shape[0] - 1, 0]
    cdef real intercept = 0
    with nogil:
        set_aside(block, last, 1, &intercept)
        while start < stop:
            rows = fill(block, <real*> block.values, &order[0], start, stop)
            for i in range(rows):
                row = order[start + i]
                target[i], old[i] = examples.targets[row, 0], duals[row, 0]
                costs[i] = examples.costs[row]
                folded[i] = folded_step * costs[i] * folded_squares(block, row)
                scores[i] = examples.offsets[row, 0] if examples.has_offsets else 0.0
                scores[i] += intercept - folded[i] * old[i]
            for i in range(rows):
                y = target[i]
                sign[i], target[i] = (-1.0 if y > 0.5 else 1.0), (1 - y if y > 0.5 else y)
                old[i] = target[i] + sign[i] * old[i]
                logits[i] = logit_of(old[i])
            for i in range(rows):
                look_ahead(block, examples, &order[0], &duals[0, 0], start + i + lead, stop, True)
                y = binary_score(block, i, &weights[0, 0], &steps[0], kinks, scaled, &q)
                scores[i] = sign[i] * (scores[i] + y)
                q = q * (costs[i] * timidity) + folded[i]
                new[i] = solve_row(logits[i], old[i], scores[i], q)
                y = costs[i] * sign[i] * (old[i] - new[i])
                row_axpy(block, i, scaled, <real> y, &weights[0, 0], 2)
            for i in range(rows):
                old[i] = 0.5 * costs[i] * (logits[i] - scores[i]) * (old[i] - sigmoid(scores[i]))
                costs[i] *= new[i] * (1 - new[i])
            disagreement += add_up(&old[0], rows)
            curvature += add_up(&costs[0], rows)
            # Next time a row will disagree by about what it did, plus its share of the drift.
            drift = disagreement / (curvature + 1e-300)
            for i in range(rows):
                row = order[start + i]
                duals[row, 0] = sign[i] * (new[i] - target[i])
                urgency[row] = <float> (old[i] + drift * costs[i])
            start += rows
            if start == stop and times > 1:
                start, times = first, times - 1
        last[0] += intercept
    return disagreement, curvature


def vector_epoch(
    Examples examples, const int64_t[::1] order, double[:, ::1] duals, float[::1] urgency,
    real[:, :] weights, const real[:] steps, const real[:, ::1] limits, double shared_l1,
    double timidity, double folded_step, const real[::1] emphasis, real[::1] by_model,
    int times, Py_ssize_t start, Py_ssize_t stop,
):
    """`binary_epoch` for a softmax, or for up to MOST_MODELS independent two-class models, whose
    disagreements count by their (k,) `emphasis`, and are also added to `by_model` as they are.

    It works on the whole line of a column's weights, with its padding, to which it adds 0: on some
    processors a masked store is ten times slower than a whole one.
    """
    cdef Block block = Block(examples.matrix)
    cdef Py_ssize_t i, k, row, rows, width = examples.n_scores, padded = (width + 16) & -16
    cdef Py_ssize_t stride = weights.strides[0] // sizeof(real), lead = prefetch_lead(block)
    cdef Py_ssize_t step_stride = steps.strides[0] // sizeof(real), first = start
    cdef Py_ssize_t classes = (width + VECTOR_BYTES // 8 - 1) & -(VECTOR_BYTES // 8)
    cdef Py_ssize_t whole = (width + lanes(&steps[0]) - 1) & -lanes(&steps[0])
    cdef Limits kinks = limits_of(limits, shared_l1)
    cdef Scratch scratch = Scratch(11 * padded + block.capacity)
    cdef double* old = scratch.data + 4 * padded
    cdef double* new = old + padded
    cdef double* scores = new + padded
    cdef real* raw_scores = <real*> (scores + padded)
    cdef real* change = <real*> (scores + 2 * padded)
    cdef real* scaled = <real*> (scores + 4 * padded)
    cdef real* intercepts = <real*> (scores + 3 * padded)
    cdef real* last = &weights[weights.shape[0] - 1, 0]
    cdef LabelRow labels
    cdef const double* targets
    cdef double* dual
    cdef double q, cost, folded, own, spread, disagreement = 0, curvature = 0
    with nogil:
        set_aside(block, last, width, intercepts)
        while start < stop:
            rows = fill(block, <real*> block.values, &order[0], start, stop)
            for i in range(rows):
                look_ahead(block, examples, &order[0], &duals[0, 0], start + i + lead, stop, False)
                q = class_scores(
                    block, i, &weights[0, 0], stride, &steps[0], step_stride, kinks, raw_scores,
                    scaled,
                )
                axpy(raw_scores, <real> 1, intercepts, whole)
                prefetch_lines(block, i + 1, &weights[0, 0], stride)
                row = order[start + i]
                cost, targets, dual = examples.costs[row], &examples.targets[row, 0], &duals[row, 0]
                folded = folded_step * folded_squares(block, row)
                q = q * timidity + folded
                if examples.independent:
                    for k in range(width if examples.has_offsets else 0):
                        raw_scores[k] = <real> (raw_scores[k] + examples.offsets[row, k])
                    labels = LabelRow(
                        targets, shares_of(examples, row), dual, &emphasis[0], &by_model[0], cost,
                        q, folded,
                    )
                    own = solve_labels(labels, width, raw_scores, change, &spread)
                else:
                    sum_into(old, targets, dual, width)
                    for k in range(width):
                        scores[k] = raw_scores[k] - folded * cost * dual[k]
                    if examples.has_offsets:
                        sum_into(scores, scores, &examples.offsets[row, 0], width)
                    own = solve_classes(old, scores, cost * q, width, classes, new, scratch.data)
                    own, spread = cost * own, 0.5 * cost * (1 - dot(new, new, classes))
                    for k in range(classes):
                        change[k] = <real> (cost * (old[k] - new[k]))
                    for k in range(width):
                        dual[k] = new[k] - targets[k]
                scatter(
                    change, stride, &weights[0, 0], stride, row_columns(block, i), scaled,
                    block.length[i],
                )
                disagreement += own
                curvature += spread
                urgency[row] = <float> (own + spread * disagreement / (curvature + 1e-300))
            start += rows
            if start == stop and times > 1:
                start, times = first, times - 1
        for k in range(width):
            last[k] += intercepts[k]
    return disagreement, curvature
