"""Every library's form of a column gives what the plain list gives."""

import datetime
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastlogit import LogisticRegression
from fastlogit.problem.frames import as_array
from fastlogit.problem.series import factorize, is_missing

DAY = datetime.timedelta(days=1)
CELLS = {
    "floats": [0.1, 2.5, -3.25, 0.1],
    "integers": [3, 1, 2, 3],
    "large": [2**53 + 1, 2**53, 5, 2**53 + 1],
    "unsigned": [2**64 - 1, 2**64 - 2, 5, 2**64 - 1],
    "truths": [True, False, False, True],
    "strings": ["b", "a", "é", "b"],
    "durations": [DAY, 2.5 * DAY, -DAY, DAY],
    "times": [datetime.datetime(1970, 1, day, 12) for day in (2, 3, 9, 2)],
}
NUMBERS = ("floats", "integers", "large", "unsigned")


def arrow(cells):
    return pa.array(cells, pa.uint64() if 2**64 - 1 in cells else None)


def coded(cells, index="int32", **options):
    plain = arrow(cells).dictionary_encode(**options)
    return pa.DictionaryArray.from_arrays(plain.indices.cast(index), plain.dictionary)


def in_pandas(array):
    return pd.Series(pd.arrays.ArrowExtensionArray(array))


def masked(cells):
    filled = np.array(
        [cells[0] if c is None else c for c in cells], arrow(cells[:1]).to_numpy(False).dtype
    )
    return np.ma.array(filled, mask=[cell is None for cell in cells])


def decimals(cells):
    scale = 2 if isinstance(cells[0], float) else 0
    return pa.array(
        [None if c is None else Decimal(str(c)) for c in cells], pa.decimal128(30, scale)
    )


