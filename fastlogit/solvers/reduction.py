"""Under L2, any set of penalised columns can be replaced by one column for each row.

Their optimal weights are diag(1 / l2) X' a for some a, so their scores are K a and their penalty is
a' K a / 2, where K = X diag(1 / l2) X'. With K = Z Z' and v = Z' a, these are Z v and v' v / 2:
the same model on the columns of Z. The duals belong to the rows, so both problems share them.
"""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from fastlogit.kernels.solvers import columns
from fastlogit.problem.design import Design
from fastlogit.problem.passes import moments
from fastlogit.problem.penalty import Penalty, PenaltyShape
from fastlogit.problem.problem import Problem
from fastlogit.problem.rows import rows_of
from fastlogit.problem.selection import copy_as_design
from fastlogit.runtime.types import Floats, Indices
from fastlogit.solvers.certificate import balance, certify
from fastlogit.solvers.solution import Solution, Start, Stop


def can_reduce(problem: Problem) -> bool:
    in_memory = not problem.rows.fixed_shares and problem.rows.matrix.spool is None
    return problem.penalty.smooth and in_memory and not problem.members


class Reduction(ABC):
    """The `reduced` problem: Z, then the features that stay `apart` from K, then the intercept."""

    def __init__(self, problem: Problem, apart: Indices) -> None:
        rows, strength = problem.rows, problem.penalty.strength
        self._problem, self._apart = problem, problem.with_intercept(apart)
        folded = np.delete(np.arange(problem.penalty.shape.n_features), apart)
        self._inverse_l2 = np.zeros((rows.shape[0], 1))
        self._inverse_l2[folded, 0] = 1 / problem.penalty.l2[folded]
        design = self._design(folded, apart)
        self._rank, matrix = design.shape[1] - len(apart), design.matrix(rows.matrix.intercept)
        factors = np.r_[np.ones(self._rank), problem.penalty.l2[apart]] / strength
        shape = PenaltyShape(len(factors), 0, factors, factors)
        penalty = Penalty(shape, strength, matrix.intercept)
        own, squares = rows.through(matrix), moments(matrix, rows.costs, rows.team)[:, 1].copy()
        self.reduced = replace(
            problem, rows=own, raw_rows=own, squares=squares, raw_squares=squares, penalty=penalty
        )

    def reduce(self, start: Start) -> Start:
        """A start with the same scores, and no larger a penalty."""
        weights = self._problem.from_raw(start.weights)
        scores = self._problem.rows.scores(weights * (self._inverse_l2 > 0))
        return Start(np.vstack([self._weights_for(scores), weights[self._apart]]))

    def restore(self, found: Solution, tol: float) -> Solution:
        """The reduced problem's solution as one of the whole, certified on the caller's rows."""
        problem, rows = self._problem, self._problem.rows
        a = self._combination(found.weights[: self._rank])
        unweighted = rows_of(rows.matrix, rows.targets, np.ones(rows.count), None, rows.team)
        weights = self._inverse_l2 * unweighted.gradient(a)  # a fold's held-out rows cost 0
        weights[self._apart] = found.weights[self._rank :]
        columns.settle(weights, problem.penalty)
        assert found.duals is not None
        whole = certify(problem, problem.to_raw(weights), found.duals, tol)
        if whole.gap > tol:
            whole = certify(problem, whole.weights, balance(problem, weights, found.duals), tol)
        stop = Stop.MAX_ITER if found.stop is Stop.MAX_ITER else Stop.STALLED
        return replace(whole, solver=found.solver, stop=stop if whole.gap > tol else Stop.CONVERGED)

    def _copy(self, features: Indices) -> Design:
        return copy_as_design(self._problem.raw_rows.matrix, features, self._problem.rows.team)

    @abstractmethod
    def _design(self, folded: Indices, apart: Indices) -> Design:
        """Z for the `folded` features, beside the others."""

    @abstractmethod
    def _weights_for(self, scores: Floats) -> Floats:
        """v, from Z v."""

    @abstractmethod
    def _combination(self, weights: Floats) -> Floats:
        """a, from v."""
