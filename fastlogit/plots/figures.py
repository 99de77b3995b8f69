"""Several plots on a page. The figures do not belong to pyplot, so they need no display."""

from __future__ import annotations

import os
from functools import partial
from typing import TYPE_CHECKING, Any

from fastlogit.io.streams import FilePath, open_output
from fastlogit.plots import canvas, curves, forest, reports
from fastlogit.plots.leverage import influence
from fastlogit.stats.evaluation.report import Report
from fastlogit.stats.evaluation.top import TopReport
from fastlogit.stats.inference.results import Inference

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PANEL = 4.4  # inches
FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")


def report_figure(report: Report) -> Figure:
    """The ROC, precision-recall and calibration curves, and the confusion matrix.

    A report of only the likeliest labels has precision and recall at k, and calibration.

    Parameters
    ----------
    report : Report
    """
    if isinstance(report, TopReport):
        figure = _figure(10, PANEL)
        left, right = figure.subplots(1, 2)
        reports.at_k(report, ax=left)
        reports.calibration(report, ax=right)
        return figure
    width, height = reports.matrix_size(report)
    wide = curves.width_of(report)
    if height <= 1.5 * PANEL:
        figure = _figure(wide + max(width, wide), PANEL + max(height, PANEL))
        panels = figure.subfigures(2, 2, height_ratios=[PANEL, max(height, PANEL)]).ravel().tolist()
    else:
        figure = _figure(wide + width, 3 * PANEL)
        left, right = figure.subfigures(1, 2, width_ratios=[wide, width])
        panels = [*left.subfigures(3, 1).tolist(), right]
    plots: list[Any] = [curves.roc, curves.precision_recall, reports.calibration]
    for plot, panel in zip([*plots, reports.confusion_matrix], panels, strict=True):
        plot(report, ax=panel.subplots())
    return figure


def fit_figure(
    fit: Inference, *, level: float = 0.95, method: str = "wald", first_row: int = 0
) -> Figure:
    """The odds ratios, beside the rows' influence and the calibration curve.

    Parameters
    ----------
    fit : Inference
    level : float, default=0.95
    method : {"wald", "profile"}, default="wald"
        As for `Inference.conf_int`.
    first_row : int, default=0
        The number to print for the first row of X.
    """
    draw = partial(forest.odds_ratios, fit, level=level, method=method)
    width, height = forest.size_of(draw(ax=_figure(1, 1).subplots()))  # a trial, to measure it
    figure = _figure(width + 5.4, max(height, 7))
    left, right = figure.subfigures(1, 2, width_ratios=[width, 5.4])
    draw(ax=left.subplots())
    upper, lower = right.subplots(2, 1)
    influence(fit, first_row=first_row, ax=upper)
    reports.calibration(fit, ax=lower)
    return figure


def format_of(path: FilePath) -> str:
    """The picture's format. It also checks for Matplotlib, so that a command can fail early."""
    canvas.matplotlib()
    suffix = os.path.splitext(os.fsdecode(path))[1][1:].lower()
    if suffix not in FORMATS:
        raise ValueError(f"The picture {os.fsdecode(path)} should end in .png, .svg, .pdf or .jpg.")
    return suffix


def save(figure: Figure, path: FilePath) -> None:
    """Write a figure. An earlier file is replaced only by a whole one.

    Parameters
    ----------
    figure : Figure
    path : str or path
        It ends in .png, .svg, .pdf or .jpg.
    """
    form = format_of(path)
    with open_output(path, compress=False) as file:
        figure.savefig(file, format=form, dpi=110)


def _figure(width: float, height: float) -> Any:
    return canvas.matplotlib("figure").Figure((width, height), layout="constrained")
