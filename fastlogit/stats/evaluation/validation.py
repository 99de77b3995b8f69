"""What validates the probabilities of one class: the AUC's error, lift, and the calibration line.

`survey` says that a row is one observation whatever its weight. Otherwise a weight is a count.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlogit.base.parameters import COUNT, one_of
from fastlogit.functions import logit, sigmoid
from fastlogit.linear_model.logistic import LogisticRegression
from fastlogit.linear_model.metrics import Ranking
from fastlogit.runtime.types import Floats
from fastlogit.stats.confidence import critical_value
from fastlogit.stats.rendering import ResultTable

ROUNDING = 1e-13  # of the sum that an AUC is
LINE_GAP = 1e-10  # from there, one step of Newton's method reaches rounding


class CalibrationLine(NamedTuple):
    """The true log-odds as a line in the predicted ones. `left_out` rows had no finite log-odds."""

    intercept: float = math.nan
    slope: float = math.nan
    intercept_error: float = math.nan
    slope_error: float = math.nan
    left_out: int = 0


def delong_error(
    ranking: Ranking, proba: Floats, happened: NDArray[np.bool_], weights: Floats, survey: bool
) -> float:
    """The AUC's standard error, from the share of the other class that each row outranks."""
    if math.isnan(auc := ranking.auc):
        return math.nan
    yes, no = ranking.yes / ranking.yes[-1], ranking.no / ranking.no[-1]
    yes_at, no_at = np.diff(yes, prepend=0), np.diff(no, prepend=0)
    sides = (happened, yes_at, 1 - no + no_at / 2), (~happened, no_at, yes - yes_at / 2)
    variance = 0.0
    for rows, shares, placements in sides:
        own, squares = weights[rows], (placements - auc) ** 2
        count = np.count_nonzero(own) if survey else own.sum()
        if count < 2:
            return math.nan
        if survey:
            places = np.searchsorted(-ranking.scores, -proba[rows])
            shares = count * np.bincount(places, (own / own.sum()) ** 2, len(shares))
        variance += (shares * squares).sum() / (count - 1)
    return math.sqrt(variance)


def auc_interval(auc: float, error: float, level: float, method: str) -> Floats:
    one_of("logit", "wald").check("auc_conf_int", "method", method)
    margins = critical_value(level) * error * np.array([-1, 1])
    if math.isnan(error) or min(auc, 1 - auc) < ROUNDING:  # a perfect ranking shows no spread
        return np.full(2, np.nan)
    if method == "wald":
        return (auc + margins).clip(0, 1)
    return sigmoid(logit(auc) + margins / (auc * (1 - auc)))


def lift_table(ranking: Ranking, groups: int) -> ResultTable:
    COUNT.check("lift_table", "groups", groups)
    called, kept = np.unique(np.append(0, ranking.yes + ranking.no), return_index=True)
    total, all_yes = called[-1], ranking.yes[-1] or np.nan
    # Each group ends where it is nearest to its share without parting equal probabilities.
    goals = np.arange(1, groups + 1) / groups
    middles = np.round((called[1:] + called[:-1]) / (2 * total), 12)  # whatever the weights' unit
    ends = np.setdiff1d(np.searchsorted(middles, np.round(goals, 12), side="right"), 0)
    called, yes = called[ends], ranking.yes[kept[ends] - 1]
    counts, found = np.diff(called, prepend=0), np.diff(yes, prepend=0)
    columns = {
        "top": called / total,
        "lowest": ranking.scores[kept[ends] - 1],
        "count": counts,
        "positives": found,
        "observed": found / counts,
        "lift": (found / counts) / (all_yes / total),
        "gain": yes / all_yes,
        "cumulative_lift": (yes / called) / (all_yes / total),
    }
    formats = {"top": ".1%", "lowest": "ratio", "observed": ".4f", "gain": ".1%"}
    formats |= dict.fromkeys(["lift", "cumulative_lift"], ".2f")
    return ResultTable(columns, formats, {"lowest": "down to"})


def calibration_line(
    proba: Floats, rest: Floats, happened: NDArray[Any], weights: Floats, survey: bool
) -> CalibrationLine:
    """The logistic regression of the outcome on log(proba / rest)."""
    # Beside a probability that was given as 1, `line_up` has put epsneg for the 0.
    certain = np.isin(np.minimum(proba, rest), [0, np.finfo(float).epsneg])
    left_out, rows = int(np.count_nonzero(weights[certain])), ~certain & (weights > 0)
    x, y, weights = np.log(proba[rows]) - np.log(rest[rows]), happened[rows], weights[rows]
    if y.all() or not y.any() or x[y].min() >= x[~y].max() or x[y].max() <= x[~y].min():
        return CalibrationLine(left_out=left_out)  # the likelihood has no maximum
    centre, spread, unit = x.mean(), x.std(), weights.mean()
    x, weights = (x - centre) / spread, weights / unit
    model = LogisticRegression(C=math.inf, tol=LINE_GAP, n_jobs=1)
    model.fit(x[:, None], y, sample_weight=weights)
    design, coef = np.stack([np.ones(len(x)), x]), np.append(model.intercept_, model.coef_)

    def moments(factors: Floats) -> Floats:
        return np.einsum("ai,bi->ab", design * factors, design)

    def inverse_and_residuals() -> tuple[NDArray[Any], Floats]:
        fitted = sigmoid(coef[0] + coef[1] * x)
        return np.linalg.pinv(moments(weights * fitted * (1 - fitted))), weights * (y - fitted)

    inverse, residuals = inverse_and_residuals()
    coef += inverse @ np.einsum("ai,i->a", design, residuals)
    inverse, residuals = inverse_and_residuals()
    cov = inverse / unit
    if survey:
        cov = inverse @ moments(residuals**2) @ inverse * len(x) / (len(x) - 1)
    back = np.array([[1, -centre / spread], [0, 1 / spread]])
    errors = np.sqrt((back @ cov @ back.T).diagonal())
    return CalibrationLine._make([*(back @ coef).tolist(), *errors.tolist(), left_out])
