"""The Unicode token rules. FASTLOGIT_FUZZ_ROUNDS asks for more random texts."""
# ruff: noqa: RUF001

import os
import sys
import unicodedata
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import CountVectorizer

from fastlogit import TableClassifier, TableEncoder, TextClassifier, TextVectorizer, load

from . import unicode_rules as rules

ROUNDS = int(os.environ.get("FASTLOGIT_FUZZ_ROUNDS", 12))
PIECES = [
    *"aeiIjJ_19#* .\n\0",
    "plain words that fill a whole run of bytes",
    *"éİıßẞΣσςǅŉΐᾼͅ\u0301\u0307\u030c\u0316\u0323\u0344\u0338=´¨…½™ﬃﷺ㌖𝐅𝚺Ｆ\xa0\u3000",
    *"\xad\u200b\u200c\u200d\u200d\ufeff\u034f\ufe0f\U000e0100\ud800\udfff\U0010ffff",
    *"नरड\u093c\u094d\u093e\u0958\u09c7\u09be\u09cb\u0bc6\u0bbe\u0dd9\u0dcf\u0dca",
    *"اأ\u0654\u064e\u0651\u0640ﻻ\ufe71ש\u05c1\u05b8\ufb2a",
    *"가각ㄱㅏ\u1100\u1161\u11a8かがｶﾞ\u3099ー中\uf900\U0002f800\U0003fff0",
    *"กำ\u0e38\u0e48๑ຫຼໜက\u1025\u102e\u1037\u103aក\u17d2ཀ་\u0f71\u0f72\u0f73\u0f77",
    *"😀👍🏽❤🇩🇪🏴\U000e0067\U000e007f\u20e3\u20e3\U0001faff→\U0001d160",
]
TEXTS = st.lists(
    st.sampled_from(PIECES) | st.sampled_from(PIECES) | st.characters(), max_size=12
).map("".join)
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "lowercase": st.just(False),
        "strip_accents": st.sampled_from(["ascii", "unicode"]),
    },
)
fuzzed = settings(max_examples=10 * ROUNDS, derandomize=True, deadline=None, database=None)


def counted(texts, **options):
    """Each text's terms, with how often it has them."""
    options = {"token_pattern": r"\w+", "use_idf": False, "norm": None} | options
    vectorizer = TextVectorizer(token_rules="unicode", **options)
    X = vectorizer.fit_transform([*texts, "some filler"])[:-1]
    assert (vectorizer.transform(texts) != X).nnz == 0
    names = vectorizer.get_feature_names_out()
    return [Counter(dict(zip(names[row.indices], row.data, strict=True))) for row in X]


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("किताब अच्छी है।", "किताब अच्छी है"),
        ("இந்த படம், كَتَبَ שָׁלוֹם", "இந்த படம் كَتَبَ שָׁלוֹם"),
        ("İZMİR i\u0307zmir ΟΔΟΣ Straße", "izmir izmir οδος straße"),
        ("𝐅𝐑𝐄𝐄 ＦＲＥＥ fr\xadee f\u200bree fre\u200de \ufefffree", "free " * 6),
        ("می\u200cخواهم جمـــيل", "میخواهم جميل"),
        ("\u1112\u1161\u11ab글 좋아요", "한글 좋아요"),
        ("买了iPhone15，很好", "买 了 iphone15 很 好"),
        ("ｶﾞｲﾄﾞを見る", "ガ イ ド を 見 る"),
        ("ไม่ดี ๒๕ ບໍ່ດີ ល្អ ကောင်း", "ไ ม่ ดี ๒๕ ບໍ່ ດີ ល្ អ ကော င်း"),
        ("བཀྲ་ཤིས།", "བཀྲ ཤིས"),
        ("ok😀😡👍🏽!❤\ufe0f❤", "ok 😀 😡 👍🏽 ❤ ❤"),
        ("👩🏽\u200d💻🏳\ufe0f\u200d🌈🇩🇪🇫🇷", "👩🏽\u200d💻 🏳\u200d🌈 🇩🇪 🇫🇷"),
        ("top1\ufe0f\u20e3#\ufe0f\u20e32", "top 1\u20e3 #\u20e3 2"),
        ("🏴\U000e0067\U000e0062\U000e007fa\U000e0067", "🏴\U000e0067\U000e0062\U000e007f a"),
        ("don´t a\ud83db \u0301", "don t a b"),
    ],
)
def test_known_tokens(text, tokens):
    assert counted([text]) == [Counter(unicodedata.normalize("NFC", tokens).split())]


