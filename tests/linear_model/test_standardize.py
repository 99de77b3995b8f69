import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from fastlogit import (
    LogisticRegression,
    LogisticRegressionCV,
    TableClassifier,
    load,
    logistic_path,
)
from tests.oracles import Objective
from tests.samples import csr, documents, table

UNITS = np.geomspace(1e-6, 1e6, 8)
WEIGHTS = np.arange(200) % 4


def deviations(X, weights=None):
    X = X.toarray() if sp.issparse(X) else X
    centred = X - np.average(X, axis=0, weights=weights)
    found = np.sqrt(np.average(centred**2, axis=0, weights=weights))
    return np.where(found > 0, found, 1)


@pytest.mark.parametrize("store", [np.asarray, csr])
@pytest.mark.parametrize("l1_ratio", [0, 0.4, 1])
@pytest.mark.parametrize(
    ("classes", "settings"),
    [
        (2, {}),
        (2, {"solver": "dual"}),
        (2, {"fit_intercept": False}),
        (2, {"class_weight": {0: 1, 1: 5}}),
        (2, {"penalty_factor": [0, 2, 1, 1, 1, 1, 1, 0.5]}),
        (3, {}),
        (3, {"multi_class": "ovr"}),
    ],
    ids=str,
)
def test_the_fit_is_that_on_scaled_columns(store, l1_ratio, classes, settings):
    X, y = table(classes=classes, density=0.6)
    X = (X + np.arange(8) % 2 * 5) * UNITS
    scales = deviations(X, WEIGHTS * (1 + 4 * y * ("class_weight" in settings)))
    plain = LogisticRegression(C=0.1, l1_ratio=l1_ratio, tol=1e-10, **settings)
    model = clone(plain).set_params(standardize=True).fit(store(X), y, WEIGHTS)
    plain.fit(X / scales, y, WEIGHTS)
    assert_allclose(model.objective_, plain.objective_, rtol=1e-9)
    assert_allclose(model.coef_ * scales, plain.coef_, atol=2e-4)


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_the_gap_bounds_the_standardised_objective(l1_ratio):
    X, y = documents(500, 900)
    scales, settings = deviations(X), {"C": 0.05, "l1_ratio": l1_ratio}
    scaled = X @ sp.diags(1 / scales)
    model = LogisticRegression(standardize=True, tol=1e-3, **settings).fit(X, y)
    best = LogisticRegression(tol=1e-10, **settings).fit(scaled, y).objective_
    value = Objective(scaled, y, 0.05, l1_ratio).value(model.coef_ * scales, model.intercept_)
    assert_allclose(model.objective_, value, rtol=1e-10)
    assert value - best <= model.gap_ * value


@pytest.mark.parametrize(
    ("l1_ratio", "intercept", "expected"),
    [
        (1, True, [-39.623264, 0.0010352506, 12.394776, 0.780013, -0.34515064]),
        (0.5, True, [-42.907481, 0.0010695062, 15.542914, 0.84433921, -0.51246666]),
        (0, True, [-45.808669, 0.0011016713, 18.342882, 0.90113889, -0.66345544]),
        (0.5, False, [0, 0.0009646923, 12.433442, -0.011164997, -0.49797997]),
    ],
)
def test_glmnet_agrees(l1_ratio, intercept, expected):
    """From glmnet 5.0, with family="binomial", these weights, lambda=0.03 and thresh=1e-20."""
    i = np.arange(60)
    X, weights = np.c_[1000 * np.sin(i), i % 7 / 100, 50 + np.cos(3 * i), i % 5 == 0], 1 + i % 3
    y = np.sin(i) + i % 7 / 4 + np.cos(3 * i) / 2 + 1.5 * np.sin(i * i) > 0.8
    settings = {"l1_ratio": l1_ratio, "fit_intercept": intercept, "standardize": True}
    model = LogisticRegression(C=1 / (0.03 * weights.sum()), tol=1e-12, **settings)
    model.fit(X, y, weights)
    assert_allclose(np.r_[model.intercept_, model.coef_[0]], expected, rtol=1e-5)


@pytest.mark.parametrize("store", [np.asarray, csr])
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_huge_means_and_columns_that_never_vary_change_nothing(store, l1_ratio):
    X, y = table()
    model = LogisticRegression(C=0.1, l1_ratio=l1_ratio, standardize=True)
    plain = clone(model).fit(X, y, WEIGHTS)
    rounded = np.where(y, 0.1 + 0.2, 0.3)
    idle = np.c_[np.zeros(200), np.full(200, 1e9 / 7), rounded, WEIGHTS == 0]
    model.fit(store(np.c_[X + 1e7, idle]), y, WEIGHTS)
    assert_allclose(model.objective_, plain.objective_, rtol=1e-6)
    assert_allclose(model.coef_[:, 8:], 0, atol=1e-9)