# Each form, and the cells that it can hold.
FORMS = {
    "objects": (lambda c: np.array(c, object), CELLS),
    "masked": (masked, CELLS),
    "arrow": (arrow, CELLS),
    "sliced": (lambda c: arrow(c[-1:] * 11 + c)[11:], CELLS),
    "chunked": (lambda c: pa.chunked_array([arrow(c)[:1], arrow(c)[:0], arrow(c)[1:]]), CELLS),
    "run-ends": (lambda c: pc.run_end_encode(arrow(c)), CELLS),
    "polars": (lambda c: pl.Series(arrow(c)), CELLS),
    "pandas-arrow": (lambda c: in_pandas(arrow(c)), CELLS),
    "pandas-objects": (lambda c: pd.Series(c, dtype=object), CELLS),
    "nullable": (lambda c: pd.Series(pd.array(c, "UInt64" if 2**64 - 1 in c else None)), CELLS),
    "dictionary": (coded, CELLS),
    "dictionary-uint8": (lambda c: coded(c, "uint8"), CELLS),
    "dictionary-uint64": (lambda c: in_pandas(coded(c, "uint64")), CELLS),
    "null-in-dictionary": (lambda c: coded(c, null_encoding="encode"), CELLS),
    "dictionaries": (
        lambda c: pa.chunked_array([coded(c[:2]), coded(c[2:], null_encoding="encode")]),
        CELLS,
    ),
    "categorical": (lambda c: pd.Series(pd.Categorical(c)), ["floats", "integers", "strings"]),
    "polars-categorical": (lambda c: pl.Series(c, dtype=pl.Categorical), ["strings"]),
    "enum": (lambda c: pl.Series(c, dtype=pl.Enum(["a", "b", "é", "unused"])), ["strings"]),
    "large_string": (lambda c: pa.array(c, pa.large_string()), ["strings"]),
    "string_view": (lambda c: pa.array(c, pa.string_view()), ["strings"]),
    "python-strings": (lambda c: pd.Series(c, dtype="string[python]"), ["strings"]),
    "decimal": (decimals, NUMBERS),
    "polars-decimal": (lambda c: pl.Series(decimals(c)), NUMBERS),
    "pandas-decimal": (lambda c: in_pandas(decimals(c)), NUMBERS),
    "int128": (lambda c: pl.Series(c, dtype=pl.Int128), NUMBERS[1:]),
    "seconds": (lambda c: pa.array(c, pa.duration("s")), ["durations"]),
    "milliseconds": (lambda c: pl.Series(c, dtype=pl.Duration("ms")), ["durations"]),
    "nanoseconds": (lambda c: pd.Series(c).dt.as_unit("ns"), ["durations"]),
    "zoned": (lambda c: pd.Series(c).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"), ["times"]),
    "arrow-zoned": (lambda c: arrow(c).cast(pa.timestamp("us", "Asia/Tokyo")), ["times"]),
}
if hasattr(np.dtypes, "StringDType"):
    FORMS["StringDType"] = (
        lambda c: np.array(c, np.dtypes.StringDType(na_object=None)),
        ["strings"],
    )


def each_form(*kinds):
    cases = [
        pytest.param(form, CELLS[kind], id=f"{name}-{kind}")
        for name, (form, held) in FORMS.items()
        for kind in held
        if kind in (kinds or CELLS)
    ]
    return pytest.mark.parametrize(("form", "cells"), cases)


with_nulls = pytest.mark.parametrize("nulls", [[], [None]], ids=["full", "null"])


def framed(**columns):
    """A frame of the first column's library."""
    first = next(iter(columns.values()))
    if isinstance(first, pa.Array):
        return pa.record_batch(columns)
    makers = {pa.ChunkedArray: pa.table, pl.Series: pl.DataFrame, pd.Series: pd.DataFrame}
    return makers.get(type(first), dict)(columns)


def listed(array):
    if array.dtype.kind in "mM":
        array = array.astype(f"{array.dtype.kind}8[us]")
    return [None if is_missing(cell) else cell for cell in array.tolist()]


@with_nulls
@each_form()
def test_every_form_holds_the_plain_cells(form, cells, nulls):
    column = form(cells + nulls)
    assert listed(as_array(column)) == cells + nulls
    values, codes = factorize(column)
    assert listed(values[codes]) == cells + nulls


@each_form("floats", "integers", "truths")
def test_every_form_is_a_feature_and_a_weight(form, cells):
    y, X = [0, 1, 1, 1], framed(x=form(cells))
    X = X["x"].reshape(-1, 1) if isinstance(X, dict) else X
    plain = np.array(cells, float)[:, None]
    assert_allclose(LogisticRegression().fit(X, y).coef_, LogisticRegression().fit(plain, y).coef_)
    if min(cells) >= 0:
        weighted = LogisticRegression().fit(plain, y, form(cells))
        assert_array_equal(weighted.coef_, LogisticRegression().fit(plain, y, cells).coef_)
    holed = framed(x=form([*cells, None]))
    with pytest.raises(ValueError, match="NaN in row 4"):
        LogisticRegression().fit(holed["x"][:, None] if isinstance(holed, dict) else holed, [*y, 0])
    with pytest.raises(ValueError, match="sample_weight contains NaN in row 4"):
        LogisticRegression().fit(np.eye(5), [*y, 0], form([*cells, None]))


@pytest.mark.parametrize("cell", [None, np.nan, pd.NA, pd.NaT, np.datetime64("NaT", "s")])
def test_missing_cells(cell):
    assert is_missing(cell)
    assert not any(map(is_missing, [0, "", "nan", True, False, np.True_, [], np.zeros(2)]))


@with_nulls
@pytest.mark.parametrize("cells", [*CELLS.values(), [0.5, 2**53 + 1], [1, "a"], [1, [2]]])
def test_a_list_keeps_its_cells(cells, nulls):
    assert listed(as_array(cells + nulls)) == cells + nulls


def test_columns_of_one_name_are_refused():
    with pytest.raises(ValueError, match="2 columns named 'a'"):
        LogisticRegression().fit(pa.table([[1, 2], [3, 4]], ["a", "a"]), [0, 1])


def test_arrow_is_read_without_importing_pandas():
    script = """if True:
        import io, sys, pyarrow.csv, fastlogit
        rows = b"a,b,c,d,e,f\\n1,x,2024-01-01,true,0.5,NA\\n,y,,,,1.5\\n"
        options = pyarrow.csv.ConvertOptions(column_types={"f": "string"})
        table = pyarrow.csv.read_csv(io.BytesIO(rows), convert_options=options)
        assert fastlogit.TableEncoder().fit_transform(table).shape == (2, 11)
        assert "pandas" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script], check=True)