@fuzzed
@given(st.lists(TEXTS, min_size=1, max_size=8), OPTIONS, st.booleans())
def test_words_follow_the_rules(texts, options, lone_letters):
    texts = [*texts, "".join(texts) * 3]
    pattern = r"\w+" if lone_letters else r"(?u)\b\w\w+\b"
    found = counted(texts, ngram_range=(1, 2), token_pattern=pattern, **options)
    for text, terms in zip(texts, found, strict=True):
        words = rules.words(text, **options)
        words = [w for w in words if lone_letters or len(w) > 1 or rules.kind_of(w) != "l"]
        assert terms == Counter([*words, *map(" ".join, pairwise(words))])


@fuzzed
@given(st.lists(TEXTS, min_size=1, max_size=8), OPTIONS, st.sampled_from(["char", "char_wb"]))
def test_characters_follow_the_rules(texts, options, analyzer):
    runs = {"analyzer": analyzer, "ngram_range": (1, 3)}
    analyse = CountVectorizer(lowercase=False, **runs).build_analyzer()
    expected = [Counter(analyse(rules.characters(text, **options))) for text in texts]
    assert counted(texts, **runs, **options) == expected


def test_every_character_that_normalises_follows_the_rules():
    changing = filter(unicodedata.decomposition, map(chr, range(sys.maxunicode + 1)))
    texts = [f"a{form}b" for c in changing for form in (c, unicodedata.normalize("NFKD", c))]
    vectorizer = TextVectorizer(token_rules="unicode", token_pattern=r"\w+", norm=None)
    plain = CountVectorizer(analyzer=rules.words)
    X = vectorizer.set_params(use_idf=False).fit_transform(texts)
    assert (plain.fit_transform(texts) != X).nnz == 0
    assert vectorizer.vocabulary_ == plain.vocabulary_


def test_a_long_run_of_marks_is_put_in_order():
    text = "e" + "\u0301\u0323\uff9e" * 300 + "!\u0316" * 200
    assert counted([text]) == [Counter(rules.words(text))]


@pytest.mark.parametrize(
    ("text", "options", "left"),
    [
        ("The cat likes PARIS", {"stop_words": ["The", "Ｐaris", "", "!"]}, "cat likes"),
        ("I don't, Don", {"stop_words": ["don't"]}, "i don"),
        ("我们爱我家", {"stop_words": ["我们", "们爱"]}, "我 家"),
        ("Café au lait", {"stop_words": ["CAFE\u0301"], "tokenizer": str.split}, "au lait"),
        ("the cat", {"stop_words": ["the"], "preprocessor": str.upper}, "CAT"),
    ],
)
def test_stop_words_are_read_as_the_text_is(text, options, left):
    assert counted([text], **options) == [Counter(left.split())]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"online": True, "n_features": 2**12},
        {"analyzer": "char"},
        {"token_pattern": r"\S+"},
        {"preprocessor": str.strip},
    ],
)
def test_equivalent_texts_score_alike(options):
    texts = ["tuyệt vời", "좋아요", "がんばれ", "tệ quá", "싫어요", "かんはれ"]
    model = TextClassifier(**options).fit(texts * 20, [1, 1, 1, 0, 0, 0] * 20)
    assert model.predict(texts).tolist() == [1, 1, 1, 0, 0, 0]
    decomposed = [unicodedata.normalize("NFD", text) for text in texts]
    assert_allclose(model.predict_proba(decomposed), model.predict_proba(texts))


def test_a_table_reads_prose_without_spaces():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    noise = ["".join(map(chr, rng.integers(0x4E00, 0x4E20, 12))) for _ in y]
    comments = [text + "差好"[k] for text, k in zip(noise, y, strict=True)]
    model = TableClassifier().fit({"comment": comments[:150]}, y[:150])
    assert model.score({"comment": comments[150:]}, y[150:]) == 1


@pytest.mark.parametrize("first", "一ก\uff71\U00020000\ua000\u1a20")
def test_prose_is_told_from_identifiers_in_any_unspaced_script(first):
    letters = np.random.default_rng(0).integers(ord(first), ord(first) + 30, (40, 12))
    comments = ["".join(map(chr, row)) for row in letters]
    assert TableEncoder().fit({"comment": comments}).columns_["comment"].kind == "text"


@pytest.mark.parametrize("token_rules", ["sklearn", "unicode"])
def test_a_saved_model_keeps_its_rules(token_rules, tmp_path):
    texts = ["दिल 😀", "दाल 😡"]
    model = TextClassifier(token_rules=token_rules).fit(texts, [0, 1])
    model.set_params(token_rules="unicode").save(tmp_path / "model")
    scores = load(tmp_path / "model").decision_function(texts)
    assert (scores[0] < scores[1]) == (token_rules == "unicode")
