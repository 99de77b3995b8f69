"""Tests of several coefficients at once: chosen terms, each term in turn, and nested fits."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve, null_space

from fastlogit.base.parameters import NONE, one_of
from fastlogit.problem.passes import sandwich
from fastlogit.runtime.types import Floats
from fastlogit.stats.confidence import wald_intervals
from fastlogit.stats.inference import rowwise, summary
from fastlogit.stats.inference.chi_squared import ChiSquared, wald_statistic
from fastlogit.stats.inference.likelihood import Maximum
from fastlogit.stats.inference.mle import restricted_losses
from fastlogit.stats.inference.terms import ModelTerms
from fastlogit.stats.rendering import ResultTable, listing

TITLES = {"lr": "Likelihood-ratio test", "wald": "Wald test"}
UNEXPLAINED = 1e-12  # the share of a column's variance that rounding may leave in a nested fit


def as_method(method: Any, cov_type: str) -> str:
    (NONE | one_of(*TITLES)).check("the test", "method", method)
    if method == "lr" and cov_type != "model":
        raise ValueError(
            f"A likelihood ratio takes the model's variance as true, so it means nothing with "
            f"{cov_type} standard errors. Use method='wald'."
        )
    return method or ("lr" if cov_type == "model" else "wald")


def joint_test(
    maximum: Maximum, terms: ModelTerms, root: Floats, names: Sequence[Any], method: str, df: float
) -> ChiSquared:
    if not names:
        raise ValueError("Name the variables or terms to test. `anova` tests each in turn.")
    places = sorted({place for name in names for place in _places(terms, name)})
    (statistic,) = _statistics(maximum, root, [places], method)
    whole = [term.name for term in terms.terms if set(term.columns) <= set(places)]
    covered = {j for term in terms.terms if term.name in whole for j in term.columns}
    tested = listing(whole + [terms.names[j] for j in places if j not in covered])
    return ChiSquared(
        f"{TITLES[method]} of {tested}", statistic, len(places) * root.shape[1], denominator_df=df
    )


def each_term(
    maximum: Maximum, terms: ModelTerms, root: Floats, method: str, df: float
) -> ResultTable:
    """Type II tests: each term is added last to the model without the terms that contain it."""
    every = terms.terms
    products = [term for term in every if len(term.factors) > 1]
    above = [[j for t in products if term.is_within(t) for j in t.columns] for term in every]
    both = [sorted([*term.columns, *own]) for term, own in zip(every, above, strict=True)]
    without, within = np.reshape(_statistics(maximum, root, both + above, method), (2, -1))
    tests = [
        ChiSquared(term.name, statistic, len(term.columns) * root.shape[1], denominator_df=df)
        for term, statistic in zip(every, np.maximum(without - within, 0), strict=True)
    ]
    columns: dict[str, Any] = {"term": np.array([test.name for test in tests], object)}
    columns |= {key: [getattr(t, key) for t in tests] for key in ("statistic", "df", "p_value")}
    titles = {"statistic": f"{'LR' if method == 'lr' else 'Wald'} chi-squared", "p_value": "p"}
    return ResultTable(columns, {"statistic": ",.2f", "p_value": "p"}, titles)


def nested_test(
    larger: Maximum, smaller: Maximum, root: Floats, names: Sequence[str], method: str, df: float
) -> ChiSquared:
    """`names` are those of the smaller fit's columns."""
    _check_same_rows(larger, smaller)
    mixes = _as_mixes(larger, smaller, names)
    n_lost, n_equations = mixes.shape[0] - mixes.shape[1], root.shape[1]
    if not n_lost:
        raise ValueError("The two fits are the same model, so there is nothing to test.")
    # In standard errors, so that no column's unit decides what counts as zero.
    units = np.linalg.norm(larger.root[:-1, 0], axis=1)
    mixes /= units[:, None]
    mixes /= np.linalg.norm(mixes, axis=0)
    if method == "wald":
        constraints = (null_space(mixes.T).T if names else np.eye(n_lost)) / units
        spread = np.tensordot(constraints, root[:-1], 1).reshape(n_lost * n_equations, -1)
        statistic = wald_statistic((constraints @ larger.equations[:-1]).ravel(), spread)
    elif larger.firth:  # each fit has its own penalty, so the smaller is fitted under the larger's
        lost = np.flatnonzero(
            np.abs(mixes).max(axis=1, initial=0) < math.sqrt(UNEXPLAINED)
        ).tolist()
        if len(lost) != n_lost:
            raise ValueError(
                "With Firth's method, the smaller fit's terms must be among the larger's. Add "
                "them to it, or use method='wald'."
            )
        (statistic,) = _statistics(larger, root, [lost], method)
    else:
        statistic = max(2 * (smaller.loss - larger.loss), 0)
    return ChiSquared(
        f"{TITLES[method]} of the larger model", statistic, n_lost * n_equations, denominator_df=df
    )


