"""The formula to try where the log-odds bend."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from fastlogit.stats.inference.terms import ModelTerms
from fastlogit.stats.inference.variables import Recipe, quoted

FEW_VALUES = 6  # a spline would have about as many coefficients as there are levels
SKEWED = 1.0  # the skewness from which a positive column is usually better on a log scale


def bent_formula(terms: ModelTerms, curved: Sequence[str], outcome: str) -> str | None:
    """The model, with a curve for each of the `curved` columns; None if no formula can say it."""
    recipe, curves = terms.recipe, {}
    for term in terms.terms:
        if terms.title(term) in curved and (name := recipe.variable_of(term)):
            curves[name] = _curve(recipe, name)
    # A curve takes the place of a variable's other forms, such as its square.
    replaced = {
        t.factors[0]: curves[v] for t in terms.terms if (v := recipe.variable_of(t)) in curves
    }
    right = []
    for term in terms.terms:
        powers = Counter(term.factors).items()
        factors = [replaced.get(name) or recipe.spelling(name, power) for name, power in powers]
        if None in factors:
            return None
        right.append(":".join(dict.fromkeys(map(str, factors))))
    left = terms.formula.text.partition("~")[0].strip() if terms.formula else quoted(outcome)
    return f"{left} ~ {' + '.join(dict.fromkeys(right))}" if curves else None


def _curve(recipe: Recipe, name: str) -> str:
    values = recipe.values(name)
    if len(np.unique(values)) <= FEW_VALUES:
        return f"C({quoted(name)})"
    skewness = (((values - values.mean()) / values.std()) ** 3).mean()
    if recipe.is_linear(name) and values.min() > 0 and skewness > SKEWED:
        return f"log({quoted(name)})"
    return f"bs({quoted(name)}, df=4)"
