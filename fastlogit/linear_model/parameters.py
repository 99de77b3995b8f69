"""The parameters that several classifiers share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastlogit.base.estimator import Estimator
from fastlogit.base.parameters import (
    CHECKED_LATER,
    COUNT,
    FLAG,
    NONE,
    POSITIVE,
    SEED,
    SHARE,
    Rule,
    is_number,
    is_whole,
    list_of,
    one_of,
    parameter,
    with_parameters,
)
from fastlogit.linear_model.dialect import MAX_ITER, THEIR_SOLVERS, TOL, UNSET
from fastlogit.problem.targets import ClassWeight

SOLVERS = ("auto", "dual", "newton", "newton-cholesky", "newton-cg")
MOST_CS = 100_000  # far more than any curve needs; a larger number was meant as a value of C
GRID = Rule(
    lambda v: COUNT.accepts(v) and v <= MOST_CS, f"a number of values from 1 to {MOST_CS:,}"
) | list_of(POSITIVE, "a list of positive numbers")


def _are_shares(value: Any) -> bool:
    """At once, since predicting checks thousands of them at every call."""
    shares = np.asarray(value)
    numbers = shares.ndim == 1 and shares.dtype.kind in "fiu"
    return numbers and bool(((shares >= 0) & (shares <= 1)).all())


THRESHOLD = SHARE | Rule(_are_shares, "one for each label")


@with_parameters
class ClassifierParameters(Estimator):
    fit_intercept: bool = parameter(
        True, FLAG, "Whether to fit an intercept, which is never penalised."
    )
    class_weight: ClassWeight = parameter(
        None,
        CHECKED_LATER,
        "A dict from label to weight, or 'balanced' (not in `partial_fit`). With several labels "
        "a row, the keys are 0 and 1, and it applies within each label, as 'balanced' does "
        "within each class under 'ovr'.",
    )
    threshold: Any = parameter(
        0.5,
        THRESHOLD,
        "The probability above which `predict` says yes, for two classes or several labels, "
        "which may have one each. It can change after the fit.",
    )
    random_state: Any = parameter(
        0, SEED, "Seeds the order of the rows, and any folds; None draws a fresh seed."
    )
    verbose: bool | int | None = parameter(
        None,
        NONE | FLAG | Rule(is_whole, "an integer"),
        "True shows a progress bar, False never does, and None does on a terminal.",
    )


@with_parameters
class MethodParameters:
    solver: str = parameter(
        "auto",
        one_of(*SOLVERS, *THEIR_SOLVERS),
        "'auto', 'dual', 'newton', 'newton-cholesky' or 'newton-cg'. All reach one optimum. "
        "scikit-learn's other names mean 'auto'.",
    )
    tol: float = parameter(
        TOL,
        Rule(lambda v: is_number(v) and 0 <= v < 1, "a relative gap, from 0 to below 1"),
        "The relative duality gap at which to stop.",
    )
    max_iter: int = parameter(
        MAX_ITER,
        Rule(lambda v: is_number(v) and v >= 0 and v % 1 == 0, "a whole number from 0"),  # or 1e4
        "The most epochs and Newton steps, together, for each model. A limit that lets "
        "scikit-learn finish, such as 100, means at least the default.",
    )


@with_parameters
class SolverParameters(MethodParameters):
    multi_class: str = parameter(
        "multinomial",
        one_of("multinomial", "ovr", *UNSET),
        "'multinomial' or 'auto' for softmax, or 'ovr' for each class against the rest.",
    )


@with_parameters
class MixParameter:
    l1_ratio: float = parameter(
        0.0, SHARE, "0 for ridge, 1 for lasso, and between them for elastic net."
    )


@with_parameters
class PenaltyParameters(MixParameter):
    C: float = parameter(
        1.0, POSITIVE, "The weight of the loss against the penalty; `inf` for no penalty."
    )


@with_parameters
class SearchParameters:
    Cs: int | ArrayLike = parameter(
        10, GRID, "The values of C to try, or how many of them the data should set."
    )
    scoring: str | Callable[..., float] = parameter(
        "neg_log_loss",
        CHECKED_LATER,
        "What chooses among them: 'neg_log_loss', 'accuracy', 'roc_auc', the name of another "
        "scikit-learn scorer, or a function of (model, X, y).",
    )


@with_parameters
class StreamParameters(MixParameter):
    alpha: float = parameter(
        1e-4,
        Rule(lambda v: is_number(v) and 0 <= v <= 1e12, "a number from 0 (no penalty) to 1e12"),
        "The weight of the penalty in SGD. 1 / (C * n) has the optimum of that C on n rows.",
    )


@with_parameters
class TuningParameters:
    threshold: Any = parameter(
        0.5,
        THRESHOLD | Rule(one_of("f1").accepts, "'f1'"),
        "The probability above which `predict` says yes, for two classes or several labels, "
        "which may have one each. 'f1' learns each from held-out folds, for the best F1. It can "
        "change after the fit.",
    )
    calibrate: bool = parameter(
        False,
        FLAG,
        "Whether to divide the weights by the temperature that gives held-out folds the least "
        "log loss, so that probabilities are as sure as they should be.",
    )
    positive: Any = parameter(
        None,
        CHECKED_LATER,
        "The class that precision and recall speak of in a report on files. Of two classes, it is "
        "also the one that `threshold` and `explain` speak of; None for `classes_[1]`.",
    )
