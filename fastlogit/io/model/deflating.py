"""Arrays in fewer bytes, with nothing lost. docs/files.md specifies the two forms."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

MOST_CODES = 2**16
SAMPLE = 1 << 16  # bytes, on which the strategies are tried
# Text repeats its phrases. Numbers seldom do, and a search for those only spoils their codes.
STRATEGIES = (zlib.Z_RLE, zlib.Z_DEFAULT_STRATEGY)


def as_codes(floats: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]] | None:
    """The distinct values and each entry's place among them, if they are few."""
    bits = floats.view(f"u{floats.itemsize}")  # so that -0.0 is kept
    rising = np.sort(bits, axis=None)
    table = rising[np.append(True, rising[1:] != rising[:-1])]
    if len(table) > min(MOST_CODES, bits.size // 2):
        return None
    codes = np.searchsorted(table, bits).astype(np.min_scalar_type(len(table) - 1))
    return table.view(floats.dtype), codes


def deflate(flat: NDArray[Any]) -> NDArray[np.uint8]:
    """A zlib stream of a little-endian vector."""
    content = flat.view(np.uint8).reshape(-1, _planes(flat.dtype)).T.tobytes()
    sample = content[max(len(content) - SAMPLE, 0) // 2 :][:SAMPLE]
    strategy = min(STRATEGIES, key=lambda each: len(_compress(sample, each)))
    return np.frombuffer(_compress(content, strategy), np.uint8)


def inflate(stream: NDArray[np.uint8], dtype: np.dtype[Any], size: int) -> NDArray[Any]:
    """The vector. Memory is taken only as the stream fills it, whatever `size` claims."""
    reader = zlib.decompressobj()
    try:
        content = reader.decompress(stream.tobytes(), size * dtype.itemsize + 1)
    except zlib.error:
        raise ValueError from None
    if len(content) != size * dtype.itemsize or not reader.eof:
        raise ValueError
    planes = np.frombuffer(content, np.uint8).reshape(_planes(dtype), -1)
    return planes.T.copy().ravel().view(dtype)


def _planes(dtype: np.dtype[Any]) -> int:
    """Numbers give all their first bytes, then all their second, as each place has its own odds."""
    return {"S": 1, "U": 4}.get(dtype.kind, dtype.itemsize)


def _compress(content: bytes, strategy: int) -> bytes:
    writer = zlib.compressobj(strategy=strategy)
    return writer.compress(content) + writer.flush()
