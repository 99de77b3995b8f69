"""The fitted probability against one variable."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.plots import canvas
from fastlogit.plots.canvas import MOST_NAMED, Axes
from fastlogit.runtime.types import Floats
from fastlogit.stats.evaluation.calibration import quantiles
from fastlogit.stats.inference import plot_data
from fastlogit.stats.inference.results import Inference
from fastlogit.stats.rendering import listing

# Each point of a curve is a pass over the rows. Half are evenly spaced and half follow the rows,
# so that one far value does not turn the S into a step.
GRID = np.linspace(0, 1, 41)
GROUPS = 10  # of rows, each drawn as a dot,
FEW_VALUES = 20  # unless the variable has no more values than this
FEWEST_ROWS = 20  # in a group; the share of fewer says little
RUG = 2000  # marks; more would only hide each other


def probability(
    fit: Inference,
    variable: str | None = None,
    *,
    by: str | None = None,
    at: Mapping[str, Any] | None = None,
    level: float = 0.95,
    data: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """The fitted probability against a variable, with its confidence band and the data.

    The curve is `fit.margins`, so it is a mean over the rows' other variables. A category has a
    point and an interval for each level. Three or more classes have a curve each.

    Parameters
    ----------
    fit : Inference
    variable : str, default=None
        It may be left out if the model has only one.
    by : str, default=None
        Another variable, with a curve for each of its levels or usual values.
    at : dict, default=None
        A value at which to hold any other variable; for these two, a list of the values to draw.
    level : float, default=0.95
        The confidence level.
    data : bool, default=True
        Whether to draw the observed shares in groups of rows, which are not adjusted, and the rows.
    ax : Axes, default=None
        Where to draw; None makes a figure. It is returned.
    """
    known, at = plot_data.variable_names(fit), dict(at or {})
    if variable is None and len(known) > 1:
        raise ValueError(f"Name the variable to draw: {listing(list(map(repr, known)), 30)}.")
    variable = known[0] if variable is None else variable
    if by == variable:
        raise ValueError(f"by must be a variable other than {variable!r}.")
    held = {name: value for name, value in at.items() if name not in (variable, by)}
    if listed := [name for name, value in held.items() if np.ndim(value)]:
        raise ValueError(f"at has a list for {listed[0]!r}. For a curve each, give it as by.")
    x, (shares, weights, counted) = plot_data.observed(fit, variable), plot_data.outcomes(fit)
    if x.levels is None and variable not in at:
        even = np.linspace(x.values.min(), x.values.max(), len(GRID))
        at[variable] = np.union1d(even, quantiles(x.values, weights, GRID))
    varied = [variable] if by is None else [by, variable]
    table = fit.margins(*varied, at=at, level=level)
    # The varied ones come first, by whatever names the table has for them.
    *groups, settings = list(table.columns.values())[: len(varied)]
    group_of = groups[0] if groups else np.zeros(len(table))
    classes = range(len(fit.classes)) if len(fit.classes) > 2 else [1]
    class_of = np.resize(classes, len(table))
    series = [(group, k) for group in dict.fromkeys(group_of.tolist()) for k in classes]
    if len(series) > MOST_NAMED:
        raise ValueError(f"That is {len(series)} curves, but colours tell only {MOST_NAMED} apart.")

    levels = None if x.levels is None else list(dict.fromkeys(settings.tolist()))
    matching = np.ones(len(weights), bool)  # the rows that have the levels that are held
    for name, column in zip(held, list(table.columns.values())[len(varied) :], strict=False):
        if plot_data.observed(fit, name).levels is not None:
            matching &= _rows_with(fit, name, column[0])
    ax, handles, labels = canvas.axes(ax, 8), [], []
    for turn, ((group, k), ink) in enumerate(zip(series, canvas.colours(len(series)), strict=True)):
        own = table.take(np.flatnonzero((group_of == group) & (class_of == k)))
        values, rows = x.values, matching & _rows_with(fit, by, group)
        where = own[list(own.columns)[len(varied) - 1]]
        if x.levels is None or levels is None:
            own, where = own.take(np.argsort(where)), np.sort(where)
            ax.fill_between(
                where, own.low, own.high, color=ink, alpha=0.25 / len(series) ** 0.5, lw=0
            )
            handles += ax.plot(where, own.probability, color=ink)
        else:
            dodge = 0.6 * ((turn + 0.5) / len(series) - 0.5)
            where = np.array([levels.index(value) for value in where]) + dodge
            ax.vlines(where, own.low, own.high, [ink])
            handles += ax.plot(where, own.probability, "s", color=ink, markersize=5)
            values = np.array([levels.index(v) if v in levels else -1 for v in x.levels])[values]
            rows, values = rows & (values >= 0), values + dodge + 0.15 / len(series)
        if data and rows.any():
            _dots(ax, values[rows], shares[rows, k], weights[rows], ink, levels is None)
            if levels is None and (counted or len(classes) == 1):
                _rows(ax, values[rows], shares[rows, k], ink, counted)
        names = [_spelt(group)] * (by is not None)
        names += [f"{fit.outcome}={fit.classes[k]}"] * (len(classes) > 1)
        labels.append(", ".join(map(canvas.short, names)) or "fitted")

    others = len(known) > len(varied) + len(held)
    if data and len(ax.collections) > len(series):
        handles += ax.plot([], [], "o", color="0.3", mfc="white")
        labels.append("observed, unadjusted" if others or held else "observed")
    canvas.legend(ax, handles, labels, title="" if by is None else canvas.short(by))
    _scale(ax, levels, x.is_date)
    notes = [f"at {name}={_spelt(value)}" for name, value in held.items()]
    notes += ["averaged over the other variables"] * others
    title = f"Fitted probability and {100 * level:g}% interval"
    title += f"\n{canvas.short(', '.join(notes), 64)}" * bool(notes)
    event = f" of {canvas.short(f'{fit.outcome}={fit.classes[1]}')}" * (len(classes) == 1)
    canvas.captions(ax, title, canvas.short(variable, 64), f"probability{event}")
    return ax


def _rows_with(fit: Inference, by: str | None, value: Any) -> NDArray[np.bool_]:
    """The rows that a curve is of. A number with many values has none for any one."""
    if by is None:
        return np.array(True)
    values, levels, _ = plot_data.observed(fit, by)
    if levels is not None:
        return values == (levels.index(value) if value in levels else -1)
    return np.isclose(values, value, 1e-9, 0) & (len(np.unique(values)) <= FEW_VALUES)


def _dots(ax: Axes, x: Floats, shares: Floats, weights: Floats, ink: Any, number: bool) -> None:
    """The observed share at each value or, of a number that has many, in each of a few groups."""
    values, groups = np.unique(x, return_inverse=True)
    if number and len(values) > FEW_VALUES:
        count = np.clip(len(x) // FEWEST_ROWS, 3, GROUPS)
        groups = np.searchsorted(quantiles(x, weights, np.arange(1, count) / count), x)
    totals, *sums = (np.bincount(groups, weights * each) for each in (1, x, shares))
    where, observed = (each[totals > 0] / totals[totals > 0] for each in sums)
    areas = 8 + 32 * totals[totals > 0] / totals.max()
    ax.scatter(where, observed, areas, facecolors="white", edgecolors=[ink], zorder=3)


def _rows(ax: Axes, x: Floats, shares: Floats, ink: Any, counted: bool) -> None:
    """A mark for each row: at its share of the trials, or along the top or the bottom."""
    rows = np.random.default_rng(0).permutation(len(x))
    x, shares = x[rows], shares[rows]
    if counted:
        ax.plot(x[:RUG], shares[:RUG], ".", color=ink, alpha=0.35, markeredgewidth=0)
        return
    for edge, marker in (0, 2), (1, 3):  # Matplotlib's ticks that point up and down
        own = x[shares == edge][:RUG]
        style = {"marker": marker, "color": ink, "alpha": 0.4, "linestyle": ""}
        ax.plot(own, np.full(len(own), edge), transform=ax.get_xaxis_transform(), **style)


def _scale(ax: Axes, levels: list[Any] | None, is_date: bool) -> None:
    highest = ax.dataLim.y1  # a rare outcome's curve would otherwise lie along the bottom
    ax.set_ylim(np.array([-0.05, 1.05]) * (1.05 * highest if 0 < highest < 0.3 else 1))
    if levels is not None:
        ax.set_xlim(-0.5, len(levels) - 0.5)
        slanted = len(levels) * max(len(str(level)) for level in levels) > 50
        canvas.name_ticks(ax.xaxis, map(_spelt, levels), **(canvas.SLANTED if slanted else {}))
    elif is_date:  # Matplotlib counts days from 1970 too
        dates = canvas.matplotlib("dates")
        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator())
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))


def _spelt(value: Any) -> str:
    return f"{value:,.8g}" if isinstance(value, float) else str(value)
