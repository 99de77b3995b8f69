"""CSV and Parquet name their columns first, but JSON's keys and later files' columns come late."""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator

from fastlogit.io.output.rows import Part
from fastlogit.io.records import Column, Records
from fastlogit.io.streams import naming_file


def settled(
    parts: Iterable[Part], see: Callable[[dict[str, Column]], None] | None = None
) -> Iterator[Part]:
    """The parts, each with every column, once all have been shown to `see`. They wait on disk."""
    names: dict[str, None] = {}
    folder, count, styles = tempfile.gettempdir(), 0, set()
    with tempfile.TemporaryFile() as waiting:
        for part in parts:
            records, style = Records(part.carried()), part.records.style
            if see:
                see(records.columns)
            elif style and style.format == "csv":
                records.style, records.header = style, part.records.header
                records.raw = part.taken(part.records.raw)
            names |= dict.fromkeys(records.columns)
            styles.add(records.style)
            with naming_file(folder):
                pickle.dump(Part(records, range(len(part.rows)), part.added), waiting)
                waiting.flush()
            count += 1
        waiting.seek(0)
        for _ in range(count):
            part = pickle.load(waiting)
            blank = [None] * len(part.rows)
            part.records.columns = {name: part.records.columns.get(name, blank) for name in names}
            if len(styles) > 1:
                part.records.style = None
            yield part
