from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.rows.matrix import Matrix
from fastlogit.runtime.types import Floats, Indices

def copy_rows(
    matrix: Matrix, places: NDArray[np.int32], values: NDArray[Any]
) -> tuple[NDArray[np.int32], NDArray[np.int32], Indices]: ...
def raise_to_largest(matrix: Matrix, out: Floats, start: int, stop: int) -> None: ...
def notable_weights(
    weights: Floats, sizes: Floats, least: float, share: float
) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float32]]: ...
