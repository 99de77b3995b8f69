"""One column of any library, in NumPy's plain forms."""

import sys
from collections import defaultdict
from contextlib import suppress
from functools import cache
from importlib import import_module
from itertools import count
from numbers import Complex, Number
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fastlogit.runtime.types import Indices

# "coded" is codes and a dictionary, and "ordered" the same with an order that someone chose.
# "strings" are Arrow's or Polars', which are not yet objects. "vectors" are lists of numbers, and
# "nested" any other lists or records.
Layout = Literal["plain", "coded", "ordered", "strings", "vectors", "nested"]
CODED = ("coded", "ordered")

EXACT_INTEGERS = 2**53  # a float64 holds every integer up to this


def is_missing(cell: Any) -> bool:
    """Whether a cell is None, NaN, NaT or pandas.NA."""
    same = cell == cell
    if isinstance(same, bool | np.bool_):
        return cell is None or not same
    return same is cell  # pandas.NA compares as itself, and an array as another array


def to_numpy(column: Any) -> NDArray[Any]:
    """A column of any library, or a list, as a NumPy array, which may share its memory.

    Nulls become NaN among numbers, NaT among times and otherwise None, unless they are already
    missing by `is_missing`. Dictionaries are decoded, and decimals become floats. Strings are
    objects unless they come in an array of fixed width, as are integers that floats would round.
    """
    if isinstance(column, np.ndarray):
        if isinstance(column, np.ma.MaskedArray):
            return _with_nulls(to_numpy(column.data), np.ma.getmaskarray(column))
        return column.astype(object) if column.dtype.kind == "T" else np.asarray(column)
    if isinstance(column, list | tuple):
        if column and isinstance(column[0], int | float):
            with suppress(ValueError):  # which a list among the numbers raises
                array = np.array(column)
                if array.dtype.kind in "biu" or (array.dtype.kind == "f" and not _rounded(array)):
                    return array
        return narrowed(np.array(column, object))  # NumPy would spell a NaN among strings
    column, layout = unwrapped(column)
    if layout in CODED:
        values, codes = factorize(column)
        return values[codes]
    if is_arrow(column):
        return _from_arrow(column)
    if is_a(column, "polars", "Series"):
        return _from_polars(column)
    if is_a(column, "pandas", "Series") and not isinstance(column.dtype, np.dtype):
        if column.dtype.kind in "biuf" and hasattr(column.dtype, "numpy_dtype"):
            filled = column.to_numpy(column.dtype.numpy_dtype, na_value=0)
            return _with_nulls(filled, column.isna().to_numpy())
        if column.dtype.kind == "M":  # with a time zone, which this turns to UTC
            return column.to_numpy(column.dtype.base)
    return np.asarray(column)


def narrowed(cells: NDArray[Any]) -> NDArray[Any]:
    """An array of objects as one of numbers, if all are numbers and no integer is rounded."""
    if not cells.size or not isinstance(cells.flat[0], Number | np.bool_):
        return cells
    kinds = set(map(type, cells.ravel().tolist()))
    if not all(issubclass(kind, Number | np.bool_) for kind in kinds):
        return cells
    decimals = not all(issubclass(kind, Complex | np.bool_) for kind in kinds)
    numbers = cells.astype(np.float64) if decimals else np.array(cells.tolist())
    if numbers.dtype.kind != "f" or all(issubclass(k, float | np.floating) for k in kinds):
        return numbers
    return cells if _rounded(numbers) else numbers


def factorize(column: Any) -> tuple[NDArray[Any], Indices]:
    """A column's distinct values, and each row's position among them.

    A categorical column keeps its own order. Each library does the work, so that repeated strings
    never become objects. Raises TypeError if a cell cannot be hashed.
    """
    column, layout = unwrapped(column)
    if layout not in (*CODED, "strings"):
        return _factorize_array(to_numpy(column))
    if is_arrow(column):
        chunked = column if hasattr(column, "chunks") else _arrow().chunked_array([column])
        if layout == "strings":
            chunked = chunked.dictionary_encode()
        elif chunked.num_chunks != 1:
            return _joined([factorize(chunk) for chunk in chunked.chunks])
        coded = chunked.chunk(0) if chunked.num_chunks == 1 else chunked.combine_chunks()
        values, codes = to_numpy(coded.dictionary), to_numpy(coded.indices)
    elif is_a(column, "polars", "Series"):
        polars = sys.modules["polars"]
        if layout != "ordered":
            column = column.cast(polars.String)
            column = column.cast(polars.Enum(column.unique(maintain_order=True).drop_nulls()))
        values, codes = to_numpy(column.dtype.categories), column.to_physical().to_numpy()
    else:
        values, codes = to_numpy(column.dtype.categories), column.array.codes
    null = ~(codes >= 0)  # NaN or -1
    if null.any():
        codes = np.where(null, np.int64(len(values)), codes)
        padded = np.concatenate([values, np.zeros(1, values.dtype)])
        values = _with_nulls(padded, np.arange(len(padded)) == len(values))
    return values, codes.astype(np.int64)


