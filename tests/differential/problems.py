"""A random, extreme problem for each seed, and the verdict on fastlogit's fit to it."""

import warnings
from dataclasses import dataclass
from unittest import mock

import numpy as np
import scipy.sparse as sp

from fastlogit import ConvergenceWarning, LogisticRegression
from fastlogit.linear_model import dialect

from ..oracles import Objective
from .reference import Reference

STORAGES = (np.ascontiguousarray, np.asfortranarray, sp.csr_array, sp.csr_array, sp.csc_array)
SOLVERS = ("auto", "auto", "dual", "newton", "newton-cholesky", "newton-cg")
FILL_VALUES = (-9999, 999_999_999, -1e12, 1e15, 1e20, 9.96921e36, -3.4e38)
WIDE = 4200
REFUSALS = ("solver='dual' needs a penalty",)


@dataclass
class Problem:
    X: np.ndarray
    targets: np.ndarray  # a column for each class
    per_row: dict  # further arguments of fit
    shape: dict  # the parameters that define the objective
    settings: dict  # and those that do not
    storage: object
    copies: int  # of every row: the fit sees a tall problem, and the reference a weight
    repeats: int = 1  # of every column: the fit sees a wide problem, and the reference their sum
    padding: int = 0  # empty columns after those


def make_problem(seed):
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    def sometimes(chance):
        return rng.random() < chance

    def magnitudes(decades, size=None):
        return 10 ** rng.uniform(-decades, decades, size)

    n, n_classes = pick(5, 12, 25, 25, 50), pick(2, 2, 2, 3, 4)
    d = pick(1, 2, 3, 5, 9, 17, 33) if n_classes == 2 else pick(1, 2, 3, 5)
    X = rng.standard_normal((n, d)) + pick(0, 0, 3) * rng.standard_normal((n, 1))
    X = pick(X, X, abs(X), X.round()) * (rng.random((n, d)) < pick(1, 1, 0.5, 0.2))
    scores = pick(0, 1, 1, 10) * X @ rng.standard_normal((d, n_classes)) / d**0.5
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    y[:n_classes] = range(n_classes)
    targets = np.eye(n_classes)[y]
    if sometimes(0.1):  # eighths add up to exactly 1
        targets = (targets + rng.multinomial(7, np.full(n_classes, 1 / n_classes), n)) / 8

    if sometimes(0.25):
        X[:, rng.random(d) < 0.5] += pick(1e2, 1e4, 1.7e9, 1.7e12)
    if sometimes(0.15):
        X[:, 0] = X[:, -1] * (1 + pick(0, 0, 1e-5, 1e-9, 1e-13) * rng.standard_normal(n))
    if sometimes(0.1):
        X[:, -1] = pick(0, 1, 1.3e7)
    if sometimes(0.1):  # a fill value
        X[rng.integers(n), rng.random(d) < 0.5] = pick(-9999, 1e10, 1e20)
    if sometimes(0.1):
        X *= magnitudes(4, (n, 1))
    if sometimes(0.35):
        X *= magnitudes(pick(2, 6, 12), d)
    dtype = pick(np.float64, np.float64, np.float32)
    if sometimes(0.15) and dtype is np.float64:
        X *= magnitudes(pick(10, 60))

    per_row = {}
    if sometimes(0.4):
        weights = magnitudes(pick(0.5, 4, 12), n) * magnitudes(pick(0, 0, 10, 50))
        weights[n_classes:] *= rng.random(n - n_classes) > 0.1
        per_row["sample_weight"] = weights
    if sometimes(0.2):
        size = n if n_classes == 2 else (n, n_classes)
        per_row["offset"] = pick(1, 1, 30, 1000) * rng.standard_normal(size) + pick(0, 0, 50, 1e6)

    shape = {
        "C": pick(1.0, magnitudes(3), magnitudes(10), magnitudes(10), np.inf),
        "l1_ratio": pick(0, 0, 0, 0, 1, 1, 1, 0.5, 1e-6, 1 - 1e-6),
        "fit_intercept": sometimes(0.75),
    }
    if sometimes(0.2):
        shape["penalty_factor"] = magnitudes(pick(0.5, 8), d) * (rng.random(d) > 0.2)
    if sometimes(0.2):
        some = np.where(rng.random(d) < 0.5, magnitudes(6, d), np.inf)
        shape["bounds"] = pick((0, None), (-0.2, 0.3), (-some, some), (0.1, 2), (None, -1e-3))
    settings = {
        "solver": pick(*SOLVERS),
        "tol": pick(1e-2, 1e-6, 1e-6, 1e-6, 1e-9, 1e-12),
        "max_iter": pick(3, *[300] * 9),
        "n_jobs": 1,
    }
    copies = 512 if sometimes(0.04) else 1
    return Problem(X.astype(dtype), targets, per_row, shape, settings, pick(*STORAGES), copies)


