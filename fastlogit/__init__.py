"""Fast, exact logistic regression, with a proof of how close each fit is to the optimum."""

from fastlogit.estimators.cv import LogisticRegressionCV
from fastlogit.estimators.logistic import LogisticRegression
from fastlogit.estimators.path import LogisticPath, logistic_path
from fastlogit.exceptions import ConvergenceWarning, DataConversionWarning, NotFittedError
from fastlogit.functions import log_loss, log_sigmoid, logit, sigmoid, softmax
from fastlogit.kernels import INSTRUCTION_SET

__version__ = "0.1.0"

__all__ = [
    "INSTRUCTION_SET",
    "ConvergenceWarning",
    "DataConversionWarning",
    "LogisticPath",
    "LogisticRegression",
    "LogisticRegressionCV",
    "NotFittedError",
    "log_loss",
    "log_sigmoid",
    "logistic_path",
    "logit",
    "sigmoid",
    "softmax",
]
