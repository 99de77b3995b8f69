"""Checks of the estimators' parameters, made at fit."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np

from fastlogit.solvers.choice import SOLVERS


def _number(value: Any) -> bool:
    return isinstance(value, (float, int, Real)) and not isinstance(value, bool)


def _whole(value: Any) -> bool:
    return isinstance(value, (int, Integral)) and not isinstance(value, bool)


def _flag(value: Any) -> bool:
    return isinstance(value, bool | np.bool_)


def _seed(value: Any) -> bool:
    return value is None or _whole(value) or isinstance(value, np.random.RandomState | np.random.Generator)


RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "C": (lambda v: _number(v) and v > 0, "a positive number, or inf for no penalty"),
    "l1_ratio": (lambda v: _number(v) and v == 0, "0, the L2 penalty"),
    "fit_intercept": (_flag, "True or False"),
    "threshold": (lambda v: _number(v) and 0 <= v <= 1, "a probability from 0 to 1"),
    "solver": (lambda v: isinstance(v, str) and v in SOLVERS, f"one of {SOLVERS}"),
    "tol": (lambda v: _number(v) and 0 <= v < 1, "a relative gap, from 0 to below 1"),
    "max_iter": (lambda v: _whole(v) and v > 0, "a positive integer"),
    "warm_start": (_flag, "True or False"),
    "n_jobs": (lambda v: v is None or (_whole(v) and v != 0), "None or an integer other than 0"),
    "random_state": (_seed, "an integer, a NumPy generator or None"),
    "verbose": (lambda v: v is None or _flag(v) or _whole(v), "None, True or False"),
}


def check_parameter(estimator: object, name: str) -> None:
    accepts, wanted = RULES[name]
    value = getattr(estimator, name)
    if not accepts(value):
        raise ValueError(
            f"The {name!r} parameter of {type(estimator).__name__} must be {wanted}. "
            f"Got {value!r} instead."
        )


def check_parameters(estimator: object) -> None:
    for name in RULES:
        if name in vars(estimator):
            check_parameter(estimator, name)


def as_seed(random_state: Any) -> int:
    """An integer for the order of the rows. NumPy's global generator is never used."""
    if _whole(random_state):
        return int(random_state)
    source = np.random.default_rng() if random_state is None else random_state
    return int.from_bytes(source.bytes(8))
