"""Formulas, against statsmodels' and R's."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit
from statsmodels.tools.numdiff import approx_fprime

from fastlogit import infer
from tests.stats.samples import patients


def halved(x):
    return x / 2


@pytest.mark.parametrize(
    "right",
    [
        "dose * arm + smokes",
        "np.log(dose) + I(age**2) + C(arm, Treatment('b'))",
        "C(arm, Treatment(reference='c')):dose + C(smokes)",
        "(dose + age + smokes)**2 - age:smokes",
        "arm / dose + bs(age, df=5)",
        "C(arm, Sum) + center(age) + standardize(dose)",
        "halved(dose) + I(age > 50) + Q('smokes')",
        "dose + C(age)",
    ],
)
def test_patsys_formulas(right):
    frame = patients(n=1500)
    fit, expected = infer(f"y ~ {right}", frame), smf.logit(f"y ~ {right}", frame).fit(disp=0)
    assert_allclose([fit.log_likelihood, fit.aic], [expected.llf, expected.aic])
    assert_allclose(np.sort(fit.p_values), np.sort(expected.pvalues), 1e-6)
    new = frame[3:5].drop(columns="y")
    assert_allclose(pickle.loads(pickle.dumps(fit)).predict_proba(new)[:, 1], expected.predict(new))
    assert_allclose(
        fit.margins("dose", at={"dose": 2}).probability,
        expected.predict(frame.assign(dose=2)).mean(),
    )


@pytest.mark.parametrize(
    "form",
    [
        pl.from_pandas,
        pa.table,
        lambda f: f.to_dict("list"),
        pd.DataFrame.convert_dtypes,
        lambda f: f.astype(object),
        lambda f: f.astype({"age": np.int8, "smokes": bool}).set_axis([7] * len(f)),
    ],
)
def test_any_frame(form):
    frame, formula = patients(), "y ~ log(dose) * arm + I(age**3) + smokes"
    fit, expected = infer(formula, form(frame)), infer(formula, frame)
    assert fit.names == expected.names
    assert_allclose(fit.marginal_effects(), expected.marginal_effects())
    assert_allclose(fit.predict_proba(form(frame[:2])), expected.predict_proba(frame[:2]))


def test_effects_follow_a_variable_through_its_terms():
    frame, formula = patients(), "y ~ np.log(dose) * arm + bs(age, df=4) + smokes"
    fit, peer = infer(formula, frame), smf.logit(formula, frame).fit(disp=0)
    # emmeans::emmeans(glm(...), "arm", counterfactuals = "arm", type = "response")
    assert_allclose(
        fit.margins("arm").probability, [0.36264374747, 0.50521302080, 0.49535683448], 1e-8
    )
    assert_allclose(
        fit.margins("arm").std_err, [0.037962479548, 0.040140830398, 0.042588764786], 1e-6
    )
    table = fit.marginal_effects_table()
    assert table.term.tolist() == ["dose", "arm=b", "arm=c", "age", "smokes"]
    X = pd.DataFrame(peer.model.exog, columns=peer.params.index)
    slopes = (X * 0).assign(**{"np.log(dose)": 1 / frame.dose})
    for arm in "bc":
        slopes[f"np.log(dose):arm[T.{arm}]"] = (frame.arm == arm) / frame.dose

    def effect(coef):
        return (expit(X @ coef) * expit(-X @ coef) * (slopes @ coef)).mean()

    gradient = approx_fprime(peer.params.to_numpy(), effect, 1e-5, centered=True)
    assert_allclose(table.effect[0], effect(peer.params.to_numpy()), 1e-7)
    assert_allclose(table.std_err[0], np.sqrt(gradient @ peer.cov_params() @ gradient), 1e-6)


@pytest.mark.parametrize("term", ["2:dose", "I(-dose)", "scale(dose)", "Q('dose')"])
def test_an_effect_is_in_the_variables_own_unit(term):
    found, expected = (infer(f"y ~ {t} + C(age)", patients(n=1500)) for t in (term, "dose"))
    effects = [
        {r["term"]: r["effect"] for r in f.marginal_effects_table()} for f in (found, expected)
    ]
    assert_allclose(effects[0]["dose"], effects[1]["dose"], 1e-7)


def test_a_splines_slope_is_right_at_the_edges_of_the_data():
    frame = patients().assign(age=lambda f: f.age // 15)
    spline, powers = (
        infer("y ~ bs(age, df=3)", frame),
        frame.age.to_numpy()[:, None] ** [0, 1, 2, 3],
    )
    coef = infer(powers[:, 1:], frame.y).coef
    scores, slopes = powers @ coef, powers[:, :3] @ (coef[1:] * [1, 2, 3])
    assert_allclose(
        spline.marginal_effects(), (expit(scores) * expit(-scores) * slopes).mean(), 1e-6
    )


@pytest.mark.parametrize(
    "step", ["I(age > 50)", "age + I(dose > 2):I(age > 50)", "C(age // 20)", "np.floor(age / 7.3)"]
)
def test_a_step_has_no_slope(step):
    table = infer(f"y ~ smokes + {step}", patients()).marginal_effects_table()
    assert np.isnan(table.effect[table.term == "age"]).all()
    assert np.isfinite(table.effect[0])


def test_a_dot_odd_names_and_columns_as_arguments():
    frame = patients().rename(columns={"dose": "dose (mg)", "y": "got.well"}).assign(n=2, shift=0.5)
    fit = infer("got.well ~ . - age + log(`dose (mg)`)", frame, sample_weight="n", offset="shift")
    assert fit.names == [
        "intercept",
        "dose (mg)",
        "arm[T.b]",
        "arm[T.c]",
        "smokes",
        "log(`dose (mg)`)",
    ]
    assert (fit.outcome, fit.n_observations, fit.test("dose (mg)").df) == ("got.well", 800, 2)
    assert_allclose(fit.predict_proba(frame)[:, 1].mean(), frame["got.well"].mean())


@pytest.mark.parametrize("left", ["cbind(wins, losses)", "wins + losses"])
def test_counts_have_the_successes_first(left):
    counts = {"wins": [1, 4, 8], "losses": [9, 6, 2], "dose": [1, 2, 3]}
    expected = infer({"dose": counts["dose"]}, counts["wins"], trials=[10] * 3)
    assert_allclose(infer(f"{left} ~ .", counts).coef, expected.coef)


def test_only_the_formulas_columns_count_as_missing():
    frame = patients().assign(unused=np.nan).set_axis(range(1000, 1400))
    frame.loc[1003, "age"], frame.loc[1005, "arm"], frame.loc[1007, "dose"] = np.nan, "", np.nan
    formula = "I(dose > 2) ~ arm + I(age > 40)"
    fit = infer(formula, frame, missing="drop")
    assert fit.dropped.tolist() == [1003, 1005, 1007]
    assert_allclose(fit.coef, infer(formula, frame.drop(fit.dropped)).coef)
    with pytest.raises(ValueError, match=r"'age' is empty .* missing='drop'"):
        infer("y ~ I(age > 40)", frame)


def test_declared_orders_and_unused_levels():
    frame = patients().astype({"arm": pd.CategoricalDtype(list("zcab"))})
    frame["y"] = pd.Categorical.from_codes(frame.y, ["well", "ill"])
    fit = infer("y ~ arm", frame)
    assert (fit.classes.tolist(), fit.names[1:]) == (["well", "ill"], ["arm[T.a]", "arm[T.b]"])
    assert "arm=a, in place of arm=c," in fit.describe("arm[T.a]")
    fit = infer("y ~ C(arm, Treatment('b'))", frame)
    assert fit.marginal_effects_table().term.tolist() == ["arm=c", "arm=a"]


def test_a_callers_number_does_not_hide_a_formulas_function():
    C = 1.0  # noqa: F841
    assert infer("y ~ C(smokes)", patients()).names[1] == "C(smokes)[T.1]"


def test_the_slope_of_a_logarithm_over_many_orders():
    frame = patients().assign(dose=lambda f: f.dose**8)
    fit = infer("y ~ log(dose)", frame)
    expected = (fit.predict_proba(frame).prod(axis=1) * fit.coef[1] / frame.dose).mean()
    assert_allclose(fit.marginal_effects(), expected, 1e-6)


def test_a_callers_names_are_kept_as_they_were():
    frame, fits = patients(), []
    for power in (1, 2):  # noqa: B007 (the formula uses it)
        fits.append(infer("y ~ I(dose**power)", frame))
    assert_allclose(fits[0].predict_proba(frame), infer("y ~ dose", frame).predict_proba(frame))


@pytest.mark.parametrize(
    "term",
    [
        "I(dose - dose.mean())",
        "pd.qcut(dose, 3)",
        "I(dose > dose.quantile(0.97))",
        "I(dose.rank())",
        "I(dose - (age == 37) * dose.mean())",
    ],
)
def test_a_term_that_depends_on_other_rows_is_not_made_again(term):
    fit = infer(f"y ~ arm + {term}", patients(), firth=True)
    assert len(fit.margins("arm")) == 3
    for ask in (lambda: fit.predict_proba(patients()[:9]), lambda: fit.margins("dose")):
        with pytest.raises(ValueError, match="depends on the other rows"):
            ask()


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ dose - 1", "always fits an intercept"),
        ("y ~ 0 + arm", "always fits an intercept"),
        ("dose + arm", "has the form"),
        ("y ~ dose | arm", "has the form"),
        ("y ~ dose +", "cannot be read"),
        ("y ~ dosage", "no column 'dosage'. Its columns are 'dose'"),
        ("y ~ log(dosage)", "uses no column"),
        ("y ~ lg(dose)", "'lg' is not defined"),
        ("y ~ I(age^2)", "Write a power as"),
        ("y ~ dose + offset(age)", "offset='column'"),
        ("y ~ ns(age, 3)", "natural spline is cr"),
        ("y ~ cr(age, df=4)", "constraints='center'"),
        ("y ~ log(smokes)", r"log\(smokes\) is not a finite number in row \d+"),
        ("y ~ pd.cut(age, [30, 50, 90])", "has no value in row"),
        ("y ~ C(arm, levels=['a', 'b'])", "does not know the levels {'c'}"),
        ("y ~ I(dose * outside)", "Add it to the data"),
        ("y ~ dose + y", "both sides"),
        ("y + arm ~ dose", "successes \\+ failures"),
    ],
)
def test_a_clear_error(formula, message):
    outside = np.ones(400)  # noqa: F841 (a formula uses it)
    with pytest.raises(ValueError, match=message):
        infer(formula, patients())


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"arm": "z"}, "no level 'z'"),
        ({"dose": "x"}, "must hold numbers"),
        ({"dose": None}, "'dose' is empty"),
        ({"dose": -1}, "not a finite number in row 0"),
        ({"age": 200}, "extrapolation"),
    ],
)
def test_new_rows_that_cannot_be_read(row, message):
    fit = infer("y ~ log(dose) + arm + bs(age, df=4)", patients())
    with pytest.raises(ValueError, match=message):
        fit.predict_proba({"dose": 1, "arm": "a", "age": 40} | row)


def test_the_advice_is_a_formula_that_mends_the_bend():
    frame = patients(n=4000).rename(columns={"age": "age now"})
    plain = infer(frame.drop(columns="y"), frame.y).diagnostics()
    assert plain.suggested_formula == "y ~ log(dose) + bs(`age now`, df=4) + arm + smokes"
    assert "log(dose)" in str(plain)
    advice = infer("y ~ dose * arm + `age now`", frame).diagnostics().suggested_formula
    assert advice == "y ~ log(dose) + arm + bs(`age now`, df=4) + log(dose):arm"
    assert not infer(advice, frame).diagnostics().curved
