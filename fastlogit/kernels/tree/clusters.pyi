from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.rows.matrix import Matrix
from fastlogit.runtime.types import Floats, Indices

def label_vectors(
    matrix: Matrix,
    rows: Indices,
    firsts: Indices,
    weights: Floats,
    least: float,
    room: int,
    start: int,
    stop: int,
) -> tuple[Indices, NDArray[np.int32], NDArray[np.float32]]: ...
def leanings(
    vectors: tuple[Any, ...],
    n_columns: int,
    order: Indices,
    cuts: Indices,
    sides: NDArray[np.int8],
    out: Floats,
    start: int,
    stop: int,
) -> None: ...