def test_a_constant_column_stands_for_a_missing_intercept():
    X, y = table()
    model = LogisticRegression(C=0.01, standardize=True, tol=1e-10)
    own = clone(model).set_params(fit_intercept=False).fit(np.c_[X + 3, np.full(200, 0.1)], y)
    model.fit(X + 3, y)
    assert_allclose(own.coef_[0], np.r_[model.coef_[0], 10 * model.intercept_], atol=1e-3)


def test_bounds_are_in_the_units_of_X():
    X, y = table()
    model = LogisticRegression(standardize=True, bounds=(-0.1 / UNITS, 0.1 / UNITS))
    assert_allclose(np.abs(model.fit(X * UNITS, y).coef_ * UNITS).max(), 0.1)


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_the_grid_and_the_path_are_those_of_scaled_columns(l1_ratio):
    X, y = table()
    X = (X - X.mean(axis=0)) * UNITS
    path = logistic_path(X, y, Cs=12, l1_ratio=l1_ratio, standardize=True)
    plain = logistic_path(X / deviations(X), y, Cs=12, l1_ratio=l1_ratio)
    assert_allclose(path.Cs, plain.Cs, rtol=1e-6)
    assert_allclose(path.objectives, plain.objectives, rtol=2e-6)


@pytest.mark.parametrize("data", [table(), documents(600, 2000)], ids=["table", "text"])
def test_every_fold_has_the_scales_of_all_rows(data):
    X, y = data
    folds = [
        (np.flatnonzero(np.arange(len(y)) % 4 != k), np.arange(k, len(y), 4)) for k in range(4)
    ]
    plain = LogisticRegressionCV(Cs=[1e-5, 1e-3, 0.1, 3], l1_ratios=[0, 0.5], cv=folds, tol=1e-9)
    search = clone(plain).set_params(standardize=True).fit(X, y)
    plain.fit(X @ sp.diags(1 / deviations(X)), y)
    assert_allclose(search.scores_, plain.scores_, rtol=1e-3)
    assert_allclose(search.objective_, plain.objective_, rtol=1e-8)


def test_on_disk_saved_and_warm(tmp_path):
    X, y = table(density=0.5)
    X = csr(X * UNITS)
    model = LogisticRegression(standardize=True, warm_start=True, l1_ratio=0.5)
    whole = clone(model).fit(X, y)
    model.fit_chunks([(X[:90], y[:90]), (X[90:], y[90:])], memory=0).save(tmp_path / "model")
    assert_allclose(model.objective_, whole.objective_, rtol=1e-6)
    model = load(tmp_path / "model").fit(X, y)
    assert_allclose(model.objective_, whole.objective_, rtol=1e-6)
    assert model.n_iter_ < whole.n_iter_


@pytest.mark.parametrize("settings", [{}, {"cv": 3}])
def test_a_table_standardises_only_its_numbers(settings):
    X, y = table()
    frame = pd.DataFrame({"x": X[:, 0], "level": np.where(X[:, 1] > 1, "a", "b")})
    whole = TableClassifier(**settings).fit(frame, y)
    plain = type(whole.model_)(**settings).fit(whole.encoder_.transform(frame), y)
    assert_array_equal(whole.coef_, plain.coef_)


@pytest.mark.parametrize("at_once", [500, 10**6])
def test_an_entry_that_is_stored_in_two_parts_counts_as_their_sum(monkeypatch, at_once):
    monkeypatch.setattr("fastlogit.problem.deviations.ENTRIES_AT_ONCE", at_once)
    X, y = table(1000)
    X[:, 1] += 100
    X[1, 0], weights = 60, (np.arange(1000) + 1) % 4
    whole = csr(X)
    values, indices = np.insert(whole.data, 8, 30), np.insert(whole.indices, 8, 0)
    values[9] = 30
    split = sp.csr_array((values, indices, whole.indptr + (np.arange(1001) > 1)), X.shape)
    model = LogisticRegression(C=0.01, standardize=True, tol=1e-9)
    expected = model.fit(X, y, weights).objective_
    assert_allclose(model.fit(split, y, weights).objective_, expected, rtol=1e-8)


@pytest.mark.parametrize("store", [np.asarray, csr])
@pytest.mark.parametrize("unit", [1e-161, 1e-200])
def test_a_column_whose_squares_underflow_is_not_taken_for_empty(store, unit):
    X, y = table()
    X[:, 2] *= unit
    with pytest.raises(ValueError, match="too small to standardise in column 2"):
        LogisticRegression(standardize=True).fit(store(X), y)
