"""A stochastic fit's state in a model file. Every bit is kept, so that it resumes exactly."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np

from fastlogit.io.model.state import State
from fastlogit.kernels.sgd import adaptive as sgd
from fastlogit.problem.design import MAX_COLUMNS
from fastlogit.solvers.sgd.centres import Centres
from fastlogit.solvers.sgd.learner import LARGEST_VALUE, Learner
from fastlogit.solvers.sgd.rules import ROWS, Adaptive, Plain, StepRule

LARGEST_COUNT = 2**24  # at which a float32 stops counting


def learner_state(learner: Learner) -> dict[str, Any]:
    """Of the table, only the lines in use: hashed columns leave most of it empty."""
    features = learner.table[: learner.n_features]
    # NumPy is slow along short lines, so several flags are read as one integer.
    flags = (features != 0).view(f"u{math.gcd(features.shape[1], 8)}")
    used = np.einsum("jk->j", flags != 0)  # several times faster than `any`
    return {
        "rule": asdict(learner.rule),
        "intercept": learner.intercept,
        "n_features": learner.n_features,
        "used": np.packbits(used),
        "lines": np.concatenate([features.compress(used, axis=0), learner.table[-1:]]),
        "counted": True,
        "unit": learner.unit,
        "clock": learner.clock.copy(),
        "emphasis": learner.emphasis,
        "centres": asdict(learner.centres),
    }


def restore_learner(state: State, n_classes: int) -> Learner:
    n_features = state.integer("n_features", 1, MAX_COLUMNS)
    bits = state.array("used", np.uint8, (-(-n_features // 8),))
    used = np.append(np.flatnonzero(np.unpackbits(bits, count=n_features)), n_features)
    rule, unit = _restore_rule(state.section("rule")), _positive(state, "unit")
    learner = Learner.start(rule, state.flag("intercept"), n_features, n_classes, unit)
    lines = state.array("lines", learner.table.dtype, (len(used), learner.table.shape[1]))
    state.require(lines[:, 0].min() >= 0, "lines", "led by numbers from 0 up")
    learner.table[used] = lines
    learner.clock = np.array(state.array("clock", np.float64, (sgd.CLOCK_SIZE,)))
    state.require(learner.clock.min() >= 0, "clock", "numbers from 0 up")
    if isinstance(rule, Adaptive) and "counted" not in state:
        # Too few would pass a column for a new one, or its root for that of a few huge values.
        count = np.clip(learner.clock[ROWS], 2 * sgd.YOUNG_COUNT, LARGEST_COUNT)
        learner.table[used, -1] = count * (lines[:, 0] > 0)
    learner.emphasis = _positive(state, "emphasis")
    learner.centres = _restore_centres(state.section("centres"), n_features)
    return learner


def _positive(state: State, name: str) -> float:
    state.require(state.number(name) > 0, name, "positive")
    return state.number(name)


def _restore_rule(state: State) -> StepRule:
    l1, l2, average = state.number("l1"), state.number("l2"), state.flag("average")
    state.require(min(l1, l2) >= 0, "penalty", "from 0 up")
    if "rate" not in state:
        return Adaptive(l1, l2, average)
    rate = _positive(state, "rate")
    state.require(rate * l2 < 1, "rate", "below 1 / l2")
    return Plain(l1, l2, average, rate, state.integer("batch", 1) if "batch" in state else None)


def _restore_centres(state: State, n_features: int) -> Centres:
    columns = np.ascontiguousarray(state.array("columns", np.int64, (None,)))
    inside = ((columns >= 0) & (columns < n_features)).all()
    state.require(
        inside and (np.diff(columns) > 0).all(), "columns", "ascending, and among the model's"
    )
    means, mean_squares = (
        state.array(name, np.float64, columns.shape) for name in ("means", "mean_squares")
    )
    state.require((np.abs(means) <= LARGEST_VALUE).all(), "means", f"within {LARGEST_VALUE:g}")
    return Centres(columns, means, mean_squares, state.integer("sampled"), state.integer("due"))
