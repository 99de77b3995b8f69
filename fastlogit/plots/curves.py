"""ROC and precision-recall curves, of one report or of several on the same axes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from fastlogit.linear_model.metrics import Ranking
from fastlogit.plots import canvas
from fastlogit.plots.canvas import GUIDE, MOST_NAMED, UNIT, Axes
from fastlogit.runtime.types import Floats
from fastlogit.stats.evaluation.report import Report
from fastlogit.stats.rendering import number

DASHES = ("-", "--", "-.", ":")  # of each report in turn, for those who cannot see the colours
FEW_CLASSES = 3  # whose legend lies inside
WORST_NAMED = 5  # of more classes than colours can tell apart


class Curve(NamedTuple):
    """What the legend says of a line."""

    turn: int  # how many reports were drawn before
    label: object  # of the report
    name: str  # of the class
    alone: bool  # whether the report has no other line
    area: str


_DRAWN: WeakKeyDictionary[Any, Curve] = WeakKeyDictionary()


def roc(report: Report, *, label: str | None = None, ax: Axes | None = None) -> Axes:
    """The ROC curve, of each class against the rest. Draw again on the axes to compare models.

    Parameters
    ----------
    report : Report
    label : str, default=None
        The model's name in the legend.
    ax : Axes, default=None
        Where to draw; None makes a figure. It is returned.
    """

    def points(ranking: Ranking) -> tuple[Floats, Floats, float]:
        no, yes = (np.append(0, sums / sums[-1]) for sums in (ranking.no, ranking.yes))
        return no, yes, ranking.auc

    interval, heading = "", "AUC"
    if report.auc_std_err > 0 and not np.isnan(ends := report.auc_conf_int()).any():
        interval, heading = f" ({ends[0]:.3f} to {ends[1]:.3f})", "AUC (95% interval)"
    ax, first = _draw(report, points, label, ax, interval)
    if first:
        ax.plot([0, 1], [0, 1], **GUIDE)
    _legend(ax, report, heading, "lower right")
    title = f"ROC: {_mean(report)}AUC {number(report.auc, '.3f')}" if first else "ROC"
    canvas.captions(ax, title, "false positive rate", "true positive rate")
    return ax


def precision_recall(report: Report, *, label: str | None = None, ax: Axes | None = None) -> Axes:
    """Precision against recall, of each class against the rest. Draw again to compare models.

    Parameters
    ----------
    report : Report
    label : str, default=None
        The model's name in the legend.
    ax : Axes, default=None
        Where to draw; None makes a figure. It is returned.
    """

    def points(ranking: Ranking) -> tuple[Floats, Floats, float]:
        recall, precision = np.append(0, ranking.yes / ranking.yes[-1]), ranking.precision
        return recall, np.append(precision[0], precision), ranking.average_precision

    ax, first = _draw(report, points, label, ax, drawstyle="steps-pre")
    _legend(ax, report, "average precision", "best")
    title = f"{_mean(report)}average precision {number(report.average_precision, '.3f')}"
    title = title.capitalize() if first else "Precision and recall"
    canvas.captions(ax, title, "recall", "precision")
    return ax


def width_of(report: Report) -> float:
    """The inches for the curves, and for a legend that stands beside them."""
    if len(report.measured) <= FEW_CLASSES:
        return 5
    return 5.8 + 0.07 * max(len(canvas.short(label)) for label in report.classes.tolist())


def _draw(
    report: Report,
    points: Callable[[Ranking], tuple[Floats, Floats, float]],
    label: object,
    ax: Axes | None,
    interval: str = "",
    **style: Any,
) -> tuple[Axes, bool]:
    """The axes, and whether this is their first report."""
    rankings = ((k, report.ranking(k)) for k in report.measured)
    found = {k: points(each) for k, each in rankings if each.yes[-1] and each.no[-1]}
    ax, alone = canvas.axes(ax, width_of(report)), len(report.measured) == 1
    turn = len({_DRAWN[line].turn for line in ax.lines if line in _DRAWN})
    named, inks = list(found), canvas.colours(MOST_NAMED)
    by_class = len(report.measured) <= MOST_NAMED  # so that it has one colour in every report
    if len(found) > MOST_NAMED:
        named = sorted(found, key=lambda k: found[k][2])[:WORST_NAMED]
        for k in found.keys() - named:
            ax.plot(*found[k][:2], color="0.8", linewidth=0.6, **style)
    for place, k in enumerate(named):
        x, y, area = found[k]
        ink = inks[turn % MOST_NAMED if alone else k if by_class else place]
        (line,) = ax.plot(x, y, color=ink, linestyle=DASHES[turn % len(DASHES)], **style)
        name = canvas.short(report.classes[k])
        name = f"class {name}" if alone and name.isdigit() else name
        _DRAWN[line] = Curve(turn, label, name, alone, f"{area:.3f}{interval}")
    ax.set(xlim=UNIT, ylim=UNIT)
    return ax, turn == 0


def _legend(ax: Axes, report: Report, heading: str, place: str) -> None:
    curves = {line: _DRAWN[line] for line in ax.lines if line in _DRAWN}
    several, labels = any(curve.turn for curve in curves.values()), []
    for turn, label, name, alone, area in curves.values():
        if label is not None or several:
            model = canvas.model_name(label, turn)
            name = model if alone else f"{model}, {name}"
        labels.append(f"{name}: {area}")
    if len(curves) < len(report.measured) > MOST_NAMED:
        heading = f"the lowest {heading}"
    if curves:
        inside = place if len(report.measured) <= FEW_CLASSES else ""
        canvas.legend(ax, list(curves), labels, inside, heading)


def _mean(report: Report) -> str:
    return "mean " if report.positive is None else ""
