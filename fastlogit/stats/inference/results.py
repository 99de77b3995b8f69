"""What `infer` returns: estimates, tests and diagnostics."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from fastlogit.base.parameters import one_of
from fastlogit.runtime.display import printable
from fastlogit.runtime.types import Floats
from fastlogit.stats.confidence import wald_intervals
from fastlogit.stats.inference import covariance, intervals, page, summary
from fastlogit.stats.inference.advice import bent_formula
from fastlogit.stats.inference.chi_squared import (
    CalibrationTest,
    ChiSquared,
    hosmer_lemeshow,
    wald_statistic,
)
from fastlogit.stats.inference.collinearity import inflation_factors
from fastlogit.stats.inference.diagnostics import Diagnostics
from fastlogit.stats.inference.dispersion import Dispersion, pearson_test, residual_df
from fastlogit.stats.inference.influence import Influence
from fastlogit.stats.inference.likelihood import Maximum
from fastlogit.stats.inference.linearity import linearity_tests
from fastlogit.stats.inference.mle import null_loss
from fastlogit.stats.inference.questions import Questions
from fastlogit.stats.inference.rows import GivenRows
from fastlogit.stats.inference.terms import ModelTerms
from fastlogit.stats.rendering import Document, ResultTable


class Inference(Questions, Document):
    """What `infer` returns. The diagnostics are computed when they are asked for.

    Attributes
    ----------
    names : list of str
        "intercept", and then the terms.
    classes : ndarray
        The reference class, and then the others.
    coef : ndarray
        For two classes, a vector in the order of `names`, about the odds of `classes[1]`. For
        more, a row for each of `classes[1:]`. `std_err` and its like have the same shape.
    n_rows, n_observations, n_clusters
        The fitted rows, their total weight if it is a count, and the clusters or None.
    df_inference : float
        The degrees of freedom of a survey's t and F. Other fits have infinity, which is the normal.
    dropped, left_out, notes : ndarray, list of str, list of str
        The rows and the terms that were left out, and all that is printed above the fit.
    """

    def __init__(
        self,
        maximum: Maximum,
        terms: ModelTerms,
        sampling: covariance.Sampling,
        rows: GivenRows,
        outcome: Any,
    ) -> None:
        self._maximum, self._terms, self._root = maximum, terms, maximum.root
        self.left_out = terms.left_out
        self._rows, self.dropped, self.notes = rows, rows.dropped, rows.notes() + terms.notes
        cov_type, clusters, self._stratified = *sampling[:2], sampling.strata is not None
        if cov_type != "model":
            self._root = covariance.sandwich_root(maximum, sampling)
        self.df_inference = covariance.degrees_of_freedom(maximum, sampling)
        self.names = ["intercept", *terms.names]
        self.classes: NDArray[Any] = maximum.sample.targets.classes
        self.outcome = str(outcome or "y")
        self.cov_type, self.firth, self.encoder = cov_type, maximum.firth, terms.encoder
        weights = maximum.sample.weights
        self.n_clusters = None if clusters is None else covariance.count_clusters(clusters, weights)
        self._profiles: dict[float, Floats] = {}
        self.n_rows, self.n_observations = terms.design.shape[0], float(maximum.sample.copies.sum())
        self.coef = self._shaped(maximum.uncentred(maximum.equations))

    @cached_property
    def cov(self) -> Floats:
        """The covariance of `coef.ravel()`."""
        root = self._maximum.uncentred(self._root).reshape(self.coef.size, -1)
        return root @ root.T

    @property
    def std_err(self) -> Floats:
        """The standard error of each coefficient."""
        return np.sqrt(self.cov.diagonal()).reshape(self.coef.shape)

    @property
    def z_values(self) -> Floats:
        """Each coefficient over its standard error."""
        return self.coef / self.std_err

    @property
    def p_values(self) -> Floats:
        """Of Wald's two-sided test that each coefficient is 0."""
        return summary.two_sided(self.z_values, self.df_inference)

    def conf_int(self, level: float = 0.95, method: str = "wald") -> Floats:
        """The lower and upper end for each coefficient, along a last axis.

        Parameters
        ----------
        level : float, default=0.95
            The confidence level.
        method : {"wald", "profile"}, default="wald"
            "profile" inverts the likelihood-ratio test, and needs cov="model".
        """
        one_of("wald", "profile").check("conf_int", "method", method)
        if method == "wald":
            return wald_intervals(self.coef, self.std_err, level, self.df_inference)
        if self.cov_type != "model":
            raise ValueError("Profile intervals take the model as true, so they need cov='model'.")
        if level not in self._profiles:
            self._profiles[level] = self._shaped(intervals.profile_intervals(self._maximum, level))
        return self._profiles[level].copy()

    @property
    def odds_ratios(self) -> Floats:
        """What a unit of each column multiplies the odds by; first, the baseline odds."""
        return summary.odds(self.coef)

    def odds_ratio_conf_int(self, level: float = 0.95, method: str = "wald") -> Floats:
        """The lower and upper end for each odds ratio.

        Parameters
        ----------
        level : float, default=0.95
        method : {"wald", "profile"}, default="wald"
            As for `conf_int`.
        """
        return summary.odds(self.conf_int(level, method))

    @property
    def baseline_probability(self) -> Any:
        """Where every term is 0: that of `classes[1]` or, of three or more, that of each."""
        proba = softmax(np.append(0, self.coef[..., 0]))
        return float(proba[1]) if len(proba) == 2 else proba

    @property
    def log_likelihood(self) -> float:
        """At the estimates, and without Firth's penalty."""
        return self._constants[0] - self._maximum.loss

    @property
    def null_log_likelihood(self) -> float:
        """Of the model with only the intercept and the offset."""
        return self._constants[0] - self._null_loss

    @property
    def deviance(self) -> float:
        """Twice the log-likelihood lost against a model that fits each row exactly."""
        return 2 * (self._maximum.loss - self._constants[1])

    @property
    def null_deviance(self) -> float:
        """The deviance with only the intercept and the offset."""
        return 2 * (self._null_loss - self._constants[1])

    @property
    def df_residual(self) -> int:
        """The deviance's degrees of freedom."""
        return residual_df(self._maximum)

    @cached_property
    def dispersion(self) -> Dispersion | None:
        """For counts, Pearson's test of whether they vary more than the model allows."""
        return pearson_test(self._maximum)

    @property
    def aic(self) -> float:
        """Akaike's information criterion."""
        return self._criterion(2)

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, for `n_observations`."""
        return self._criterion(math.log(self.n_observations))

    @property
    def pseudo_r2(self) -> float:
        """McFadden's pseudo-R2."""
        return 1 - self._maximum.loss / self._null_loss

    @cached_property
    def likelihood_ratio(self) -> ChiSquared:
        """The test against the model with only an intercept."""
        if self.cov_type == "survey":
            raise ValueError("Survey weights give no likelihood ratio. Use `wald`.")
        null = null_loss(self._maximum, penalised=True) if self.firth else self._null_loss
        statistic = max(2 * float(null - self._maximum.penalised_loss), 0)
        return ChiSquared("Likelihood-ratio test", statistic, self.coef[..., 1:].size)

    @cached_property
    def wald(self) -> ChiSquared:
        """Wald's test against the model with only an intercept, by the fit's own covariance."""
        slopes = self._maximum.equations[:-1].ravel()
        statistic = wald_statistic(slopes, self._root[:-1].reshape(-1, self._root.shape[2]))
        return ChiSquared("Wald test", statistic, len(slopes), denominator_df=self.df_inference)

    @cached_property
    def vif(self) -> Floats:
        """The variance inflation factor of each of `names[1:]`."""
        with self._maximum.likelihood() as likelihood:
            return inflation_factors(likelihood)

    @cached_property
    def design_effect(self) -> float:
        """With clusters or a survey, how many times the model's variances theirs are; otherwise 1.
        The diagnostics are scaled by it, or they would take the rows as independent."""
        if self.cov_type not in ("cluster", "survey"):
            return 1.0
        return covariance.design_effect(self._maximum, self._root) or 1.0

    def influence(self) -> Influence:
        """Each row's leverage, residuals, Cook's distance and DFBETAs."""
        return self._influence

    def linearity(self) -> ResultTable:
        """For each column with three values or more, a test that the log-odds are linear in it."""
        tests = linearity_tests(self._maximum, self._terms.names, self.design_effect)
        if self._terms.formula:  # a spline's columns, or a product's, bend by design
            terms = self._terms
            own = [terms.title(term) for term in terms.terms if terms.recipe.variable_of(term)]
            tests = tests.take(np.flatnonzero(np.isin(tests.term, own)))
        return self._excess.allowed_for(tests) if self._excess else tests

    def calibration(self, bins: int = 10) -> CalibrationTest:
        """The Hosmer-Lemeshow test, with its `table` of predicted and observed frequencies.

        Parameters
        ----------
        bins : int, default=10
            The groups, of about equal counts.
        """
        return hosmer_lemeshow(self._maximum, bins, self._inflation)

    def diagnostics(self, first_row: int = 0) -> Diagnostics:
        """Collinearity, influence, linearity and calibration, checked and put in words.

        Parameters
        ----------
        first_row : int, default=0
            The number to print for the first row of X, if it has no index.
        """
        terms = self._terms.terms
        with self._maximum.likelihood() as likelihood:
            factors = inflation_factors(
                likelihood, [(t.columns, self._terms.kin(t)) for t in terms]
            )
        names = np.array([self._terms.title(term) for term in terms], object)
        df = [len(term.columns) for term in terms]
        vif = ResultTable({"term": names, "vif": factors, "df": df})
        tests = self.linearity(), self.calibration(), self.dispersion
        found = Diagnostics(vif, self._influence, *tests, self.cov_type, first_row)
        if found.curved:
            found.suggested_formula = bent_formula(self._terms, found.curved, self.outcome)
        return found

    def table(self, level: float = 0.95, method: str = "wald") -> ResultTable:
        """A row for each coefficient, with its test, its odds ratio and the intervals of both.

        Parameters
        ----------
        level : float, default=0.95
        method : {"wald", "profile"}, default="wald"
            As for `conf_int`. With "profile", z and p are those of the likelihood-ratio test.
        """
        estimates = self.coef, self.std_err, self.conf_int(level, method)
        z = self._profile_roots if method == "profile" else None
        return summary.wald_table(
            self.names, self.classes[1:], "coef", *estimates, level, self.df_inference, z
        )

    def to_frame(self, library: str = "pandas", level: float = 0.95, method: str = "wald") -> Any:
        """`table` as a DataFrame.

        Parameters
        ----------
        library : {"pandas", "polars"}, default="pandas"
        level : float, default=0.95
        method : {"wald", "profile"}, default="wald"
            As for `conf_int`.
        """
        return self.table(level, method).to_frame(library)

    def to_dict(self, level: float = 0.95, method: str = "wald") -> dict[str, Any]:
        """`table` and the measures of fit, in the types of strict JSON.

        Parameters
        ----------
        level : float, default=0.95
        method : {"wald", "profile"}, default="wald"
            As for `conf_int`.
        """
        about = "outcome", "classes", "n_rows", "n_observations", "cov_type", "n_clusters", "firth"
        estimates = "names", "coef", "std_err", "odds_ratios", "baseline_probability"
        table, survey = self.table(level, method), self.cov_type == "survey"
        tests: dict[str, Any] = {"p_values": table.p_value.reshape(self.coef.shape)}
        tests["likelihood_ratio"] = None if survey else self.likelihood_ratio.to_dict()
        tests["df_inference"] = self.df_inference if survey else None
        tests |= {"wald": self.wald.to_dict(), "level": level, "intervals": method}
        return self._json(
            *about, "notes", "dropped", "left_out", *estimates, *page.MEASURES, **tests, table=table
        )

    def describe(self, name: str) -> str:
        """What a term's odds ratio means, in a sentence for each class but the reference.

        Parameters
        ----------
        name : str
            One of `names[1:]`.
        """
        if name not in self._terms.names:
            raise ValueError(f"There is no term {name!r}. The terms are {self._terms.names}.")
        term = self._terms.names.index(name)
        return printable(
            " ".join(page.meaning(self, k, term) for k in range(len(self.classes) - 1))
        )

    def summary(self, level: float = 0.95, method: str = "wald") -> Document:
        """What printing the fit shows, with other intervals.

        Parameters
        ----------
        level : float, default=0.95
        method : {"wald", "profile"}, default="wald"
            As for `conf_int`.
        """
        return page.whole(self, level, method)

    def _sections(self) -> Sequence[str | ResultTable]:
        return self.summary()._sections()

    def _criterion(self, cost: float) -> float:
        """A survey's weighted likelihood is not that of the data, so it has none."""
        survey = self.cov_type == "survey"
        return math.nan if survey else cost * self.coef.size - 2 * self.log_likelihood

    def _shaped(self, by_equation: Floats) -> Floats:
        return by_equation[0] if len(by_equation) == 1 else by_equation

    @cached_property
    def _influence(self) -> Influence:
        return Influence(self._maximum, self._inflation, self._rows, self.cov_type == "cluster")

    @property
    def _excess(self) -> Dispersion | None:
        """Overdispersion, if there is any that the design effect does not already hold."""
        found = None if self.cov_type == "cluster" else self.dispersion
        return found if found and found.excessive else None

    @property
    def _inflation(self) -> float:
        return self._excess.ratio if self._excess else self.design_effect

    @cached_property
    def _profile_roots(self) -> Floats:
        return intervals.profile_roots(self._maximum)

    @cached_property
    def _null_loss(self) -> float:
        return null_loss(self._maximum, penalised=False)

    @cached_property
    def _constants(self) -> tuple[float, float]:
        return self._maximum.sample.binomial_constants()
