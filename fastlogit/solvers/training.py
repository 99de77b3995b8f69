"""Fitting everything that a y calls for: one model, or one for each class or label."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastlogit.problem.design import Design
from fastlogit.problem.passes import pass_work
from fastlogit.problem.penalty import PenaltyShape
from fastlogit.problem.problem import Problem, make_problem
from fastlogit.problem.scan import scan_design
from fastlogit.problem.targets import Targets
from fastlogit.runtime.progress import Progress
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats
from fastlogit.solvers.path import Settings, solve_path, useful_range
from fastlogit.solvers.solution import Stop


@dataclass
class Fit:
    """The models at one C. Their objectives add up, and `gap` is the largest of theirs."""

    weights: Floats
    objective: float
    gap: float
    iterations: list[int]
    stop: Stop
    solver: str
    worst: int = 0  # the model with that gap


class Training:
    def __init__(self, design: Design, targets: Targets, intercept: bool, team: Team) -> None:
        self._design, self._targets, self._intercept, self._team = design, targets, intercept, team
        self._scan = scan_design(design, targets.weights, intercept, team)

    def fit(
        self,
        shape: PenaltyShape,
        Cs: Sequence[float],
        settings: Settings,
        progress: Progress,
        guess: Floats | None = None,
        digest: Callable[[Floats, Team], Floats] | None = None,
    ) -> list[Fit]:
        """A Fit for each C. With `digest`, it holds what that makes of the weights in their place."""
        count, order = self._targets.n_models, sorted(range(len(Cs)), key=Cs.__getitem__)
        rising = [Cs[k] for k in order]

        def fit_model(k: int, team: Team) -> list[Fit]:
            def report(iteration: int, gap: float) -> None:
                team.check_open()
                if progress.visible:
                    note = f"iteration {iteration}, gap about {gap:.0e}"
                    progress.show(_digits_gained(gap, settings.tol), note)

            own = guess if guess is None or count == 1 else guess[:, k : k + 1]
            path = solve_path(self._problem(k, shape, rising[0], team), rising, settings, own, report)
            fits = {}
            for position, (found, objective, used) in zip(order, path, strict=True):
                kept = digest(found.weights, team) if digest else found.weights
                fits[position] = Fit(kept, objective, found.gap, [used], found.stop, found.solver)
                progress.finish_step()
            return [fits[position] for position in range(len(Cs))]

        if count == 1:
            return fit_model(0, self._team)
        by_model = self._team.each(fit_model, count, pass_work(self._scan.matrix))
        return [_combine(fits) for fits in zip(*by_model, strict=True)]

    def grid(self, Cs: Any, shapes: Sequence[PenaltyShape], settings: Settings) -> Floats:
        """`Cs` itself, or that many values evenly spaced in log C over the range that matters."""
        if np.ndim(Cs):
            return np.array(Cs, np.float64)
        ranges = [
            useful_range(self._problem(k, shape, 1.0, self._team), settings)
            for shape in shapes
            for k in range(self._targets.n_models)
        ]
        lows, highs = np.reshape(ranges, (len(shapes), -1, 2)).min(axis=1).T
        return np.geomspace(lows.min(), max(highs.max(), 10 * lows.min()), Cs)

    def _problem(self, k: int, shape: PenaltyShape, C: float, team: Team) -> Problem:
        targets, scan = self._targets.model(k), self._scan
        if targets.weights is not self._targets.weights:
            scan = scan_design(self._design, targets.weights, self._intercept, team)
        return make_problem(scan, targets, shape, C, team)


def _digits_gained(gap: float, tol: float) -> float:
    """The share of the way from 1 to `tol`, in digits."""
    return min(math.log(max(gap, 1e-16)) / math.log(min(max(tol, 1e-16), 0.1)), 1) if gap < 1 else 0


def _combine(fits: Sequence[Fit]) -> Fit:
    worst = max(range(len(fits)), key=lambda k: fits[k].gap)
    return Fit(
        np.array([fit.weights[:, 0] for fit in fits]).T,
        sum(fit.objective for fit in fits),
        fits[worst].gap,
        [fit.iterations[0] for fit in fits],
        fits[worst].stop,
        "+".join(sorted({fit.solver for fit in fits})),
        worst,
    )