def unwrapped(column: Any) -> tuple[Any, Layout]:
    """A column as the library that stores it has it, and how its type says that it is laid out.

    A column of pandas becomes the Arrow array within it, if it has one, and otherwise a Series.
    """
    if isinstance(column, np.ndarray):
        matrix = type(column) is np.ndarray and column.ndim == 2 and column.dtype.kind in "biuf"
        return column, "vectors" if matrix else "plain"
    if is_arrow(column):
        kind, pa = column.type, _arrow()
        if kind.id == pa.lib.Type_STRING_VIEW:  # which few functions take
            return column.cast(pa.large_string()), "strings"
        if isinstance(kind, pa.RunEndEncodedType):
            return unwrapped(import_module("pyarrow.compute").run_end_decode(column))
        return column, _arrow_layout(kind)
    if is_a(column, "polars", "Series"):
        return column, _polars_layout(column.dtype)
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(column, pandas.Index | pandas.api.extensions.ExtensionArray):
        column = pandas.Series(column)
    if not pandas or not isinstance(column, pandas.Series):
        return column, "plain"
    if str(getattr(column.dtype, "storage", "")).startswith("pyarrow"):
        return unwrapped(column.array.__arrow_array__())
    return column, "ordered" if isinstance(column.dtype, pandas.CategoricalDtype) else "plain"


def is_arrow(column: Any) -> bool:
    pa = sys.modules.get("pyarrow")
    return pa is not None and isinstance(column, (pa.ChunkedArray, pa.Array))


def as_list(column: Any) -> list[Any]:
    """A column of any library, or any iterable, as Python's own values."""
    if isinstance(column, np.ndarray) and column.dtype in ("M8[ns]", "m8[ns]"):
        column = column.astype(f"{column.dtype.kind}8[us]")  # nanoseconds would come as integers
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(column, method):
            return getattr(column, method)()
    return list(column)


def is_a(value: Any, library: str, kind: str) -> bool:
    """isinstance, without importing a library that the caller has not used."""
    return isinstance(value, getattr(sys.modules.get(library), kind, ()))


def _arrow() -> Any:
    return sys.modules["pyarrow"]


def _rounded(floats: NDArray[Any]) -> bool:
    """Whether floats that were made of integers may have lost digits."""
    return bool((np.abs(floats) >= EXACT_INTEGERS).any())


def _with_nulls(values: NDArray[Any], null: NDArray[np.bool_]) -> NDArray[Any]:
    if not null.any():
        return values
    kind = values.dtype.kind
    if kind in "mM":
        return np.where(null, np.array("NaT", values.dtype), values)
    if kind == "f" or (kind in "iu" and not _rounded(values[~null].astype(np.float64))):
        return np.where(null, np.nan, values)
    return np.where(null, np.array(None), values.astype(object))


@cache
def _arrow_layout(kind: Any) -> Layout:
    types = _arrow().types
    if types.is_dictionary(kind):
        return "ordered" if kind.ordered else "coded"
    if not kind.num_fields:
        return "strings" if types.is_string(kind) or types.is_large_string(kind) else "plain"
    tests = (types.is_floating, types.is_integer, types.is_boolean, types.is_decimal)
    item = getattr(kind, "value_type", kind)
    return "vectors" if any(test(item) for test in tests) else "nested"


def _polars_layout(kind: Any) -> Layout:
    if kind.is_nested():
        item = getattr(kind, "inner", kind)
        return "vectors" if item.is_numeric() or str(item) == "Boolean" else "nested"
    flat: dict[str, Layout] = {"String": "strings", "Categorical": "coded", "Enum": "ordered"}
    return flat.get(type(kind).__name__, "plain")


