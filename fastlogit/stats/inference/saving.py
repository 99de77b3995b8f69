"""A fit as a classifier, which is what a model file holds."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastlogit.linear_model.logistic import unpenalised_model
from fastlogit.runtime.types import Floats
from fastlogit.stats.inference.likelihood import Maximum
from fastlogit.stats.inference.terms import ModelTerms
from fastlogit.stats.inference.variables import Block, Recipe
from fastlogit.stats.rendering import listing
from fastlogit.tables.cells import level_name
from fastlogit.tables.classifier import table_model
from fastlogit.tables.encoder import TableEncoder


def as_classifier(maximum: Maximum, terms: ModelTerms, offset_order: list[int] | None) -> Any:
    terms.check_any("to save")
    recipe, encoder = terms.recipe, terms.encoder
    weights = np.zeros((len(recipe.names) + 1, maximum.weights.shape[1]))
    weights[[*terms.kept, -1]] = maximum.weights
    weights[-1] -= maximum.sample.shift @ maximum.weights[:-1]
    if terms.formula:
        _check_holds_no_code(terms)
    if encoder is None and (terms.formula or recipe.design.names is not None):
        encoder, weights = _as_table_model(recipe, weights, terms.source_names)
    targets = maximum.sample.targets
    if offset_order:  # a classifier takes offsets in the order of its classes
        back = np.argsort(offset_order)
        targets, weights = replace(targets, classes=targets.classes[back]), weights[:, back]
    model = unpenalised_model(targets, weights)
    return model if encoder is None else table_model(encoder, model)


def _check_holds_no_code(terms: ModelTerms) -> None:
    assert terms.formula is not None
    uses, recipe = terms.formula.uses, terms.recipe
    made = [t.name for t in recipe.terms if len(t.factors) > 1 or not uses[t.factors[0]].is_whole]
    if made:
        raise ValueError(
            f"A model file holds no code, so it cannot make {listing(made)} from new rows. Compute "
            "such terms as columns and fit those, or keep this fit with pickle."
        )


def _as_table_model(recipe: Recipe, weights: Floats, names: list[str]) -> tuple[Any, Floats]:
    """An encoder that reads the variables of an additive model, and the weights of its features."""
    variables = dict(zip(names, recipe.variables, strict=True))
    levels = {name: recipe.variables[own].levels for name, own in variables.items()}
    longest = max(len(own or "01") for own in levels.values())
    sample = {
        name: np.resize(np.array(own or [0, 1], object), longest) for name, own in levels.items()
    }
    encoder = TableEncoder(
        kinds={name: recipe.kind(own) for name, own in variables.items()},
        reference={name: own[0] for name, own in levels.items() if own},
        missing="error",
        unseen="error",
    ).fit(
        sample
        | {n: np.zeros(longest, "M8[D]") for n, v in variables.items() if recipe.kind(v) == "date"}
    )
    row, slopes, intercept = Block(recipe.design, 0, 1), [], weights[-1].copy()
    for name, variable in variables.items():
        own = weights[recipe.variables[variable].columns]
        if (known := levels[name]) is None:
            slopes.append(own.sum(axis=0))
            continue
        scores = {level_name(v): recipe.altered(row, {variable: v})[:, 0] @ own for v in known}
        if len(scores) < len(known):
            raise ValueError(
                f"Some levels of {name!r} differ only in spacing or spelling, and a model file "
                "would read them as one. Rename them."
            )
        base = scores[level_name(known[0])]
        slopes += [scores[level] - base for level in encoder.columns_[name].levels]
        intercept += base
    return encoder, np.array([*slopes, intercept])
