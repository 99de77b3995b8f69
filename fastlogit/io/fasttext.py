"""fastText's lines, in which each word that starts with __label__ is a label of the rest."""

import re
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from fastlogit.io.inputs import LABEL_PREFIX, Input
from fastlogit.io.records import LineRecords
from fastlogit.io.streams import line_blocks
from fastlogit.kernels.io import labelled

_LABEL = re.compile(rf"(?<!\S){LABEL_PREFIX}\S*\s*")
_JOINT = re.compile(r'[,;:|"](?!_)')  # an underscore stands for a space within a label
MANY_ENDINGS = 20  # more than this, mostly met once, are first words rather than subclasses


class Lines(NamedTuple):
    """A text and a tuple of labels for each line, blank ones included."""

    numbers: Sequence[int]
    texts: list[str]
    labels: list[tuple[str, ...]]
    records: LineRecords | None  # if the source is to keep them


def read_lines(source: Input, block_size: int = 1 << 22) -> Iterator[Lines]:
    # Scraped text holds stray CRs, so they end lines only in a file without LF.
    line, at_cr = 1, b"\r" in source.head[:-1] and b"\n" not in source.head
    for block in line_blocks(source.stream, block_size, at_cr):
        records = LineRecords(bytes(block), line, at_cr) if source.keep else None
        try:
            heads, texts, mixed = _split(block, at_cr)
            numbers: Sequence[int] = range(line, line + len(texts))
            line += len(texts)
        except UnicodeDecodeError:
            records = _in_utf8(source, LineRecords(bytes(block), line, at_cr))
            heads, texts, mixed = _split(memoryview(b"\n".join([*records.raw, b""])), at_cr)
            numbers, line = records.lines, line + len(records.every_line)
        # The kernel knows only ASCII's blanks, so a no-break space leaves words among the labels.
        if wordy := {head for head in set(heads) if _LABEL.sub("", head)}:
            mixed += [row for row, head in enumerate(heads) if head in wordy]
        for row in set(mixed):
            whole = heads[row] + texts[row]
            heads[row], texts[row] = " ".join(_LABEL.findall(whole)), _LABEL.sub("", whole)
        names = {head: _labels(head) for head in set(heads)}
        yield Lines(numbers, texts, list(map(names.__getitem__, heads)), records)


def _split(block: memoryview, at_cr: bool) -> tuple[list[str], list[str], list[int]]:
    found: tuple[list[str], list[str], list[int]] = [], [], []
    labelled.split_lines(block, at_cr, *found)
    return found


def _in_utf8(source: Input, records: LineRecords) -> LineRecords:
    """The same, less the lines that are not."""
    bad = set()
    for number, line in enumerate(records.every_line, records.first_line):
        try:
            line.decode()
        except UnicodeDecodeError:
            source.reject(source.not_utf8(number))
            bad.add(number)
    records.is_row = lambda number, _: number not in bad
    return records


def _labels(head: str) -> tuple[str, ...]:
    names = (name.strip().rstrip(",;") for name in head.split(LABEL_PREFIX))
    return tuple(dict.fromkeys(filter(None, names)))


def glued_label(labels: list[tuple[str, ...]], known: Container[str]) -> tuple[int, str] | None:
    """The first row and label, such as sport,goal, that seems to have run into its text."""
    names = set(chain.from_iterable(set(labels)))
    families: dict[tuple[str, str], list[str]] = {}
    for name in names:
        if name not in known and (joint := _JOINT.search(name, 1)):
            families.setdefault((name[: joint.start()], joint[0]), []).append(name)
    if not families:
        return None
    counts, glued = Counter(chain.from_iterable(labels)), set[str]()
    for (stem, joint_mark), family in families.items():
        if joint_mark in ",;":
            suspect = len(family) > 1 or stem in names or stem in known
        else:  # these also join the levels of a hierarchy
            lone = sum(counts[name] == 1 for name in family)
            suspect = len(family) > MANY_ENDINGS and 2 * lone > len(family)
        glued.update(family if suspect else ())
    found = ((row, name) for row, own in enumerate(labels) for name in own if name in glued)
    return next(found, None)
