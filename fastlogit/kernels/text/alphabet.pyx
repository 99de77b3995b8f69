# build: once
"""From the UTF-8 of one text to its spelling: rewritten, and with its tokens set apart.

What becomes of each character is asked of Python when it is first seen, so the rules of Unicode are
the running interpreter's. A text in which that depends on a character's neighbours is first
rewritten whole, by Python.

In a spelling, 0 separates WORDS. Whitespace follows an ESCAPE for CHARACTERS, and is a space for
CHARACTERS_IN_WORDS.
"""

from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from fastlogit.kernels.text.buffer cimport reserve
from fastlogit.kernels.text.fingerprint cimport SLACK, word_at

from unicodedata import normalize

cdef enum:
    PAGE = 32  # characters that an alphabet learns at once,
    SCATTERED = 0x3400  # until the ideographs, of which a text's neighbours are seldom needed
    INLINE = 7  # the longest spelling that fits an entry
    RUN = 32  # ASCII bytes that are spelt at once
    CODE_POINTS = 0x110000
    NEEDS_CONTEXT = -2  # in place of a length
    # An entry's top byte is the length of its spelling plus 1, or one of these.
    LONG = 0xfd
    SEVERAL = 0xfe  # under the Unicode rules: it holds up to MOST_PARTS 16-bit characters
    CONTEXTUAL = 0xff
    MOST_PARTS = 3
    # Under the Unicode rules a spelling takes 4 bytes at most, and the traits follow it.
    ORDER_BIT = 32
    ROLE_BIT = 40
    LEADS_BIT = 48
    FOLLOWS_BIT = 49
    GROWTH = 8 * MOST_PARTS  # the most bytes that one of a source becomes, unless it is LONG


cdef class Alphabet:
    """scikit-learn's rules: a word is a run of what `rewrite` makes letters, digits or `_`.

    `lone_letters` is whether one character makes a word.
    """

    def __cinit__(self, TokenKind kind, bint lowercase, rewrite, bint lone_letters, *_):
        self.kind, self.lowercase, self.lone_letters = kind, lowercase, lone_letters
        self.rewrite, self.rewrite_whole = rewrite, str.lower
        self.entries = <uint64_t*> calloc(CODE_POINTS, sizeof(uint64_t))
        if not self.entries:
            raise MemoryError()

    def __dealloc__(self):
        free(self.entries)

    cdef Py_ssize_t spell(
        self, const unsigned char* source, Py_ssize_t n, Buffer* text
    ) except -1 nogil:
        """Spell `source` into `text`, with room for SLACK more, and return the length."""
        cdef Py_ssize_t length = self._spell(source, n, text, False)
        if length == NEEDS_CONTEXT:
            with gil:
                length = self._spell_whole(source, n, text)
        reserve(text, length + SLACK)
        return length

    cdef Py_ssize_t _spell_whole(
        self, const unsigned char* source, Py_ssize_t n, Buffer* text
    ) except -1:
        """Apart from `spell`, where a Python variable would make every call wait for the GIL."""
        whole = self.rewrite_whole(source[:n].decode("utf-8", "surrogatepass"))
        cdef bytes utf8 = whole.encode("utf-8", "surrogatepass")
        return self._spell(utf8, len(utf8), text, True)

    cdef bint stands_alone(self, const unsigned char* character) except -1 nogil:
        """Whether it is a token even without `lone_letters`."""
        return False

    cdef Py_ssize_t _spell(
        self, const unsigned char* source, Py_ssize_t n, Buffer* text, bint rewritten
    ) except -1 nogil:
        cdef bint words = self.kind == WORDS
        cdef Py_ssize_t read = 0, at = 0, stop, length
        cdef uint64_t entry
        cdef uint32_t code
        cdef unsigned char* out
        while read < n:
            out = room(text, at + n - read)
            length = spell_ascii(source + read, n - read, out + at, self.lowercase) if words else 0
            read, at = read + length, at + length
            stop = min(read + RUN, n)
            while read < stop:
                read += decode(source + read, &code)
                entry = entry_of(self, code)
                length = (entry >> 56) - 1
                if length > INLINE:
                    if entry >> 56 == CONTEXTUAL:
                        return NEEDS_CONTEXT
                    with gil:
                        at = self._spell_long(code, text, at)
                    break
                memcpy(out + at, &entry, 8)
                at += length
        return at

    cdef Py_ssize_t _spell_long(self, uint32_t code, Buffer* text, Py_ssize_t at) except -1:
        cdef bytes spelling = self._spelling(code)
        reserve(text, at + len(spelling))
        memcpy(text.data + at, <const char*> spelling, len(spelling))
        return at + len(spelling)

    cdef bytes _spelling(self, uint32_t code):
        return b"".join([
            spelt(part, self.kind) if self.kind != WORDS or part.isalnum() or part == "_" else b"\0"
            for part in self.rewrite(chr(code))
        ])

    cdef uint64_t _entry(self, uint32_t code) except 0:
        if self.lowercase and code == 0x3a3:  # sigma, whose lower case depends on its neighbours
            return <uint64_t> CONTEXTUAL << 56
        spelling = self._spelling(code)
        return inline_entry(spelling) if len(spelling) <= INLINE else <uint64_t> LONG << 56

    cdef int _learn(self, uint32_t code) except -1:
        cdef uint32_t count = PAGE if code < SCATTERED else 1
        for code in range(code - code % count, code - code % count + count):
            self.entries[code] = self._entry(code)  # one store, which other threads see whole
        return 0


