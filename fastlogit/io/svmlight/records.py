"""Blocks of svmlight rows to predict on, each with its lines, and without those that are bad."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastlogit.io.inputs import SVMLIGHT_SIZES, Input
from fastlogit.io.records import LineRecords, by_halves
from fastlogit.io.streams import line_blocks
from fastlogit.io.svmlight.functions import BLOCK_BYTES
from fastlogit.io.svmlight.reader import Reader
from fastlogit.runtime.team import Team


def chunks_with_records(
    source: Input, n_features: int | None, n_jobs: int | None
) -> Iterator[tuple[Any, Any, LineRecords]]:
    """X, y and the records of each block. Columns beyond `n_features` are dropped."""

    def parsed(block: bytes, before: int) -> tuple[Any, Any, LineRecords, int]:
        reader = Reader(source.name, n_features, True, True, None)
        reader.n_lines = before
        with Team(n_jobs) as team:
            reader.add(memoryview(block), team)
        (X, y), records = reader.take(), LineRecords(block, before + 1, True, _is_row)
        check_finite(X, lambda row: f"line {records.lines[row]} of {source.name}")
        return X, y, records, reader.n_lines

    def blanked(lines: list[bytes], before: int) -> bytes:
        def attempt(rows: range) -> object:
            return parsed(b"\n".join([*lines[rows.start : rows.stop], b""]), before + rows.start)

        for rows, outcome in by_halves(attempt, range(len(lines))):
            if isinstance(outcome, ValueError):
                source.reject(outcome)
                lines[rows.start] = b""
        return b"\n".join([*lines, b""])

    before = 0
    for block in map(bytes, line_blocks(source.stream, BLOCK_BYTES)):
        try:
            X, y, records, before = parsed(block, before)
        except ValueError:
            if not source.skipped:
                raise
            X, y, records, before = parsed(blanked(block.splitlines(), before), before)
        if X.shape[0]:
            yield X, y, records


def check_finite(X: Any, place: Any) -> None:
    """A model would name the row by its place within the batch."""
    if not (finite := np.isfinite(X.data)).all():
        k = finite.argmin()
        where = place(X.indptr.searchsorted(k, "right") - 1)
        raise ValueError(f"Values must be finite, but there is {X.data[k]} in {where}.")


def _is_row(number: int, line: bytes) -> bool:
    sizes = number == 1 and SVMLIGHT_SIZES.match(line + b"\n")
    return not sizes and line.removeprefix(BOM_UTF8).lstrip(b" \t")[:1] not in (b"", b"#")
