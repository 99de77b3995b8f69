"""The Newton step within a lasso's dual descent."""

import numpy as np
import pytest

from fastlogit.runtime.team import Team
from fastlogit.solvers.dual.drift import end_drift
from fastlogit.solvers.newton.line_search import evaluate
from tests.problem.test_packing import problem_of


@pytest.mark.parametrize("doubt", [1e-4, 1e-12])
def test_a_row_that_looks_certainly_wrong_does_not_throw_the_weights_far(doubt):
    X = np.zeros((40, 2))
    X[:, 0], X[0, 1] = np.random.default_rng(0).standard_normal(40) + np.arange(40) % 2, 5
    with Team(1) as team:
        problem = problem_of(X, team, l1_ratio=1)
        point = evaluate(problem, np.array([[1], [0], [-0.5]]))
        point.residuals[0] = 1 - doubt
        weights, _ = end_drift(problem, point.weights.copy(), point.residuals)
        assert evaluate(problem, weights).objective <= point.objective
