import json
import lzma
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logit, softmax
from scipy.stats import chi2
from sklearn.datasets import load_svmlight_file
from statsmodels.stats.outliers_influence import variance_inflation_factor

from fastlogit import TableEncoder, infer
from tests.stats.samples import assert_same_covariance, draw, reference_fit, with_ones

COVARIANCES = {"model": "nonrobust", "robust": "HC0", "cluster": "cluster"}


def assert_agrees(X, y, dense, cov="model", **options):
    groups = {"groups": np.arange(len(y)) * 7 % 23} if cov == "cluster" else {}
    fit = infer(X, y, cov=cov, **groups, **options)
    expected = reference_fit(
        dense, y, cov_type=COVARIANCES[cov], **{"cov_kwds": groups} if groups else {}
    )
    assert_allclose(fit.coef, expected.params.T, rtol=1e-8)
    assert_same_covariance(fit.cov, expected.cov_params())
    assert_allclose(fit.p_values, expected.pvalues.T, rtol=1e-6)
    assert_allclose(fit.conf_int(0.9), expected.conf_int(0.1), rtol=1e-6)
    effects, numbers = expected.get_margeff(), ~np.isin(dense, [0, 1]).all(axis=0)
    errors = fit.marginal_effects_table().std_err.reshape(effects.margeff.T.shape)
    assert_allclose(fit.marginal_effects()[..., numbers], effects.margeff[numbers].T, rtol=1e-7)
    assert_allclose(errors[..., numbers], effects.margeff_se[numbers].T, rtol=1e-6)
    return fit, expected


@pytest.mark.parametrize("cov", COVARIANCES)
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("store", [np.asfortranarray, sp.csr_array, np.float32])
def test_agrees_with_statsmodels(store, n_classes, cov, many_threads, monkeypatch):
    monkeypatch.setattr("fastlogit.stats.inference.rowwise.BLOCK_NUMBERS", 400)
    X, y = draw(n_classes)
    X = X.astype(np.float32).astype(float) * (X > 0)
    assert_agrees(store(X), y, X, cov, n_jobs=3)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_measures_of_fit(n_classes):
    X, y = draw(n_classes, n=6000)
    fit, expected = infer(X, y), reference_fit(X, y)
    assert_allclose(fit.coef, expected.params.T, rtol=1e-11)
    criteria = expected.aic, expected.bic, expected.prsquared
    assert_allclose(
        [fit.log_likelihood, fit.deviance, fit.null_deviance, fit.aic, fit.bic, fit.pseudo_r2],
        [expected.llf, -2 * expected.llf, -2 * expected.llnull, *criteria],
    )
    test = fit.likelihood_ratio
    assert_allclose([test.statistic, test.df], [expected.llr, expected.df_model], rtol=1e-6)
    assert_allclose(fit.vif, [variance_inflation_factor(with_ones(X), j) for j in (1, 2, 3)])
    assert_allclose(fit.baseline_probability, expected.predict([[1, 0, 0, 0]])[0])


def public_table(folder, name):
    if name == "heart_scale":
        with lzma.open(folder / "heart_scale.svm.xz") as file:
            X, y = load_svmlight_file(file, zero_based=True)
        return X[:, 1:], (y > 0) * 1, X[:, 1:].toarray()
    frame = pd.read_csv(folder / f"{name}.csv.xz")
    label = {"ucla_admissions": "admit", "saheart": "chd", "birthwt": "low", "vaso": "Y"}
    y = frame.pop(label.get(name, "label")).to_numpy()
    frame = np.log(frame) if name == "vaso" else frame.drop(columns="bwt", errors="ignore")
    frame = frame.astype({column: "category" for column in ("rank", "race") if column in frame})
    parts = [pd.get_dummies(frame[[column]], drop_first=True) for column in frame]
    return frame, y, pd.concat(parts, axis=1).to_numpy(float)


