"""The likelihood of a sample, with or without Firth's penalty, and a fit at its maximum.

Weights are laid out as the solvers have them: a row for each centred column and a last one for the
intercept. With three or more classes the first class is the reference, and its weights stay at 0.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack
from scipy.special import entr, gammaln

from fastlogit.kernels import elementwise
from fastlogit.kernels.rows.matrix import Matrix
from fastlogit.kernels.solvers import quadratic
from fastlogit.linear_model.base import probabilities
from fastlogit.problem.design import Design
from fastlogit.problem.rows import LocalRows
from fastlogit.problem.targets import Targets
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats
from fastlogit.stats.inference import rowwise
from fastlogit.stats.inference.weights import are_whole


@dataclass(frozen=True)
class Observations:
    design: Design
    targets: Targets  # its weights are the copies of a row times its trials
    copies: Floats  # how many observations each row stands for
    shift: Floats  # what centres each column
    survey: bool = False  # whether the copies are sampling weights

    @property
    def weights(self) -> Floats:
        return self.copies if self.targets.weights is None else self.targets.weights

    @cached_property
    def repeats(self) -> Floats:
        """How many separate, identical rows each row is. A sampled row is one, whatever its
        weight, and so is a share, whose weight is its trials."""
        shares = self.targets.counted and np.allclose(self.weights, self.copies)
        counts = not (self.survey or shares) and are_whole(self.copies)
        return np.sign(self.weights) * (self.copies if counts else 1)

    def class_shares(self) -> Floats:
        """What was observed, with a column for each class."""
        values, classes = self.targets.values, np.arange(len(self.targets.classes))
        return values if self.targets.counted else values[:, None] == classes

    def centred(self, design: Design) -> Matrix:
        matrix = design.matrix(intercept=True)
        return matrix.shifted(self.shift) if self.shift.any() else matrix

    def binomial_constants(self) -> tuple[float, float]:
        """Where y holds counts: the log of the ways to order them, which the likelihood includes,
        and the loss of the model that fits each row exactly, from which deviance is measured."""
        shares, weights = self.targets.values, self.targets.weights
        if not self.targets.counted or weights is None:
            return 0.0, 0.0
        trials = np.divide(weights, self.copies, out=np.zeros(len(weights)), where=self.copies > 0)
        ways = gammaln(trials + 1) - gammaln(trials[:, None] * shares + 1).sum(axis=1)
        return float((self.copies * ways).sum()), float((weights * entr(shares).sum(axis=1)).sum())


@dataclass
class Estimate:
    """Some weights, and the likelihood there."""

    weights: Floats
    loss: float  # minus the log-likelihood, and minus Firth's penalty if there is one
    gradient: Floats
    residuals: Floats
    hessian: Floats | None = None  # of the loss without the penalty, once it is known
    noise: float = 0.0  # the rounding of the penalty


class Likelihood:
    def __init__(self, sample: Observations, firth: bool, team: Team) -> None:
        self.sample, self.firth, self.team = sample, firth, team
        targets = sample.targets
        self.matrix = sample.centred(sample.design)
        self.row_weights = sample.weights
        self.shares = targets.probabilities()  # observed, as (rows, scores)
        self.rows = LocalRows(self.matrix, self.shares, self.row_weights, targets.offsets, team)
        self.n_equations = len(targets.classes) - 1
        places = np.arange(math.prod(self.rows.shape), dtype=np.int64).reshape(self.rows.shape)
        self.free = places[:, -self.n_equations :].ravel()  # in the flattened weights

    def at(self, weights: Floats) -> Estimate:
        point = Estimate(weights, *self.rows.loss_and_gradient(weights))
        if self.firth:
            self._penalise(point)
        return point

    def hessian(self, point: Estimate) -> Floats:
        if point.hessian is None:
            point.hessian = self.rows.gram(point.residuals)
        return point.hessian

    def information(self, point: Estimate) -> Floats:
        """Fisher's information about the free weights."""
        return self.among_free(self.hessian(point).copy())

    def among_free(self, gram: Floats) -> Floats:
        """The free weights' part of a kernel's padded triangle, which is first made symmetric."""
        quadratic.mirror(gram)
        return gram[np.ix_(self.free, self.free)]

    def root(self, point: Estimate) -> Floats | None:
        """A triangular root of the information's inverse; None if there is no inverse."""
        factor, failed = lapack.dpotrf(self.information(point), clean=1)
        if failed or not np.isfinite(factor).all():
            return None
        root = np.ascontiguousarray(lapack.dtrtri(factor)[0])
        return root.reshape(-1, self.n_equations, len(self.free))

    def inflation(self, point: Estimate, root: Floats) -> float:
        """About how many times inverting the information magnifies its rounding."""
        scaled = root.reshape(len(self.free), -1).T * np.sqrt(self.information(point).diagonal())
        return float(np.einsum("qj,qj->", scaled, scaled))

    def scores(self, weights: Floats) -> Floats:
        scores, offsets = self.rows.scores(weights), self.sample.targets.offsets
        return scores if offsets is None else scores + offsets

    def probabilities(self, weights: Floats) -> Floats:
        """A column for each class."""
        kind = "binary" if self.n_equations == 1 else "multinomial"
        return probabilities(self.scores(weights), kind, log=False)

    def losses_and_errors(self, weights: Floats) -> tuple[Floats, Floats]:
        """Each row's unweighted loss, and its observed minus fitted share for each score."""
        losses, residuals = np.empty(len(self.shares)), np.empty(self.shares.shape)
        elementwise.losses_and_residuals(self.scores(weights), self.shares, losses, residuals)
        return losses, -residuals

    def score_residuals(self, weights: Floats) -> Floats:
        """The gradient of each row's log-likelihood in each equation's log-odds."""
        errors = self.losses_and_errors(weights)[1]
        return self.row_weights[:, None] * errors[:, -self.n_equations :]

    def _penalise(self, point: Estimate) -> None:
        """Add half the log-determinant of the information to the log-likelihood."""
        root = self.root(point)
        if root is None:
            point.loss = math.inf
            return
        point.loss += np.log(root.reshape(len(self.free), -1).diagonal()).sum()
        point.noise = min(1e-15 * self.inflation(point, root), 1e-3)
        proba = self.probabilities(point.weights)[:, 1:]
        gradients = np.empty(proba.shape)
        for rows, covariance in rowwise.log_odds_covariances(self.matrix, root, self.team):
            p = proba[rows]
            own = np.einsum("iaa->ia", covariance) - 2 * np.einsum("iab,ib->ia", covariance, p)
            gradients[rows] = p * (own - np.einsum("ia,ia->i", p, own)[:, None])
        gradients *= self.row_weights[:, None] / 2
        total = rowwise.transposed_product(self.matrix, gradients, self.team)
        point.gradient[:, -self.n_equations :] -= total


