"""What a solver is given to work within, and what it gives back."""

import enum
import math
from dataclasses import dataclass

from fastlogit.runtime.progress import Progress
from fastlogit.runtime.types import Floats


class Stop(enum.Enum):
    """Why a solver stopped. The values complete the warning that a user reads."""

    CONVERGED = ""
    MAX_ITER = "it reached max_iter. Raise max_iter to go on"
    STALLED = "its progress stalled. Use solver='auto', which then changes method"
    ROUNDING = (
        "rounding error limits what can be proved. tol may be too small, or X may have extreme "
        "values or nearly dependent, unpenalised columns"
    )
    SEPARATION = (
        "of separation: the features separate the classes, wholly or in part, so the likelihood "
        "has no maximum and the coefficients could grow forever. Use a finite C"
    )


@dataclass
class Solution:
    weights: Floats  # for the uncentred columns
    objective: float  # in the Problem's units
    gap: float  # a proven bound on (objective - optimum) / objective
    stop: Stop = Stop.CONVERGED
    solver: str = ""


@dataclass
class Budget:
    """The tolerance and the iterations that the solvers of one fit share."""

    tol: float
    max_iter: int
    progress: Progress | None = None
    used: int = 0

    @property
    def exhausted(self) -> bool:
        return self.used >= self.max_iter

    def spend(self, estimated_gap: float) -> None:
        """Count an iteration, and show how many of the digits to `tol` are gained."""
        self.used += 1
        if self.progress is not None and self.progress.visible:
            gap = estimated_gap if 1e-300 < estimated_gap < 1 else float(estimated_gap > 0) or 1e-300
            fraction = math.log(gap) / math.log(min(max(self.tol, 1e-16), 0.1))
            self.progress.show(fraction, f"iteration {self.used}, gap about {gap:.0e}")
