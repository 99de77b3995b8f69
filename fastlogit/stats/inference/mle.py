"""Finding the maximum of the likelihood, or the reason that there is none."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from fastlogit.problem.design import Design
from fastlogit.problem.penalty import as_penalty_shape
from fastlogit.problem.problem import Problem, make_problem
from fastlogit.problem.scan import scan_design
from fastlogit.problem.targets import Targets
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats, Indices
from fastlogit.solvers.newton.solver import approach
from fastlogit.solvers.solution import Stop
from fastlogit.stats.inference import separation
from fastlogit.stats.inference.collinearity import check_collinearity
from fastlogit.stats.inference.lbfgs import LBFGS, NoMinimumError
from fastlogit.stats.inference.likelihood import Estimate, Likelihood, Maximum, Observations

PLAIN_STEPS = 10  # Newton's method needs more only near separation
SAME_PEAK = 0.5  # of log-likelihood, which is one standard error
MOST_HALVINGS = 8
TEST_ERROR = 1e-10  # what a refit may leave in a likelihood-ratio statistic


def maximise(
    design: Design,
    targets: Targets,
    copies: Floats,
    names: Sequence[str],
    firth: bool,
    n_jobs: int | None,
    team: Team,
    survey: bool = False,
) -> Maximum:
    if not names:
        return _intercept_only(
            Observations(design, targets, copies, np.zeros(0), survey), firth, n_jobs, team
        )
    scan = scan_design(design, targets.weights, True, team)
    problem = make_problem(scan, targets, as_penalty_shape(design, 0, None, None), math.inf, team)
    shift = np.zeros(design.shape[1]) if scan.matrix.shift is None else scan.matrix.shift
    sample = Observations(design, targets, copies, shift[: design.shape[1]], survey)
    likelihood = Likelihood(sample, firth, team)
    check_collinearity(likelihood, names)

    if firth:
        point, step = _firth(likelihood, problem)
    else:
        point, step = _unpenalised(likelihood, problem, names)
    return _as_maximum(likelihood, point, step, n_jobs)


def _intercept_only(sample: Observations, firth: bool, n_jobs: int | None, team: Team) -> Maximum:
    likelihood = Likelihood(sample, firth, team)
    return _as_maximum(likelihood, *_null_fit(likelihood), n_jobs)


def _as_maximum(
    likelihood: Likelihood, point: Estimate, step: Floats, n_jobs: int | None
) -> Maximum:
    sample, firth, root = likelihood.sample, likelihood.firth, likelihood.root(point)
    if root is None:
        raise ValueError(
            "The standard errors are too large to compute: the rows whose outcome is in doubt do "
            "not tell the columns apart. Look for extreme values, or use firth=True."
        )
    weights = point.weights + step
    loss = likelihood.rows.loss_and_gradient(weights)[0] if firth else point.loss
    return Maximum(sample, firth, n_jobs, weights, loss, point.loss, root)


def null_loss(maximum: Maximum, penalised: bool) -> float:
    """The least loss with only the intercepts free."""
    totals = maximum.sample.targets.totals()
    offsets = maximum.sample.targets.offsets
    if offsets is None and not penalised:
        return -float((totals * np.log(totals / totals.sum())).sum())
    with maximum.likelihood() as likelihood:
        likelihood.firth = penalised
        return _null_fit(likelihood)[0].loss


def _null_fit(likelihood: Likelihood) -> tuple[Estimate, Floats]:
    targets, weights = likelihood.sample.targets, np.zeros(likelihood.rows.shape)
    totals = targets.totals()
    weights[-1] = np.log(totals / totals[0])[-likelihood.rows.n_scores :]
    if targets.offsets is not None:
        weights[-1] -= np.median(targets.offsets, axis=0)
    return _minimise(likelihood, weights, likelihood.free[-likelihood.n_equations :])


def restricted_losses(maximum: Maximum, sets: Sequence[Sequence[int]]) -> Iterator[float]:
    """The least loss with each set of columns held at 0. Firth's penalty stays the full model's."""
    n_equations = maximum.equations.shape[1]
    root, estimates = maximum.root.reshape(maximum.equations.size, -1), maximum.equations.ravel()
    with maximum.likelihood() as likelihood:
        hessian = likelihood.hessian(likelihood.at(maximum.weights))
        tolerance = TEST_ERROR / likelihood.row_weights.sum()
        for columns in sets:
            held = np.arange(len(root)).reshape(-1, n_equations)[list(columns)].ravel()
            free, near = np.delete(likelihood.free, held), np.zeros(maximum.weights.shape)
            # Wald's quadratic has its least value there, which is often all but exact.
            move = root @ np.linalg.lstsq(root[held], estimates[held], rcond=0)[0]
            near.flat[free] = np.delete(estimates - move, held)
            losses = []
            for start in (near, np.zeros(near.shape)):  # Firth's penalty can have a second peak
                with suppress(NoMinimumError):
                    found = LBFGS(likelihood, hessian, free).run(likelihood.at(start), tolerance)
                    losses.append(found[0].loss)
                if losses and not maximum.firth:
                    break
            yield min(losses, default=math.nan)


def _firth(likelihood: Likelihood, problem: Problem) -> tuple[Estimate, Floats]:
    """The penalty gives an outlier a peak of its own, where its column has almost no effect.

    That peak is nearest the null model, and the other rows' is nearest the unpenalised fit.
    """
    first = _minimise(likelihood, problem.null_weights(), likelihood.free)
    plain = approach(problem, separation.ROUGH_GAP, PLAIN_STEPS)
    if plain is None:
        plain = problem.from_raw(separation.solve(problem).weights)
    loss_at = likelihood.rows.loss_and_gradient
    if loss_at(first[0].weights)[0] < loss_at(plain)[0] + SAME_PEAK:
        return first
    for halvings in range(MOST_HALVINGS):  # under separation, the fit lies far beyond the peak
        if second := _try_to_minimise(likelihood, plain / 2**halvings):
            return min(first, second, key=lambda found: found[0].loss)
    return first


def _unpenalised(
    likelihood: Likelihood, problem: Problem, names: Sequence[str]
) -> tuple[Estimate, Floats]:
    # Most samples have a plain maximum, and reaching it is proof enough.
    near = approach(problem, separation.ROUGH_GAP, PLAIN_STEPS)
    reached = None if near is None else _try_to_minimise(likelihood, near)
    if reached and separation.is_maximum(likelihood, reached[0], _largest_entries(problem)):
        return reached
    if columns := separation.lone_separators(likelihood.sample, names):
        raise separation.separation_error(columns, jointly=False)
    # Rounding can mislead the solver either way, so its verdict is checked on centred columns.
    found = separation.solve(problem)
    if reached := _try_to_minimise(likelihood, problem.from_raw(found.weights)):
        if separation.is_maximum(likelihood, reached[0]):
            return reached
        if found.stop is Stop.CONVERGED and separation.is_only_collinear(likelihood, reached[0]):
            return reached
    separation.check_extremes(likelihood, names)
    columns = separation.joint_separators(problem, found.weights, names)
    raise separation.separation_error(columns, jointly=True)


def _largest_entries(problem: Problem) -> Floats:
    """A bound on the size of each centred column's entries."""
    with np.errstate(over="ignore"):
        return np.sqrt(problem.squares / problem.rows.costs.min())


def _try_to_minimise(likelihood: Likelihood, start: Floats) -> tuple[Estimate, Floats] | None:
    try:
        return _minimise(likelihood, start, likelihood.free)
    except NoMinimumError:
        return None


def _minimise(likelihood: Likelihood, start: Floats, free: Indices) -> tuple[Estimate, Floats]:
    against_reference = start if start.shape[1] == 1 else start - start[:, :1]
    point = likelihood.at(against_reference)
    return LBFGS(likelihood, likelihood.hessian(point), free).run(point)
