# build: once
"""The outermost objects in JSON that is known to be valid, each ready to take more keys."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.string cimport memchr, memset


cdef inline const char* string_end(const char* start, const char* end) noexcept:
    """The first quote from `start` on that follows an even number of backslashes, or `end`."""
    cdef const char* quote = start
    cdef const char* run
    while quote < end:
        quote = <const char*>memchr(quote, c'"', end - quote)
        if quote == NULL:
            break
        run = quote
        while run > start and (run - 1)[0] == c"\\":
            run -= 1
        if (quote - run) % 2 == 0:
            return quote
        quote += 1
    return end


def opened(bytes block, set keys):
    """Each object without its closing brace, and the positions of those that need a closer look.

    These have no key, or span lines, or have one of `keys` or a key that is spelt with an escape.
    """
    cdef const char* p = block
    cdef const char* end = p + len(block)
    cdef const char* start = p
    cdef const char* name = p  # the latest string, which is a key if a colon follows
    cdef Py_ssize_t depth = 0, length = 0
    cdef bint empty = True, unusual = False
    cdef char[256] initials
    cdef list heads = [], doubtful = []
    memset(initials, 0, 256)
    for key in keys:
        initials[key[0]] = 1
    while p < end:
        if p[0] == c'"':
            name = p + 1
            p = string_end(name, end)
            length = p - name
        elif p[0] == c":" and depth == 1:
            empty = False
            unusual |= memchr(name, c"\\", length) != NULL
            if length and initials[<unsigned char>name[0]]:
                unusual |= name[:length] in keys
        elif p[0] == c"\n":
            unusual = True
        elif p[0] == c"{":
            if depth == 0:
                start, empty, unusual = p, True, False
            depth += 1
        elif p[0] == c"}":
            depth -= 1
            if depth == 0:
                if empty or unusual:
                    doubtful.append(len(heads))
                heads.append(PyBytes_FromStringAndSize(start, p - start))
        p += 1
    return heads, doubtful
