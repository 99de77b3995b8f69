"""Odds ratios for a step, predictions, and model files."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit

from fastlogit import TableEncoder, infer, load
from tests.stats.samples import draw, patients, reference_fit, with_ones

FITS = {
    "numbers": lambda f, **o: infer(f[["age", "dose"]], f.y, **o),
    "renamed": lambda f, **o: infer(f[["age", "dose"]], f.y, names=["a", "b"], **o),
    "levels": lambda f, **o: infer(f[["arm", "dose"]], f.y, **o),
    "products": lambda f, **o: infer(
        f[["arm", "dose"]], f.y, encoder=TableEncoder(degree=2, standardize=True), **o
    ),
    "implied": lambda f, **o: infer(f[["age", "twice", "dose"]], f.y, collinear="drop", **o),
    "formula": lambda f, **o: infer(
        "y ~ C(arm, Sum) + dose + C(smokes, Treatment(1)) + seen", f, **o
    ),
}


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("kind", FITS)
def test_a_saved_fit_predicts_the_same(kind, n_classes, tmp_path):
    frame = patients(n_classes).assign(
        twice=lambda f: 2 * f.age, seen=pd.date_range("2020", periods=400)
    )
    offset = np.random.default_rng(0).normal(size=(400, 3) if n_classes == 3 else 400)
    fit = FITS[kind](frame, reference=1, offset=offset)
    proba = fit.predict_proba(frame, offset)
    assert_allclose(proba.mean(axis=0), [np.mean(frame.y == k) for k in fit.classes])
    fit.save(tmp_path / "fit.model")
    model = load(tmp_path / "fit.model")
    places = list(map(model.classes_.tolist().index, fit.classes))
    assert_allclose(model.predict_proba(frame, offset)[:, places], proba, 1e-10)
    assert (model.predict(frame, offset) == fit.classes[proba.argmax(axis=1)]).all()
    assert_allclose(fit.predict_proba(frame.iloc[0], offset[:1]), proba[:1])
    for each in (fit, model):
        with pytest.raises(ValueError, match="offset"):
            each.predict_proba(frame)
        with pytest.raises(ValueError, match=r"lacks the columns \['dose'\]"):
            each.predict_proba(frame.drop(columns="dose"), offset)


def test_a_matrix(tmp_path):
    X, y = draw()
    fit, expected = infer(X, y, names=list("abc")), reference_fit(X, y).predict(with_ones(X))
    fit.save(tmp_path / "fit.model")
    assert_allclose(load(tmp_path / "fit.model").predict_proba(X)[:, 1], expected)
    assert_allclose(
        fit.predict_proba({"c": X[0, 2], "b": X[:1, 1], "a": X[0, 0]})[:, 1], expected[0]
    )


@pytest.mark.parametrize("term", ["log(dose)", "dose:arm", "C(age // 20)"])
def test_code_is_never_saved(term, tmp_path):
    with pytest.raises(ValueError, match="holds no code"):
        infer(f"y ~ smokes + {term}", patients()).save(tmp_path / "fit.model")
    assert not list(tmp_path.iterdir())


def test_an_odds_ratio_for_a_step():
    frame = patients()
    fit = infer(frame.drop(columns="y"), frame.y, encoder=TableEncoder(reference={"arm": "b"}))
    found, place = fit.odds_ratio("age", 10), fit.names.index("age")
    assert_allclose(
        [*found.odds_ratio_low, *found.odds_ratio_high], fit.odds_ratio_conf_int()[place] ** 10
    )
    assert fit.odds_ratio("arm").term.tolist() == ["arm=a against b", "arm=c against b"]
    assert_allclose(fit.odds_ratio("arm").p_value, fit.p_values[3:5])


def test_a_contrast_of_a_formulas_levels():
    found = infer("y ~ arm + age", patients()).contrast({"arm=c": 1, "arm=b": -1})
    expected = infer("y ~ C(arm, Treatment('b')) + age", patients())
    assert_allclose([*found.coef, *found.std_err], [expected.coef[2], expected.std_err[2]])


def test_an_odds_ratio_through_a_curve_and_a_product():
    fit = infer("y ~ log(dose) * arm + age", patients())
    found = fit.odds_ratio("dose", 3, at={"dose": 1})
    assert found.term[2] == "dose +3 at dose=1, arm=c"
    ends = logit(fit.predict_proba({"dose": [1, 4], "arm": "c", "age": 30})[:, 1])
    assert_allclose(found.coef[2], ends[1] - ends[0])
    mix = fit.contrast(dict.fromkeys(["log(dose)", "log(dose):arm[T.c]"], np.log(4)))
    assert_allclose(found.std_err[2], mix.std_err)
    for name in ("dose", "arm"):
        with pytest.raises(ValueError, match="depends on the value of dose"):
            fit.odds_ratio(name)
