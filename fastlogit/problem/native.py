"""Lists and strings worked on as Arrow and Polars store them, with no object for each cell."""

import pickle
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.problem.frames import as_array
from fastlogit.problem.series import is_arrow
from fastlogit.runtime.types import Floats, Indices


def flattened(column: Any) -> tuple[NDArray[Any], Indices]:
    """The numbers of a column of lists end to end, and each list's length, with 0 for a null."""
    if isinstance(column, np.ndarray):
        return column.reshape(-1), np.full(len(column), column.shape[1])
    if is_arrow(column):
        pc = import_module("pyarrow.compute")
        numbers, lengths = pc.list_flatten(column), pc.list_value_length(column)
    else:
        column = column.arr.to_list() if hasattr(column.dtype, "size") else column
        lengths = column.list.len()
        filled = column.filter(lengths > 0)
        numbers = filled.explode() if len(filled) else []
    return as_array(numbers), np.nan_to_num(as_array(lengths)).astype(np.int64)


def parse_floats(strings: Any, no_value: str) -> Floats | None:
    """Arrow's or Polars' strings as numbers, if each is one or matches the pattern `no_value`."""
    if not is_arrow(strings):
        numbers = strings.cast(float, strict=False)
        others = strings.filter(numbers.is_null())
        return numbers.to_numpy() if others.str.contains(no_value).all() else None
    pc = import_module("pyarrow.compute")
    with suppress(ValueError):
        return as_array(strings.cast("float64"))
    with suppress(ValueError):
        blanked = pc.replace_substring_regex(pc.ascii_trim_whitespace(strings), no_value, "nan")
        return as_array(blanked.cast("float64"))
    return None


def matches(strings: Any, pattern: str) -> NDArray[np.bool_]:
    """Which of Arrow's or Polars' strings hold a pattern. A null does not."""
    if is_arrow(strings):
        found = import_module("pyarrow.compute").match_substring_regex(strings, pattern)
    else:
        found = strings.str.contains(pattern)
    return as_array(found).astype(bool)


def copied(column: Any) -> Any:
    """An array, or a column of Arrow or Polars, with memory of its own and none of its parent's."""
    if is_arrow(column):
        chunks = getattr(column, "chunks", [column])
        return sys.modules["pyarrow"].concat_arrays(chunks) if chunks else column
    if isinstance(column, np.ndarray) and column.dtype.kind != "O":
        return column.copy()
    if isinstance(column, np.ndarray) and {list, np.ndarray}.isdisjoint(map(type, column.tolist())):
        return column.copy()  # its cells cannot be changed
    return pickle.loads(pickle.dumps(column, protocol=5))


def size_of(column: Any) -> int:
    """About how many bytes an array, or a column of Arrow or Polars, takes."""
    if not isinstance(column, np.ndarray) or column.dtype.kind != "O" or not len(column):
        return column.nbytes if hasattr(column, "nbytes") else column.estimated_size()
    sample = column[:: len(column) // 64 + 1]
    return column.nbytes + sum(map(_object_bytes, sample)) * len(column) // len(sample)


def _object_bytes(cell: Any) -> int:
    items = sum(map(sys.getsizeof, cell)) if isinstance(cell, list | tuple) else 0
    return max(sys.getsizeof(cell), getattr(cell, "nbytes", 0)) + items
