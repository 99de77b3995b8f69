from libc.stdint cimport uint32_t

from fastlogit.kernels.text.alphabet cimport Alphabet
from fastlogit.kernels.text.buffer cimport Buffer
from fastlogit.kernels.text.fingerprint cimport Seed


cdef struct Span:
    uint32_t start, end


cdef class Tokenizer:
    cdef Alphabet alphabet
    cdef Seed seed
    cdef Buffer text, spans, fingerprints
    cdef Py_ssize_t count

    cdef int split(self, const unsigned char* source, Py_ssize_t n) except -1 nogil
