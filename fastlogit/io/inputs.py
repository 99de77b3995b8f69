"""A data file, opened once, and its format, told from its name or its first bytes."""

import codecs
import io
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any

from fastlogit.io.dialect import Dialect
from fastlogit.io.records import Skipped
from fastlogit.io.streams import COMPRESSED_SUFFIXES, FilePath, input_name, open_input

TABLE_FORMATS = ("csv", "tsv", "jsonl", "parquet", "xlsx")
FORMATS = (*TABLE_FORMATS, "fasttext", "svmlight")
LABEL_PREFIX = "__label__"
HEAD_BYTES = 1 << 16
SCATTER_BYTES = 1 << 15  # a batch draws from a hundred places, and each read is still worth a seek
LINE_BYTES = 1 << 13  # few lines are longer, and reading this much more costs little
GOLDEN = (5**0.5 - 1) / 2  # the fractions of its multiples spread more evenly than any others
# The counts of rows, features and labels, which start the files of extreme classification.
SVMLIGHT_SIZES = re.compile(rb"\d+[ \t]+\d+[ \t]+\d+[ \t]*(?=[\r\n])")

_SUFFIXES = {f".{name}": name for name in FORMATS} | {
    ".tab": "tsv",
    ".json": "jsonl",
    ".ndjson": "jsonl",
    ".svm": "svmlight",
    ".libsvm": "svmlight",
}
_NUMBER = rb"[-+]?[\d.][\d.eE+-]*"
_SVMLIGHT = re.compile(rb"(?:%s(?:,%s)*)?(?:(?:^|\s+)(?:\d+|qid):\S*)*" % (_NUMBER, _NUMBER))
_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class LateKeys(Exception):
    """The first records of JSON do not show all its keys, and the caller can start again."""


@dataclass
class Input:
    """`stream` gives UTF-8 from the start. `format` is None for text of no certain format."""

    name: str
    format: str | None
    stream: io.BufferedReader
    head: bytes
    plain_path: str | None  # of a folder, or a regular file that holds the very bytes of `stream`
    encoding: str | None = None
    keep: bool = False  # whether whole records are wanted, beside the columns that are read
    skipped: Skipped | None = None  # if bad records are to be passed over

    def reject(self, fault: ValueError) -> None:
        """Of a bad record. If this returns, the reader goes on without it."""
        if self.skipped is None:
            raise fault from None
        self.skipped.add(fault)

    def not_utf8(self, line: int) -> ValueError:
        return ValueError(
            f"Line {line} of {self.name} is not UTF-8. Give its `encoding`, such as cp1252."
        )

    def decode(self, block: bytes, lines_before: int) -> str:
        try:
            return block.decode()
        except UnicodeDecodeError as error:
            raise self.not_utf8(lines_before + block.count(b"\n", 0, error.start) + 1) from None


@contextmanager
def open_data(path: FilePath, dialect: Dialect, hint: Dialect | None = None) -> Iterator[Input]:
    """A file, a folder of Parquet files, or "-". The `hint`'s encoding is for what is not UTF-8."""
    name = input_name(path)
    if path != "-" and os.path.isdir(path):
        yield Input(name, "parquet", io.BufferedReader(io.BytesIO()), b"", os.path.abspath(path))
        return
    with open_input(path) as stream:
        head, encoding = stream.read(HEAD_BYTES), dialect.encoding
        plain = path != "-" and os.path.isfile(path) and isinstance(stream.raw, io.FileIO)
        whole: Any = io.BufferedReader(_Joined(iter([head]), stream))
        remembered = hint.encoding if hint else None
        if head.startswith((b"PAR1", *_WORKBOOK_MARKS)):
            encoding = remembered = None
        elif head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            encoding = encoding or "utf-16"
        if encoding or remembered:
            blocks = _as_utf8(whole, name, encoding or remembered or "", unless_utf8=not encoding)
            head, plain, encoding = next(blocks, b""), False, encoding or remembered
            whole = io.BufferedReader(_Joined(chain([head], blocks)))
        head = head.removeprefix(codecs.BOM_UTF8)
        format = dialect.format or _format_of(name, head)
        yield Input(name, format, whole, head, os.path.abspath(path) if plain else None, encoding)


