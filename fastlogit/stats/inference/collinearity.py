"""Columns that other columns explain."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlogit.exceptions import CollinearityError
from fastlogit.problem.passes import sandwich
from fastlogit.runtime.types import Floats
from fastlogit.solvers.cholesky import Cholesky
from fastlogit.stats.inference import rowwise
from fastlogit.stats.inference.likelihood import Likelihood
from fastlogit.stats.rendering import listing

# The share of a column's variance that must be its own. With less, what is left is the rounding of
# the data, and the covariance would not have six good digits.
OWN_SHARE = 1e-10
PLAIN_SHARE = 1e-4  # with this much in a sample of the rows, the others need no look
SAMPLED_ROWS_PER_COLUMN = 40
RELATIONS_SHOWN = 3


class Relation(NamedTuple):
    """A column that the intercept and some earlier columns imply. In every fitted row, their
    distances from their `means`, times `weights`, add up to 0. Both have the column first."""

    column: int
    others: list[int]
    sentence: str
    weights: Floats
    means: Floats

    @property
    def columns(self) -> list[int]:
        return [self.column, *self.others]


def check_collinearity(likelihood: Likelihood, names: Sequence[str]) -> None:
    """Raise unless every column adds something to the intercept and the others."""
    matrix, weights = likelihood.matrix, likelihood.row_weights
    n_rows = np.count_nonzero(weights)
    if n_rows < matrix.n_columns:
        raise CollinearityError(
            f"{n_rows:,} rows cannot determine {matrix.n_columns:,} coefficients. Use fewer "
            "columns, or a penalised model.",
            names,
        )
    every = matrix.n_rows // (SAMPLED_ROWS_PER_COLUMN * matrix.n_columns)
    if every > 1:  # columns that are plainly independent in some rows are so in all
        chosen = np.flatnonzero(weights)[::every].copy()
        gram = sandwich(matrix.take(chosen), weights[chosen], likelihood.team)
        correlations, _, spreads = _standardise(gram, likelihood.sample.shift)
        if spreads.all() and not len(_factor(correlations, PLAIN_SHARE).dependent()):
            return

    gram = sandwich(matrix, weights, likelihood.team)
    correlations, means, spreads = _standardise(gram, likelihood.sample.shift)
    if not spreads.all():
        raise _constant(likelihood, names, np.flatnonzero(spreads == 0).tolist(), means)
    factor = _factor(correlations, OWN_SHARE)
    relations, involved = [], np.zeros(len(names), bool)
    for j in factor.dependent():
        parts = factor.solve(correlations[j].copy())
        used = np.abs(parts) > 1e-4 * np.abs(parts).max()
        others = [repr(names[k]) for k in np.flatnonzero(used).tolist()]
        terms = np.append(parts * means / spreads, -means[j] / spreads[j])
        if abs(terms.sum()) > 1e-4 + 1e-8 * np.abs(terms).sum():
            others.append("the intercept")
        kind = "multiple" if len(others) == 1 else "combination"
        sentence = f"{names[j]!r} is a {kind} of {listing(others)}"
        own = [int(j), *np.flatnonzero(used).tolist()]
        signed = np.append(1, -parts[used]) / spreads[own]
        relations.append(Relation(own[0], own[1:], sentence, signed, means[own]))
        involved |= used
        involved[j] = True
    if relations:
        more = len(relations) - RELATIONS_SHOWN
        raise CollinearityError(
            f"Columns are collinear: {'; '.join(r.sentence for r in relations[:RELATIONS_SHOWN])}"
            + (f"; and {more} more likewise" if more > 0 else "")
            + ", exactly or to within rounding, so their effects cannot be told apart. Leave one "
            "out (of a category's levels, that one is the reference), or centre a column before "
            "taking its powers.",
            [names[k] for k in np.flatnonzero(involved).tolist()],
            relations,
        )


def inflation_factors(
    likelihood: Likelihood, groups: Iterable[tuple[Sequence[int], Sequence[int]]] | None = None
) -> Floats:
    """Fox and Monette's generalised factor of each group of columns, to the power of 1 over their
    number. For one column that is 1 / (1 - R^2) of its least-squares fit on the others. For a
    category's levels, it does not depend on which is the reference. Each group comes with the
    columns that are not to count among the others."""
    gram = sandwich(likelihood.matrix, likelihood.row_weights, likelihood.team)
    correlations = _standardise(gram, likelihood.sample.shift)[0]
    if groups is None:  # each column alone
        return np.linalg.inv(correlations).diagonal().astype(np.float64)
    inverse = np.linalg.inv(correlations)

    def volume(matrix: NDArray[Any], columns: Sequence[int]) -> float:
        return (
            float(np.linalg.slogdet(matrix.take(columns, 0).take(columns, 1))[1])
            if columns
            else 0.0
        )

    logs = [
        (volume(correlations, own) + volume(inverse, [*own, *kin]) - volume(inverse, kin))
        / len(own)
        for own, kin in groups
    ]
    return np.exp(logs)


def _standardise(gram: Floats, shift: Floats) -> tuple[Floats, Floats, Floats]:
    """The columns' correlations, means and standard deviations, which are 0 for constants."""
    moments = gram / gram[-1, -1]
    means = moments[:-1, -1]
    covariances = moments[:-1, :-1] - np.outer(means, means)
    variances = covariances.diagonal()
    noise = 1e-12 * means**2 + (1e-15 * shift) ** 2 + 1e-280
    spreads = np.sqrt(np.where(variances > noise, variances, 0))
    scales = np.where(spreads > 0, spreads, np.inf)
    return covariances / scales / scales[:, None], means + shift, spreads


def _factor(correlations: Floats, own_share: float) -> Cholesky:
    """With `own_share` taken off the diagonal, a column that has no more comes out dependent."""
    size = len(correlations)
    return Cholesky(correlations, np.full(size, -own_share), subset=np.arange(size, dtype=np.int64))


def _constant(
    likelihood: Likelihood, names: Sequence[str], columns: list[int], means: Floats
) -> ValueError:
    first = rowwise.column(likelihood.matrix, columns[0], likelihood.team)
    if 0 < np.ptp(first[likelihood.row_weights > 0]) < 1e-100:
        return ValueError(f"Column {names[columns[0]]!r} is too small to compute with. Rescale it.")
    constant = [names[j] for j in columns]
    verb, them = ("has", "it") if len(columns) == 1 else ("have", "them")
    return CollinearityError(
        f"{listing(list(map(repr, constant)))} {verb} the same value in every row, and the model "
        f"already has an intercept. Leave {them} out.",
        constant,
        [
            Relation(j, [], f"{names[j]!r} has the same value in every row", np.ones(1), means[[j]])
            for j in columns
        ],
    )
