"""Fitting everything that a y calls for: one model, or one for each class or label."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastlogit.kernels.solvers import columns, dual
from fastlogit.problem.batch import as_members, batch_of, side_by_side
from fastlogit.problem.design import Design
from fastlogit.problem.deviations import penalty_scales
from fastlogit.problem.footprint import fit_memory
from fastlogit.problem.packing import packed
from fastlogit.problem.passes import pass_work
from fastlogit.problem.penalty import PenaltyShape
from fastlogit.problem.problem import Problem, make_problem
from fastlogit.problem.scan import scan_design
from fastlogit.problem.targets import Targets
from fastlogit.runtime.limits import MemoryNeed, can_spare
from fastlogit.runtime.progress import Progress
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats
from fastlogit.solvers.absent import AbsentClasses
from fastlogit.solvers.batches import can_batch
from fastlogit.solvers.blame import blame
from fastlogit.solvers.dual.proximal import fits_single_precision
from fastlogit.solvers.estimates import WorkEstimates
from fastlogit.solvers.grid import useful_range
from fastlogit.solvers.newton.line_search import evaluate
from fastlogit.solvers.path import Settings, follow_alone, follow_together, stretches
from fastlogit.solvers.solution import Budget, Solution, Start, Stop

MIN_SHARING = 4  # fewer models are faster with a thread each
FAIR_BATCH, LARGEST_BATCH = 16, 48  # a wider one gains no more, and its weights overflow the cache
BATCH_ARRAYS = 6  # that a batch holds for its rows, and for its columns
LEAST_SPAN = 10  # a grid of C covers at least a decade
LEAST_GAP, LOOSEST_TOL = 1e-16, 0.1  # they keep the progress bar's logarithms finite and not 0


@dataclass
class Fit:
    """The models at one C. Their objectives add up, and `gap` is the largest of theirs."""

    weights: Floats
    objective: float
    gap: float
    iterations: list[int]
    stop: Stop
    solver: str
    histories: list[Floats]  # each model's estimated gap after each iteration
    worst: int = 0  # the model with that gap
    blame: str = ""  # what in the data kept it from a proof


Digest = Callable[[Floats, Team], Floats]


class Request:
    """The penalties to fit at, and how."""

    def __init__(
        self, shape: PenaltyShape, Cs: Sequence[float], settings: Settings, progress: Progress
    ) -> None:
        self.shape, self.Cs, self.settings, self.progress = shape, Cs, settings, progress
        self.order = sorted(range(len(Cs)), key=Cs.__getitem__)
        self.rising = [Cs[k] for k in self.order]

    def under(self, shape: PenaltyShape) -> "Request":
        return Request(shape, self.Cs, self.settings, self.progress)


class Training:
    def __init__(
        self, design: Design, targets: Targets, intercept: bool, team: Team, scanned: bool = True
    ) -> None:
        """A fold that is fitted in a batch is not `scanned`: it only serves to make `problem`."""
        self._absent = AbsentClasses(targets, design.shape[1])
        self._design, self._intercept, self._team = design, intercept, team
        self._targets = targets = self._absent.others
        self._scanned = scanned
        if scanned:
            with self._memory():
                self._scan = scan_design(design, targets.weights, intercept, team)

    def _memory(self, points: int = 1, ridge: bool = False) -> MemoryNeed:
        """What this process needs, to keep the weights at that many values of C."""
        targets = self._targets
        n_rows = targets.values.shape[0]  # none, if they are on Dask's workers
        if n_rows and targets.weights is not None:
            n_rows = int(np.count_nonzero(targets.weights))
        n_scores = 1 if targets.separate and not points else targets.n_scores
        width = self._design.shape[1]
        return fit_memory(n_rows, width, n_scores, targets.separate, max(points, 1), ridge)

    @cached_property
    def scales(self) -> Floats:
        """What standardises each feature. Every model and fold has these, so they share passes."""
        with self._memory():
            centred = self._scan
            if not self._intercept:
                centred = scan_design(self._design, self._targets.weights, True, self._team)
            return penalty_scales(self._design, centred, self._intercept, self._team)

    def fit(
        self,
        request: Request,
        guess: Floats | None = None,
        digest: Digest | None = None,
    ) -> list[Fit]:
        """A Fit for each C. With `digest`, it holds what that makes of the weights instead."""
        shape, Cs, progress, absent = request.shape, request.Cs, request.progress, self._absent
        if guess is not None:
            guess = absent.reduced(guess)
        with self._memory(0 if digest else len(Cs), shape.l1_ratio == 0):
            models = [TrainedModel(self, k, request, digest) for k in absent.models]
            if guess is None and shape.l1_ratio == 0 and self.shares_passes(len(models), request):
                self._follow_batches(models, request)
            else:
                self._follow_each(models, request, guess)
            by_model = {model.number: model.fits() for model in models}
            if not self._targets.separate:
                return by_model[0]
            for k, weights in absent.constant_models():
                kept = digest(weights, self._team) if digest else weights
                by_model[k] = [Fit(kept, 0, 0, [0], Stop.CONVERGED, "", [np.zeros(1)])] * len(Cs)
                for _ in Cs:
                    progress.finish_step()
            in_order = [by_model[k] for k in sorted(by_model)]
            return [_combine(fits) for fits in zip(*in_order, strict=True)]

    def objective(self, shape: PenaltyShape, C: float, weights: Floats) -> float:
        """The user's objective at any (features + 1, k) weights, which end with the intercepts."""
        weights = self._absent.reduced(weights)[: self._design.shape[1] + self._intercept]

        def of_model(job: int, team: Team) -> float:
            k = self._absent.models[job]
            problem = self.problem(k, shape, C, team)
            own = weights[:, k, None] if self._targets.separate else weights
            at = problem.from_raw(np.ascontiguousarray(own))
            return evaluate(problem, at).objective * problem.scale

        work = pass_work(self._scan.matrix)
        return float(sum(self._team.each(of_model, len(self._absent.models), work)))

    def shares_folds(self, count: int, request: Request) -> bool:
        """Whether that many folds are best fitted as a batch, by `fit_folds`."""
        if self._targets.separate or self._absent.any or count > dual.MOST_MODELS:
            return False
        in_stretches = any(len(points) > 1 for points in stretches(request.rising))
        return not (in_stretches and request.shape.l1_ratio) and self.shares_passes(count, request)

    def fit_folds(
        self, folds: Sequence[Targets], digests: Sequence[Digest], request: Request
    ) -> list[list[Fit]]:
        """`fit` for each of some targets that differ from these only in their weights."""
        models = [
            TrainedModel(
                Training(self._design, fold, self._intercept, self._team, False), 0, request, digest
            )
            for fold, digest in zip(folds, digests, strict=True)
        ]
        with self._memory(0):
            self._follow_together(models, request, self._team)
        return [model.fits() for model in models]

    def shares_passes(self, count: int, request: Request) -> bool:
        """Whether that many models pay as a batch: where the dual solver is theirs."""
        if count < MIN_SHARING or request.settings.max_iter < 2 or request.rising[-1] == math.inf:
            return False
        first = self.problem(self._absent.models[0], request.shape, request.rising[0], self._team)
        rows = first.rows
        at_once = min(count, LARGEST_BATCH * self._team.size)
        room = can_spare(8 * BATCH_ARRAYS * at_once * (rows.count + rows.shape[0]))
        return (
            room
            and can_batch(first, request.settings.solver)
            and WorkEstimates(first, False).dual_first_for(min(count, LARGEST_BATCH))
        )

    def _follow_each(
        self, models: list["TrainedModel"], request: Request, guess: Floats | None
    ) -> None:
        def job(k: int, team: Team) -> None:
            start = None
            if guess is not None:
                own = guess[:, models[k].number, None] if self._targets.separate else guess
                start = _warm(models[k].problem(request.rising[0], team), own)
            follow_alone(models[k], request.rising, request.settings, start, team)

        self._team.each(job, len(models), pass_work(self._scan.matrix))

    def _follow_batches(self, models: list["TrainedModel"], request: Request) -> None:
        """A thread to a batch needs no replicas, so there are as many as leave each a fair size."""
        threads = max(min(self._team.size, len(models) // FAIR_BATCH), 1)
        count = threads * -(-len(models) // (threads * LARGEST_BATCH))
        cuts = [len(models) * k // count for k in range(count + 1)]
        if threads > 1:  # or each would make a copy of its own
            base = self._base(request, self._team)
            if fits_single_precision(base, request.settings.tol):
                packed(base)

        def job(k: int, team: Team) -> None:
            self._follow_together(models[cuts[k] : cuts[k + 1]], request, team)

        work = pass_work(self._scan.matrix, cuts[1]) if threads > 1 else 0
        self._team.each(job, count, work)

    def _base(self, request: Request, team: Team) -> Problem:
        """A problem on the rows and costs of the scan, for a batch to be built on."""
        targets = self._targets.model(self._absent.models[0])
        return make_problem(self._scan, targets, request.shape, request.rising[-1], team)

    def _follow_together(self, models: list["TrainedModel"], request: Request, team: Team) -> None:
        targets = [model.targets for model in models]
        members, heaviest = as_members(self._scan, self._targets.weights, targets, team)
        batch = batch_of(self._base(request, team), members)
        follow_together(models, lambda C: batch.at(heaviest * C), request.rising, request.settings)

    def grid(self, Cs: Any, shapes: Sequence[PenaltyShape], settings: Settings) -> Floats:
        """`Cs` itself, or that many values evenly spaced in log C over the range that matters."""
        if np.ndim(Cs):
            return np.array(Cs, np.float64)
        with self._memory():
            ranges = [
                useful_range(self.problem(k, shape, 1.0, self._team), settings)
                for shape in shapes
                for k in self._absent.models
            ]
        lows, highs = np.reshape(ranges, (len(shapes), -1, 2)).min(axis=1).T
        return np.geomspace(lows.min(), max(highs.max(), LEAST_SPAN * lows.min()), Cs)

    def problem(self, k: int, shape: PenaltyShape, C: float, team: Team) -> Problem:
        targets = self._targets.model(k)
        if self._scanned and targets.weights is self._targets.weights:
            return make_problem(self._scan, targets, shape, C, team)
        scan = scan_design(self._design, targets.weights, self._intercept, team)
        return make_problem(scan, targets, shape, C, team)


class TrainedModel:
    """One model of a Training, which collects its Fit at each C; a `Model` of path.py."""

    def __init__(
        self, training: Training, number: int, request: Request, digest: Digest | None
    ) -> None:
        self._training, self.number, self._request, self._digest = training, number, request, digest
        self._fits: dict[int, Fit] = {}

    @property
    def targets(self) -> Targets:
        return self._training._targets.model(self.number)

    def problem(self, C: float, team: Team) -> Problem:
        return self._training.problem(self.number, self._request.shape, C, team)

    def budget(self, team: Team) -> Budget:
        settings, progress = self._request.settings, self._request.progress

        def report(iteration: int, gap: float) -> None:
            team.check_open()
            if progress.visible:
                note = f"iteration {iteration}, gap about {gap:.0e}"
                progress.show(_digits_gained(gap, settings.tol), note)

        return Budget(settings.max_iter, report)

    def keep(
        self, point: int, found: Solution, objective: float, budget: Budget, team: Team
    ) -> None:
        request, training = self._request, self._training
        kept = training._absent.completed(found.weights, request.shape)
        kept = self._digest(kept, team) if self._digest else kept
        gaps = [np.minimum([*budget.history[:-1], found.gap], 1)]
        fit = Fit(kept, objective, found.gap, [budget.used], found.stop, found.solver, gaps)
        if not found.gap <= request.settings.tol:
            fit.blame = blame(self.problem(request.rising[point], team), found, training._design)
        self._fits[request.order[point]] = fit
        request.progress.finish_step()

    def fits(self) -> list[Fit]:
        return [self._fits[position] for position in range(len(self._fits))]


def _warm(problem: Problem, guess: Floats) -> Start:
    weights = problem.from_raw(guess.copy())  # so that clipping a weight moves the scores least
    columns.settle(weights, problem.penalty)
    return Start(problem.to_raw(weights))


def _digits_gained(gap: float, tol: float) -> float:
    """The share of the way from 1 to `tol`, in digits."""
    goal = min(max(tol, LEAST_GAP), LOOSEST_TOL)
    return min(math.log(max(gap, LEAST_GAP)) / math.log(goal), 1) if gap < 1 else 0


def _combine(fits: Sequence[Fit]) -> Fit:
    worst = max(range(len(fits)), key=lambda k: fits[k].gap)
    return Fit(
        side_by_side([fit.weights for fit in fits]),
        sum(fit.objective for fit in fits),
        fits[worst].gap,
        [fit.iterations[0] for fit in fits],
        fits[worst].stop,
        "+".join(sorted({fit.solver for fit in fits} - {""})),
        [fit.histories[0] for fit in fits],
        worst,
        fits[worst].blame,
    )
