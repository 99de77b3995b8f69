import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn import linear_model
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from fastlogit import ModelFileError, TableClassifier, TextClassifier, load
from tests.samples import sentences


@pytest.fixture
def accounts():
    rng = np.random.default_rng(0)
    words = ["late", "paid", "card", "refund", "slow", "fine", "call", "again", "never", "happy"]
    frame = pd.DataFrame(
        {
            "income": rng.normal(5e4, 1e4, 600),
            "town": np.sort(rng.choice(["Bern", "Oslo", "Rome"], 600)),
            "note": [" ".join(rng.choice(words, 5)) for _ in range(600)],
        }
    )
    score = (frame.income - 5e4) / 1e4 + (frame.town == "Oslo") - 2 * frame.note.str.count("late")
    return frame, np.where(rng.random(600) < expit(score), "yes", "no")


def chunks_of(frame, y, size=100):
    return ((frame[k : k + size], y[k : k + size]) for k in range(0, len(y), size))


def test_agrees_with_scikit_learns_pipeline(accounts):
    ours = TableClassifier(tol=1e-12).fit(*accounts)
    penalty = ours.model_.penalty_factor[-1]
    lighter_penalty = FunctionTransformer(lambda words: words / np.sqrt(penalty))
    columns = make_column_transformer(
        (StandardScaler(), ["income"]),
        (OneHotEncoder(), ["town"]),
        (make_pipeline(TfidfVectorizer(sublinear_tf=True), lighter_penalty), "note"),
    )
    theirs = make_pipeline(
        columns, linear_model.LogisticRegression(tol=1e-12, solver="newton-cg")
    ).fit(*accounts)
    assert_allclose(ours.predict_proba(accounts[0]), theirs.predict_proba(accounts[0]), atol=1e-5)
    assert ours.top_features(1)["no"][0][0] == "note: late"


@pytest.mark.parametrize("memory", [None, 100_000, 0])
def test_chunks_give_the_model_of_fit(accounts, memory, tmp_path):
    whole = TableClassifier(tol=1e-12).fit(*accounts)
    chunked = TableClassifier(tol=1e-12)
    chunked.fit_chunks(chunks_of(*accounts), memory=memory, folder=tmp_path)
    assert_allclose(chunked.predict_proba(accounts[0]), whole.predict_proba(accounts[0]), atol=1e-5)
    assert not list(tmp_path.iterdir())


def test_a_stray_cell_in_a_late_chunk_is_placed():
    chunks = [({"x": ["1", "2"] * 20}, [0, 1] * 20), ({"x": ["3", "four"]}, [0, 1])]
    with pytest.raises(ValueError, match="'four' in row 41"):
        TableClassifier().fit_chunks(chunks, memory=0)


@pytest.mark.parametrize("options", [{}, {"cv": 2}, {"online": True}, {"degree": 2}])
def test_a_saved_model_predicts_the_same(accounts, options, tmp_path):
    accounts[0].loc[::9, ["income", "town"]] = None
    model = TableClassifier(**options).fit(*accounts)
    model.save(tmp_path / "m")
    loaded = load(tmp_path / "m")
    assert_array_equal(loaded.predict_proba(accounts[0]), model.predict_proba(accounts[0]))
    assert loaded.encoder_.describe() == model.encoder_.describe()


def test_parts_that_disagree_are_refused(accounts, tmp_path):
    model = TableClassifier().fit(*accounts)
    model.encoder_.fit(accounts[0][["income"]])
    model.save(tmp_path / "m")
    with pytest.raises(ModelFileError, match="as wide as"):
        load(tmp_path / "m")


def test_learns_online(accounts):
    frame, y = accounts[0].drop(columns="town"), accounts[1]
    model = TableClassifier(online=True)
    for chunk in chunks_of(frame, y):
        model.partial_fit(*chunk)
    assert model.progressive_loss_ < np.log(2)
    assert model.score(frame, y) > 0.7
    assert not hasattr(TableClassifier(), "partial_fit")


@pytest.mark.filterwarnings("ignore:Estimator TableClassifier does not inherit")
def test_passes_scikit_learns_checks():
    reason = "The encoder's means and scales are those of the rows, whatever their weights."
    expected = {"check_sample_weight_equivalence_on_dense_data": reason}
    check_estimator(TableClassifier(), expected_failed_checks=expected, on_skip=None)


def test_a_column_beside_the_text_does_not_weaken_its_words():
    texts, labels = sentences(300)
    model = TableClassifier(kinds={"note": "text"}).fit({"note": texts, "n": [1] * 300}, labels)
    alone = TextClassifier(ngram_range=(1, 1)).fit(texts, labels)
    proba = model.predict_proba({"note": texts, "n": [1] * 300})
    np.testing.assert_allclose(proba, alone.predict_proba(texts), atol=2e-3)


@pytest.mark.parametrize("options", [{}, {"online": True}, {"degree": 2}])
def test_an_explanation_names_a_rows_features_and_adds_up(accounts, options):
    frame, y = accounts
    model, row = TableClassifier(**options).fit(frame, y), frame.iloc[[5]].assign(note="late card")
    found = model.explain(row)
    assert {"income", "town=Bern", "note: late", "note: card"} <= dict(found).keys()
    assert dict(found)["note: late"] < 0 < dict(model.explain(row, "no"))["note: late"]
    assert found.intercept + sum(dict(found).values()) == pytest.approx(found.score)
    assert expit(found.score) == pytest.approx(model.predict_proba(row)[0, 1])
    assert found.predicted == model.predict(row)[0]
    cells = row.iloc[0]
    for same in (cells, cells.to_dict(), cells.tolist(), row.to_dict("list"), row.to_numpy()):
        assert model.explain(same) == found
    with pytest.raises(ValueError, match="one row, not 600"):
        model.explain(frame)


def test_an_explanation_of_numbers_is_each_times_its_weight():
    X = np.random.default_rng(0).normal(size=(90, 3))
    model = TableClassifier().fit(X, X.argmax(axis=1))
    wanted = model.coef_[2] * model.encoder_.transform(X)[7]
    assert_allclose([dict(model.explain(X[7], 2))[f"x{j}"] for j in range(3)], wanted)


@pytest.mark.parametrize("tags", [[["a"], ["b"]], [[2, 7], [3, 7]]])
def test_lists_of_one_length_are_labels_as_they_are_for_texts(tags):
    model = TableClassifier().fit({"x": [-1.0, 1.0] * 20}, tags * 20)
    assert model.predict({"x": [-1.0, 1.0]}) == tags


@pytest.mark.parametrize("y", [[[0.2, 0.8], [0.5, 0.5]], [[1, 4], [3, 3]]])
def test_lists_of_probabilities_or_counts_are_not_labels(y):
    model = TableClassifier(C=1e6).fit({"x": [-1.0, 1.0] * 20}, y * 20)
    assert_allclose(model.predict_proba({"x": [-1.0, 1.0]})[:, 1], [0.8, 0.5], atol=1e-3)
