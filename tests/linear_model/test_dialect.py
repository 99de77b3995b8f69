"""Scripts that were written for scikit-learn, of any age."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, metrics
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.multiclass import OneVsRestClassifier

import fastlogit as fl
from fastlogit import LogisticRegression, LogisticRegressionCV
from tests.samples import table

pytestmark = pytest.mark.filterwarnings("ignore:The best C")
X, Y = table()
PRINTED_BY_0_21 = {
    "C": 1.0, "class_weight": None, "dual": False, "fit_intercept": True, "intercept_scaling": 1,
    "l1_ratio": None, "max_iter": 100, "multi_class": "warn", "n_jobs": None, "penalty": "l2",
    "random_state": None, "solver": "warn", "tol": 0.0001, "verbose": 0, "warm_start": False,
}  # fmt: skip


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        (PRINTED_BY_0_21, {}),
        (linear_model.LogisticRegression().get_params(), {}),
        ({"solver": "liblinear", "dual": True, "C": 4, "intercept_scaling": 10}, {"C": 4}),
        ({"solver": "liblinear", "penalty": "l1", "max_iter": 1e4}, {"l1_ratio": 1}),
        ({"solver": "saga", "penalty": "l1", "l1_ratio": 1, "tol": 0.1}, {"l1_ratio": 1}),
        ({"solver": "saga", "penalty": "elasticnet", "l1_ratio": 0.3}, {"l1_ratio": 0.3}),
        ({"solver": "lbfgs", "penalty": "none", "multi_class": "auto"}, {"C": np.inf}),
        ({"solver": "sag", "penalty": None, "l1_ratio": 0.5}, {"C": np.inf}),
    ],
)
def test_their_arguments_mean_the_stated_objective(theirs, ours, classes, tmp_path):
    X, y = table(classes=classes)
    model = LogisticRegression(**theirs).fit(X, y)
    assert_allclose(model.objective_, LogisticRegression(**ours).fit(X, y).objective_, rtol=2e-6)
    model.save(tmp_path / "model")
    for other in (clone(model), pickle.loads(pickle.dumps(model)), fl.load(tmp_path / "model")):
        assert other.get_params().items() >= theirs.items()


def test_the_first_argument_needs_no_name():
    assert LogisticRegression("l1", C=2).get_params().items() >= {"penalty": "l1", "C": 2}.items()
    assert LogisticRegressionCV(3).Cs == 3
    with pytest.raises(ValueError, match="'penalty' parameter"):
        LogisticRegression(10).fit(X, Y)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LogisticRegression("elasticnet", l1_ratio=None), "needs l1_ratio"),
        (LogisticRegression(max_iter=2.5), "max_iter"),
        (LogisticRegression(max_iter=np.inf), "max_iter"),
        (LogisticRegressionCV(penalty="elasticnet"), "needs l1_ratios"),
        (LogisticRegressionCV(penalty=None), "no C to choose"),
    ],
    ids=repr,
)
def test_contradictions_are_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, Y)


def test_a_C_without_a_penalty_is_pointed_out():
    with pytest.warns(UserWarning, match="ignore the C of 0.01"):
        model = LogisticRegression(penalty=None, C=0.01).fit(X, Y)
    assert_array_equal(model.coef_, LogisticRegression(C=np.inf).fit(X, Y).coef_)


def test_a_grid_of_penalties_and_solvers():
    grid = {"penalty": ["l1", "l2"], "solver": ["liblinear", "newton-cg"], "C": [0.05]}
    search = GridSearchCV(LogisticRegression(), grid, scoring="neg_log_loss", error_score="raise")
    exact = linear_model.LogisticRegression(C=0.05, solver="saga", tol=1e-8, max_iter=10**4)
    theirs = GridSearchCV(exact, {"l1_ratio": [1, 0]}, scoring="neg_log_loss")
    found, wanted = (each.fit(X, Y).cv_results_["mean_test_score"] for each in (search, theirs))
    assert_allclose(found, wanted.repeat(2), rtol=1e-3)


@pytest.mark.parametrize("limit", [{"max_iter": 100}, {"solver": "liblinear", "max_iter": 10}])
def test_their_limit_lets_a_fit_finish(limit):
    rng = np.random.default_rng(0)
    X, y = rng.exponential(size=(300, 600)) * (rng.random((300, 600)) < 0.05), np.arange(300) % 4
    model = LogisticRegression(C=1000, l1_ratio=1, **limit).fit(sp.csr_array(X), y)
    assert model.converged_
    assert model.n_iter_[0] > limit["max_iter"]


def test_a_handful_of_iterations_still_stops_early():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert LogisticRegression(solver="saga", max_iter=1).fit(X, Y).n_iter_ == 1


def test_their_tol_is_as_strict_as_it_is_there():
    exact = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-13).fit(X, Y)
    model = LogisticRegression(solver="lbfgs", tol=1e-7).fit(X, Y)
    assert model.gap_ <= 1e-12
    assert_allclose(model.coef_, exact.coef_, atol=1e-5)


def test_cholesky_gives_way_where_there_are_too_many_columns():
    X = sp.random(200, 20000, 0.01, "csr", random_state=np.random.default_rng(0))
    assert LogisticRegression(solver="newton-cholesky").fit(X, Y).converged_


def test_a_pickle_from_before_a_parameter_has_its_default():
    state = LogisticRegression().fit(X, Y).__getstate__()
    del state["penalty"]
    model = object.__new__(LogisticRegression)
    model.__setstate__(state)
    assert model.fit(X, Y).penalty == "auto"


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("ratios", [None, [0.2, 0.7]])
def test_a_searchs_attributes_in_both_forms(classes, intercept, ratios, tmp_path):
    X, y = table(classes=classes)
    folds, Cs = list(StratifiedKFold(3).split(X, y)), [1, 0.01, 0.1, 10]
    shared = {"fit_intercept": intercept, "tol": 1e-11}
    new = LogisticRegressionCV(Cs, l1_ratios=ratios, cv=folds, **shared).fit(X, y)
    train, test = folds[2]
    fold = LogisticRegression(C=0.01, l1_ratio=(ratios or [0])[-1], **shared)
    fold.fit(X[train], y[train])
    weights = np.column_stack([fold.coef_, fold.intercept_][: 1 + intercept])
    assert_allclose(new.coefs_paths_[2, -1, 1], weights, atol=1e-4)
    assert new.C_[0] == new.C_ == pickle.loads(pickle.dumps(new)).C_[-1]
    assert np.ndim(new.C_) == 0
    assert not np.iterable(new.l1_ratio_)

    old = clone(new).set_params(use_legacy_attributes=True).fit(X, y)
    place = (2, 1, 1) if ratios else (2, 1)
    assert_allclose(old.coefs_paths_[classes - 1][place], weights[-1], atol=1e-4)
    old.save(tmp_path / "model")
    for each in (old, pickle.loads(pickle.dumps(old)), fl.load(tmp_path / "model")):
        assert list(each.scores_) == ([1] if classes == 2 else [0, 1, 2])
        loss = metrics.log_loss(y[test], fold.predict_proba(X[test]))
        assert_allclose(each.scores_[1][place], -loss, rtol=1e-5)
        assert each.C_.tolist() == [new.C_] * len(fold.coef_)


@pytest.mark.parametrize(("penalty", "ratio"), [("l1", 1), ("l2", 0)])
def test_a_penalty_overrides_the_ratio(penalty, ratio):
    with pytest.warns(UserWarning, match=r"overrides the 0\.5"):
        model = LogisticRegression(penalty, l1_ratio=0.5).fit(X, Y)
    assert_array_equal(model.coef_, LogisticRegression(l1_ratio=ratio).fit(X, Y).coef_)
    with pytest.warns(UserWarning, match=r"overrides the 0\.5"):
        search = LogisticRegressionCV([1], penalty=penalty, l1_ratios=[0, 0.5]).fit(X, Y)
    assert search.l1_ratios_.tolist() == [ratio]


def test_a_limit_of_no_iterations_allows_one():
    with pytest.warns(fl.ConvergenceWarning, match="max_iter=0 already allowed 1"):
        model = LogisticRegression(max_iter=0).fit(X, Y)
    assert model.n_iter_.tolist() == [1]


@pytest.mark.parametrize("classes", [2, 3])
def test_without_a_refit_the_folds_best_are_averaged(classes, tmp_path):
    X, y = table(classes=classes)
    folds, Cs = list(StratifiedKFold(3).split(X, y)), [0.01, 0.3, 1, 30]
    search = LogisticRegressionCV(Cs, cv=folds, refit=False, tol=1e-11).fit(X, y)
    best = []
    for train, test in folds:
        fits = [LogisticRegression(C=C, tol=1e-11).fit(X[train], y[train]) for C in Cs]
        best.append(
            fits[np.argmin([metrics.log_loss(y[test], f.predict_proba(X[test])) for f in fits])]
        )
    search.save(tmp_path / "model")
    for each in (search, fl.load(tmp_path / "model")):
        assert_allclose(each.coef_, np.mean([fit.coef_ for fit in best], axis=0), atol=1e-4)
        assert_allclose(each.C_, np.mean([fit.C for fit in best]))
        assert np.isnan(each.gap_)
        assert not each.converged_


@pytest.mark.parametrize("labels", [["a", "b", "c"], [False, True], [0.0, 1.0], [0, 1]])
def test_a_searchs_arrays_answer_for_a_class(labels):
    X, y = table(classes=len(labels))
    y, last = np.array(labels)[y], labels[-1]
    new = LogisticRegressionCV([0.1, 1], cv=3, scoring="accuracy").fit(X, y)
    old = clone(new).set_params(use_legacy_attributes=True).fit(X, y)
    copied = copy.deepcopy(pickle.loads(pickle.dumps(new)))
    for name in ("scores_", "coefs_paths_"):
        array, wanted = getattr(copied, name), getattr(old, name)
        assert_array_equal(dict(array.items())[last], wanted[last])
        assert (type(array.mean(axis=0)), type(array.max())) == (np.ndarray, np.float64)
        if type(last) is int:
            with pytest.warns(UserWarning, match="fold 1 of this search, not class 1"):
                assert_array_equal(array[1], list(array)[1])
        else:
            assert_array_equal(array[last], wanted[last])


def test_a_search_with_their_arguments():
    given = linear_model.LogisticRegressionCV(penalty="l1", solver="liblinear").get_params()
    assert LogisticRegressionCV(**given).fit(X, Y).l1_ratio_.tolist() == [1]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("scoring", ["auto", None, "neg_log_loss", "roc_auc_ovr", "f1_macro"])
def test_a_search_scores_by_its_scoring(classes, scoring):
    X, y = table(classes=classes)
    y, weights = np.array(list("abc"))[y], np.arange(len(y)) % 3 + 0.5
    model = LogisticRegressionCV([1], scoring=scoring).fit(X, y)
    scorer = metrics.get_scorer("accuracy" if scoring in ("auto", None) else scoring)
    assert_allclose(model.score(X, y, weights), scorer(model, X, y, sample_weight=weights))


def test_a_score_of_rows_that_lack_a_class_or_have_a_new_one():
    X, y = table(classes=3)
    model = LogisticRegressionCV([1], scoring="neg_log_loss").fit(X, y)
    own = y == 2
    assert_allclose(model.score(X[own], y[own]), model.predict_log_proba(X[own])[:, 2].mean())
    with pytest.raises(ValueError, match="label 3, which the fit never saw"):
        model.score(X, y + 1)


def test_a_score_of_several_labels_or_of_counts():
    marks = (X[:, :3] > 0).astype(int)
    lists = [[name for name, mark in zip("abc", row, strict=True) if mark] for row in marks]
    model = LogisticRegressionCV([0.1], scoring="neg_log_loss").fit(X, lists)
    loss = metrics.log_loss(marks.ravel(), model.predict_proba(X).ravel())
    assert_allclose(model.score(X, lists), -loss)
    wanted = metrics.f1_score(marks, model.predict_proba(X) > 0.5, average="micro")
    assert_allclose(model.set_params(scoring="f1_micro").score(X, lists), wanted)

    model = LogisticRegressionCV([1], scoring="neg_log_loss").fit(X, 2 * Y, trials=np.full(200, 3))
    wanted = (model.predict_log_proba(X) * np.column_stack([3 - 2 * Y, 2 * Y])).sum() / 600
    assert_allclose(model.score(X, 2 * Y, trials=np.full(200, 3)), wanted)


def test_a_search_that_the_first_release_saved_still_scores_by_accuracy():
    model = fl.load(Path(__file__).parents[1] / "fixtures" / "format1_logistic_cv.flm")
    rows = np.eye(model.n_features_in_)
    if hasattr(model, "feature_names_in_"):
        rows = pd.DataFrame(rows, columns=model.feature_names_in_)
    assert model.score(rows, model.predict(rows)) == 1


def test_a_scoring_function_may_call_score():
    model = LogisticRegressionCV([1], scoring=lambda m, X, y: 2 * m.score(X, y)).fit(X, Y)
    assert model.score(X, Y) == 2 * np.mean(model.predict(X) == Y)


@pytest.mark.parametrize("classes", [2, 3])
def test_sparsify(classes, tmp_path):
    X, y = table(classes=classes)
    X = np.pad(X, [(0, 0), (0, 1000)])
    dense = LogisticRegression("l1", C=0.1, warm_start=True).fit(X, y)
    model = copy.deepcopy(dense).sparsify()
    assert model.coef_.nnz == np.count_nonzero(dense.coef_)
    model.save(tmp_path / "model")
    unpickled = pickle.loads(pickle.dumps(model))
    assert sp.issparse(unpickled.coef_)
    for each in (model, unpickled, fl.load(tmp_path / "model"), model.to_sklearn()):
        assert_allclose(each.predict_proba(sp.csr_array(X)), dense.predict_proba(X))
    assert model.top_features() == dense.top_features()
    assert_array_equal(unpickled.densify().coef_, dense.coef_, strict=True)
    assert_allclose(model.fit(X, y).coef_, dense.coef_, atol=1e-3)


def test_routing_for_partial_fit():
    weights = np.arange(200) % 3 + 0.5
    with sklearn.config_context(enable_metadata_routing=True):
        inner = fl.SGDLogisticRegression().set_partial_fit_request(sample_weight=True)
        outer = OneVsRestClassifier(inner).partial_fit(X, Y, [0, 1], sample_weight=weights)
    alone = fl.SGDLogisticRegression().partial_fit(X, Y, sample_weight=weights)
    assert_array_equal(outer.estimators_[0].coef_, alone.coef_)


@pytest.mark.parametrize(
    "model", [fl.TextClassifier(stop_words=["<b>"]), fl.TextVectorizer(stop_words=["<b>"])]
)
def test_a_notebooks_diagram(model):
    for each in (model, clone(model).fit(["good day", "bad day"], [0, 1])):
        assert "&lt;b&gt;" in each._repr_html_()
        assert "['<b>']" not in each._repr_html_()
    with sklearn.config_context(display="text"):
        assert model._repr_html_() is None
