"""The range of C over which a model changes."""

import numpy as np

from fastlogit.problem.deviations import ROUNDING
from fastlogit.problem.problem import Problem
from fastlogit.solvers.choice import solve_among
from fastlogit.solvers.path import Settings
from fastlogit.solvers.solution import Budget, Start
from fastlogit.solvers.working_set import kkt_violations

TALL = 4  # rows for each feature, from which even the faint columns can be estimated
# The quantile that stands for a faint column. In text the faintest are words that occur once.
FAINT_IN_TALL, FAINT_IN_WIDE = 0.05, 0.25
RIDGE_REACH = 300  # a grid ends where a faint column's curvature is this far above the penalty's,
LASSO_SPAN = 1000  # or under L1 this far above its start, the usual three decades,
LASSO_REACH = 10  # or if later, where the noise in a faint column's gradient is this far above it
NULL_TOL, NULL_MARGIN = 1e-12, 1e-5  # so that the first model is empty in spite of rounding


def useful_range(problem: Problem, settings: Settings) -> tuple[float, float]:
    """The C below which the model is all but empty, and the C above which it changes little."""
    penalty, rows = problem.penalty, problem.rows
    n_features = penalty.shape.n_features
    l1, l2 = (np.broadcast_to(factors, n_features) for factors in penalty.shape.factors())
    varied = problem.squares > ROUNDING**2 * problem.raw_squares
    counted = (l2 > 0) & varied[:n_features]
    if not counted.any():
        return 1.0, 1.0
    squares, l1, l2 = problem.squares[:n_features][counted], l1[counted], l2[counted]
    # A column's penalty matters while C * its curvature is below about 1.
    curvatures = problem.mean_weight * squares / l2
    low = 1 / float(curvatures.sum())
    n_rows = rows.count * max(problem.mean_weight, 1)  # a weight of 3 is three rows
    tall = n_rows > TALL * n_features
    faint = float(np.quantile(curvatures, FAINT_IN_TALL if tall else FAINT_IN_WIDE, method="lower"))
    high = RIDGE_REACH * n_rows / len(curvatures) / faint
    if penalty.shape.l1_ratio == 0:
        return low, high
    strongest = _strongest_pull(problem, settings)
    if strongest == 0:
        return low, high
    first_entry = (1 - NULL_MARGIN) * problem.scale / problem.mean_weight / strongest
    last = LASSO_SPAN * first_entry
    if tall:
        noise = np.sqrt(squares * rows.count / n_rows) / l1
        faint = float(np.quantile(noise, FAINT_IN_TALL, method="lower"))
        last = max(last, LASSO_REACH * penalty.shape.l1_ratio / problem.mean_weight / faint)
    return first_entry, last


def _strongest_pull(problem: Problem, settings: Settings) -> float:
    """The largest KKT violation of the model that has only its unpenalised weights."""
    budget = Budget(settings.max_iter, lambda *_: None)
    weights = solve_among(problem, problem.penalty.free, NULL_TOL, budget).weights
    # Centred, since a column's mean would magnify what is left of the intercept's gradient.
    gradient = problem.rows.loss_and_gradient(problem.from_raw(weights))[1]
    noise = ROUNDING * np.sqrt(problem.raw_squares) * np.sqrt(problem.rows.count)
    gradient[np.abs(gradient) <= noise[:, None]] = 0
    violations = kkt_violations(problem, Start(weights, gradient=gradient))
    return float(violations.max(initial=0, where=np.isfinite(violations)))
