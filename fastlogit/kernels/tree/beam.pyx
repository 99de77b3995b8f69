"""Beam search through a tree of labels; linear_model/tree/structure.py states the model.

Every probability here is a logarithm.
"""

from libc.math cimport INFINITY, NAN, isfinite, log
from libc.stdint cimport int32_t, int64_t

import numpy as np

from fastlogit.kernels.rows.matrix cimport Block, Matrix
from fastlogit.kernels.rows.rows cimport fill, row_columns
from fastlogit.kernels.scalar cimport exp_negative, softplus
from fastlogit.kernels.simd cimport prefetch
from fastlogit.kernels.vectors cimport line

cdef enum:
    AT_ONCE = 16  # features whose searches run side by side, so that their cache misses overlap


cdef inline void rank(
    double* values, int64_t* names, Py_ssize_t n, double value, int64_t name
) noexcept nogil:
    """Put a value among n in falling order, if it beats the last. A tie goes to the lower name."""
    cdef Py_ssize_t k = n
    while k and (value > values[k - 1] or (value == values[k - 1] and name < names[k - 1])):
        k -= 1
        if k + 1 < n:
            values[k + 1], names[k + 1] = values[k], names[k]
    if k < n:
        values[k], names[k] = value, name


cdef class Search:
    """One thread's view of a tree, with its work arrays."""

    cdef const int64_t[::1] first_child, labels, starts
    cdef const int32_t[::1] outputs
    cdef const float[::1] values
    cdef const double[::1] intercepts, priors, masses
    cdef Py_ssize_t n_inner, width
    cdef double reach, temperature
    cdef bint exclusive
    # The nodes that a row has come to, and the beam as places among them.
    cdef int64_t[::1] nodes, beam
    cdef double[::1] chances, beam_chances, terms

    def __init__(self, tree, Py_ssize_t width, double reach):
        self.first_child, self.labels = tree.first_child, tree.labels
        self.starts, self.outputs = tree.weights.starts, tree.weights.outputs
        self.values, self.intercepts = tree.weights.values, tree.intercepts
        self.priors, self.masses, self.exclusive = tree.priors, tree.masses, tree.exclusive
        self.n_inner, self.width, self.reach = len(tree.first_child) - 1, width, reach
        self.temperature = tree.temperature if tree.exclusive else 1
        room = min(width * tree.most_children * len(tree.sizes), len(tree.priors)) + 1
        self.nodes = np.empty(room, np.int64)
        self.chances, self.terms = np.empty((2, room))
        self.beam, self.beam_chances = np.empty(width, np.int64), np.empty(width)

    cdef inline void add_scores(
        self, const int32_t* columns, const double* x, Py_ssize_t n, int32_t low, int32_t high,
        double* scores,
    ) noexcept nogil:
        """Add a row's products with the weights of nodes low..high."""
        cdef const int32_t* outputs = &self.outputs[0]
        cdef Py_ssize_t first[AT_ONCE]
        cdef Py_ssize_t span[AT_ONCE]
        cdef Py_ssize_t end[AT_ONCE]
        cdef Py_ssize_t j, k, half, entry, count, longest, done = 0
        while done < n:
            count, longest = min(n - done, <Py_ssize_t> AT_ONCE), 0
            for k in range(count):
                j = line(columns, done + k, 1)
                entry, end[k] = self.starts[j], self.starts[j + 1]
                # Outputs are distinct, which leaves nothing to search in a full list.
                first[k] = max(entry, end[k] - (self.priors.shape[0] - low))
                span[k] = min(end[k], entry + low) - first[k]
                longest = max(longest, span[k])
            while longest:
                for k in range(count):
                    half = (span[k] + 1) >> 1
                    first[k] += half * (outputs[max(first[k] + half - 1, 0)] < low)
                    span[k] >>= 1
                longest >>= 1
            for k in range(count):
                prefetch(&self.values[0] + first[k])
            for k in range(count):
                entry = first[k]
                while entry < end[k] and outputs[entry] < high:
                    scores[outputs[entry] - low] += x[done + k] * self.values[entry]
                    entry += 1
            done += count

    cdef Py_ssize_t descend(
        self, const int32_t* columns, const double* x, Py_ssize_t length
    ) noexcept nogil:
        """Fill `nodes` and `chances`, and return their number. One that was opened is left with
        no chance, so each label lies under exactly one that has any."""
        cdef Py_ssize_t b, k, low, high, level = 0, n = 1
        cdef double* chances = &self.chances[0]
        cdef double parent
        self.nodes[0], chances[0] = 0, 0
        while self.nodes[level] < self.n_inner:
            for b in range(self.width):
                self.beam_chances[b], self.beam[b] = -INFINITY, n
            for k in range(level, n):
                rank(&self.beam_chances[0], &self.beam[0], self.width, chances[k], k)
            if self.beam[0] == n:  # the scores have overflowed
                return 0
            level = n
            for b in range(self.width):
                parent = self.beam_chances[b]
                if self.beam[b] == level or parent < self.beam_chances[0] - self.reach:
                    break
                low = self.first_child[self.nodes[self.beam[b]]]
                high = self.first_child[self.nodes[self.beam[b]] + 1]
                for k in range(high - low):
                    self.nodes[n + k], chances[n + k] = low + k, self.intercepts[low + k]
                if self.values.shape[0]:
                    self.add_scores(columns, x, length, low, high, chances + n)
                for k in range(n, n + high - low):
                    chances[k] = parent - softplus(-chances[k])
                chances[self.beam[b]], n = -INFINITY, n + high - low
        return n

    cdef double total(self, Py_ssize_t n) noexcept nogil:
        """The sum of the labels' probabilities, each at the temperature."""
        cdef double* terms = &self.terms[0]
        cdef double largest = -INFINITY, result = 0
        cdef Py_ssize_t k
        for k in range(n):
            terms[k] = self.chances[k] / self.temperature + self.masses[self.nodes[k]]
            largest = max(largest, terms[k])
        for k in range(n):
            terms[k] = exp_negative(terms[k] - largest)
        for k in range(n):
            result += terms[k]
        return largest + log(result)

    cdef void spread(
        self, Py_ssize_t node, double chance, double* out, int64_t* best, Py_ssize_t k
    ) noexcept nogil:
        """Offer the labels under a node to the best k, or without `best`, write every one."""
        cdef Py_ssize_t child
        if node < self.n_inner:
            for child in range(self.first_child[node], self.first_child[node + 1]):
                if not best or chance + self.priors[child] >= out[k - 1]:
                    self.spread(child, chance + self.priors[child], out, best, k)
        elif best:
            rank(out, best, k, chance, self.labels[node - self.n_inner])
        else:
            out[self.labels[node - self.n_inner]] = chance

    cdef double along(self, const int64_t* path, Py_ssize_t depth, Py_ssize_t n) noexcept nogil:
        """The chance of the label at the end of a path, from the last node that was reached."""
        cdef Py_ssize_t k, level = 0
        cdef double chance = 0
        for k in range(n):
            if level < depth and self.nodes[k] == path[level]:
                chance, level = self.chances[k], level + 1
        for k in range(level, depth):
            chance += self.priors[path[k]]
        return chance

    def run(
        self, Matrix matrix, const int64_t[:, ::1] paths, double[:, ::1] out, int64_t[:, ::1] best,
        Py_ssize_t start, Py_ssize_t stop,
    ):
        """Write the (n, k) probabilities of the `best` labels; or of the one at the end of each
        row's path; or, if both are None, of them all. A row with a bad value gets NaN.
        """
        cdef Block block = Block(matrix)
        cdef double* x
        cdef int64_t* names = NULL
        cdef const int32_t* columns
        cdef Py_ssize_t i, k, n, row, width = out.shape[1]
        cdef double whole, probe
        cdef bint ranks = best is not None, named = paths is not None
        with nogil:
            while start < stop:
                for i in range(fill(block, <double*> block.values, NULL, start, stop)):
                    x, row, probe = <double*> block.values + block.start[i], start + i, 0
                    columns = row_columns(block, i)
                    for k in range(block.length[i]):
                        probe += 0 * x[k]
                        prefetch(&self.starts[line(columns, k, 1)])
                    n = self.descend(columns, x, block.length[i]) if isfinite(probe) else 0
                    for k in range(width):
                        out[row, k] = -INFINITY if n else NAN
                    for k in range(width if ranks else 0):
                        best[row, k], names = self.labels.shape[0], &best[row, 0]
                    whole = self.total(n) if self.exclusive else 0
                    if named and n:
                        out[row, 0], n = self.along(&paths[row, 0], paths.shape[1], n), 0
                    for k in range(n - 1, -1, -1):  # the leaves first, which raise the bar
                        if self.chances[k] > -INFINITY and (
                            not ranks or self.chances[k] >= out[row, width - 1]
                        ):
                            self.spread(self.nodes[k], self.chances[k], &out[row, 0], names, width)
                    for k in range(width):
                        out[row, k] = out[row, k] / self.temperature - whole
                start += block.count
