"""What a fit can tell once implied columns are left out, and what only looks collinear."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastlogit import infer
from tests.stats.samples import patients


@pytest.mark.parametrize("formula", [False, True])
def test_an_implied_level_does_not_get_the_references_number(formula):
    frame = patients()
    frame["route"] = np.where(frame.arm == "c", "unused", np.where(frame.smokes, "iv", "oral"))
    X = frame[["dose", "arm", "route"]]
    fit = infer(*(("y ~ dose + arm + route", frame) if formula else (X, frame.y)), collinear="drop")
    for name in ("arm", "route"):
        with pytest.raises(ValueError, match="can be estimated"):
            fit.margins(name)
    both = fit.margins("arm", "route")
    possible = (both.arm == "c") == (both.route == "unused")
    assert np.array_equal(np.isfinite([both.probability, both.low]), [possible] * 2)
    cells = frame.assign(cell=frame.arm.astype(str) + frame.route)
    same = infer("y ~ dose + I(arm == 'b') + route", cells)
    assert_allclose(
        both.probability[-1], same.margins(at={"arm": "c", "route": "unused"}).probability
    )
    assert np.isnan(fit.odds_ratio("route").coef).tolist() == [False, True]
    assert np.isnan(fit.marginal_effects()).tolist() == [False] + [True] * 4
    assert_allclose(fit.predict_proba(X), same.predict_proba(frame))
    with pytest.raises(ValueError, match="row 1 cannot be estimated"):
        fit.predict_proba({"dose": 1, "arm": ["c", "a"], "route": "unused"})


def test_an_empty_cell_of_an_interaction_has_no_margin():
    frame = patients().query("not (arm == 'b' and smokes == 1)")
    fit = infer("y ~ arm * smokes", frame, collinear="drop")
    assert np.isnan(fit.margins("arm").probability).tolist() == [False, True, False]
    found = fit.margins("arm", "smokes").probability
    assert_allclose(np.delete(found, 3), frame.groupby(["arm", "smokes"]).y.mean())


def test_a_number_that_a_category_implies_has_no_slope():
    frame = patients().assign(price=lambda f: 1e6 * (f.arm == "b") + 3e6 * (f.arm == "c"))
    fit = infer("y ~ price + arm + dose", frame, collinear="drop")
    assert np.isnan(fit.marginal_effects()).tolist() == [True, True, True, False]


def test_a_product_is_not_collinear_with_its_own_factors():
    frame = patients().assign(year=lambda f: 1950 + f.age)
    found = infer("y ~ year * arm + dose", frame).diagnostics()
    assert found.collinear == []
    assert_allclose(found.vif.vif[0], infer("y ~ year + arm + dose", frame).vif[0])
    frame["near"] = frame.year + frame.smokes
    assert "near" in infer("y ~ year * arm + near", frame).diagnostics().collinear


def test_an_implied_reference_is_not_named_as_the_comparison():
    frame = patients()
    frame["route"] = np.where(frame.arm == "c", "absent", np.where(frame.smokes, "iv", "oral"))
    fit = infer("y ~ arm + route", frame, collinear="drop")
    assert "route=iv, in place of route=oral," in fit.describe("route[T.iv]")
    assert_allclose(fit.odds_ratio("route", at={"route": "oral"}).coef, [np.nan, fit.coef[-1]])
