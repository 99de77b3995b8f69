"""Python and NumPy values as JSON and arrays, and back. docs/files.md specifies each form.

Files of every earlier format must keep opening: add forms, and never change one.
"""

import datetime
import math
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from fastlogit.exceptions import ModelFileError
from fastlogit.io.model.archive import PLAIN_DTYPE, Archive, as_native, is_fortran, member_name
from fastlogit.io.model.deflating import as_codes, deflate, inflate
from fastlogit.io.model.state import Record
from fastlogit.runtime.memory import zeros

TAG = "$"
DEEPEST = 32  # levels of nesting
SPARSE_FROM = 256  # entries; a smaller array would save less than its second member costs
DEFLATED_FROM = 256  # bytes, likewise for its longer description
# Sparse arrays may fill this many bytes in all, and this many more for each byte that they store.
FREE_EXPANSION, EXPANSION_PER_BYTE = 1 << 30, 1000

_COLLECTIONS: dict[str, type] = {"tuple": tuple, "set": set, "frozenset": frozenset}
# Values saved as text: the type, how to spell one and how to read it. A datetime is also a date.
_SPELLED: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "float": (float, float.__repr__, float),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (Decimal, str, Decimal),
    "uuid": (UUID, str, UUID),
    "datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "timedelta": (
        datetime.timedelta,
        lambda span: str(span // datetime.timedelta(microseconds=1)),
        lambda text: datetime.timedelta(microseconds=int(text)),
    ),
}


class Unsavable(ValueError):
    """A value that the format has no form for."""


def is_data(value: Any) -> bool:
    try:
        Encoder(lambda _: None).encode(value)
    except Unsavable:
        return False
    return True


