"""The user's texts, in any form, as a list of strings or in Arrow's buffers."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice
from operator import length_hint
from typing import Any, NamedTuple

import numpy as np

from fastlogit.kernels.text import counting
from fastlogit.problem.frames import is_dask
from fastlogit.problem.series import as_list
from fastlogit.runtime.types import Indices
from fastlogit.text.arrow import ArrowTexts, arrow_texts

TEXT_OVERHEAD = 40  # what a text costs beyond its characters, in characters
BATCH_SIZE = 8_000_000  # characters
Reader = Callable[[Any, int], Any]  # from a cell and its row, to what the analyser takes


class Documents(NamedTuple):
    texts: list[Any] | ArrowTexts  # strings, unless a Reader let others through
    sizes: Indices  # the running total of the texts' sizes, from 0


def as_documents(texts: Any, first_row: int = 0, read: Reader | None = None) -> Documents:
    if read is None and type(texts) is not list and (held := arrow_texts(texts)) is not None:
        overheads = TEXT_OVERHEAD * np.arange(len(held) + 1)
        return Documents(held, held.offsets - held.offsets[0] + overheads)
    cells = texts if type(texts) is list else _as_list(texts)
    if read is not None:
        cells = [read(cell, row) for row, cell in enumerate(cells, first_row)]
        return Documents(cells, np.cumsum([0, *(length_hint(c) + TEXT_OVERHEAD for c in cells)]))
    sizes = counting.running_lengths(cells, TEXT_OVERHEAD)
    if sizes is None:
        return as_documents([as_text(cell, row) for row, cell in enumerate(cells, first_row)])
    return Documents(cells, sizes)


def in_batches(texts: Any, read: Reader | None = None) -> Iterator[Documents]:
    """The texts, about BATCH_SIZE at a time. An iterator is read no further ahead than that."""
    _check_collection(texts)
    cells = texts if isinstance(texts, Iterator) else iter(_cells(texts))
    row, count = 0, 16
    while batch := list(islice(cells, count)):
        documents = as_documents(batch, row, read)
        yield documents
        row += count
        count = min(int(count * BATCH_SIZE / documents.sizes[-1]) + 1, 32 * count)


def _check_collection(texts: Any) -> None:
    if isinstance(texts, str | bytes):
        raise ValueError("Expected several texts, but got one string. Put it in a list.")
    if isinstance(texts, Mapping) or not np.iterable(texts):
        raise ValueError(f"Expected a list or a column of texts, not a {type(texts).__name__}.")
    shape = getattr(texts, "shape", ())
    if len(shape) > 1:  # iterating over a frame would give its columns
        raise ValueError(f"Expected one column of texts, not a table of shape {shape}. Select it.")


def _as_list(texts: Any) -> list[Any]:
    _check_collection(texts)
    return list(_cells(texts)) if is_dask(texts) else as_list(texts)


def _cells(texts: Any) -> Iterable[Any]:
    if not is_dask(texts):
        return as_list(texts)
    from fastlogit.problem.partitions import Partitions, computed

    return chain.from_iterable(as_list(block) for (block,) in computed([Partitions(texts)]))


def as_text(cell: Any, row: int) -> str:
    if isinstance(cell, bytes):
        try:
            return cell.decode()
        except UnicodeDecodeError as error:
            raise ValueError(f"The text in row {row} is not UTF-8: {error}.") from None
    if not isinstance(cell, str):
        raise ValueError(
            f"Row {row} holds {repr(cell)[:40]}, not a text. If it is a missing value, drop the "
            "row or fill it with ''."
        )
    return cell
