"""Models that share their passes must each be what a fit of their own gives, with a true gap."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

from fastlogit import ConvergenceWarning, LogisticRegression, LogisticRegressionCV, logistic_path
from fastlogit.solvers import path as path_module
from fastlogit.solvers.path import stretches
from tests.oracles import Objective, assert_optimal
from tests.samples import STORAGES, documents, table


@pytest.fixture
def batches(monkeypatch):
    """The size of each batch that is solved."""
    sizes, solve_batch = [], path_module.solve_batch

    def counted(batch, *arguments):
        sizes.append(len(batch.members))
        return solve_batch(batch, *arguments)

    monkeypatch.setattr(path_module, "solve_batch", counted)
    return sizes


def assert_path_is_optimal(path, X, y, l1_ratio, every=4, options=None, **per_row):
    assert path.gaps.max() <= 1e-6
    for k in range(len(path.Cs) - 1, 0, -every):
        settings = {"C": path.Cs[k], "l1_ratio": l1_ratio, **(options or {})}
        value = Objective(X, y, **settings, **per_row).value(path.coefs[k], path.intercepts[k])
        assert_allclose(path.objectives[k], value, rtol=1e-9)
        best = LogisticRegression(tol=1e-10, **settings).fit(X, y, **per_row).objective_
        assert value - best <= (path.gaps[k] + 1e-12) * value


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("solver", ["auto", "dual"])
def test_a_paths_stretches(batches, storage, l1_ratio, solver):
    X, y = table(500, 40, density=0.5)
    X = STORAGES[storage](X + np.eye(40)[3] * 50)
    path = logistic_path(X, y, Cs=np.geomspace(0.02, 1, 21), l1_ratio=l1_ratio, solver=solver)
    assert max(batches) > 4
    assert_path_is_optimal(path, X, y, l1_ratio)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("intercept", [False, True])
def test_a_path_on_text_with_weights_and_offsets(batches, many_threads, l1_ratio, intercept):
    X, y = documents(2000, 4000)
    rng, options = np.random.default_rng(0), {"fit_intercept": intercept}
    options["penalty_factor"] = rng.uniform(0.5, 2, 4000) if l1_ratio else 1.0
    per_row = {"sample_weight": rng.integers(0, 4, 2000), "offset": rng.normal(0, 0.3, 2000)}
    Cs = np.geomspace(0.05, 20, 30)
    path = logistic_path(X, y, Cs=Cs, l1_ratio=l1_ratio, n_jobs=2, **options, **per_row)
    assert batches
    assert_path_is_optimal(path, X, y, l1_ratio, 9, options, **per_row)


def test_a_column_that_the_working_set_missed_is_found(batches, monkeypatch):
    monkeypatch.setattr("fastlogit.solvers.working_set.LIKELY_ALONG_PATH", 5)
    X, y = table(400, 60)
    path = logistic_path(X, y, Cs=np.geomspace(0.02, 0.3, 17), l1_ratio=1)
    assert batches == [8, 8]
    assert_path_is_optimal(path, X, y, 1, every=2)


def test_repeated_and_infinite_values_of_C():
    X, y = table(300, 5)
    path = logistic_path(X, y, Cs=[1, 1, 1, 1, 1.1, 1.2, 1.3, np.inf, np.inf, np.inf])
    assert_path_is_optimal(path, X, y, 0, every=1)


def test_stretches_cover_the_grid_in_order():
    Cs = [*np.geomspace(1, 3, 20), 100, 1e3, 1.1e3, 1e5]
    found = list(stretches(Cs))
    assert [k for points in found for k in points] == list(range(len(Cs)))
    assert [len(points) for points in found] == [1, 8, 8, 3, 1, 1, 1, 1]


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("count", [5, 11])
def test_labels(batches, many_threads, class_weight, count):
    X, y = documents(2000, 4000, classes=count)
    Y = np.eye(count, dtype=int)[y]
    Y[:, 0] = np.arange(2000) < 2
    Y[::3, 1] = 1
    joint = LogisticRegression(C=5, class_weight=class_weight, n_jobs=2).fit(X, Y)
    assert batches == [count]
    alone = LogisticRegression(C=5, class_weight=class_weight, tol=1e-10)
    for k, labels in enumerate(Y.T):
        weights = 1000 / np.bincount(labels)[labels] if class_weight else 1.0
        objective = Objective(X, labels, C=5, sample_weight=weights)
        value = objective.value(joint.coef_[k, None], joint.intercept_[k])
        assert value - alone.fit(X, labels).objective_ <= joint.gap_ * value <= 1e-6 * value


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_folds(batches, l1_ratio, class_weight):
    X, y = documents(2000, 4000)
    weights = np.arange(2000) % 3
    folds = [(np.flatnonzero(np.arange(2000) % 5 != k), np.arange(k, 2000, 5)) for k in range(5)]
    options = {"class_weight": class_weight, "tol": 1e-9}
    search = LogisticRegressionCV(
        Cs=[0.3, 3, 300], l1_ratios=[l1_ratio], cv=folds, scoring="roc_auc", **options
    )
    search.fit(X, y, weights)
    assert batches == [5] * 3
    for (train, test), scores in zip(folds[::2], search.scores_[::2, 0], strict=True):
        model = LogisticRegression(C=3, l1_ratio=l1_ratio, **options)
        p = model.fit(X[train], y[train], weights[train]).predict_proba(X[test])
        expected = roc_auc_score(y[test], p[:, 1], sample_weight=weights[test])
        assert_allclose(scores[1], expected, rtol=1e-4)


def test_an_outlier_that_a_fold_holds_out_does_not_spoil_its_proof():
    X, y = documents(2000, 4000)
    X = sp.hstack([X, np.r_[1e30, np.random.default_rng(0).random(1999)][:, None]], format="csr")
    folds = [(np.arange(1 + 100 * k, 2000), np.arange(1, 100 + 100 * k)) for k in range(4)]
    assert LogisticRegressionCV(Cs=[1], cv=folds).fit(X, y).gaps_.max() <= 1e-6


def test_max_iter_holds_in_a_batch(batches):
    X, y = documents(2000, 4000, classes=6)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = LogisticRegression(multi_class="ovr", C=100, max_iter=3).fit(X, y)
    assert batches == [6]
    assert list(model.n_iter_) == [3] * 6


def test_a_lasso_batch_that_runs_out_of_iterations_says_so():
    X = sp.random(600, 1500, 0.02, format="csr", random_state=0)
    y = X @ np.random.default_rng(0).standard_normal(1500) > 0
    with pytest.warns(ConvergenceWarning, match="because it reached max_iter"):
        logistic_path(X, y, Cs=np.geomspace(1, 3.5, 9), l1_ratio=1, max_iter=10)


@pytest.mark.parametrize("classes", [2, 3])
def test_nearly_duplicate_columns_do_not_hold_up_a_lasso(classes):
    X, y = documents(3000, 3000, classes)
    twins = X[:, 20:400]
    twins.data *= 1 + 1e-3 * np.random.default_rng(0).standard_normal(twins.nnz)
    X = sp.hstack([X, twins], format="csr")
    model = LogisticRegression(l1_ratio=1, C=3, solver="dual").fit(X, y)
    assert_optimal(model, X, y)


@pytest.mark.parametrize("count", [10, 50])
@pytest.mark.parametrize(
    "settings",
    [{"l1_ratio": 1}, {"bounds": (-0.3, 0.3)}, {"l1_ratio": 1, "solver": "dual"}],
    ids=str,
)
def test_the_columns_means_do_not_spoil_a_paths_guesses(count, settings):
    X, y = table(200, 40)
    X, Cs = X + 2 * X[:, :1], np.geomspace(0.01, 10, count)
    near, far = (logistic_path(X + mean, y, Cs=Cs, random_state=0, **settings) for mean in (0, 1e4))
    assert_allclose(far.objectives, near.objectives, rtol=2e-6)
    assert far.n_iter.sum() <= 1.25 * near.n_iter.sum()


def test_a_rare_labels_large_intercept_loses_nothing_to_rounding():
    rng = np.random.default_rng(0)
    X = sp.random_array((20_000, 3000), density=0.004, rng=rng, format="csr")
    Y = np.zeros((20_000, 8), int)
    Y[np.arange(8), np.arange(8)] = 1
    Y[100:200, 0] = 1
    model = LogisticRegression(solver="dual", max_iter=20).fit(X, Y)
    assert model.converged_
    assert_allclose(model.predict_proba(X).sum(axis=0), Y.sum(axis=0), rtol=1e-2)
