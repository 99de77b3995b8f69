from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.runtime.types import Floats, Indices

class Frequency(IntEnum):
    COUNT = 0
    PRESENCE = 1
    LOGARITHM = 2

def renumber(
    ends: Indices,
    columns: NDArray[np.int32],
    counts: NDArray[Any],
    start: int,
    numbers: NDArray[np.int32],
) -> None: ...
def prune(
    ends: Indices,
    columns: NDArray[np.int32],
    counts: NDArray[Any],
    start: int,
    kept: NDArray[np.uint8],
) -> None: ...
def weigh(
    ends: Indices,
    columns: NDArray[np.int32],
    values: NDArray[Any],
    start: int,
    kind: Frequency,
    idf: Floats | None,
    norm: int,
    boundary: int,
) -> None: ...
