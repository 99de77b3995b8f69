"""Statistical inference on a table in files."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from fastlogit.exceptions import warn
from fastlogit.files.dataset import Dataset, joined_cells
from fastlogit.files.description import FilesOrPaths, as_files, choose_columns, given, refuse
from fastlogit.files.labels import Cell, Codes, Labels, are_integers
from fastlogit.problem.frames import as_array, factorize, unwrapped
from fastlogit.runtime.extras import import_extra
from fastlogit.runtime.types import Floats
from fastlogit.stats.inference.fit import infer
from fastlogit.stats.inference.reading import NA_VALUES
from fastlogit.stats.inference.results import Inference
from fastlogit.stats.inference.weights import are_whole
from fastlogit.tables.columns import as_table
from fastlogit.tables.encoder import TableEncoder
from fastlogit.tables.kinds import Survey

FIRST_ROW = 1  # as in every message about a file; the header is not a row
_COUNT_NAME = re.compile(r"(?i)freq(uency)?|counts?|n")
_ROW_NAMES = re.compile(r"(?i)index|rownames?|unnamed: 0|__index_level_0__|\.\.\.1")
_CODE = re.compile(r"[A-Z]{2}")  # among which NA is Namibia or North America


def infer_files(
    files: FilesOrPaths,
    *,
    formula: str | None = None,
    kinds: Mapping[str, str] | None = None,
    decimal: str | None = None,
    degree: int = 1,
    bases: Mapping[str, str] | None = None,
    weight: str | None = None,
    survey_weight: str | None = None,
    cluster: str | None = None,
    strata: str | None = None,
    trials: str | None = None,
    failures: str | None = None,
    offset: str | None = None,
    na_values: Sequence[str] | None = None,
    reference: Any = None,
    n_jobs: int | None = None,
    **options: Any,
) -> Inference:
    """What `infer` gives for a table in files, with every column but the label as a term.

    Incomplete rows, and terms that others imply, are left out. The fit's `notes` say which.

    Parameters
    ----------
    files : Files, path or list of paths
    formula : str, default=None
        The outcome and the terms, as in `infer`, but with none of the caller's functions.
    kinds, decimal, bases : default=None
    degree : int, default=1
        As in TableEncoder, where `bases` is called `reference`.
    weight, survey_weight : str, default=None
        The column of how many rows each stands for, or that of a survey's weights.
    cluster, strata, offset : str, default=None
        The columns of `infer`'s groups, strata and offset.
    trials, failures : str, default=None
        With either column, the label is each row's number of successes.
    na_values : list of str, default=None
        The cells that mean no value, in place of "NA", "N/A", "NULL", "?" and their like.
    reference, n_jobs : default=None
    **options
        As in `infer`. If the labels are numbers, the reference is by default the smallest.
    """
    files = as_files(files)
    refuse(given(id=files.id, text=files.text), "does not apply to inference")
    refuse(["weight"] * bool(weight and survey_weight), "cannot be given with `survey_weight`")
    refuse(["trials"] * bool(trials and failures), "cannot be given with `failures`")
    refuse(["strata"] * bool(strata and not survey_weight), "needs `survey_weight`")
    refuse(["degree"] * bool(formula and degree > 1), "cannot be given with `formula`")
    roles = given(weight=weight, survey_weight=survey_weight, cluster=cluster, strata=strata)
    roles |= given(trials=trials, failures=failures, offset=offset)
    label, kinds, model = files.label or "label", dict(kinds or {}), None
    with Dataset(files, [label] if formula is None else [], n_jobs) as data:
        table = data.table
        if formula is not None:
            import_extra("formulaic", "formula", "A formula")
            from fastlogit.files.formulas import formula_for, typed_columns

            model = formula_for(formula, table, files, kinds, roles.values())
            label = model.outcomes[0]
        computed = model is not None and model.outcome is None  # the outcome, by the formula
        refuse(["failures"] * bool(failures and computed), "needs one column on the formula's left")
        labels = None if trials or failures or computed else _Outcomes(na_values)
        wanted = choose_columns(table, label, kinds, decimal)
        if model:
            needed = {*model.needed, *map(table.find, roles.values())}
            wanted.features = [name for name in wanted.features if name in needed]
            wanted.numeric = needed.intersection(wanted.numeric)
        wanted.features = [*wanted.features, wanted.label]
        wanted.numeric = () if na_values else wanted.numeric  # -99 is then told by its spelling
        batches = [(batch.cells, batch.codes) for batch in data.batches(wanted, labels)]
    if not batches:
        raise ValueError(f"There are no rows in {table.name}.")
    columns = {
        name: _blanked(joined_cells([cells[name] for cells, _ in batches]), na_values)
        for name in wanted.features
    }
    outcome = columns.pop(wanted.label)

    def find(name: str, option: str) -> str:
        with suppress(ValueError):
            if (own := table.find(name)) in columns:
                return str(own)
        raise ValueError(f"`{option}` names {name!r}, but the columns left are {list(columns)}.")

    roles = {option: find(name, option) for option, name in roles.items()}
    found: dict[str, Any] = {}
    for option, name in roles.items():
        read = _groups if option in ("cluster", "strata") else _numbers
        found[option] = _named(read(name, columns[name], decimal), name)
    spare = set(roles.values()).difference(model.needed if model else ())
    columns = {name: cells for name, cells in columns.items() if name not in spare}

    if computed:
        columns[wanted.label] = outcome
    elif labels is None:
        y = _numbers(wanted.label, outcome, decimal)
        if failures:
            found["trials"] = _named(y + found["failures"], roles["failures"])
        reference = reference if reference is None else Labels([0, 1]).class_of(reference)
    else:
        y = labels.decode(np.concatenate([codes for _, codes in batches]))
        labels.warn_of_slips()
        reference = labels.reference(reference, outcome)
        if len(labels.counts) > 2 and "0" in labels.counts and are_integers(labels.counts):
            warn(
                f"Each number in {wanted.label!r} is taken as a class. If they are counts, give "
                "`trials` or `failures`."
            )
    options = {"missing": "drop", "collinear": "drop"} | options
    options |= given(offset=found.get("offset"), trials=found.get("trials"))
    options |= given(sample_weight=found.get("weight"), strata=found.get("strata"))
    if weight and not (
        cluster or "weights" in options or are_whole(np.nan_to_num(found["weight"]))
    ):
        raise ValueError(
            f"`weight` counts identical rows, but column {roles['weight']!r} has fractions. For "
            "sampling or inverse-probability weights, give it as `survey_weight`."
        )
    if survey_weight:
        options |= {"sample_weight": found["survey_weight"], "weights": "survey"}
    if cluster:
        options = {"cov": "cluster", "groups": found["cluster"]} | options

    unfit = {n: _unfit(n, cells, decimal) for n, cells in columns.items() if n not in wanted.kinds}
    unfit = {name: why for name, why in unfit.items() if name not in (formula or "")}
    columns = {name: cells for name, cells in columns.items() if not unfit.get(name)}
    if not columns:
        raise ValueError("No column is left to be a term of the model.")
    encoder = TableEncoder(
        degree=degree,
        decimal=decimal,
        kinds={name: kind for name, kind in wanted.kinds.items() if name in columns},
        reference={find(name, "bases"): level for name, level in (bases or {}).items()},
        n_jobs=n_jobs,
    )
    X = as_table(columns).located(FIRST_ROW)
    options |= {"reference": reference, "n_jobs": n_jobs}
    if formula is None:
        fit = infer(X, _named(y, wanted.label), encoder=encoder, **options)
    else:
        typed = typed_columns(X, encoder)
        typed |= {} if computed else {wanted.label: y}
        fit = infer(formula, typed, **options)
    fit.notes += [
        f"Column {name!r} is left out, since {why}." for name, why in unfit.items() if why
    ]
    if not (weight or survey_weight or labels is None):
        for name in filter(_COUNT_NAME.fullmatch, fit.names):
            warn(f"Column {name!r} is a term. If it counts rows, name it as `weight` or `trials`.")
    return fit


class _Named(np.ndarray):
    """A column's values with its name, which `infer` reads as it does that of a series."""

    name = ""


