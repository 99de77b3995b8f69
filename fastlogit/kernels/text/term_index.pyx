# build: once
"""A fixed table from the fingerprints of terms to their numbers, and the counting of known terms.

It is a perfect hash, so a look-up has no branch. A fingerprint's high bits choose a small group,
whose pilot was picked to send each of its terms to a slot of its own. A slot holds the
fingerprint's other bits, and below them the term's mark: its number plus 1.
"""

cimport cython
from libc.stdlib cimport free
from libc.string cimport memcpy

from fastlogit.kernels.simd cimport multiply_high, prefetch
from fastlogit.kernels.text.buffer cimport reserve

import numpy as np

from fastlogit.runtime.limits import require_memory
from fastlogit.runtime.memory import zeros

cdef enum:
    GROUP = 2  # terms on average. Larger groups take longer to place
    LARGE_GROUP = 4  # these go first, while most slots are free
    PILOTS = 1 << 16
    BUILDING_BYTES = 32  # for each term

SLOTS_PER_TERM = 1.5  # fewer would take longer to fill


cdef inline uint64_t slot_for(Index index, uint64_t fingerprint, uint64_t pilot) noexcept nogil:
    # Any two odd numbers with well-mixed bits would do. These are SplitMix64's.
    cdef uint64_t mixed = (fingerprint ^ pilot * 0x9e3779b97f4a7c15ULL) * 0xbf58476d1ce4e5b9ULL
    return multiply_high(mixed, index.n_slots)


cdef inline uint64_t* slot_of(Index index, uint64_t fingerprint) noexcept nogil:
    cdef uint64_t pilot = index.pilots[multiply_high(fingerprint, index.n_groups)]
    return index.slots + slot_for(index, fingerprint, pilot)


cdef inline uint32_t mark_in(Index index, uint64_t slot, uint64_t fingerprint) noexcept nogil:
    """0 unless the slot is this term's."""
    cdef uint64_t rest = slot ^ fingerprint << index.mark_bits
    return <uint32_t> rest & -<uint32_t> (rest < <uint64_t> 1 << index.mark_bits)


@cython.final
cdef class TermIndex:
    def __cinit__(self, const uint64_t[::1] fingerprints):
        cdef Py_ssize_t k, n = fingerprints.shape[0], n_groups = n // GROUP + 1
        require_memory(BUILDING_BYTES * n)
        self.count, self.spare_counts = n, []
        self.index.n_groups, self.index.mark_bits = n_groups, int(n).bit_length()
        # Group g is members[starts[g]:starts[g + 1]].
        cdef uint32_t[::1] starts = np.zeros(n_groups + 1, np.uint32)
        cdef uint32_t[::1] members = np.empty(n + 1, np.uint32)
        cdef uint64_t[::1] grouped = np.empty(n + 1, np.uint64)
        cdef uint32_t* start
        with nogil:
            for k in range(n):
                starts[multiply_high(fingerprints[k], n_groups)] += 1
            for k in range(n_groups):
                starts[k + 1] += starts[k]
            for k in range(n):
                start = &starts[multiply_high(fingerprints[k], n_groups)]
                start[0] -= 1
                members[start[0]], grouped[start[0]] = <uint32_t> k, fingerprints[k]
        cdef uint16_t[::1] pilots = np.zeros(n_groups, np.uint16)
        cdef uint64_t[::1] slots
        cdef unsigned char[::1] taken
        cdef bint placed = False
        self.pilots, self.index.pilots = pilots, &pilots[0]
        self.index.n_slots = int(SLOTS_PER_TERM * n) + 1
        while not placed:
            self.slots = slots = zeros((self.index.n_slots,), np.uint64, reuse=False)
            self.index.slots, taken = &slots[0], np.zeros(self.index.n_slots, np.uint8)
            with nogil:
                placed = place_all(self.index, &starts[0], &members[0], &grouped[0], &taken[0])
            if not placed:  # by rare bad luck
                self.index.n_slots *= 2

    cdef bint has(self, uint64_t fingerprint) noexcept nogil:
        return mark_in(self.index, slot_of(self.index, fingerprint)[0], fingerprint) != 0


