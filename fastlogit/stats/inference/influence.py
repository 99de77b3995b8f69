"""How much each row sways the fit, from one Newton step toward the fit without it."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import entr

from fastlogit.runtime.types import Floats, Indices
from fastlogit.stats.inference import rowwise
from fastlogit.stats.inference.likelihood import Maximum
from fastlogit.stats.inference.rows import GivenRows
from fastlogit.stats.rendering import Document, ResultTable

ROWS_SHOWN = 10
# Leaving a flagged row out moves the coefficients by this many standard errors, in the direction
# in which they move most; and its Cook's distance is this many times the typical one, 1 / rows.
# The second rule alone would flag some rows of every large sample.
LARGE_MOVE, TIMES_TYPICAL = 0.5, 8


class Influence(Document):
    """How much each row sways a fit. A row whose weight is a count has the measures of each
    of the rows that it stands for. One with trials, a survey's weight or a cluster is left out
    whole.

    Attributes
    ----------
    leverage, cooks_distance, deviance_residuals, pearson_residuals : ndarray
        An entry for each fitted row. Of three or more classes, Pearson's have a column for each.
    threshold : float
        The Cook's distance above which a row is `flagged`.
    """

    def __init__(
        self, maximum: Maximum, design_effect: float, rows: GivenRows, clustered: bool
    ) -> None:
        self._maximum, self._rows, repeats = maximum, rows, maximum.sample.repeats
        if clustered:  # where a weight may be a survey's
            repeats = np.sign(repeats)
        n_equations, size = maximum.root.shape[1:]
        n_rows = float(repeats.sum())
        self.threshold = design_effect * max(LARGE_MOVE**2 / size, TIMES_TYPICAL / n_rows)
        with maximum.likelihood() as likelihood:
            weights = likelihood.row_weights / np.maximum(repeats, 1)
            proba = likelihood.probabilities(maximum.weights)
            losses, errors = likelihood.losses_and_errors(maximum.weights)
            self.leverage, self.cooks_distance = np.empty(len(proba)), np.empty(len(proba))
            # A row's score residual in each equation, as it would be in the fit without that row.
            self._residuals = weights[:, None] * errors[:, -n_equations:]
            blocks = rowwise.log_odds_covariances(likelihood.matrix, maximum.root, likelihood.team)
            for own, covariance in blocks:
                curvature = weights[own, None, None] * rowwise.curvatures(proba[own])[:, 1:, 1:]
                hat = np.einsum("iab,ibc->iac", curvature, covariance)
                residuals = self._residuals[own] = _without_own_part(hat, self._residuals[own])
                self.leverage[own] = np.einsum("iaa->i", hat)
                distances = np.einsum("ia,iab,ib->i", residuals, covariance, residuals)
                self.cooks_distance[own] = distances / size

        targets, roots = maximum.sample.targets, np.sqrt(weights)
        self._ranks = np.nan_to_num(self.cooks_distance, nan=np.inf)
        if targets.counted:
            # A level's counts may well fill one row, and are then no stray record.
            self._ranks[np.isnan(self.cooks_distance) & (weights > 1)] = 0
            losses = np.maximum(losses - entr(targets.values).sum(axis=1), 0)
        self.deviance_residuals: Floats = roots * np.sqrt(2 * losses)
        variances = proba[:, :1] * proba[:, 1:] if n_equations == 1 else proba
        pearson = roots[:, None] * errors / np.sqrt(np.maximum(variances, np.finfo(float).tiny))
        self.pearson_residuals: Floats = pearson[:, 0] if n_equations == 1 else pearson
        if n_equations == 1:
            self.deviance_residuals *= np.sign(errors[:, 0])

    @cached_property
    def dfbetas(self) -> Floats:
        """What each row adds to each coefficient, in the model's standard errors."""
        maximum = self._maximum
        spread = maximum.uncentred(maximum.root)
        spread /= np.sqrt((spread**2).sum(axis=2, keepdims=True))
        responses = np.tensordot(maximum.root, spread, (2, 2))
        out = np.empty((len(self._residuals), *spread.shape[:2]))
        with maximum.likelihood() as likelihood:
            for rows, block in rowwise.blocks(likelihood.matrix, responses[0].size):
                moves = rowwise.product(block, responses, likelihood.team)
                np.einsum("ia,iabj->ibj", self._residuals[rows], moves, out=out[rows])
        return out[:, 0] if out.shape[1] == 1 else out

    @property
    def flagged(self) -> Indices:
        """The positions of the rows above `threshold`, the largest first."""
        return self.largest(int(np.count_nonzero(self._ranks > self.threshold)))

    def largest(self, count: int) -> Indices:
        """The positions of the rows with the largest Cook's distances, in that order.

        Parameters
        ----------
        count : int
        """
        distances = self._ranks
        rows = np.argpartition(-distances, min(count, len(distances) - 1))[:count]
        return rows[np.lexsort((rows, -distances[rows]))]

    def table(self, rows: Indices | None = None, first: int = 0) -> ResultTable:
        """The measures of each row, which is named by X's index if it has one.

        Parameters
        ----------
        rows : array of int, default=None
            The positions of the rows to show; None is all.
        first : int, default=0
            The number to print for the first row of X, if it has no index.
        """
        rows = np.arange(len(self.leverage)) if rows is None else rows
        columns = {
            "row": self._rows.names(rows, first),
            "cooks_distance": self.cooks_distance[rows],
            "leverage": self.leverage[rows],
            "deviance_residual": self.deviance_residuals[rows],
        }
        if self.pearson_residuals.ndim == 1:
            columns["pearson_residual"] = self.pearson_residuals[rows]
        titles = {"cooks_distance": "Cook's distance", "pearson_residual": "Pearson residual"}
        return ResultTable(columns, titles=titles)

    def to_frame(self, library: str = "pandas") -> Any:
        """`table()` as a DataFrame.

        Parameters
        ----------
        library : {"pandas", "polars"}, default="pandas"
        """
        return self.table().to_frame(library)

    def _sections(self) -> list[str | ResultTable]:
        opening = f"The rows with the most influence. {self._rows.naming(0)}"
        return [opening, self.table(self.largest(ROWS_SHOWN))]


def _without_own_part(hat: Floats, residuals: Floats) -> Floats:
    """Solve (I - hat) x = residual for each row. NaN where the fit cannot do without the row."""
    rest = np.eye(hat.shape[1]) - hat
    if hat.shape[1] == 1:
        return residuals / np.where(rest[:, 0] > 1e-10, rest[:, 0], np.nan)
    needed = np.abs(np.linalg.det(rest)) < 1e-10
    rest[needed], residuals = np.eye(hat.shape[1]), np.where(needed[:, None], np.nan, residuals)
    return np.linalg.solve(rest, residuals[:, :, None])[:, :, 0].astype(np.float64)
