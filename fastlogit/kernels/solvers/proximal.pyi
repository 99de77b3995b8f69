from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.solvers.penalty import PenaltyView
from fastlogit.runtime.types import Floats, Indices

def group_columns(squares: Floats) -> tuple[NDArray[np.uint16], Indices, Floats, Floats]: ...
def fit_kappas(
    counts: Floats,
    curvatures: Floats,
    l2: float,
    budget: float,
    shape: Floats,
    around: Floats | None,
    spread: float,
) -> Floats: ...
def start(
    replicas: NDArray[Any],
    steps: NDArray[Any],
    centre: NDArray[Any],
    average: NDArray[Any],
    penalty: PenaltyView,
    levels: NDArray[np.uint16],
    kappas: NDArray[Any],
    start: int,
    stop: int,
) -> None: ...
def recentre(
    replicas: NDArray[Any],
    steps: NDArray[Any],
    centre: NDArray[Any],
    average: NDArray[Any],
    penalty: PenaltyView,
    levels: NDArray[np.uint16],
    kappas: NDArray[Any],
    old_kappas: NDArray[Any],
    emphasis: NDArray[Any],
    momentum: float,
    stay: bool,
    outward: bool,
    start: int,
    stop: int,
) -> tuple[dict[str, float], dict[str, float]]: ...