def _named(values: Any, name: str) -> _Named:
    named: _Named = values.view(_Named)
    named.name = name
    return named


class _Outcomes(Labels):
    """Labels, of which a row may have none."""

    def __init__(self, na_values: Sequence[str] | None) -> None:
        super().__init__(several=False)
        self._na_values = set(NA_VALUES if na_values is None else na_values)

    def read(self, cells: Sequence[Cell], place: Callable[[int], str]) -> Codes:
        blank = {cell: None for cell in set(cells) if str(cell).strip() in self._na_values}
        return super().read([blank.get(cell, cell) for cell in cells] if blank else cells, place)

    def decode(self, codes: Codes) -> Any:
        return np.array([own[0] if own else None for own in self._codes], object)[codes]

    def reference(self, named: Any, column: Any) -> Any:
        """The class that is named, or else the first that the column declares, or the least."""
        classes = Labels(self.counts)
        if named is not None:
            return classes.class_of(named)
        if unwrapped(column)[1] == "ordered":
            declared = (classes.class_of(str(label)) for label in factorize(column)[0])
            return next((label for label in declared if label in self.counts), None)
        with suppress(ValueError):  # as text, 10 would come before 2
            return min(sorted(self.counts), key=float)
        return None


def _unfit(name: str, cells: Any, decimal: str | None) -> str | None:
    """Why a column cannot be a term, if it cannot."""
    if cells.null_count == len(cells):
        return "it is empty"
    if _ROW_NAMES.fullmatch(name) and len(cells.unique()) == len(cells):
        return "it only names the rows"
    if unwrapped(cells)[1] == "strings":
        survey = Survey(name, None, decimal, len(cells))
        # The encoder gives these errors and warnings, once it has seen the other columns.
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):
            survey.add({name: as_table({name: cells}).columns[0]})
            return "it holds names or free text" if survey.decide(set())[0] == "text" else None
    return None


