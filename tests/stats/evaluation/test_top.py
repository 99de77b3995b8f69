"""Measures at k, and reports that are made from each row's likeliest labels alone."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn import metrics

from fastlogit import evaluate

rng = np.random.default_rng(0)
N, WIDTH = 300, 120
NAMES = np.array([f"c{k:03}" for k in range(WIDTH)])
SCORES = 3 * rng.standard_normal((N, WIDTH))
SOFTMAX, CHANCES = special.softmax(SCORES, axis=1), special.expit(SCORES - 6)
CODES = (SCORES + rng.gumbel(size=SCORES.shape)).argmax(axis=1)
MARKS = (rng.random(SCORES.shape) < CHANCES).astype(int)
MARKS[:5] = 0
LISTS = [NAMES[row > 0].tolist() for row in MARKS]
WEIGHTS = rng.integers(0, 4, N)


def top_of(proba, k, names=NAMES):
    order = np.argsort(-proba, axis=1)[:, :k]
    return names[order], np.take_along_axis(proba, order, 1)


@pytest.mark.parametrize("k", [1, 4])
@pytest.mark.parametrize("proba", [SOFTMAX, top_of(SOFTMAX, 4)], ids=["all", "top"])
def test_recall_of_one_class_is_the_top_k_accuracy(proba, k):
    report = evaluate(NAMES[CODES], proba, classes=NAMES, sample_weight=WEIGHTS)
    right = metrics.top_k_accuracy_score(
        CODES, SOFTMAX, k=k, labels=range(WIDTH), sample_weight=WEIGHTS
    )
    assert_allclose([report.recall_at(k), k * report.precision_at(k)], right)


@pytest.mark.parametrize("k", [1, 5, 500])
def test_measures_at_k_of_several_labels(k):
    report = evaluate(LISTS, CHANCES, classes=NAMES)
    pairs = [(set(own), set(best)) for own, best in zip(LISTS, top_of(CHANCES, k)[0], strict=True)]
    assert_allclose(report.precision_at(k), np.mean([len(a & b) / len(b) for a, b in pairs]))
    assert_allclose(report.recall_at(k), np.mean([len(a & b) / len(a) for a, b in pairs if a]))


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize(
    ("y", "proba", "names"),
    [
        (NAMES[CODES], SOFTMAX, NAMES),
        (LISTS, CHANCES, NAMES),
        (MARKS, CHANCES, np.arange(WIDTH)),
        (MARKS.tolist(), CHANCES, np.arange(WIDTH)),
        (sparse.csr_array(MARKS), CHANCES, np.arange(WIDTH)),
    ],
)
def test_the_top_gives_the_measures_that_it_can(y, proba, names, named):
    whole = evaluate(y, proba, classes=names, sample_weight=WEIGHTS)
    top = top_of(proba, 30, names)
    report = evaluate(y, top, classes=names if named else None, sample_weight=WEIGHTS)
    for name in ("accuracy", "precision", "recall", "f1", "micro_f1"):
        assert_allclose(getattr(report, name), getattr(whole, name))
    assert_allclose(report.recall_at(7), whole.recall_at(7))
    assert_array_equal(report.confusion_matrix, whole.confusion_matrix)
    fields = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert (fields["log_loss"], fields["auc"]) == (None, None)
    assert ("confusion_matrix" in fields) == (proba is CHANCES)
    assert fields.get("best_threshold") == whole.to_dict().get("best_threshold")
    assert "The 20 commonest" in repr(report)
    assert len(repr(report).splitlines()) < 80


def test_a_top_of_every_class_gives_every_measure():
    report = evaluate(NAMES[CODES], top_of(SOFTMAX, WIDTH))
    assert_allclose(report.log_loss, metrics.log_loss(CODES, SOFTMAX, labels=range(WIDTH)))


def test_what_a_top_cannot_tell_is_said():
    labels, proba = top_of(SOFTMAX, 2)
    report = evaluate(NAMES[CODES], (labels, proba))
    with pytest.raises(ValueError, match="only the best 2"):
        report.precision_at(3)
    with pytest.raises(ValueError, match="positive integer"):
        report.recall_at(0)
    with pytest.raises(ValueError, match="predict_proba"):
        report.ranking(0)
    with pytest.raises(ValueError, match="best first"):
        evaluate(NAMES[CODES], (labels, proba[:, ::-1]))
    with pytest.raises(ValueError, match="k of 2"):
        evaluate([0, 1], ([[0], [1]], [[0.6], [0.7]]))
    with pytest.warns(UserWarning, match="larger k"):
        evaluate(LISTS, top_of(CHANCES, 1))
