"""The container of a model file: a ZIP of one JSON document and .npy arrays, all stored."""

import io
import json
import math
import os
import re
import struct
import sys
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from fastlogit.exceptions import ModelFileError
from fastlogit.io.streams import FilePath, open_output
from fastlogit.runtime.memory import zeros

DOCUMENT = "model.json"
PLAIN_DTYPE = r"[<|][biufSUMm][1-9]\d{0,8}(?:\[\d{0,9}[A-Za-z]{1,2}\])?"
_NPY_MAGIC = b"\x93NUMPY\x01\x00"
# NumPy's own reader evaluates the header as a literal, and allocates whatever it declares.
_NPY_HEADER = re.compile(
    rf"\{{'descr': '({PLAIN_DTYPE})', 'fortran_order': (True|False), "
    r"'shape': \(([\d, ]*)\), \} *\n"
)
_PIECE = 1 << 16  # bytes copied at a time, so that the checksum finds them in the cache
_ZIP_FAULTS = (zipfile.BadZipFile, EOFError, RuntimeError, struct.error, OverflowError, ValueError)


def member_name(number: int) -> str:
    return f"arrays/{number}.npy"


def write_archive(path: FilePath, document: Any, arrays: Sequence[NDArray[Any]]) -> None:
    with open_output(path, compress=False) as file:
        # zipfile goes back to finish each header if it can, which a device only pretends to allow.
        seekable = path != "-" and os.path.isfile(str(file.name))
        sink = file if seekable else SimpleNamespace(write=file.write, flush=file.flush)
        _write_members(sink, document, arrays)


def archive_size(document: Any, arrays: Sequence[NDArray[Any]]) -> int:
    """The bytes that go to a pipe, which are a few more than go to a file."""
    sizes = []

    def count(piece: Any) -> int:
        sizes.append(len(piece))
        return len(piece)

    _write_members(SimpleNamespace(write=count, flush=lambda: None), document, arrays)
    return sum(sizes)


def _write_members(sink: Any, document: Any, arrays: Sequence[NDArray[Any]]) -> None:
    text = json.dumps(document, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    with zipfile.ZipFile(sink, "w") as archive:
        archive.writestr(_entry(DOCUMENT), text.encode("utf-8", "surrogatepass"))
        for number, array in enumerate(arrays):
            entry = _entry(member_name(number))
            entry.file_size = array.nbytes  # tells zipfile whether it needs 64-bit sizes
            with archive.open(entry, "w") as member:
                _write_array(member, array)


def _entry(name: str) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)  # with a fixed date, so one model always gives the same bytes
    entry.external_attr = 0o644 << 16
    return entry


def is_fortran(array: NDArray[Any]) -> bool:
    return array.flags.f_contiguous and not array.flags.c_contiguous


def _write_array(member: Any, array: NDArray[Any]) -> None:
    array = array.astype(array.dtype.newbyteorder("<"), copy=False)
    fortran = is_fortran(array)
    header = (
        f"{{'descr': '{array.dtype.str}', 'fortran_order': {fortran}, 'shape': {array.shape}, }}"
    )
    header += " " * (-(len(_NPY_MAGIC) + 2 + len(header) + 1) % 64) + "\n"
    member.write(_NPY_MAGIC + len(header).to_bytes(2, "little") + header.encode())
    content = array.ravel("F" if fortran else "C").view(np.uint8).data
    for start in range(0, len(content), 16 * _PIECE):
        member.write(content[start : start + 16 * _PIECE])


def as_native(flat: NDArray[Any], shape: Sequence[int], order: Any) -> NDArray[Any]:
    """A little-endian vector from a file as an array, unless NumPy could not use its values."""
    dtype = flat.dtype
    if (dtype.kind == "b" and flat.view(np.uint8).max(initial=0) > 1) or (
        dtype.kind == "U" and flat.view("<u4").max(initial=0) > sys.maxunicode
    ):
        raise ValueError(f"it holds values that {dtype} cannot")
    return flat.reshape(shape, order=order).astype(dtype.newbyteorder("="), copy=False)


class Archive:
    """Gives each member at most once, and never more bytes in all than the file holds."""

    def __init__(self, file: BinaryIO) -> None:
        start = file.read(4)
        if start != b"PK\x03\x04":
            raise ModelFileError("it is not a model file" if start else "it is empty")
        if not file.seekable():
            file = io.BytesIO(start + file.read())
        self.size = file.seek(0, os.SEEK_END)
        try:
            self._zip = zipfile.ZipFile(file)
        except (*_ZIP_FAULTS, OSError):
            raise ModelFileError("it is cut short, or its table of contents is damaged") from None
        self._unread = {entry.filename: entry for entry in self._zip.infolist()}
        if DOCUMENT not in self._unread:
            raise ModelFileError(f"it is a ZIP archive without a {DOCUMENT}")
        if any(entry.compress_type != zipfile.ZIP_STORED for entry in self._unread.values()):
            raise ModelFileError("its members are compressed, which a model file's never are")
        if sum(max(e.file_size, e.compress_size) for e in self._unread.values()) > self.size:
            raise ModelFileError("it declares more bytes than it holds")

    def document(self) -> Any:
        with self._open(DOCUMENT) as (member, _):
            return json.loads(member.read().decode("utf-8", "surrogatepass"))

    def array(self, name: str) -> NDArray[Any]:
        with self._open(name) as (member, size):
            magic = member.read(len(_NPY_MAGIC))
            length = int.from_bytes(member.read(2), "little")
            header = _NPY_HEADER.fullmatch(member.read(length).decode("latin-1"))
            if magic != _NPY_MAGIC or not header:
                raise ValueError("it is not an array of plain values")
            dtype, shape = np.dtype(header[1]), tuple(map(int, re.findall(r"\d+", header[3])))
            size -= len(_NPY_MAGIC) + 2 + length
            if math.prod(shape) * dtype.itemsize != size:
                raise ValueError(f"its {size} bytes do not fill the shape {shape}")
            content = zeros((size,), np.uint8)
            view = content.data
            for start in range(0, size, _PIECE):
                view[start : start + _PIECE] = member.read(_PIECE)
            return as_native(content.view(dtype), shape, "F" if header[2] == "True" else "C")

    @contextmanager
    def _open(self, name: str) -> Iterator[tuple[Any, int]]:
        entry = self._unread.pop(name, None)
        if entry is None:
            raise ModelFileError(f"its member {name[:40]!r} is missing, or is used twice")
        try:
            if not 0 <= entry.header_offset < self.size:
                raise ValueError("it lies outside the file")
            with self._zip.open(entry) as member:
                yield member, entry.file_size
        except (*_ZIP_FAULTS, TypeError) as error:
            raise ModelFileError(f"its member {name[:40]!r} is damaged ({error!s:.200})") from None
