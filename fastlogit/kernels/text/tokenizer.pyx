# build: once
"""From the UTF-8 of one text to its tokens: the words or characters that n-grams are made of."""

from libc.stdint cimport uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from fastlogit.kernels.simd cimport trailing_zeros
from fastlogit.kernels.text.alphabet cimport (
    CHARACTERS, CHARACTERS_IN_WORDS, ESCAPE, GIVEN_TERMS, WORDS, TokenKind, sequence_length,
)
from fastlogit.kernels.text.buffer cimport reserve
from fastlogit.kernels.text.fingerprint cimport SLACK, of_token, word_at

cdef enum:
    MAX_BYTES = 2_000_000_000  # so that a Span fits 32 bits
    EDGES = 16  # of words, which are found at once: 64 bytes of prose have up to twice as many


cdef class Tokenizer:
    """After `split`, token k is text[spans[k]] and has the fingerprint fingerprints[k]."""

    def __cinit__(self, Alphabet alphabet, seed, *_):
        self.alphabet = alphabet
        self.seed.a, self.seed.b, self.seed.c, self.seed.d = seed

    def __dealloc__(self):
        free(self.text.data)
        free(self.spans.data)
        free(self.fingerprints.data)

    def tokens(self, str text):
        cdef bytes utf8 = text.encode("utf-8", "surrogatepass")
        self.split(utf8, len(utf8))
        cdef Span* spans = <Span*> self.spans.data
        return [
            self.text.data[spans[k].start:spans[k].end].decode("utf-8", "surrogatepass")
            for k in range(self.count)
        ]

    cdef int split(self, const unsigned char* source, Py_ssize_t n) except -1 nogil:
        """GIVEN_TERMS come already cut, each followed by an ESCAPE."""
        cdef TokenKind kind = self.alphabet.kind
        cdef Py_ssize_t k, count
        cdef Seed seed = self.seed
        if kind == GIVEN_TERMS:
            reserve(&self.text, n + SLACK)
            memcpy(self.text.data, source, n)
        else:
            n = self.alphabet.spell(source, n, &self.text)
        if n > MAX_BYTES:
            raise ValueError("A text is longer than the limit of 2 GB.")
        cdef unsigned char* text = <unsigned char*> self.text.data
        memset(text + n, 0, SLACK)
        reserve(&self.spans, ((n // 2 if kind == WORDS else n) + SLACK) * sizeof(Span))
        cdef Span* spans = <Span*> self.spans.data
        if kind == WORDS:
            count = find_words(text, n, self.alphabet, spans)
        elif kind == CHARACTERS:
            count = find_characters(text, n, spans)
        elif kind == CHARACTERS_IN_WORDS:
            count = find_characters_in_words(text, n, spans)
        else:
            count = find_given_terms(text, n, spans)
        reserve(&self.fingerprints, count * sizeof(uint64_t))
        cdef uint64_t* fingerprints = <uint64_t*> self.fingerprints.data
        for k in range(count):
            fingerprints[k] = of_token(text + spans[k].start, spans[k].end - spans[k].start, seed)
        self.count = count
        return 0


cdef inline uint64_t nonzero_bytes(const unsigned char* text) noexcept nogil:
    """A bit for each of 64 bytes."""
    cdef uint64_t word, bits = 0, low = 0x7f7f7f7f7f7f7f7fULL
    cdef int k
    for k in range(8):
        word = word_at(text + 8 * k)
        word = (((word & low) + low) | word) & ~low
        bits |= (word * 0x0002040810204081ULL >> 56) << 8 * k  # collects the bytes' top bits
    return bits


cdef inline Py_ssize_t count_bits(uint64_t x) noexcept nogil:
    x -= x >> 1 & 0x5555555555555555ULL
    x = (x & 0x3333333333333333ULL) + (x >> 2 & 0x3333333333333333ULL)
    return ((x + (x >> 4)) & 0x0f0f0f0f0f0f0f0fULL) * 0x0101010101010101ULL >> 56


cdef Py_ssize_t find_words(
    const unsigned char* text, Py_ssize_t n, Alphabet alphabet, Span* spans
) except -1 nogil:
    """The runs of characters other than 0."""
    cdef bint lone_letters = alphabet.lone_letters
    cdef uint32_t* edges = <uint32_t*> spans
    cdef uint64_t inside, changes, before = 0, after = nonzero_bytes(text), wide = 0
    cdef Py_ssize_t first, k, found = 0, kept = 0
    cdef uint32_t start, end
    cdef uint32_t* out
    for first in range(0, n + 1, 64):
        inside = after
        after = nonzero_bytes(text + first + 64) if first + 64 < n else 0
        if not lone_letters:
            inside &= inside << 1 | before | inside >> 1 | after << 63  # drops runs of one byte
            for k in range(8):
                wide |= word_at(text + first + 8 * k)
        changes, before = inside ^ (inside << 1 | before), inside >> 63
        # Writing edges that are not there costs less than a loop whose end is unpredictable.
        out, found = edges + found, found + count_bits(changes)
        while changes:
            for k in range(EDGES):
                out[k] = <uint32_t> (first + trailing_zeros(changes | <uint64_t> 1 << 63))
                changes &= changes - 1
            out += EDGES
    if lone_letters or not wide & 0x8080808080808080ULL:  # or every character is one byte
        return found // 2
    for k in range(found // 2):
        start, end = edges[2 * k], edges[2 * k + 1]
        edges[2 * kept], edges[2 * kept + 1] = start, end
        kept += end - start > sequence_length(text[start]) or alphabet.stands_alone(text + start)
    return kept


cdef Py_ssize_t find_characters(unsigned char* text, Py_ssize_t n, Span* spans) noexcept nogil:
    """Every character, with two or more of whitespace as one space."""
    cdef Py_ssize_t at = 0, start, end, count = 0
    while at < n:
        start = at + (text[at] == ESCAPE)
        end = at = start + sequence_length(text[start])
        if text[at] == ESCAPE and start and text[start - 1] == ESCAPE:
            while text[at] == ESCAPE:
                at += 1 + sequence_length(text[at + 1])
            text[start], end = c' ', start + 1
        spans[count].start, spans[count].end = <uint32_t> start, <uint32_t> end
        count += 1
    return count


cdef Py_ssize_t find_characters_in_words(
    unsigned char* text, Py_ssize_t n, Span* spans
) noexcept nogil:
    """Every character, with exactly one space before, between and after the words."""
    cdef Py_ssize_t at = 0, count = 1
    cdef bint space, after_space = True
    text[n] = c' '
    spans[0].start, spans[0].end = <uint32_t> n, <uint32_t> (n + 1)
    while at <= n:
        space, spans[count].start = text[at] == c' ', <uint32_t> at
        at += sequence_length(text[at])
        spans[count].end = <uint32_t> at
        count += not (space & after_space)
        after_space = space
    return count


cdef Py_ssize_t find_given_terms(
    const unsigned char* text, Py_ssize_t n, Span* spans
) noexcept nogil:
    cdef Py_ssize_t at, start = 0, count = 0
    for at in range(n):
        if text[at] == ESCAPE:
            spans[count].start, spans[count].end = <uint32_t> start, <uint32_t> at
            start, count = at + 1, count + 1
    return count
