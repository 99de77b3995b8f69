"""How a text becomes terms: natively where the options allow, and otherwise in Python."""

import re
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.text.alphabet import Alphabet, TokenKind, UnicodeAlphabet
from fastlogit.kernels.text.counting import NgramCounter, Ngrams
from fastlogit.kernels.text.term_index import TermIndex
from fastlogit.kernels.text.term_table import TermTable
from fastlogit.kernels.text.tokenizer import Tokenizer
from fastlogit.runtime.limits import require_memory
from fastlogit.runtime.team import Team
from fastlogit.text.arrow import ArrowTexts
from fastlogit.text.characters import Accents, normalized, rewritten, traits_of
from fastlogit.text.terms import VOCABULARY_SEED, TermList

WORD_PATTERN = r"(?u)\b\w\w+\b"
ANY_WORD_PATTERN = r"(?u)\b\w+\b"
# The patterns that the kernels have, and whether one letter is a word in each.
NATIVE_PATTERNS = {None: False, WORD_PATTERN: False, ANY_WORD_PATTERN: True}
NATIVE_PATTERNS |= dict.fromkeys((r"\w+", r"\w{1,}"), True)
TOKEN_KINDS = {
    "word": TokenKind.WORDS,
    "char": TokenKind.CHARACTERS,
    "char_wb": TokenKind.CHARACTERS_IN_WORDS,
    "word+char": TokenKind.WORDS,
}
# The first 256 bits of the fraction of pi. Hashed models depend on them.
HASHING_SEED = (0x243F6A8885A308D3, 0x13198A2E03707344, 0xA4093822299F31D0, 0x082EFA98EC4E6C89)
# The work for each character and n-gram size, as a Team counts it, by what a token is.
WORD_WORK, CHARACTER_WORK = 2, 8
MOST_SIZES = 16  # that count toward the work: few texts have many longer n-grams
# Hashed n-grams of over this many sizes grow as the square of a text's length, and fill no table
# that a memory check would see. A billion of them take some seconds.
MANY_SIZES, MOST_NGRAMS = 1000, 10**9
STRING_BYTES = 48  # that Python takes for a string in a list, beside its characters


class Analyzer:
    """`options` are a TextVectorizer's parameters, with the stop words as a list."""

    def __init__(self, options: dict[str, Any]) -> None:
        self.n_features = int(options["n_features"] or 0)
        self.seed = HASHING_SEED if self.n_features else VOCABULARY_SEED
        self._sizes = tuple(map(int, options["ngram_range"]))
        unicode = options["token_rules"] == "unicode"
        rewrite = normalized if unicode else rewritten
        analyzer, stop_words = options["analyzer"], options["stop_words"]
        lowercase, accents = bool(options["lowercase"]), options["strip_accents"]
        # What Python does to each text before the kernels see it.
        self._prepare: Callable[[str], Any] | None = options["preprocessor"]
        if self._prepare is None and callable(accents):
            self._prepare = partial(rewrite, lowercase, accents)
        if self._prepare is not None:
            lowercase, accents = False, None
        if callable(analyzer):
            self.kind, self._prepare = TokenKind.GIVEN_TERMS, partial(_checked_terms, analyzer)
        elif analyzer == "word" and (tokenizer := _tokenizer(options)):
            read = partial(_read, self._prepare, partial(rewrite, lowercase, accents))
            stopped = frozenset(map(read, stop_words or ()) if unicode else stop_words or ())
            self.kind = TokenKind.GIVEN_TERMS
            self._prepare = partial(_word_ngrams, read, tokenizer, stopped, self._sizes)
        else:
            self.kind = TOKEN_KINDS[analyzer]
        self.native = self._prepare is None
        if self.kind is TokenKind.GIVEN_TERMS:
            self._sizes, accents = (1, 1), None
        lone_letters = NATIVE_PATTERNS.get(options["token_pattern"], False)
        self._alphabet = _alphabet(self.kind, unicode, lowercase, accents, lone_letters)
        self._stop_words: tuple[TermIndex | None, int] = None, 0
        if stop_words and self.kind is TokenKind.WORDS:
            self._stop_words = self._stop_table(stop_words, unicode)
        self._characters = None  # the alphabet and sizes of those that are counted beside words
        ranges = {"ngram_range": self._sizes}
        if analyzer == "word+char":
            ranges["char_ngram_range"] = tuple(map(int, options["char_ngram_range"]))
            alphabet = _alphabet(TokenKind.CHARACTERS_IN_WORDS, unicode, lowercase, accents, False)
            self._characters = alphabet, ranges["char_ngram_range"]
        self._wide_ranges = {
            name: sizes
            for name, sizes in ranges.items()
            if self.n_features and sizes[1] - sizes[0] > MANY_SIZES
        }
        self.work_per_character = work_per_character(options)

    def boundary(self, terms: TermList | None) -> int:
        """The first column of words, if runs of characters come before them, and otherwise 0."""
        if self._characters is None:
            return 0
        if terms is None:
            return self.n_features // 2
        return int(np.count_nonzero(terms.text[terms.offsets[:-1]] == ord('"')))

    def prepared(self, texts: list[str] | ArrowTexts) -> list[Any] | ArrowTexts:
        """What a counter takes. The user's functions run here, on the caller's thread."""
        for name, sizes in self._wide_ranges.items():
            longest = max(map(len, texts), default=0)
            if longest * min(longest, sizes[1] - sizes[0]) > MOST_NGRAMS:
                raise ValueError(
                    f"{name}={sizes} makes too many terms of a text of {longest:,} "
                    "characters. Shorten the text, or train with a narrower range."
                )
        if self._prepare is None:
            return texts
        results = list(map(self._prepare, texts))
        if self.kind is not TokenKind.GIVEN_TERMS:
            _check_strings(results, "preprocessor")
        return results

    def counter(
        self,
        term_index: TermIndex | None = None,
        term_table: TermTable | None = None,
        documents: NDArray[np.uint32] | None = None,
    ) -> NgramCounter:
        boundary = self.boundary(None)
        columns = range(boundary, self.n_features)
        kinds = [Ngrams(self._alphabet, self.seed, self._sizes, columns, *self._stop_words, False)]
        if self._characters is not None:
            alphabet, sizes = self._characters
            columns = range(boundary or self.n_features)
            kinds.insert(0, Ngrams(alphabet, self.seed, sizes, columns, None, 0, True))
        return NgramCounter(kinds, term_table, term_index, documents)

    def _stop_table(self, words: list[str], unicode: bool) -> tuple[TermIndex, int]:
        """With the most tokens in one. Under the Unicode rules, they are read as a text is."""
        kind, size = TokenKind.GIVEN_TERMS, 1
        if unicode:
            texts = words if self._prepare is None else map(self._prepare, words)
            phrases = list(map(Tokenizer(self._alphabet, self.seed).tokens, texts))
            kind, size = TokenKind.WORDS, max(map(len, phrases))
            words = list(map(" ".join, phrases))
        return TermList.from_strings(words).index(kind, self.seed, Team(1)), size