@dataclass(frozen=True)
class Maximum:
    """A fit, from which everything else is computed when it is asked for."""

    sample: Observations
    firth: bool
    n_jobs: int | None
    weights: Floats
    loss: float  # minus the log-likelihood,
    penalised_loss: float  # and the same with Firth's penalty, if there is one
    root: Floats  # of the model's covariance; see rowwise.py

    @contextmanager
    def likelihood(self) -> Iterator[Likelihood]:
        """The likelihood again. X was not copied, so first make sure that it is as it was."""
        with Team(self.n_jobs) as team:
            likelihood = Likelihood(self.sample, self.firth, team)
            loss = likelihood.rows.loss_and_gradient(self.weights)[0]
            if not math.isclose(loss, self.loss, rel_tol=1e-11):
                raise ValueError(
                    "The data has been changed in place since infer was called. Call it again."
                )
            yield likelihood

    @cached_property
    def equations(self) -> Floats:
        """The free weights, as (columns, equations)."""
        return self.weights[:, -self.root.shape[1] :]

    def uncentred(self, array: Floats) -> Floats:
        """From (centred columns, equations, ...) to (equations, terms, ...), intercept first."""
        intercept = array[-1] - np.einsum("j,j...->...", self.sample.shift, array[:-1])
        return np.ascontiguousarray(np.concatenate([intercept[None], array[:-1]]).swapaxes(0, 1))
