"""The penalty on the weights."""

from dataclasses import dataclass

import numpy as np

from fastlogit.runtime.memory import zeros
from fastlogit.runtime.types import Floats, Indices


@dataclass
class Penalty:
    """sum_j l2[j] / 2 * w_j**2, with an entry for every column; the intercept's is 0."""

    l2: Floats
    typical_l2: float
    free: Indices  # the features, the intercept aside, that nothing holds back


def ridge_penalty(strength: float, n_features: int, intercept: bool) -> Penalty:
    l2 = zeros((n_features + intercept,))
    l2[:n_features] = strength
    return Penalty(l2, strength, np.arange(0 if strength else n_features, dtype=np.int64))
