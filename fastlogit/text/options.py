"""The parameters of a TextVectorizer: their checks, and the form in which a fit keeps them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np

from fastlogit.base.estimator import Estimator
from fastlogit.base.parameters import (
    FLAG,
    FUNCTION,
    NONE,
    SHARE,
    Rule,
    changed_parameters,
    is_whole,
    one_of,
    parameter,
    with_parameters,
)
from fastlogit.exceptions import warn
from fastlogit.problem.design import MAX_COLUMNS
from fastlogit.text.analyzer import NATIVE_PATTERNS, TOKEN_KINDS, WORD_PATTERN
from fastlogit.text.stop_words import ENGLISH

BY_WORD = ("word", "word+char")


def _is_range(value: Any) -> bool:
    pair = isinstance(value, tuple | list) and len(value) == 2 and all(map(is_whole, value))
    return pair and 1 <= value[0] <= value[1] < 2**31


def _are_words(value: Any) -> bool:
    if value is None or isinstance(value, str):
        return value in (None, "english")
    return isinstance(value, Collection) and all(isinstance(word, str) for word in value)


_FREQUENCY = Rule(
    lambda v: v >= 0 if is_whole(v) else SHARE.accepts(v),
    "a number of texts, or a share of them from 0.0 to 1.0",
)
_RANGE = Rule(_is_range, "a pair (shortest, longest), such as (1, 2)")
_WIDTH = NONE | Rule(lambda v: is_whole(v) and 0 < v <= MAX_COLUMNS, "a positive 32-bit integer")


@with_parameters
class TextParameters(Estimator):
    ngram_range: tuple[int, int] = parameter(
        (1, 1),
        _RANGE,
        "The shortest and longest runs of words or characters that are terms.",
    )
    analyzer: str | Callable[[str], Iterable[str]] = parameter(
        "word",
        one_of(*TOKEN_KINDS) | FUNCTION,
        "'word', 'char', 'char_wb' (characters within words), 'word+char' (both 'word' and "
        "'char_wb'), or a function from a text to terms.",
    )
    char_ngram_range: tuple[int, int] = parameter(
        (2, 5), _RANGE, "With 'word+char', the shortest and longest runs of characters."
    )
    token_rules: str = parameter(
        "sklearn",
        one_of("sklearn", "unicode"),
        "'unicode' reads any script: it normalises the text, keeps marks in their word, and makes "
        "a token of each emoji and of each character in a script without spaces. 'sklearn' gives "
        "scikit-learn's tokens.",
    )
    lowercase: bool = parameter(True, FLAG, "Whether to lower the case first.")
    strip_accents: str | Callable[[str], str] | None = parameter(
        None, NONE | one_of("ascii", "unicode") | FUNCTION, "'unicode', 'ascii' or a function."
    )
    stop_words: str | Iterable[str] | None = parameter(
        None,
        Rule(_are_words, "None, 'english' or a list of words"),
        "'english', or the words to leave out.",
    )
    token_pattern: str | None = parameter(
        WORD_PATTERN,
        NONE | Rule(lambda v: isinstance(v, str), "a regular expression in a string"),
        r"What a word is. Patterns other than the default and '\w+' run at Python's speed.",
    )
    tokenizer: Callable[[str], Iterable[str]] | None = parameter(
        None, NONE | FUNCTION, "A function from a text to its words, in place of the pattern."
    )
    preprocessor: Callable[[str], str] | None = parameter(
        None, NONE | FUNCTION, "A function that rewrites a text, in place of case and accents."
    )
    min_df: float | str = parameter(
        1,
        _FREQUENCY | one_of("auto"),
        "The fewest texts that a term may be in: an integer counts, and a float is a share. "
        "'auto' is 2 if that leaves at least 50,000 terms, and otherwise 1.",
    )
    max_df: float = parameter(1.0, _FREQUENCY, "The most texts that a term may be in, likewise.")
    max_features: int | None = parameter(None, _WIDTH, "Keep this many of the most frequent terms.")
    binary: bool = parameter(False, FLAG, "Whether to count a term only once in a text.")
    use_idf: bool = parameter(True, FLAG, "Whether to weigh terms by their rarity.")
    sublinear_tf: bool = parameter(False, FLAG, "Whether to use 1 + log(count) for the count.")
    norm: str | None = parameter(
        "l2", NONE | one_of("l1", "l2"), "The norm in which each row has the length 1."
    )
    n_features: int | None = parameter(
        None, _WIDTH, "A number of columns to hash the terms into, which needs no vocabulary."
    )


def refuse_overruled(given: TextParameters) -> None:
    """Raise if a parameter asks for a step that another takes the place of."""
    overruled = {}
    if given.tokenizer is not None:
        overruled["token_pattern"] = "tokenizer"
    if given.preprocessor is not None:
        overruled["strip_accents"] = "preprocessor"
    if given.analyzer != "word+char":
        overruled["char_ngram_range"] = "analyzer"
    if given.analyzer not in BY_WORD:
        overruled |= dict.fromkeys(("stop_words", "token_pattern", "tokenizer"), "analyzer")
    if callable(given.analyzer):
        overruled |= dict.fromkeys(("strip_accents", "preprocessor"), "analyzer")
        if given.ngram_range[1] > 1:
            overruled["ngram_range"] = "analyzer"
    for name, by in overruled.items():
        if getattr(given, name) is not None and changed_parameters(given, name):
            raise ValueError(f"{name} does not apply with this {by}. Leave it at its default.")


def settled_options(parameters: dict[str, Any]) -> dict[str, Any]:
    """A copy that later changes to the parameters, or to the built-in stop words, do not reach."""
    options = dict(parameters, dtype=np.dtype(parameters["dtype"]))
    del options["n_jobs"]
    own_words = options["tokenizer"] is not None or options["token_pattern"] not in NATIVE_PATTERNS
    if options["analyzer"] == "word+char" and own_words:
        raise ValueError(
            "analyzer='word+char' takes no tokenizer or token_pattern of your own. Give a function "
            "as the analyzer instead."
        )
    if options["analyzer"] not in BY_WORD:
        for name in ("stop_words", "tokenizer", "token_pattern"):
            if options[name] is not None and str(options[name]) not in NATIVE_PATTERNS:
                warn(f"The parameter {name!r} will not be used, since analyzer is not 'word'.")
            options[name] = None
    if options["stop_words"] is not None:
        words = options["stop_words"]
        options["stop_words"] = sorted(map(str, ENGLISH if isinstance(words, str) else words))
    return options
