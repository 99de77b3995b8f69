from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.rows.matrix import Examples
from fastlogit.runtime.types import Floats, Indices

REGISTER_BYTES: int
MOST_MODELS: int

def share_size(n: int, run: int, parts: int) -> int: ...
def choose_rows(
    urgency: NDArray[np.float32],
    threshold: float,
    key: int,
    moves: int,
    run: int,
    window: int,
    part: int,
    parts: int,
    out: Indices,
) -> tuple[int, float]: ...
def keep_contested(urgency: NDArray[np.float32], rows: Indices, share: float) -> int: ...
def binary_epoch(
    examples: Examples,
    order: Indices,
    duals: Floats,
    urgency: NDArray[np.float32],
    weights: NDArray[Any],
    steps: NDArray[Any],
    limits: NDArray[Any] | None,
    shared_l1: float,
    timidity: float,
    folded_step: float,
    times: int,
    start: int,
    stop: int,
) -> tuple[float, float]: ...
def vector_epoch(
    examples: Examples,
    order: Indices,
    duals: Floats,
    urgency: NDArray[np.float32],
    weights: NDArray[Any],
    steps: NDArray[Any],
    limits: NDArray[Any] | None,
    shared_l1: float,
    timidity: float,
    folded_step: float,
    emphasis: NDArray[Any],
    by_model: NDArray[Any],
    times: int,
    start: int,
    stop: int,
) -> tuple[float, float]: ...
