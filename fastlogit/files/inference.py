"""Statistical inference on a table in files."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from fastlogit.exceptions import warn
from fastlogit.files.cells import (
    FIRST_ROW,
    Outcomes,
    as_groups,
    as_numbers,
    blanked,
    named,
    why_unfit,
)
from fastlogit.files.dataset import Dataset, joined_cells
from fastlogit.files.description import FilesOrPaths, as_files, choose_columns, given, refuse
from fastlogit.files.labels import Labels, are_integers
from fastlogit.runtime.extras import import_extra
from fastlogit.stats.inference.fit import infer
from fastlogit.stats.inference.results import Inference
from fastlogit.stats.inference.weights import are_whole
from fastlogit.tables.columns import as_table
from fastlogit.tables.encoder import TableEncoder

_COUNT_NAME = re.compile(r"(?i)freq(uency)?|counts?|n")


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
        labels = None if trials or failures or computed else Outcomes(na_values)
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
        name: blanked(joined_cells([cells[name] for cells, _ in batches]), na_values)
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
        cells, grouping = columns[name], option in ("cluster", "strata")
        values = as_groups(name, cells) if grouping else as_numbers(name, cells, decimal)
        found[option] = named(values, name)
    spare = set(roles.values()).difference(model.needed if model else ())
    columns = {name: cells for name, cells in columns.items() if name not in spare}

    if computed:
        columns[wanted.label] = outcome
    elif labels is None:
        y = as_numbers(wanted.label, outcome, decimal)
        if failures:
            found["trials"] = named(y + found["failures"], roles["failures"])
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

    unfit = {
        n: why_unfit(n, cells, decimal) for n, cells in columns.items() if n not in wanted.kinds
    }
    unfit = {name: why for name, why in unfit.items() if name not in (formula or "")}
    columns = {name: cells for name, cells in columns.items() if not unfit.get(name)}
    if not columns and (model is None or model.variables):
        raise ValueError("No column is left to be a term of the model.")
    encoder = TableEncoder(
        degree=degree,
        decimal=decimal,
        kinds={name: kind for name, kind in wanted.kinds.items() if name in columns},
        reference={find(name, "bases"): level for name, level in (bases or {}).items()},
        n_jobs=n_jobs,
    )
    X = as_table(columns or {wanted.label: outcome}).located(FIRST_ROW)
    options |= {"reference": reference, "n_jobs": n_jobs}
    if formula is None:
        fit = infer(X, named(y, wanted.label), encoder=encoder, **options)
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
