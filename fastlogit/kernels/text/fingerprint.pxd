"""64-bit fingerprints of tokens (words or characters) and of their n-grams.

Hashed models depend on every bit of these, so they can never change. docs/text.md defines them.
"""

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from fastlogit.kernels.simd cimport multiply_high

cdef enum:
    SLACK = 80  # a text's buffer is readable this far past its end
    QUOTE = 0x22  # around a run of characters among words, all of which it sorts before


cdef struct Seed:
    uint64_t a, b, c, d


cdef inline Seed quoted(Seed seed) noexcept nogil:
    """The seed for runs of characters among words, which must differ from words spelt alike."""
    return Seed(seed.b, seed.c, seed.d, seed.a)


cdef inline uint64_t word_at(const unsigned char* text) noexcept nogil:
    """Eight bytes, the first lowest: every supported platform is little-endian."""
    cdef uint64_t word
    memcpy(&word, text, 8)
    return word


cdef inline uint64_t low_bytes(Py_ssize_t n) noexcept nogil:
    """A mask of the first n bytes of a word, for n from -8 to 16."""
    cdef const unsigned char* ones_then_zeros = (
        b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff"
        b"\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
    )
    return word_at(ones_then_zeros + 16 - n)


cdef inline uint64_t mix(uint64_t x, uint64_t y) noexcept nogil:
    return (x * y) ^ multiply_high(x, y)


cdef inline uint64_t of_token(const unsigned char* text, Py_ssize_t n, Seed seed) noexcept nogil:
    cdef uint64_t state = seed.b + n * seed.c
    while n > 16:
        state = seed.b + mix(word_at(text) ^ seed.a, word_at(text + 8) ^ state)
        text, n = text + 16, n - 16
    return mix(
        (word_at(text) & low_bytes(n)) ^ seed.a, (word_at(text + 8) & low_bytes(n - 8)) ^ state
    )


cdef inline uint64_t extended(uint64_t ngram, uint64_t token, Seed seed) noexcept nogil:
    """The fingerprint of an n-gram with one more token after it."""
    return mix(ngram ^ seed.c, token ^ seed.d)
