"""The forest plot of a fit's odds ratios."""

from __future__ import annotations

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from fastlogit.base.parameters import COUNT
from fastlogit.plots import canvas
from fastlogit.plots.canvas import GUIDE, LITERAL, ROW_HEIGHT, Axes
from fastlogit.runtime.types import Floats
from fastlogit.stats.inference import plot_data
from fastlogit.stats.inference.results import Inference
from fastlogit.stats.rendering import listing, number

MOST_RATIOS = 40
LONGEST_TERM = 44
REACH = math.log(30)  # an interval that goes further beyond every estimate would squeeze the rest
LARGEST_LOG = 200.0  # Matplotlib's logarithmic axis overflows well before a float does


def odds_ratios(
    fit: Inference,
    *,
    level: float = 0.95,
    method: str = "wald",
    top: int = MOST_RATIOS,
    per: float | Mapping[str, float] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A forest plot of the odds ratios, with their numbers; grey where the interval holds 1.

    A spline has no one ratio, so it is only named. `probability` draws it.

    Parameters
    ----------
    fit : Inference
    level : float, default=0.95
    method : {"wald", "profile"}, default="wald"
        As for `Inference.conf_int`.
    top : int, default=40
        The most terms; those with the largest z are drawn.
    per : float or dict, default=None
        The step that a ratio is for: one for all the numbers, or one for each that is named. The
        others have a power of ten near their standard deviation. A label says any step but 1.
    ax : Axes, default=None
        Where to draw; None makes a figure. It is returned.
    """
    COUNT.check("odds_ratios", "top", top)
    names, z = fit.names[1:], np.atleast_2d(fit.z_values)[:, 1:]
    curved, multiplied = plot_data.curved_terms(fit), plot_data.multiplied_columns(fit)
    ratios = np.flatnonzero(np.tile([j not in curved for j in range(len(names))], len(z)))
    shown = np.sort(ratios[np.argsort(-np.abs(z.ravel()[ratios]), kind="stable")[:top]])
    equations, terms = np.divmod(shown, len(names))
    units = plot_data.column_units(fit, np.unique(terms).tolist())
    given = _given_steps(per, names, units)
    steps = np.array([given.get(names[j], units[j].step) for j in terms])
    ends = fit.conf_int(level, method).reshape(len(z), -1, 2)[equations, 1 + terms]
    logs = steps * np.array([np.atleast_2d(fit.coef)[equations, 1 + terms], *ends.T])

    classes = [canvas.short(f"{fit.outcome}={label}") for label in fit.classes]
    rows: list[tuple[str, str]] = []  # the text on the left, and on the right
    places, references, headings = [], [], []
    last: tuple[int, str | None] = (-1, None)
    for k, j, step, own in zip(equations, terms, steps, logs.T, strict=True):
        reference = units[j].reference
        if len(z) > 1 and k != last[0]:
            headings.append(len(rows))
            rows.append((classes[1 + k], ""))
        if reference is not None and (k, reference) != last:
            references.append(len(rows))
            rows.append((canvas.short(reference, LONGEST_TERM), "reference"))
        places.append(len(rows))
        text = "{} ({} to {})".format(*map(_ratio, own))
        name = canvas.short(units[j].name, LONGEST_TERM) + _per(step, units[j].unit)
        rows.append((name + " \N{DAGGER}" * (j in multiplied), text))
        last = k, reference
    rows += [(canvas.short(t, LONGEST_TERM), "a curve") for t in dict.fromkeys(curved.values())]

    left, right = zip(*rows, strict=True)
    ax, own_figure = canvas.axes(ax), ax is None
    _intervals(ax, np.array(places, int), logs)
    ax.plot(np.ones(len(references)), references, "o", color="0.4", mfc="white", markersize=5)
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.set_yticks(range(len(rows)), left, **LITERAL)
    for row in headings:
        ax.get_yticklabels()[row].set_fontweight("bold")
    numbers = ax.secondary_yaxis("right")
    numbers.set_yticks(range(len(rows)), right)
    for side in ax, numbers:
        side.tick_params(axis="y", length=0, pad=6)
    title = f"Odds of {classes[1]}" if len(z) == 1 else f"Odds against {classes[0]}"
    part = f"; the clearest {len(shown)} of {len(ratios):,}" * (len(shown) < len(ratios))
    if multiplied.intersection(terms.tolist()):
        part += "\n\N{DAGGER} where what it is multiplied by is 0"
    canvas.captions(ax, title, f"odds ratio and {100 * level:g}% interval{part}")
    if own_figure:
        ax.figure.set_size_inches(size_of(ax))  # type: ignore[union-attr]
    return ax


def size_of(ax: Axes) -> tuple[float, float]:
    """The inches that a forest plot's rows and their text need."""
    sides = [[text.get_text() for text in each.get_yticklabels()] for each in (ax, *ax.child_axes)]
    letters = sum(max(map(len, side)) for side in sides)
    return 4 + 0.08 * letters, 1.4 + ROW_HEIGHT * min(len(sides[0]), 4 * MOST_RATIOS)


def _given_steps(
    per: Any, names: list[str], units: Mapping[int, plot_data.ColumnUnit]
) -> Mapping[str, float]:
    if per is None:
        return {}
    steps = per.values() if isinstance(per, Mapping) else [per]
    if not all(isinstance(step, Real) and 0 < float(step) < math.inf for step in steps):
        raise ValueError(f"per must be a step above 0, or a dict of them. Got {per!r} instead.")
    if not isinstance(per, Mapping):
        return {names[j]: per for j, unit in units.items() if not unit.is_flag}
    if unknown := [name for name in per if name not in names]:
        raise ValueError(f"There is no term {unknown[0]!r}. The terms are {listing(names, 30)}.")
    return per


def _per(step: float, unit: str) -> str:
    if step == 1:
        return f", per {unit}" * bool(unit)
    return f", per {step:,.10g}" + f" {unit}s" * bool(unit)


def _ratio(log: float) -> str:
    with np.errstate(over="ignore"):
        ratio = float(np.exp(log))
    if 0.1 <= ratio < 100:
        return number(ratio, "ratio" if abs(ratio - 1) < 0.005 else ".2f")
    return number(ratio, ",.0f" if 100 <= ratio < 1e6 else ".2g")


def _intervals(ax: Axes, places: Any, logs: Floats) -> None:
    """An end that is off the axis, or could not be found, is an arrowhead."""
    coef, low, high = logs.clip(-LARGEST_LOG, LARGEST_LOG)
    low, high = np.nan_to_num(low, nan=-LARGEST_LOG), np.nan_to_num(high, nan=LARGEST_LOG)
    least = max(low.min(initial=0), coef.min(initial=0) - REACH)
    most = min(high.max(initial=0), coef.max(initial=0) + REACH)
    inks = np.where((low > 0) | (high < 0), "C0", "0.55")
    ax.set_xscale("log")
    ax.axvline(1, **GUIDE)
    ax.hlines(places, np.exp(low.clip(least)), np.exp(high.clip(None, most)), inks.tolist())
    ax.scatter(np.exp(coef), places, 24, inks.tolist(), zorder=3)
    for cut, end, marker in (low < least, least, "<"), (high > most, most, ">"):
        if cut.any():
            ends = np.full(cut.sum(), np.exp(end))
            ax.scatter(ends, places[cut], 24, inks[cut].tolist(), marker=marker)
    margin = 0.05 * (most - least) or 1
    ax.set_xlim(np.exp(least - margin), np.exp(most + margin))
    _plain_ticks(ax)


def _plain_ticks(ax: Axes) -> None:
    """Ratios such as 0.5 and 2, where a logarithmic axis would write powers of ten."""
    ticker, decades = canvas.matplotlib("ticker"), np.ptp(np.log10(ax.get_xlim()))
    steps = (1, 1.5, 2, 3, 5, 7) if decades < 1 else (1, 2, 5) if decades < 3 else (1,)
    locator = ticker.LogLocator(subs=steps, numticks=6)
    if decades < 0.4:
        locator = ticker.MaxNLocator(5, steps=[1, 2, 5, 10])
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:.10g}" if decades < 1 else "{x:g}"))
    ax.xaxis.set_minor_locator(ticker.NullLocator())