class Encoder:
    """Turns values into JSON, collecting the arrays that it refers to.

    If `compact`, it spends time to make them small.
    """

    def __init__(self, record_of: Callable[[Any], Record | None], compact: bool = False) -> None:
        self._compact = compact
        self._record_of = record_of  # None for anything but an estimator
        self.arrays: list[NDArray[Any]] = []
        self._room = FREE_EXPANSION

    def encode(self, value: Any, depth: int = 0) -> Any:
        if depth > DEEPEST:
            raise Unsavable("a value that is nested too deeply")
        depth += 1
        if isinstance(value, np.ndarray):
            return self._array(value, depth)
        if isinstance(value, np.generic) and not isinstance(value, str | bytes):
            return {TAG: "scalar", "value": self._array(np.asarray(value), depth)}
        if value is None or isinstance(value, str | int):
            return value
        if isinstance(value, float) and math.isfinite(value):
            return value
        if isinstance(value, list | range):
            return [self.encode(item, depth) for item in value]
        if record := self._record_of(value):
            return {
                TAG: "estimator",
                "class": record.name,
                "parameters": self.encode(record.parameters, depth),
                "state": self.encode(record.state, depth),
            }
        if isinstance(value, Mapping):
            if all(isinstance(key, str) and key != TAG for key in value):
                return {key: self._named(item, depth) for key, item in value.items()}
            return {TAG: "dict", "items": [self.encode(list(p), depth) for p in value.items()]}
        return self._rarer(value, depth)

    def _named(self, value: Any, depth: int) -> Any:
        """A function is left out, and `load` asks for it by the name that it stands under."""
        if callable(value) and not isinstance(value, type):
            return {TAG: "function", "name": getattr(value, "__name__", type(value).__name__)}
        return self.encode(value, depth)

    def _rarer(self, value: Any, depth: int) -> Any:
        for tag, kind in _COLLECTIONS.items():
            if isinstance(value, kind):
                members: Any = value if kind is tuple else sorted(value, key=repr)  # type: ignore[call-overload]
                return {TAG: tag, "items": [self.encode(item, depth) for item in members]}
        for tag, (kind, spell, _) in _SPELLED.items():
            if isinstance(value, kind):
                return {TAG: tag, "text": spell(value)}
        is_class = isinstance(value, type)
        if isinstance(value, np.dtype) or (is_class and issubclass(value, np.number | float | int)):
            name = np.dtype(value).newbyteorder("<").str
            if re.fullmatch(PLAIN_DTYPE, name):
                return {TAG: "type" if is_class else "dtype", "text": name}
        elif hasattr(value, "__array__") and not is_class:  # a column of a data frame
            by_name = dict(value.items()) if hasattr(value, "items") else {}
            named = by_name and all(isinstance(key, str) for key in by_name)
            return self.encode(by_name if named else np.asarray(value), depth)
        kind_name = "function" if callable(value) else type(value).__name__
        raise Unsavable(f"a {kind_name}")

    def _array(self, array: NDArray[Any], depth: int) -> Any:
        if array.dtype.kind in "OT":
            return self._objects(array, depth)
        if not re.fullmatch(PLAIN_DTYPE, array.dtype.newbyteorder("<").str):
            raise Unsavable(f"an array of {array.dtype}")
        if array.dtype in (np.float32, np.float64) and array.size >= SPARSE_FROM:
            return self._sparse(array) or self._coded(array) or self._member(array)
        return self._member(array)

    def _coded(self, array: NDArray[Any]) -> Any:
        if found := self._compact and as_codes(array):
            codes = np.asarray(found[1], order="F" if is_fortran(array) else "C")
            return {TAG: "coded", "table": self._member(found[0]), "codes": self._member(codes)}
        return None

    def _member(self, array: NDArray[Any]) -> Any:
        if not self._compact or array.nbytes < DEFLATED_FROM:
            return self._stored(array)
        order: Any = "F" if is_fortran(array) else "C"
        flat = array.astype(array.dtype.newbyteorder("<"), copy=False).ravel(order)
        layout = {"dtype": flat.dtype.str, "shape": list(array.shape), "order": order}
        return {TAG: "deflated", **layout, "zlib": self._stored(deflate(flat))}

    def _stored(self, array: NDArray[Any]) -> Any:
        self.arrays.append(array)
        return {TAG: "array", "member": member_name(len(self.arrays) - 1)}

    def _sparse(self, array: NDArray[Any]) -> Any:
        order: Any = "F" if is_fortran(array) else "C"
        flat = array.ravel(order)
        bits = flat.view(f"u{flat.itemsize}")  # so that -0.0 is kept
        position = np.min_scalar_type(flat.size)
        stored = int(np.count_nonzero(bits)) * (flat.itemsize + position.itemsize)
        room = self._room + stored * EXPANSION_PER_BYTE - flat.nbytes
        if stored > flat.nbytes // 2 or room < 0:
            return None
        self._room = room
        positions = np.flatnonzero(bits != 0)
        return {
            TAG: "sparse",
            "shape": list(array.shape),
            "order": order,
            "positions": self._member(positions.astype(position)),
            "values": self._member(flat[positions]),
        }

    def _objects(self, array: NDArray[Any], depth: int) -> Any:
        items = array.ravel().tolist()
        if items and set(map(type, items)) <= {str, np.str_}:
            text = "\0".join(items)
            if text.count("\0") == len(items) - 1:
                utf8 = np.frombuffer(text.encode("utf-8", "surrogatepass"), np.uint8)
                return {TAG: "strings", "shape": list(array.shape), "utf8": self._member(utf8)}
        items = [self.encode(item, depth) for item in items]
        return {TAG: "objects", "shape": list(array.shape), "items": items}


