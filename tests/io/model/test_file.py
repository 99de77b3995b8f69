import datetime
import json
import os
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold

from fastlogit import (
    LogisticRegression,
    LogisticRegressionCV,
    ModelFileError,
    NotFittedError,
    TableClassifier,
    TextClassifier,
    TextVectorizer,
    load,
)

rng = np.random.default_rng(0)
X = rng.standard_normal((90, 4))
CODES = (X @ rng.standard_normal((4, 3)) + rng.gumbel(size=(90, 3))).argmax(axis=1)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.flm"


def assert_same(loaded, model):
    assert type(loaded) is type(model)
    saved = {name: value for name, value in vars(model).items() if name != "coefs_paths_"}
    assert vars(loaded).keys() == saved.keys()
    for name, value in saved.items():
        if name.endswith("_"):
            assert type(getattr(loaded, name)) is type(value), name
            np.testing.assert_equal(getattr(loaded, name), value)
            assert getattr(getattr(loaded, name), "dtype", None) == getattr(value, "dtype", None)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (LogisticRegression(C=np.inf), CODES == 1),
        (LogisticRegression(l1_ratio=1, class_weight={0: 2.0}), CODES),
        (LogisticRegression(multi_class="ovr", bounds=(None, np.ones(4))), CODES),
        (LogisticRegression(threshold=np.float32(0.3)), (X[:, :3] > 0) * 1),
        (LogisticRegressionCV(Cs=[1, 10], l1_ratios=(0, 1), cv=2), CODES),
    ],
)
def test_a_loaded_model_is_the_saved_one(model, y, path):
    frame = pd.DataFrame(X, columns=["a", "", "é\0", "$"]) if y.ndim > 1 else X
    model.fit(frame, y).save(path)
    loaded = load(path)
    assert_same(loaded, model)
    assert repr(loaded) == repr(model)
    assert loaded.predict_proba(frame).tobytes() == model.predict_proba(frame).tobytes()


@pytest.mark.parametrize(
    "classes",
    [
        np.array(["ham", "spam", "é"]),
        np.array(["", "a\n", "b"], object),
        np.array([b"a", b"b", b"c"]),
        np.array([1, 2, 2**64 - 1], np.uint64),
        np.array([-1, 0, 1], np.float32),
        np.array(["2020", "2021", "2022"], "datetime64[D]"),
        np.array([datetime.date(2020, 1, day) for day in (1, 2, 3)]),
        np.array([Decimal("0.10"), Decimal(2), Decimal(3)]),
    ],
)
def test_labels_keep_their_type(classes, path):
    model = LogisticRegression().fit(X, classes[CODES])
    model.save(path)
    assert_same(load(path), model)


@pytest.mark.filterwarnings("ignore:The best C")
def test_code_that_only_steered_the_fit_is_left_out(path):
    model = LogisticRegressionCV(
        Cs=2, cv=KFold(2), scoring=lambda m, X, y: m.score(X, y), random_state=rng
    ).fit(X, CODES)
    model.save(path)
    assert_same(load(path), model)
    assert repr(load(path)) == "LogisticRegressionCV(Cs=2)"


def test_an_unfitted_model_is_not_saved(path):
    with pytest.raises(NotFittedError):
        LogisticRegression().save(path)
    assert not path.exists()


def test_a_file_of_format_1_still_opens():
    fixtures = Path(__file__).parents[2] / "fixtures"
    model = load(fixtures / "format1_logistic_cv.flm")
    expected = json.loads((fixtures / "format1_logistic_cv.json").read_text())
    rows = np.sin(np.arange(400.0)).reshape(4, 100) * 3
    assert model.predict(rows).tolist() == expected["labels"]
    np.testing.assert_allclose(model.predict_proba(rows), expected["probabilities"], rtol=1e-12)
    assert (model.bounds, model.l1_ratios) == ((-np.inf, 5), (1.0,))


@pytest.mark.parametrize("name", ["tokenizer", "analyzer", "preprocessor", "strip_accents"])
def test_a_function_is_left_out_and_given_to_load(name, path):
    function = str.split if name in ("tokenizer", "analyzer") else str.upper
    texts, y = ["a-b Cc", "dd e.f", "Cc gg", "dd hh"], [0, 1, 0, 1]
    words = TableClassifier(kinds={"t": "text"}, text_options={name: function})
    for model, X in (TextClassifier(**{name: function}), texts), (words, {"t": texts}):
        model.fit(X, y).save(path)
        with pytest.raises(ModelFileError, match=rf"{function.__name__}.*load\(path, {name}="):
            load(path)
        loaded = load(path, **{name: function})
        assert loaded.predict_proba(X).tobytes() == model.predict_proba(X).tobytes()


def test_a_function_that_the_model_never_had_is_refused(path):
    TextVectorizer().fit(["aa bb"]).save(path)
    with pytest.raises(ModelFileError, match="no function as its 'tokenizer'"):
        load(path, tokenizer=str.split)


@pytest.mark.parametrize(
    "value",
    [
        {"$": (1, -np.inf), 2: {(3, "x"): None}},
        [{"a", "b"}, frozenset([1]), b"\0", "\ud83d\ude00", 10**30],
        [np.float32, np.dtype("int16"), np.float32(0.1), np.True_, np.datetime64("2020-01")],
        [datetime.datetime(2020, 1, 2, tzinfo=datetime.UTC), datetime.timedelta(-1, 2, 3)],
        [np.empty((0, 3)), np.empty(0, object), np.arange(6).reshape(2, 3)[:, ::2]],
    ],
)
def test_parameters_keep_their_types(value, path):
    LogisticRegression().fit(X, CODES).set_params(bounds=value).save(path)
    loaded = load(path).bounds
    np.testing.assert_equal(loaded, value)
    assert list(map(type, loaded)) == list(map(type, value))


def test_a_series_keeps_its_meaning(path):
    bounds = pd.Series([1.0], ["a"]), pd.Series([2.0, 3.0])
    LogisticRegression().fit(X, CODES).set_params(bounds=bounds).save(path)
    np.testing.assert_equal(load(path).bounds, ({"a": 1.0}, np.array([2.0, 3.0])))


def test_sparse_coefficients_take_little_room_and_keep_their_bits(path):
    model = LogisticRegression().fit(X, CODES)
    model.coef_ = np.zeros((200_000, 3)).T
    model.coef_[[0, 1, 2], [0, 70_000, -1]] = 1.5, -0.0, 5e-324
    model.save(path)
    assert path.stat().st_size < 5000
    assert load(path).coef_.tobytes("A") == model.coef_.tobytes("A")


def test_numpy_reads_the_arrays(path):
    model = LogisticRegression().fit(X, CODES)
    model.save(path)
    with np.load(path) as members:
        state = json.loads(members["model.json"])["model"]["state"]
        np.testing.assert_array_equal(members[state["coef"]["member"]], model.coef_)


@pytest.mark.skipif(os.name != "posix", reason="needs named pipes")
def test_a_model_passes_through_a_pipe(path):
    model = LogisticRegression().fit(X, CODES)
    model.save(os.devnull)
    os.mkfifo(path)
    with ThreadPoolExecutor() as pool:
        pool.submit(model.save, path)
        assert_same(load(path), model)
