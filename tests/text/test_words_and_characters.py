"""analyzer="word+char", against two of scikit-learn's vectorisers side by side."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_union

from fastlogit import TextClassifier, TextVectorizer, load
from fastlogit.text.blocks import term_blocks

from .test_vectorizer import documented_column

TEXTS = ['Die "Katze" schläft', "the cat is a cat", "die Katzen, ab", "a b the", "", "!?"] * 2
LABELS = [0, 1, 0, 1, 0, 1] * 2
OTHERS = ["the Katzenjammer ab", "cat", "zzz", '"']


@pytest.mark.parametrize("sizes", [(1, 2), (2, 5), (3, 40)])
@pytest.mark.parametrize("shared", [{}, {"norm": "l1", "min_df": 3, "sublinear_tf": True}])
def test_it_is_a_union_of_characters_and_words(sizes, shared):
    words = {"ngram_range": (1, 2), "stop_words": ["is"], "token_pattern": r"\w+"}
    parts = (
        TfidfVectorizer(analyzer="char_wb", ngram_range=sizes, **shared),
        TfidfVectorizer(**words, **shared),
    )
    union = make_union(*parts).fit(TEXTS)
    ours = TextVectorizer(analyzer="word+char", char_ngram_range=sizes, **words, **shared)
    X = ours.fit_transform(TEXTS)
    quoted = [f'"{run}"' for run in parts[0].get_feature_names_out()]
    names = [*quoted, *parts[1].get_feature_names_out()]
    assert ours.get_feature_names_out().tolist() == sorted(names)
    order = [ours.vocabulary_[name] for name in names]
    assert_allclose(X[:, order].toarray(), union.transform(TEXTS).toarray())
    assert_allclose(ours.transform(OTHERS)[:, order].toarray(), union.transform(OTHERS).toarray())
    blocks = [block[:2] for block in term_blocks([ours], 0)]
    assert blocks == [(0, len(quoted)), (len(quoted), len(names))]


@pytest.mark.parametrize("width", [1, 2, 1001])
def test_hashing_follows_its_definition(width):
    ours = TextVectorizer(analyzer="word+char", n_features=width, use_idf=False, norm=None)
    half, runs = width // 2, [" a", "ab", "b ", " ab", "ab ", " ab "]
    columns = [documented_column(run, half, quoted=True) for run in runs]
    columns.append(half + documented_column(["ab"], width - half))
    assert np.array_equal(ours.transform(["ab"]).toarray()[0], np.bincount(columns, None, width))


@pytest.mark.parametrize("options", [{}, {"cv": 2}, {"online": True, "n_features": 2**16}])
def test_a_classifier_explains_and_saves(options, tmp_path):
    model = TextClassifier(analyzer="word+char", **options).fit(TEXTS, LABELS)
    explanation = model.explain("cat")
    assert {"cat", '"cat"', '" cat "'} <= dict(explanation).keys()
    total = explanation.intercept + sum(dict(explanation).values())
    assert total == pytest.approx(model.decision_function(["cat"])[0], rel=1e-5)
    model.save(tmp_path / "model")
    for again in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(again.predict_proba(OTHERS), model.predict_proba(OTHERS))


@pytest.mark.parametrize(
    "options",
    [
        {"analyzer": "word+char", "tokenizer": str.split},
        {"analyzer": "word+char", "token_pattern": r"\S+"},
        {"char_ngram_range": (1, 3)},
    ],
)
def test_what_cannot_apply_is_refused(options):
    with pytest.raises(ValueError, match=list(options)[-1]):
        TextClassifier(**options).fit(TEXTS, LABELS)
