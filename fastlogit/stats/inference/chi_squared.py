"""Chi-squared tests, and the one of whether a fit's probabilities are calibrated."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import chdtrc, fdtrc

from fastlogit.runtime.types import Floats
from fastlogit.stats.evaluation.calibration import Bins
from fastlogit.stats.inference.likelihood import Maximum
from fastlogit.stats.rendering import Document, ResultTable, number, p_value

SIGNIFICANCE = 0.05


@dataclass(frozen=True, repr=False)
class ChiSquared(Document):
    """A test's `statistic`, its degrees of freedom `df`, and its `p_value`. In a survey, p is that
    of `statistic / df` as an F with `denominator_df`."""

    name: str
    statistic: float
    df: int
    denominator_df: float = field(default=np.inf, kw_only=True)

    @property
    def p_value(self) -> float:
        if self.df and self.denominator_df < np.inf:
            return float(fdtrc(self.df, self.denominator_df, self.statistic / self.df))
        return float(chdtrc(self.df, self.statistic)) if self.df > 0 else np.nan

    def sentence(self) -> str:
        degrees = f"{self.df} degree{'s' * (self.df != 1)} of freedom"
        result = f"chi-squared {number(self.statistic, ',.2f')} on {degrees}"
        if self.df and self.denominator_df < np.inf:
            ratio = number(self.statistic / self.df, ",.2f")
            result += f", or F({self.df}, {self.denominator_df:.0f}) = {ratio}"
        return f"{self.name}: {result}, {p_value(self.p_value)}."

    def to_dict(self) -> dict[str, float]:
        """The statistic, df and p_value, in the types of strict JSON."""
        return self._json("statistic", "df", "p_value")

    def _sections(self) -> list[str | ResultTable]:
        return [self.sentence()]


@dataclass(frozen=True, repr=False)
class CalibrationTest(ChiSquared):
    """The Hosmer-Lemeshow test, with its `table` of predicted and observed frequencies."""

    table: ResultTable

    def _sections(self) -> list[str | ResultTable]:
        return [self.sentence(), self.table]


def wald_statistic(estimates: Floats, root: Floats) -> float:
    """Of the test that all are 0, given a root of their covariance. It is NaN if that is singular,
    as it is with no more clusters than estimates."""
    errors = np.linalg.norm(root, axis=1)
    if not (errors.size and errors.all()):
        return np.nan
    axes, sizes, _ = np.linalg.svd(root / errors[:, None], full_matrices=False)
    singular = sizes[-1] < 1e-7 * sizes[0]  # a root has half the digits of its covariance
    return np.nan if singular else float((((estimates / errors) @ axes / sizes) ** 2).sum())


def hosmer_lemeshow(maximum: Maximum, count: int, design_effect: float) -> CalibrationTest:
    """Rows are grouped by their probability of not being in the reference class."""
    with maximum.likelihood() as likelihood:
        proba, weights = likelihood.probabilities(maximum.weights), likelihood.row_weights
    shares = maximum.sample.class_shares()
    bins = Bins(proba[:, 1:].sum(axis=1), weights, count, "quantile")
    observed, expected = (np.array([bins.totals(k) for k in part.T]) for part in (shares, proba))
    statistic = (((observed - expected) / np.sqrt(np.maximum(expected, 1e-300))) ** 2).sum()
    statistic /= design_effect
    df = max(observed.shape[1] - 2, 0) * (len(observed) - 1)
    if statistic < 1e-12:  # a term for each group, as with one category, leaves nothing to test
        df = 0
    table = bins.table(shares[:, 1:].sum(axis=1))
    return CalibrationTest("Hosmer-Lemeshow test of calibration", float(statistic), df, table)
