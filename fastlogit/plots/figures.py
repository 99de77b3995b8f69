"""Several plots on a page. The figures do not belong to pyplot, so they need no display."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from fastlogit.io.streams import FilePath, open_output
from fastlogit.plots import canvas, inference, reports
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
    curves = 8 if 3 < len(report.classes) <= canvas.MOST_NAMED else 5
    if height <= 1.5 * PANEL:
        figure = _figure(curves + max(width, curves), PANEL + max(height, PANEL))
        panels = figure.subfigures(2, 2, height_ratios=[PANEL, max(height, PANEL)]).ravel().tolist()
    else:
        figure = _figure(curves + width, 3 * PANEL)
        left, right = figure.subfigures(1, 2, width_ratios=[curves, width])
        panels = left.subfigures(2, 1).tolist()
        panels += right.subfigures(2, 1, height_ratios=[0.8 * PANEL, height]).tolist()
    plots: list[Any] = [reports.roc, reports.precision_recall, reports.calibration]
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
    height = inference.forest_height(min(fit.coef[..., 1:].size, inference.MOST_RATIOS))
    figure = _figure(12, max(height, 7))
    left, right = figure.subfigures(1, 2, width_ratios=[6.6, 5.4])
    inference.odds_ratios(fit, level=level, method=method, ax=left.subplots())
    upper, lower = right.subplots(2, 1)
    inference.influence(fit, first_row=first_row, ax=upper)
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
