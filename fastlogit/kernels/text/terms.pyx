# build: once
"""Lists of terms, held as one run of UTF-8 and the offset of each: sorting and reading them.

Term k is text[offsets[k]:offsets[k + 1]]. `numbers` and `chosen` pick terms, and `lengths` and
`out` have an entry for each term.
"""

from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from fastlogit.kernels.text.alphabet cimport (
    CHARACTERS, GIVEN_TERMS, WORDS, TokenKind, sequence_length,
)
from fastlogit.kernels.text.buffer cimport Buffer, reserve
from fastlogit.kernels.text.fingerprint cimport (
    QUOTE, SLACK, Seed, extended, low_bytes, of_token, quoted, word_at,
)
from fastlogit.kernels.text.term_table cimport PREFETCH_AHEAD, TermTable, offsets_of
from fastlogit.kernels.simd cimport leading_zeros, prefetch, trailing_zeros

import numpy as np

from fastlogit.runtime.memory import zeros

PADDING = SLACK  # bytes that must follow the last term

cdef enum:
    KEY_BYTES = 7
    FEW = 40  # items that an insertion sort is best for


cdef struct Item:
    uint64_t key  # KEY_BYTES of the term, the first highest; then how many are left, up to 8
    int64_t number


cdef struct Range:
    Py_ssize_t start, stop, depth  # the items share `depth` bytes, and their keys hold the next


cdef class Sorter:
    """Puts some of a term table's terms in the order of their code points, by radix sort."""

    cdef TermTable term_table
    cdef object memory
    cdef Item* items
    cdef Item* spare
    cdef Py_ssize_t count

    def __cinit__(self, TermTable term_table, const int64_t[::1] numbers):
        cdef Py_ssize_t k
        self.term_table, self.count = term_table, numbers.shape[0]
        self.memory = zeros((2, self.count, 2), np.int64, reuse=False)
        cdef int64_t[:, :, ::1] words = self.memory
        self.items, self.spare = <Item*> &words[0, 0, 0], <Item*> &words[1, 0, 0]
        with nogil:
            for k in range(self.count):
                self.items[k].number = numbers[k]
            self._load_keys(Range(0, self.count, 0))

    def numbers(self):
        return self.memory[0, :, 1].copy()

    def sort(self, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t depth, Py_ssize_t leave):
        """Sort a range of the items, at first (0, count, 0).

        Parts of at most `leave` items are not sorted but returned, as ranges for other calls.
        """
        cdef Buffer stack = Buffer(NULL, 0)
        cdef Py_ssize_t height = 1
        cdef Range part
        left = []
        try:
            reserve(&stack, sizeof(Range))
            (<Range*> stack.data)[0] = Range(start, stop, depth)
            with nogil:
                while height:
                    height -= 1
                    part = (<Range*> stack.data)[height]
                    if FEW < part.stop - part.start <= leave:
                        with gil:
                            left.append((part.start, part.stop, part.depth))
                    else:
                        reserve(&stack, (height + 256) * sizeof(Range))
                        height += self._divide(part, <Range*> stack.data + height)
        finally:
            free(stack.data)
        return left

    cdef Py_ssize_t _divide(self, Range part, Range* out) noexcept nogil:
        """Take one step in sorting a range; write the parts that need more, and count them."""
        cdef Item* items = self.items
        cdef Py_ssize_t k, first = part.start, parts = 0
        cdef uint64_t differences = 0
        cdef Py_ssize_t places[256]
        for k in range(part.start, part.stop):
            differences |= items[k].key ^ items[first].key
        if not differences:
            out[0] = Range(part.start, part.stop, part.depth + KEY_BYTES)
            if items[first].key & 0xff <= KEY_BYTES:
                return 0
            self._load_keys(out[0])
            return 1
        if part.stop - part.start <= FEW:
            insertion_sort(items + first, part.stop - first)
            for k in range(part.start + 1, part.stop + 1):
                if k == part.stop or items[k].key != items[first].key:
                    out[parts] = Range(first, k, part.depth)
                    parts, first = parts + (k - first > 1), k
            return parts
        cdef int shift = (63 - leading_zeros(differences)) & -8
        memset(places, 0, sizeof(places))
        for k in range(part.start, part.stop):
            places[items[k].key >> shift & 0xff] += 1
        for k in range(256):
            out[parts] = Range(first, first + places[k], part.depth)
            parts += places[k] > 1
            places[k], first = first, first + places[k]
        for k in range(part.start, part.stop):
            first = places[items[k].key >> shift & 0xff]
            places[items[k].key >> shift & 0xff] = first + 1
            self.spare[first] = items[k]
        memcpy(items + part.start, self.spare + part.start, (part.stop - part.start) * sizeof(Item))
        return parts

    cdef void _load_keys(self, Range part) noexcept nogil:
        cdef const int64_t* offsets = offsets_of(self.term_table)
        cdef const unsigned char* text = <unsigned char*> self.term_table.text.data + part.depth
        cdef Py_ssize_t k, start, left
        cdef Item* items = self.items
        for k in range(part.start, part.stop):  # finding them all first overlaps the cache misses
            start = offsets[items[k].number]
            items[k].key = start
            self.spare[k].number = offsets[items[k].number + 1] - start - part.depth
            prefetch(text + start)
        for k in range(part.start, part.stop):
            left = min(self.spare[k].number, 8)
            items[k].key = left | reversed_bytes(
                word_at(text + items[k].key) & low_bytes(min(left, KEY_BYTES))
            )