cdef class UnicodeAlphabet(Alphabet):
    """The Unicode rules, where `rewrite` normalises and `traits` gives each character's Role."""

    cdef object traits

    def __cinit__(self, kind, lowercase, rewrite, lone_letters, traits):
        self.rewrite_whole, self.traits = rewrite, traits

    cdef bint stands_alone(self, const unsigned char* character) except -1 nogil:
        cdef uint32_t code
        decode(character, &code)
        return <unsigned char> (entry_of(self, code) >> ROLE_BIT) != LETTER

    cdef Py_ssize_t _spell(
        self, const unsigned char* source, Py_ssize_t n, Buffer* text, bint rewritten
    ) except -1 nogil:
        cdef bint words = self.kind == WORDS
        cdef Py_ssize_t read = 0, at = 0, stop, length
        cdef uint64_t entry, parts = 0
        cdef uint32_t code
        cdef unsigned char* out
        # The Role of the token so far, or of the part that left an emoji open.
        cdef unsigned int role, state = GAP if words else LETTER
        # As in Unicode's quick check, characters normalise one by one if their marks are in order
        # and none merges with the one before.
        cdef unsigned int order, last_order = 0, leads = False, tangled = False
        while read < n:
            out = room(text, at + n - read)
            if words and source[read] < 0x80:
                out[at] = 0
                at += state > LETTER
                state = state if state == LETTER else GAP
                length = spell_ascii(source + read, n - read, out + at, self.lowercase)
                read, at = read + length, at + length
                if length:
                    state, last_order, leads = LETTER if out[at - 1] else GAP, 0, True
            stop = min(read + RUN, n)
            while not words and read < stop and source[read] < 0x80:
                entry = entry_of(self, source[read])
                memcpy(out + at, &entry, 4)
                read, at, last_order, leads = read + 1, at + (entry >> 56) - 1, 0, True
            while read < stop or parts:
                if parts:
                    code, parts = parts & 0xffff, parts >> 16
                else:
                    read += decode(source + read, &code)
                entry = entry_of(self, code)
                length = (entry >> 56) - 1
                role, order = (entry >> ROLE_BIT) & 0xff, (entry >> ORDER_BIT) & 0xff
                if <size_t> (length - 1) >= 4:
                    if entry >> 56 == SEVERAL:
                        parts = entry << 8 >> 8
                    tangled |= entry >> 56 == CONTEXTUAL
                    continue
                tangled |= ((order != 0) & (order < last_order)) | (leads & (entry >> FOLLOWS_BIT))
                leads = (leads if order else entry >> LEADS_BIT) & 1
                last_order = order
                out[at] = 0
                if role <= MARK and role != EMOJI:  # without branches, since marks come at random
                    at += (role == UNSPACED) | ((role == LETTER) & (state > LETTER))
                    length *= (role != MARK) | (state != GAP)
                    state = min(state, <unsigned int> EMOJI) if role == MARK else role
                elif not words:
                    continue
                elif role == KEYCAP:
                    tangled = True  # so that nothing invisible lies between it and its key
                    if read < 4 or not is_key(source[read - 4]) or not rewritten:
                        continue
                    out[at - 1], out[at] = 0, source[read - 4]
                    at, state = at + 1, EMOJI
                elif role == JOINER or (role == TAG and state != EMOJI):
                    state = JOINER if state == EMOJI else state
                    continue
                elif role == EMOJI and state == JOINER:
                    memcpy(out + at, b"\xe2\x80\x8d", 3)
                    at, state = at + 3, EMOJI
                elif role == FLAG:  # two of these make one
                    at += state != FLAG
                    state = EMOJI if state == FLAG else FLAG
                else:
                    at += role == EMOJI or state != EMOJI
                    state = EMOJI
                memcpy(out + at, &entry, 4)
                at += length
            if tangled and not rewritten:
                return NEEDS_CONTEXT
        return at

    cdef uint64_t _entry(self, uint32_t code) except 0:
        parts = self.rewrite(chr(code))
        if not parts:
            return inline_entry(b"")
        if self.lowercase and "\u03a3" in normalize("NFKC", chr(code)):
            return <uint64_t> CONTEXTUAL << 56
        if len(parts) > 1:
            if len(parts) > MOST_PARTS or max(parts) > "\uffff":
                return <uint64_t> CONTEXTUAL << 56
            return int.from_bytes(parts.encode("utf-16-le"), "little") | <uint64_t> SEVERAL << 56
        role, order, leads, follows = self.traits(parts)
        if self.kind != WORDS and role not in (JOINER, TAG):  # which only emoji tokens need
            role = LETTER
        entry = inline_entry(b"\0" if role == GAP else spelt(parts, self.kind))
        traits = order << ORDER_BIT | role << ROLE_BIT | leads << LEADS_BIT | follows << FOLLOWS_BIT
        return entry | traits


