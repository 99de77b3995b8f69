"""A fill value can tie some classes' weights together, and blur their gradients but no others'."""

import numpy as np
import pytest
from scipy.special import softmax

from fastlogit import LogisticRegression
from fastlogit.problem.design import as_design
from fastlogit.problem.penalty import PenaltyShape
from fastlogit.problem.problem import make_problem
from fastlogit.problem.scan import scan_design
from fastlogit.problem.targets import as_targets
from fastlogit.runtime.team import Team
from fastlogit.solvers.certificate import certify
from tests.oracles import Objective
from tests.samples import STORAGES

TIED = 2


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("fill", [2.0**50, 2.0**120])
@pytest.mark.parametrize("free", [3, 5])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_the_gap_counts_what_tied_classes_would_gain_together(storage, fill, free, l1_ratio):
    # Classes of one group have the same rows, so the groups can be fitted as two classes.
    is_free, group = np.arange(free + TIED) < free, np.arange(20) % 2 == 0
    x = np.round(8 * (np.random.default_rng(0).normal(size=20) + 2 * group)) / 8
    rows, y = np.nonzero(group[:, None] == is_free)
    pair = LogisticRegression(C=1 / free, l1_ratio=l1_ratio, tol=1e-12).fit(x[rows, None], y < free)
    coef = pair.coef_ * is_free[:, None]  # the best there is, if the tied weights must stay at 0
    intercept = np.where(is_free, pair.intercept_ - np.log(free), -np.log(TIED))
    X, y = np.r_[x[rows], [-fill] * TIED][:, None], np.r_[y, free + np.arange(TIED)]

    objective = Objective(X, y, l1_ratio=l1_ratio)
    # The loss is the same after a shift of all the weights.
    penalties = [
        (l1_ratio * abs(w) + (1 - l1_ratio) * w**2 / 2).sum()
        for w in (coef - shift for shift in np.linspace(0, coef.max(), 101))
    ]
    gain = (penalties[0] - min(penalties)) / objective.value(coef, intercept)
    assert gain > 1e-4

    duals = softmax(X @ coef.T + intercept, axis=1) - objective.targets
    duals[:-TIED] -= duals[:-TIED].mean(axis=0)  # an intercept's gradient must be 0
    with Team(1) as team:
        targets = as_targets(y, len(y), None, None, None, False)
        scan = scan_design(as_design(STORAGES[storage](X), team), targets.weights, True, team)
        problem = make_problem(scan, targets, PenaltyShape(1, l1_ratio), 1.0, team)
        gap = certify(problem, np.vstack([coef.T, intercept]), duals, 1e-6).gap
    assert gain <= gap
    assert gap < 10 * gain or l1_ratio == 1  # the lasso's bound is loose this far from the optimum