class Decoder:
    """Turns JSON back into values. `build` makes an estimator from its record."""

    def __init__(
        self, archive: Archive, build: Callable[[Record], Any], functions: dict[str, Any]
    ) -> None:
        self._archive, self._build, self._functions = archive, build, functions
        self.functions_used: set[str] = set()
        self._room = FREE_EXPANSION + archive.size * EXPANSION_PER_BYTE

    def decode(self, node: Any, depth: int = 0, name: str = "") -> Any:
        if not isinstance(node, list | dict):
            return node
        if depth > 3 * DEEPEST:  # a tagged form takes up to three levels of JSON
            raise ModelFileError("its values are nested too deeply")
        if isinstance(node, list):
            return [self.decode(item, depth + 1) for item in node]
        if node.get(TAG) == "function":
            return self._function(name, node)
        fields = {key: self.decode(item, depth + 1, key) for key, item in node.items()}
        if TAG not in fields:
            return fields
        try:
            return self._tagged(fields)
        except ModelFileError:
            raise
        except (ValueError, TypeError, LookupError, ArithmeticError) as error:
            raise ModelFileError(f"a value of the form {node[TAG]!r:.40} is malformed") from error

    def _tagged(self, fields: dict[str, Any]) -> Any:
        match fields:
            case {"$": "array", "member": str(name)}:
                return self._archive.array(name)
            case {"$": "scalar", "value": np.ndarray(ndim=0) as array}:
                return array[()]
            case {"$": "sparse", "positions": np.ndarray(ndim=1), "values": np.ndarray(ndim=1)}:
                return self._expand(*(fields[k] for k in ("shape", "order", "positions", "values")))
            case {"$": "deflated", "dtype": str(text), "zlib": np.ndarray(dtype=np.uint8)} if (
                re.fullmatch(PLAIN_DTYPE, text)
            ):
                flat = inflate(fields["zlib"], np.dtype(text), _size(fields["shape"]))
                return as_native(flat, fields["shape"], fields["order"])
            case {"$": "coded", "table": np.ndarray(ndim=1) as table, "codes": np.ndarray() as at}:
                if table.dtype.kind + at.dtype.kind == "fu":
                    return np.asarray(table[at], order="F" if is_fortran(at) else "C")
            case {"$": "strings", "shape": list(shape), "utf8": np.ndarray(dtype=np.uint8) as utf8}:
                return _object_array(str(utf8.data, "utf-8", "surrogatepass").split("\0"), shape)
            case {"$": "objects", "shape": list(shape), "items": list(items)}:
                return _object_array(items, shape)
            case {"$": "dict", "items": list(items)}:
                return dict(items)
            case {"$": "estimator", "class": str(name), "parameters": {}, "state": {}}:
                return self._build(Record(name, fields["parameters"], fields["state"]))
            case {"$": "dtype" | "type" as tag, "text": str(text)} if re.fullmatch(
                PLAIN_DTYPE, text
            ):
                dtype = np.dtype(text).newbyteorder("=")
                return dtype if tag == "dtype" else dtype.type
            case {"$": str(tag), "items": list(items)} if tag in _COLLECTIONS:
                return _COLLECTIONS[tag](items)
            case {"$": str(tag), "text": str(text)} if tag in _SPELLED:
                return _SPELLED[tag][2](text)
        raise ValueError

    def _function(self, name: str, node: dict[str, Any]) -> Any:
        if not callable(self._functions.get(name)):
            raise ModelFileError(
                f"its {name!r:.40} was the function {node.get('name', 'of your own')!s:.80}, which "
                f"a file cannot hold. Give it again, as in load(path, {name:.40}=function)"
            )
        self.functions_used.add(name)
        return self._functions[name]

    def _expand(
        self, shape: Any, order: Any, positions: NDArray[Any], values: NDArray[Any]
    ) -> NDArray[Any]:
        kinds = positions.dtype.kind + values.dtype.kind
        if kinds != "uf" or len(positions) != len(values) or order not in ("C", "F"):
            raise ValueError
        size = _size(shape)
        self._room -= size * values.itemsize
        if self._room < 0:
            raise ModelFileError(f"a sparse array declares the shape {shape}, which is too large")
        if len(positions) and (positions[-1] >= size or (positions[1:] <= positions[:-1]).any()):
            raise ValueError
        flat = zeros((size,), values.dtype)
        flat[positions] = values
        return flat.reshape(shape, order=order)


def _size(shape: Any) -> int:
    if len(shape) > 32 or not all(type(length) is int and 0 <= length < 2**63 for length in shape):
        raise ValueError
    return math.prod(shape)


def _object_array(items: list[Any], shape: list[Any]) -> NDArray[Any]:
    if len(items) != _size(shape):
        raise ValueError
    return np.fromiter(items, object, len(items)).reshape(shape)
