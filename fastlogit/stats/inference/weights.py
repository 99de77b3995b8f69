"""What a row's weight means: a count of identical rows, or a share of a survey's population."""

from typing import Any

import numpy as np

from fastlogit.base.parameters import NONE, one_of
from fastlogit.problem.vectors import as_weights
from fastlogit.runtime.types import Floats


def are_whole(weights: Floats) -> bool:
    nearest = weights.round()
    return np.array_equal(weights, nearest) or np.allclose(weights, nearest, rtol=1e-9, atol=0)


def as_copies(sample_weight: Any, n_rows: int, meaning: Any, cov: str) -> Floats | None:
    """How many observations each row stands for. A survey's weights are brought to a mean of 1,
    since their unit says nothing of how much was observed."""
    (NONE | one_of("frequency", "survey")).check("infer", "weights", meaning)
    weights = as_weights(sample_weight, n_rows)
    if weights is None:
        if meaning == "survey":
            raise ValueError("weights='survey' needs each row's weight, as sample_weight.")
        return None
    if meaning == "survey":
        return weights / weights[weights > 0].mean()
    # Clustered errors hardly depend on which is meant.
    if meaning is None and cov != "cluster" and not are_whole(weights):
        row = np.abs(weights - weights.round()).argmax()
        raise ValueError(
            f"The weight is {weights[row]:.10g} in row {row}, so the weights may not be counts of "
            "rows, and the standard errors depend on what they are. For sampling or "
            "inverse-probability weights, give weights='survey'. If they do count observations, "
            "give weights='frequency'."
        )
    return weights
