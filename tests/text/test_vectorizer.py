import pickle
import re
import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.pipeline import make_pipeline

from fastlogit import LogisticRegression, NotFittedError, TextVectorizer
from fastlogit.text import counts, documents

from ..samples import sentences

AWKWARD = [
    "",
    "nul\0inside \0\0 it",
    "lone \ud800 surrogate\udfffs \ud83d\ude00",
    "İstanbul'da ILIK bir Iğdır",  # noqa: RUF001
    "ΟΔΥΣΣΕΥΣ Σ ΑΣ. ΑΣ'Α ΑΣ\u0301 όσος",  # noqa: RUF001
    "中文 没有 空格的句子。字",
    "👩‍👩‍👧 emoji🙂inside 🙂🙂",
    "ﬁne ﷺ ½ x² 한국어 ǅ Straße naïve cafe\u0301 _a_ __ 1 22",
    " tabs\t\tand\nlines \r\n\x1c\x85\u00a0\u2003 end ",
    "a" * 17 + " " + "a" * 16 + " " + "a" * 33 + " " + "b" * 500,
]
ALPHABET = st.sampled_from("aab AB_1  \t\n\0.'éÉßİΣσ中\u0301\u00a0🙂ﬁ\ud800한") | st.characters()
TEXTS = st.lists(st.lists(ALPHABET, max_size=80).map("".join), min_size=1, max_size=8)
OPTIONS = st.fixed_dictionaries(
    {"analyzer": st.sampled_from(["word", "char", "char_wb"])},
    optional={
        "ngram_range": st.sampled_from([(1, 2), (2, 2), (1, 3), (3, 5), (6, 6)]),
        "lowercase": st.booleans(),
        "strip_accents": st.sampled_from(["ascii", "unicode"]),
        "min_df": st.sampled_from([2, 0.3]),
        "max_df": st.sampled_from([2, 0.7]),
        "max_features": st.integers(1, 30),
        "binary": st.booleans(),
        "use_idf": st.booleans(),
        "smooth_idf": st.booleans(),
        "sublinear_tf": st.booleans(),
        "norm": st.sampled_from(["l1", None]),
        "dtype": st.just(np.float32),
    },
)


@pytest.fixture
def small_batches(monkeypatch, many_threads):
    monkeypatch.setattr(counts, "BATCH_WORK", 3000)
    monkeypatch.setattr(documents, "BATCH_SIZE", 5000)


def assert_close(ours, theirs):
    assert ours.shape == theirs.shape
    assert ours.dtype == theirs.dtype
    assert ours.nnz == theirs.nnz
    ours.check_format(full_check=True)
    difference = abs(ours - theirs)
    assert difference.max() <= (1e-5 if ours.dtype == np.float32 else 1e-12) * max(theirs.max(), 1)


def assert_like_sklearn(texts, others, n_jobs=None, **options):
    ours, theirs = TextVectorizer(n_jobs=n_jobs, **options), TfidfVectorizer(**options)
    try:
        expected = theirs.fit_transform(texts)
    except ValueError:
        with pytest.raises(ValueError, match=r"empty vocabulary|no terms remain|max_df allows"):
            ours.fit_transform(texts)
        return
    X = ours.fit_transform(texts)
    assert ours.get_feature_names_out().tolist() == theirs.get_feature_names_out().tolist()
    assert ours.vocabulary_ == theirs.vocabulary_
    assert_close(X, expected)
    assert_close(ours.transform(others), theirs.transform(others))
    assert (clone(ours).fit(iter(texts)).transform(texts) != X).nnz == 0
    if ours.use_idf:
        np.testing.assert_allclose(ours.idf_, theirs.idf_, rtol=1e-6)


@settings(max_examples=250)
@given(TEXTS, TEXTS, OPTIONS)
def test_any_text_gives_scikit_learns_matrix(texts, others, options):
    assert_like_sklearn(texts, others, **options)


@given(TEXTS, TEXTS, st.sampled_from([r"\w+", r"(?u)\b\w+\b"]))
def test_words_of_one_letter(texts, others, pattern):
    texts = [*texts, *AWKWARD, "a " * 200 + "é"]
    assert_like_sklearn(texts, others, token_pattern=pattern, ngram_range=(1, 2))


@pytest.mark.parametrize("analyzer", ["word", "char", "char_wb"])
@pytest.mark.parametrize("strip_accents", [None, "ascii", "unicode"])
@pytest.mark.parametrize("lowercase", [True, False])
def test_awkward_texts(analyzer, strip_accents, lowercase):
    options = {"analyzer": analyzer, "strip_accents": strip_accents, "lowercase": lowercase}
    assert_like_sklearn(AWKWARD, [" ".join(AWKWARD)], ngram_range=(1, 3), **options)


@pytest.mark.parametrize("strip_accents", [None, "unicode"])
def test_every_character_that_has_a_case_or_a_decomposition(strip_accents):
    characters = [
        c
        for c in map(chr, range(sys.maxunicode + 1))
        if c < "\u3100" or c.lower() != c or unicodedata.decomposition(c)
    ]
    texts = [" ".join(f"x{c}{end}" for c in characters if c != "Σ") for end in ("", "Σ")]
    assert_like_sklearn(texts, texts[:1], strip_accents=strip_accents)


