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
def by_feature(
    features: NDArray[np.int32],
    outputs: NDArray[np.int32],
    values: NDArray[np.float32],
    n_features: int,
) -> tuple[Indices, NDArray[np.int32], NDArray[np.float32]]: ...
