"""The frames of any library as arrays, and the names of their columns."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.exceptions import warn
from fastlogit.problem.series import as_list, is_a, to_numpy, unwrapped

Names = NDArray[np.object_] | None


def as_array(values: Any) -> NDArray[Any]:
    """A frame, or whatever `to_numpy` takes, as a NumPy array, which may share its memory."""
    return to_numpy(frame_to_array(values)[0])


def frame_columns(X: Any) -> tuple[Names, list[Any]] | None:
    """A frame's names and its columns, each of the frame's own library; None for anything else."""
    frame = _as_frame(X)
    if frame is None:
        return None
    if is_a(X, "pandas", "DataFrame"):
        return _names(X.columns), [column for _, column in X.items()]
    if frame is X:
        return _names(X.column_names), X.columns
    return _names(frame.columns), [column.to_native() for column in frame.iter_columns()]


def is_mixed_frame(X: Any) -> bool:
    """Whether X is a frame with a column of anything but numbers."""
    if hasattr(X, "sparse") or (found := frame_columns(X)) is None:
        return False
    return any(
        layout != "plain" or to_numpy(column).dtype.kind not in "biuf"
        for column, layout in map(unwrapped, found[1])
    )


def frame_to_array(X: Any) -> tuple[Any, Names]:
    """A frame's values and column names; anything else comes back as it is, with no names."""
    frame = _as_frame(X)
    if frame is None:
        return X, None
    # Where they can, pandas and Polars give all their columns at once, and often with no copy.
    if is_a(X, "pandas", "DataFrame"):
        dtypes = set(X.dtypes)
        if dtypes and hasattr(X, "sparse") and all(dtype.fill_value == 0 for dtype in dtypes):
            return X.sparse.to_coo(), _names(X.columns)
        if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
            # Left to itself, pandas would box a mix of booleans and numbers as objects.
            return X.to_numpy(np.float64 if len(dtypes) > 1 else None), _names(X.columns)
    elif frame is not X and all(map(_is_numpys, set(frame.schema.values()))):
        return frame.to_numpy(), _names(frame.columns)
    names, columns = frame_columns(X) or (None, [])
    arrays = [to_numpy(column) for column in columns]
    times = [j if names is None else names[j] for j, a in enumerate(arrays) if a.dtype.kind in "mM"]
    if times:
        raise ValueError(f"X holds dates or durations in {times}. Convert them to numbers first.")
    return (np.stack(arrays).T if arrays else np.empty((len(X), 0))), names


def from_pydata(X: Any) -> Any:
    """A matrix of the `sparse` package, which Dask favours, as SciPy's; anything else as it is."""
    return X.to_scipy_sparse() if hasattr(type(X), "to_scipy_sparse") and X.ndim == 2 else X


def is_dask(X: Any) -> bool:
    return hasattr(type(X), "to_delayed")


def take_rows(frame: Any, rows: NDArray[np.int64]) -> Any:
    """Some rows of a frame, as a frame of the same library."""
    found = _as_frame(frame)
    return frame.take(rows) if found is frame else found[rows].to_native()


def distinct(columns: Iterable[Any]) -> list[str]:
    """The names of some columns as strings, which must differ."""
    names = list(map(str, columns))
    if len(set(names)) < len(names):
        name, times = Counter(names).most_common(1)[0]
        raise ValueError(f"X has {times} columns named {name!r}. Give each its own name.")
    return names


def check_names(fitted: Names, given: Names, model: str) -> None:
    """Raise unless the columns at predict are those at fit, in scikit-learn's words."""
    if fitted is None and given is not None and set(given) == set(map(str, range(len(given)))):
        fitted = np.array(sorted(given, key=int), object)
    if fitted is None or given is None:
        if given is not None:
            warn(f"X has feature names, but {model} was fitted without feature names")
        elif fitted is not None:
            warn(f"X does not have valid feature names, but {model} was fitted with feature names")
        return
    if np.array_equal(fitted, given):
        return
    message = "The feature names should match those that were passed during fit.\n"
    unseen, missing = sorted(set(given) - set(fitted)), sorted(set(fitted) - set(given))
    if unseen:
        message += "Feature names unseen at fit time:\n" + _listing(unseen)
    if missing:
        message += "Feature names seen at fit time, yet now missing:\n" + _listing(missing)
    if not unseen and not missing:
        moved = [
            f"{now} in place of {was}" for was, now in zip(fitted, given, strict=True) if was != now
        ]
        message += "Feature names must be in the same order as they were in fit.\n"
        message += _listing(moved)
    raise ValueError(message)


def _listing(names: list[str]) -> str:
    shown = [repr(name)[1:-1] for name in names[:5]] + ["..."] * (len(names) > 5)
    return "".join(f"- {name}\n" for name in shown)


def _as_frame(X: Any) -> Any:
    """Arrow's tables as they are, any other frame as narwhals', and anything else as None."""
    if not hasattr(type(X), "columns"):
        return None
    if is_a(X, "pyarrow", "Table") or is_a(X, "pyarrow", "RecordBatch"):
        return X
    import narwhals.stable.v2 as nw

    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise ValueError("X is a lazy frame. Collect it first.")
    return frame if isinstance(frame, nw.DataFrame) else None


def _is_numpys(dtype: Any) -> bool:
    """Whether a narwhals type is one of NumPy's numbers, or an array of fixed size."""
    name = type(dtype).__name__
    if dtype.is_integer():
        return not name.endswith("128")
    return dtype.is_float() or name in ("Boolean", "Array")


def _names(columns: Any) -> Names:
    columns = as_list(columns)
    numbered = columns == list(range(len(columns)))  # as pandas numbers those of a bare array
    return None if numbered else np.array(distinct(columns), object)
