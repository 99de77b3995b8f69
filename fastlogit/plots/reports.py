"""Plots of a Report."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from fastlogit.linear_model.metrics import Ranking
from fastlogit.plots import canvas
from fastlogit.plots.canvas import GUIDE, MOST_NAMED, Axes
from fastlogit.runtime.types import Floats
from fastlogit.stats.evaluation.report import Report
from fastlogit.stats.inference.results import Inference
from fastlogit.stats.rendering import number

MOST_TICKS = 50
UNIT = (-0.02, 1.02)


def roc(report: Report, *, ax: Axes | None = None) -> Axes:
    """The ROC curve, of each class against the rest.

    Parameters
    ----------
    report : Report
    ax : Axes, default=None
        Where to draw; None makes a figure. It is returned.
    """

    def curve(ranking: Ranking) -> tuple[Floats, Floats, float]:
        no, yes = (np.append(0, sums / sums[-1]) for sums in (ranking.no, ranking.yes))
        return no, yes, ranking.auc

    ax = _curves(report, curve, ax)
    ax.plot([0, 1], [0, 1], **GUIDE)
    title = f"ROC: {_mean(report)}AUC {number(report.auc, '.3f')}"
    canvas.captions(ax, title, "false positive rate", "true positive rate")
    return ax


def precision_recall(report: Report, *, ax: Axes | None = None) -> Axes:
    """Precision against recall, of each class against the rest.

    Parameters
    ----------
    report : Report
    ax : Axes, default=None
        Where to draw; None makes a figure. It is returned.
    """

    def curve(ranking: Ranking) -> tuple[Floats, Floats, float]:
        recall, precision = np.append(0, ranking.yes / ranking.yes[-1]), ranking.precision
        return recall, np.append(precision[0], precision), ranking.average_precision

    ax = _curves(report, curve, ax, drawstyle="steps-pre")
    title = f"{_mean(report)}average precision {number(report.average_precision, '.3f')}"
    canvas.captions(ax, title.capitalize(), "recall", "precision")
    return ax


def at_k(report: Report, *, ax: Axes | None = None) -> Axes:
    """Precision and recall among each row's k likeliest labels.

    Parameters
    ----------
    report : Report
    ax : Axes, default=None
        Where to draw; None makes a figure. It is returned.
    """
    ax, table, names = canvas.axes(ax, 5, 4.4), report.at_k, ["precision", "recall"]
    lines = [ax.plot(table.k, table[name], "o-")[0] for name in names]
    canvas.legend(ax, lines, names, inside=True)
    ax.set(xticks=table.k, ylim=UNIT)
    canvas.captions(ax, "Among the likeliest labels", "k")
    return ax


def calibration(source: Report | Inference, *, bins: int = 10, ax: Axes | None = None) -> Axes:
    """Observed against predicted frequency in bins of equal counts, with 95% intervals.

    Parameters
    ----------
    source : Report or Inference
    bins : int, default=10
    ax : Axes, default=None
        Where to draw; None makes a figure. It is returned.
    """
    if isinstance(source, Report):
        table = source.calibration_table(bins, "quantile")
        others = "the predicted class" if source.kind == "multiclass" else "a label"
        binary = source.kind == "binary"
    else:
        table = source.calibration(bins).table
        others, binary = f"any class but {canvas.short(source.classes[0])}", source.coef.ndim == 1
    ax = canvas.axes(ax, 5, 4.4)
    # Wilson's interval, which does not vanish at 0 or 1.
    share, pull = table.observed, 1.96**2 / table.count
    middle = (share + pull / 2) / (1 + pull)
    margin = np.sqrt(np.maximum(pull * share * (1 - share), 0) + pull**2 / 4) / (1 + pull)
    ax.plot([0, 1], [0, 1], **GUIDE)
    ax.vlines(table.predicted, middle - margin, middle + margin, "C0", alpha=0.5)
    ax.plot(table.predicted, share, "o-", color="C0")
    # The points of a rare outcome would otherwise huddle in a corner.
    ends = np.concatenate([table.predicted, middle - margin, middle + margin])
    low, high = (ends.min(), ends.max()) if np.ptp(ends) < 0.4 else (0, 1)
    limits = low + (high - low) * np.array(UNIT)
    ax.set(xlim=limits, ylim=limits)
    about = canvas.short(getattr(source, "positive", source.classes[1])) if binary else others
    canvas.captions(ax, "Calibration", f"probability of {about}", "observed frequency")
    return ax


def confusion_matrix(report: Report, *, ax: Axes | None = None) -> Axes:
    """The counts, shaded by their share of the true class. Of several labels, the commonest get a
    row each.

    Parameters
    ----------
    report : Report
    ax : Axes, default=None
        Where to draw; None makes a figure. It is returned.
    """
    counts, across, down = report.confusion_matrix, report.classes.tolist(), report.classes.tolist()
    totals = counts.sum(axis=-1, keepdims=True)
    shares = (counts / np.where(totals > 0, totals, 1)).reshape(len(down), -1)
    several = report.kind == "multilabel"
    if several:
        across = ["true no", "false yes", "false no", "true yes"]
        shown = np.sort(np.argsort(-report.per_class.support, kind="stable")[:MOST_TICKS])
        counts, shares, down = counts[shown], shares[shown], report.classes[shown].tolist()
    ax = canvas.axes(ax, *matrix_size(report))
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    if len(down) <= MOST_TICKS:
        slanted = sum(len(str(label)) + 2 for label in across) > 2.5 * len(across) + 35
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
        canvas.name_ticks(ax.yaxis, down, fontsize="small")
        canvas.name_ticks(ax.xaxis, across, fontsize="small", **slant)
    if len(across) <= MOST_NAMED + 5:
        size = "medium" if len(down) < 10 else "x-small"
        for (row, column), count in np.ndenumerate(counts.reshape(shares.shape)):
            ink = "white" if shares[row, column] > 0.55 else "black"
            if count or len(across) < 10:
                ax.text(column, row, number(count), ha="center", va="center", color=ink, size=size)
    part = f"the {len(down)} commonest labels" * (len(down) < len(report.classes))
    sides = ("", part) if several else ("predicted", "true")
    canvas.captions(ax, f"Accuracy {report.accuracy:.3f}", *sides)
    return ax


def matrix_size(report: Report) -> tuple[float, float]:
    """The inches that a confusion matrix needs."""
    cells = max(3.2, min(0.32 * len(report.classes), 10))
    labels = 0.07 * max(len(canvas.short(label)) for label in report.classes.tolist())
    if report.kind == "multilabel":
        return 4.5 + labels, 1 + cells
    return 1 + cells + labels, 1 + cells + 0.7 * labels


def _curves(
    report: Report,
    curve: Callable[[Ranking], tuple[Floats, Floats, float]],
    ax: Axes | None,
    **style: Any,
) -> Axes:
    shown = report.measured
    ax = canvas.axes(ax, 8 if 3 < len(shown) <= MOST_NAMED else 5, 4.4)
    if len(shown) > MOST_NAMED:
        style |= {"linewidth": 0.7, "alpha": 0.6}
    lines, labels = [], []
    for k, colour in zip(shown, canvas.colours(len(shown)), strict=True):
        ranking = report.ranking(k)
        if ranking.yes[-1] and ranking.no[-1]:
            x, y, area = curve(ranking)
            lines += ax.plot(x, y, color=colour, **style)
            labels.append(f"{canvas.short(report.classes[k])} ({area:.3f})")
    if lines:
        canvas.legend(ax, lines, labels, inside=True)
    ax.set(xlim=UNIT, ylim=UNIT)
    return ax


def _mean(report: Report) -> str:
    return "mean " if report.positive is None else ""
