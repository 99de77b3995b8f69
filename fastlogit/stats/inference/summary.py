"""Estimates put into tables and sentences."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, stdtr

from fastlogit.runtime.types import Floats
from fastlogit.stats.inference.terms import ModelTerms
from fastlogit.stats.rendering import ResultTable, listing, number


def two_sided(z: Floats, df: float) -> Floats:
    tail: Any = stdtr(df, -np.abs(z)) if df < np.inf else ndtr(-np.abs(z))
    return 2 * tail


def wald_table(
    names: list[str],
    classes: NDArray[Any],
    what: str,
    values: Floats,
    errors: Floats,
    ends: Floats,
    level: float,
    df: float,
    z: Floats | None = None,
) -> ResultTable:
    """`values` and `errors` are (names,) or (classes, names), and `ends` has a last axis of 2.
    `what` is "effect" or "coef", which brings the odds ratios too. `z` replaces Wald's."""
    z, (low, high) = (values / errors if z is None else z).ravel(), ends.reshape(-1, 2).T
    columns: dict[str, Any] = {"label": classes.repeat(len(names))} if values.ndim == 2 else {}
    columns["term"] = np.array(names * (values.size // len(names)), object)
    columns |= {
        what: values.ravel(),
        "std_err": errors.ravel(),
        "z": z,
        "p_value": two_sided(z, df),
    }
    columns |= {"low": low, "high": high}
    lower, upper = interval_titles(level).values()
    ratios = {"odds_ratio": "odds ratio", "odds_ratio_low": lower, "odds_ratio_high": upper}
    if what == "coef":
        columns |= zip(ratios, odds([values.ravel(), low, high]), strict=True)
    titles = {"label": "class", "p_value": "p", "low": lower, "high": upper}
    titles["z"] = "t" if df < np.inf else "z"
    formats = {"z": ".2f", "p_value": "p"} | dict.fromkeys(ratios, "ratio")
    return ResultTable(columns, formats, titles | ratios)


def interval_titles(level: float) -> dict[str, str]:
    return {"low": f"{50 - 50 * level:g}%", "high": f"{50 + 50 * level:g}%"}


def odds(log_odds: Any) -> Floats:
    with np.errstate(over="ignore"):
        return np.exp(log_odds)


def meaning(terms: ModelTerms, term: int, coef: float, event: str) -> str:
    """What a term's coefficient does to the odds of `event`, in a sentence."""
    cause = terms.step(term)
    opening, ending = "Other terms being equal", ""
    if products := [terms.names[t] for t in terms.tied_to(term)]:
        opening = "Through its own term alone"
        ending = f" Its whole effect also depends on {listing(products, 4)}."
    ratio = number(float(odds(coef)), "ratio")
    ratio = ratio.rstrip("0").rstrip(".") if "." in ratio and "e" not in ratio else ratio
    move = f"the log-odds {'fall' if coef < 0 else 'rise'} by {abs(coef):.3g}"
    return f"{opening}, {cause} multiplies the odds of {event} by {ratio}; {move}.{ending}"


def chance(probability: float) -> str:
    """Three digits, but never a certainty by rounding."""
    if not 1e-300 < probability < 0.999:
        return "above 0.999" if probability > 0.5 else "below 1e-300"
    return f"{probability:.3g}"
