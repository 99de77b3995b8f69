"""Texts that stay in Arrow's buffers, where the kernels read them."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.runtime.types import Indices


@dataclass(slots=True)
class ArrowTexts:
    """Text k is the valid UTF-8 in utf8[offsets[k]:offsets[k + 1]]."""

    utf8: NDArray[np.uint8]
    offsets: Indices

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, rows: slice) -> "ArrowTexts":
        start, stop, _ = rows.indices(len(self))
        return ArrowTexts(self.utf8, self.offsets[start : stop + 1])

    def __iter__(self) -> Iterator[str]:
        utf8 = self.utf8.data
        return (str(utf8[start:stop], "utf-8") for start, stop in pairwise(self.offsets.tolist()))


def arrow_texts(column: Any) -> ArrowTexts | None:
    """A column of pyarrow, Polars or pandas, if it holds Arrow strings and none is at fault."""
    library = type(column).__module__.partition(".")[0]
    if library == "polars" and str(getattr(column, "dtype", "")) == "String":
        column = column.to_arrow() if find_spec("pyarrow") else column
    elif (
        library == "pandas" and getattr(getattr(column, "dtype", None), "storage", "") == "pyarrow"
    ):
        column = getattr(column, "array", column).__arrow_array__()
    pa = sys.modules.get("pyarrow")
    if pa is None or not isinstance(column, pa.Array | pa.ChunkedArray):
        return None
    kinds = pa.string(), pa.large_string(), pa.string_view()
    if column.type not in kinds or column.null_count or not len(column):
        return None
    if isinstance(column, pa.ChunkedArray):  # joined, they may be too long for 32-bit offsets
        single = column.num_chunks == 1
        column = column.chunk(0) if single else column.cast(pa.large_string()).combine_chunks()
    try:
        column.validate(full=True)  # the kernels trust the offsets and the UTF-8
    except (pa.ArrowInvalid, pa.ArrowIndexError):
        return None
    if column.type == pa.string_view():
        column = column.cast(pa.large_string())
    _, offsets, utf8 = column.buffers()
    index = np.dtype(np.int32 if column.type == pa.string() else np.int64)
    offsets = np.frombuffer(offsets, index, len(column) + 1, column.offset * index.itemsize)
    return ArrowTexts(np.frombuffer(utf8 or b"", np.uint8), offsets.astype(np.int64))
