"""What plots need of a fit's own rows and terms."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlogit.runtime.types import Floats
from fastlogit.stats.inference.results import Inference
from fastlogit.stats.inference.variables import AGAINST, Block


class Observed(NamedTuple):
    """A variable in the rows that have weight."""

    values: NDArray[Any]  # numbers or, if there are levels, positions among them
    levels: list[Any] | None
    is_date: bool  # in days since 1970


class ColumnUnit(NamedTuple):
    name: str
    step: float  # a round change, of about the size that the rows show
    unit: str = ""  # of that step, if it is not the user's own
    is_flag: bool = False  # whether it holds only 0 and 1
    reference: str | None = None  # for a level, the one that it is compared with


def variable_names(fit: Inference) -> list[str]:
    fit._terms.check_any("to draw")
    return list(fit._terms.variables)


def has_formula(fit: Inference) -> bool:
    return fit._terms.formula is not None


def observed(fit: Inference, name: str) -> Observed:
    recipe = fit._terms.recipe
    values, levels = recipe.values(name)[fit._maximum.sample.weights > 0], recipe.levels(name)
    if levels is not None:
        return Observed(np.rint(values).astype(np.int64), levels, False)
    return Observed(values, None, _kind(fit, name) == "date")


def outcomes(fit: Inference) -> tuple[Floats, Floats, bool]:
    """Of the same rows: each class's share, the weights, and whether y held counts."""
    sample = fit._maximum.sample
    used = sample.weights > 0
    return sample.class_shares()[used], sample.weights[used], sample.targets.counted


def curved_terms(fit: Inference) -> dict[int, str]:
    """The term of each column of a spline, or of a product with one. Their ratios mean nothing."""
    terms = fit._terms
    numbers = [
        set(columns)
        for name, columns in terms.variables.items()
        if len(columns) > 1 and terms.recipe.variables[name].levels is None
    ]
    curves = {
        term.factors[0]
        for term in terms.terms
        if len(term.factors) == 1 < len(term.columns)
        and AGAINST not in terms.step(term.columns[0])
        and any(own.issuperset(term.columns) for own in numbers)
    }
    return {j: t.name for t in terms.terms if curves.intersection(t.factors) for j in t.columns}


def multiplied_columns(fit: Inference) -> set[int]:
    """Those that are also part of a product, so that a ratio is not their whole effect."""
    terms = fit._terms.terms
    products = [term for term in terms if len(term.factors) > 1]
    return {j for term in terms if any(map(term.is_within, products)) for j in term.columns}


def column_units(fit: Inference, places: Sequence[int]) -> dict[int, ColumnUnit]:
    """For some places among `names[1:]`."""
    fit._terms.check_any("to draw")
    terms, used = fit._terms, fit._maximum.sample.weights > 0
    block = Block(terms.design, 0, terms.design.shape[0])
    factors_of = {j: term.factors for term in terms.terms for j in term.columns}
    alone = {term.factors[0]: term.columns[0] for term in terms.terms if len(term.factors) == 1}

    def unit_of(place: int) -> ColumnUnit:
        name, said, factors = terms.names[place], terms.step(place), factors_of[place]
        if AGAINST in said:
            level, _, reference = said.removesuffix(",").partition(AGAINST)
            return ColumnUnit(level, 1, is_flag=True, reference=reference)
        if said.startswith("each standard deviation"):
            return ColumnUnit(name, 1, "standard deviation")
        if len(factors) > 1 and all(factor in alone for factor in factors):
            # The spread of a year times a level would be that of 0 and 2000, not of the years.
            parts = [unit_of(alone[factor]) for factor in factors]
            step = math.prod(part.step for part in parts)
            return ColumnUnit(name, step, is_flag=all(part.is_flag for part in parts))
        values = block.columns([place])[0, used]
        unit = "day" if _kind(fit, name) == "date" else ""
        return ColumnUnit(name, _round_step(values), unit, bool(np.isin(values, [0, 1]).all()))

    return {place: unit_of(place) for place in places}


def _round_step(values: Floats) -> float:
    """The power of ten nearest to the standard deviation; 1 wherever a unit is an ordinary step."""
    step = 10.0 ** round(math.log10(values.std()))
    return 1.0 if step < 1 and np.ptp(values) >= 1 else step


def _kind(fit: Inference, name: str) -> str | None:
    if fit.encoder:
        return getattr(fit.encoder.columns_.get(name), "kind", None)
    return fit._terms.recipe.kind(name) if name in fit._terms.recipe.variables else None
