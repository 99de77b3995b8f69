import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from fastlogit import infer
from tests.stats.samples import draw, reference_fit

i = np.arange(120)
X = np.c_[np.sin(i), np.cos(3 * i)]
y = np.sin(i) + np.sin(7 * i) + np.cos(11 * i) > 0
w, psu, s = 5 + i * 7 % 13 * 1.5, i % 5, i // 40


# m = svyglm(y ~ x + z, svydesign(~psu, strata=~s, weights=~w, nest=TRUE), family=quasibinomial)
# c(SE(m), regTermTest(m, ~ x + z, df=Inf)$chisq)
@pytest.mark.parametrize(
    ("design", "from_r"),
    [
        ({}, [0.2292244089, 0.3344273436, 0.2863104377, 26.11510158]),
        ({"groups": psu}, [0.2141227367, 0.2388365637, 0.0933763926, 206.8555367]),
        ({"strata": s}, [0.23097129, 0.3366742721, 0.2882389048, 25.83244066]),
        ({"groups": psu, "strata": s}, [0.2206535704, 0.3445971554, 0.3509789142, 68.18959058]),
    ],
)
@pytest.mark.parametrize(
    ("store", "unit"), [(np.asarray, 1), (sp.csr_array, 1e-3), (np.array, 1e6)]
)
def test_a_survey_agrees_with_r_in_any_unit(design, from_r, store, unit):
    fit = infer(store(X), y, sample_weight=w * unit, weights="survey", **design)
    assert_allclose([*fit.std_err, fit.wald.statistic], from_r, rtol=1e-6)


def test_a_survey_has_no_likelihood_ratio():
    fit = infer(X, y, sample_weight=w, weights="survey", cov="robust")
    assert "Wald test" in str(fit)
    assert "AIC" not in str(fit)
    assert fit.to_dict()["aic"] is fit.to_dict()["likelihood_ratio"] is None
    with pytest.raises(ValueError, match="no likelihood ratio"):
        _ = fit.likelihood_ratio


def test_walds_test_of_three_classes_and_of_too_few_clusters():
    X, y = draw(3)
    expected = reference_fit(X, y, cov_type="HC0")
    slopes = np.arange(8) % 4 > 0
    coef, cov = expected.params.T.ravel()[slopes], expected.cov_params()[slopes][:, slopes]
    assert_allclose(infer(X, y, cov="robust").wald.statistic, coef @ np.linalg.solve(cov, coef))
    assert np.isnan(infer(X, y, cov="cluster", groups=np.arange(300) % 6).wald.statistic)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, r"weights='survey'"),
        ({"cov": "robust"}, r"weights='survey'"),
        ({"weights": w}, "'weights' parameter"),
        ({"weights": "survey", "sample_weight": None}, "needs each row's weight"),
        ({"weights": "frequency", "strata": s}, "those of a survey"),
        ({"weights": "survey", "strata": np.where(i == 3, "far", "near")}, "stratum 'far'"),
    ],
)
def test_weights_in_doubt_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        infer(X, y, **{"sample_weight": w} | options)


def test_fractions_may_be_declared_counts():
    halves = infer(X, y, sample_weight=np.full(120, 0.5), weights="frequency")
    assert_allclose(halves.cov, 2 * infer(X, y).cov)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_table_of_counts_has_the_influence_of_its_rows(n_classes):
    X, y = draw(n_classes, n=60)
    counts = np.arange(60) % 9 + 1
    rows = np.arange(60).repeat(counts)
    table, long = infer(X, y, sample_weight=counts), infer(X[rows], y[rows])
    for name in ("leverage", "cooks_distance", "dfbetas", "pearson_residuals"):
        assert_allclose(getattr(table.influence(), name)[rows], getattr(long.influence(), name))
    assert_allclose(table.influence().threshold, long.influence().threshold)
    assert table.df_residual == long.df_residual == (len(rows) - 4) * (n_classes - 1)


def test_a_saturated_table_has_no_stray_rows():
    fit = infer({"arm": ["a", "b"]}, pd.DataFrame({"no": [30, 12], "yes": [9, 20]}))
    assert len(fit.diagnostics().influential) == fit.df_residual == 0


# c(m$df.residual, coef(summary(m))[, 4], confint(m)[2, ], regTermTest(m, ~ x + z)$p)
@pytest.mark.parametrize(
    ("design", "from_r"),
    [
        ({}, [117, 0.80485074, 1.2030743e-05, 0.015674661, 0.86699156, 2.1916232, 7.6080493e-06]),
        (
            {"groups": psu},
            [2, 0.81575485, 0.023532494, 0.017232324, 0.5016766, 2.5569382, 0.009575997],
        ),
        (
            {"groups": psu, "strata": s},
            [10, 0.80219859, 0.0012584691, 0.073340690, 0.76149708, 2.2971177, 3.4218054e-05],
        ),
    ],
)
def test_a_survey_has_the_t_and_f_of_its_design(design, from_r):
    fit = infer(X, y, sample_weight=w, weights="survey", **design)
    found = [fit.df_inference, *fit.p_values, *fit.conf_int()[1], fit.wald.p_value]
    assert_allclose(found, from_r, rtol=1e-6)
    assert_allclose(fit.test("x0", "x1").p_value, from_r[6], rtol=1e-6)
    assert_allclose(fit.anova().p_value, from_r[2:4], rtol=1e-6)
    for table in (fit.contrast({"x0": 1}), fit.odds_ratio("x0"), fit.table().take([1])):
        assert_allclose(
            np.r_[table.p_value, table.low, table.high], np.take(from_r, [2, 4, 5]), 1e-6
        )
    ends = 1 / (1 + np.exp(-fit.conf_int()[0]))
    for at_0 in (fit.margins(at={"x0": 0, "x1": 0}), fit.predict_interval(np.zeros((1, 2)))):
        assert_allclose(np.r_[at_0.low, at_0.high], ends)