def make_untidy_problem(seed):
    """The seed's problem with fill values, or wider than any Gram matrix, or both."""
    problem, rng = make_problem(seed), np.random.default_rng([seed, 1])
    (n, d), form = problem.X.shape, rng.random()
    if form > 0.15 or rng.random() < 0.7:
        rows = rng.permutation(n)[: rng.choice([1, 2, n // 4, n - 2])]
        features = rng.permutation(d)[: rng.choice([1, 2, d])]
        problem.X[np.ix_(rows, features)] = rng.choice(FILL_VALUES)
    if form < 0.15 and problem.copies == 1:
        if problem.settings["solver"] == "newton-cholesky":
            problem.settings["solver"] = "auto"
        if form < 0.06 and n <= 25:
            problem.repeats = WIDE // d + 1
        elif "bounds" not in problem.shape:  # which could keep the padding's weights from 0
            problem.padding, problem.storage = WIDE, sp.csr_array
    if problem.copies * problem.repeats > 1:  # those that never converge would take most time
        problem.settings["max_iter"] = min(problem.settings["max_iter"], 60)
    return problem


def fit(problem):
    """The model and its warning. It must warn if it is not certified, and of nothing else."""

    def tall(values):
        return np.concatenate([values] * problem.copies)

    def wide(values):
        if np.ndim(values) == 0:
            return values
        return np.append(np.tile(values, problem.repeats), np.ones(problem.padding))

    X = np.pad(np.tile(problem.X, problem.repeats), [(0, 0), (0, problem.padding)])
    shape = {name: wide(value) for name, value in problem.shape.items() if name != "bounds"}
    if "bounds" in problem.shape:
        shape["bounds"] = tuple(map(wide, problem.shape["bounds"]))
    hard = np.isin(problem.targets, (0, 1)).all()
    y = problem.targets.argmax(axis=1) if hard else problem.targets
    model = LogisticRegression(**shape, **problem.settings)
    per_row = {name: tall(values) for name, values in problem.per_row.items()}
    hard_limit = mock.patch.object(dialect, "ENOUGH", dialect.MAX_ITER)  # some never converge
    with warnings.catch_warnings(record=True) as caught, hard_limit:
        warnings.simplefilter("error")
        warnings.simplefilter("always", ConvergenceWarning)
        model.fit(problem.storage(tall(X)), tall(y), **per_row)
    assert len(caught) == (not model.converged_)
    return model, str(caught[0].message) if caught else ""


def verdict(problem):
    """How the fit ended. Raises if it did anything wrong."""
    try:
        model, _ = fit(problem)
    except ValueError as error:
        if any(refusal in str(error) for refusal in REFUSALS):
            return "refused"
        raise
    assert np.isfinite(np.c_[model.coef_, model.intercept_]).all(), "a weight is not finite"
    assert np.isfinite(model.objective_), f"objective_ is {model.objective_}"
    assert 0 <= model.gap_ <= 1, f"gap_ is {model.gap_}"
    assert model.converged_ == (model.gap_ <= model.tol)
    if model.gap_ == 1:
        return "warned, with no claim"
    weights = problem.per_row.get("sample_weight", 1.0) * problem.copies
    per_row = {**problem.per_row, "sample_weight": weights}
    objective = Objective(problem.X, problem.targets, **problem.shape, **per_row)
    coef = model.coef_[:, : problem.X.shape[1] * problem.repeats]
    judgement = Reference(objective, problem.repeats).judge(coef, model.intercept_, model.gap_)
    value, least, most, from_rounding = judgement
    outcome = "certified" if model.converged_ else "warned"
    if least > model.gap_ and from_rounding:
        return f"{outcome}, gap true only if the last digits of dependent columns are ignored"
    assert least <= model.gap_, f"gap_ is {model.gap_:.3g}, but the truth is over {least:.3g}"
    error = abs(model.objective_ - value)
    assert error <= max(model.gap_, 1e-9) * value, f"objective_ is {model.objective_}, not {value}"
    return f"{outcome}, gap {'confirmed' if most <= model.gap_ else 'undecided'}"