@pytest.mark.parametrize(
    "name", ["ucla_admissions", "saheart", "birthwt", "vaso", "credit_default", "heart_scale"]
)
def test_public_tables(public_data, name):
    X, y, dense = public_table(public_data, name)
    for cov in ("cluster", "robust", "model"):
        fit, expected = assert_agrees(X, y, dense, cov)
    found, expected = fit.influence(), expected.get_influence()
    assert_allclose(found.leverage, expected.hat_matrix_diag, rtol=1e-6)
    assert_allclose(found.cooks_distance, expected.cooks_distance[0], rtol=1e-6, atol=1e-12)
    assert_allclose(found.dfbetas, expected.dfbetas, rtol=1e-6, atol=1e-9)
    if name == "vaso":
        assert found.flagged.tolist() == [3, 17]


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("cov", COVARIANCES)
def test_timestamps_and_scales_cost_no_accuracy(store, cov):
    X, y = draw(3)
    X[:, 0] = np.arange(300)
    groups = np.arange(300) // 6 if cov == "cluster" else None
    scales = np.array([1, 1e-8, 1e8])
    plain = infer(X, y, cov=cov, groups=groups)
    odd = infer(store(X * scales + [1.7e9, 0, 0]), y, cov=cov, groups=groups)
    assert_allclose(odd.coef[:, 1:] * scales, plain.coef[:, 1:], rtol=1e-10)
    assert_allclose(odd.std_err[:, 1:] * scales, plain.std_err[:, 1:], rtol=1e-10)
    assert_allclose(odd.influence().cooks_distance, plain.influence().cooks_distance, rtol=1e-8)
    assert_allclose(odd.linearity().statistic, plain.linearity().statistic, rtol=1e-6)


@pytest.mark.parametrize("options", [{}, {"cov": "robust"}, {"cov": "cluster"}, {"firth": True}])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_weight_is_that_many_copies(n_classes, options):
    X, y = draw(n_classes)
    weights, groups = np.arange(300) % 4, np.arange(300) % 20

    def fit(rows, **more):
        clusters = groups[rows] if options.get("cov") == "cluster" else None
        return infer(X[rows], y[rows], groups=clusters, **options, **more)

    weighted, copied = fit(slice(None), sample_weight=weights), fit(np.arange(300).repeat(weights))
    for name in ("coef", "cov", "bic", "null_deviance", "vif"):
        assert_allclose(getattr(weighted, name), getattr(copied, name), rtol=1e-7)
    assert_allclose(weighted.marginal_effects(), copied.marginal_effects(), rtol=1e-7)
    assert not weighted.influence().cooks_distance[weights == 0].any()


@pytest.mark.parametrize("cov", ["model", "robust"])
def test_trials_and_an_offset_match_a_binomial_glm(cov):
    rng, X = np.random.default_rng(1), draw()[0]
    trials, offset = rng.integers(1, 9, 300), rng.standard_normal(300)
    y = rng.binomial(trials, expit(X[:, 0] + offset))
    fit = infer(X, y, trials=trials, offset=offset, cov=cov)
    model = sm.GLM(np.c_[y, trials - y], with_ones(X), sm.families.Binomial(), offset=offset)
    expected = model.fit(tol=1e-13, cov_type=COVARIANCES[cov])
    assert_allclose(fit.coef, expected.params)
    assert_same_covariance(fit.cov, expected.cov_params(), 1e-6)
    assert_allclose([fit.deviance, fit.aic], [expected.deviance, expected.aic])
    assert_allclose(fit.null_deviance, expected.null_deviance)
    assert_allclose(fit.influence().deviance_residuals, expected.resid_deviance, atol=1e-7)
    assert_allclose(fit.influence().pearson_residuals, expected.resid_pearson, atol=1e-7)
    predicted = expected.get_prediction(with_ones(X), offset=offset).summary_frame(0.1)
    columns = predicted[["mean", "mean_ci_lower", "mean_ci_upper"]]
    assert_allclose(fit.predict_interval(X, 0.9, offset), columns.T, rtol=1e-6)
    with pytest.raises(ValueError, match="had an offset"):
        fit.predict_interval(X)


