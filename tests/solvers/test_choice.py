"""Problems on which the first method that `auto` tries would crawl."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from fastlogit import LogisticRegression
from fastlogit.problem.rows import LocalRows
from tests.oracles import assert_optimal
from tests.samples import documents, table


def assert_as_good_as(solver, X, y, most_iterations, **parameters):
    model = LogisticRegression(random_state=0, **parameters).fit(X, y)
    assert model.converged_
    assert model.n_iter_[0] <= most_iterations
    reference = LogisticRegression(solver=solver, **parameters).fit(X, y)
    assert_allclose(model.objective_, reference.objective_, rtol=2e-6)


def test_a_lasso_on_spectra():
    rng = np.random.default_rng(0)
    peaks = np.exp(-((np.linspace(0, 1, 2000) - rng.random((30, 1))) ** 2) / 0.005)
    amounts = rng.lognormal(0, 0.5, (300, 30))
    X = 1000 * (amounts @ peaks) + rng.normal(0, 1, (300, 2000))
    y = rng.logistic(size=300) < 2 * (amounts[:, 0] - amounts[:, 1])
    assert_as_good_as("newton-cholesky", X, y, 600, l1_ratio=1)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_lasso_with_a_few_long_documents(n_jobs):
    X, y = documents(n=2000, d=3000)
    X = sp.csr_array(X > 0, dtype=float)
    X = sp.vstack([*(X[k::5].sum(axis=0)[None] for k in range(5)), X[5:]], format="csr")
    assert_as_good_as("newton-cholesky", X, y, 600, l1_ratio=1, n_jobs=n_jobs)


def test_the_dual_solver_certifies_a_softmax_with_almost_no_penalty():
    X, y = documents(n=300, d=3000, classes=8)
    assert LogisticRegression(C=1e7, solver="dual", random_state=0).fit(X, y).converged_


def test_copies_with_different_labels_cost_conjugate_gradients_few_passes(monkeypatch):
    X, y = documents(n=500, d=6000, classes=3, length=80)
    X, y = sp.vstack([X, X[:3]], format="csr"), np.r_[y, (y[:3] + 1) % 3]
    passes, product = [], LocalRows.hessian_product
    monkeypatch.setattr(LocalRows, "hessian_product", lambda *a: passes.append(1) or product(*a))
    assert LogisticRegression(C=1e6, solver="newton-cg").fit(X, y).converged_
    assert len(passes) < 450


@pytest.mark.parametrize("intercept", [False, True])
def test_the_dual_solver_gets_past_a_working_set_of_unpenalised_columns(intercept):
    X, y = table(200, 40)
    settings = {"l1_ratio": 1, "penalty_factor": np.arange(40) >= 3, "fit_intercept": intercept}
    assert_optimal(LogisticRegression(C=0.005, solver="dual", **settings).fit(X, y), X, y)


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_the_last_newton_steps_reuse_a_dear_hessian(monkeypatch, l1_ratio):
    X, y = table(3000, 200)
    hessians, gram = [], LocalRows.gram
    monkeypatch.setattr(LocalRows, "gram", lambda *a: hessians.append(1) or gram(*a))
    model = LogisticRegression(l1_ratio=l1_ratio, solver="newton-cholesky").fit(X, y)
    assert_optimal(model, X, y)
    assert len(hessians) < model.n_iter_[0]
