"""Confidence intervals: from the profile likelihood, and for predicted probabilities."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logsumexp, softmax

from fastlogit.kernels.rows.matrix import Matrix
from fastlogit.kernels.solvers import columns
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats
from fastlogit.stats.confidence import critical_value
from fastlogit.stats.inference import rowwise
from fastlogit.stats.inference.lbfgs import LBFGS, NoMinimumError
from fastlogit.stats.inference.likelihood import Estimate, Likelihood, Maximum

MAX_TRIALS = 100


class Interval(NamedTuple):
    """Predicted probabilities, and the ends of their confidence intervals."""

    probability: Floats
    low: Floats
    high: Floats


def profile_intervals(maximum: Maximum, level: float) -> Floats:
    """(equations, terms, 2): where the likelihood-ratio test of each coefficient just rejects."""
    z, out = critical_value(level), np.empty((*maximum.equations.T.shape, 2))
    with maximum.likelihood() as likelihood:
        top = likelihood.at(maximum.weights)
        for place, held, error in _coefficients(maximum):
            down, up = (_reach(likelihood, top, side * held / error, z) for side in (-1, 1))
            out[place] = columns.inner(held, top.weights) + error * np.array([-down, up])
    return out


def profile_roots(maximum: Maximum) -> Floats:
    """(equations, terms): the signed root of the likelihood-ratio statistic of each being 0."""
    out = np.empty(maximum.equations.T.shape)
    with maximum.likelihood() as likelihood:
        top = likelihood.at(maximum.weights)
        for place, held, error in _coefficients(maximum):
            wald = columns.inner(held, top.weights) / error
            out[place] = math.copysign(_root_at(likelihood, top, held / error, -wald), wald)
    return out


def _coefficients(maximum: Maximum) -> Iterator[tuple[tuple[int, int], Floats, float]]:
    """Each one's place, what gives it as an inner product with the weights, and its error."""
    n_terms, n_equations = maximum.equations.shape
    for equation, term in np.ndindex(n_equations, n_terms):
        held = np.zeros(maximum.weights.shape)
        if term:
            held[term - 1, equation - n_equations] = 1
        else:
            held[:, equation - n_equations] = np.append(-maximum.sample.shift, 1)
        spread = np.einsum("ja,jaq->q", held[:, -n_equations:], maximum.root)
        yield (equation, term), held, math.sqrt((spread**2).sum())


def _root_at(likelihood: Likelihood, top: Estimate, held: Floats, goal: float) -> float:
    """The root of twice the loss's rise, once the held value has moved by `goal`."""
    minimiser = LBFGS(likelihood, likelihood.hessian(top), likelihood.free, held)
    tolerance = 1e-14 / likelihood.row_weights.sum()
    point, left, stride = top, goal, goal
    for _ in range(MAX_TRIALS):
        trial = likelihood.at(point.weights + stride * minimiser.response)
        try:
            if not trial.loss < top.loss + 10 * (1 + goal * goal):
                raise NoMinimumError
            point, left = minimiser.run(trial, tolerance)[0], left - stride
        except NoMinimumError:  # too wild a guess to start from
            stride /= 2
            continue
        if not left:
            return math.sqrt(2 * max(point.loss - top.loss, 0))
        stride = left
    return math.nan


def _reach(likelihood: Likelihood, top: Estimate, held: Floats, z: float) -> float:
    """How far the held value can rise before the root of twice the loss's rise is z.

    That root is nearly linear in the distance, so Newton's method on it takes few trials.
    """
    minimiser = LBFGS(likelihood, likelihood.hessian(top), likelihood.free, held)
    tolerance = 1e-12 / likelihood.row_weights.sum()
    point, at, goal, low, high = top, 0.0, z, 0.0, math.inf
    for _ in range(MAX_TRIALS):
        trial = likelihood.at(point.weights + (goal - at) * minimiser.response)
        try:
            if not trial.loss < top.loss + 10 * (1 + z * z):
                raise NoMinimumError
            point, at = minimiser.run(trial, tolerance)[0], goal
        except NoMinimumError:  # too wild a guess to start from
            goal = (at + goal) / 2
            continue
        root = math.sqrt(2 * max(point.loss - top.loss, 0))
        slope = columns.inner(minimiser.response, point.gradient)
        low, high = (at, high) if root < z else (low, at)
        goal = at + (z - root) * root / slope if slope * root > 0 else math.inf
        if abs(goal - at) < 1e-5 * at:  # what is left is about the square of that
            return goal
        if high - low < 1e-9 * at:  # under Firth's penalty the profile can jump
            return at
        if not low < goal < min(high, 4 * at):
            goal = min((low + high) / 2, 4 * at)
    return math.nan


def probability_intervals(
    matrix: Matrix, scores: Floats, root: Floats, level: float, df: float, team: Team
) -> Interval:
    """Wald intervals for the log-odds of each class against the rest, as probabilities."""
    z, binary = critical_value(level, df), scores.shape[1] == 1
    if binary:
        scores = np.hstack([np.zeros(scores.shape), scores])
    log_odds, variances = np.zeros(scores.shape), np.zeros(scores.shape)
    for rows, covariance in rowwise.log_odds_covariances(matrix, root, team):
        for k in range(binary, scores.shape[1]):
            others = scores[rows].copy()
            others[:, k] = -np.inf
            log_odds[rows, k] = scores[rows, k] - logsumexp(others, axis=1)
            slopes = -softmax(others, axis=1)
            slopes[:, k] = 1
            variances[rows, k] = np.einsum("ia,iab,ib->i", slopes[:, 1:], covariance, slopes[:, 1:])
    if binary:
        log_odds, variances = log_odds[:, 1], variances[:, 1]
    margin = z * np.sqrt(np.maximum(variances, 0))
    return Interval(expit(log_odds), expit(log_odds - margin), expit(log_odds + margin))
