"""A model with a max_size fits it, is the same after loading, and tells the truth about its gap."""

import pickle
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastlogit import LogisticRegression, TextClassifier, load
from fastlogit.text.narrowing import TermNarrowing
from tests.oracles import objective_of
from tests.samples import sentences

SIZE = 10_000
TEXTS, CLASSES = sentences(600, 4)
TEXTS = list(TEXTS)
CLASSES = np.unique(CLASSES, return_inverse=True)[1]
LABELS = {
    "two": CLASSES % 2,
    "several": np.array(["a", "bb", "é", "日本"])[CLASSES],
    "lists": [[f"c{k}", f"odd{k % 2}"] for k in CLASSES],
}
OPTIONS = [
    {},
    {"n_features": 2**18},
    {"n_features": 2**14, "min_df": 2, "use_idf": False},
    {"analyzer": "char_wb", "ngram_range": (2, 5)},
    {"analyzer": "word+char"},
    {"analyzer": "word+char", "n_features": 2**16},
    {"norm": None, "C": 0.1},
    {"norm": "l1", "binary": True},
    {"l1_ratio": 0.5, "fit_intercept": False},
    {"class_weight": "balanced", "multi_class": "ovr"},
    {"cv": 2, "Cs": [1, 30], "scoring": "neg_log_loss"},
]
pytestmark = pytest.mark.filterwarnings("ignore:.*(edge|largest|smallest).*")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.flm"


def assert_fits_and_reloads(model, path, texts=TEXTS):
    model.save(path)
    assert path.stat().st_size <= model.max_size
    for again in (load(path), pickle.loads(pickle.dumps(model))):
        assert_array_equal(again.predict_proba(texts), model.predict_proba(texts))
        assert again.gap_ == model.gap_
        again.save(other := path.with_suffix(".again"))
        assert other.read_bytes() == path.read_bytes()


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_the_file_fits_and_holds_the_model(options, labels, path):
    model = TextClassifier(max_size=SIZE, **options).fit(TEXTS, LABELS[labels])
    assert_fits_and_reloads(model, path)
    full, small = model.size_cost_["terms"]
    assert full >= small == model.vectorizer_.n_features_out_ == model.coef_.shape[1]
    assert model.size_cost_["weights"][1] == np.count_nonzero(model.coef_)
    scores = model.vectorizer_.transform(TEXTS) @ model.coef_.T + model.intercept_
    assert_allclose(model.decision_function(TEXTS).reshape(scores.shape), scores, atol=1e-9)
    names, top = model.vectorizer_.get_feature_names_out(), model.top_features(1)
    last, label = model.coef_[-1], model.classes_[-1]
    assert top[label] == [(names[last.argmax()], last.max())] or (last == last.max()).sum() > 1
    why = model.explain(TEXTS[0])
    assert why.intercept + sum(value for _, value in why) == pytest.approx(why.score, abs=1e-5)
    assert not any(term.startswith("#") for term, _ in why)


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("options", [{}, {"n_features": 2**18}, {"norm": None}], ids=str)
def test_a_tree_fits_too(options, labels, path):
    model = TextClassifier(max_size=SIZE, multi_class="tree", **options)
    assert_fits_and_reloads(model.fit(TEXTS, LABELS[labels], measure_cost=True), path)
    assert model.size_cost_["terms"][1] == model.vectorizer_.n_features_out_
    assert min(model.size_cost_["accuracy"]) > 0.6


@pytest.mark.parametrize("options", OPTIONS[:8], ids=str)
def test_the_rows_of_the_second_fit_are_those_that_the_small_vectoriser_gives(options):
    vectorizer = TextClassifier(**options)._new_encoder()
    rows, narrowing = vectorizer._fit_rows([*TEXTS, ""]), TermNarrowing(vectorizer)
    columns = np.unique(rows.indices).astype(np.int64)[::3]
    derived = narrowing.rows(rows, columns).as_scipy().toarray()
    assert_allclose(derived, narrowing.encoder(columns).transform([*TEXTS, ""]).toarray(), 1e-6)


@pytest.mark.parametrize("labels", ["two", "several"])
@pytest.mark.parametrize("options", [{}, {"l1_ratio": 0.5}, {"fit_intercept": False}], ids=str)
def test_the_gap_is_that_of_the_weights_that_are_kept(labels, options):
    y, weights = LABELS[labels], 1 + np.arange(len(TEXTS)) % 3
    model = TextClassifier(max_size=SIZE, **options).fit(TEXTS, y, weights)
    X = model.vectorizer_.transform(TEXTS).astype(np.float64)
    objective = objective_of(model.model_, X, y, sample_weight=weights)
    best = LogisticRegression(C=model.model_.C, tol=1e-9, **options).fit(X, y, weights)
    value = objective.value(model.coef_, model.intercept_)
    assert model.objective_ == pytest.approx(value, rel=1e-6)
    assert model.gap_ == pytest.approx(1 - best.objective_ / value, abs=2 * model.tol)
    assert model.converged_


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize(
    "options", [{}, {"stop_words": "english", "n_features": 999}, {"multi_class": "tree"}], ids=str
)
def test_a_refusal_names_a_size_that_works(labels, options, path):
    model = TextClassifier(max_size=100, **options)
    with pytest.raises(ValueError, match="max_size=100 is too small") as refusal:
        model.fit(TEXTS, LABELS[labels])
    assert not hasattr(model, "model_")
    least = int(re.search(r"needs (\d+) bytes", str(refusal.value))[1])
    assert_fits_and_reloads(model.set_params(max_size=least).fit(TEXTS, LABELS[labels]), path)
    with pytest.raises(ValueError, match="too small"):
        model.set_params(max_size=least - 200).fit(TEXTS, LABELS[labels])


