"""Plots of an Inference."""

from __future__ import annotations

import numpy as np

from fastlogit.plots import canvas
from fastlogit.plots.canvas import GUIDE, LITERAL, ROW_HEIGHT, Axes
from fastlogit.stats.inference.results import Inference

MOST_RATIOS = 40
ROWS_NAMED = 5
MOST_POINTS = 5000  # the rows with the most influence; the others would only hide each other


def odds_ratios(
    fit: Inference,
    *,
    level: float = 0.95,
    method: str = "wald",
    top: int = MOST_RATIOS,
    ax: Axes | None = None,
) -> Axes:
    """A forest plot of the odds ratios, grey where the interval holds 1.

    Parameters
    ----------
    fit : Inference
    level : float, default=0.95
    method : {"wald", "profile"}, default="wald"
        As for `Inference.conf_int`.
    top : int, default=40
        The most terms; those with the largest z are drawn.
    ax : Axes, default=None
        Where to draw; None makes a figure. It is returned.
    """
    table = fit.table(level, method)
    slopes = np.flatnonzero(np.arange(len(table)) % len(fit.names))
    shown = np.sort(slopes[np.argsort(-np.abs(table.z[slopes]), kind="stable")[:top]])
    labels = [canvas.short(term) for term in table.term[shown]]
    if fit.coef.ndim == 2:
        pairs = zip(table.label[shown], table.term[shown], strict=True)
        labels = [canvas.pair(label, term) for label, term in pairs]
    ax = canvas.axes(ax, 7.6, forest_height(len(shown)))
    low, ratio, high = (
        np.exp(table[end][shown].clip(-200, 200)) for end in ("low", "coef", "high")
    )
    places, inks = np.arange(len(shown)), np.where((low > 1) | (high < 1), "C0", "0.55").tolist()
    ax.axvline(1, **GUIDE)
    ax.hlines(places, low, high, inks)
    ax.scatter(ratio, places, 24, inks, zorder=3)
    ax.set(xscale="log", ylim=(len(shown) - 0.4, -0.6))
    ax.set_yticks(places, labels, **LITERAL)
    _plain_ticks(ax)
    classes = [canvas.short(f"{fit.outcome}={label}", 24) for label in fit.classes]
    title = f"Odds of {classes[1]}" if fit.coef.ndim == 1 else f"Odds against {classes[0]}"
    part = f"; the clearest {len(shown)} of {len(slopes)}" * (len(shown) < len(slopes))
    canvas.captions(ax, title, f"odds ratio and {100 * level:g}% interval{part}")
    return ax


def forest_height(count: int) -> float:
    return 1.6 + ROW_HEIGHT * min(count, 4 * MOST_RATIOS)


def influence(fit: Inference, *, first_row: int = 0, ax: Axes | None = None) -> Axes:
    """Residual against leverage, with areas by Cook's distance. Flagged rows are red.

    Parameters
    ----------
    fit : Inference
    first_row : int, default=0
        The number to print for the first row of X, if it has no index.
    ax : Axes, default=None
        Where to draw; None makes a figure. It is returned.
    """
    found = fit.influence()
    rows, flagged = found.largest(MOST_POINTS)[::-1], found.flagged
    largest = max(float(np.nanmax(found.cooks_distance, initial=0)), found.threshold)
    areas = 6 + 250 * np.nan_to_num(found.cooks_distance[rows] / largest, nan=1)
    inks = np.where(np.isin(rows, flagged), "C3", "C0").tolist()
    ax = canvas.axes(ax)
    ax.axhline(0, **GUIDE)
    x, y = found.leverage, found.deviance_residuals
    ax.scatter(x[rows], y[rows], areas, inks, alpha=0.55, linewidths=0)
    named: list[int] = []  # the first few get their numbers, where those do not collide
    for row in flagged[:ROWS_NAMED]:
        beside = np.abs(x[named] - x[row]) < 0.015 * len(str(len(x))) * np.ptp(x)
        if not (beside & (np.abs(y[named] - y[row]) < 0.06 * np.ptp(y))).any():
            named.append(row)
            name = canvas.short(found.table(np.array([row]), first_row).row[0])
            ax.annotate(
                name, (x[row], y[row]), (9, -3), textcoords="offset points", **canvas.LITERAL
            )
    ax.margins(0.12, 0.09)
    part = f", top {len(rows):,} rows" * (len(rows) < len(x))
    canvas.captions(ax, f"Influence (area: Cook's distance){part}", "leverage", "deviance residual")
    return ax


def _plain_ticks(ax: Axes) -> None:
    """Ratios such as 0.5 and 2, where a logarithmic axis would write powers of ten."""
    ticker, decades = canvas.matplotlib("ticker"), np.ptp(np.log10(ax.get_xlim()))
    steps = (1, 2, 5) if decades < 3 else (1,)
    locator = ticker.MaxNLocator(5) if decades < 1 else ticker.LogLocator(subs=steps, numticks=6)
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:.10g}" if decades < 1 else "{x:g}"))
    ax.xaxis.set_minor_locator(ticker.NullLocator())
