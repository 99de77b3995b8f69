"""`to_sklearn` gives the same predictions, or refuses."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import fastlogit as fl
from tests.samples import table

pytestmark = pytest.mark.filterwarnings("ignore:The best C")
X, CODES = table(classes=3)
FRAME = pd.DataFrame(X).add_prefix("x")
THREE, TWO, MARKS = np.array(list("abc"))[CODES], np.where(CODES, 7, -2), (X[:, :3] > 0) * 1
PLAIN, AGAINST_THE_REST = "LogisticRegression", "OneVsRestClassifier"


def exported(model):
    """By way of a pickle, which must name nothing of ours."""
    data = pickle.dumps(model.to_sklearn())
    assert b"fastlogit" not in data
    return pickle.loads(data)


@pytest.mark.parametrize("X", [X, FRAME, sp.csr_array(X)], ids=["array", "frame", "sparse"])
@pytest.mark.parametrize(
    ("model", "y", "name"),
    [
        (fl.LogisticRegression(), TWO, PLAIN),
        (fl.LogisticRegression("l1", fit_intercept=False), THREE, PLAIN),
        (fl.LogisticRegression(), np.eye(3)[CODES] + 1, PLAIN),
        (fl.LogisticRegressionCV(Cs=2, use_legacy_attributes=True), THREE, PLAIN),
        (fl.SGDLogisticRegression(max_iter=2), THREE, PLAIN),
        (fl.LogisticRegression(threshold=0.8), TWO, "FixedThresholdClassifier"),
        (fl.SGDLogisticRegression(max_iter=2, threshold=0), TWO, "FixedThresholdClassifier"),
        (fl.LogisticRegression(multi_class="ovr"), THREE, AGAINST_THE_REST),
        (fl.LogisticRegression(), MARKS, AGAINST_THE_REST),
        (fl.LogisticRegression(), MARKS[:, :2], AGAINST_THE_REST),
    ],
)
def test_the_same_predictions(model, X, y, name):
    theirs = exported(model := clone(model).fit(X, y))
    assert type(theirs).__name__ == name
    assert_array_equal(theirs.classes_, model.classes_)
    assert_array_equal(theirs.predict(X), model.predict(X))
    assert_allclose(theirs.predict_proba(X), model.predict_proba(X))
    assert_allclose(theirs.decision_function(X), model.decision_function(X), atol=1e-12)


@pytest.mark.parametrize(("labels", "threshold"), [("abc", [0.1, 0.5, 0.9]), ("ab", 0.2)])
def test_lists_of_labels_with_their_thresholds(labels, threshold):
    lists = [{label for label, mark in zip(labels, row, strict=False) if mark} for row in MARKS]
    model = fl.LogisticRegression(C=0.1, threshold=threshold).fit(X, lists)
    theirs = exported(model)
    assert [model.classes_[row > 0].tolist() for row in theirs.predict(X)] == model.predict(X)
    assert_allclose(np.array(theirs.predict_proba(X))[..., 1].T, model.predict_proba(X))


def test_a_probability_at_the_threshold_is_a_no():
    model = fl.LogisticRegression(threshold=1).fit(X, TWO)
    assert (model.predict_proba(1000 * X) == 1).any()
    assert_array_equal(model.to_sklearn().predict(1000 * X), model.predict(1000 * X))


def test_it_is_a_copy_that_can_be_fitted_again():
    model = fl.LogisticRegression(C=0.05, class_weight="balanced", tol=1e-10).fit(X, TWO)
    theirs = model.to_sklearn()
    assert not np.shares_memory(theirs.coef_, model.coef_)
    assert_allclose(clone(theirs).fit(X, TWO).coef_, model.coef_, atol=1e-3)


def test_what_has_no_equal():
    with pytest.raises(fl.NotFittedError):
        fl.LogisticRegression().to_sklearn()
    for model, cause in [
        (fl.LogisticRegression().fit(X, TWO, offset=X[:, 0]), "an offset"),
        (fl.LabelTreeClassifier().fit(X, THREE), "a tree"),
        (fl.SGDLogisticRegression().partial_fit(X, np.zeros(len(X), int)), "one class"),
    ]:
        with pytest.raises(ValueError, match=f"no equal of .*{cause}"):
            model.to_sklearn()


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")  # skl2onnx's
def test_through_onnx():
    skl2onnx, runtime = map(pytest.importorskip, ("skl2onnx", "onnxruntime"))
    model, rows = fl.LogisticRegression().fit(X, THREE), X.astype(np.float32)
    graph = skl2onnx.to_onnx(model.to_sklearn(), rows[:1], options={"zipmap": False})
    session = runtime.InferenceSession(graph.SerializeToString())
    labels, probabilities = session.run(None, {"X": rows})
    assert_array_equal(labels, model.predict(rows))
    assert_allclose(probabilities, model.predict_proba(rows), atol=1e-5)
