"""Rows as JSON Lines. Records of JSON are copied as bytes, and keys are added at their end."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from fastlogit.exceptions import warn
from fastlogit.io.output.rows import Part, free_titles
from fastlogit.io.records import Column
from fastlogit.io.spelling import as_json, as_utf8, as_values
from fastlogit.io.tables.json_records import JsonRecords
from fastlogit.kernels.io.cells import joined, printed
from fastlogit.kernels.io.objects import opened

_BREAK = re.compile(rb"\n\s*")


def as_json_lines(parts: Iterable[Part]) -> Iterator[bytes]:
    titles: list[str] = []
    latest = None
    for part in parts:
        titles, records = titles or free_titles(part.added, part.records.names), part.records
        if isinstance(records, JsonRecords):
            if records is not latest:  # a batch may come in several parts
                latest, (heads, own_keys) = records, _heads_and_keys(records, titles)
            pieces: list[Any] = [part.taken(heads)]
            keys = [key if isinstance(key, bytes) else part.taken(key) for key in own_keys]
            columns = []
        else:
            carried = part.carried()
            pieces, keys = [b"{"], [*_keys([*carried, *free_titles(titles, carried)], first=True)]
            columns = [[as_utf8(as_json(v)) for v in as_values(own)] for own in carried.values()]
        columns += map(_cells, part.added.values())
        pieces += [piece for pair in zip(keys, columns, strict=True) for piece in pair]
        yield joined([*pieces, b"}\n"], len(part.rows))


def _heads_and_keys(records: JsonRecords, titles: list[str]) -> tuple[list[bytes], list[Any]]:
    """Each record without its last brace; and each key to add, for all of them or for each."""
    heads, doubtful = opened(records.block, set(map(as_utf8, titles)))
    if not doubtful:
        return heads, _keys(titles)
    keys = [[key] * len(heads) for key in _keys(titles)]
    for row in doubtful:
        heads[row] = _BREAK.sub(b" ", heads[row])
        own = json.loads(heads[row] + b"}", parse_int=str)
        if own and own.keys().isdisjoint(titles):
            continue
        free = free_titles(titles, own)
        for usual, title, column, key in zip(titles, free, keys, _keys(free, not own), strict=True):
            column[row] = key
            if title != usual:
                warn(f"Some later records have a key {usual!r}, so theirs is added as {title!r}.")
    return heads, keys


def _cells(column: Column) -> list[bytes]:
    if not isinstance(column, list):
        return printed(column, b"null")
    cells = {label: as_utf8(as_json(label)) for label in set(column)}
    return list(map(cells.__getitem__, column))


def _keys(titles: list[str], first: bool = False) -> list[bytes]:
    """With `first`, they open an object."""
    keys = [as_utf8(f", {as_json(title)}: ") for title in titles]
    return [keys[0].removeprefix(b", "), *keys[1:]] if first else keys
