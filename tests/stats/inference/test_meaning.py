"""That sentences, effects and diagnostics stay true when the terms or the rows are not plain."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from statsmodels.tools.numdiff import approx_fprime

from fastlogit import TableEncoder, evaluate, infer
from fastlogit.stats.inference import linearity
from tests.stats.samples import draw, with_ones


@pytest.mark.parametrize(("n_classes", "degree"), [(2, 3), (3, 2)])
def test_a_marginal_effect_follows_powers_and_products(n_classes, degree):
    X, y = draw(n_classes, d=2)
    table = {"a": X[:, 0], "group": np.resize(["u", "v", "w"], len(y)), "b": X[:, 1]}
    fit = infer(table, y, encoder=TableEncoder(degree=degree, sparse=False))
    found = fit.marginal_effects_table()
    assert found.term[:4].tolist() == ["a", "group=v", "group=w", "b"]
    ends = [with_ones(fit.encoder.transform(table | {"b": X[:, 1] + h})) for h in (1e-4, -1e-4)]

    def effect(coef):
        weights = np.pad(coef.reshape(n_classes - 1, -1), [(1, 0), (0, 0)]).T
        up, down = (softmax(rows @ weights, axis=1)[:, -1].mean() for rows in ends)
        return (up - down) / 2e-4

    slopes = approx_fprime(fit.coef.ravel(), effect, 1e-4, centered=True)
    assert_allclose(found.effect[-1], effect(fit.coef), rtol=1e-5)
    assert_allclose(found.std_err[-1], np.sqrt(slopes @ fit.cov @ slopes), rtol=1e-4)


def test_a_sentence_names_the_step_that_its_ratio_is_for():
    X, y = draw()
    days = np.datetime64("2020-01-01") + np.arange(len(y)).astype("m8[D]")
    table = {"a": np.where(X[:, 1] > 2, np.nan, X[:, 0]), "seen": days}
    fit = infer(table, y, missing="flag")
    assert "each day of seen multiplies" in fit.describe("seen")
    assert "an empty cell in a multiplies" in fit.describe("a is empty")
    fit = infer(X, y, encoder=TableEncoder(standardize=True))
    assert "each standard deviation of x0 multiplies" in fit.describe("x0")
    fit = infer(X[:, :2], y, encoder=TableEncoder(degree=2))
    assert fit.describe("x0").endswith("also depends on x0^2 and x0 * x1.")
    assert fit.describe("x0^2").startswith("Other terms being equal")
    page = " ".join(str(infer(X, y, offset=np.full(len(y), -20))).split())
    assert "Where the offset and every term are 0, the probability is above 0.999." in page


def test_weights_give_the_diagnostics_of_repeated_rows():
    X, y = draw()
    weights = np.random.default_rng(0).integers(0, 6, len(y))
    rows = np.arange(len(y)).repeat(weights)
    weighted, repeated = infer(X, y, sample_weight=weights), infer(X[rows], y[rows])
    assert_allclose(weighted.calibration().statistic, repeated.calibration().statistic)
    assert_allclose(weighted.linearity().statistic, repeated.linearity().statistic)


def test_the_scale_of_survey_weights_raises_no_alarm():
    X, y = draw()
    options = {"cov": "cluster", "groups": np.arange(len(y))}
    plain, large = (infer(X, y, sample_weight=np.full(len(y), w), **options) for w in (1, 1000))
    ratios = np.linalg.solve(infer(X, y).cov, plain.cov)
    assert_allclose(plain.design_effect, ratios.diagonal().mean())
    assert_allclose(large.linearity().statistic, plain.linearity().statistic, rtol=0.15)
    assert large.diagnostics().curved == []
    assert large.calibration().p_value > 0.05
    assert large.influence().flagged.tolist() == plain.influence().flagged.tolist()
    assert "so few clusters" in str(infer(X, y, cov="cluster", groups=np.arange(len(y)) % 3))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_linearity_is_the_same_in_every_storage_and_batch(n_classes, dtype, monkeypatch):
    X, y = draw(n_classes, d=6)
    X[:, 0] *= np.abs(X[:, 0]) > 1
    X[:, 1] = X[:, 1] > 1
    X[:, 2] = np.round(X[:, 2]).clip(1, 3) - 1
    X[:, 3] *= -1.0 * (X[:, 3] > 3.5)
    X[:, 4] += 1000
    X, weights = X.astype(dtype), np.arange(len(y)) % 3
    expected = infer(X, y, sample_weight=weights).linearity()
    assert expected.term.tolist() == ["x0", "x2", "x3", "x4", "x5"]
    assert expected.df[1] == n_classes - 1
    monkeypatch.setattr(linearity, "SPLINES_AT_ONCE", 2)
    for stored in (X, sp.csr_array(X)):
        found = infer(stored, y, sample_weight=weights).linearity()
        assert_allclose(found.statistic, expected.statistic, rtol=1e-6)


def test_one_category_leaves_no_calibration_to_test():
    y = draw()[1]
    fit = infer({"group": np.resize(list("abcd"), len(y))}, y)
    assert np.isnan(fit.calibration().p_value)
    assert "Hosmer" not in str(fit.diagnostics())


def test_a_series_or_a_vector_is_one_column():
    X, y = draw(d=1)
    fit = infer(pd.Series(X[:, 0], name="dose"), y)
    assert fit.names == ["intercept", "dose"]
    assert_allclose(fit.coef, infer(X, y).coef)
    assert_allclose(infer(X[:, 0], y).predict_interval(X[:, 0]), fit.predict_interval(X))


def test_a_shuffled_index_is_refused():
    X, y = draw()
    frame, labels = pd.DataFrame(X), pd.Series(y)
    with pytest.raises(ValueError, match="X and y have the same index in different orders"):
        infer(frame.sort_values(0), labels)
    assert_allclose(infer(frame[::-1], labels[::-1]).coef, infer(X, y).coef)


def test_probabilities_near_0_or_1_print_with_enough_digits():
    X, y = draw()
    lines = str(evaluate(y, expit(X[:, 0] - 9)).calibration_table(4, "quantile")).splitlines()
    assert len({line.split()[0] for line in lines}) == 5
    assert "threshold of 0.999980." in str(evaluate([0, 1], [0.99997, 0.99999]))


def test_a_description_spells_out_escapes(small):
    X, y = small
    fit = infer({"a\x1b[2J": X[:, 0]}, np.where(y, "y\x07", "n"))
    assert fit.describe("a\x1b[2J").isprintable()
    assert "a\\x1b[2J" in fit.describe("a\x1b[2J")
