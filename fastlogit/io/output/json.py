"""Rows as JSON Lines. Records of JSON are copied as bytes, and keys are added at their end."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from fastlogit.exceptions import warn
from fastlogit.io.output.rows import Part, free_titles
from fastlogit.io.records import Column
from fastlogit.io.spelling import as_json, as_utf8, as_values
from fastlogit.kernels.io.cells import joined, printed


def as_json_lines(parts: Iterable[Part]) -> Iterator[bytes]:
    titles: list[str] = []
    for part in parts:
        titles = titles or free_titles(part.added, part.records.names)
        added = list(map(_cells, part.added.values()))
        if part.records.style and part.records.style.format == "jsonl":
            pieces = _extended(part, titles, added)
        else:
            carried = part.carried()
            own = [[as_utf8(as_json(v)) for v in as_values(cells)] for cells in carried.values()]
            keys = _keys([*carried, *free_titles(titles, carried)])
            pieces = _in_turn([b"{" + keys[0].removeprefix(b", "), *keys[1:]], [*own, *added])
        yield joined([*pieces, b"}\n"], len(part.rows))


def _extended(part: Part, titles: list[str], added: list[list[bytes]]) -> list[Any]:
    """The columns of `joined`: each record without its brace, and then the keys and the cells."""
    records = part.taken(part.records.raw)
    heads, n_rows = [record[:-1] for record in records], len(records)
    keys = [[key] * n_rows for key in _keys(titles)]
    spellings = {json.dumps(t, ensure_ascii=plain)[1:-1] for t in titles for plain in (False, True)}
    mentions = re.compile(b'"(?:%s)"\\s*:' % b"|".join(re.escape(as_utf8(s)) for s in spellings))
    for row, head in enumerate(heads):
        if not head[1:64].strip() and not head[1:].strip():  # no key, so no comma
            keys[0][row] = keys[0][row].removeprefix(b", ")
        elif mentions.search(head) and not (own := json.loads(records[row])).keys().isdisjoint(
            titles
        ):
            free = free_titles(titles, own)
            late = next(pair for pair in zip(titles, free, strict=True) if pair[0] != pair[1])
            warn(f"Some later records have a key {late[0]!r}, so theirs is added as {late[1]!r}.")
            for column, key in zip(keys, _keys(free), strict=True):
                column[row] = key
    return [heads, *_in_turn(keys, added)]


def _cells(column: Column) -> list[bytes]:
    if not isinstance(column, list):
        return printed(column, b"null")
    cells = {label: as_utf8(as_json(label)) for label in set(column)}
    return list(map(cells.__getitem__, column))


def _keys(titles: list[str]) -> list[bytes]:
    return [as_utf8(f", {as_json(title)}: ") for title in titles]


def _in_turn(keys: list[Any], columns: list[Any]) -> list[Any]:
    return [piece for pair in zip(keys, columns, strict=True) for piece in pair]
