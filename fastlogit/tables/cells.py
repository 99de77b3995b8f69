"""Numbers and levels as people and spreadsheets spell them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.exceptions import warn
from fastlogit.problem.series import is_missing
from fastlogit.runtime.types import Floats

# These mean "no value" only among numbers and dates: as a category, NA may be Namibia.
NO_VALUE = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "none", "\\n", "?", "-", "."])
NO_VALUE_PATTERN = f"(?i)^({'|'.join(map(re.escape, sorted(NO_VALUE)))})$"

_TRUTH = {"true": 1.0, "false": 0.0}
_SCIENTIFIC = re.compile(r"-?\d(\.\d+)?[eE]\+0\d")  # as numpy.savetxt writes 0 and 1
_WHOLE = re.compile(r"(-?(?:0|[1-9]\d*))\.0+")
_PANDAS_DURATION = re.compile(r"(-?\d+) days \+?(\d\d):(\d\d):(\d\d(?:\.\d{1,6})?)\d*")
_DECORATION = str.maketrans("\N{MINUS SIGN}", "-", "$€£¥")


def _pattern(mark: str, other: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?P<gap>[{other}'\N{{RIGHT SINGLE QUOTATION MARK}}\s])"
    grouped += r"(?:\d{2,3}(?P=gap))*\d{3}"
    digits = rf"(?:(?:{grouped}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?"
    return re.compile(rf"(?P<sign>[+-]?)\s*(?P<digits>{digits})\s*(?P<percent>%?)")


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def plain_numbers(cells: Sequence[str | None]) -> Floats | None:
    """The cells as numbers, if each is absent or spelt as a program would spell it."""
    try:
        numbers = np.array(cells, np.float64)
    except (ValueError, OverflowError):
        return None
    return None if "_" in "".join(filter(None, cells)) else numbers  # Python reads 1_2 as 12


def spelt_number(cell: str, mark: str) -> float | None:
    """The number in a cell whose decimal mark is `mark`; NaN for no value; None for neither."""
    cell = cell.strip().lower()
    if cell in NO_VALUE:
        return np.nan
    if cell in _TRUTH:
        return _TRUTH[cell]
    if cell.lstrip("+-") in ("inf", "infinity"):
        return -np.inf if cell[0] == "-" else np.inf
    cell = cell.translate(_DECORATION).strip()
    if cell.startswith("(") and cell.endswith(")"):  # an accountant's minus
        cell = "-" + cell[1:-1]
    found = _PATTERNS[mark].fullmatch(cell)
    if found is None:
        return None
    digits = found["digits"].replace(found["gap"], "") if found["gap"] else found["digits"]
    return float(found["sign"] + digits.replace(mark, ".")) / (100 if found["percent"] else 1)


def listed_numbers(cell: Any) -> NDArray[Any] | None:
    """The numbers in a list, or in "[1, 2]" or "[1 2]"; none for no value; None for neither."""
    if is_missing(cell) or (isinstance(cell, str) and cell.strip().lower() in NO_VALUE):
        return np.empty(0, np.float32)
    if isinstance(cell, str):
        cell = cell.strip()
        if cell[0] + cell[-1] != "[]":
            return None
        items = cell[1:-1].replace("null", "nan").replace("None", "nan").replace(",", " ")
        return plain_numbers(items.split())
    with suppress(TypeError, ValueError, OverflowError):
        try:
            numbers = np.asarray(cell, None if getattr(cell, "dtype", 0) == np.float32 else float)
        except TypeError:  # as for pandas.NA
            numbers = np.array([None if is_missing(item) else item for item in cell], float)
        return numbers if numbers.ndim == 1 else None
    return None


def level_name(value: Any) -> str:
    """One spelling for a category's level, so that 2, 2.0 and "2.0" are the same one."""
    if isinstance(value, float | np.floating | Decimal):
        value = int(value) if float(value).is_integer() else float(value)
    name = unicodedata.normalize("NFC", " ".join(str(value).split()))
    if name.lower() in _TRUTH:
        return name.lower()
    if _SCIENTIFIC.fullmatch(name) and float(name).is_integer():
        return str(int(float(name)))
    whole = _WHOLE.fullmatch(name) if name.endswith("0") else None
    return whole[1] if whole else name


def typed_names(level: str) -> list[str]:
    """Today's names for the values that a level may stand for, if a library printed it."""
    values: list[Any] = [level.encode(errors="replace")]
    if duration := _PANDAS_DURATION.fullmatch(level):
        days, hours, minutes, seconds = map(float, duration.groups())
        values.append(timedelta(days, seconds, minutes=minutes, hours=hours))
    with suppress(ValueError, OverflowError):  # NumPy gives nanoseconds as an integer
        values += [np.array(int(level) // 1000, kind).item() for kind in ("m8[us]", "M8[us]")]
    with suppress(ValueError), np.errstate(over="ignore"):
        values += [float(level), np.float32(level)]
    if ":" in level:
        with suppress(ValueError):
            values.append(time.fromisoformat(level))
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(level)
            values.append(moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment)
    return list(map(level_name, values))


def warn_of_lookalikes(names: Iterable[str], opening: str) -> None:
    """Names that differ only in case, width or a full stop are most often one, mistyped."""
    seen: dict[str, str] = {}
    for name in names:
        other = seen.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
        if other != name:
            return warn(f"{opening} {other!r} and {name!r}, which look alike but are kept apart.")


def sorted_levels(names: Sequence[str]) -> list[str]:
    """In the order of their values if all are numbers, so that 2 comes before 10."""
    names = sorted(names)
    numbers = plain_numbers(names)
    return names if numbers is None else [names[k] for k in np.argsort(numbers, kind="stable")]


def shortened(cell: str) -> str:
    return repr(cell if len(cell) <= 40 else cell[:37] + "...")
