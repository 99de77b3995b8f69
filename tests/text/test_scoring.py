"""Scores that are made straight from texts, or from Arrow's buffers, against the matrix's."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from fastlogit import TextClassifier, TextVectorizer
from fastlogit.text import scoring
from fastlogit.text.arrow import ArrowTexts
from fastlogit.text.documents import as_documents

from .test_fuzz import pick, random_options, random_texts, rounds

TEXTS = ["skipped", "good ΟΔΟΣ", "", "bad 很差 😡", "cafe\u0301 good " * 300, "bad"]
COLUMNS = {
    "string": lambda texts: pa.array(texts)[1:],
    "large": lambda texts: pa.array(texts, pa.large_string())[1:],
    "view": lambda texts: pa.array(texts, pa.string_view())[1:],
    "chunks": lambda texts: pa.chunked_array([texts[:3], [], texts[3:]], pa.string())[1:],
    "polars": lambda texts: pl.Series(texts)[1:],
    "pandas": lambda texts: pd.Series(texts, dtype="string[pyarrow]").iloc[1:],
    "pandas' Arrow type": lambda texts: pd.Series(texts[1:], dtype=pd.ArrowDtype(pa.string())),
}


@rounds
def test_the_scores_are_the_matrixs(seed, monkeypatch, many_threads):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(scoring, "BATCH_WORK", pick(rng, 50, 3000, scoring.BATCH_WORK))
    texts = [*random_texts(rng), *[" ".join(["spam eggs"] * 300)] * 6]
    options = random_options(rng) | {"tokenizer": None, "preprocessor": None, "max_df": 1.0}
    if options["analyzer"] == "word":
        options["analyzer"] = pick(rng, "word", "word+char")
    options |= {"n_features": pick(rng, None, None, 64), "n_jobs": pick(rng, 1, 3)}
    model = TextClassifier(token_rules=pick(rng, "unicode", "sklearn"), tol=0.01, **options)
    model.fit(texts, np.arange(len(texts)) % pick(rng, 2, 2, 3, 6))
    others = [*random_texts(rng), *texts, ""]
    X = model.vectorizer_.transform(others).astype(np.float64)
    expected = (X @ model.coef_.T + model.intercept_).squeeze()
    assert_allclose(model.decision_function(others), expected, rtol=1e-10, atol=1e-10)
    valid = [text.encode(errors="replace").decode() for text in others]
    assert np.array_equal(model.predict_proba(pa.array(valid)), model.predict_proba(valid))


def test_weights_that_are_changed_in_place_count_at_once():
    model = TextClassifier().fit(TEXTS, [0, 1] * 3)
    before = model.decision_function(TEXTS) - model.intercept_
    model.coef_[:] *= -2
    assert_allclose(model.decision_function(TEXTS) - model.intercept_, -2 * before, atol=1e-12)


@pytest.mark.parametrize("form", COLUMNS.values(), ids=COLUMNS)
@pytest.mark.parametrize("options", [{}, {"token_pattern": r"\S+"}, {"token_rules": "unicode"}])
def test_arrow_strings_are_read_where_they_lie(form, options):
    assert isinstance(as_documents(form(TEXTS)).texts, ArrowTexts)
    ours, plain = TextVectorizer(**options), TextVectorizer(**options)
    assert (ours.fit_transform(form(TEXTS)) != plain.fit_transform(TEXTS[1:])).nnz == 0
    assert (ours.transform(form(TEXTS)) != plain.transform(TEXTS[1:])).nnz == 0
    assert ours.vocabulary_ == plain.vocabulary_
    assert ours.transform(form([""] * 5)).shape[0] == 4
    with pytest.raises(ValueError, match="Row 2 holds"):
        ours.transform(form(["a", "b", "c", None]))


def test_arrow_strings_that_are_not_utf8_are_refused():
    column = pa.array([b"good", b"bad \xf7"]).view(pa.string())
    with pytest.raises(ValueError, match="utf-8"):
        TextClassifier().fit(TEXTS, [0, 1] * 3).predict(column)


@pytest.mark.parametrize("size", [1, 2, 3, 7, 8, 1000, 2**15])
def test_a_vocabulary_finds_each_of_its_terms_and_no_other(size):
    words = [f"w{k:05}" for k in range(2 * size)]
    vectorizer = TextVectorizer(use_idf=False, norm=None).fit(words[:size])
    X = vectorizer.transform(words)
    assert X.indices.tolist() == list(range(size))
    assert X.indptr.tolist() == [*range(size), *[size] * (size + 1)]