def test_intervals_for_three_probabilities():
    X, y = draw(3)
    fit = infer(X, y)

    def log_odds(coef):
        return logit(softmax(np.append(0, coef.reshape(2, 4) @ with_ones(X)[0])))

    at = fit.coef.ravel()
    slopes = np.array([log_odds(at + h) - log_odds(at - h) for h in 1e-6 * np.eye(8)]) / 2e-6
    margin = 1.959963985 * np.sqrt(np.diag(slopes.T @ fit.cov @ slopes))
    expected = expit(log_odds(at) + np.outer([0, -1, 1], margin))
    assert_allclose(np.array(fit.predict_interval(X[:1]))[:, 0], expected, rtol=1e-6)


def plain_loss(coef, X, y, firth):
    A = with_ones(X)
    logs = log_softmax(np.c_[np.zeros(len(y)), A @ coef.reshape(-1, A.shape[1]).T], axis=1)
    loss, p = -logs[np.arange(len(y)), y].sum(), np.exp(logs[:, 1:])
    curvature = p[:, :, None] * (np.eye(p.shape[1]) - p[:, None, :])
    information = np.einsum("iab,ij,ik->ajbk", curvature, A, A).reshape(coef.size, -1)
    return loss - firth * np.linalg.slogdet(information)[1] / 2


@pytest.mark.parametrize("firth", [False, True])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_profile_intervals_are_where_the_test_just_rejects(n_classes, firth):
    X, y = draw(n_classes, n=40, d=2)
    fit = infer(X, y, firth=firth)
    best = minimize(plain_loss, np.zeros(fit.coef.size), (X, y, firth))
    assert_allclose(fit.coef.ravel(), best.x, atol=1e-4)
    for (j, _), end in np.ndenumerate(fit.conf_int(0.9, "profile").reshape(-1, 2)):
        held = minimize(
            lambda rest, j=j, end=end: plain_loss(np.insert(rest, j, end), X, y, firth),
            np.delete(best.x, j),
        )
        assert_allclose(2 * (held.fun - best.fun), chi2.ppf(0.9, 1), rtol=1e-6)


@pytest.mark.parametrize(("n_rows", "slope"), [(200, 2), (50, 2), (40, 1000)])
def test_firth_is_not_caught_on_the_peak_of_an_outlier(n_rows, slope):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, 2))
    X[0, 0] = 200
    y = (slope * X[:, 0] + rng.logistic(size=n_rows) > 0).astype(int)
    high = minimize(plain_loss, [0, 2, 0], (X, y, True))
    assert_allclose(infer(X, y, firth=True).coef, high.x, rtol=1e-3, atol=1e-3)


def test_firth_adds_a_half_to_each_cell_of_a_table():
    fit = infer([[0], [0], [1], [1]], [0, 1, 0, 1], sample_weight=[7, 3, 0, 5], firth=True)
    assert_allclose(fit.odds_ratios, [3.5 / 7.5, 5.5 / 0.5 / (3.5 / 7.5)], rtol=1e-9)


def test_another_reference_class():
    X, y = draw(3)
    first, last = infer(X, y), infer(X, np.array(["a", "b", "c"])[y], reference="c")
    assert last.classes.tolist() == ["c", "a", "b"]
    assert_allclose(last.coef, [-first.coef[1], first.coef[0] - first.coef[1]])
    assert_allclose(infer(X, y > 0, reference=True).coef, -infer(X, y > 0).coef)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, dict])
