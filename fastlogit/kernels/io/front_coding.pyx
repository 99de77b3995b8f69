# build: once
"""Front coding: sorted strings, each without the start that it shares with the one before.

String k is text[offsets[k]:offsets[k + 1]], and it shares shared[k] bytes. `tails` has the rest of
each, followed by END.
"""

from libc.stdint cimport int64_t, uint8_t

cdef enum:
    ENDING = 0xff  # which UTF-8 never has
    MOST_SHARED = 255

END = ENDING


def encode(
    const uint8_t[::1] text, const int64_t[::1] offsets, uint8_t[::1] shared, uint8_t[::1] tails
):
    """Fill `shared` and `tails`, and return the length of the second."""
    cdef Py_ssize_t k, j, same, most, before = 0, at = 0
    with nogil:
        for k in range(shared.shape[0]):
            most = min(offsets[k] - before, offsets[k + 1] - offsets[k], <Py_ssize_t> MOST_SHARED)
            same = 0
            while same < most and text[before + same] == text[offsets[k] + same]:
                same += 1
            for j in range(offsets[k] + same, offsets[k + 1]):
                tails[at] = text[j]
                at += 1
            shared[k], tails[at], before = <uint8_t> same, ENDING, offsets[k]
            at += 1
    return at


def decode(const uint8_t[::1] shared, const uint8_t[::1] tails, uint8_t[::1] text):
    """Fill `text`. No string may share more than the one before it has."""
    cdef Py_ssize_t k, j, before = 0, read = 0, at = 0
    with nogil:
        for k in range(shared.shape[0]):
            for j in range(shared[k]):
                text[at + j] = text[before + j]
            before, at = at, at + shared[k]
            while tails[read] != ENDING:
                text[at] = tails[read]
                at, read = at + 1, read + 1
            read += 1
