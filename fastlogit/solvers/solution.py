"""What a solver is given to work within, and what it gives back."""

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from fastlogit.runtime.types import Floats, Indices

TINY = 1e-300  # added to a divisor that may be 0


class Stop(enum.Enum):
    """Why a solver stopped. The values complete the warning that a user reads."""

    CONVERGED = ""
    MAX_ITER = "it reached max_iter. Raise max_iter to go on"
    STALLED = "its progress stalled. Use solver='auto', which then changes method"
    ROUNDING = (
        "rounding error limits what can be proved. tol may be too small, or X may have extreme "
        "values or nearly dependent, unpenalised columns"
    )
    NEAR_SEPARATION = (
        "of separation, or something close to it: unpenalised features drive some probabilities "
        "to 0 or 1, where rounding hides whether an optimum exists. Penalise them with a finite C"
    )
    SEPARATION = (
        "of separation: the features separate the classes, wholly or in part, so the likelihood "
        "has no maximum and the coefficients could grow forever. Penalise them with a finite C"
    )


@dataclass
class Start:
    """A guess, for the uncentred columns. A solver may overwrite the duals."""

    weights: Floats  # (d, k)
    duals: Floats | None = None  # (n, k)
    gradient: Floats | None = None  # X.T @ (costs * residuals), for residuals near the guess's
    foreseen: bool = (
        False  # the gradient is only (d, 1): the largest that a path leads one to expect
    )

    def copy(self) -> Self:
        """With arrays of its own, which a batch's member lacks."""
        weights, duals, gradient = (
            None if each is None else each.copy()
            for each in (self.weights, self.duals, self.gradient)
        )
        return replace(self, weights=weights, duals=duals, gradient=gradient)  # type: ignore[arg-type]


@dataclass(kw_only=True)
class Solution(Start):
    objective: float  # in the Problem's units
    gap: float  # a proven bound on (objective - optimum) / objective
    stop: Stop = Stop.CONVERGED
    solver: str = ""
    direction: Floats | None = None  # (d, k): one that separates the classes
    parts: list["Solution"] = field(default_factory=list)  # a batch's: one for each member


def joined(
    parts: Sequence[Solution],
    weights: Floats,
    duals: Floats | None = None,
    gradient: Floats | None = None,
) -> Solution:
    """A batch's solution, which is as good as its worst part."""
    worst, objective = max(parts, key=lambda part: part.gap), sum(part.objective for part in parts)
    return Solution(
        weights,
        duals,
        gradient,
        objective=objective,
        gap=worst.gap,
        stop=worst.stop,
        solver=worst.solver,
        parts=list(parts),
    )


def widened(part: Solution, kept: Indices, weights: Floats) -> Solution:
    """A solution for the `kept` rows of the weights, put in its place among the given others."""
    weights[kept], direction = part.weights, None
    if part.direction is not None:
        direction = np.zeros_like(weights)
        direction[kept] = part.direction
    parts = [widened(each, kept, np.zeros((len(weights), 1))) for each in part.parts]
    return replace(part, weights=weights, gradient=None, direction=direction, parts=parts)


@dataclass
class Budget:
    """The iterations that the solvers of one fit share."""

    max_iter: int
    report: Callable[[int, float], None]  # is told the iterations used and the estimated gap
    used: int = 0
    history: list[float] = field(default_factory=list)  # the estimated gaps
    stalled_patience: float = 0  # what the dual solver had on a working set where it stalled

    @property
    def exhausted(self) -> bool:
        return self.used >= self.max_iter

    def spend(self, estimated_gap: float) -> None:
        self.used += 1
        self.history.append(estimated_gap)
        self.report(self.used, estimated_gap)
