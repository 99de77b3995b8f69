import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import get_scorer, log_loss, make_scorer
from sklearn.model_selection import ShuffleSplit, StratifiedKFold, cross_val_score

from fastlogit import LogisticRegression, LogisticRegressionCV
from tests.samples import csr, documents, table

CS = [0.03, 0.3, 3]
pytestmark = pytest.mark.filterwarnings("ignore:The best C")


@pytest.mark.parametrize("scoring", ["neg_log_loss", "accuracy", "roc_auc"])
@pytest.mark.parametrize("kind", ["binary", "multinomial", "ovr"])
@pytest.mark.parametrize(
    "cv", [StratifiedKFold(4), ShuffleSplit(2, random_state=0)], ids=["k", "two"]
)
def test_scores_are_those_of_separate_fits(scoring, kind, cv):
    X, y = table(classes=2 if kind == "binary" else 3, density=0.8)
    shared = {
        "tol": 1e-12,
        "multi_class": "ovr" if kind == "ovr" else "multinomial",
        "class_weight": "balanced",
    }
    model = LogisticRegressionCV(Cs=CS, l1_ratios=[0, 0.1], cv=cv, scoring=scoring, **shared).fit(
        csr(X), y
    )
    theirs = "roc_auc_ovr" if scoring == "roc_auc" and kind != "binary" else scoring

    def balanced_loss(fitted, rows, labels):
        return -log_loss(
            labels, fitted.predict_proba(rows), sample_weight=1 / np.bincount(y)[labels]
        )

    theirs = balanced_loss if scoring == "neg_log_loss" else theirs
    for r, c in np.ndindex(2, 3):
        single = LogisticRegression(C=CS[c], l1_ratio=0.1 * r, **shared)
        assert_allclose(
            model.scores_[:, r, c], cross_val_score(single, X, y, cv=cv, scoring=theirs), atol=1e-5
        )
    means = model.scores_.mean(axis=0)
    assert means[list(model.l1_ratios_).index(model.l1_ratio_), CS.index(model.C_)] == means.max()
    refit = LogisticRegression(C=model.C_, l1_ratio=model.l1_ratio_, **shared).fit(X, y)
    assert_allclose(model.coef_, refit.coef_, atol=1e-5)
    assert model.gaps_.shape == model.scores_.shape
    assert model.gaps_.max() <= 1e-12


def test_weights_and_offsets_follow_their_rows():
    X, y = table()
    weights, offset = np.arange(200) % 4 + 0.5, np.sin(np.arange(200))
    model = LogisticRegressionCV(Cs=[1], cv=StratifiedKFold(), tol=1e-12).fit(X, y, weights, offset)
    train, test = next(StratifiedKFold().split(X, y))
    single = LogisticRegression(tol=1e-12).fit(X[train], y[train], weights[train], offset[train])
    loss = log_loss(
        y[test], single.predict_proba(X[test], offset[test]), sample_weight=weights[test]
    )
    assert_allclose(model.scores_[0, 0, 0], -loss, rtol=1e-6)


@pytest.mark.parametrize("scoring", ["neg_log_loss", "accuracy"])
def test_a_scoring_function(scoring):
    X, y = table(classes=3)
    X, y = pd.DataFrame(X, columns=list("abcdefgh")), np.array(list("xyz"))[y]
    named, function = (
        LogisticRegressionCV(Cs=CS, scoring=given).fit(X, y, np.arange(200) % 3)
        for given in (scoring, get_scorer(scoring))
    )
    assert_allclose(function.scores_, named.scores_)


def test_several_labels():
    X, y = table(classes=3)
    labels = np.c_[y == 0, y > 0, X[:, 0] > 0]
    cv = list(ShuffleSplit(2, random_state=0).split(X))
    model = LogisticRegressionCV(Cs=CS, cv=cv).fit(X, labels)
    alone = [LogisticRegressionCV(Cs=CS, cv=cv).fit(X, column).scores_ for column in labels.T]
    assert_allclose(model.scores_, np.mean(alone, axis=0))
    assert LogisticRegressionCV(Cs=2).fit(X, labels).predict(X).shape == (200, 3)


def test_the_one_standard_error_choice():
    X, y = table(300, 20)
    best, simplest = (
        LogisticRegressionCV(Cs=30, l1_ratios=[1], selection=rule).fit(X, y)
        for rule in ("best", "1se")
    )
    scores = best.scores_[:, 0]
    means = scores.mean(axis=0)
    floor = means.max() - scores[:, means.argmax()].std(ddof=1) / np.sqrt(5)
    assert simplest.C_ == best.Cs_[means >= floor].min() < best.C_


