import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.rows.matrix import Matrix
from fastlogit.runtime.types import Floats, Indices

def add_scores(
    matrix: Matrix,
    starts: Indices,
    outputs: NDArray[np.int32],
    values: NDArray[np.float32],
    out: Floats,
    start: int,
    stop: int,
) -> None: ...
