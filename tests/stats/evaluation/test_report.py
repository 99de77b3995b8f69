import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.calibration import calibration_curve

from fastlogit import evaluate


def predictions(n_classes, n=400):
    rng = np.random.default_rng(n_classes)
    proba = softmax(np.round(2 * rng.standard_normal((n, n_classes))), axis=1)  # with ties
    y = (proba.cumsum(axis=1) < rng.random((n, 1))).sum(axis=1)
    return y, proba, rng.integers(0, 4, n)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_classes", [2, 5])
def test_measures_match_scikit_learn(n_classes, weighted):
    y, proba, weights = predictions(n_classes)
    given = {"sample_weight": weights if weighted else None}
    report, chosen = evaluate(y, proba, **given), proba.argmax(axis=1)
    scores, average = (proba[:, 1], "binary") if n_classes == 2 else (proba, "macro")
    assert_array_equal(report.confusion_matrix, metrics.confusion_matrix(y, chosen, **given))
    assert_allclose(report.accuracy, metrics.accuracy_score(y, chosen, **given))
    assert_allclose(report.log_loss, metrics.log_loss(y, proba, **given))
    assert_allclose(report.brier, metrics.brier_score_loss(y, scores, **given))
    assert_allclose(report.auc, metrics.roc_auc_score(y, scores, multi_class="ovr", **given))
    assert_allclose(report.average_precision, metrics.average_precision_score(y, scores, **given))
    expected = metrics.precision_recall_fscore_support(y, chosen, average=average, **given)
    assert_allclose([report.precision, report.recall, report.f1], expected[:3])


def test_several_labels_as_a_matrix_or_as_lists():
    rng = np.random.default_rng(0)
    proba = expit(2 * rng.standard_normal((200, 3)))
    y, classes = rng.random(proba.shape) < proba, np.array(["a", "b", "c"])
    report = evaluate(y, proba, classes=classes, threshold=0.4)
    assert_array_equal(report.confusion_matrix, metrics.multilabel_confusion_matrix(y, proba > 0.4))
    assert_allclose(report.accuracy, metrics.accuracy_score(y, proba > 0.4))
    assert_allclose(report.micro_f1, metrics.f1_score(y, proba > 0.4, average="micro"))
    assert_allclose(report.f1, metrics.f1_score(y, proba > 0.4, average="macro"))
    assert_allclose(report.auc, metrics.roc_auc_score(y, proba))
    assert_allclose(report.log_loss, metrics.log_loss(y.ravel(), proba.ravel()))
    assert_allclose(report.brier, metrics.brier_score_loss(y.ravel(), proba.ravel()))
    for form in ([list(classes[row]) for row in y], y.astype(int).tolist()):
        assert evaluate(form, proba, classes=classes, threshold=0.4).to_dict() == report.to_dict()
    assert "3 labels" in str(report)


def test_columns_follow_classes_even_when_y_lacks_one():
    proba = [[0.7, 0.2, 0.1], [0.1, 0.1, 0.8], [0.2, 0.1, 0.7]]
    report = evaluate(["z", "a", "z"], proba, classes=["z", "m", "a"])
    assert report.confusion_matrix.tolist() == [[1, 0, 1], [0, 0, 0], [0, 0, 1]]
    assert report.recall == 0.75
    assert report.to_dict()["per_class"][1]["f1"] is None


def test_one_class_and_certain_mistakes_give_strict_json():
    report = evaluate([0, 0], [1.0, 0.0])
    assert np.isnan(report.auc)
    assert_allclose(report.log_loss, 53 * np.log(2) / 2)
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["auc"] is None
    assert_allclose(evaluate([0, 1], [[1e-30, 1], [0, 1]]).log_loss, 15 * np.log(10))


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
def test_calibration(strategy):
    y, proba, _ = predictions(2)
    table = evaluate(y, proba[:, 1]).calibration_table(7, strategy)
    expected = calibration_curve(y, proba[:, 1], n_bins=7, strategy=strategy)
    assert_allclose([table.observed, table.predicted], expected)
    assert table.count.sum() == len(y)


