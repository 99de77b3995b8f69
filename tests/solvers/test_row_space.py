"""Wide problems, solved with a column for each row."""

import math

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from fastlogit import ConvergenceWarning, LogisticRegression, LogisticRegressionCV
from fastlogit.solvers import choice, row_space
from tests.oracles import assert_optimal
from tests.samples import documents
from tests.solvers.reductions import record_restored


def measurements(n=40, d=600, classes=2):
    """Correlated, and in very different units."""
    rng = np.random.default_rng(0)
    logs = rng.normal(1, 1.5, d) + rng.standard_normal((n, 4)) @ rng.normal(0, 0.3, (4, d))
    return np.exp(logs + rng.normal(0, 0.1, (n, d))), np.arange(n) % classes


@pytest.fixture
def restored(monkeypatch):
    """The solutions that came back from the rows' space."""
    return record_restored(monkeypatch, row_space.RowSpace)


@pytest.mark.parametrize("store", [np.array, np.float32, sp.csr_array])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("intercept", [True, False])
def test_raw_measurements_are_certified_in_few_iterations(restored, store, classes, intercept):
    X, y = measurements(classes=classes)
    model = LogisticRegression(fit_intercept=intercept).fit(store(X), y)
    assert restored[0].gap == model.gap_ <= model.tol
    assert model.n_iter_[0] < 100
    assert_optimal(model, store(X), y)


def test_weights_factors_offsets_and_repeated_rows(restored, monkeypatch):
    monkeypatch.setattr(row_space, "ENTRIES_AT_ONCE", 4000)
    X, y = measurements()
    X[1], X[3], rng = X[0], X[2], np.random.default_rng(1)
    factors = np.r_[0, 0, rng.uniform(0.1, 10, 598)]
    given = {"sample_weight": np.arange(1, 41) % 5, "offset": rng.standard_normal(40)}
    model = LogisticRegression(penalty_factor=factors, solver="newton").fit(X, y, **given)
    assert restored[0].gap == model.gap_ <= model.tol
    assert_optimal(model, X, y, **given)


def test_sparse_words_beside_a_timestamp(restored):
    X, y = documents(n=200, d=6000)
    X = sp.hstack([X, 1.7e9 + 3600 * np.arange(200)[:, None]], format="csr")
    model = LogisticRegression(C=100, solver="newton").fit(X, y)
    assert restored[0].gap == model.gap_ <= model.tol
    reference = LogisticRegression(C=100, solver="newton-cg", tol=1e-8).fit(X, y)
    assert_allclose(model.objective_, reference.objective_, rtol=1e-6)


def test_columns_that_would_drown_the_others_stay_apart(restored):
    X, y = measurements()
    X[:, :10] *= 1e8
    model = LogisticRegression().fit(X, y)
    assert restored[0].gap == model.gap_ <= model.tol
    reference = LogisticRegression(solver="newton-cholesky").fit(X, y)
    assert_allclose(model.objective_, reference.objective_, rtol=2e-6)


def test_a_warm_start_carries_over(restored):
    X, y = measurements()
    model = LogisticRegression(solver="newton", warm_start=True, max_iter=3)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model.fit(X, y)
    model.set_params(max_iter=100).fit(X, y)
    assert model.fit(X, y).n_iter_[0] <= 2
    assert len(restored) == 3


def test_the_whole_problem_finishes_what_the_reduced_one_left(restored, monkeypatch):
    monkeypatch.setattr(choice, "REDUCED_TOL", 1e5)
    X, y = measurements()
    model = LogisticRegression(solver="newton").fit(X, y)
    assert math.inf > restored[0].gap > model.tol >= model.gap_


def test_folds_of_a_batch_whose_held_out_rows_cost_nothing(restored):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 700)) * (rng.random((300, 700)) < 0.02)
    y = X @ rng.standard_normal(700) > 0
    X[3, 0] = 1e20  # too much for the dual solver, so the folds are finished alone
    LogisticRegressionCV(Cs=[1.0]).fit(sp.csr_array(X), y)
    assert restored
    assert all(np.isfinite(found.weights).all() for found in restored)


def test_huge_columns_that_leave_the_reduced_problem_wide():
    X = np.random.default_rng(0).standard_normal((100, 400))
    X[:2, :90] = 999_999_999
    assert LogisticRegression().fit(X, np.arange(100) % 2).converged_


@pytest.mark.parametrize("store", [np.array, sp.csr_array])
@pytest.mark.parametrize("value", [0, 1e-200])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("intercept", [True, False])
def test_rows_that_span_nothing(store, value, classes, intercept):
    X, y = store(value * np.eye(6, 5000)), np.arange(6) % classes
    model = LogisticRegression(fit_intercept=intercept, solver="newton").fit(X, y)
    assert model.converged_
    assert_allclose(model.predict_proba(X), 1 / classes)
