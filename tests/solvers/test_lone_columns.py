"""Conjugate gradients, with each row's columns of one entry merged."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from fastlogit import ConvergenceWarning, LogisticRegression
from fastlogit.solvers import estimates, lone_columns
from tests.oracles import assert_optimal
from tests.samples import STORAGES
from tests.solvers.reductions import record_restored


def words(classes=2, common=30):
    """Rows share the common columns. Most also have some of their own, and some have no row."""
    rng = np.random.default_rng(0)
    X = np.zeros((60, common + 5000))
    X[:, :common] = rng.poisson(0.3, (60, common))
    X[rng.integers(5, 60, 1500), common + rng.permutation(5000)[:1500]] = rng.normal(size=1500)
    return X.astype(np.float32).astype(float), np.arange(60) % classes


@pytest.fixture
def restored(monkeypatch):
    """The solutions that came back from merged columns."""
    monkeypatch.setattr(lone_columns, "LEAST_SAVING", 0)
    monkeypatch.setattr(estimates, "reduction_work", lambda _: np.inf)
    return record_restored(monkeypatch, lone_columns.MergedColumns)


@pytest.mark.parametrize("storage", [name for name in STORAGES if "csr" in name])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("common", [0, 30])
def test_the_optimum_is_that_of_all_the_columns(restored, storage, classes, intercept, common):
    X, y = words(classes, common)
    X = STORAGES[storage](X)
    model = LogisticRegression(C=100, solver="newton", fit_intercept=intercept).fit(X, y)
    assert restored[0].gap == model.gap_ <= model.tol
    assert_optimal(model, X, y)


def test_weights_factors_and_offsets(restored):
    (X, y), rng = words(), np.random.default_rng(1)
    given = {"sample_weight": np.arange(1, 61) % 5, "offset": rng.standard_normal(60)}
    model = LogisticRegression(penalty_factor=rng.uniform(0.1, 10, 5030), solver="newton")
    model.fit(sp.csr_array(X), y, **given)
    assert restored[0].gap == model.gap_ <= model.tol
    assert_optimal(model, X, y, **given)


def test_a_warm_start_carries_over(restored):
    X, y = words()
    model = LogisticRegression(C=100, solver="newton", warm_start=True, max_iter=2)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model.fit(sp.csr_array(X), y)
    before = model.set_params(max_iter=100).fit(sp.csr_array(X), y).objective_
    assert model.fit(sp.csr_array(X), y).n_iter_[0] == 1
    assert_allclose(model.objective_, before, rtol=1e-6)
    assert len(restored) == 3
