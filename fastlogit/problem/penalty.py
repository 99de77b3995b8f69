"""The penalty and the bounds: as the user gives them, and as the solvers see them."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fastlogit.kernels.solvers import penalty as kernel
from fastlogit.problem.design import Design
from fastlogit.problem.footprint import too_wide
from fastlogit.problem.vectors import as_floats
from fastlogit.runtime.limits import require_memory
from fastlogit.runtime.memory import zeros
from fastlogit.runtime.types import Floats, Indices

NO_COLUMNS: Indices = np.zeros(0, np.int64)


@dataclass(frozen=True)
class PenaltyShape:
    """Everything about the penalty but its overall strength.

    The factors multiply each feature's two terms. They are None together, and 0 together.
    """

    n_features: int
    l1_ratio: float = 0.0
    l1_factors: Floats | None = None
    l2_factors: Floats | None = None
    bounds: Floats | None = None  # a row of lower bounds and a row of upper ones
    standardized: bool = False  # whether the factors follow the columns' sizes

    @property
    def uniform(self) -> bool:
        return self.l1_factors is None

    def factors(self) -> tuple[Any, Any]:
        """The L1 and the L2 factors: an array each or, if they are uniform, the number 1."""
        return (1.0, 1.0) if self.uniform else (self.l1_factors, self.l2_factors)

    def scaled(self, scales: Floats) -> "PenaltyShape":
        """The same penalty on each weight times its scale. The bounds stay on the weights."""
        l1, l2 = self.factors()
        return replace(self, l1_factors=l1 * scales, l2_factors=l2 * scales**2, standardized=True)

    def select(self, features: Indices) -> "PenaltyShape":
        l1, l2, bounds = (
            None if each is None else each[..., features]
            for each in (self.l1_factors, self.l2_factors, self.bounds)
        )
        return PenaltyShape(len(features), self.l1_ratio, l1, l2, bounds, self.standardized)


class Penalty(kernel.PenaltyView):
    """sum_j l1_j |w_j| + l2_j w_j**2 / 2, within bounds. The intercept has none of them."""

    def __init__(
        self, shape: PenaltyShape, strength: float, intercept: bool, independent: bool = False
    ) -> None:
        self.shape, self.strength = shape, strength
        n = shape.n_features
        l1, l2 = (strength * factors for factors in shape.factors())
        self.l2 = zeros((n + intercept,))
        self.l2[:n] = (1 - shape.l1_ratio) * l2
        self.has_l1 = shape.l1_ratio * strength > 0
        self.limits: Floats | None = None  # rows of l1 and, if there are any, of the bounds
        if self.has_l1 or shape.bounds is not None:
            self.limits = zeros((1 if shape.bounds is None else 3, n + intercept))
            self.limits[0, :n] = shape.l1_ratio * l1
            if shape.bounds is not None:
                self.limits[1:] = [[-np.inf], [np.inf]]
                self.limits[1:, :n] = shape.bounds
        self.free = NO_COLUMNS  # the features with no penalty
        if strength == 0 or not shape.uniform:
            self.free = np.flatnonzero(np.broadcast_to((l1 if self.has_l1 else l2) == 0, n))
        super().__init__(self.l2, self.limits, independent)

    def select(self, features: Indices) -> "Penalty":
        intercept = len(self.l2) > self.shape.n_features
        return Penalty(self.shape.select(features), self.strength, intercept, self.independent)

    def bounds(self) -> tuple[Any, Any]:
        """The lower and upper bounds, shaped to compare with the weights."""
        if self.limits is None or not self.bounded:
            return -np.inf, np.inf
        return self.limits[1, :, None], self.limits[2, :, None]


def as_penalty_shape(design: Design, l1_ratio: float, factors: Any, bounds: Any) -> PenaltyShape:
    if factors is not None or bounds is not None:
        require_memory(16 * design.shape[1], partial(too_wide, design.shape[1]))  # with the weights
    if factors is not None:
        # Adding 0 turns -0.0, as from -np.log(1), into 0.0: the kernels divide by the penalty.
        factors = _per_feature("penalty_factor", factors, 1, design) + 0.0
        _check_each(
            (factors >= 0) & (factors < np.inf), design, "penalty_factor is negative or infinite"
        )
    if bounds is not None:
        if not isinstance(bounds, tuple | list | np.ndarray) or len(bounds) != 2:
            raise ValueError(
                "bounds must be a pair (lower, upper); each is None, a number, or one for "
                "each feature."
            )
        lower, upper = (
            _per_feature("bounds", side, default, design)
            for side, default in zip(bounds, (-np.inf, np.inf), strict=True)
        )
        possible = (lower <= upper) & (lower < np.inf) & (upper > -np.inf)
        _check_each(possible, design, "bounds leave no value (lower is above upper)")
        bounds = np.array([lower, upper])
        bounds = bounds if np.isfinite(bounds).any() else None
    return PenaltyShape(design.shape[1], float(l1_ratio), factors, factors, bounds)


def _per_feature(name: str, given: Any, default: float, design: Design) -> Floats:
    """From a number, a sequence, or a dict or Series by column name. None stands for `default`."""
    if hasattr(given, "items") and all(isinstance(key, str) for key, _ in given.items()):
        by_name, names = dict(given.items()), [] if design.names is None else design.names.tolist()
        if unknown := sorted(by_name.keys() - set(names)):
            raise ValueError(f"{name} names {unknown[:5]}, which X has no columns called.")
        given = [by_name.get(column) for column in names] if by_name else None
    if isinstance(given, list | tuple):
        given = [default if value is None else value for value in given]
    values = as_floats(default if given is None else given, name)
    if values.shape not in ((), (design.shape[1],)):
        raise ValueError(
            f"{name} has the shape {values.shape}, but X has {design.shape[1]} features."
        )
    values = np.broadcast_to(values, design.shape[1])
    _check_each(~np.isnan(values), design, f"{name} is NaN")
    return values


def _check_each(sound: Any, design: Design, complaint: str) -> None:
    if not sound.all():
        raise ValueError(f"{complaint} for {design.column(int(sound.argmin()))}.")
