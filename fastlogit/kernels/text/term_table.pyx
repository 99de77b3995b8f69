# build: once
"""A hash table from the fingerprints of terms to their numbers."""

from libc.stdlib cimport free
from libc.string cimport memcpy

from fastlogit.kernels.text.buffer cimport reserve
from fastlogit.kernels.text.fingerprint cimport SLACK

import numpy as np

from fastlogit.runtime.limits import require_memory
from fastlogit.runtime.memory import zeros

cdef enum:
    MAX_TERMS = 0x7ffffffe  # a slot's mark is an int32
    # Up to this many terms the table is kept emptier, which saves probes.
    FEW_TERMS = 32_768


cdef class TermTable:
    """Numbers terms as they are entered, and keeps their text and their number of documents."""

    def __cinit__(self):
        reserve(&self.offsets, sizeof(int64_t))
        offsets_of(self)[0] = 0
        self.resize(1)

    def __dealloc__(self):
        free(self.text.data)
        free(self.offsets.data)

    @property
    def nbytes(self):
        return self.memory.nbytes + self.text.size + self.offsets.size

    cdef int resize(self, Py_ssize_t count) except -1:
        if count > MAX_TERMS:
            raise ValueError("There are over 2 billion terms. Hash them, with n_features.")
        cdef int bits = int((4 if count < FEW_TERMS else 2) * count - 1).bit_length()
        old_memory = self.memory
        cdef Slots old = self.table
        cdef size_t place, old_size = 0 if old_memory is None else old.mask + 1
        cdef size_t size = <size_t> 1 << bits
        require_memory(size * sizeof(Slot))
        self.memory = zeros((2 * size,), np.uint64, reuse=False)
        cdef uint64_t[::1] words = self.memory
        self.table = Slots(<Slot*> &words[0], size - 1, 64 - bits)
        self.room = min(size // (4 if size < 4 * FEW_TERMS else 2), <size_t> MAX_TERMS)
        with nogil:
            for place in range(old_size):
                if old.slots[place].mark:
                    find(self.table, old.slots[place].fingerprint)[0] = old.slots[place]
        return 0

    cdef char* enter(self, Slot* slot, uint64_t fingerprint, Py_ssize_t length) except NULL nogil:
        """Fill an empty slot, and return where the term's text goes. SLACK bytes may follow it."""
        cdef int64_t start = offsets_of(self)[self.count]
        reserve(&self.text, start + length + SLACK)
        reserve(&self.offsets, (self.count + 2) * sizeof(int64_t))
        self.count += 1
        offsets_of(self)[self.count] = start + length
        slot.fingerprint, slot.mark = fingerprint, <int32_t> self.count
        return self.text.data + start

    def absorb(self, TermTable other, uint32_t least=0):
        """Add the terms that `other` has in at least `least` documents.

        Returns the number that each of its terms has here or -1, (other.count,). It is used up.
        """
        cdef Py_ssize_t k, n = other.count
        cdef const int64_t* offsets = offsets_of(other)
        cdef Slot* slot
        cdef uint64_t[::1] fingerprints = np.empty(n, np.uint64)
        numbers = other.documents(fingerprints).view(np.int32)
        other.drop_table()
        # Each term comes only once, so a fuller table costs less than a larger one.
        self.room = min((self.table.mask + 1) // 4 * 3, <size_t> MAX_TERMS)
        cdef int32_t[::1] out = numbers
        with nogil:
            for k in range(n):
                prefetch_slot(self.table, fingerprints[min(k + PREFETCH_AHEAD, n - 1)])
                if <uint32_t> out[k] < least:
                    out[k] = -1
                    continue
                expect(self, 1)
                slot = find(self.table, fingerprints[k])
                if not slot.mark:
                    memcpy(
                        self.enter(slot, fingerprints[k], offsets[k + 1] - offsets[k]),
                        other.text.data + offsets[k], offsets[k + 1] - offsets[k],
                    )
                slot.documents += <uint32_t> out[k]
                out[k] = slot.mark - 1
        return numbers

    def documents(self, uint64_t[::1] fingerprints=None):
        """Each term's number of documents, (count,). It fills `fingerprints`, (count,), too."""
        counts = np.zeros(self.count + 1, np.uint32)
        cdef uint32_t[::1] by_mark = counts
        cdef const Slot* slots = self.table.slots
        cdef uint64_t unused
        cdef bint wanted = fingerprints is not None and self.count > 0
        cdef uint64_t* out = &fingerprints[0] if wanted else NULL
        cdef uint64_t* target
        cdef size_t place
        with nogil:
            for place in range(self.table.mask + 1):
                by_mark[slots[place].mark] = slots[place].documents
                if out:
                    target = out + slots[place].mark - 1 if slots[place].mark else &unused
                    target[0] = slots[place].fingerprint
        return counts[1:]

    def drop_table(self):
        """Keep only the terms' text. Nothing can be entered or looked up after this."""
        self.memory = None
        self.table.slots = NULL
