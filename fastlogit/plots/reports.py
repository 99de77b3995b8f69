"""Plots of a Report."""

from __future__ import annotations

import numpy as np

from fastlogit.plots import canvas
from fastlogit.plots.canvas import GUIDE, MOST_NAMED, UNIT, Axes
from fastlogit.stats.evaluation.report import Report
from fastlogit.stats.inference.results import Inference
from fastlogit.stats.rendering import number

MOST_TICKS = 40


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
    canvas.legend(ax, lines, names, "best")
    ax.set(xticks=table.k, ylim=UNIT)
    canvas.captions(ax, "Among the likeliest labels", "k")
    return ax


def calibration(
    source: Report | Inference, *, bins: int = 10, label: str | None = None, ax: Axes | None = None
) -> Axes:
    """Observed against predicted frequency in bins of equal counts, with 95% intervals.

    Several labels a row have bins of equal widths, as nearly all their probabilities are near 0.

    Parameters
    ----------
    source : Report or Inference
    bins : int, default=10
    label : str, default=None
        The model's name in the legend. Draw again on the axes to compare models.
    ax : Axes, default=None
        Where to draw; None makes a figure. It is returned.
    """
    if isinstance(source, Report):
        table = source.calibration_table(
            bins, "uniform" if source.kind == "multilabel" else "quantile"
        )
        others = "the predicted class" if source.kind == "multiclass" else "a label"
        binary = source.kind == "binary"
    else:
        table = source.calibration(bins).table
        others, binary = f"any class but {canvas.short(source.classes[0])}", source.coef.ndim == 1
    ax = canvas.axes(ax, 5, 4.4)
    # Wilson's interval, which does not vanish at 0 or 1.
    share, pull = table.observed, 1.96**2 * source.design_effect / table.count
    middle = (share + pull / 2) / (1 + pull)
    margin = np.sqrt(np.maximum(pull * share * (1 - share), 0) + pull**2 / 4) / (1 + pull)
    ax.plot([0, 1], [0, 1], **GUIDE)
    (line,) = ax.plot(
        table.predicted, share, "o-", label=canvas.model_name(label, len(ax.collections))
    )
    lines = [each for each in ax.lines if each.get_marker() == "o"]
    if label is not None or len(lines) > 1:
        canvas.legend(ax, lines, [str(each.get_label()) for each in lines], "best")
    ax.vlines(table.predicted, middle - margin, middle + margin, line.get_color(), alpha=0.5)
    # The points of a rare outcome would otherwise huddle in a corner.
    ends = np.concatenate(
        [np.ravel(p.vertices) for bars in ax.collections for p in bars.get_paths()]
    )
    low, high = (ends.min(), ends.max()) if np.ptp(ends) < 0.4 else (0, 1)
    limits = low + (high - low) * np.array(UNIT)
    ax.set(xlim=limits, ylim=limits)
    about = canvas.short(getattr(source, "positive", source.classes[1])) if binary else others
    slope = getattr(source, "calibration_slope", np.nan) if binary else np.nan
    alone = len(lines) == 1 and not np.isnan(slope)
    title = f"Calibration: slope {slope:.2f}" if alone else "Calibration"
    canvas.captions(ax, title, f"probability of {about}", "observed frequency")
    return ax


def confusion_matrix(report: Report, *, ax: Axes | None = None) -> Axes:
    """The counts, shaded by their share of the true class. Of several labels, the commonest get a
    row each. Of over 40 classes, those in the most mistakes are drawn.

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
    elif len(down) > MOST_TICKS:
        mistakes = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
        shown = np.sort(np.argsort(-mistakes, kind="stable")[:MOST_TICKS])
        counts, shares = counts[np.ix_(shown, shown)], shares[np.ix_(shown, shown)]
        across = down = report.classes[shown].tolist()
    ax = canvas.axes(ax, *matrix_size(report))
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    slanted = sum(len(str(label)) + 2 for label in across) > 2.5 * len(across) + 35
    slant = canvas.SLANTED if slanted else {}
    canvas.name_ticks(ax.yaxis, down, fontsize="small")
    canvas.name_ticks(ax.xaxis, across, fontsize="small", **slant)
    if len(across) <= MOST_NAMED + 5 or len(number(counts.max())) <= 3:  # the counts then fit
        size = "medium" if len(down) < 10 else "x-small"
        for (row, column), count in np.ndenumerate(counts.reshape(shares.shape)):
            ink = "white" if shares[row, column] > 0.55 else "black"
            if count or len(across) < 10:
                ax.text(column, row, number(count), ha="center", va="center", color=ink, size=size)
    sides = ["", ""] if several else ["predicted", "true"]
    if len(down) < len(report.classes):
        which = "commonest labels" if several else "classes in the most mistakes"
        sides[1] += f"{'; ' * (not several)}the {len(down)} {which}, of {len(report.classes):,}"
    canvas.captions(ax, f"Accuracy {report.accuracy:.3f}", *sides)
    return ax


def matrix_size(report: Report) -> tuple[float, float]:
    """The inches that a confusion matrix needs."""
    cells = max(3.2, min(0.32 * len(report.classes), 10))
    labels = 0.07 * max(len(canvas.short(label)) for label in report.classes.tolist())
    if report.kind == "multilabel":
        return 4.5 + labels, 1 + cells
    return 1 + cells + labels, 1 + cells + 0.7 * labels
