"""The Unicode token rules, stated plainly and with none of the package's code."""

import re
import unicodedata

UNSPACED = re.compile(
    "CJK|IDEOGRAPHIC|HIRAGANA|KATAKANA|HENTAIGANA|BOPOMOFO|YI |THAI|LAO|KHMER|MYANMAR|(NEW )?TAI |"
    "JAVANESE|BALINESE|$"
)
EMOJI_PARTS = {
    "j": "\u200d",
    "k": "\u20e3",
    "f": "".join(map(chr, range(0x1F1E6, 0x1F200))),
    "s": "".join(map(chr, range(0x1F3FB, 0x1F400))),
    "t": "".join(map(chr, range(0xE0020, 0xE0080))),
}


def kind_of(character):
    """(l)etter, (u)nspaced letter, (m)ark, (e)moji, or a space; or a part of an emoji: (j)oiner,
    (k)eycap, half a (f)lag, (s)kin tone or (t)ag."""
    category, code = unicodedata.category(character), ord(character)
    for kind, members in EMOJI_PARTS.items():
        if character in members:
            return kind
    if category in ("Mn", "Mc", "Me"):
        return "m"
    if character.isalnum() or character == "_":
        return "u" if category != "Nd" and UNSPACED.match(unicodedata.name(character, "")) else "l"
    if category == "Cn" and code >> 16 in (2, 3):
        return "u"
    return "e" if (category in ("So", "Sm") and code > 127) or 0x1F000 <= code < 0x1FB00 else " "


def is_invisible(character):
    if unicodedata.category(character) == "Cf":
        return kind_of(character) not in "jt"
    return bool(re.search("VARIATION SELECTOR|GRAPHEME JOINER|TATWEEL", name_of(character)))


def name_of(character):
    return unicodedata.name(character, "")


def normalise(text, lowercase=True, strip_accents=None):
    text = "".join(c for c in unicodedata.normalize("NFKC", text) if not is_invisible(c))
    if lowercase:
        text = text.lower().replace("i\u0307", "i")
    if strip_accents:
        kept = str.isascii if strip_accents == "ascii" else lambda c: not unicodedata.combining(c)
        text = "".join(filter(kept, unicodedata.normalize("NFKD", text)))
    return unicodedata.normalize("NFKC", text)


def characters(text, **options):
    """The text that runs of characters are taken from."""
    return "".join(c for c in normalise(text, **options) if kind_of(c) not in "jt")


def words(text, **options):
    text = normalise(text, **options)
    tokens, last = (
        [],
        " ",
    )  # the kind of the token that may go on; "j" and "f" await an emoji's rest
    for place, character in enumerate(text):
        kind = kind_of(character)
        if kind == "k":
            if place and text[place - 1] in "0123456789#*":
                if last == "l":
                    tokens[-1] = tokens[-1][:-1]
                tokens.append(text[place - 1] + character)
                last = "e"
        elif kind == "j" or (kind == "t" and last != "e"):
            last = "j" if last == "e" else last
        elif kind == "m":
            if last != " ":
                tokens[-1] += character
                last = last if last in "lu" else "e"
        elif last + kind in ("ll", "je", "ff", "es", "et"):
            tokens[-1] += "\u200d" * (last == "j") + character
            last = "l" if last == "l" else "e"
        else:
            tokens.append(character.strip() if kind != " " else "")
            last = "e" if kind == "s" else kind
    return [token for token in tokens if token]
