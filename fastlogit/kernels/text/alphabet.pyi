from collections.abc import Callable
from enum import IntEnum

class TokenKind(IntEnum):
    WORDS = 0
    CHARACTERS = 1
    CHARACTERS_IN_WORDS = 2
    GIVEN_TERMS = 3

class Role(IntEnum):
    GAP = 0
    LETTER = 1
    UNSPACED = 2
    EMOJI = 3
    MARK = 4
    JOINER = 5
    FLAG = 6
    TONE = 7
    TAG = 8
    KEYCAP = 9

class Alphabet:
    def __init__(
        self, kind: TokenKind, lowercase: bool, rewrite: Callable[[str], str], lone_letters: bool
    ) -> None: ...

class UnicodeAlphabet(Alphabet):
    def __init__(
        self,
        kind: TokenKind,
        lowercase: bool,
        rewrite: Callable[[str], str],
        lone_letters: bool,
        traits: Callable[[str], tuple[Role, int, bool, bool]],
    ) -> None: ...
