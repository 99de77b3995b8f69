import numpy as np
import pytest
import scipy.sparse as sp
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline
from scipy.special import expit

from fastlogit import TableEncoder, infer
from tests.stats.samples import draw, reference_fit, with_ones


@pytest.fixture(autouse=True)
def short_blocks(monkeypatch):
    monkeypatch.setattr("fastlogit.stats.inference.rowwise.BLOCK_NUMBERS", 400)


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_influence_matches_statsmodels(store):
    X, y = draw()
    found, fit = infer(store(X), y).influence(), reference_fit(X, y)
    expected = fit.get_influence()
    assert_allclose(found.leverage, expected.hat_matrix_diag)
    assert_allclose(found.cooks_distance, expected.cooks_distance[0])
    assert_allclose(found.dfbetas, expected.dfbetas, atol=1e-10)
    assert_allclose(found.pearson_residuals, fit.resid_pearson)
    assert_allclose(found.deviance_residuals, fit.resid_dev)


def test_influence_with_three_classes_is_a_newton_step_without_the_row():
    X, y = draw(3)
    fit = infer(X, y)
    found, coef = fit.influence(), fit.coef.ravel()
    assert_allclose(found.leverage.sum(), coef.size)
    assert_allclose((found.deviance_residuals**2).sum(), fit.deviance)
    for row in found.largest(3):
        rest = sm.MNLogit(np.delete(y, row), np.delete(with_ones(X), row, axis=0))
        change = np.linalg.solve(rest.hessian(coef), rest.score(coef))
        assert_allclose(found.dfbetas[row].ravel(), change / fit.std_err.ravel())
        assert_allclose(found.cooks_distance[row], change @ np.linalg.solve(fit.cov, change) / 8)


def test_a_wild_row_and_a_row_with_its_own_coefficient_are_flagged():
    X, y = draw(n=2000)
    assert len(infer(X, y).influence().flagged) == 0
    X[9] -= 8 * np.sign(infer(X, y).coef[1:]) * (2 * y[9] - 1)
    assert infer(X, y).diagnostics(first_row=1).influential.row.tolist() == [10]
    alone = infer(np.c_[X, np.arange(2000) == 4], y, firth=True)
    assert alone.influence().flagged.tolist() == [4, 9]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_linearity_is_the_score_test_of_a_natural_spline(n_classes):
    X, y = draw(n_classes)
    X[:, 2] = X[:, 2] > 2
    fit = infer(X, y)
    table = fit.linearity()
    assert table.term.tolist() == ["x0", "x1"]
    x = X[:, 1]
    knots = np.quantile(x, [0.05, 0.35, 0.65, 0.95], method="lower")
    spline, inside = CubicSpline(knots, np.eye(4)[:, 1:3], bc_type="natural"), x.clip(*knots[::3])
    added = spline(inside) + spline(inside, 1) * (x - inside)[:, None]
    wider = sm.MNLogit(y, np.c_[with_ones(X), added])
    coef = np.pad(np.atleast_2d(fit.coef), [(0, 0), (0, 2)]).ravel()
    score = wider.score(coef)
    assert_allclose(table.statistic[1], -score @ np.linalg.solve(wider.hessian(coef), score))
    assert table.df[1] == 2 * (n_classes - 1)


def test_a_bend_is_found_and_a_square_mends_it():
    X = draw(n=2000)[0]
    y = np.random.default_rng(1).random(2000) < expit(X[:, 0] ** 2 + X[:, 1] - 2)
    checks = infer(X, y).diagnostics()
    assert checks.curved == ["x0"]
    assert "not linear in x0" in str(checks)
    assert infer(np.c_[X, X[:, 0] ** 2], y).diagnostics().curved == []


def test_hosmer_lemeshow():
    X, y = draw()
    test, p = infer(X, y).calibration(), reference_fit(X, y).predict()
    tenths = np.argsort(p).reshape(10, 30)
    observed, expected = y[tenths].sum(axis=1), p[tenths].sum(axis=1)
    assert_allclose(
        test.statistic, ((observed - expected) ** 2 / expected / (1 - expected / 30)).sum()
    )
    assert test.df == 8
    assert_allclose(test.table.observed, observed / 30)


def test_a_category_is_judged_by_its_generalised_factor():
    i = np.arange(120)
    k = (i * i + i // 7) % 3
    table = {"z": np.cos(3 * i), "k": np.array([*"abc"])[k], "u": np.sin(i) + k}
    from_r = [
        1.01319878175919,
        2.41523451896585**0.5,
        2.39983798074210,
    ]  # car::vif(lm(y ~ z + k + u))
    for level in "ac":
        found = infer(table, i % 2, encoder=TableEncoder(reference={"k": level})).diagnostics().vif
        assert found.term.tolist() == ["z", "k", "u"]
        assert_allclose(found.vif, from_r)


def test_profile_p_values_are_those_of_the_intervals():
    i = np.arange(20)
    X, y = np.c_[np.sin(i), np.cos(3 * i)], np.sin(i) + np.sin(7 * i) + np.cos(11 * i) > 0
    from_r = [0.931765336595171, 0.115057614581745, 0.29715482801926]  # logistf(y ~ x + z)$prob
    assert_allclose(infer(X, y, firth=True).table(method="profile").p_value, from_r, rtol=1e-6)
    for fit in (infer(X, X[:, 0] > 0, firth=True), infer(*draw(3, n=40, d=2))):
        for j, p in enumerate(fit.to_dict(method="profile")["table"]):
            ends = fit.conf_int(1 - p["p_value"], "profile").reshape(-1, 2)[j]
            assert np.abs(ends).min() < 1e-5


def test_overdispersion_is_not_a_bend_and_does_not_hide_one():
    rng, X = np.random.default_rng(0), draw()[0]
    noise = X[:, 0] + rng.standard_normal(300)
    y = rng.binomial(200, expit(noise))
    fit = infer(X, y, trials=200)
    expected = sm.GLM(np.c_[y, 200 - y], with_ones(X), sm.families.Binomial()).fit(tol=1e-12)
    assert_allclose(fit.dispersion.ratio, expected.pearson_chi2 / expected.df_resid)
    assert_allclose(infer(X, y / 200, sample_weight=200).dispersion.ratio, fit.dispersion.ratio)
    assert "overdispersed" in str(fit)
    assert fit.diagnostics().curved == []
    dose = np.linspace(-2, 2, 8)
    bent = infer(dose, rng.binomial(500, expit(dose**2 - 2)), trials=500)
    assert bent.diagnostics().curved == ["x0"]
    assert infer(*draw()).dispersion is None