@pytest.mark.parametrize(
    "options",
    [
        {"ngram_range": (1, 2)},
        {"ngram_range": (1, 3), "min_df": 2, "max_df": 0.5},
        {"max_features": 50},
        {"max_features": 50, "binary": True},
        {"analyzer": "char_wb", "ngram_range": (2, 4), "min_df": 3},
    ],
)
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_threads_and_batches_change_nothing(small_batches, options, n_jobs):
    texts = sentences(300)[0]
    assert_like_sklearn([*texts, " ".join(texts), ""], sentences(50, seed=1)[0], n_jobs, **options)


def test_terms_with_long_common_beginnings_are_sorted():
    words = ["a" * n + end for n in range(2, 300) for end in ("", "b", "é")]
    assert_like_sklearn([" ".join(words[::-1])], words[:5])
    assert_like_sklearn(["\0" * 30 + "a" + "\0" * 30], ["\0"], analyzer="char", ngram_range=(1, 30))


def test_a_line_of_50_megabytes():
    vectorizer = TextVectorizer(use_idf=False, norm=None, ngram_range=(1, 2))
    X = vectorizer.fit_transform(["Über spam " * 5_000_000])
    found = dict(zip(vectorizer.get_feature_names_out(), X.toarray()[0], strict=True))
    assert found == {"spam": 5e6, "über": 5e6, "über spam": 5e6, "spam über": 5e6 - 1}


@pytest.mark.filterwarnings("ignore::UserWarning:sklearn")
@pytest.mark.parametrize(
    "options",
    [
        {"stop_words": "english"},
        {"stop_words": ["spam", "Eggs", "two words"]},
        {"token_pattern": r"\S+", "stop_words": ["the"]},
        {"token_pattern": r"(\w)\w*"},
        {"tokenizer": lambda text: text.split("e"), "strip_accents": "ascii"},
        {"tokenizer": lambda text: re.split("(s)", text), "token_pattern": None},
        {"preprocessor": str.upper},
        {"preprocessor": str.upper, "analyzer": "char"},
        {"strip_accents": lambda text: text.replace("e", "E")},
        {"analyzer": str.split},
    ],
)
def test_stop_words_and_custom_rules(options):
    texts = ["The spam and the eggs", "Eggs, two words; a b c", "e ee e e", *AWKWARD]
    assert_like_sklearn(texts, texts[::-1], ngram_range=(1, 2), **options)


@pytest.mark.parametrize(
    "wrap",
    [
        tuple,
        iter,
        np.array,
        pd.Series,
        lambda texts: pd.Series(texts, dtype="category"),
        pl.Series,
        pa.array,
        lambda texts: pa.chunked_array([texts[:1], texts[1:]]),
        lambda texts: [text.encode() for text in texts],
    ],
)
def test_any_column_of_strings(wrap):
    texts = ["good film", "très bien", "bad film"]
    expected = TfidfVectorizer().fit_transform(texts)
    assert_close(TextVectorizer().fit_transform(wrap(texts)), expected)
    assert_close(TextVectorizer().fit(wrap(texts)).transform(wrap(texts)), expected)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ("one text", "one string"),
        (["good", None], "Row 1 holds None"),
        (["good"] * 40 + [7], "Row 40 holds 7"),
        (pd.Series(["good", None]), "Row 1 holds nan"),
        ([b"\xff"], "row 0 is not UTF-8"),
        (pd.DataFrame({"text": ["good"]}), "one column"),
        (None, "not a NoneType"),
        ([], "no texts"),
        (["a ! b"], "empty vocabulary"),
    ],
)
@pytest.mark.parametrize("method", ["fit", "fit_transform"])
def test_bad_texts_are_named_and_the_fit_is_kept(texts, message, method):
    vectorizer = TextVectorizer().fit(["earlier"])
    with pytest.raises(ValueError, match=message):
        getattr(vectorizer, method)(texts)
    assert vectorizer.vocabulary_ == {"earlier": 0}


