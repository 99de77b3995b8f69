# build: once
"""The places of the largest few values in each row."""


cdef inline bint worse(const double* values, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return values[a] < values[b] or (values[a] == values[b] and a > b)


cdef inline void sink(
    const double* values, Py_ssize_t* heap, Py_ssize_t size, Py_ssize_t at, Py_ssize_t place
) noexcept nogil:
    """Put `place` at or below `at`, in a heap whose root is the worst."""
    cdef Py_ssize_t child = 2 * at + 1
    while child < size:
        if child + 1 < size and worse(values, heap[child + 1], heap[child]):
            child += 1
        if not worse(values, heap[child], place):
            break
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    heap[at] = place


def largest(const double[:, ::1] scores, Py_ssize_t[:, ::1] out):
    """(n, width) -> (n, k) places for 1 <= k <= width: best first, and the earlier of equals."""
    cdef Py_ssize_t row, j, last, k = out.shape[1]
    cdef const double* values
    cdef Py_ssize_t* heap
    cdef double bar
    with nogil:
        for row in range(scores.shape[0]):
            values, heap = &scores[row, 0], &out[row, 0]
            for j in range(k - 1, -1, -1):
                sink(values, heap, k, j, j)
            bar = values[heap[0]]
            for j in range(k, scores.shape[1]):
                if values[j] > bar:
                    sink(values, heap, k, 0, j)
                    bar = values[heap[0]]
            for j in range(k - 1, 0, -1):
                last, heap[j] = heap[j], heap[0]
                sink(values, heap, j, 0, last)