cdef bint place_all(
    Index index, const uint32_t* starts, uint32_t* members, uint64_t* grouped, unsigned char* taken
) noexcept nogil:
    cdef uint64_t group
    cdef uint32_t first, size
    cdef int large
    for large in range(1, -1, -1):
        for group in range(index.n_groups):
            first, size = starts[group], starts[group + 1] - starts[group]
            if (size >= LARGE_GROUP) == large:
                if not place(index, group, members + first, grouped + first, size, taken):
                    return False
    return True


cdef inline bint place(
    Index index, uint64_t group, uint32_t* members, uint64_t* own, Py_ssize_t size,
    unsigned char* taken,
) noexcept nogil:
    """Find a pilot for a group, and fill its slots. Of terms that are alike, one is kept."""
    cdef Py_ssize_t k, other, n = 0
    cdef uint64_t pilot, slot
    for k in range(size):
        other = 0
        while other < n and own[other] != own[k]:
            other += 1
        if other == n:
            own[n], own[k], members[n], members[k] = own[k], own[n], members[k], members[n]
            n += 1
    for pilot in range(<uint64_t> PILOTS):
        k = 0
        while k < n and not taken[slot_for(index, own[k], pilot)]:
            taken[slot_for(index, own[k], pilot)] = True
            k += 1
        if k == n:
            index.pilots[group] = <uint16_t> pilot
            for k in range(n):
                slot = slot_for(index, own[k], pilot)
                index.slots[slot] = own[k] << index.mark_bits | (members[k] + 1)
            return True
        for other in range(k):
            taken[slot_for(index, own[other], pilot)] = False
    return False


@cython.final
@cython.no_gc_clear
cdef class Tally:
    """Counts the known terms of one text at a time, for one thread."""

    def __cinit__(self, TermIndex term_index):
        # Clearing a count for every term would take longer than a short text does.
        try:
            self.memory = term_index.spare_counts.pop()
        except IndexError:
            self.memory = np.zeros(term_index.count + 1, np.uint32)
        cdef uint32_t[::1] counts = self.memory
        self.term_index, self.counts = term_index, &counts[0]

    def __dealloc__(self):
        free(self.found.data)
        if self.counts and not self.n_found and self.term_index.spare_counts is not None:
            self.term_index.spare_counts.append(self.memory)

    cdef int add(self, const uint64_t* fingerprints, Py_ssize_t n) except -1 nogil:
        """Take up to BLOCK terms."""
        memcpy(&self.waiting[self.n_waiting], fingerprints, n * sizeof(uint64_t))
        self.n_waiting += n
        return self.look_up() if self.n_waiting >= BLOCK else 0

    cdef int look_up(self) except -1 nogil:
        """Count the terms that are waiting. Each loop fetches what the next one reads."""
        cdef const uint64_t* slots[2 * BLOCK]
        cdef uint32_t marks[2 * BLOCK]
        cdef Index index = self.term_index.index
        cdef Py_ssize_t k, n = self.n_waiting, at = self.n_found
        reserve(&self.found, (at + n) * sizeof(uint32_t))
        cdef uint32_t* found = <uint32_t*> self.found.data
        cdef uint32_t* counts = self.counts
        cdef uint32_t mark, count
        cdef const double* idf = self.idf
        cdef const double* weights = self.weights
        cdef Py_ssize_t width = self.width
        for k in range(n):
            slots[k] = slot_of(index, self.waiting[k])
            prefetch(slots[k])
        for k in range(n):
            marks[k] = mark_in(index, slots[k][0], self.waiting[k])
            prefetch(counts + marks[k])
            if weights:
                prefetch(idf + marks[k] - 1)
                prefetch(weights + (<Py_ssize_t> marks[k] - 1) * width)
        counts[0] = 1  # so that an unknown term is never new
        for k in range(n):
            mark = marks[k]
            count = counts[mark]
            counts[mark], found[at] = count + 1, mark
            at += count == 0
        self.n_waiting, self.n_found = 0, at
        return 0

    cdef void drain(self, int32_t* columns, uint32_t* counts) noexcept nogil:
        """Write the `n_found` terms' numbers and counts, and begin again."""
        cdef const uint32_t* found = <uint32_t*> self.found.data
        cdef uint32_t* own = self.counts
        cdef uint32_t mark
        cdef Py_ssize_t k
        for k in range(self.n_found):
            mark = found[k]
            columns[k], counts[k], own[mark] = <int32_t> mark - 1, own[mark], 0
        self.n_found = 0
