"""LogisticRegression."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastlogit.base.parameters import (
    FLAG,
    NONE,
    SHARE,
    check_parameters,
    parameter,
    with_parameters,
)
from fastlogit.linear_model.certified import CertifiedClassifier
from fastlogit.linear_model.dialect import stated_C, stated_ratio
from fastlogit.linear_model.parameters import PenaltyParameters
from fastlogit.problem.design import Design
from fastlogit.problem.targets import Targets
from fastlogit.runtime.progress import Progress
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats


@with_parameters
class LogisticRegression(PenaltyParameters, CertifiedClassifier):
    """Logistic regression, fitted to a proven distance from the optimum of

        C * sum_i s_i * loss_i + sum_j f_j * (l1_ratio * |w_j| + (1 - l1_ratio) / 2 * w_j**2)

    where s is the sample weight times the class weight and f the penalty factor. With
    `standardize`, w_j there is the coefficient times its column's standard deviation under s.

    Attributes
    ----------
    coef_, intercept_, classes_, n_iter_, n_features_in_, feature_names_in_ : ndarray
        As in scikit-learn.
    objective_ : float
        The value of the objective above.
    gap_ : float
        A proven upper bound on (objective_ - optimum) / objective_.
    converged_ : bool
        Whether gap_ <= tol. If not, a ConvergenceWarning gives the cause.
    gap_history_ : list of ndarray
        For each model, the estimated gap after each iteration.
    solver_, kind_ : str
        The solver that finished the fit; "binary", "multinomial", "ovr" or "multilabel".
    """

    _POSITIONAL = "penalty"

    l1_ratio: float | None = parameter(  # type: ignore[assignment]
        0.0, SHARE | NONE, "0 for ridge, 1 for lasso, and between them for elastic net."
    )
    warm_start: bool = parameter(False, FLAG, "Whether to start from the previous fit.")

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        *,
        trials: ArrayLike | None = None,
    ) -> Self:
        """Fit to the rows of X. If this raises, the model is left as it was.

        Parameters
        ----------
        X : array, sparse matrix, data frame or Dask collection
        y : array-like
            A label for each row; or a list of labels; or the probability of class 1; or, with
            `trials`, a count of successes. A matrix of 0 and 1 has a column for each of several
            labels, and any other matrix a column of counts or probabilities for each class.
        sample_weight : array-like, default=None
            How many rows each stands for.
        offset : array-like, default=None
            Added to the scores: a value for each row, or for each row and class.
        trials : array-like, default=None
            Each row's number of trials.
        """
        from fastlogit.solvers.training import Request  # which predicting does without

        check_parameters(self)
        l1_ratio, C = stated_ratio(self.penalty, self.l1_ratio), stated_C(self.penalty, self.C)

        def job(design: Design, targets: Targets, team: Team) -> None:
            self._check_threshold(targets.n_scores, targets.kind)
            training = self._training(design, targets, team)
            shape = self._penalty_shape(design, training, l1_ratio)
            guess = self._warm_weights(design.shape[1], targets.n_scores)
            with Progress(self.verbose, "Fitting") as progress:
                progress.steps = targets.n_models
                fits = training.fit(Request(shape, [C], self._settings(), progress), guess)
            self._warn_if_unproved(fits, [""], targets)
            self._keep_fit(design, targets, fits[0])

        self._run(job, X, y, sample_weight, offset, trials)
        return self

    def _warm_weights(self, n_features: int, n_scores: int) -> Floats | None:
        """The last fit's weights, if they are wanted and suit this problem."""
        if not self.warm_start or np.shape(getattr(self, "coef_", ())) != (n_scores, n_features):
            return None
        weights = np.vstack([self._coef.T, self.intercept_])[: n_features + self.fit_intercept]
        return np.ascontiguousarray(weights, np.float64) if np.isfinite(weights).all() else None


def unpenalised_model(targets: Targets, weights: Floats) -> LogisticRegression:
    """One with weights that were found elsewhere: a row for each feature, and the intercept's."""
    model, shape = LogisticRegression(C=np.inf), (0, len(weights) - 1)
    model._keep_model(Design(shape, np.empty(shape)), targets, weights)
    return model
