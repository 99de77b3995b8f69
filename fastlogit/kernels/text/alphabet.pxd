from libc.stdint cimport uint32_t, uint64_t

from fastlogit.kernels.text.buffer cimport Buffer

cpdef enum TokenKind:
    WORDS
    CHARACTERS
    CHARACTERS_IN_WORDS
    GIVEN_TERMS

cpdef enum Role:
    GAP
    LETTER
    UNSPACED  # a letter that is a token by itself
    EMOJI
    MARK
    JOINER  # this and the rest are parts of emoji
    FLAG
    TONE
    TAG
    KEYCAP

cdef enum:
    ESCAPE = 0xff  # never part of UTF-8


cdef class Alphabet:
    cdef readonly TokenKind kind
    cdef bint lowercase, lone_letters
    cdef object rewrite, rewrite_whole
    cdef uint64_t* entries

    cdef Py_ssize_t spell(
        self, const unsigned char* source, Py_ssize_t n, Buffer* text
    ) except -1 nogil
    cdef bint stands_alone(self, const unsigned char* character) except -1 nogil
    cdef Py_ssize_t _spell(
        self, const unsigned char* source, Py_ssize_t n, Buffer* text, bint rewritten
    ) except -1 nogil
    cdef Py_ssize_t _spell_whole(
        self, const unsigned char* source, Py_ssize_t n, Buffer* text
    ) except -1
    cdef Py_ssize_t _spell_long(self, uint32_t code, Buffer* text, Py_ssize_t at) except -1
    cdef bytes _spelling(self, uint32_t code)
    cdef uint64_t _entry(self, uint32_t code) except 0
    cdef int _learn(self, uint32_t code) except -1


cdef inline Py_ssize_t sequence_length(unsigned char lead) noexcept nogil:
    """The bytes in the UTF-8 character that starts with `lead`."""
    return 1 + (lead >= 0xc0) + (lead >= 0xe0) + (lead >= 0xf0)
