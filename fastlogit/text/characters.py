"""What the Unicode token rules make of characters. All the facts are the running Python's."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache
from itertools import groupby

from fastlogit.kernels.text.alphabet import Role

Accents = str | Callable[[str], str] | None

# How the names of letters begin in scripts that put nothing between words.
UNSPACED = (
    *("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HENTAIGANA", "BOPOMOFO", "YI "),
    *("THAI", "LAO", "KHMER", "MYANMAR", "TAI ", "NEW TAI", "JAVANESE", "BALINESE"),
)
ROLES_BY_NAME = {
    "ZERO WIDTH JOINER": Role.JOINER,
    "REGIONAL INDICATOR": Role.FLAG,
    "EMOJI MODIFIER": Role.TONE,
    "TAG ": Role.TAG,
    "CANCEL TAG": Role.TAG,
    "COMBINING ENCLOSING KEYCAP": Role.KEYCAP,
}
# Beside the format characters, these change only how a text is drawn.
DRAWING = ("VARIATION SELECTOR", "COMBINING GRAPHEME JOINER", "TATWEEL")
# Unicode keeps these for emoji and ideographs, so those newer than this Python are read too.
PICTOGRAPHS, IDEOGRAPHS = range(0x1F000, 0x1FB00), range(0x20000, 0x40000)
FIRST_MARK = "\u0300"
# Python takes the square of a run's length to sort its marks. The two letters become marks.
LONG_RUN = re.compile(r"[\W\uff9e\uff9f]{200,}")


def rewritten(lowercase: bool, accents: Accents, text: str) -> str:
    """Both named ways to strip accents give the same result on a text as on its characters."""
    text = text.lower() if lowercase else text
    if callable(accents):
        return accents(text)
    if accents is None or text.isascii():
        return text
    parts = unicodedata.normalize("NFKD", text)
    if accents == "ascii":
        return "".join(filter(str.isascii, parts))
    return "".join(part for part in parts if not unicodedata.combining(part))


def normalized(lowercase: bool, accents: Accents, text: str) -> str:
    """`rewritten`, in the one spelling that all equivalent texts share."""
    if text.isascii():
        return rewritten(lowercase, accents, text)
    text = _composed(text)
    for character in filter(_is_invisible, set(text)):
        text = text.replace(character, "")
    if lowercase:
        text = text.lower().replace("i\u0307", "i")  # Python keeps the dot of a Turkish capital
    return _composed(rewritten(False, accents, text))


def role_of(character: str) -> Role:
    """The part that a normalised character plays in a token."""
    category, name = unicodedata.category(character), unicodedata.name(character, "")
    if category in ("Cf", "So", "Sk", "Me"):
        for start, role in ROLES_BY_NAME.items():
            if name.startswith(start):
                return role
    if category[0] == "M":
        return Role.MARK
    if character.isalnum() or character == "_":
        unspaced = category != "Nd" and (name.startswith(UNSPACED) or not name)
        return Role.UNSPACED if unspaced else Role.LETTER
    if category == "Cn" and ord(character) in IDEOGRAPHS:
        return Role.UNSPACED
    symbol = category in ("So", "Sm") and not character.isascii()
    return Role.EMOJI if symbol or ord(character) in PICTOGRAPHS else Role.GAP


def count_unspaced(text: str) -> int:
    """How many of its letters and marks are of scripts that put nothing between words."""
    return sum(map(_is_unspaced, _composed(text)))


def traits_of(character: str) -> tuple[Role, int, bool, bool]:
    """Its role and combining class, and whether it may merge with what follows and precedes it."""
    role, order = role_of(character), unicodedata.combining(character)
    if character < FIRST_MARK or unicodedata.category(character)[0] not in "LM":
        return role, order, True, False  # which spares most texts the search for pairs
    firsts, seconds = _composing_pairs()
    name = unicodedata.name(character, "")  # Hangul composes by rule, not by a list
    leads = character in firsts or not unicodedata.is_normalized("NFD", character)
    follows = character in seconds or name.startswith(("HANGUL JUNGSEONG", "HANGUL JONGSEONG"))
    return role, order, leads or name.startswith("HANGUL CHOSEONG"), follows


@cache
def _composing_pairs() -> tuple[set[str], set[str]]:
    """The first characters of the pairs that NFC makes into one, and the second."""
    firsts, seconds = set(), set()
    for character in filter(unicodedata.decomposition, map(chr, range(IDEOGRAPHS.start))):
        parts = unicodedata.decomposition(character).split()
        if len(parts) == 2 and parts[0][0] != "<" and unicodedata.is_normalized("NFC", character):
            firsts.add(chr(int(parts[0], 16)))
            seconds.add(chr(int(parts[1], 16)))
    return firsts, seconds


@cache
def _is_unspaced(character: str) -> bool:
    role, name = role_of(character), unicodedata.name(character, "")
    return role is Role.UNSPACED or (role is Role.MARK and name.startswith(UNSPACED))


@cache
def _is_invisible(character: str) -> bool:
    if unicodedata.category(character) == "Cf":
        return role_of(character) is Role.GAP  # the others hold emoji together
    name = unicodedata.name(character, "")
    return any(part in name for part in DRAWING)


def _composed(text: str) -> str:
    return unicodedata.normalize("NFKC", LONG_RUN.sub(_marks_in_order, text))


def _marks_in_order(run: re.Match[str]) -> str:
    parts = "".join(unicodedata.normalize("NFKD", character) for character in run[0])
    groups = groupby(parts, lambda part: unicodedata.combining(part) > 0)
    return "".join("".join(sorted(group, key=unicodedata.combining)) for _, group in groups)