cdef inline uint64_t reversed_bytes(uint64_t x) noexcept nogil:
    x = (x & 0x00ff00ff00ff00ffULL) << 8 | (x >> 8) & 0x00ff00ff00ff00ffULL
    x = (x & 0x0000ffff0000ffffULL) << 16 | (x >> 16) & 0x0000ffff0000ffffULL
    return x << 32 | x >> 32


cdef inline void insertion_sort(Item* items, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t k, place
    cdef Item item
    for k in range(1, n):
        item, place = items[k], k
        while place and items[place - 1].key > item.key:
            items[place] = items[place - 1]
            place -= 1
        items[place] = item


def measure(TermTable term_table, const int64_t[::1] numbers, int64_t[::1] lengths):
    """Write the length of each of the given terms."""
    cdef const int64_t* offsets = offsets_of(term_table)
    cdef Py_ssize_t k
    with nogil:
        for k in range(numbers.shape[0]):
            lengths[k] = offsets[numbers[k] + 1] - offsets[numbers[k]]


def copy_out(
    TermTable term_table, const int64_t[::1] numbers, const int64_t[::1] offsets,
    unsigned char[::1] text, Py_ssize_t start, Py_ssize_t stop,
):
    """Copy terms numbers[start:stop] to their `offsets` in `text`."""
    cdef const int64_t* old = offsets_of(term_table)
    cdef Py_ssize_t k
    with nogil:
        for k in range(start, stop):
            prefetch(old + numbers[min(k + 2 * PREFETCH_AHEAD, stop - 1)])
            prefetch(term_table.text.data + old[numbers[min(k + PREFETCH_AHEAD, stop - 1)]])
            memcpy(
                &text[offsets[k]], term_table.text.data + old[numbers[k]],
                offsets[k + 1] - offsets[k]
            )


def fingerprint(
    const unsigned char[::1] text, const int64_t[::1] offsets, TokenKind kind, keys,
    uint64_t[::1] out, Py_ssize_t start, Py_ssize_t stop,
):
    """Write the fingerprints that terms start..stop would have in a text."""
    cdef Seed seed
    seed.a, seed.b, seed.c, seed.d = keys
    cdef Py_ssize_t k, n
    cdef const unsigned char* term
    with nogil:
        for k in range(start, stop):
            term, n = &text[offsets[k]], offsets[k + 1] - offsets[k]
            if kind == WORDS and n > 2 and term[0] == QUOTE:
                out[k] = of_term(term + 1, n - 2, CHARACTERS, quoted(seed))
            else:
                out[k] = of_term(term, n, kind, seed)


cdef inline uint64_t of_term(
    const unsigned char* term, Py_ssize_t n, TokenKind kind, Seed seed
) noexcept nogil:
    cdef Py_ssize_t length, at = 0
    cdef uint64_t own, whole = 0
    while True:
        if kind == WORDS:
            length = word_length(term + at, n - at)
        else:
            length = n if kind == GIVEN_TERMS else min(sequence_length(term[at]), n)
        own = of_token(term + at, length, seed)
        whole = extended(whole, own, seed) if at else own
        at += length + (kind == WORDS)
        if at >= n + (kind == WORDS):  # a given vocabulary's "a " is not "a"
            return whole


cdef inline Py_ssize_t word_length(const unsigned char* text, Py_ssize_t most) noexcept nogil:
    """The bytes before the first space."""
    cdef Py_ssize_t length = 0
    cdef uint64_t word, spaces
    while length < most:
        word = word_at(text + length) ^ 0x2020202020202020ULL
        spaces = (word - 0x0101010101010101ULL) & ~word & 0x8080808080808080ULL
        if spaces:
            return min(length + trailing_zeros(spaces) // 8, most)
        length += 8
    return most


def decode(const unsigned char[::1] text, const int64_t[::1] offsets, const int64_t[::1] chosen):
    """Some terms, as a list of strings."""
    cdef Py_ssize_t k
    return [
        PyUnicode_DecodeUTF8(
            <char*> &text[offsets[chosen[k]]], offsets[chosen[k] + 1] - offsets[chosen[k]],
            "surrogatepass",
        )
        for k in range(chosen.shape[0])
    ]
