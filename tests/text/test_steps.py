"""What scripts for scikit-learn's TfidfVectorizer do beyond `fit` and `transform`."""

import io
import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer

import fastlogit as fl
from fastlogit import TextVectorizer

TEXTS = ["The cat sat, the cats sat", "A dog and the café", "dogs dogs DOGS", ""]
PIECES = ["the", "The", "cat", "e\u0301", "  ", *"aé \n'İ好吃😀ﬁΣ"]
texts = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
ranges = st.sampled_from([(1, 1), (1, 3), (2, 2), (4, 6)])
shared = {"ngram_range": ranges, "lowercase": st.booleans()}
shared |= {"strip_accents": st.sampled_from([None, "ascii", "unicode"])}
of_words = {
    "stop_words": st.sampled_from([None, "english", ["好吃", "The"]]),
    "token_pattern": st.sampled_from([r"(?u)\b\w\w+\b", r"\w{1,}", r"\S+"]),
}
options = st.fixed_dictionaries(shared | of_words) | st.fixed_dictionaries(
    shared | {"analyzer": st.sampled_from(["char", "char_wb"])}
)


def assert_as_theirs(texts, ours=TextVectorizer, theirs=TfidfVectorizer, **options):
    wanted = theirs(**options).fit_transform(texts).toarray()
    assert_allclose((vectorizer := ours(**options)).fit_transform(texts).toarray(), wanted)
    for each in (clone(vectorizer).fit(iter(texts)), pickle.loads(pickle.dumps(vectorizer))):
        assert_allclose(each.transform(texts).toarray(), wanted)
    return vectorizer


@pytest.mark.filterwarnings("ignore:Your stop_words")
@given(texts, options)
def test_the_analyzer_is_scikit_learns(text, options):
    ours, theirs = (kind(**options).build_analyzer() for kind in (TextVectorizer, TfidfVectorizer))
    assert ours(text) == theirs(text)


@settings(max_examples=200)
@given(
    texts,
    options | st.fixed_dictionaries(shared | {"analyzer": st.just("word+char")}),
    st.sampled_from(["sklearn", "unicode"]),
)
def test_the_analyzer_gives_the_terms_that_are_counted(text, options, rules):
    vectorizer = TextVectorizer(token_rules=rules, use_idf=False, norm=None, **options)
    row = vectorizer.fit_transform([text, "zz yy xx ww vv uu"])[0]
    counted = dict(zip(vectorizer.get_feature_names_out()[row.indices], row.data, strict=True))
    assert Counter(vectorizer.build_analyzer()(text)) == counted


@pytest.mark.parametrize("form", [list, set, np.array, pd.Series, dict])
@pytest.mark.parametrize(
    ("terms", "options"),
    [
        (["the", "dogs", "never", "cat sat", "cat ", "", "cat", '"cat"'], {"ngram_range": (1, 2)}),
        (["", "t", "at ", "é"], {"analyzer": "char", "ngram_range": (1, 3), "sublinear_tf": 1}),
        (["dogs", "the"], {"min_df": 3, "binary": True, "use_idf": False}),
    ],
)
def test_a_given_vocabulary(form, terms, options, tmp_path):
    given = (
        dict(zip(terms, np.arange(len(terms))[::-1], strict=True)) if form is dict else form(terms)
    )
    theirs = TfidfVectorizer(vocabulary=given, **options).set_params(
        sublinear_tf="sublinear_tf" in options
    )
    wanted = theirs.fit_transform(TEXTS).toarray()
    ours = TextVectorizer(vocabulary=given, **options)
    assert ours.get_feature_names() == theirs.get_feature_names_out().tolist()
    assert_allclose(ours.fit_transform(TEXTS).toarray(), wanted)
    ours.fit(iter(TEXTS)).save(tmp_path / "model")
    for each in (ours, pickle.loads(pickle.dumps(ours)), fl.load(tmp_path / "model")):
        assert each.fixed_vocabulary_
        assert each.vocabulary_ == theirs.vocabulary_
        assert_allclose(each.transform(TEXTS).toarray(), wanted)


def test_a_given_vocabulary_needs_a_fit_only_for_the_idf():
    counter = TextVectorizer(vocabulary=["sat", "dogs"], use_idf=False, norm=None)
    assert counter.transform(TEXTS).toarray().tolist() == [[2, 0], [0, 0], [0, 3], [0, 0]]
    with pytest.raises(fl.NotFittedError):
        TextVectorizer(vocabulary=["sat"]).transform(TEXTS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vocabulary": []}, "one term or more"),
        ({"vocabulary": "cat"}, "some terms"),
        ({"vocabulary": ["a", 1]}, "only strings"),
        ({"vocabulary": ["a", "b", "a"]}, "'a' more than once"),
        ({"vocabulary": {"a": 0, "b": 2}}, "from 0 to 1 once"),
        ({"vocabulary": ["a"], "n_features": 8}, "takes no vocabulary"),
        ({"vocabulary": ["cat", '"at"'], "analyzer": "word+char"}, "quoted characters first"),
    ],
)
def test_a_bad_vocabulary(options, message):
    with pytest.raises(ValueError, match=message):
        TextVectorizer(**options).fit(TEXTS)


