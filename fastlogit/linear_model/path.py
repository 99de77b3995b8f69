"""logistic_path."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlogit.base.parameters import check_parameters
from fastlogit.linear_model.logistic import LogisticRegression
from fastlogit.linear_model.parameters import GRID
from fastlogit.problem.design import Design
from fastlogit.problem.footprint import too_wide
from fastlogit.problem.targets import Targets
from fastlogit.runtime.limits import MemoryNeed
from fastlogit.runtime.progress import Progress
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats
from fastlogit.solvers.training import Request

NOT_FOR_PATHS = ("C", "penalty", "threshold", "warm_start")


@dataclass(frozen=True)
class LogisticPath:
    """The models along a grid of C. Entry k of each array is what a fit at Cs[k] would hold."""

    Cs: Floats
    coefs: Floats  # (Cs, scores, features)
    intercepts: Floats  # (Cs, scores)
    gaps: Floats
    objectives: Floats
    n_iter: NDArray[np.int32]
    classes: NDArray[Any]
    feature_names: NDArray[np.object_] | None


def logistic_path(
    X: Any,
    y: ArrayLike,
    *,
    Cs: int | ArrayLike = 50,
    l1_ratio: float = 0.0,
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    trials: ArrayLike | None = None,
    **parameters: Any,
) -> LogisticPath:
    """Fit at each C, from the smallest up, each fit starting from those before it.

    Parameters
    ----------
    X, y : rows and their labels
    sample_weight, offset, trials : array-like, default=None
        As in `LogisticRegression.fit`.
    Cs : int or array-like, default=50
        The values, in any order, or how many the data should set. Under L1 those start where the
        first coefficient is about to enter.
    l1_ratio : float, default=0.0
        0 for ridge, 1 for lasso, and between them for elastic net.
    **parameters
        LogisticRegression's, such as standardize, apart from C, penalty, threshold and warm_start.
    """
    for name in NOT_FOR_PATHS:
        if name in parameters:
            raise TypeError(f"logistic_path does not take {name!r}.")
    model = LogisticRegression(l1_ratio=l1_ratio, **parameters)
    check_parameters(model)
    GRID.check("logistic_path", "Cs", Cs)
    return model._run(partial(_follow, model, Cs), X, y, sample_weight, offset, trials)


def _follow(
    model: LogisticRegression, Cs: int | ArrayLike, design: Design, targets: Targets, team: Team
) -> LogisticPath:
    training = model._training(design, targets, team)
    shape, settings = model._penalty_shape(design, training, model.l1_ratio or 0), model._settings()
    with Progress(model.verbose, "Path") as progress:
        grid = training.grid(Cs, [shape], settings)
        progress.steps = len(grid) * targets.n_models
        fits = training.fit(Request(shape, grid.tolist(), settings, progress))
    model._warn_if_unproved(fits, [f" at C={C:g}" for C in grid], targets)
    n_features = design.shape[1]
    size = 8 * n_features * targets.n_scores * len(grid)
    with MemoryNeed(size, partial(too_wide, n_features, targets.n_scores, len(grid))):
        coefs = np.array([fit.weights[:n_features].T for fit in fits])
    return LogisticPath(
        Cs=grid,
        coefs=coefs,
        intercepts=np.array([fit.weights[n_features:].sum(axis=0) for fit in fits]),
        gaps=np.array([fit.gap for fit in fits]),
        objectives=np.array([fit.objective for fit in fits]),
        n_iter=np.array([fit.iterations for fit in fits], np.int32),
        classes=targets.classes.copy(),
        feature_names=design.names,
    )
