"""Thresholds, the temperature and the score of a search, which held-out folds give."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_softmax
from sklearn import linear_model
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

from fastlogit import (
    LabelTreeClassifier,
    LogisticRegression,
    LogisticRegressionCV,
    TableClassifier,
    TextClassifier,
    evaluate,
    load,
)
from tests.samples import table


def noisy_texts(n, classes=2, signal=0.6, seed=0):
    """A word that often names the class, among words of which most occur once."""
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=n)
    signs = np.where(rng.random(n) < signal, y, rng.integers(classes, size=n))
    return [f"s{k} " + " ".join(f"w{w}" for w in rng.integers(4 * n, size=4)) for k in signs], y


def tagged(n, shifts=(0, -3, -5), seed=0):
    """Rows, their labels, and each label's true probability."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, len(shifts)))
    proba = expit(1.5 * X + shifts)
    return X, (rng.random(X.shape) < proba).astype(int), proba


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_temperature_is_that_of_pipelines_that_never_saw_the_rows(classes, weighted):
    texts, y = noisy_texts(600, classes)
    weights = np.random.default_rng(1).integers(4, size=600) if weighted else np.ones(600)
    folds, scores = list(KFold(3).split(y)), np.zeros((600, classes))
    for train, test in folds:
        theirs = make_pipeline(
            TfidfVectorizer(use_idf=False),
            linear_model.LogisticRegression(C=30, solver="newton-cg"),
        ).fit(np.take(texts, train), y[train], logisticregression__sample_weight=weights[train])
        scores[test] = theirs.predict_log_proba(np.take(texts, test))
    wanted = minimize_scalar(
        lambda t: -weights @ log_softmax(scores / t, axis=1)[np.arange(600), y], bounds=(0.1, 10)
    ).x
    options = {"cv": folds, "Cs": [30], "use_idf": False, "ngram_range": (1, 1)}
    model = TextClassifier(calibrate=True, **options).fit(texts, y, weights)
    assert model.temperature_ == pytest.approx(wanted, rel=0.03)
    plain = TextClassifier(**options).fit(texts, y, weights)
    assert plain.temperature_ == 1
    assert_allclose(
        model.decision_function(texts) * model.temperature_, plain.decision_function(texts)
    )


@pytest.mark.parametrize("grouped", [False, True])
def test_copies_and_groups_do_not_make_a_model_sure_of_noise(grouped):
    texts, y = noisy_texts(200, signal=0)
    texts, y = np.repeat(texts, 4).tolist(), y.repeat(4)  # in order, as in a sorted file
    groups = np.arange(800) // 4 if grouped else None
    texts = [f"{text} own{k}" for k, text in enumerate(texts)] if grouped else texts
    model = TextClassifier(calibrate=True).fit(texts, y, groups=groups)
    assert model.temperature_ > 1
    assert TextClassifier(cv=5, Cs=[30]).fit(texts, y, groups=groups).cv_accuracy_ < 0.6


@pytest.mark.parametrize("multi_class", ["multinomial", "ovr"])
@pytest.mark.parametrize("C", [0.003, 1])
def test_calibration_meets_the_accuracy_despite_classes_of_one_row(multi_class, C):
    X, y = table(4000, classes=4)
    y[:3] = 7, 8, 9
    model = TableClassifier(C=C, multi_class=multi_class, calibrate=True).fit(X[:2000], y[:2000])
    sureness = model.predict_proba(X[2000:]).max(axis=1).mean()
    assert sureness == pytest.approx(model.score(X[2000:], y[2000:]), abs=0.04)


def test_rows_that_are_all_told_apart_leave_finite_weights():
    model = TextClassifier(calibrate=True, threshold="f1").fit(["aa", "bb"] * 10, [0, 1] * 10)
    assert 0.05 < model.temperature_ < 1
    assert model.predict(["aa", "bb"]).tolist() == [0, 1]
    assert model.threshold_ == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("options", [{}, {"C": 0.001, "calibrate": True}, {"cv": 3}])
def test_each_label_comes_near_the_best_f1_that_there_is(options):
    (X, Y, _), (new, truth, proba) = tagged(10000), tagged(20000, seed=1)
    model = TableClassifier(threshold="f1", **options).fit(X, Y)
    tried = [f1_score(truth, proba > t, average=None) for t in np.linspace(0.05, 0.6, 12)]
    found = f1_score(truth, model.predict(new), average=None)
    assert_allclose(found, np.max(tried, axis=0), atol=0.03)


@pytest.mark.parametrize("n_rare", [5, 40])
def test_labels_of_one_or_two_random_rows_are_seldom_predicted(n_rare):
    X, Y, _ = tagged(400, (0, -1))
    rare = np.zeros((400, n_rare), int)
    for k in range(n_rare):
        rare[np.random.default_rng(k).choice(400, 1 + k % 2), k] = 1
    model = TableClassifier(threshold="f1").fit(X, np.hstack([Y, rare]))
    assert model.predict(tagged(4000, (0, -1), 1)[0])[:, 2:].mean() < 6 * rare.mean()


