"""The Newton step within a lasso's dual descent."""

import numpy as np
import pytest
import scipy.sparse as sp

from fastlogit import LogisticRegression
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
        assert evaluate(problem, weights).objective <= 2 * point.objective


def test_twin_columns_may_drift_further_than_the_model_is_large():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(300, 40)) * (rng.random((300, 40)) < 0.02)
    X[:, 1::2] = X[:, ::2] * (1 + 1e-3 * rng.normal(size=(300, 20)))
    y = X @ rng.normal(size=40) + rng.normal(size=300) > 0
    X *= 10 ** rng.uniform(-3, 3, 40)
    assert LogisticRegression(l1_ratio=1, C=1000, solver="dual").fit(sp.csr_array(X), y).converged_
