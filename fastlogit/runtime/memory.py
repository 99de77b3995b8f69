"""Work arrays on huge pages.

A fresh 4 KB page costs a fault, several microseconds in a virtual machine, and a fit that lasts
tens of milliseconds touches thousands. NumPy asks for huge pages only from 4 MB up.
"""

import contextlib
import math
import mmap
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

HUGE_PAGE = 2 << 20
SMALLEST = 300_000  # bytes; below this, clearing a huge page costs more than the faults it saves


def zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    count = math.prod(shape)
    if count * 8 < SMALLEST or not hasattr(mmap, "MADV_HUGEPAGE"):
        return np.zeros(shape, dtype)
    # A whole number of huge pages is mapped at a huge page's boundary.
    size = -(-count * np.dtype(dtype).itemsize // HUGE_PAGE) * HUGE_PAGE
    try:
        pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    except (OSError, OverflowError):
        raise MemoryError(f"Unable to allocate {size / 1e9:.1f} GB for a work array.") from None
    with contextlib.suppress(OSError):  # a kernel built without huge pages
        pages.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(pages, dtype, count).reshape(shape)
