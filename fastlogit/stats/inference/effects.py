"""What a variable does, through all its terms: marginal effects, margins and odds ratios."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from fastlogit.problem.series import as_list
from fastlogit.runtime.types import Floats
from fastlogit.stats.confidence import critical_value
from fastlogit.stats.evaluation.calibration import quantiles
from fastlogit.stats.inference import summary
from fastlogit.stats.inference.averages import Averager, Averages
from fastlogit.stats.inference.estimable import breaks
from fastlogit.stats.inference.hypotheses import combinations
from fastlogit.stats.inference.likelihood import Maximum
from fastlogit.stats.inference.terms import ModelTerms
from fastlogit.stats.inference.variables import Block, Recipe
from fastlogit.stats.rendering import ResultTable, listing

FEW_VALUES = 10  # a number with no more than these has a margin at each,
PERCENTILES = np.array([0.1, 0.25, 0.5, 0.75, 0.9])  # and any other at these
MOST_MARGINS = 100_000  # each costs a pass over the rows
MARGIN_COLUMNS = ("label", "probability", "std_err", "low", "high")


class Effects(NamedTuple):
    names: list[str]
    values: Floats  # (names,), or (classes, names)
    errors: Floats


def average_effects(maximum: Maximum, terms: ModelTerms, root: Floats) -> Effects:
    """For each number the mean slope of the probability, and for each level the mean change."""
    terms.check_any("to have an effect")
    recipe, averager = terms.recipe, Averager(maximum, terms)
    levels = {name: recipe.levels(name) for name in terms.variables}
    numbers = [name for name, own in levels.items() if own is None]
    slopes = averager.slopes(numbers)
    found = {
        name: [(recipe.label(name, None), value, error)]
        for name, value, error in zip(numbers, slopes.values, slopes.errors(root), strict=True)
    }
    settings = [{name: level} for name, own in levels.items() for level in own or ()]
    means, first = averager.probabilities(settings), 0
    for name, own in levels.items():
        if own is not None:
            last = first + len(own)
            changes = Averages(*(each[first + 1 : last] - each[first] for each in means))
            labels = [recipe.label(name, level) for level in own[1:]]
            found[name] = list(zip(labels, changes.values, changes.errors(root), strict=True))
            first = last
    rows = [row for name in levels for row in found[name]]
    names, values, errors = zip(*rows, strict=True)
    return Effects(list(names), *(_by_class(np.array(each)) for each in (values, errors)))


def margins(
    maximum: Maximum,
    terms: ModelTerms,
    root: Floats,
    names: Sequence[str],
    at: Mapping[str, Any] | None,
    level: float,
    df: float,
) -> ResultTable:
    z, recipe = critical_value(level, df), terms.recipe
    given = _grid(terms, names, at)
    weights = maximum.sample.weights
    grid = {name: given.get(name) or _usual_values(recipe, name, weights) for name in names} | given
    if (count := math.prod(map(len, grid.values()))) > MOST_MARGINS:
        raise ValueError(f"That is {count:,} margins; the limit is {MOST_MARGINS:,}.")
    settings = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    means = Averager(maximum, terms).probabilities(settings)
    if np.isnan(means.values).all():
        tied = (
            r.sentence for r in terms.relations if set(r.columns) & set(recipe.columns_of(grid))
        )
        raise ValueError(
            f"No such margin of {listing(list(grid))} can be estimated, since not every row can be "
            f"given those values: {next(tied)}. Fit the rows that can, or join the variables."
        )
    n_classes, proba, errors = means.values.shape[1], means.values.ravel(), means.errors(root)
    columns: dict[str, Any] = {}
    for name in grid:
        kind = np.float64 if recipe.variables[name].levels is None else object
        values = np.fromiter((setting[name] for setting in settings), kind)
        columns[name + "_" * (name in MARGIN_COLUMNS)] = values.repeat(n_classes)
    if n_classes > 1:
        columns["label"] = np.tile(maximum.sample.targets.classes, len(settings))
    # On the scale of the log-odds, so that the ends are probabilities too.
    proba = proba.clip(0, 1)
    spread = proba * (1 - proba)
    reach = z * np.divide(errors.ravel(), spread, out=np.zeros(len(proba)), where=spread > 0)
    columns |= {"probability": proba, "std_err": errors.ravel()}
    columns |= {"low": expit(logit(proba) - reach), "high": expit(logit(proba) + reach)}
    titles = {name: name for name in grid} | summary.interval_titles(level)
    return ResultTable(columns, titles=titles | {"label": "class"})


def odds_ratios(
    maximum: Maximum,
    terms: ModelTerms,
    root: Floats,
    name: str,
    step: float | None,
    at: Mapping[str, Any] | None,
    level: float,
    df: float,
) -> ResultTable:
    recipe = terms.recipe
    own, grid = recipe.variable(name), _grid(terms, [name], at)
    if own.levels is not None and step is not None:
        raise ValueError(f"{name!r} is a category, so it has no step. Its levels are compared.")
    step = 1 if step is None else step
    if not (isinstance(step, Real) and math.isfinite(step) and step):
        raise ValueError(f"step must be a finite number other than 0. Got {step!r} instead.")
    for other, variable in recipe.variables.items():
        if other != name and other not in grid and set(variable.columns) & set(own.columns):
            grid[other] = recipe.levels(other) or []
    if own.levels is None and not recipe.is_linear(name):
        grid.setdefault(name, [])
    if open_ := [other for other, values in grid.items() if not values]:
        raise ValueError(
            f"The odds ratio of {name!r} depends on the value of {listing(open_)}. Choose it, as "
            f"in at={{{open_[0]!r}: {np.median(recipe.values(open_[0])):.6g}}}."
        )
    row, labels, mixes = Block(recipe.design, 0, 1), [], []
    for values in product(*grid.values()):
        setting = dict(zip(grid, values, strict=True))
        where = ", ".join(
            f"{k}={v:g}" if type(v) is float else f"{k}={v}" for k, v in setting.items()
        )
        start = setting.setdefault(name, own.levels[0] if own.levels else 0.0)
        ends = [end for end in own.levels if end != start] if own.levels else [start + step]
        for end in ends:
            change = f"{name}={end} against {start}" if own.levels else f"{name} {step:+g}"
            labels.append(change + f" at {where}" * bool(where))
            mix = np.zeros(len(recipe.names) + 1)
            difference = recipe.altered(row, setting | {name: end}) - recipe.altered(row, setting)
            mix[recipe.columns_of(setting)] = difference[:, 0]
            if breaks(terms.relations, recipe.columns_of(setting), difference)[0]:
                mix[:] = np.nan
            mixes.append(mix[[*terms.kept, -1]])
    return combinations(maximum, root, labels, np.array(mixes), level, df)


def _grid(
    terms: ModelTerms, names: Sequence[str], at: Mapping[str, Any] | None
) -> dict[str, list[Any]]:
    if not isinstance(at, Mapping | None):
        raise ValueError(f"at must be a dict from a variable to its values. Got {at!r} instead.")
    recipe, grid = terms.recipe, {}
    for name in [*names, *(at or ())]:
        if not terms.places(recipe.variable(name).columns):
            raise ValueError(f"{name!r} was left out of the model, since other terms imply it.")
    for name, values in (at or {}).items():
        listed = as_list(values) if np.ndim(values) else [values]
        grid[name] = [recipe.checked(name, value) for value in listed]
        if not listed:
            raise ValueError(f"at has no value for {name!r}.")
    return grid


def _usual_values(recipe: Recipe, name: str, weights: Floats) -> list[Any]:
    if (levels := recipe.levels(name)) is not None:
        return levels
    values, weights = recipe.values(name)[weights > 0], weights[weights > 0]
    if len(distinct := np.unique(values)) > FEW_VALUES:
        distinct = np.unique(quantiles(values, weights, PERCENTILES))
    return distinct.tolist()


def _by_class(values: Floats) -> Floats:
    return values[:, 0] if values.shape[1] == 1 else values.T
