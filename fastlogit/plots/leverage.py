"""The plot of how much each row sways a fit."""

from __future__ import annotations

import numpy as np

from fastlogit.plots import canvas
from fastlogit.plots.canvas import GUIDE, LITERAL, Axes
from fastlogit.stats.inference.results import Inference

ROWS_NAMED = 5
MOST_POINTS = 5000  # the rows with the most influence; the others would only hide each other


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
    named: list[int] = []  # the first few get their names, where those do not collide
    worst = flagged[:ROWS_NAMED]
    names = [canvas.short(name, 20) for name in found.table(worst, first_row).row.tolist()]
    for row, name in zip(worst, names, strict=True):
        beside = np.abs(x[named] - x[row]) < 0.015 * max(map(len, names)) * np.ptp(x)
        if not (beside & (np.abs(y[named] - y[row]) < 0.06 * np.ptp(y))).any():
            named.append(row)
            side = -1 if len(name) > 4 and x[row] > x.min() + np.ptp(x) / 2 else 1
            text = ax.annotate(name, (x[row], y[row]), (10 * side, -3), textcoords="offset points")
            text.set(ha="left" if side > 0 else "right", **LITERAL)
    ax.margins(0.12, 0.09)
    part = f", top {len(rows):,} rows" * (len(rows) < len(x))
    canvas.captions(ax, f"Influence (area: Cook's distance){part}", "leverage", "deviance residual")
    return ax