@given(st.lists(st.tuples(st.booleans(), st.floats(0, 1)), min_size=1, max_size=12))
def test_no_threshold_beats_the_best(pairs):
    y, proba = map(np.array, zip(*pairs, strict=True))
    report = evaluate(y, proba)

    def f1(cut):
        return (y & (proba > cut)).sum() / max(y.sum() + (proba > cut).sum(), 1)

    def cost(cut):
        return (~y & (proba > cut)).sum() + 3 * (y & (proba <= cut)).sum()

    assert f1(report.best_threshold()) == max(map(f1, [0, *proba]))
    assert cost(report.best_threshold(false_negative_cost=3)) == min(map(cost, [0, *proba]))


@pytest.mark.parametrize(
    ("y", "support"),
    [
        ([[0, 1], [1, 0]], [2, 2, 0]),  # too short to be a matrix
        ([[0, 1, 1], [0, 0, 1]], [0, 1, 2]),
        ([[0, 1, 2], [2, 1, 0]], [2, 2, 2]),
        ([[], []], [0, 0, 0]),
        (pd.Series([{2}, {0, 2}]), [1, 0, 2]),
    ],
)
def test_lists_of_labels_are_told_from_a_matrix(y, support):
    report = evaluate(y, np.full((2, 3), 0.4), classes=[0, 1, 2])
    assert report.per_class.support.tolist() == support


@pytest.mark.parametrize("n_classes", [2, 20])
def test_labels_stay_text(n_classes):
    y, proba, _ = predictions(n_classes)
    classes = np.array([f"<b>\x1b[31m${k}" for k in range(n_classes)])
    report = evaluate(classes[y], proba, classes=classes)
    assert "\x1b" not in str(report)
    assert "<b>\\x1b[31m$1" in str(report)
    assert "<b>" not in report._repr_html_()
    assert "&lt;b&gt;" in report._repr_html_()
    assert str(pickle.loads(pickle.dumps(report))) == str(report)
    assert isinstance(report.to_frame(), pd.DataFrame)
    assert report.to_frame("polars")["support"].sum() == len(y)


@pytest.mark.parametrize(
    ("y", "proba", "options", "message"),
    [
        ([0, 1], [0.5, np.nan], {}, "NaN in row 1"),
        ([0, 1], [0.5, 1.5], {}, "1.5 in row 1"),
        ([0, 1], ["a", "b"], {}, "must hold probabilities"),
        ([], [], {}, "shape"),
        ([0, 1, 1], [0.5, 0.5], {}, "y has 3 rows, but proba has 2"),
        ([0, 1], [[0.5, 0.5], [0.5, 0.1]], {}, "row 1 of proba sum to 0.6"),
        (["a", "a"], [0.5, 0.5], {}, "classes=model.classes_"),
        (["a", "c"], [0.5, 0.5], {"classes": ["a", "b"]}, "'c' in row 1"),
        ([0, 1], [0.5, 0.5], {"classes": [0, 1, 2]}, "3 entries"),
        ([0, 1], [0.5, 0.5], {"threshold": 2}, "'threshold' parameter"),
        ([0, 1, 2], np.eye(3), {"threshold": 0.3}, "3 classes"),
        ([["a"], ["x"]], np.eye(2), {"classes": ["a", "b"]}, "'x' in row 1"),
    ],
)
def test_bad_input_is_named(y, proba, options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(y, proba, **options)


@pytest.mark.parametrize("threshold", [0.5, 0.3])
def test_the_first_class_may_be_the_positive_one(threshold):
    rng = np.random.default_rng(0)
    chances = rng.random(300)
    fraud = rng.random(300) < chances
    wanted = evaluate(fraud, chances, threshold=threshold).to_dict()
    y = np.where(fraud, "fraud", "ok")
    report = evaluate(y, 1 - chances, threshold=threshold, positive="fraud")
    for name in ("accuracy", "precision", "recall", "f1", "average_precision", "best_threshold"):
        assert report.to_dict()[name] == pytest.approx(wanted[name])
    assert "'fraud' is the positive class" in str(report)
    with pytest.raises(ValueError, match="'Fraud', which is not one of"):
        evaluate(y, chances, positive="Fraud")


def test_one_of_many_classes_may_be_the_positive_one():
    rng = np.random.default_rng(0)
    y, proba = rng.integers(3, size=200), rng.dirichlet(np.ones(3), 200)
    report = evaluate(y, proba, positive=2)
    assert report.precision == pytest.approx((y[proba.argmax(axis=1) == 2] == 2).mean())
    assert report.auc == pytest.approx(evaluate(y == 2, proba[:, 2]).auc)
    assert "are those of 2." in str(report)
