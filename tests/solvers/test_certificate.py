"""gap_ is never below the true gap, however early or badly a fit ends."""

import warnings

import mpmath
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from fastlogit import ConvergenceWarning, LogisticRegression
from tests.oracles import objective_of
from tests.samples import SOLVERS, STORAGES, exact_in_float32, table


@settings(max_examples=250)
@given(
    seed=st.integers(0, 10**6),
    n=st.integers(8, 80),
    d=st.integers(1, 12),
    classes=st.integers(2, 4),
    storage=st.sampled_from(list(STORAGES)),
    solver=st.sampled_from(SOLVERS),
    C=st.sampled_from([1e-3, 0.1, 1, 30, 1e4]),
    l1_ratio=st.sampled_from([0, 0.3, 1]),
    fit_intercept=st.booleans(),
    tol=st.sampled_from([0.3, 1e-2, 1e-6, 1e-10]),
    max_iter=st.sampled_from([1, 2, 4, 10, 300]),
    extras=st.sets(st.sampled_from(["scales", "shift", "weights", "offset", "factors", "bounds"])),
)
def test_the_gap_bounds_the_true_gap(seed, n, d, classes, storage, extras, **parameters):
    rng = np.random.default_rng(seed)
    X, y = table(n, d, classes, seed, density=0.7)
    X = X * 10 ** rng.uniform(-2, 2, d) if "scales" in extras else X
    X = exact_in_float32(X + 50 * ("shift" in extras))
    arguments = {}
    if "weights" in extras:
        arguments["sample_weight"] = 10 ** rng.uniform(-2, 2, n)
    if "offset" in extras:
        arguments["offset"] = rng.normal(size=n if classes == 2 else (n, classes))
    if "factors" in extras:
        parameters["penalty_factor"] = rng.uniform(0.1, 3, d) * (np.arange(d) != 3)
    if "bounds" in extras:
        parameters["bounds"] = (rng.uniform(-1, 0.1, d), np.where(rng.random(d) < 0.5, 0.2, np.inf))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        model = LogisticRegression(**parameters).fit(STORAGES[storage](X), y, **arguments)
        assert len(caught) == (not model.converged_)
        careful = {**parameters, "solver": "newton-cholesky", "tol": 1e-13, "max_iter": 100}
        best = LogisticRegression(**careful).fit(X, y, **arguments)

    objective = objective_of(model, X, y, **arguments)
    value = objective.value(model.coef_, model.intercept_)
    lowest = min(objective.polish(m.coef_, m.intercept_) for m in (model, best))
    assert model.objective_ == pytest.approx(value, rel=1e-9)
    assert model.converged_ == (model.gap_ <= model.tol)
    assert (value - lowest) / value <= model.gap_ + 1e-12


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("tol", [1e-3, 1e-8, 1e-12])
def test_the_gap_against_an_optimum_in_fifty_digits(small, solver, tol):
    x, y = small[0][:40, 0], small[1][:40]
    model = LogisticRegression(C=3, solver=solver, tol=tol).fit(x[:, None], y)
    rows = [(mpmath.mpf(value), 1 if label else -1) for value, label in zip(x, y, strict=True)]

    def objective(w, b):
        return 3 * sum(mpmath.log1p(mpmath.exp(-s * (v * w + b))) for v, s in rows) + w * w / 2

    def gradient(w, b):
        pulls = [(v, -3 * s / (1 + mpmath.exp(s * (v * w + b)))) for v, s in rows]
        return w + sum(v * pull for v, pull in pulls), sum(pull for _, pull in pulls)

    with mpmath.workdps(50):
        optimum = objective(*mpmath.findroot(gradient, (model.coef_[0, 0], model.intercept_[0])))
        assert (model.objective_ - optimum) / model.objective_ <= model.gap_ <= tol


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_fit_cut_short_gives_the_gap_and_the_cause(small, solver):
    with pytest.warns(ConvergenceWarning, match=r"gap of \S+, above tol=1e-12.*max_iter") as caught:
        model = LogisticRegression(solver=solver, max_iter=1, tol=1e-12).fit(*small)
    assert caught[0].filename == __file__
    assert not model.converged_
    assert model.n_iter_ == [1]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_tolerance_below_rounding_ends_and_says_so(small, solver, l1_ratio):
    with pytest.warns(ConvergenceWarning, match="rounding"):
        model = LogisticRegression(solver=solver, l1_ratio=l1_ratio, tol=0).fit(*small)
    assert 0 < model.gap_ < 1e-11


@pytest.mark.filterwarnings("ignore::fastlogit.ConvergenceWarning")
@pytest.mark.parametrize("store", [np.array, np.float32, sp.csr_array])
@pytest.mark.parametrize("shape", [{}, {"l1_ratio": 1}, {"C": np.inf}], ids=str)
@pytest.mark.parametrize(("fill", "filled"), [(-1e20, 2), (9.96921e36, 2), (1e17, 20)])
def test_fill_values_in_more_columns_than_a_gram_matrix_takes(
    monkeypatch, store, shape, fill, filled
):
    monkeypatch.setattr("fastlogit.solvers.rounding.MAX_SIDE", 256)
    y = np.arange(40) % 2
    X = np.random.default_rng(0).standard_normal((40, 300))
    X[:, :100] += y[:, None]
    X[:filled] = fill
    model = LogisticRegression(max_iter=30, **shape).fit(store(X), y)
    # Weights that sum to 0 cancel the fill, so those rows count as empty.
    X[:filled], rival = 0, np.repeat([1 / 64, -1 / 64, 0], [100, 100, 100])
    value = objective_of(model, X, y).value(rival[None], np.array([-0.78]))
    assert value < 40 * np.log(2) - 1
    assert model.objective_ * (1 - model.gap_) <= value


def test_more_unpenalised_columns_than_a_gram_matrix_takes():
    """Each level has three rows, two of them positive."""
    X = sp.vstack([sp.eye_array(4200)] * 3).tocsr()
    model = LogisticRegression(C=np.inf, fit_intercept=False).fit(X, np.arange(12600) < 8400)
    assert model.converged_
    assert model.coef_ == pytest.approx(np.log(2), abs=1e-3)


@pytest.mark.filterwarnings("ignore::fastlogit.ConvergenceWarning")
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("fill", [1e17, 9.96921e36])
def test_fill_values_that_tie_the_classes_in_pairs(solver, fill):
    y = np.arange(200) % 4
    side = np.where(y < 2, 1.0, -1.0)
    x = side + np.random.default_rng(0).standard_normal(200)
    x[:8] = fill * side[:8]
    model = LogisticRegression(solver=solver, max_iter=200).fit(x[:, None], y)
    x[:8] = 1e3 * side[:8]  # to the rival, that is as certain
    rival = objective_of(model, x[:, None], y).value(side[:4, None], np.zeros(4))
    assert model.objective_ * (1 - model.gap_) <= rival
