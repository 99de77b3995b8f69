"""Arrays that are written once from start to end: in memory within a budget, and then on disk.

The files have no names, so the system removes them however the process ends.
"""

import contextlib
import errno
import mmap
import os
import sys
import tempfile
import weakref
from collections.abc import Iterator
from numbers import Real
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastlogit.runtime.limits import memory_limit
from fastlogit.runtime.memory import HUGE_PAGE, map_pages

Folder = str | os.PathLike[str] | None
BUDGET_SHARE = 0.3  # of the process's memory; the fit needs some too
PIECE = 8 << 20  # bytes that are converted or written at once


class Spool:
    """The budget that some shelves share, and the folder that they move to when it is spent."""

    def __init__(self, memory: float | None, folder: Folder) -> None:
        if memory is not None and not (isinstance(memory, Real) and memory >= 0):
            raise ValueError(f"memory must be a number of bytes, not {memory!r}.")
        if folder is not None and not os.path.isdir(folder):
            raise ValueError(f"The spool's folder, {os.fspath(folder)!r}, does not exist.")
        self.budget = BUDGET_SHARE * memory_limit() if memory is None else memory
        self.folder = folder
        self.on_disk = False
        self._shelves: weakref.WeakSet[Shelf] = weakref.WeakSet()

    @classmethod
    def beside(cls, other: "Spool | None", share: float = 1) -> "Spool":
        """For a copy of rows that `other` holds. Without one, they and the copy stay in memory."""
        return cls(other.budget * share, other.folder) if other else cls(np.inf, None)

    def shelf(self, dtype: DTypeLike) -> "Shelf":
        shelf = Shelf(self, np.dtype(dtype))
        self._shelves.add(shelf)
        return shelf

    def admit(self, size: int) -> None:
        """Move to disk if `size` more bytes would not fit."""
        if not self.on_disk and size + sum(each.size for each in self._shelves) > self.budget:
            self.move_to_disk()

    def move_to_disk(self) -> None:
        self.on_disk = True
        for shelf in self._shelves:
            shelf.move_to_disk()

    def close(self) -> None:
        """Free what was written. Arrays that were finished keep theirs until they are dropped."""
        for shelf in self._shelves:
            shelf.close()

    @property
    def place(self) -> str:
        if self.folder is not None:
            return os.fspath(self.folder)
        # Many systems keep /tmp in memory, and /var/tmp for large files.
        usual = "TMPDIR" in os.environ or not os.access("/var/tmp", os.W_OK)
        return tempfile.gettempdir() if usual else "/var/tmp"


class Shelf:
    def __init__(self, spool: Spool, dtype: np.dtype[Any]) -> None:
        self._spool, self.dtype = spool, dtype
        self.size = 0  # in bytes
        self._pages: mmap.mmap | None = None
        self._file: IO[bytes] | None = None

    def __len__(self) -> int:
        return self.size // self.dtype.itemsize

    def append(self, array: NDArray[Any]) -> None:
        size = array.size * self.dtype.itemsize
        self._spool.admit(size)
        if size and not self._spool.on_disk:
            try:
                self._grow(self.size + size)
            except (MemoryError, OSError):  # the budget was more than is left
                self._spool.move_to_disk()
        if self._spool.on_disk:
            rows = max(len(array) * PIECE // (size + 1), 1)
            for first in range(0, len(array), rows):
                self._write(np.ascontiguousarray(array[first : first + rows], self.dtype))
        elif self._pages is not None:
            room = np.frombuffer(self._pages, self.dtype, array.size, self.size)
            room.reshape(array.shape)[...] = array
        self.size += size

    def append_bytes(self, data: bytes) -> None:
        self.append(np.frombuffer(data, self.dtype))

    def finish(self) -> NDArray[Any]:
        """All that was appended, flat. From disk, it is mapped, and takes no memory of its own."""
        if not self.size:
            return np.zeros(0, self.dtype)
        if self._file is not None:
            with self._disk_errors():
                self._file.flush()
                self._pages = mmap.mmap(self._file.fileno(), self.size, access=mmap.ACCESS_READ)
        assert self._pages is not None
        array = np.frombuffer(self._pages, self.dtype, len(self))
        self.close()
        return array

    def read(self, start: int, stop: int) -> bytes:
        """A copy of some bytes, once all are appended. Unlike a map, it leaves none in memory."""
        if self._file is None:
            return self._pages[start:stop] if self._pages is not None else b""
        with self._disk_errors():
            self._file.seek(start)
            return self._file.read(stop - start)

    def move_to_disk(self) -> None:
        if self._pages is not None:
            self._write(memoryview(self._pages)[: self.size])
            self._pages = None

    def close(self) -> None:
        if self._file is not None:
            with contextlib.suppress(OSError):  # it would write what a full disk has refused
                self._file.close()
        self._pages = self._file = None
        self.size = 0

    def _grow(self, size: int) -> None:
        old = self._pages
        if old is not None and size <= len(old):
            return
        size = -(-(size + size // 4) // HUGE_PAGE) * HUGE_PAGE
        if old is not None and sys.platform == "linux":  # which moves pages without a copy
            with contextlib.suppress(BufferError):  # a profiler can keep a view of them alive
                old.resize(size)
                return
        self._pages = map_pages(size)
        if old is not None:
            self._pages[: self.size] = memoryview(old)[: self.size]

    def _write(self, data: Any) -> None:
        with self._disk_errors():
            if self._file is None:
                self._file = tempfile.TemporaryFile(prefix="fastlogit-", dir=self._spool.place)  # noqa: SIM115
            self._file.write(data)

    @contextlib.contextmanager
    def _disk_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno == errno.ENOMEM:
                raise MemoryError(
                    f"The rows on disk take over {self.size / 1e6:,.0f} MB, which this process may "
                    "not map. Raise `ulimit -v`, or limit its memory with `ulimit -d` instead."
                ) from None
            raise OSError(
                error.errno,
                f"Could not spool the rows to {self._spool.place} ({error.strerror}). Free some "
                "space there, or choose another folder.",
            ) from None
