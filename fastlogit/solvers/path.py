"""Models along a sequence of C, each started from its solutions before.

Several models at one C are solved as a batch, and so are a lone model's next few points.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from fastlogit.kernels.solvers import columns
from fastlogit.problem.batch import LANES, batch_of, in_lanes, lanes_for
from fastlogit.problem.problem import Problem
from fastlogit.runtime.memory import zeros
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats
from fastlogit.solvers.batches import can_batch, solve_batch
from fastlogit.solvers.choice import solve
from fastlogit.solvers.solution import Budget, Solution, Start, Stop

SHORTEST_STRETCH = 3  # a batch costs about as much as two points
WIDEST_STRETCH = 4  # the ratio of its Cs: beyond it they have too little in common
FURTHEST_GUESS = 2.5  # in lengths of the step that it extrapolates


@dataclass(frozen=True)
class Settings:
    solver: str
    tol: float
    max_iter: int
    seed: int


class Model(Protocol):
    """What a path needs of whoever wants it."""

    def problem(self, C: float, team: Team) -> Problem:
        """The model alone, on its own rows."""

    def budget(self, team: Team) -> Budget:
        """A fresh one, for a point."""

    def keep(
        self, point: int, found: Solution, objective: float, budget: Budget, team: Team
    ) -> None:
        """Take a point's solution, with the user's objective."""


class Point(NamedTuple):
    C: float
    found: Solution
    share: float  # of the costs, which its gradient was taken with


class Trail:
    """A model's last solutions, from which the next are guessed."""

    def __init__(self) -> None:
        self._points: list[Point] = []

    def extend(self, Cs: Sequence[float], solutions: Sequence[Solution]) -> None:
        """Take the solutions of one point, or of a batch whose shares were in proportion to Cs."""
        shares = [1 if math.isinf(C) else C / Cs[-1] for C in Cs]
        points = [*self._points[-1:], *map(Point, Cs, solutions, shares)]
        self._points = [points[(len(points) - 1) // 2], points[-1]]

    def steepest_gradient(self, Cs: Sequence[float]) -> Floats | None:
        """(d, 1): about how large the loss's gradient will get over the rising Cs."""
        first, last = self._points
        if first.found.gradient is None or last.found.gradient is None:
            return None
        latest = last.found.gradient / last.share
        ahead = latest + self._steps(Cs)[-1] * (latest - first.found.gradient / first.share)
        return np.maximum(np.abs(latest), np.abs(ahead))

    def guess(self, Cs: Sequence[float], problem: Problem) -> Floats | None:
        """Weights for the rising Cs, side by side, along a straight line in log C."""
        if not self._points:
            return None
        # On centred columns, a weight can stop short without the intercept having to follow.
        first, last = (problem.from_raw(point.found.weights) for point in self._points)
        penalty = problem.penalty
        used = np.flatnonzero(last.any(axis=1)) if penalty.has_l1 else slice(None)
        latest, steps = last[used], self._steps(Cs)
        guess = latest + steps * (latest - first[used])
        if penalty.limits is not None and penalty.has_l1:  # a weight stops at 0
            guess *= (guess * latest > 0) | (penalty.limits[0, used, None] == 0)
            moved, guess = guess, zeros((len(last), guess.shape[1]))
            guess[used] = moved
        if len(Cs) == 1:
            columns.settle(guess, penalty)
        return problem.to_raw(guess)

    def _steps(self, Cs: Sequence[float]) -> Floats:
        """How far on each C is, in lengths of the last step; 0 if that is no guide."""
        first, last = self._points
        if not (last.found.stop is Stop.CONVERGED and first.C < last.C and Cs[-1] < math.inf):
            return np.zeros(len(Cs))
        steps = np.log(np.divide(Cs, last.C)) / math.log(last.C / first.C)
        return steps * (steps[-1] <= FURTHEST_GUESS)


def follow_alone(
    model: Model, Cs: Sequence[float], settings: Settings, start: Start | None, team: Team
) -> None:
    """Solve one model at the rising Cs."""
    trail, problem = Trail(), model.problem(Cs[0], team)
    for points in stretches(Cs, LANES if can_batch(problem, settings.solver) else 1):
        own = Cs[points.start : points.stop]
        problem = problem.at(own[-1]) if points.start else problem
        if len(own) == 1:
            start = _start(trail.guess(own, problem)) or start
            solutions = [_solve_point(model, problem, points.start, start, settings, None)]
        else:
            whole = problem.as_member()
            batch = batch_of(problem, [whole._replace(share=C / own[-1]) for C in own])
            start = _start(trail.guess([own[k] for k in lanes_for(len(own))], problem))
            if start and problem.penalty.has_l1:
                start.gradient, start.foreseen = trail.steepest_gradient(own), True
            solutions = _solve_points([(model, k) for k in points], Cs, batch, start, settings)
        if points.stop < len(Cs):
            trail.extend(own, solutions)


def follow_together(
    models: Sequence[Model],
    batch_at: Callable[[float], Problem],
    Cs: Sequence[float],
    settings: Settings,
) -> None:
    """Solve several models at the rising Cs. `batch_at` gives them as a batch."""
    trails = [Trail() for _ in models]
    for point, C in enumerate(Cs):
        batch, start = batch_at(C), None
        if point:
            start = Start(in_lanes([trail.guess([C], batch) for trail in trails]))
        solutions = _solve_points([(model, point) for model in models], Cs, batch, start, settings)
        for trail, found in zip(trails, solutions, strict=True):
            trail.extend([C], [found])


def stretches(Cs: Sequence[float], longest: int = LANES) -> Iterator[range]:
    """Runs of the rising Cs that are close enough to be a batch. The first point stands alone."""
    first = 0
    while first < len(Cs):
        reach = WIDEST_STRETCH * Cs[first - 1] if first else 0
        count = sum(reach >= C < math.inf for C in Cs[first : first + longest])
        count = count if count >= SHORTEST_STRETCH else 1
        yield range(first, first + count)
        first += count


def _start(weights: Floats | None) -> Start | None:
    return None if weights is None else Start(weights)


def _solve_point(
    model: Model,
    problem: Problem,
    point: int,
    start: Start | None,
    settings: Settings,
    budget: Budget | None,
) -> Solution:
    team = problem.rows.team
    budget = budget or model.budget(team)
    found = solve(problem, settings.solver, start, settings.tol, budget, settings.seed)
    model.keep(point, found, found.objective * problem.scale, budget, team)
    return found


def _solve_points(
    jobs: Sequence[tuple[Model, int]],
    Cs: Sequence[float],
    batch: Problem,
    start: Start | None,
    settings: Settings,
) -> list[Solution]:
    """Solve a batch whose members are these models at these points."""
    budgets = [model.budget(batch.rows.team) for model, _ in jobs]
    parts = solve_batch(batch, settings.solver, start, settings.tol, budgets, settings.seed)

    def finish(k: int, team: Team) -> Solution:
        (model, point), found, budget = jobs[k], parts[k], budgets[k]
        if not (found.gap <= settings.tol or budget.exhausted):
            # Rows that it does not even use may be at fault, so it starts afresh on its own.
            return _solve_point(
                model, model.problem(Cs[point], team), point, None, settings, budget
            )
        model.keep(point, found, found.objective * batch.scale, budget, team)
        return found

    return batch.rows.team.each(finish, len(jobs), batch.rows.work)
