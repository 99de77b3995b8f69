"""Naming the columns that separate the classes."""

from collections.abc import Sequence

import numpy as np

from fastlogit.exceptions import SeparationError
from fastlogit.problem.problem import Problem
from fastlogit.runtime.types import Floats
from fastlogit.solvers.cholesky import cholesky_work
from fastlogit.solvers.newton.solver import solve_newton
from fastlogit.solvers.solution import Budget, Solution, Stop
from fastlogit.stats.inference import rowwise
from fastlogit.stats.inference.collinearity import inflation_factors
from fastlogit.stats.inference.likelihood import Estimate, Likelihood, Observations
from fastlogit.stats.rendering import listing

SEPARATED = (Stop.SEPARATION, Stop.NEAR_SEPARATION)
ROUGH_GAP, MAX_ITERATIONS = 1e-6, 200  # for Newton's method, from whose end L-BFGS goes on
MAX_INFLATION = 1e12  # of rounding, beyond which Newton's step has too few good digits
SHORT_STEP = 0.1  # in any row's log-odds
EXTREME = 1e12  # times a column's typical size
SEARCH_WORK = 2e8  # the search for the fewest columns may refit this over one iteration's work


def solve(problem: Problem) -> Solution:
    """Newton's method, which ends with a proof that there is a maximum, or else says why not."""
    return solve_newton(problem, None, ROUGH_GAP, Budget(MAX_ITERATIONS, lambda *_: None), True)


def is_maximum(likelihood: Likelihood, point: Estimate, largest: Floats | None = None) -> bool:
    """Whether Newton's step is accurate and short. While classes are being pulled apart it is not:
    it moves the separated rows' log-odds by 1 or more, however little there is left to gain.

    A bound on each column's `largest` entry usually spares a pass.
    """
    root = likelihood.root(point)
    if root is None or not likelihood.inflation(point, root) < MAX_INFLATION:
        return False
    flat = root.reshape(len(likelihood.free), -1)
    step = root @ (point.gradient.take(likelihood.free) @ flat)
    if largest is not None and (largest[:, None] * np.abs(step)).sum() < SHORT_STEP:
        return True
    moves = rowwise.product(likelihood.matrix, step, likelihood.team)
    return bool(np.abs(moves[likelihood.row_weights > 0]).max() < SHORT_STEP)


def is_only_collinear(likelihood: Likelihood, point: Estimate) -> bool:
    """Whether the information is no nearer singular than the columns' likeness accounts for."""
    root = likelihood.root(point)
    limit = max(MAX_INFLATION, 1e4 * inflation_factors(likelihood).sum())
    return root is not None and likelihood.inflation(point, root) < limit


def lone_separators(sample: Observations, names: Sequence[str]) -> list[str]:
    """The columns with a value that some classes never exceed and the rest never fall below."""
    targets = sample.targets
    counts = True if targets.weights is None else targets.weights > 0
    ranges = []
    for k in range(len(targets.classes)):
        members = targets.values[:, k] > 0 if targets.counted else targets.values == k
        rows = sample.design.take(np.flatnonzero(members & counts))
        ends = rows.min(axis=0), rows.max(axis=0)
        ranges.append([rowwise.dense(end).ravel() for end in ends])
    lows, highs = np.array(ranges).transpose(1, 0, 2)
    order = np.lexsort((highs, lows), axis=0)
    lows, highs = (np.take_along_axis(ends, order, axis=0) for ends in (lows, highs))
    has_gap = (np.maximum.accumulate(highs)[:-1] <= lows[1:]).any(axis=0)
    return [names[j] for j in np.flatnonzero(has_gap).tolist()]


def check_extremes(likelihood: Likelihood, names: Sequence[str]) -> None:
    """Raise for a value so far beyond the rest of its column that it could pass for separation."""
    matrix = likelihood.sample.design.matrix(intercept=True)
    for j, name in enumerate(names):
        values = rowwise.column(matrix, j, likelihood.team) * (likelihood.row_weights > 0)
        sizes = np.abs(values)
        if sizes.max() > EXTREME * np.median(sizes[sizes > 0]):
            raise ValueError(
                f"Column {name!r} has {values[sizes.argmax()]:g} in row {sizes.argmax()}, too far "
                "beyond its other values to compute with. Correct it or remove the row."
            )


def joint_separators(problem: Problem, weights: Floats, names: Sequence[str]) -> list[str]:
    """Few columns that separate the classes together: drop runs of them while that still holds.
    It takes two, since `lone_separators` is exact and has found none."""
    effects = np.abs(weights[:-1]).max(axis=1) * np.sqrt(problem.squares[:-1])
    kept = np.argsort(effects)
    refits, length = max(SEARCH_WORK // cholesky_work(problem.rows), 3), len(kept)
    while length > 1:
        length, first = (length + 1) // 2, 0
        while first < len(kept) and refits > 0:
            rest = np.delete(kept, slice(first, first + length))
            refits -= 1
            if len(rest) > 1 and solve(problem.select(np.sort(rest))).stop in SEPARATED:
                kept = rest
            else:
                first += length
    return [names[j] for j in np.sort(kept)]


def separation_error(columns: list[str], jointly: bool) -> SeparationError:
    verb = "separates" if len(columns) == 1 else "together separate" if jointly else "each separate"
    extent = "wholly, in part or to within rounding" if jointly else "wholly or in part"
    return SeparationError(
        f"{listing(list(map(repr, columns)))} {verb} the classes, {extent}: some outcomes "
        "are predicted perfectly, so the likelihood has no maximum that can be computed and an "
        "odds ratio is 0 or infinite. For finite estimates use Firth's method (firth=True), or "
        "merge rare levels. Leave out any column that is made from the outcome.",
        columns,
    )
