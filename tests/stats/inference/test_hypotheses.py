"""Joint tests, against R 4 on the rows of `patients`. The call is beside each number."""

import numpy as np
import pytest
import scipy.sparse as sp
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from fastlogit import TableEncoder, infer
from tests.stats.samples import draw, patients, reference_fit, with_ones

FULL = "y ~ log(dose) * arm + bs(age, df=4) + smokes"
ROWS = np.arange(400)


def test_each_term_in_turn():
    fit = infer(FULL, patients())
    table = fit.anova()
    assert table.term.tolist() == ["log(dose)", "arm", "bs(age, df=4)", "smokes", "log(dose):arm"]
    assert table.df.tolist() == [1, 2, 4, 1, 2]
    # car::Anova(glm(FULL, binomial)), and the same with test = "Wald"
    assert_allclose(
        table.statistic,
        [27.2641721826, 8.0763830101, 17.7003921148, 11.4023209616, 2.3322522546],
        1e-8,
    )
    assert_allclose(
        fit.anova("wald").statistic,
        [23.8037410146, 7.7870403020, 16.7681218126, 11.1516347909, 2.3260209806],
        1e-6,
    )
    assert_allclose(fit.test("arm : log(dose)").statistic, table.statistic[-1])
    assert_allclose(fit.test("age").p_value, table.p_value[2])


def test_three_classes():
    frame = patients(3)
    # car::Anova(nnet::multinom(factor(y) ~ dose * arm + smokes))
    expected = [32.9178684057, 2.8071735447, 7.7594200063, 10.0753313902]
    fit = infer("y ~ dose * arm + smokes", frame)
    assert_allclose(fit.anova().statistic, expected, 1e-6)
    assert fit.anova().df.tolist() == [2, 4, 2, 4]
    smaller = infer(frame[["smokes", "dose"]], frame.y)
    for method in ("lr", "wald"):
        found, expected = fit.compare(smaller, method), fit.test("arm", method=method)
        assert_allclose([found.statistic, found.df], [expected.statistic, 8])


def test_a_survey_is_tested_by_wald():
    frame = patients().assign(w=1 + ROWS % 7 / 2, g=ROWS % 40)
    options = {"sample_weight": "w", "weights": "survey", "groups": "g"}
    fit = infer("y ~ log(dose) * arm + age", frame, **options)
    # v = survey::svyglm(..., svydesign(~g, weights = ~w)); regTermTest(v, ~arm + log(dose):arm)
    assert_allclose(fit.test("arm").statistic, 8.9104319185, 1e-6)
    smaller = infer("y ~ age + log(dose)", frame, **options)
    assert_allclose(fit.compare(smaller).statistic, 8.9104319185, 1e-6)
    # car::Anova(v)
    assert_allclose(
        fit.anova().statistic, [14.26897175815, 3.86270210951, 0.76812393116, 5.04772980904], 1e-6
    )
    with pytest.raises(ValueError, match="means nothing with survey"):
        fit.test("arm", method="lr")


def test_firths_penalty_is_the_full_models():
    frame = patients()[:40]
    fit = infer("y ~ dose + arm + smokes", frame, firth=True)
    # drop1(logistf::logistf(y ~ dose + arm + smokes))
    assert_allclose(fit.anova().statistic, [1.4752988521, 4.3542147753, 2.2461253561], 1e-6)
    smaller = infer("y ~ smokes + dose", frame, firth=True)
    assert_allclose(fit.compare(smaller).statistic, 4.3542147753, 1e-6)
    with pytest.raises(ValueError, match="must be among"):
        fit.compare(infer("y ~ I(dose + smokes)", frame, firth=True))


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_counts_with_an_offset(form):
    X, _ = draw()
    rng = np.random.default_rng(1)
    trials, offset = rng.integers(1, 9, len(X)), rng.normal(size=len(X))
    wins = rng.binomial(trials, 1 / (1 + np.exp(-3 * X[:, 0] - offset)))
    counts, family = np.column_stack([wins, trials - wins]), sm.families.Binomial()
    large, small = (
        sm.GLM(counts, with_ones(x), family, offset).fit(tol=1e-13) for x in (X, X[:, 2:])
    )
    fit, smaller = (infer(form(x), wins, trials=trials, offset=offset) for x in (X, X[:, 2:]))
    assert_allclose(fit.test("x0", "x1").statistic, small.deviance - large.deviance, 1e-9)
    assert_allclose(smaller.compare(fit).statistic, small.deviance - large.deviance, 1e-9)