@pytest.mark.parametrize("size", [1e4, np.int64(SIZE), np.float32(SIZE)], ids=repr)
def test_a_size_may_be_any_kind_of_number(size, path):
    assert_fits_and_reloads(TextClassifier(max_size=size).fit(TEXTS, CLASSES), path)


def test_a_model_that_fits_as_it_is_loses_nothing(path):
    model = TextClassifier(max_size=10**7).fit(TEXTS, CLASSES)
    assert model.size_cost_ is None
    assert_array_equal(model.coef_, TextClassifier().fit(TEXTS, CLASSES).coef_)
    assert_fits_and_reloads(model, path)


def test_more_room_is_used_and_brings_the_model_nearer_to_the_full_one(path):
    full, errors = TextClassifier().fit(TEXTS, CLASSES).predict_proba(TEXTS), []
    for size in (8_000, 16_000, 32_000):
        model = TextClassifier(max_size=size).fit(TEXTS, CLASSES)
        model.save(path)
        assert 0.85 * size < path.stat().st_size <= size
        errors.append(np.abs(model.predict_proba(TEXTS) - full).mean())
    assert errors == sorted(errors, reverse=True)


@pytest.mark.parametrize("classes", [2, 40])
def test_room_is_used_even_if_every_term_is_worth_the_same(classes, path):
    rng = np.random.default_rng(0)
    texts, labels = [rng.bytes(5).hex() for _ in range(4000)], np.arange(4000) % classes
    model = TextClassifier(max_size=20_000).fit(texts, labels)
    model.save(path)
    assert 0.9 * 20_000 < path.stat().st_size <= 20_000
    kept = np.isin(texts, model.vectorizer_.get_feature_names_out())
    assert model.score(np.array(texts)[kept], labels[kept]) > 0.9


def test_texts_on_disk_give_the_model_that_texts_in_memory_do(path):
    model = TextClassifier(max_size=SIZE).fit(iter(TEXTS), CLASSES, memory=0, measure_cost=True)
    assert_fits_and_reloads(model, path)
    usual = TextClassifier(max_size=SIZE).fit(TEXTS, CLASSES)
    assert np.abs(model.predict_proba(TEXTS) - usual.predict_proba(TEXTS)).mean() < 0.01


@pytest.mark.parametrize(
    ("options", "weights"),
    [({"l1_ratio": 1, "C": 1e-3}, None), ({}, CLASSES != 1), ({"multi_class": "ovr"}, CLASSES > 0)],
    ids=["no weights", "absent class", "absent label"],
)
def test_models_with_nothing_to_learn_in_places(options, weights, path):
    model = TextClassifier(max_size=SIZE, **options)
    assert_fits_and_reloads(model.fit(TEXTS, CLASSES, weights, measure_cost=True), path)
    assert 0 <= model.gap_ < 1


def test_the_measured_cost_is_on_texts_that_neither_model_saw():
    noise = np.random.default_rng(0).integers(2, size=len(TEXTS))
    model = TextClassifier(max_size=SIZE).fit(TEXTS, noise, measure_cost=True)
    assert model.score(TEXTS, noise) > 0.9
    assert model.size_cost_["accuracy"] == pytest.approx((0.5, 0.5), abs=0.15)
    assert_array_equal(model.coef_, TextClassifier(max_size=SIZE).fit(TEXTS, noise).coef_)
    for labels in LABELS.values():
        cost = model.fit(TEXTS, labels, measure_cost=True).size_cost_
        assert min(cost["accuracy"]) > 0.6


@pytest.mark.parametrize("labels", ["two", "lists"])
@pytest.mark.parametrize("multi_class", ["auto", "tree"])
def test_thresholds_and_a_temperature_fit_too(labels, multi_class, path):
    model = TextClassifier(max_size=SIZE, multi_class=multi_class, calibrate=True, threshold="f1")
    assert_fits_and_reloads(model.fit(TEXTS, LABELS[labels]), path)
    assert_array_equal(load(path).threshold_, model.threshold_)


def test_a_temperature_is_not_fooled_by_the_choice_of_terms():
    noise = np.random.default_rng(0).integers(2, size=len(TEXTS))
    model = TextClassifier(max_size=SIZE, calibrate=True).fit(TEXTS[:400], noise[:400])
    assert np.abs(model.predict_proba(TEXTS[400:]) - 0.5).mean() < 0.1


def test_too_few_texts_to_measure_the_cost_on_still_give_a_model():
    texts = [" ".join(TEXTS[k::2]) for k in range(2)]
    model = TextClassifier(max_size=SIZE).fit(texts, [0, 1], measure_cost=True)
    assert "accuracy" not in model.size_cost_
    assert model.predict(texts).tolist() == [0, 1]


def test_a_file_is_never_written_larger(path):
    model = TextClassifier(max_size=SIZE).fit(TEXTS, CLASSES)
    with pytest.raises(ValueError, match="read-only"):
        model.coef_[0] = 0
    model.coef_ = np.random.default_rng(0).standard_normal(model.coef_.shape)
    with pytest.raises(ValueError, match="more than max_size"):
        model.save(path)
    assert not path.exists()
    model.set_params(max_size=None).save(path)
    assert_array_equal(load(path).coef_, model.coef_)


def test_options_that_cannot_apply_are_refused():
    with pytest.raises(ValueError, match="max_size does not apply with online"):
        TextClassifier(max_size=SIZE, online=True).partial_fit(TEXTS, CLASSES)
    with pytest.raises(ValueError, match="measure_cost does not apply"):
        TextClassifier().fit(TEXTS, CLASSES, measure_cost=True)