@pytest.mark.parametrize(
    "options",
    [
        {"ngram_range": (2, 1)},
        {"ngram_range": 2},
        {"analyzer": "words"},
        {"stop_words": "french"},
        {"min_df": 1.5},
        {"n_features": 0},
        {"dtype": str},
        {"token_pattern": "("},
        {"token_pattern": "(a)(b)"},
        {"tokenizer": lambda text: [1]},
        {"preprocessor": len},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        TextVectorizer(**options).fit(["some text"])


def test_it_must_be_fitted_unless_it_only_hashes():
    with pytest.raises(NotFittedError):
        TextVectorizer(n_features=8).transform(["text"])
    assert TextVectorizer(n_features=8, use_idf=False).transform(["text"]).nnz == 1
    assert TextVectorizer().fit(["text"]).transform([]).shape == (0, 1)


def documented_column(units, n_features, quoted=False):
    """docs/text.md's definition, in Python's integers."""
    a, b, c, d = 0x243F6A8885A308D3, 0x13198A2E03707344, 0xA4093822299F31D0, 0x082EFA98EC4E6C89
    if quoted:
        a, b, c, d = b, c, d, a

    def mix(x, y):
        return (x * y) % 2**64 ^ (x * y) >> 64

    run = None
    for unit in map(str.encode, units):
        state = (b + len(unit) * c) % 2**64
        for first in range(0, len(unit), 16):
            low, high = (int.from_bytes(unit[k : k + 8], "little") for k in (first, first + 8))
            own = mix(low ^ a, high ^ state)
            state = (b + own) % 2**64
        run = own if run is None else mix(run ^ c, own ^ d)
    return run * n_features >> 64


@pytest.mark.parametrize("n_features", [7, 2**20])
@pytest.mark.parametrize("analyzer", ["word", "char"])
def test_hashing_follows_its_definition(small_batches, n_features, analyzer):
    texts = [*sentences(40)[0], *AWKWARD[3:]]
    options = {"ngram_range": (1, 3), "analyzer": analyzer}
    counted = TfidfVectorizer(use_idf=False, norm=None, **options)
    X = counted.fit_transform(texts).tocoo()
    columns = [
        documented_column(term.split(" ") if analyzer == "word" else term, n_features)
        for term in counted.get_feature_names_out()
    ]
    hashed = type(X)((X.data, (X.row, np.take(columns, X.col))), (len(texts), n_features))
    expected = TfidfTransformer(sublinear_tf=True).fit_transform(hashed.tocsr())
    vectorizer = TextVectorizer(n_features=n_features, sublinear_tf=True, n_jobs=3, **options)
    assert_close(vectorizer.fit_transform(texts), expected)
    assert_close(vectorizer.transform(texts), expected)
    assert not hasattr(vectorizer, "vocabulary_")


def test_hashes_spread_evenly():
    text = " ".join(f"w{k}" for k in range(100_000))
    X = TextVectorizer(n_features=2**18, ngram_range=(1, 2), use_idf=False).transform([text])
    assert X.nnz == pytest.approx(2**18 * (1 - np.exp(-199_999 / 2**18)), rel=0.005)


@pytest.mark.parametrize("options", [{"min_df": 3, "max_df": 0.4}, {"max_features": 5}])
def test_hashed_columns_can_be_pruned(small_batches, options):
    texts = sentences(100)[0]
    expected = np.sort(TfidfVectorizer(**options).fit_transform(texts).data)
    vectorizer = TextVectorizer(n_features=2**22, n_jobs=2, **options)
    np.testing.assert_allclose(np.sort(vectorizer.fit_transform(texts).data), expected)
    np.testing.assert_allclose(np.sort(vectorizer.transform(texts).data), expected)


def test_a_memory_budget_forgets_only_rare_terms(small_batches):
    texts = [f"always often{k % 3} once{k}" for k in range(5000)]
    with pytest.warns(UserWarning, match="forgotten"):
        vectorizer = TextVectorizer(n_jobs=2).fit(texts, memory=100_000)
    assert len(vectorizer.vocabulary_) < 2500
    full = TfidfVectorizer().fit(texts)
    for term in ("always", "often0", "often2"):
        assert vectorizer.idf_[vectorizer.vocabulary_[term]] == full.idf_[full.vocabulary_[term]]


def test_pipelines_pickles_and_threads():
    texts, labels = sentences(200)
    pipeline = make_pipeline(TextVectorizer(ngram_range=(1, 2)), LogisticRegression())
    copy = pickle.loads(pickle.dumps(pipeline.fit(texts, labels)))
    with ThreadPoolExecutor(8) as pool:
        for proba in pool.map(copy.predict_proba, [texts] * 8):
            np.testing.assert_array_equal(proba, pipeline.predict_proba(texts))


@pytest.mark.parametrize("sizes", [(1, 60), (30, 60)])
@pytest.mark.parametrize(
    "options", [{}, {"analyzer": "char"}, {"analyzer": "char_wb"}, {"token_pattern": r"\S+"}]
)
def test_sizes_beyond_every_term_change_nothing(sizes, options):
    known = " ".join(["ab", "cde"] * (16 if sizes[0] > 1 else 2))
    others = [f"{known} {known} {'cde' * 30}", "ab"]
    assert_like_sklearn([known, "cde ab"], others, ngram_range=sizes, **options)


@pytest.mark.parametrize("analyzer", ["word", "char"])
def test_hashing_every_size_refuses_only_a_text_that_would_take_too_long(analyzer):
    vast, enough = (
        TextVectorizer(analyzer=analyzer, ngram_range=(1, n), n_features=64).fit(["a short text"])
        for n in (10**9, 20)
    )
    assert (vast.transform(["one more text"]) != enough.transform(["one more text"])).nnz == 0
    with pytest.raises(ValueError, match=r"ngram_range=.*50,000 characters"):
        vast.transform(["word " * 10_000])
