"""What plots need of a fit's own rows and terms."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlogit.runtime.types import Floats
from fastlogit.stats.inference.results import Inference
from fastlogit.stats.inference.variables import Block


class Observed(NamedTuple):
    """A variable in the rows that have weight."""

    values: NDArray[Any]  # numbers or, if there are levels, positions among them
    levels: list[Any] | None
    is_date: bool  # in days since 1970


class ColumnUnit(NamedTuple):
    step: float  # a round change, of about the size that the rows show
    unit: str  # of that step, if it is not the user's own
    reference: str | None  # for a level, the one that it is compared with
    is_flag: bool  # whether it holds only 0 and 1


def variable_names(fit: Inference) -> list[str]:
    return list(fit._terms.variables)


def observed(fit: Inference, name: str) -> Observed:
    recipe = fit._terms.recipe
    values, levels = recipe.values(name)[fit._maximum.sample.weights > 0], recipe.levels(name)
    if levels is not None:
        return Observed(np.rint(values).astype(np.int64), levels, False)
    return Observed(values, None, _kind(fit, name) == "date")


def outcomes(fit: Inference) -> tuple[Floats, Floats, bool]:
    """Of the same rows: each class's share, the weights, and whether y held counts."""
    sample = fit._maximum.sample
    targets, used = sample.targets, sample.weights > 0
    shares = targets.values[used]
    if not targets.counted:
        shares = shares[:, None] == np.arange(len(targets.classes))
    return shares, sample.weights[used], targets.counted


def column_units(fit: Inference, places: Sequence[int]) -> dict[int, ColumnUnit]:
    """For some places among `names[1:]`."""
    terms, used = fit._terms, fit._maximum.sample.weights > 0
    recipe, block = terms.recipe, Block(terms.design, 0, terms.design.shape[0])
    alone = {j for term in terms.terms if len(term.factors) == 1 for j in term.columns}
    references: dict[int, str] = {}
    for name, columns in terms.variables.items():
        if levels := recipe.variables[name].levels:
            references |= dict.fromkeys(alone.intersection(columns), f"{name}={levels[0]}")
    units = {}
    for place in places:
        name = terms.names[place]
        if terms.step(place).startswith("each standard deviation"):
            units[place] = ColumnUnit(1, "standard deviation", None, False)
        else:
            values = block.columns([place])[0, used]
            is_flag = bool(np.isin(values, [0, 1]).all())
            unit = "day" if _kind(fit, name) == "date" else ""
            units[place] = ColumnUnit(_round_step(values), unit, references.get(place), is_flag)
    return units


def _round_step(values: Floats) -> float:
    """The power of ten nearest to the standard deviation; 1 wherever a unit is an ordinary step."""
    step = 10.0 ** round(math.log10(values.std()))
    return 1.0 if step < 1 and np.ptp(values) >= 1 else step


def _kind(fit: Inference, name: str) -> str | None:
    return getattr(fit.encoder.columns_.get(name), "kind", None) if fit.encoder else None
