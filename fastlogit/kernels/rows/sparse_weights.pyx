"""Products with weights of which few are kept; linear_model/sparse_weights.py has their layout."""

from libc.math cimport NAN, isfinite
from libc.stdint cimport int32_t, int64_t

import numpy as np

from fastlogit.kernels.rows.matrix cimport Block, Matrix
from fastlogit.kernels.rows.rows cimport fill, row_columns
from fastlogit.kernels.vectors cimport line


def add_scores(
    Matrix matrix, const int64_t[::1] starts, const int32_t[::1] outputs, const float[::1] values,
    double[:, ::1] out, Py_ssize_t start, Py_ssize_t stop,
):
    """Add matrix @ weights to the (n, k) `out`. A bad value shows even if it has no weight."""
    cdef Block block = Block(matrix)
    cdef double* x = <double*> block.values
    cdef double value
    cdef Py_ssize_t i, j, k, entry, rows
    with nogil:
        while start < stop:
            rows = fill(block, x, NULL, start, stop)
            for i in range(rows):
                for k in range(block.length[i]):
                    j, value = line(row_columns(block, i), k, 1), x[block.start[i] + k]
                    if not isfinite(value):
                        out[start + i, 0] = NAN
                    for entry in range(starts[j], starts[j + 1]):
                        out[start + i, outputs[entry]] += value * values[entry]
            start += rows


def by_feature(
    const int32_t[::1] features, const int32_t[::1] outputs, const float[::1] values,
    Py_ssize_t n_features,
):
    """A counting sort, which keeps each feature's order. Returns starts, outputs and values."""
    cdef Py_ssize_t j, k, at, n = features.shape[0]
    cdef int64_t[::1] starts = np.zeros(n_features + 2, np.int64)
    cdef int32_t[::1] new_outputs = np.empty(n, np.int32)
    cdef float[::1] new_values = np.empty(n, np.float32)
    with nogil:
        for k in range(n):
            starts[features[k] + 2] += 1
        for j in range(n_features):
            starts[j + 2] += starts[j + 1]
        for k in range(n):
            at = starts[features[k] + 1]
            new_outputs[at], new_values[at], starts[features[k] + 1] = outputs[k], values[k], at + 1
    return starts.base[: n_features + 1], new_outputs.base, new_values.base