def contrast(
    maximum: Maximum,
    terms: ModelTerms,
    root: Floats,
    weights: Mapping[str, float],
    level: float,
    df: float,
) -> ResultTable:
    if not isinstance(weights, Mapping) or not all(
        isinstance(weight, Real) and math.isfinite(weight) for weight in weights.values()
    ):
        raise ValueError("A contrast is a dict from coefficients' names to numbers.")
    mix, aliases = np.zeros(len(root)), terms.recipe.aliases
    for name, weight in weights.items():
        if name in terms.names:
            mix[terms.names.index(name)] += weight
        elif name in aliases and (places := terms.places([aliases[name]])):
            mix[places] += weight
        elif name in terms.left_out or name in aliases:
            raise ValueError(f"{name!r} was left out of the model, since other terms imply it.")
        elif name in ("intercept", "Intercept"):
            mix += weight * np.append(-maximum.sample.shift, 1)
        else:
            known = listing(list(map(repr, terms.names)), 30)
            raise ValueError(f"There is no coefficient {name!r}. There are {known}.")
    if not mix.any():
        raise ValueError("A contrast needs a weight other than 0.")
    signed = [
        f"{'-' if w < 0 else '+'} {f'{abs(w):g} ' * bool(abs(w) != 1)}{n}"
        for n, w in weights.items()
    ]
    return combinations(maximum, root, [" ".join(signed).removeprefix("+ ")], mix[None], level, df)


def combinations(
    maximum: Maximum, root: Floats, names: list[str], mixes: Floats, level: float, df: float
) -> ResultTable:
    """A table like the coefficients', of each of `mixes` of them."""
    values = (mixes @ maximum.equations).T
    errors = np.linalg.norm(np.tensordot(mixes, root, 1), axis=2).T
    if len(values) == 1:
        values, errors = values[0], errors[0]
    ends, classes = wald_intervals(values, errors, level, df), maximum.sample.targets.classes
    return summary.wald_table(names, classes[1:], "coef", values, errors, ends, level, df)


def _places(terms: ModelTerms, name: Any) -> Sequence[int]:
    """A variable's columns in all its terms; or else a term's; or else one column."""
    if name in (variables := terms.variables):
        return variables[name]
    spelt = [_spelling(str(name).split(sign)) for sign in (":", " * ", "\0")]
    for term in terms.terms:
        if name == term.name or _spelling(term.factors) in spelt:
            return term.columns
    if name in terms.names:
        return [terms.names.index(name)]
    known = list(dict.fromkeys([*variables, *(term.name for term in terms.terms)]))
    raise ValueError(
        f"There is no variable or term {name!r}. There are {listing(list(map(repr, known)), 30)}."
    )


def _spelling(factors: Sequence[str]) -> list[str]:
    """The same for `a:I(x**2)` as for `I(x ** 2):a`."""
    return sorted(factor.replace(" ", "").replace('"', "'").strip("`") for factor in factors)


def _statistics(maximum: Maximum, root: Floats, sets: list[list[int]], method: str) -> list[float]:
    """Of the test that each set of columns has no effect in any equation."""
    distinct = list({tuple(places): places for places in sets if places}.values())
    if method == "lr":
        losses = restricted_losses(maximum, distinct)
        found = [max(2 * (loss - maximum.penalised_loss), 0) for loss in losses]
    else:
        found = [
            wald_statistic(maximum.equations[own].ravel(), root[own].reshape(-1, root.shape[2]))
            for own in distinct
        ]
    statistics = dict(zip(map(tuple, distinct), found, strict=True))
    return [statistics[tuple(places)] if places else 0.0 for places in sets]


def _check_same_rows(larger: Maximum, smaller: Maximum) -> None:
    one, other = larger.sample, smaller.sample
    if len(one.copies) != len(other.copies):
        raise ValueError(
            f"The fits are on different rows: {len(one.copies):,} and {len(other.copies):,}. "
            "Leave out the rows that either lacks, and fit both again."
        )
    pairs = {
        "classes, or their order,": (one.targets.classes, other.targets.classes),
        "outcomes": (one.targets.values, other.targets.values),
        "weights or trials": ([one.weights, one.copies], [other.weights, other.copies]),
        "offsets": (one.targets.offsets, other.targets.offsets),
    }
    for what, (ours, theirs) in pairs.items():
        if not np.array_equal(ours, theirs):
            raise ValueError(f"The fits are on different rows: their {what} differ.")
    if larger.firth != smaller.firth:
        raise ValueError("Only one of the fits uses Firth's method. Use it for both or neither.")


def _as_mixes(larger: Maximum, smaller: Maximum, names: Sequence[str]) -> Floats:
    """Each of the smaller fit's columns as a sum of the larger's, found by least squares."""
    if not names:
        return np.empty((len(larger.weights) - 1, 0))
    with larger.likelihood() as big, smaller.likelihood() as small:
        team, weights, width = big.team, big.row_weights, small.matrix.n_columns

        def blocks() -> Any:
            for rows, block in rowwise.blocks(big.matrix, width):
                own = rowwise.dense(smaller.sample.design.take(np.arange(rows.start, rows.stop)))
                yield block, own - means, weights[rows]

        means = rowwise.transposed_product(small.matrix, weights, team)[:-1] / weights.sum()
        means += smaller.sample.shift
        gram = sandwich(big.matrix, weights, team)
        shared: Any = sum(
            rowwise.transposed_product(b, x * w[:, None], team) for b, x, w in blocks()
        )
        mixes = cho_solve(cho_factor(gram), shared)
        left, total = np.zeros((2, width - 1))
        for block, own, w in blocks():
            left += w @ (own - rowwise.product(block, mixes, team)) ** 2
            total += w @ own**2
    if (strays := left > UNEXPLAINED * total).any():
        raise ValueError(
            f"The fits are not nested, or not on the same rows: the larger cannot make the "
            f"smaller's {names[int(strays.argmax())]!r}."
        )
    return mixes[:-1]
