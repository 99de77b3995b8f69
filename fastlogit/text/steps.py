"""A vectoriser's steps as Python functions, which scikit-learn's scripts call and override."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from fastlogit.base.parameters import (
    Rule,
    check_parameters,
    one_of,
    parameter,
    with_parameters,
)
from fastlogit.kernels.text.alphabet import TokenKind
from fastlogit.kernels.text.tokenizer import Tokenizer
from fastlogit.text.analyzer import (
    HASHING_SEED,
    NATIVE_PATTERNS,
    WORD_PATTERN,
    _alphabet,
    _read,
    _tokenizer,
    _word_ngrams,
)
from fastlogit.text.characters import normalized, rewritten
from fastlogit.text.documents import Reader, as_text
from fastlogit.text.options import TextParameters
from fastlogit.text.stop_words import ENGLISH

Split = Callable[[Any], list[str]]
STEPS = ("build_analyzer", "build_preprocessor", "build_tokenizer", "get_stop_words")
NAME = Rule(lambda value: isinstance(value, str), "a name")


@with_parameters
class TextSteps(TextParameters):
    input: str = parameter(
        "content",
        one_of("content", "filename", "file"),
        "'filename' or 'file' if each text is to be read from a path, or from an open file.",
    )
    encoding: str = parameter("utf-8", NAME, "The encoding of files, and of texts that are bytes.")
    decode_error: str = parameter(
        "strict", one_of("strict", "ignore", "replace"), "What to do with bytes that it lacks."
    )

    def decode(self, doc: Any) -> Any:
        """One text as a string, by `input`, `encoding` and `decode_error`.

        Parameters
        ----------
        doc : str, bytes, path or file
        """
        if self.input != "content":
            doc = Path(doc).read_bytes() if self.input == "filename" else doc.read()
        return doc.decode(self.encoding, self.decode_error) if isinstance(doc, bytes) else doc

    def build_preprocessor(self) -> Callable[[Any], Any]:
        """The function that rewrites a text before it is split."""
        check_parameters(self)
        rewrite = normalized if self.token_rules == "unicode" else rewritten
        if self.preprocessor is None:
            return partial(rewrite, bool(self.lowercase), self.strip_accents)
        return partial(_read, self.preprocessor, partial(rewrite, False, None))

    def build_tokenizer(self) -> Callable[[Any], Any]:
        """The function from a rewritten text to its words."""
        check_parameters(self)
        if own := _tokenizer(vars(self)):
            return own
        if self.token_rules == "unicode":
            return partial(_tokens, TokenKind.WORDS, True, NATIVE_PATTERNS[self.token_pattern])
        return re.compile(self.token_pattern or WORD_PATTERN).findall

    def get_stop_words(self) -> frozenset[str] | None:
        """The words that are left out."""
        words = self.stop_words
        return None if words is None else frozenset(ENGLISH if isinstance(words, str) else words)

    def build_analyzer(self) -> Split:
        """The function from a text to its terms, in order. It runs at Python's speed."""
        if callable(self.analyzer):
            return partial(_all_terms, self.decode, [self.analyzer])
        prepare, unicode = self.build_preprocessor(), self.token_rules == "unicode"
        splits = []
        if self.analyzer.startswith("word"):
            splits.append(self._word_terms(prepare))
        if self.analyzer == "word+char":
            splits.append(partial(_runs, unicode, True, self.char_ngram_range, '"'))
        elif self.analyzer != "word":
            splits.append(partial(_runs, unicode, self.analyzer == "char_wb", self.ngram_range, ""))
        return partial(_all_terms, partial(_read, self.decode, prepare), splits)

    def _word_terms(self, prepare: Callable[[str], str]) -> Split:
        tokenize, stopped = self.build_tokenizer(), frozenset(self.get_stop_words() or ())
        if stopped and self.token_rules == "unicode":  # they are read as a text is
            stopped = frozenset(map(prepare, stopped))
            if not _tokenizer(vars(self)):
                phrases = {tuple(tokenize(words)) for words in stopped}
                tokenize, stopped = partial(_without, phrases, tokenize), frozenset()
        return partial(_word_ngrams, _unchanged, tokenize, stopped, tuple(self.ngram_range))

    def _overrides(self, *names: str) -> bool:
        kind = type(self)
        return any(getattr(kind, name) is not getattr(TextSteps, name) for name in names)

    def _reader(self, options: dict[str, Any]) -> Reader | None:
        """None for the usual texts, which need no step in Python."""
        # The user's first step may take anything, such as a list of words.
        own = callable(options["analyzer"]) or options["preprocessor"] is not None
        own = own or (options["tokenizer"] is not None and not options["lowercase"])
        usual = (self.input, self.encoding, self.decode_error) == ("content", "utf-8", "strict")
        if usual and not own and type(self).decode is TextSteps.decode:
            return None
        return partial(_document, self.decode, own)


class OwnSteps:
    """A subclass's analyser. It is built when first called, since a closure cannot be pickled."""

    def __init__(self, vectorizer: TextSteps) -> None:
        self._steps = object.__new__(type(vectorizer))
        attributes = {name: value for name, value in vars(vectorizer).items() if name != "_space"}
        # It needs no columns, and its texts are decoded already.
        vars(self._steps).update(attributes, n_features=None, vocabulary=None, decode=_unchanged)

    def __call__(self, text: Any) -> list[str]:
        return self._analyzer(text)

    def __getstate__(self) -> dict[str, Any]:
        return {"_steps": self._steps}

    @cached_property
    def _analyzer(self) -> Split:
        return self._steps.build_analyzer()


def _unchanged(text: Any) -> Any:
    return text


def _document(decode: Callable[[Any], Any], any_kind: bool, cell: Any, row: int) -> Any:
    try:
        text = decode(cell)
    except UnicodeDecodeError as error:
        error.add_note(f"It is the text in row {row}. Set encoding or decode_error.")
        raise
    missing = text is None or isinstance(text, float)
    return text if any_kind and not missing else as_text(text, row)


def _all_terms(prepare: Callable[[Any], Any], splits: list[Any], text: Any) -> list[str]:
    text = prepare(text)
    return [term for split in splits for term in split(text)]


def _tokens(kind: TokenKind, unicode: bool, lone_letters: bool, text: str) -> list[str]:
    return Tokenizer(_alphabet(kind, unicode, False, None, lone_letters), HASHING_SEED).tokens(text)


def _without(phrases: set[tuple[str, ...]], tokenize: Split, text: str) -> list[str]:
    words = tokenize(text)
    dropped = {
        place
        for size in set(map(len, phrases))
        for start in range(len(words) - size + 1)
        if tuple(words[start : start + size]) in phrases
        for place in range(start, start + size)
    }
    return [word for place, word in enumerate(words) if place not in dropped]


def _runs(
    unicode: bool, in_words: bool, sizes: tuple[int, int], quote: str, text: str
) -> list[str]:
    """Runs of characters. A word that is too short for any is one itself."""
    text = "".join(_tokens(TokenKind.CHARACTERS, unicode, False, text))
    return [
        f"{quote}{part[start : start + size]}{quote}"
        for part in ([f" {word} " for word in text.split()] if in_words else [text])
        for size in range(
            min(sizes[0], len(part)) if in_words else sizes[0], min(sizes[1], len(part)) + 1
        )
        for start in range(len(part) - size + 1)
    ]