def _blanked(cells: Any, na_values: Sequence[str] | None) -> Any:
    """An Arrow column, with a null for each cell that means no value."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if unwrapped(cells)[1] not in (("strings", "plain") if na_values else ("strings",)):
        return cells
    spelt = pc.utf8_trim_whitespace(cells.cast(pa.large_string()))
    markers = {"", *(NA_VALUES if na_values is None else na_values)}
    distinct = spelt.unique().drop_null()
    others = set(as_array(distinct[: 26 * 26 + len(markers)])) - markers
    if na_values is None and len(others) > 1 and all(map(_CODE.fullmatch, others)):
        markers.remove("NA")
    blank = pc.match_substring_regex(spelt, f"^({'|'.join(map(re.escape, markers))})$")
    return pc.if_else(blank, pa.nulls(1, cells.type)[0], cells)


def _numbers(name: str, cells: Any, decimal: str | None) -> Floats:
    """With NaN for an empty cell."""
    table = as_table({name: cells}).located(FIRST_ROW)
    encoder = TableEncoder(kinds={name: "number"}, decimal=decimal, missing="fill").fit(table)
    if words := encoder.columns_[name].words:
        raise ValueError(f"Column {name!r} must hold numbers, but has {words[0]!r}.")
    return encoder.columns_[name].values(table.columns[0])[0]


def _groups(name: str, cells: Any, _: str | None) -> Any:
    levels, codes = as_table({name: cells}).columns[0].levels
    return np.array([level or None for level in levels], object)[codes]