@pytest.mark.parametrize("cov", ["robust", "cluster"])
def test_a_sandwich_is_tested_by_wald(cov):
    X, y = draw()
    groups = {"groups": np.arange(len(y)) % 30} if cov == "cluster" else {}
    fit = infer(X, y, cov=cov, **groups)
    expected = reference_fit(
        X, y, cov_type=cov.replace("robust", "HC0"), **{"cov_kwds": groups} if groups else {}
    )
    joint = expected.wald_test(np.eye(4)[2:], scalar=True)
    assert_allclose(fit.test(["x1", "x2"]).statistic, joint.statistic, 1e-7)
    found, mix = fit.contrast({"intercept": 1, "x0": -2}, 0.9), expected.t_test([1, -2, 0, 0])
    assert found.term.tolist() == ["intercept - 2 x0"]
    assert_allclose([found.low, found.high], mix.conf_int(0.1).T, 1e-7)
    assert_allclose(found.p_value, mix.pvalue, 1e-6)


def test_an_encoders_products_are_those_of_a_formula():
    frame = patients()
    fit = infer(frame[["dose", "arm"]], frame.y, encoder=TableEncoder(degree=2))
    expected = infer("y ~ dose * arm + I(dose**2)", frame)
    for name, same in [("dose", "dose"), ("dose * arm", "dose:arm"), ("dose^2", "I(dose**2)")]:
        assert_allclose(fit.test(name).statistic, expected.test(same).statistic, 1e-7)
    assert_allclose(fit.marginal_effects(), expected.marginal_effects(), 1e-7)


def test_a_line_is_nested_in_a_spline():
    frame = patients()
    fit, smaller = infer(FULL, frame), infer("y ~ log(dose) + arm + age", frame)
    found = fit.compare(smaller)  # anova(small, large) in R
    assert_allclose([found.statistic, found.df], [30.198754489, 6], 1e-9)
    squares = smf.logit("y ~ age + I(age**2) + I(age**3)", frame).fit(disp=0)
    found = infer("y ~ poly(age, 3)", frame).compare(infer("y ~ age", frame), "wald")
    assert_allclose(found.statistic, squares.wald_test(np.eye(4)[2:], scalar=True).statistic, 1e-6)


@pytest.mark.parametrize(
    ("formula", "change", "options", "message"),
    [
        ("y ~ dose", lambda f: f[1:], {}, "different rows: 400 and 399"),
        ("y ~ dose", lambda f: f[::-1], {}, "outcomes differ"),
        ("y ~ dose", lambda f: f.assign(dose=f.dose.to_numpy()[::-1]), {}, "cannot make.*'dose'"),
        ("y ~ dose", lambda f: f, {"sample_weight": 1 + ROWS % 2}, "weights or trials differ"),
        ("y ~ dose", lambda f: f, {"offset": "smokes"}, "offsets differ"),
        ("y ~ dose", lambda f: f, {"firth": True}, "both or neither"),
        ("y ~ dose", lambda f: f, {"cov": "robust"}, "same kind"),
        ("y ~ age", lambda f: f, {}, "not nested"),
        ("y ~ C(arm, Sum) + scale(dose)", lambda f: f, {}, "same model"),
    ],
)
def test_what_cannot_be_compared(formula, change, options, message):
    fit = infer("y ~ dose + arm", patients())
    with pytest.raises(ValueError, match=message):
        fit.compare(infer(formula, change(patients()), **options))


def test_unknown_names():
    fit = infer("y ~ dose + arm", patients())
    with pytest.raises(ValueError, match=r"no variable or term 'age'. There are 'dose' and 'arm'"):
        fit.test("age")
    with pytest.raises(ValueError, match="no coefficient 'arm'"):
        fit.contrast({"arm": 1})
    with pytest.raises(ValueError, match="Name the variables"):
        fit.test()


@pytest.mark.parametrize("outcome", ["y", "arm"])
@pytest.mark.parametrize("options", [{}, {"firth": True}, {"cov": "robust", "missing": "drop"}])
def test_a_fit_is_compared_with_the_intercept_alone(outcome, options):
    frame = patients()
    fit, null = (infer(f"{outcome} ~ {right}", frame, **options) for right in ("dose + age", "1"))
    counts = frame[outcome].value_counts().sort_index().to_numpy() + 0.5 * null.firth
    assert_allclose(null.coef.ravel(), np.log(counts[1:] / counts[0]))
    assert_allclose(null.predict_proba(frame[:2]), [counts / counts.sum()] * 2)
    expected = fit.wald if "cov" in options else fit.likelihood_ratio
    assert_allclose(fit.compare(null).p_value, expected.p_value, 1e-6)
    assert "only an intercept" in str(null)
    with pytest.raises(ValueError, match="only an intercept"):
        null.marginal_effects()
