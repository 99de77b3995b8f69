"""Strings of UTF-8 as a file holds them, which is shortest if they are in order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.io.model.state import State
from fastlogit.kernels.io import front_coding
from fastlogit.runtime.limits import require_memory
from fastlogit.runtime.types import Indices


def front_coded(text: NDArray[np.uint8], offsets: Indices) -> dict[str, Any]:
    """The state of the strings text[offsets[k]:offsets[k + 1]]."""
    shared = np.empty(len(offsets) - 1, np.uint8)
    tails = np.empty(offsets[-1] + len(shared), np.uint8)
    return {"shared": shared, "tails": tails[: front_coding.encode(text, offsets, shared, tails)]}


def text_and_lengths(state: State) -> tuple[NDArray[np.uint8], NDArray[Any]]:
    """The strings' bytes, and how many each has."""
    if "shared" not in state:  # format 1
        return state.array("utf8", np.uint8, (None,)), state.array("lengths", None, (None,))
    tails = state.array("tails", np.uint8, (None,))
    ends = np.flatnonzero(tails == front_coding.END)
    shared = state.array("shared", np.uint8, ends.shape)
    lengths = np.diff(ends, prepend=-1) - 1 + shared
    state.require((shared <= np.append(0, lengths[:-1])).all(), "shared", "within each string")
    require_memory(size := int(lengths.sum()))
    front_coding.decode(shared, tails, text := np.empty(size, np.uint8))
    return text, lengths.astype(np.uint32)