def test_weights_choose_the_threshold_at_any_scale():
    X, Y, _ = tagged(3000, (-3,))
    y, weights = Y[:, 0], np.where(Y[:, 0], 20.0, 1)
    model = TableClassifier(threshold="f1").fit(X, y, weights)
    best = evaluate(y, model.predict_proba(X), sample_weight=weights).best_threshold()
    assert model.threshold_ == pytest.approx(best, abs=0.1)
    scaled = TableClassifier(threshold="f1", C=1000).fit(X, y, weights / 1000)
    assert scaled.threshold_ == pytest.approx(model.threshold_, rel=1e-3)


@pytest.mark.parametrize("threshold", ["f1", 0.2])
def test_the_positive_class_may_sort_first(threshold):
    X, Y, _ = tagged(2000, (-3,))
    second = TableClassifier(threshold=threshold).fit(X, Y[:, 0])
    first = TableClassifier(threshold=threshold, positive="fraud")
    first.fit(X, np.where(Y[:, 0], "fraud", "ok"))
    assert first.threshold_ == pytest.approx(second.threshold_, abs=0.03)
    assert_array_equal(first.predict(X) == "fraud", first.predict_proba(X)[:, 0] > first.threshold_)
    assert first.explain(X[0]).label == "fraud"


def test_every_route_sees_the_thresholds_and_the_temperature(tmp_path):
    X, Y, _ = tagged(600)
    fitted = TableClassifier(C=0.01, threshold="f1", calibrate=True).fit(X, Y)
    proba = expit(TableClassifier(C=0.01).fit(X, Y).decision_function(X) / fitted.temperature_)
    said = proba > fitted.threshold_
    assert (said != (proba > 0.5)).any()
    fitted.save(tmp_path / "m")
    for model in (fitted, load(tmp_path / "m"), pickle.loads(pickle.dumps(fitted))):
        assert model.temperature_ == fitted.temperature_
        assert_allclose(model.predict_proba(X), proba)
        assert_allclose(model.predict_top(X, 1)[1][:, 0], proba.max(axis=1))
        assert_array_equal(model.predict(X), said)
        assert model.score(X, Y) == (said == Y).all(axis=1).mean()
        explanation = model.explain(X[0], 2)
        assert explanation.probability == pytest.approx(proba[0, 2])
        assert explanation.predicted == np.flatnonzero(said[0]).tolist()
        assert_array_equal(model.set_params(threshold=0.5).predict(X), proba > 0.5)
        assert_array_equal(model.set_params(threshold="f1").predict(X), said)
    report = evaluate(Y, proba, threshold=fitted.threshold_)
    assert report.f1 == pytest.approx(f1_score(Y, said, average="macro"))
    assert "own threshold" in str(report)
    assert report.to_dict()["threshold"] == fitted.threshold_.tolist()
    lazy = pytest.importorskip("dask.array").from_array(X, (200, 3))
    assert_array_equal(np.asarray(fitted.predict(lazy)), said)


def test_rows_on_disk_learn_what_rows_in_memory_do():
    texts, y = noisy_texts(500)
    held = TextClassifier(threshold="f1", calibrate=True).fit(texts, y)
    spooled = TextClassifier(threshold="f1", calibrate=True).fit(iter(texts), y, memory=0)
    assert spooled.temperature_ == pytest.approx(held.temperature_, rel=0.01)
    assert spooled.threshold_ == pytest.approx(held.threshold_, abs=0.02)


@pytest.mark.parametrize("kind", [LogisticRegression, TableClassifier])
def test_each_label_may_be_given_a_threshold(kind, tmp_path):
    (X, Y, _), thresholds = tagged(300), [0.7, 0.2, 0.01]
    kind(threshold=thresholds).fit(X, Y).save(tmp_path / "m")
    model = load(tmp_path / "m")
    assert_array_equal(model.predict(X), model.predict_proba(X) > thresholds)
    with pytest.raises(ValueError, match="3 labels, but thresholds for 2"):
        model.set_params(threshold=[0.1, 0.2]).predict(X)


@pytest.mark.parametrize(
    ("options", "classes", "message"),
    [
        ({"threshold": "f1"}, 3, "there are 3 classes"),
        ({"threshold": "F2"}, 2, "or 'f1'"),
        ({"threshold": [0.3, 0.7]}, 2, "share one threshold"),
        ({"threshold": "f1", "online": True}, 2, "threshold does not apply with online"),
        ({"calibrate": True, "online": True}, 2, "calibrate does not apply with online"),
        ({"positive": "1"}, 2, "not one of the classes: 0, 1"),
    ],
)
def test_what_cannot_be_learnt_is_refused(options, classes, message):
    with pytest.raises(ValueError, match=message):
        TextClassifier(**options).fit(*noisy_texts(60, classes))


