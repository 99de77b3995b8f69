import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression as Theirs
from sklearn.multiclass import OneVsRestClassifier

from fastlogit import LogisticRegression, NotFittedError
from tests.oracles import assert_optimal
from tests.samples import SOLVERS, documents, table


@pytest.fixture
def identity(small):
    """A model whose score is its one feature."""
    model = LogisticRegression().fit(small[0][:, :1], small[1])
    model.coef_, model.intercept_ = np.ones((1, 1)), np.zeros(1)
    return model


def test_probabilities_keep_their_tails(identity):
    assert_array_equal(identity.predict_log_proba([[45], [800]])[:, 0], [-45, -800])
    assert_array_equal(identity.predict_log_proba([[-45], [-800]])[:, 1], [-45, -800])
    tails = identity.predict_proba([[40], [-40]]).diagonal()
    assert_allclose(tails, 4.248354255291589e-18, rtol=4e-16)


@pytest.mark.parametrize("multi_class", ["multinomial", "ovr"])
def test_probabilities_of_three_very_unlikely_classes(multi_class):
    model = LogisticRegression(multi_class=multi_class).fit(*table(d=1, classes=3))
    model.intercept_ = np.array([-800.0, -900, -1000])
    assert_allclose(model.predict_proba([[0]]), [[1, np.exp(-100), np.exp(-200)]], rtol=1e-13)
    assert_allclose(model.predict_log_proba([[0]]), [[0, -100, -200]], atol=1e-40)


def test_the_threshold_can_change_after_the_fit(identity):
    scores = [[-2], [-0.5], [0], [0.5], [2]]
    for threshold, positives in [(0.5, 2), (0.3, 4), (0.8, 1), (0, 5), (1, 0)]:
        assert identity.set_params(threshold=threshold).predict(scores).sum() == positives


def test_one_versus_rest_agrees_with_scikit_learn():
    X, y = table(classes=4)
    theirs = OneVsRestClassifier(Theirs(solver="newton-cholesky", tol=1e-12)).fit(X, y)
    ours = LogisticRegression(multi_class="ovr", tol=1e-12).fit(X, y)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)
    assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize(("classes", "multi_class"), [(2, "ovr"), (3, "ovr"), (3, "multinomial")])
def test_a_warm_start_saves_iterations(solver, l1_ratio, classes, multi_class):
    X, y = table(400, 20, classes)
    model = LogisticRegression(
        solver=solver, l1_ratio=l1_ratio, multi_class=multi_class, warm_start=True
    )
    cold = model.fit(X, y).n_iter_.sum()
    assert model.fit(X, y).n_iter_.sum() < cold


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_warm_start_from_an_unrelated_fit(solver):
    model = LogisticRegression(solver=solver, warm_start=True).fit(*table(seed=1))
    model.coef_ *= 1e4
    for X, y in [table(), table(d=3), table(d=3, classes=3)]:
        assert_optimal(model.fit(X, y), X, y)
    assert_optimal(model.set_params(bounds=(0, 0.1)).fit(X, y), X, y)


def test_pickling_keeps_every_bit():
    X, y = documents(500, 800, classes=3)
    model = LogisticRegression().fit(X, y)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), model.predict_proba(X))


def test_a_failed_fit_leaves_the_model_as_it_was(small):
    model = LogisticRegression()
    with pytest.raises(NotFittedError) as caught:
        model.predict(small[0])
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), NotFittedError)
    before = pickle.dumps(model.fit(*small))
    with pytest.raises(ValueError, match="NaN"):
        model.fit(np.full((300, 5), np.nan), small[1])
    assert pickle.dumps(model) == before


def test_repr_shows_what_differs_from_the_defaults():
    assert repr(LogisticRegression(C=10, tol=1e-6)) == "LogisticRegression(C=10)"


def test_score_reads_y_as_fit_does(small):
    X, y = small
    model = LogisticRegression().fit(X, 3 * y, trials=4)
    says_yes = model.predict(X) == 1
    assert_allclose(
        model.score(X, 3 * y, trials=4), np.where(says_yes, 3 * y, 4 - 3 * y).mean() / 4
    )
    for bad, message in [(3 * y, "trials"), (y.astype(str), "labels like"), (y / 2, "continuous")]:
        with pytest.raises(ValueError, match=message):
            model.score(X, bad)


def test_coefficients_set_by_hand():
    model = LogisticRegression()
    model.coef_, model.intercept_, model.classes_ = [[2.0]], [-1.0], ["no", "yes"]
    assert model.predict([[0], [1]]).tolist() == ["no", "yes"]


def test_a_tie_that_rounding_breaks_is_decided_as_its_probability_says():
    model = LogisticRegression().fit([[-1.0], [1.0]], [0, 1])
    model.coef_, model.intercept_ = np.ones((1, 1)), np.zeros(1)
    X = np.linspace(-1e-15, 1e-15, 2001)[:, None]
    assert (model.predict(X) == (model.predict_proba(X)[:, 1] > 0.5)).all()
