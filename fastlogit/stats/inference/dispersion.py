"""Whether counts vary more between rows than the binomial or multinomial allows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from fastlogit.stats.inference.chi_squared import SIGNIFICANCE, ChiSquared
from fastlogit.stats.inference.likelihood import Maximum
from fastlogit.stats.rendering import ResultTable, p_value


@dataclass(frozen=True, repr=False)
class Dispersion(ChiSquared):
    """Pearson's test of fit. `ratio` is its statistic over `df`, about 1 if the model holds."""

    @property
    def ratio(self) -> float:
        return self.statistic / self.df

    @property
    def excessive(self) -> bool:
        return self.p_value < SIGNIFICANCE

    def to_dict(self) -> dict[str, float]:
        """The statistic, df, p_value and ratio, in the types of strict JSON."""
        return self._json("statistic", "df", "p_value", "ratio")

    def verdict(self, cov_type: str) -> str:
        measure = f"Pearson's chi-squared is {self.ratio:,.2f} times its degrees of freedom"
        if not self.excessive:
            return f"The counts vary no more than the model allows: {measure}."
        remedy = "The standard errors allow for that."
        if cov_type == "model":
            remedy = (
                f"The standard errors may be {self.ratio**0.5:,.1f} times too small. Look for a "
                "missing term, or ask for robust errors."
            )
        return f"The counts are overdispersed: {measure}, {p_value(self.p_value)}. {remedy}"

    def allowed_for(self, tests: ResultTable) -> ResultTable:
        """Score tests of added terms as F tests, each against the dispersion that it leaves.
        Against the whole, a true bend would hide behind the dispersion that it causes."""
        df, left = np.maximum(tests.df, 1), self.df - tests.df
        ratios = np.maximum((self.statistic - tests.statistic) / np.maximum(left, 1), 1)
        judged = (left > 0) & (tests.df > 0)
        statistic = np.where(judged, tests.statistic / ratios, tests.statistic)
        p = np.where(judged, fdtrc(df, np.maximum(left, 1), statistic / df), tests.p_value)
        tests.columns.update(statistic=statistic, p_value=p)
        return tests


def residual_df(maximum: Maximum) -> int:
    n_equations, size = maximum.root.shape[1:]
    return round(maximum.sample.repeats.sum()) * n_equations - size


def pearson_test(maximum: Maximum) -> Dispersion | None:
    """None unless rows hold several trials: single outcomes cannot show their variance."""
    sample, df = maximum.sample, residual_df(maximum)
    if not sample.targets.counted or sample.survey or df <= 0:
        return None
    if not (sample.weights > 1.5 * sample.repeats).any():  # 2 or more, whatever the rounding
        return None
    with maximum.likelihood() as likelihood:
        proba = np.maximum(likelihood.probabilities(maximum.weights), np.finfo(float).tiny)
    statistic = sample.weights @ ((sample.targets.values - proba) ** 2 / proba).sum(axis=1)
    return Dispersion("Pearson's test of dispersion", float(statistic), df)
