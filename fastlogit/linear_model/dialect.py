"""The arguments of scikit-learn's scripts, old and new, and what each means here."""

from __future__ import annotations

import math
from typing import Any

from fastlogit.base.parameters import FLAG, NONE, POSITIVE, one_of, parameter, with_parameters
from fastlogit.exceptions import warn

# Some versions give "warn" or "deprecated" for a default, and scripts paste what they printed.
THEIR_SOLVERS = ("lbfgs", "liblinear", "sag", "saga", "warn")
UNSET = ("auto", "deprecated", "warn")
RATIOS = {"l1": 1.0, "l2": 0.0}
TOL, MAX_ITER = 1e-6, 5000  # the defaults
THEIR_TOL = 1e-4  # their default, which stands for ours
LEAST_GAP = 1e-12  # that rounding seldom hides
# Their iterations are not ours, so a limit that is meant to let a fit finish must do so here. 100
# is their default, and beside one of their solvers only a handful means "stop early".
ENOUGH, ENOUGH_FOR_THEIRS = 100, 10


@with_parameters
class DialectParameters:
    penalty: str | None = parameter(
        "auto",
        NONE | one_of("l1", "l2", "elasticnet", "none", *UNSET),
        "scikit-learn's way to say what `l1_ratio` and `C` do: 'l1', 'l2', 'elasticnet' or None.",
    )
    dual: bool = parameter(False, FLAG, "For scikit-learn's scripts. `solver` alone decides.")
    intercept_scaling: float = parameter(
        1, POSITIVE, "For scikit-learn's scripts. It has no effect on an unpenalised intercept."
    )


def stated_ratio(penalty: str | None, l1_ratio: float | None, name: str = "l1_ratio") -> float:
    """The share of L1. A ratio of 0 is the default, so it contradicts nothing."""
    if penalty in RATIOS:
        if l1_ratio and l1_ratio != RATIOS[penalty]:
            warn(  # and no error, since grids cross the two
                f"penalty={penalty!r} overrides the {l1_ratio:g} of {name}, which is only used "
                "with penalty='elasticnet' or with no `penalty`."
            )
        return RATIOS[penalty]
    if l1_ratio is None and penalty == "elasticnet":
        raise ValueError(f"penalty='elasticnet' needs {name}, from 0 (ridge) to 1 (lasso).")
    return l1_ratio or 0.0


def stated_C(penalty: str | None, C: float) -> float:
    if penalty not in (None, "none"):
        return float(C)
    if C not in (1, math.inf):
        warn(f"Setting penalty=None will ignore the C of {C:g}: there is nothing to weigh.")
    return math.inf


def stated_method(model: Any) -> tuple[str, float, int]:
    """The solver, the gap at which it stops, and its most iterations."""
    solver, tol, max_iter = model.solver, float(model.tol), max(int(model.max_iter), 1)
    if solver in THEIR_SOLVERS:
        # Their tol bounds a gradient or a step, and a gap goes with the square of that.
        alike = max(TOL * min(tol / THEIR_TOL, 1) ** 2, LEAST_GAP)
        solver, tol, enough = "auto", min(tol, alike), ENOUGH_FOR_THEIRS
    else:
        enough = MAX_ITER if solver in ("dual", "newton") else ENOUGH  # no script has these two
    return solver, tol, MAX_ITER if enough <= max_iter < MAX_ITER else max_iter
