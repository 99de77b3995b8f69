"""What can be asked of a fit beyond its table: effects, tests, and predictions."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlogit.io.streams import FilePath
from fastlogit.kernels.rows.matrix import Matrix
from fastlogit.linear_model.base import probabilities
from fastlogit.problem.pairing import in_step
from fastlogit.problem.vectors import as_offsets, check_offset_given
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats
from fastlogit.stats.confidence import wald_intervals
from fastlogit.stats.inference import effects, hypotheses, intervals, rowwise, summary
from fastlogit.stats.inference.chi_squared import ChiSquared
from fastlogit.stats.inference.likelihood import Maximum
from fastlogit.stats.inference.terms import ModelTerms, as_rows
from fastlogit.stats.rendering import ResultTable


class Questions:
    """The part of `Inference` that follows a variable through all its terms."""

    _maximum: Maximum
    _terms: ModelTerms
    _root: Floats  # of the covariance that was asked for
    _offset_order: list[int] | None = None  # each class's column in a matrix of offsets
    classes: NDArray[Any]
    cov_type: str
    df_inference: float

    def marginal_effects(self) -> Floats:
        """What each variable does to the probability, through all its terms, averaged over rows.

        For a number it is the slope. For a level, or a column of 0 and 1, it is the change from
        the reference. With three or more classes there is a row for each, the reference too.
        """
        return self._effects.values.copy()

    def marginal_effects_table(self, level: float = 0.95) -> ResultTable:
        """`marginal_effects`, with standard errors by the delta method.

        Parameters
        ----------
        level : float, default=0.95
            The confidence level.
        """
        names, values, errors = self._effects
        ends = wald_intervals(values, errors, level, self.df_inference)
        return summary.wald_table(
            names, self.classes, "effect", values, errors, ends, level, self.df_inference
        )

    def margins(
        self, *variables: str, at: Mapping[str, Any] | None = None, level: float = 0.95
    ) -> ResultTable:
        """Adjusted predictions: the mean probability if every row had the same value of some
        variables and kept its others. The table has a column for each of those variables, and
        `probability`, `std_err`, `low` and `high`; with three or more classes, `label` too.

        Parameters
        ----------
        *variables : str
            Each is set to its levels in turn, or a number to five of its percentiles.
        at : dict, default=None
            A value, or a list of them, for any variable. Every combination gets a row.
        level : float, default=0.95
            The confidence level.
        """
        fit = self._maximum, self._terms, self._root
        return effects.margins(*fit, _flat(variables), at, level, self.df_inference)

    def odds_ratio(
        self,
        variable: str,
        step: float | None = None,
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
    ) -> ResultTable:
        """What a step in a number, or each level of a category, multiplies the odds by.

        Parameters
        ----------
        variable : str
        step : float, default=None
            The rise in a number, in its own unit; None is 1.
        at : dict, default=None
            Values for the numbers that it interacts with, and its own start if it is curved.
        level : float, default=0.95
            The confidence level.
        """
        fit = self._maximum, self._terms, self._root
        return effects.odds_ratios(*fit, variable, step, at, level, self.df_inference)

    def test(self, *terms: str, method: str | None = None) -> ChiSquared:
        """The joint test that some terms have no effect: `statistic`, `df` and `p_value`.

        Parameters
        ----------
        *terms : str
            A variable, which stands for every term that it is in; a term; or one of `names`.
        method : {"lr", "wald"}, default=None
            None is the likelihood-ratio test with cov="model", and otherwise Wald's.
        """
        method = hypotheses.as_method(method, self.cov_type)
        return hypotheses.joint_test(
            self._maximum, self._terms, self._root, _flat(terms), method, self.df_inference
        )

    def anova(self, method: str | None = None) -> ResultTable:
        """A test of each term, given all others but the interactions that contain it (type II).

        Parameters
        ----------
        method : {"lr", "wald"}, default=None
            None is the likelihood-ratio test with cov="model", and otherwise Wald's.
        """
        method = hypotheses.as_method(method, self.cov_type)
        return hypotheses.each_term(
            self._maximum, self._terms, self._root, method, self.df_inference
        )

    def compare(self, smaller: Questions, method: str | None = None) -> ChiSquared:
        """The test of whether this fit is better than a special case of it, on the same rows.

        Parameters
        ----------
        smaller : Inference
            If it is in fact the larger, the two change places.
        method : {"lr", "wald"}, default=None
            None is the likelihood-ratio test with cov="model", and otherwise Wald's.
        """
        if not isinstance(smaller, Questions):
            raise ValueError(
                f"compare takes another fit from infer, not a {type(smaller).__name__}."
            )
        if smaller.cov_type != self.cov_type:
            raise ValueError(
                f"One fit has {self.cov_type} standard errors, and the other {smaller.cov_type}. "
                "Give both the same kind."
            )
        if len(smaller._terms.names) > len(self._terms.names):
            return smaller.compare(self, method)
        method = hypotheses.as_method(method, self.cov_type)
        fits = self._maximum, smaller._maximum
        return hypotheses.nested_test(
            *fits, self._root, smaller._terms.names, method, self.df_inference
        )

    def contrast(self, weights: Mapping[str, float], level: float = 0.95) -> ResultTable:
        """A weighted sum of coefficients, with Wald's test and interval, in the form of `table`.

        Parameters
        ----------
        weights : dict
            A number for some of `names`, such as {"rank=2": 1, "rank=3": -1}.
        level : float, default=0.95
            The confidence level.
        """
        return hypotheses.contrast(
            self._maximum, self._terms, self._root, weights, level, self.df_inference
        )

    def predict_proba(self, X: Any, offset: ArrayLike | None = None) -> Floats:
        """Each row's probability of each of `classes`.

        Parameters
        ----------
        X : array, sparse matrix, frame or dict
            New rows. The columns of a frame or a dict are found by name, and may be among others.
        offset : array-like, default=None
            Added to the log-odds. It is needed if the fit had one, unless that was a named column.
        """
        with Team(self._maximum.n_jobs) as team:
            scores = self._scored(X, offset, team)[1]
        return probabilities(scores, self._maximum.sample.targets.kind, log=False)

    def predict_interval(
        self, X: Any, level: float = 0.95, offset: ArrayLike | None = None
    ) -> intervals.Interval:
        """Each row's `probability`, `low` and `high`: of `classes[1]`, or a column for each class.

        Parameters
        ----------
        X : array, sparse matrix, frame or dict
            New rows. The columns of a frame or a dict are found by name, and may be among others.
        level : float, default=0.95
            The confidence level.
        offset : array-like, default=None
            Added to the log-odds. It is needed if the fit had one, unless that was a named column.
        """
        with Team(self._maximum.n_jobs) as team:
            matrix, scores = self._scored(X, offset, team)
            return intervals.probability_intervals(
                matrix, scores, self._root, level, self.df_inference, team
            )

    def save(self, path: FilePath) -> None:
        """Write a model file, which `load` opens as a classifier with the same probabilities.

        It has no standard errors and no rows. It holds no code either, so a formula is refused if
        it has more than columns and C() of them.

        Parameters
        ----------
        path : str or path
        """
        from fastlogit.stats.inference.saving import as_classifier

        as_classifier(self._maximum, self._terms, self._offset_order).save(path)

    def _scored(self, X: Any, offset: Any, team: Team) -> tuple[Matrix, Floats]:
        maximum, formula, X = self._maximum, self._terms.formula, as_rows(X, self._terms)
        if formula and offset is None:
            offset = formula.offset_in(X)
        if maximum.sample.targets.offsets is not None:
            check_offset_given(offset)
        X, offset = in_step(X=X, offset=offset)
        matrix = maximum.sample.centred(self._terms.read(X, team))
        scores = rowwise.product(matrix, maximum.weights, team)
        offsets = as_offsets(offset, len(scores), scores.shape[1], shared=False)
        if offsets is not None:
            scores += offsets[:, self._offset_order or slice(None)]
        return matrix, scores

    @cached_property
    def _effects(self) -> effects.Effects:
        return effects.average_effects(self._maximum, self._terms, self._root)


def _flat(names: tuple[Any, ...]) -> list[str]:
    """Names that were given one by one, or in a list."""
    return [name for each in names for name in (each if np.ndim(each) else [each])]
