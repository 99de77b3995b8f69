"""Short fits that each start from the last one's weights add up to a long one."""

import numpy as np
import pytest

from fastlogit import LogisticRegression
from tests.oracles import assert_optimal, objective_of
from tests.samples import SOLVERS, documents, table


@pytest.mark.filterwarnings("ignore::fastlogit.ConvergenceWarning")
@pytest.mark.parametrize("max_iter", [1, 3])
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "shape",
    [{}, {"l1_ratio": 1, "C": 3}, {"l1_ratio": 0.5}, {"bounds": (0, None)}, {"C": np.inf}],
    ids=str,
)
@pytest.mark.parametrize("text", [False, True])
def test_each_fit_gains_until_the_optimum(text, shape, classes, solver, max_iter):
    X, y = documents(200, 150, classes) if text else table(200, 6, classes)
    if shape.get("C") == np.inf and (text or solver == "dual"):
        shape = {"C": 10}  # text separates, and the dual solver needs a penalty
    model = LogisticRegression(solver=solver, max_iter=max_iter, warm_start=True, **shape)
    values = []
    while len(values) < 40 and not getattr(model, "converged_", False):
        model.fit(X, y)
        values.append(objective_of(model, X, y).value(model.coef_, model.intercept_))
    assert (np.diff(values) <= 1e-6 * values[-1]).all()
    assert values[-1] <= 1.001 * LogisticRegression(**shape).fit(X, y).objective_


@pytest.mark.parametrize("solver", SOLVERS)
def test_new_bounds_on_columns_with_large_means(solver):
    X, y = table(200, 40)
    model = LogisticRegression(warm_start=True, solver=solver).fit(X + 1e4, y)
    assert_optimal(model.set_params(bounds=(-0.1, 0.1)).fit(X + 1e4, y), X + 1e4, y)
