# build: once
"""The cells of a text file, printed and joined into rows; and the count of its lines."""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from fastlogit.kernels.io.decimals cimport Tables, fill_tables, write_number

cdef Tables tables
fill_tables(&tables)


def count_lines(const uint8_t[::1] block):
    """Its line feeds, several times as fast as `bytes.count`, and without the GIL."""
    cdef Py_ssize_t start, k, total = 0
    cdef uint8_t found  # so narrow that a vector counts 16 bytes at once
    with nogil:
        for start in range(0, block.shape[0], 240):
            found = 0
            for k in range(start, min(start + 240, block.shape[0])):
                found += block[k] == c"\n"
            total += found
    return total


def printed(const double[:] probabilities, bytes blank):
    """A list with Python's `repr` of each, and `blank` for NaN."""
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


def joined(list columns, Py_ssize_t n_rows):
    """Row after row. A column is a list of bytes, or the bytes that every row has there.

    `bytes.join` would keep 80 bytes for each cell, and take several times as long.
    """
    cdef Py_ssize_t row, size = 0
    cdef bytes cell, text
    for column in columns:
        for row in range(n_rows):
            size += len(cell_of(column, row))
    text = PyBytes_FromStringAndSize(NULL, size)
    cdef char* end = text
    for row in range(n_rows):
        for column in columns:
            cell = cell_of(column, row)
            memcpy(end, <char*>cell, len(cell))
            end += len(cell)
    return text


@cython.boundscheck(True)
cdef inline bytes cell_of(object column, Py_ssize_t row):
    return (<list>column)[row] if type(column) is list else column