def _from_arrow(column: Any) -> NDArray[Any]:
    """Arrow's own `to_numpy` imports pandas, which takes longer than most commands do."""
    pa, kind = _arrow(), column.type
    dtype = _fixed_width(kind)
    if dtype is None and pa.types.is_decimal(kind):  # its cast to a float can miss the nearest
        return _from_decimals(column, kind.scale, column.cast(pa.string()).cast(pa.float64()))
    if pa.types.is_date32(kind):
        return _from_arrow(column.cast(pa.date64()))
    if dtype is None or not len(column):
        if "pandas" in sys.modules and not pa.types.is_nested(kind):
            return column.to_numpy(zero_copy_only=False)  # quicker than a list
        return np.fromiter(column.to_pylist(), dtype or object, len(column))
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    valid, data = column.buffers()
    if dtype.kind == "b":
        values = _bits(data, column)
    else:
        values = np.frombuffer(data, dtype, len(column), column.offset * dtype.itemsize)
    if dtype.kind == "M" and pa.types.is_date64(kind):
        values = values.astype("M8[D]")
    return _with_nulls(values, ~_bits(valid, column)) if column.null_count else values


@cache
def _fixed_width(kind: Any) -> np.dtype[Any] | None:
    """The NumPy type that reads an Arrow type's buffer, if there is one."""
    types = _arrow().types
    if types.is_timestamp(kind) or types.is_date64(kind) or types.is_duration(kind):
        return np.dtype(
            f"{'m' if types.is_duration(kind) else 'M'}8[{getattr(kind, 'unit', 'ms')}]"
        )
    if types.is_integer(kind) or types.is_floating(kind):
        letter = "f" if types.is_floating(kind) else "i" if types.is_signed_integer(kind) else "u"
        return np.dtype(f"{letter}{kind.byte_width}")
    return np.dtype(bool) if types.is_boolean(kind) else None


def _bits(buffer: Any, column: Any) -> NDArray[np.bool_]:
    byte, bit = divmod(column.offset, 8)
    packed = np.frombuffer(buffer, np.uint8, offset=byte)
    return np.unpackbits(packed, count=bit + len(column), bitorder="little")[bit:].view(bool)


def _from_polars(column: Any) -> NDArray[Any]:
    if column.dtype.is_decimal():
        return _from_decimals(column, column.dtype.scale, column.cast(str).cast(float))
    if column.dtype.is_integer() and str(column.dtype).endswith("128"):
        return _from_decimals(column, 0, column.cast(float))
    if column.dtype.is_integer() and column.null_count():
        return _with_nulls(column.fill_null(0).to_numpy(), column.is_null().to_numpy())
    if column.dtype.is_nested() and (column.null_count() or not hasattr(column.dtype, "size")):
        return np.fromiter(column.to_list(), object, len(column))
    return column.to_numpy()


def _from_decimals(column: Any, scale: int, floats: Any) -> NDArray[Any]:
    numbers = to_numpy(floats)
    if scale > 0:
        return numbers
    if _rounded(numbers):
        return to_numpy([None if cell is None else int(cell) for cell in as_list(column)])
    return numbers if np.isnan(numbers).any() else numbers.astype(np.int64)


def _factorize_array(values: NDArray[Any]) -> tuple[NDArray[Any], Indices]:
    if values.dtype.kind in "biufmM":
        return np.unique(values, return_inverse=True)
    position: dict[Any, int] = defaultdict(count().__next__)  # a new cell takes the next number
    codes = np.fromiter(map(position.__getitem__, values.tolist()), np.int64, len(values))
    return np.fromiter(position, object, len(position)), codes


def _joined(parts: list[tuple[NDArray[Any], Indices]]) -> tuple[NDArray[Any], Indices]:
    """Factorised chunks as one. Arrow refuses to join dictionaries that hold a null, or whose
    union is too large for their type of index."""
    if not parts:
        return np.empty(0, object), np.empty(0, np.int64)
    alike = len({own.dtype for own, _ in parts}) == 1
    every = np.concatenate([own for own, _ in parts], dtype=None if alike else object)
    values, places = _factorize_array(every)
    starts = np.cumsum([0, *(len(own) for own, _ in parts)])
    return values, np.concatenate([places[starts[k] + own] for k, (_, own) in enumerate(parts)])
