from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.rows.matrix import Matrix
from fastlogit.runtime.types import Indices

def dense_columns(
    matrix: Matrix, chosen: Indices, out: NDArray[Any], start: int, stop: int
) -> None: ...
def sparse_columns(
    matrix: Matrix,
    places: NDArray[np.int32],
    indices: NDArray[Any],
    data: NDArray[Any],
    lengths: NDArray[np.int32],
    at: int,
    start: int,
    stop: int,
) -> int: ...
def transposed_columns(
    matrix: Matrix, chosen: Indices, out: NDArray[np.float64], start: int, stop: int
) -> None: ...
