import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastlogit import ConvergenceWarning, LogisticRegression, logistic_path
from tests.oracles import Objective
from tests.samples import documents, table


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize(
    "data", [table(), table(classes=3), documents(500, 900)], ids=["binary", "softmax", "text"]
)
def test_each_point_is_the_fit_at_its_C(data, l1_ratio):
    X, y = data
    Cs = [3, 0.01, 0.3, 0.3, 1, 0.1]
    path = logistic_path(X, y, Cs=Cs, l1_ratio=l1_ratio)
    assert_array_equal(path.Cs, Cs)
    for k, C in enumerate(Cs):
        best = LogisticRegression(C=C, l1_ratio=l1_ratio, tol=1e-11).fit(X, y)
        value = Objective(X, y, C, l1_ratio).value(path.coefs[k], path.intercepts[k])
        assert_allclose(path.objectives[k], value, rtol=1e-10)
        assert value - best.objective_ <= path.gaps[k] * value <= 1e-6 * value


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"l1_ratio": 0.4},
        {"fit_intercept": False},
        {"multi_class": "ovr"},
        {"bounds": (0, None)},
        {"penalty_factor": [0, 2, 1, 1, 1, 1, 1, 0.5]},
        {"sample_weight": np.arange(200) % 7, "class_weight": "balanced"},
    ],
    ids=lambda settings: "+".join(settings),
)
def test_the_default_grid_starts_where_the_first_coefficient_enters(classes, settings):
    X, y = table(classes=classes)
    settings = {"l1_ratio": 1, "tol": 1e-10, **settings}
    penalised = np.flatnonzero(settings.get("penalty_factor", np.ones(8)))
    path = logistic_path(X, y, **settings)
    assert path.coefs.shape == (50, 1 if classes == 2 else 3, 8)
    assert not path.coefs[0][:, penalised].any()
    assert logistic_path(X, y, Cs=[1.002 * path.Cs[0]], **settings).coefs[0][:, penalised].any()


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_the_default_grid_spans_an_unscaled_table(l1_ratio):
    X, y = table(2000)
    X = X * np.geomspace(1e-3, 1e5, 8)
    path = logistic_path(X, y, Cs=20, l1_ratio=l1_ratio)
    losses = [
        Objective(X, y, np.inf).value(*model)
        for model in zip(path.coefs, path.intercepts, strict=True)
    ]
    best, null = LogisticRegression(C=np.inf).fit(X, y).objective_, 2000 * np.log(2)
    assert losses[0] > null - 0.1 * (null - best)
    assert losses[-1] < best + 0.1 * (null - best)


def test_a_path_may_end_without_a_penalty():
    X, y = table()
    path = logistic_path(X, y, Cs=[0.1, 1, np.inf], l1_ratio=1)
    assert_allclose(
        path.objectives[-1], LogisticRegression(C=np.inf).fit(X, y).objective_, rtol=1e-6
    )


def test_warnings_and_refusals():
    with pytest.warns(ConvergenceWarning, match=r"at C=\d+ stopped.*1 more of the 2"):
        logistic_path(*table(), Cs=[1, 100], max_iter=1, tol=1e-13)
    with pytest.raises(ValueError, match="Cs"):
        logistic_path(*table(), Cs=[1, -1])
    with pytest.raises(TypeError, match="'C'"):
        logistic_path(*table(), C=1)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("values", [[0.1], [1e15 / 7], [0.3, 0.1 + 0.2]], ids=str)
def test_a_constant_column_leaves_the_grid_alone(l1_ratio, standardize, values):
    X, y = table()
    settings = {"Cs": 3, "l1_ratio": l1_ratio, "standardize": standardize}
    for seed in range(5):  # the rounding of its mean depends on the weights
        settings["sample_weight"] = np.random.default_rng(seed).random(len(y))
        path = logistic_path(np.c_[X, np.resize(values, len(y))], y, **settings)
        assert_allclose(path.Cs, logistic_path(X, y, **settings).Cs, rtol=1e-9)


def test_a_gradient_that_is_only_rounding_does_not_set_the_grid():
    X, y = np.tile([[0.3, 0.4], [0.4, 0.3]], (48, 1)), np.tile([0, 0, 0, 0, 1, 1], 16)
    lasso = logistic_path(X, y, Cs=3, l1_ratio=1)
    assert not lasso.coefs.any()
    assert_allclose(lasso.Cs, logistic_path(X, y, Cs=3).Cs)
