"""Intervals from standard errors. Only Student's t needs SciPy, which a report would wait for."""

import math
from numbers import Real
from statistics import NormalDist

import numpy as np

from fastlogit.runtime.types import Floats


def critical_value(level: float, df: float = math.inf) -> float:
    """The standard errors on each side of an interval, by Student's t if `df` is finite."""
    if not (isinstance(level, Real) and 0 < level < 1):
        raise ValueError(f"level must lie between 0 and 1, like 0.95. Got {level!r} instead.")
    if df < math.inf:
        from scipy.special import stdtrit

        return -float(stdtrit(df, (1 - level) / 2))
    return -NormalDist().inv_cdf((1 - level) / 2)


def wald_intervals(estimates: Floats, errors: Floats, level: float, df: float = math.inf) -> Floats:
    """The lower and upper end of each, along a last axis."""
    return estimates[..., None] + errors[..., None] * (
        critical_value(level, df) * np.array([-1, 1])
    )