cdef bytes spelt(str character, TokenKind kind):
    utf8 = character.encode("utf-8", "surrogatepass")
    if kind == WORDS or not character.isspace():
        return utf8
    return b"\xff" + utf8 if kind == CHARACTERS else b" "


cdef uint64_t inline_entry(bytes spelling) except 0:
    return int.from_bytes(spelling, "little") | <uint64_t> (len(spelling) + 1) << 56


cdef inline uint64_t entry_of(Alphabet alphabet, uint32_t code) except? 0 nogil:
    if not alphabet.entries[code]:
        with gil:
            alphabet._learn(code)
    return alphabet.entries[code]


cdef inline unsigned char* room(Buffer* text, Py_ssize_t size) except NULL nogil:
    """For `size` bytes, and for one run of the source at its longest."""
    reserve(text, size + RUN * GROWTH + SLACK)
    return <unsigned char*> text.data


cdef inline bint is_key(unsigned char c) noexcept nogil:
    return c'0' <= c <= c'9' or c == c'#' or c == c'*'


cdef inline Py_ssize_t decode(const unsigned char* source, uint32_t* code) noexcept nogil:
    """Read a character, and return its length."""
    cdef uint32_t lead = source[0]
    if lead < 0x80:
        code[0] = lead
        return 1
    if lead < 0xe0:
        code[0] = (lead & 0x1f) << 6 | source[1] & 0x3f
        return 2
    code[0] = (lead & 0xf) << 12 | (source[1] & 0x3f) << 6 | source[2] & 0x3f
    if lead < 0xf0:
        return 3
    code[0] = code[0] << 6 | source[3] & 0x3f
    return 4


cdef inline Py_ssize_t spell_ascii(
    const unsigned char* source, Py_ssize_t n, unsigned char* out, bint lowercase
) noexcept nogil:
    """Spell WORDS without the table for as long as the runs are ASCII; return how many bytes."""
    cdef unsigned char last[RUN]
    cdef Py_ssize_t done = 0
    while done + RUN <= n:
        if not spell_run(source + done, out + done, 0x20 * lowercase):
            return done
        done += RUN
    if n >= RUN and spell_run(source + n - RUN, out + n - RUN, 0x20 * lowercase):
        return n
    memset(last, 0, RUN)
    memcpy(last, source + done, n - done)
    return n if spell_run(last, out + done, 0x20 * lowercase) else done


cdef inline bint spell_run(
    const unsigned char* source, unsigned char* out, unsigned char lower
) noexcept nogil:
    """Spell RUN bytes, unless one is not ASCII."""
    cdef unsigned char run[RUN]
    cdef unsigned char c, letter, other
    cdef uint64_t seen = 0
    cdef int k
    for k in range(RUN // 8):
        seen |= word_at(source + 8 * k)
    if seen & 0x8080808080808080ULL:
        return False
    for k in range(RUN):
        c = source[k]
        letter = -(<unsigned char> ((c | 0x20) - c'a') < 26)
        other = -(<unsigned char> (c - c'0') < 10) | -(c == c'_')
        run[k] = (c | lower) & letter | c & other
    memcpy(out, run, RUN)
    return True
