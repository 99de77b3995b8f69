# build: once
"""Floats as the cells of a text file, in the digits of Python's `repr`."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from fastlogit.kernels.io.decimals cimport Tables, fill_tables, write_number

cdef Tables tables
fill_tables(&tables)


def printed(const double[:] probabilities, bytes blank):
    """A list with the text of each, and `blank` for NaN."""
    cdef uint8_t[64] text
    cdef uint8_t* end
    cdef Py_ssize_t i
    cdef list cells = [blank] * probabilities.shape[0]
    for i in range(probabilities.shape[0]):
        if probabilities[i] == probabilities[i]:
            end = write_number(&tables, text, probabilities[i])
            if end == text + 1:  # a reader would take 0 and 1 for integers
                memcpy(end, b".0", 2)
                end += 2
            cells[i] = PyBytes_FromStringAndSize(<char*>text, end - text)
    return cells
