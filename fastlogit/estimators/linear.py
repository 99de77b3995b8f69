"""What every fitted linear classifier does: scores, probabilities and labels."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlogit.estimators.parameters import check_parameter
from fastlogit.estimators.protocol import Estimator
from fastlogit.exceptions import NotFittedError, for_sklearn_too
from fastlogit.functions import logit
from fastlogit.kernels import elementwise
from fastlogit.problem.design import Design, as_design
from fastlogit.problem.frames import check_names
from fastlogit.problem.rows import multiply
from fastlogit.problem.targets import as_labels, as_weights
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats


class LinearClassifier(Estimator):
    threshold: float
    n_jobs: int | None

    classes_: NDArray[Any]
    coef_: Floats
    intercept_: Floats
    n_features_in_: int
    feature_names_in_: NDArray[np.object_]

    def decision_function(self, X: Any) -> Floats:
        """The log-odds of `classes_[1]` for each row."""
        return self._scores(X)[:, 0]

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class in `classes_`, for each row."""
        return self._probabilities(X, log=False)

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`, accurate even where that rounds to 0."""
        return self._probabilities(X, log=True)

    def predict(self, X: Any) -> NDArray[Any]:
        """`classes_[1]` where its probability is above `threshold`, and `classes_[0]` elsewhere."""
        scores = self._scores(X)
        check_parameter(self, "threshold")
        cut = 0 if self.threshold == 0.5 else logit(self.threshold)
        return self.classes_.take((scores[:, 0] > cut).view(np.uint8))

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy of `predict`."""
        predicted = self.predict(X)
        right = predicted == as_labels(y, len(predicted))
        return float(np.average(right, weights=as_weights(sample_weight, len(right))))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(multi_class=False),
            input_tags=InputTags(sparse=True),
        )

    def _probabilities(self, X: Any, log: bool) -> Floats:
        scores = self._scores(X)
        out = np.empty((len(scores), 2))
        elementwise.both_classes(scores, out, log)
        return out

    def _scores(self, X: Any) -> Floats:
        name = type(self).__name__
        if not self.__sklearn_is_fitted__():
            raise for_sklearn_too(NotFittedError)(f"This {name} is not fitted yet; call fit first.")
        with Team(self.n_jobs) as team:
            design = as_design(X, team)
            check_names(getattr(self, "feature_names_in_", None), design.names, name)
            weights = np.ascontiguousarray(self.coef_.T, np.float64)
            if design.shape[1] != len(weights):
                raise ValueError(
                    f"X has {design.shape[1]} features, but {name} is expecting {len(weights)} "
                    "features as input."
                )
            scores = multiply(design.matrix(intercept=False), weights, team)
        if not elementwise.all_finite(scores):
            design.explain_non_finite()
        scores += self.intercept_
        return scores

    def _keep_model(self, design: Design, classes: NDArray[Any], weights: Floats) -> None:
        """Store weights that have a row for each feature, and one more if there is an intercept."""
        n_features = self.n_features_in_ = design.shape[1]
        self.classes_ = classes
        self.coef_ = weights[:n_features].T
        self.intercept_ = weights[n_features:].sum(axis=0)
        if design.names is None:
            vars(self).pop("feature_names_in_", None)
        else:
            self.feature_names_in_ = design.names