@contextmanager
def scattered_lines(path: str) -> Iterator[io.BufferedReader]:
    """A plain file's lines, in blocks from evenly all over it. The first block stays first."""

    def block(number: int) -> bytes:
        # A line belongs to the block in which it starts. Each call on the file hands the GIL to
        # the threads that learn, so one read takes the block and the likely rest of its last line.
        before = min(number, 1)
        file.seek(number * SCATTER_BYTES - before)
        text, last = file.read(SCATTER_BYTES + LINE_BYTES), SCATTER_BYTES + before - 1
        start = text.find(b"\n", 0, last) + 1 if number else 0
        if number and not start:
            return b""
        if end := text.find(b"\n", last) + 1:
            return text[start:end]
        lines = text[start:] + file.readline()
        return lines and lines.removesuffix(b"\n") + b"\n"

    with open(path, "rb") as file:
        count = os.path.getsize(path) // SCATTER_BYTES + 1
        step = next(k for k in range(round(count * GOLDEN), count + 1) if math.gcd(k, count) == 1)
        order = (k * step % count for k in range(count))
        yield io.BufferedReader(_Joined(filter(None, map(block, order))))


def format_by_name(name: str) -> str | None:
    stem, suffix = os.path.splitext(name.lower())
    return _SUFFIXES.get(os.path.splitext(stem)[1] if suffix in COMPRESSED_SUFFIXES else suffix)


def _format_of(name: str, head: bytes) -> str | None:
    if head.startswith(b"PAR1"):
        return "parquet"
    if head.startswith(_WORKBOOK_MARKS):
        return "xlsx"
    if named := format_by_name(name):
        return named
    if re.match(rb'\s*(\[\s*)?\{\s*"', head):
        return "jsonl"
    if re.search(rb"(?<!\S)" + LABEL_PREFIX.encode(), head):
        return "fasttext"
    lines = [line.partition(b"#")[0].strip()[:200] for line in head.splitlines()]
    lines = [line.rpartition(b" ")[0] if len(line) == 200 else line for line in lines if line]
    lines = lines[1:] if SVMLIGHT_SIZES.match(head) else lines
    if any(b":" in line for line in lines[:50]) and _SVMLIGHT.fullmatch(lines[0]):
        return "svmlight"
    return None


def _as_utf8(stream: Any, name: str, encoding: str, unless_utf8: bool) -> Iterator[bytes]:
    """With `unless_utf8`, the first block beyond ASCII decides, however late it comes."""
    blocks = iter(lambda: stream.read(HEAD_BYTES) + stream.readline(HEAD_BYTES), b"")
    for block in blocks if unless_utf8 else ():
        wide = b"\0" in block and "\n".encode(encoding) != b"\n"  # such as UTF-16 without its mark
        if block.isascii() and not wide:
            yield block
            continue
        blocks = chain([block], blocks)
        with suppress(UnicodeDecodeError):  # only a long block may end within a character
            codecs.utf_8_decode(block, "strict", len(block) < 2 * HEAD_BYTES)
            if not wide:
                yield from blocks
        break
    try:
        yield from map(str.encode, codecs.iterdecode(blocks, encoding))
    except UnicodeError as error:
        raise ValueError(f"{name} is not in {encoding} ({error}).") from None


class _Joined(io.RawIOBase):
    """Blocks that were taken from a stream, and then its `rest`: a pipe cannot go back."""

    def __init__(self, blocks: Iterator[bytes], rest: Any = None) -> None:
        self._held, self._blocks, self._rest = memoryview(b""), blocks, rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._held = self._held or memoryview(next(self._blocks, b""))
        if not self._held and self._rest:
            return self._rest.readinto(buffer)
        count = min(len(buffer), len(self._held))
        buffer[:count], self._held = self._held[:count], self._held[count:]
        return count
