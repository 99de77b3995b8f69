"""Plots, drawn with Matplotlib. Each takes an Axes as `ax`, or makes one, and returns it."""

from fastlogit.plots.curves import precision_recall, roc
from fastlogit.plots.figures import fit_figure, report_figure, save
from fastlogit.plots.forest import odds_ratios
from fastlogit.plots.leverage import influence
from fastlogit.plots.margins import probability
from fastlogit.plots.models import (
    convergence,
    cross_validation,
    decision_boundary,
    regularization_path,
    top_words,
)
from fastlogit.plots.reports import at_k, calibration, confusion_matrix

__all__ = [
    "at_k",
    "calibration",
    "confusion_matrix",
    "convergence",
    "cross_validation",
    "decision_boundary",
    "fit_figure",
    "influence",
    "odds_ratios",
    "precision_recall",
    "probability",
    "regularization_path",
    "report_figure",
    "roc",
    "save",
    "top_words",
]
