import json

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from scipy.stats import ks_2samp

from fastlogit import evaluate
from fastlogit.stats.evaluation import validation

rng = np.random.default_rng(0)
P = expit(np.round(rng.normal(-2.5, 1.5, 400), 1))  # with ties
Y = rng.random(400) < expit(0.7 * logit(P) - 0.5)
W = rng.uniform(0.2, 5, 400)
COUNTS = rng.integers(0, 4, 400)


def numbers(report):
    tables = report.validation_table(), report.lift_table()
    columns = [c for table in tables for c in table.columns.values() if c.dtype.kind == "f"]
    return np.concatenate([[report.ks], *columns])


def test_the_interval_is_that_of_proc():
    # r <- roc(y, p, direction="<"); sqrt(var(r)); ci.auc(r, conf.level=0.9)
    report, auc, error = evaluate(Y, P), 0.782603954638, 0.0400665929061
    assert_allclose(report.auc_std_err, error, 1e-9)
    assert_allclose(report.auc_conf_int(0.9, "wald"), [0.716700273977, 0.848507635299], 1e-9)
    margins = 1.959963985 * error / (auc * (1 - auc)) * np.array([-1, 1])
    assert_allclose(report.auc_conf_int(), expit(logit(auc) + margins), 1e-8)


def test_survey_weights():
    # svyglm(y ~ qlogis(p), svydesign(~1, weights=~w), family=quasibinomial, epsilon=1e-14)
    report = evaluate(Y, P, sample_weight=W)
    table = report.validation_table()
    assert_allclose(table.value[1:], [0.687003373041, -0.922243258730], 1e-8)
    assert_allclose(table.std_err[1:], [0.174814760979, 0.318460001009], 1e-6)
    wins = (np.sign(P[Y, None] - P[~Y]) + 1) / 2
    yes, no = W[Y] / W[Y].sum(), W[~Y] / W[~Y].sum()
    parts = yes * (wins @ no - report.auc), no * (yes @ wins - report.auc)
    assert_allclose(report.auc_std_err**2, sum(len(part) * part.var(ddof=1) for part in parts))
    assert_allclose(evaluate(Y, P, sample_weight=1e-9 * W).validation_table().low, table.low)
    assert "as survey weights" in report._repr_html_()
    whole = evaluate(Y, P, sample_weight=np.full(400, 1000), weights="survey")
    assert_allclose(whole.auc_std_err, evaluate(Y, P).auc_std_err)


def test_counts_are_repeated_rows():
    report = evaluate(Y, P, sample_weight=COUNTS)
    assert_allclose(numbers(report), numbers(evaluate(Y.repeat(COUNTS), P.repeat(COUNTS))))
    assert "as counts" in report._repr_html_()


@pytest.mark.parametrize("proba", [P, 1 - P, 0.3 + 1e-6 * P, P**12])
def test_ks_and_the_calibration_line(proba):
    report = evaluate(Y, proba)
    assert_allclose(report.ks, ks_2samp(proba[Y], proba[~Y]).statistic)
    x = logit(proba)
    fit = sm.Logit(Y, sm.add_constant((x - x.mean()) / x.std())).fit(disp=0, tol=1e-12)
    slope = fit.params[1] / x.std()
    assert_allclose(report.calibration_slope, slope, 1e-7)
    assert_allclose(report.calibration_intercept, fit.params[0] - slope * x.mean(), 1e-7)
    assert_allclose(report.validation_table().std_err[1], fit.bse[1] / x.std(), 1e-7)


def test_any_class_may_be_the_positive_one():
    wanted = numbers(evaluate(Y, P))
    assert_allclose(numbers(evaluate(~Y, np.column_stack([P, 1 - P]), positive=False)), wanted)
    three = np.column_stack([(1 - P) / 4, P, 3 * (1 - P) / 4])
    assert_allclose(numbers(evaluate(Y * 1, three, classes=[0, 1, 2], positive=1)), wanted)
    several = evaluate(np.column_stack([Y, Y]) * 1, np.column_stack([P / 2, P]), positive=1)
    assert_allclose(numbers(several), wanted)
    unnamed = evaluate(Y * 1, three, classes=[0, 1, 2])
    assert np.isnan([unnamed.ks, unnamed.calibration_slope, unnamed.auc_std_err]).all()
    with pytest.raises(ValueError, match="positive="):
        unnamed.lift_table()


def test_lift_by_deciles():
    proba = np.random.default_rng(1).permutation(400) / 400
    table, found = evaluate(Y, proba).lift_table(), Y[np.argsort(-proba)].reshape(10, 40).sum(1)
    assert table.positives.tolist() == found.tolist()
    assert_allclose(table.lowest, np.arange(9, -1, -1) / 10)
    assert_allclose(table.lift, found / 40 / Y.mean())
    assert_allclose(table.gain, found.cumsum() / Y.sum())
    assert_allclose(table.cumulative_lift, table.gain / np.linspace(0.1, 1, 10))


def test_a_small_group_is_not_lost_in_a_large_tie():
    table = evaluate(np.arange(100) < 3, np.where(np.arange(100) < 4, 0.9, 0.1)).lift_table()
    assert table.count.tolist() == [4, 96]


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 4), st.integers(0, 3)), max_size=12))
def test_any_rows_print_and_each_group_is_a_range_of_probabilities(rows):
    y, fourths, weights = map(np.array, zip((True, 2, 1), *rows, strict=True))
    report = evaluate(y, fourths / 4, sample_weight=weights)
    table = report.lift_table(3)
    above = fourths / 4 >= table.lowest[:, None]
    assert_allclose(table.count.cumsum(), above @ weights)
    assert_allclose(table.positives.cumsum(), above @ (weights * y))
    assert table.top[-1] == 1
    assert "KS" in str(report)
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["lift"]


def test_what_the_rows_cannot_tell_is_nan():
    perfect = evaluate(P > 0.2, P, sample_weight=W)
    assert np.isnan([*perfect.auc_conf_int(), perfect.calibration_slope]).all()
    assert perfect.ks == 1
    assert np.isnan(evaluate(np.arange(400) == 7, P).auc_conf_int()).all()
    assert np.isnan(evaluate(Y, np.full(400, 0.1)).calibration_slope)


def test_certain_rows_are_left_out_of_the_line_and_counted():
    report = evaluate([*Y, 1, 0, 1], [*P, 0, 1, 1])
    assert_allclose(report.calibration_slope, evaluate(Y, P).calibration_slope)
    assert "leaves out 3 rows" in report._repr_html_()


def test_other_measures_do_not_compute_these(monkeypatch):
    for name in ("delong_error", "lift_table", "calibration_line"):
        monkeypatch.delattr(validation, name)
    report = evaluate(Y, P)
    assert report.auc > 0.5 < report.accuracy