def test_a_frame_with_categories(make):
    X, y = draw()
    town = np.array(["Ayr", "Bath", "Cork"])[np.arange(300) % 3]
    frame = make({"age": X[:, 0], "town": town})
    fit, _ = assert_agrees(frame, y, np.c_[X[:, 0], town == "Bath", town == "Cork"])
    assert fit.names == ["intercept", "age", "town=Bath", "town=Cork"]
    assert "town=Cork, in place of town=Ayr, multiplies" in fit.describe("town=Cork")
    new = fit.predict_interval(make({"age": [0.0], "town": ["Ayr"]}))
    assert_allclose(new.probability, fit.baseline_probability)
    other = infer(frame, y, encoder=TableEncoder(reference={"town": "Cork"}))
    assert_allclose(other.coef[2], -fit.coef[3])
    with pytest.raises(ValueError, match=r"'town' is empty .* row 7"):
        infer(make({"town": [None if k == 7 else str(t) for k, t in enumerate(town)]}), y)


def test_an_odds_ratio_is_put_into_words():
    y = pd.Series([0, 1, 0, 1], name="ill")
    fit = infer([[0], [0], [1], [1]], y, sample_weight=[100, 100, 100, 107], names=["age"])
    sentence = "each unit of age multiplies the odds of ill=1 by 1.07; the log-odds rise by 0.0677."
    assert fit.describe("age").endswith(sentence)
    assert sentence in " ".join(str(fit).split())


@pytest.mark.parametrize("n_classes", [2, 3])
def test_output_keeps_names_as_text(n_classes):
    X, y = draw(n_classes)
    fit = infer(pd.DataFrame(X, columns=["<i>", "\x1b[2J", "c"]), y)
    assert "\x1b" not in str(fit) + str(fit.diagnostics())
    assert "<i>" not in fit._repr_html_()
    assert "&lt;i&gt;" in fit._repr_html_()
    assert_allclose(fit.to_frame()["odds_ratio"], np.exp(fit.coef).ravel())
    assert json.loads(json.dumps(fit.to_dict(), allow_nan=False))["deviance"] == fit.deviance
    assert_allclose(pickle.loads(pickle.dumps(fit)).vif, fit.vif)


def test_data_changed_after_the_fit_is_noticed():
    X, y = draw()
    fit = infer(X, y)
    X[5, 1] += 1
    with pytest.raises(ValueError, match="changed in place"):
        fit.influence()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cov": "HC3"}, "cov must be"),
        ({"cov": "cluster"}, "given together"),
        ({"groups": np.arange(300)}, "given together"),
        ({"cov": "cluster", "groups": np.zeros(300)}, "only one cluster"),
        ({"cov": "cluster", "groups": [1, 2]}, "groups has 2"),
        ({"cov": "cluster", "groups": [1.0, np.nan] * 150}, "groups contains NaN.* in row 1"),
        ({"reference": 5}, "the classes are"),
        ({"names": ["a"]}, "names has 1"),
        ({"firth": "no"}, "'firth' parameter of infer must be"),
        ({"y": np.eye(300, 3)}, "one label for each row"),
        ({"X": pd.DataFrame({"age": [1, np.nan] * 150})}, "NaN in row 1, column 'age'"),
        ({"X": {"note": [f"a few words {k}" for k in range(300)]}}, "'note' holds free text"),
        ({"X": sp.eye(300, 5000, format="csr")}, "the limit for inference"),
        ({"X": draw()[0] * 1e-170}, "too small"),
    ],
)
def test_bad_input_is_named(options, message):
    X, y = draw()
    with pytest.raises(ValueError, match=message):
        infer(**{"X": X, "y": y} | options)


def test_arrow_arrays_are_their_plain_forms():
    x, y = np.sin(np.arange(20.0)), [0, 1] * 10
    for column in (pa.array(x), pa.chunked_array([x[:5], x[5:]])):
        assert repr(infer(column, y)) == repr(infer(x, y))
        assert repr(infer(x, y).predict_interval(column)) == repr(infer(x, y).predict_interval(x))
    groups = pa.chunked_array([pa.array([*"abc" * 6, None, "a"]).dictionary_encode()])
    with pytest.raises(ValueError, match=r"groups .* row 18"):
        infer(x, y, cov="cluster", groups=groups)
