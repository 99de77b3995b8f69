"""The best few of each row's scores or probabilities."""

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels import ranking
from fastlogit.runtime.types import Floats

Top = tuple[NDArray[np.intp], Floats]  # positions among the classes, and their probabilities


def best_places(values: Floats, k: int) -> NDArray[np.intp]:
    """Each row's k largest, or all if it has fewer: best first, and the earlier of equals."""
    places = np.empty((len(values), min(k, values.shape[1])), np.intp)
    ranking.largest(np.ascontiguousarray(values, np.float64), places)
    return places
