"""`to_sklearn` gives the same terms and predictions, or refuses."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastlogit import TextClassifier, TextVectorizer
from tests.text.test_steps import OurStemming, options, shared, texts

pytestmark = pytest.mark.filterwarnings(
    "ignore:Your stop_words", "ignore:.*no equal of token_rules"
)
rng = np.random.default_rng(0)
WORDS = np.array(["Good", "bad", "a", "film", "ﬁlm", "好吃", "难吃", "😀", "दिल", "दाल"])
CHOSEN = rng.integers(0, len(WORDS), (150, 5))
TEXTS = [" ".join(WORDS[row]) for row in CHOSEN]
LABELS = (CHOSEN % 2).sum(axis=1) + rng.normal(size=150) > 3
weights = st.fixed_dictionaries(
    dict.fromkeys(("use_idf", "smooth_idf", "binary", "sublinear_tf"), st.booleans())
    | {"norm": st.sampled_from([None, "l1", "l2"])}
)


@given(
    st.lists(texts, min_size=2, max_size=5),
    options | st.fixed_dictionaries(shared | {"analyzer": st.just("word+char")}),
    weights,
    st.sampled_from(["sklearn", "unicode"]),
)
def test_the_same_matrix(texts, options, weights, rules):
    ours = TextVectorizer(token_rules=rules, **options, **weights)
    data = pickle.dumps(ours.fit([*texts[1:], "zz yy xx ww vv uu"]).to_sklearn())
    assert (b"fastlogit" in data) == (rules == "unicode")
    assert_allclose(pickle.loads(data).transform(texts).toarray(), ours.transform(texts).toarray())


@pytest.mark.parametrize(
    "ours",
    [
        TextVectorizer(tokenizer=str.split, preprocessor=str.upper, ngram_range=(1, 2)),
        TextVectorizer(tokenizer=str.split, preprocessor=str.upper, token_rules="unicode"),
        TextVectorizer(analyzer=str.split),
        TextVectorizer(vocabulary=["film", "never", "bad"], smooth_idf=False),
        OurStemming(),
    ],
)
def test_with_the_users_own_steps(ours):
    wanted = ours.fit_transform(TEXTS).toarray()
    theirs = ours.set_params(lowercase=False).to_sklearn()  # which only the next fit would see
    assert_allclose(theirs.transform(TEXTS).toarray(), wanted)
    assert_array_equal(theirs.get_feature_names_out(), ours.get_feature_names_out())


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"token_rules": "sklearn", "cv": 2, "Cs": [1]},
        {"analyzer": "word+char"},
        {"analyzer": "word+char", "max_size": 6500},
        {"calibrate": True, "threshold": "f1"},
        {"threshold": 0.1, "positive": False},
    ],
    ids=str,
)
def test_the_same_predictions(options):
    model = TextClassifier(**options).fit(TEXTS[:100], LABELS[:100])
    theirs = model.to_sklearn()
    assert_array_equal(theirs.predict(TEXTS), model.predict(TEXTS))
    assert_allclose(theirs.predict_proba(TEXTS), model.predict_proba(TEXTS), atol=1e-5)


def test_it_says_where_the_tokens_have_no_equal():
    with pytest.warns(UserWarning, match="no equal of token_rules='unicode'.*need fastlogit"):
        TextClassifier().fit(TEXTS, LABELS).to_sklearn()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"n_features": 64}, "hashed"),
        ({"online": True}, "hashed"),
        ({"multi_class": "tree"}, "a tree"),
    ],
)
def test_what_has_no_equal(options, cause):
    with pytest.raises(ValueError, match=f"no equal of {cause}"):
        TextClassifier(**options).fit(TEXTS, CHOSEN[:, 0] % 3).to_sklearn()
