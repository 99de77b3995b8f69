"""A quick share of `python -m tests.differential`, and the seeds that have failed there."""

import numpy as np
import pytest

from fastlogit import LogisticRegression

from ..oracles import objective_of
from .problems import fit, make_problem, make_untidy_problem, verdict
from .reference import Reference

ONCE_FAILED = {
    36: "rounding made the rows' disagreement negative",
    254: "the ratio of two promises overflowed when squared",
    508: "the gap left out the rounding of large offsets",
    521: "NumPy warned of an overflow",
    1440: "a step that had overflowed was returned",
    1496: "a step of NaN was returned",
    3117: "columns differed slightly, and only in very light rows",
}

ONCE_FALSE = {
    100045: "a dwarfed value was all that moved a row of huge terms",
    204247: "a score's rounding hid the loss of a row that looked certain",
    206820: "the same, under a softmax",
    208415: "one small pivot magnified the rounding of the next",
    209967: "a faint L2 term beside L1 made the gap negative",
    300807: "a third column cancelled the curvature along the difference of two",
    404481: "a fill value hid a gain under a softmax with bounds",
    407971: "a fill value tied two classes, whose weights could move together",
    507504: "with duals of 0, the rounding of huge scores was not counted",
    601303: "a fill value tied all classes but one, whose gradient they had to balance",
    609223: "timestamps that differed in their tenth digit were taken for the same",
}

# The only fits that may end without a certificate, and the cause that each one's warning names.
UNPROVED = {
    "max_iter": {109, 112, 114, 117, 124, 521},  # which is 3
    "separation": {105, 107, 116, 254, 300, 302, 311, 314, 317, 1496},
    "rounding": {104, 115, 303, 305, 312, 322, 323, 1440, 3117},
}
REFUSED = 320  # the dual solver, with no penalty


def check(seed, n_jobs=1):
    problem = make_problem(seed)
    problem.settings["n_jobs"] = n_jobs
    outcome = verdict(problem)
    causes = [cause for cause, seeds in UNPROVED.items() if seed in seeds]
    if seed == REFUSED:
        assert outcome == "refused"
    elif outcome != "certified, gap confirmed":
        assert causes, f"{outcome}: {fit(problem)[1]}"
        assert outcome in ("warned, gap confirmed", "warned, with no claim")
        assert causes[0] in fit(problem)[1]


@pytest.mark.parametrize("seed", ONCE_FAILED, ids=ONCE_FAILED.get)
def test_problems_that_once_failed(seed):
    check(seed)


@pytest.mark.parametrize("seed", [*range(100, 125), *range(300, 325)])
def test_random_problems(many_threads, seed):
    check(seed, n_jobs=seed // 100)


@pytest.mark.parametrize("seed", [*range(401, 461, 2), *ONCE_FALSE], ids=ONCE_FALSE.get)
def test_no_false_claim_about_wide_problems_or_fill_values(seed):
    problem = make_untidy_problem(seed) if seed % 2 else make_problem(seed)
    assert not verdict(problem).endswith("ignored")


def test_the_reference_knows_a_gain_from_last_digits_in_sparse_rows():
    """Two columns differ by 1e-13 of their values, in the three rows that have them."""
    assert verdict(make_problem(205220)).endswith("ignored")


@pytest.mark.parametrize("l1_ratio", [0, 0.5])
def test_the_reference_judges_repeated_columns_as_it_does_any(small, l1_ratio):
    X, y = small[0][:40], small[1][:40]
    model = LogisticRegression(l1_ratio=l1_ratio, tol=1e-12).fit(np.tile(X, 3), y)
    worse = model.coef_ * np.linspace(-1, 2, 9), model.intercept_
    gap = 1 - model.objective_ / objective_of(model, np.tile(X, 3), y).value(*worse)
    reference = Reference(objective_of(model, X, y), repeats=3)
    assert reference.judge(*worse, 0.999 * gap).least > 0.999 * gap
    assert reference.judge(*worse, 1.001 * gap).most <= 1.001 * gap


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "shape", [{}, {"C": np.inf}, {"l1_ratio": 1, "C": 0.1}, {"bounds": (0, 1)}]
)
def test_the_reference_refutes_a_gap_that_is_just_too_small(small, shape, n_classes):
    X, y = small[0][:60], small[1][:60] * (1 + np.arange(60) % (n_classes - 1))
    model = LogisticRegression(tol=1e-12, **shape).fit(X, y)
    objective, worse = objective_of(model, X, y), (0.9 * model.coef_, model.intercept_)
    gap = 1 - model.objective_ / objective.value(*worse)
    refuted = Reference(objective).judge(*worse, 0.999 * gap)
    assert refuted.least > 0.999 * gap
    assert not refuted.from_rounding
    assert Reference(objective).judge(*worse, 1.001 * gap).most <= 1.001 * gap