def test_thresholds_cannot_be_learnt_after_the_fit():
    texts, y = noisy_texts(60)
    with pytest.raises(ValueError, match="learnt by fit"):
        TextClassifier().fit(texts, y).set_params(threshold="f1").predict(texts)


def test_each_fold_is_scored_at_the_choice_of_the_others():
    X, y = table(120, d=30)
    model = LogisticRegressionCV(Cs=np.geomspace(0.01, 10, 12), cv=KFold(4), scoring="accuracy")
    model.fit(X, y)
    scores = model.scores_[:, 0]
    others = (scores.sum(axis=0) - scores).round(9)
    ties = np.where(others == others.max(axis=1, keepdims=True), scores, np.nan)
    assert np.nanmin(ties, 1).mean() - 1e-9 <= model.cv_score_ <= np.nanmax(ties, 1).mean() + 1e-9
    assert model.cv_score_ < scores.mean(axis=0).max()
    assert model.cv_accuracy_ == pytest.approx(model.cv_score_)


def test_classes_that_a_fold_lacks_count_against_the_accuracy(tmp_path):
    X, y = np.eye(2)[np.arange(100) % 2], np.arange(100) % 2
    y[:10] = 2 + np.arange(10)
    LogisticRegressionCV(Cs=[10]).fit(X, y).save(tmp_path / "m")
    assert load(tmp_path / "m").cv_accuracy_ == pytest.approx(0.9)


@pytest.mark.parametrize("classes", [2, 300])
def test_a_tree_of_classes_is_calibrated_and_keeps_its_order(classes, tmp_path):
    (texts, y), (new, truth) = noisy_texts(4000, classes), noisy_texts(2000, classes, seed=1)
    options = {
        "multi_class": "tree",
        "ngram_range": (1, 1),
        "min_df": 8,
        "C": 3 if classes > 2 else 0.01,
    }
    plain = TextClassifier(**options).fit(texts, y)
    TextClassifier(calibrate=True, **options).fit(texts, y).save(tmp_path / "m")
    model = load(tmp_path / "m")
    wanted = log_softmax(plain.predict_log_proba(new) / model.temperature_, axis=1)
    assert_allclose(model.predict_log_proba(new), wanted, atol=1e-6)
    labels, chances = model.predict_top(new, 1)
    assert_allclose(chances[:, 0], np.exp(wanted.max(axis=1)), atol=1e-6)
    assert_array_equal(labels[:, 0], plain.predict(new))
    logs = plain.predict_log_proba(new)

    def loss(temperature):
        return -log_softmax(logs / temperature, axis=1)[np.arange(len(new)), truth].mean()

    least = minimize_scalar(loss, bounds=(0.1, 10)).fun
    assert loss(model.temperature_) - least < (loss(1) - least) / 2


def test_a_tree_of_labels_learns_both_from_its_likeliest(monkeypatch):
    (X, Y, _), (new, truth, _) = (tagged(n, [-3] * 40, n) for n in (1500, 1000))
    plain = TableClassifier(multi_class="tree", C=0.02).fit(X, Y)
    with monkeypatch.context() as patch:
        patch.delattr(LabelTreeClassifier, "_scores")  # which has a column for every label
        model = TableClassifier(multi_class="tree", C=0.02, threshold="f1", calibrate=True)
        said = model.fit(X, Y).predict(new)
    assert_allclose(model.decision_function(new) * model.temperature_, plain.decision_function(new))
    assert_array_equal(said, model.predict_proba(new) > model.threshold_)
    f1 = [f1_score(truth, each, average="macro") for each in (said, plain.predict(new))]
    assert f1[0] > f1[1] + 0.1


def test_texts_on_dask_get_the_threshold_and_the_temperature():
    texts, y = noisy_texts(300, signal=0.3)
    model = TextClassifier(threshold="f1", calibrate=True, positive=0).fit(texts, y)
    new = noisy_texts(300, seed=1)[0]
    lazy = pytest.importorskip("dask.array").from_array(np.array(new, object), 100)
    proba = model.predict_proba(new)
    assert_allclose(model.predict_proba(lazy).compute(), proba)
    assert_array_equal(model.predict(lazy).compute() == 0, proba[:, 0] > model.threshold_)


def test_fewer_than_five_groups_are_a_fold_each():
    (texts, y), groups = noisy_texts(90), np.arange(90) % 3
    folds = [(np.flatnonzero(groups != k), np.flatnonzero(groups == k)) for k in range(3)]
    wanted = TextClassifier(calibrate=True, cv=folds, Cs=[30]).fit(texts, y).temperature_
    found = TextClassifier(calibrate=True).fit(texts, y, groups=groups).temperature_
    assert found == pytest.approx(wanted, rel=1e-3)
