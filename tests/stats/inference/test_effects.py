"""Effects and margins, against averages of predictions for altered rows."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.special import softmax
from statsmodels.tools.numdiff import approx_fprime

from fastlogit import TableEncoder, infer
from fastlogit.stats.inference import averages
from tests.stats.samples import draw, patients, reference_fit, with_ones


@pytest.fixture(autouse=True)
def several_blocks(monkeypatch):
    monkeypatch.setattr(averages, "BLOCK_ROWS", 170)
    monkeypatch.setattr(averages, "AT_ONCE", 3)


def mean_probability(fit, matrices, signs, weights=None, offset=0):
    """A signed sum of the last class's mean probabilities, and its standard error."""

    def value(coef):
        coef = np.pad(coef.reshape(len(fit.classes) - 1, -1), [(1, 0), (0, 0)]).T
        each = [softmax(with_ones(rows) @ coef + offset, axis=1)[:, -1] for rows in matrices]
        return np.average(np.dot(signs, each), weights=weights)

    slopes = approx_fprime(fit.coef.ravel(), value, 1e-6, centered=True)
    return value(fit.coef), np.sqrt(slopes @ fit.cov @ slopes)


def test_a_levels_effect_is_a_difference_of_two_shares():
    arm, cured = ["control"] * 180 + ["drug"] * 20, [1] * 9 + [0] * 171 + [1] * 12 + [0] * 8
    table = infer({"arm": arm}, cured).marginal_effects_table()
    assert_allclose(table.effect, 0.6 - 0.05)
    assert_allclose(table.std_err, np.sqrt(0.6 * 0.4 / 20 + 0.05 * 0.95 / 180))


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, pd.DataFrame])
def test_a_column_of_0_and_1_agrees_with_statsmodels(form):
    X, y = draw()
    X[:, 1] = X[:, 1] > 1.5
    fit, expected = infer(form(X), y), reference_fit(X, y).get_margeff(dummy=True)
    assert_allclose(fit.marginal_effects(), expected.margeff.T, rtol=1e-7)
    assert_allclose(fit.marginal_effects_table().std_err, expected.margeff_se, rtol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("options", [{}, {"degree": 2}, {"degree": 2, "standardize": True}])
def test_levels_are_followed_through_products(n_classes, options):
    frame = patients(n_classes)
    X, rng = frame[["dose", "arm", "smokes"]], np.random.default_rng(1)
    weights, offset = rng.integers(0, 4, len(X)), rng.normal(0, 0.3, (len(X), n_classes))
    given = offset[:, 1] - offset[:, 0] if n_classes == 2 else offset
    encoder = TableEncoder(interaction_only=True, sparse=False, **options)
    fit = infer(X, frame.y, sample_weight=weights, offset=given, encoder=encoder, cov="robust")

    def expected(signs, *settings):
        rows = [fit.encoder.transform(X.assign(**setting)) for setting in settings]
        return mean_probability(fit, rows, signs, weights, offset)

    effects = {row["term"]: (row["effect"], row["std_err"]) for row in fit.marginal_effects_table()}
    assert list(effects) == ["dose", "arm=b", "arm=c", "smokes"]
    assert_allclose(effects["arm=c"], expected([1, -1], {"arm": "c"}, {"arm": "a"}), rtol=1e-6)
    assert_allclose(effects["smokes"], expected([1, -1], {"smokes": 1}, {"smokes": 0}), rtol=1e-6)
    *_, last = table = fit.margins("arm", at={"dose": [1, 2.5]})
    assert len(table) == 6 * (1 if n_classes == 2 else 3)
    assert (last["arm"], last["dose"]) == ("c", 2.5)
    found = last["probability"], last["std_err"]
    assert_allclose(found, expected([1], {"arm": "c", "dose": 2.5}), rtol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_margins_with_every_variable_set_are_predictions(n_classes):
    X, y = draw(n_classes, d=2)
    fit = infer(X + 1e6, y)
    found = fit.margins(at={"x1": 1e6 + 1, "x0": np.array([1e6 - 9, 1e6])}, level=0.9)
    expected = fit.predict_interval(np.array([[-9, 1], [0, 1]]) + 1e6, 0.9)
    assert_allclose([found.probability, found.low, found.high], np.reshape(expected, (3, -1)), 1e-6)


def test_a_column_that_was_left_out_has_no_effect_of_its_own():
    frame = patients().assign(twice=lambda f: 2 * f.dose)
    fit = infer(frame[["dose", "twice", "arm"]], frame.y, collinear="drop")
    found, expected = (f.marginal_effects_table() for f in (fit, infer("y ~ dose + arm", frame)))
    assert_allclose([found.effect, found.std_err], [expected.effect, expected.std_err])
    with pytest.raises(ValueError, match="left out"):
        fit.margins("twice")


def test_the_values_that_margins_chooses():
    frame = patients()
    fit = infer(frame.drop(columns="y").rename(columns={"smokes": "low"}), frame.y)
    assert_allclose(fit.margins().probability, frame.y.mean())
    assert fit.margins("low")["low_"].tolist() == [0, 1]
    assert fit.margins("dose").dose[2] == np.quantile(frame.dose, 0.5, method="lower")


@pytest.mark.parametrize(
    ("at", "message"),
    [
        ({"weight": 1}, "no variable 'weight'. It has 'dose'"),
        ({"arm": "z"}, "no level 'z'. Its levels are 'a', 'b' and 'c'"),
        ({"dose": "high"}, "finite number"),
        ({"dose": np.nan}, "finite number"),
        ({"dose": []}, "no value"),
        ([1], "must be a dict"),
    ],
)
def test_margins_refuses(at, message):
    frame = patients()
    with pytest.raises(ValueError, match=message):
        infer(frame.drop(columns="y"), frame.y).margins(at=at)
