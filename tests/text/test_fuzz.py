"""Random texts, options and altered model files. FASTLOGIT_FUZZ_ROUNDS asks for more of them."""

import os

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from fastlogit import ModelFileError, TextClassifier, TextVectorizer, load
from fastlogit.text import counts, documents
from fastlogit.text.terms import TermList

from .test_vectorizer import AWKWARD, assert_like_sklearn

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:sklearn")
rounds = pytest.mark.parametrize("seed", range(int(os.environ.get("FASTLOGIT_FUZZ_ROUNDS", 12))))

# Python stores these in 1, 2 and 4 bytes. Some grow when they are lowered or decomposed.
ALPHABETS = [
    "ab ",
    "abcXYZ_09 \t\n\0.'\x1c",
    "aA éÉßÿµ½¨\x85\xa0",
    "a İȺȾẞΣσǅ\u0301\u0345\u2003",
    "ﷺﷻ㌖㍿ﬃ한각\u0f77",
    "a 🙂𐐀𝐀\U0001d160\U0002f800\U0010ffff\ud800\udfff",
]


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def random_texts(rng):
    anything = "".join(map(chr, rng.integers(0, pick(rng, 0x250, 0x3400, 0x110000), 30)))
    alphabet = pick(rng, *ALPHABETS, anything) + pick(rng, "", " ", *ALPHABETS)

    def text():
        own = pick(rng, alphabet, alphabet, alphabet, pick(rng, *alphabet), pick(rng, *ALPHABETS))
        length = pick(rng, 0, 1, 2, rng.integers(70), rng.integers(70), 2 ** rng.integers(3, 9))
        body = "".join(own[k] for k in rng.integers(len(own), size=length))
        return pick(rng, *[body] * 30, body * 40, pick(rng, *AWKWARD))

    return [text() for _ in range(pick(rng, 1, 3, 10, 30))]


def random_options(rng):
    options = {"analyzer": pick(rng, "word", "char", "char_wb")}
    choices = {
        "ngram_range": [(1, 2), (2, 2), (1, 3), (3, 5), (17, 18), (40, 40)],
        "lowercase": [False],
        "strip_accents": ["ascii", "unicode"],
        "min_df": [1, 2],
        "max_df": [1.0, 0.9],
        "max_features": [1, 7, 1000],
        "binary": [True],
        "use_idf": [False],
        "sublinear_tf": [True],
        "norm": ["l1", None],
        "preprocessor": [None, None, str.swapcase],
    }
    if options["analyzer"] == "word":
        choices["stop_words"] = ["english", ["ab", "aa", "", "a b"]]
        choices["tokenizer"] = [None, lambda text: text.split("a")]
    return options | {k: pick(rng, *v) for k, v in choices.items() if rng.random() < 0.35}


@pytest.fixture
def rng(seed, monkeypatch, many_threads):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(counts, "BATCH_WORK", pick(rng, 50, 3000, counts.BATCH_WORK))
    monkeypatch.setattr(documents, "BATCH_SIZE", pick(rng, 50, 5000, documents.BATCH_SIZE))
    return rng


@rounds
def test_the_matrix_is_scikit_learns(rng):
    texts, options = random_texts(rng), random_options(rng)
    others = [*random_texts(rng), "".join(texts[:3])]
    assert_like_sklearn(texts, others, pick(rng, 1, 2, 5), **options)


@rounds
def test_hashing_counts_every_term_once(rng):
    texts = random_texts(rng)
    options = random_options(rng) | {"use_idf": False, "norm": None, "binary": False}
    options |= {"sublinear_tf": False, "min_df": 1, "max_df": 1.0, "max_features": None}
    width, analyse = pick(rng, 1, 2, 7, 1000, 2**20), TfidfVectorizer(**options).build_analyzer()
    X = TextVectorizer(n_features=width, n_jobs=pick(rng, 1, 3), **options).transform(texts)
    X.check_format(full_check=True)
    assert (X @ np.ones(width)).tolist() == [len(analyse(text)) for text in texts]


def altered(rng, text, lengths):
    """Terms that no fit would give: cut elsewhere, empty, repeated, or with other bytes."""
    text, cuts = text.copy(), np.cumsum(lengths, dtype=np.int64)[:-1]
    places = rng.integers(len(text), size=pick(rng, 0, 1, len(text)))
    text[places] = pick(rng, 0, 32, 32, 97, 0xF0, 0x80)
    starts = np.append(np.flatnonzero(text & 0xC0 != 0x80), len(text))
    anywhere = np.sort(rng.choice(starts, len(cuts)))
    cuts = pick(rng, cuts, anywhere, anywhere, cuts * 0, cuts * 0 + len(text))
    lengths = np.diff(cuts, prepend=0, append=len(text)) + pick(rng, *[0] * 9, 1)
    return {"utf8": text, "lengths": lengths.astype(np.uint32)}


def decoded(text, lengths):
    """The terms as Python reads them, or None unless they are UTF-8 and fill the text."""
    if lengths.sum() != len(text):
        return None
    pieces = np.split(text, np.cumsum(lengths, dtype=np.int64)[:-1])
    try:
        return [piece.tobytes().decode("utf-8", "surrogatepass") for piece in pieces]
    except UnicodeDecodeError:
        return None


@rounds
def test_a_model_with_altered_terms_is_refused_only_if_they_are_not_text(
    rng, monkeypatch, tmp_path
):
    texts = [*random_texts(rng), *[" ".join(["spam eggs"] * 25)] * 2, ""]
    options = random_options(rng) | {"tokenizer": None, "preprocessor": None, "max_df": 1.0}
    model = TextClassifier(n_jobs=pick(rng, 1, 3), tol=0.01, **options)
    model.fit(texts, np.arange(len(texts)) % pick(rng, 2, 3))
    fitted = TermList.from_strings(model.vectorizer_.get_feature_names_out())
    written = altered(rng, fitted.text[: fitted.offsets[-1]], np.diff(fitted.offsets))
    monkeypatch.setattr(TermList, "state", lambda _: written)
    model.save(tmp_path / "model.flm")  # with checksums that match
    terms = decoded(written["utf8"], written["lengths"])
    if terms is None:
        with pytest.raises(ModelFileError):
            load(tmp_path / "model.flm")
        return
    loaded = load(tmp_path / "model.flm")
    assert loaded.vectorizer_.get_feature_names_out().tolist() == terms
    np.testing.assert_allclose(loaded.predict_proba(texts).sum(axis=1), 1)
    explanation = loaded.explain(texts[0])
    total = explanation.intercept + sum(value for _, value in explanation.contributions)
    assert total == pytest.approx(explanation.score, rel=1e-4, abs=1e-4)
