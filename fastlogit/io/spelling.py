"""Any value of JSON or Parquet as text, with nothing rounded."""

import base64
import json
from decimal import Decimal
from json.encoder import encode_basestring
from typing import Any

from fastlogit.io.records import Column


class Number(str):
    """A JSON number with a point or an exponent, as it is spelt."""

    __slots__ = ()


def as_json(value: Any) -> str:
    if isinstance(value, Number | Decimal) or type(value) is int:
        return str(value)
    if isinstance(value, str):
        return encode_basestring(value)
    if isinstance(value, dict):
        pairs = (f"{encode_basestring(key)}: {as_json(item)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(as_json, value)) + "]"
    if value is None or isinstance(value, bool | float):
        return json.dumps(value)
    return encode_basestring(as_text(value))


def as_text(value: Any) -> str:
    """A CSV's cell."""
    if isinstance(value, dict | list | tuple | bool):
        return as_json(value)
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return "" if value is None else str(value)


def as_utf8(text: str) -> bytes:
    """Half of a surrogate pair, which JSON can hold and UTF-8 cannot, keeps JSON's escape."""
    return text.encode(errors="backslashreplace")


def as_values(column: Column) -> list[Any]:
    if isinstance(column, list):
        return column
    wanted = _for_python(column.type)
    values: list[Any] = (column if wanted == column.type else column.cast(wanted)).to_pylist()
    return values


def _for_python(kind: Any) -> Any:
    """Arrow's type with strings for nanoseconds, which Python's times cannot hold."""
    import pyarrow as pa

    if getattr(kind, "unit", None) == "ns":
        return pa.string()
    fields = [kind.field(k) for k in range(kind.num_fields)]
    inner = [field.with_type(_for_python(field.type)) for field in fields]
    if inner == fields:
        return kind
    if pa.types.is_map(kind):
        return pa.map_(*inner[0].type)
    return pa.struct(inner) if pa.types.is_struct(kind) else pa.large_list(inner[0])