def test_folds_on_threads_give_the_serial_scores(many_threads):
    X, y = documents(600, 1000)
    search = LogisticRegressionCV(Cs=CS, cv=4, tol=1e-12)
    serial, parallel = (search.set_params(n_jobs=n).fit(X, y).scores_ for n in (1, 2))
    assert_allclose(parallel, serial, rtol=1e-6)


@pytest.mark.parametrize(
    "parameters",
    [
        {"cv": 1},
        {"cv": "five"},
        {"cv": []},
        {"cv": np.arange(200) % 5},
        {"cv": [([0, 1], [900])]},
        {"Cs": 0},
        {"l1_ratios": 0.5},
        {"scoring": "fit"},
        {"selection": "2se"},
    ],
    ids=str,
)
def test_bad_parameters(parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        LogisticRegressionCV(**parameters).fit(*table())


def test_other_scorers():
    X, y = table()
    model = LogisticRegressionCV(Cs=[1], cv=StratifiedKFold(), scoring="f1").fit(X, y)
    assert_allclose(
        model.scores_.ravel(), cross_val_score(LogisticRegression(), X, y, scoring="f1")
    )
    unweighted = make_scorer(lambda truth, predicted: (truth == predicted).mean())
    assert model.set_params(scoring=unweighted).fit(X, y, 1 + y).scores_.min() > 0.6
    with pytest.raises(ValueError, match="counts"):
        model.fit(X, 2 * y, trials=3)


def test_rows_without_weight_are_in_no_fold():
    X, y = table()
    model = LogisticRegressionCV(tol=1e-12)
    assert_allclose(
        model.fit(X, y, np.arange(200) < 120).scores_,
        model.fit(X[:120], y[:120]).scores_,
        rtol=1e-5,
    )


def test_a_null_among_arrow_groups_is_missing():
    groups = pa.chunked_array([pa.array([*"abc" * 6, None, "a"]).dictionary_encode()])
    with pytest.raises(ValueError, match=r"groups .* row 18"):
        LogisticRegressionCV(cv=2).fit(np.arange(20.0)[:, None], [0, 1] * 10, groups=groups)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("multi_class", ["multinomial", "ovr"])
@pytest.mark.parametrize("scoring", ["neg_log_loss", "accuracy", "roc_auc"])
def test_a_class_that_a_fold_cannot_learn_is_left_out_of_its_score(
    scoring, multi_class, fit_intercept
):
    X, y = table(classes=4)
    y[y == 1], y[-1] = 2, 1
    rows = np.arange(200)
    model = LogisticRegressionCV(
        Cs=CS, scoring=scoring, multi_class=multi_class, fit_intercept=fit_intercept, tol=1e-12
    )
    found = model.set_params(cv=[(rows[:99], rows[99:])]).fit(X, y).scores_
    expected = model.set_params(cv=[(rows[:99], rows[99:-1])]).fit(X[:-1], y[:-1]).scores_
    assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("width", [8, 120])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_tag_that_a_fold_cannot_learn_adds_no_loss(fit_intercept, width):
    X, y = table(200, width)
    rows = np.arange(200)
    model = LogisticRegressionCV(Cs=CS, cv=[(rows[:99], rows[99:])], fit_intercept=fit_intercept)
    alone = model.fit(X, y).scores_
    assert_allclose(model.fit(X, np.c_[y, rows == 150, rows != 160]).scores_, alone / 3)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("scoring", ["neg_log_loss", "roc_auc_ovr", "roc_auc_ovo", "f1_macro"])
def test_a_class_of_one_row_does_not_stop_the_search(scoring, class_weight):
    X, y = table(classes=3)
    y[7] = 3
    model = LogisticRegressionCV(Cs=CS, scoring=scoring, class_weight=class_weight).fit(X, y)
    assert np.isfinite(model.scores_).all()
    assert model.gaps_.shape == model.scores_.shape
    assert np.mean(model.predict(X) == y) > 0.5


def test_one_of_two_classes_is_rare():
    X, y = table()[0], np.arange(200)
    assert len(LogisticRegressionCV(Cs=CS).fit(X, y < 1).scores_) == 4
    model = LogisticRegressionCV(Cs=CS, scoring="roc_auc")
    assert len(model.fit(X, y < 3).scores_) == 3
    with pytest.warns(UserWarning, match="log loss takes its place"):
        model.fit(X, y < 1)
    with pytest.raises(ValueError, match="No fold of cv has two classes"):
        model.set_params(cv=2).fit(X[:2], y[:2])
    with pytest.raises(ValueError, match="No fold of cv can be scored"):
        model.fit(X[:6], y[:6])


def test_a_scorers_own_error_is_not_hidden_by_a_rare_tag():
    X, y = table()
    with pytest.raises(ValueError, match="average"):
        LogisticRegressionCV(Cs=CS, scoring="f1").fit(X, np.c_[y, np.arange(200) == 3, 0 * y])