def work_per_character(options: dict[str, Any]) -> int:
    def work(each: int, sizes: tuple[int, int]) -> int:
        return each * min(int(sizes[1] - sizes[0]) + 1, MOST_SIZES)

    analyzer = options["analyzer"]
    if analyzer in ("char", "char_wb"):
        return work(CHARACTER_WORK, options["ngram_range"])
    beside = work(CHARACTER_WORK, options["char_ngram_range"]) if analyzer == "word+char" else 0
    return work(WORD_WORK, (1, 1) if callable(analyzer) else options["ngram_range"]) + beside


@cache
def _alphabet(
    kind: TokenKind, unicode: bool, lowercase: bool, accents: Accents, lone_letters: bool
) -> Alphabet:
    rewrite = partial(normalized if unicode else rewritten, lowercase, accents)
    if unicode:
        return UnicodeAlphabet(kind, lowercase, rewrite, lone_letters, traits_of)
    return Alphabet(kind, lowercase, rewrite, lone_letters)


def _read(prepare: Callable[[str], str] | None, rewrite: Callable[[str], str], text: str) -> str:
    return rewrite(text if prepare is None else prepare(text))


def _tokenizer(options: dict[str, Any]) -> Callable[[str], Iterable[str]] | None:
    """The user's way to find words, unless it is the kernels' own."""
    if options["tokenizer"] is not None or options["token_pattern"] in NATIVE_PATTERNS:
        return options["tokenizer"]
    try:
        pattern = re.compile(options["token_pattern"])
    except (re.error, OverflowError) as error:
        raise ValueError(f"token_pattern is not a regular expression: {error}.") from None
    if pattern.groups > 1:
        raise ValueError("token_pattern has more than one capturing group. Use (?:...) instead.")
    return pattern.findall


def _word_ngrams(
    rewrite: Callable[[str], str],
    tokenizer: Callable[[str], Iterable[str]],
    stop_words: frozenset[str],
    sizes: tuple[int, ...],
    text: str,
) -> list[str]:
    """These words may hold spaces, so only the joined text says which n-grams are the same."""
    words = _checked_terms(tokenizer, rewrite(text))
    words = [word for word in words if word not in stop_words] if stop_words else words
    ngrams: list[str] = []
    present = range(sizes[0], min(sizes[1], len(words)) + 1)
    if sizes[1] > 2:  # or they take about what the words do
        require_memory(sum((len(words) - size + 1) * (STRING_BYTES + size) for size in present))
    for size in present:
        shifted = [words[k:] for k in range(size)]
        ngrams += map(" ".join, zip(*shifted, strict=False)) if size > 1 else words
    return ngrams


def _checked_terms(function: Callable[[str], Iterable[str]], text: str) -> list[str]:
    return _check_strings(list(function(text)), "tokenizer or analyzer")


def _check_strings(results: list[Any], source: str) -> list[str]:
    for kind in set(map(type, results)):
        if not issubclass(kind, str):
            raise ValueError(f"The {source} must give strings, but gave a {kind.__name__}.")
    return results