def test_a_term_that_no_text_can_have_is_pointed_out():
    with pytest.warns(UserWarning, match="'Cat', since lowercase"):
        TextVectorizer(vocabulary=["dog", "Cat"]).fit(TEXTS)


@pytest.mark.parametrize("order", [("vocabulary_", "idf_"), ("idf_", "vocabulary_")])
@pytest.mark.parametrize("fitted", [False, True])
def test_a_vectorizer_from_its_parts(order, fitted):
    theirs, ours = TfidfVectorizer().fit(TEXTS), TextVectorizer()
    if fitted:
        ours.fit([" ".join(f"x{term}" for term in theirs.vocabulary_)])
    for name in order:
        setattr(ours, name, getattr(theirs, name))
    assert_allclose(ours.transform(TEXTS).toarray(), theirs.transform(TEXTS).toarray())
    with pytest.raises(ValueError, match="each of the 8 terms"):
        ours.idf_ = [1, 2]


def test_the_texts_by_scikit_learns_name():
    wanted = TextVectorizer().fit_transform(raw_documents=TEXTS).toarray()
    vectorizer = TextVectorizer().fit(raw_documents=TEXTS)
    assert_array_equal(vectorizer.transform(raw_documents=TEXTS).toarray(), wanted)
    with pytest.raises(TypeError, match="only one"):
        vectorizer.transform(TEXTS, raw_documents=TEXTS)


def test_inverse_transform():
    vectorizer = TextVectorizer().fit(TEXTS)
    matrix = vectorizer.transform(TEXTS)
    wanted = [["cat", "cats", "sat", "the"], ["and", "café", "dog", "the"], ["dogs"], []]
    for form in (matrix, matrix.tocsc(), matrix.toarray()):
        assert list(map(sorted, vectorizer.inverse_transform(form))) == wanted
    with pytest.raises(ValueError, match="has 2 columns"):
        vectorizer.inverse_transform(np.ones((1, 2)))


def same(words):
    return words


@pytest.mark.filterwarnings("ignore:The parameter 'token_pattern'")
@pytest.mark.parametrize(
    "options",
    [
        {"analyzer": same},
        {"tokenizer": same, "preprocessor": same, "ngram_range": (1, 2)},
        {"tokenizer": same, "lowercase": False},
        {"preprocessor": " ".join},
    ],
)
def test_texts_that_are_lists_of_words(options):
    lists = [text.split() for text in TEXTS]
    vectorizer = assert_as_theirs(pd.Series(lists), **options)
    with pytest.raises(ValueError, match="Row 4 holds nan"):
        vectorizer.transform([*lists, np.nan])


def test_files_and_encodings(tmp_path):
    data = [text.encode("latin-1") for text in TEXTS]
    paths = [tmp_path / str(k) for k in range(len(data))]
    for path, content in zip(paths, data, strict=True):
        path.write_bytes(content)
    assert_as_theirs(data, decode_error="ignore")
    vectorizer = assert_as_theirs(paths, input="filename", encoding="latin-1")
    wanted = TextVectorizer().fit_transform(TEXTS).toarray()
    assert_allclose(vectorizer.set_params(input="content").transform(TEXTS).toarray(), wanted)
    found = vectorizer.set_params(input="file").transform(map(io.BytesIO, data))
    assert_allclose(found.toarray(), wanted)
    with pytest.raises(UnicodeDecodeError, match="row 1"):
        TextVectorizer(input="filename").fit(paths)


class Stemming:
    def build_analyzer(self):
        analyze = super().build_analyzer()
        return lambda text: (term.rstrip("s") for term in analyze(text))


class Splitting:
    def build_tokenizer(self):
        return lambda text: text.split()


class OurStemming(Stemming, TextVectorizer):
    pass


class OurSplitting(Splitting, TextVectorizer):
    pass


@pytest.mark.parametrize("ours", [OurStemming, OurSplitting])
def test_a_subclass_may_override_a_step(ours):
    theirs = type("Theirs", (ours.__bases__[0], TfidfVectorizer), {})
    found = assert_as_theirs(TEXTS, ours, theirs, ngram_range=(1, 2), stop_words=["and"])
    plain = TextVectorizer(**found.get_params()).fit(TEXTS)
    assert found.vocabulary_ != plain.vocabulary_


def test_ones_for_flags_and_an_integer_dtype():
    with pytest.warns(UserWarning, match="float64"):
        found = TextVectorizer(use_idf=1, smooth_idf=0, dtype=np.int32).fit_transform(TEXTS)
    wanted = TextVectorizer(smooth_idf=False).fit_transform(TEXTS)
    assert_array_equal(found.toarray(), wanted.toarray())
