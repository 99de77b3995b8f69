"""Sandwich covariances, which hold even where the model's variance does not."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.linalg import solve_triangular

from fastlogit.problem.frames import as_array
from fastlogit.problem.labels import encode_labels
from fastlogit.problem.passes import outer_products, sandwich
from fastlogit.problem.vectors import check_length
from fastlogit.runtime.types import Floats
from fastlogit.stats.inference import rowwise
from fastlogit.stats.inference.likelihood import Likelihood, Maximum, Observations

KINDS = {"model": "model", "robust": "robust", "cluster": "cluster", "clustered": "cluster"}


class Sampling(NamedTuple):
    """The kind of covariance, and each row's cluster and stratum as numbers."""

    kind: str
    clusters: NDArray[Any] | None = None
    strata: NDArray[Any] | None = None


def as_kind(cov: Any, groups: Any, strata: Any, survey: bool) -> str:
    if not isinstance(cov, str) or cov not in KINDS:
        raise ValueError(f"cov must be 'model', 'robust' or 'cluster'. Got {cov!r} instead.")
    if strata is not None and not survey:
        raise ValueError("`strata` are those of a survey, so they need weights='survey'.")
    if (KINDS[cov] == "cluster") != (groups is not None) and not (survey and groups is not None):
        raise ValueError("cov='cluster' and groups, each row's cluster, must be given together.")
    return "survey" if survey else KINDS[cov]


def as_sampling(kind: str, groups: Any, strata: Any, row_weights: Floats) -> Sampling:
    clusters = None if groups is None else _encoded(groups, "groups", len(row_weights))[1]
    if strata is None:
        if clusters is not None and count_clusters(clusters, row_weights) < 2:
            raise ValueError("groups has only one cluster; at least two are needed.")
        return Sampling(kind, clusters)
    names, codes = _encoded(strata, "strata", len(row_weights))
    if clusters is not None:  # surveys often number the clusters afresh in each stratum
        clusters = np.unique(clusters.astype(np.int64) * len(names) + codes, return_inverse=True)[1]
    sampling = Sampling(kind, clusters, codes)
    if (lone := _units_by_stratum(sampling, row_weights) == 1).any():
        raise ValueError(
            f"The stratum {names.tolist()[lone.argmax()]!r} has only one sampled unit, which "
            "cannot show its variance. Merge it with a similar stratum."
        )
    return sampling


def count_clusters(clusters: NDArray[Any], row_weights: Floats) -> int:
    return int(np.count_nonzero(np.bincount(clusters, row_weights)))


def degrees_of_freedom(maximum: Maximum, sampling: Sampling) -> float:
    """Of t and F. A survey has its units less its strata and its slopes, as in R's svyglm."""
    if sampling.kind != "survey":
        return np.inf
    counts = _units_by_stratum(sampling, maximum.sample.weights)
    return max(int(counts.sum()) - int(np.count_nonzero(counts)) - (len(maximum.root) - 1), 1)


def sandwich_root(maximum: Maximum, sampling: Sampling) -> Floats:
    with maximum.likelihood() as likelihood:
        if sampling.kind == "survey":
            meat = _of_survey(likelihood, maximum.weights, sampling)
        elif sampling.clusters is None:
            meat = _of_rows(likelihood, maximum.weights, likelihood.sample.copies)
        else:
            meat = _of_clusters(likelihood, maximum.weights, sampling.clusters)
    # Between the model's roots the meat is near the identity, whatever the columns' scales.
    bread = maximum.root.reshape(len(meat), -1)
    sizes, axes = np.linalg.eigh(bread.T @ meat @ bread)
    return (bread @ (axes * np.sqrt(np.maximum(sizes, 0)))).reshape(maximum.root.shape)


def design_effect(maximum: Maximum, root: Floats) -> float:
    """How many times the model's variance a sandwich's is, on average over the directions."""
    size = maximum.root.shape[2]
    ratios = solve_triangular(maximum.root.reshape(size, size), root.reshape(size, size))
    return float((ratios**2).sum() / size)


def _encoded(given: Any, name: str, n_rows: int) -> tuple[NDArray[Any], NDArray[Any]]:
    labels = as_array(given)
    if labels.ndim != 1:
        raise ValueError(f"{name} must be 1D, but has the shape {labels.shape}.")
    check_length(name, labels, n_rows)
    return encode_labels(labels, name)


def _units_by_stratum(sampling: Sampling, row_weights: Floats) -> NDArray[Any]:
    """How many clusters, or rows if there are none, have any weight in each stratum."""
    strata = np.zeros(len(row_weights), np.int64) if sampling.strata is None else sampling.strata
    rows = np.flatnonzero(row_weights)
    if sampling.clusters is not None:
        rows = rows[np.unique(sampling.clusters[rows], return_index=True)[1]]
    return np.bincount(strata[rows], minlength=int(strata.max()) + 1)


def _of_survey(likelihood: Likelihood, weights: Floats, sampling: Sampling) -> Floats:
    """The variance of the total gradient, if units were drawn with replacement in each stratum."""
    n_rows = len(likelihood.row_weights)
    strata = np.zeros(n_rows, np.int64) if sampling.strata is None else sampling.strata
    counts = _units_by_stratum(sampling, likelihood.row_weights)
    units = np.maximum(counts, 2)[strata]  # only a stratum without weight has fewer
    residuals = likelihood.score_residuals(weights) / np.sqrt(units - 1)[:, None]
    if sampling.clusters is None:
        meat = _of_rows(likelihood, weights, (units - 1) / units)
    else:
        meat = _of_sums(likelihood, residuals * np.sqrt(units)[:, None], sampling.clusters)
    return meat - _of_sums(likelihood, residuals, strata)  # which centres each stratum's units


def _of_rows(likelihood: Likelihood, weights: Floats, copies: Floats) -> Floats:
    """The sum of the outer products of each observation's gradient, if a row is `copies` of one."""
    matrix, team, total = likelihood.matrix, likelihood.team, likelihood.row_weights
    costs = total * np.divide(total, copies, out=np.zeros(len(total)), where=copies > 0)
    errors = likelihood.losses_and_errors(weights)[1]
    if likelihood.n_equations == 1:
        return sandwich(matrix, costs * errors[:, 0] ** 2, team)
    return likelihood.among_free(
        outer_products(matrix, costs, np.zeros(errors.shape), errors, team)
    )


def _of_clusters(likelihood: Likelihood, weights: Floats, clusters: NDArray[Any]) -> Floats:
    """The same of each cluster's gradient, with the usual correction for a small sample."""
    meat = _of_sums(likelihood, likelihood.score_residuals(weights), clusters)
    copies, count = likelihood.sample.copies, count_clusters(clusters, likelihood.row_weights)
    n = max(float(copies.sum()), int(np.count_nonzero(copies)), len(meat) + 1)
    return meat * (count / (count - 1) * (n - 1) / (n - len(meat)))


def _of_sums(likelihood: Likelihood, residuals: Floats, clusters: NDArray[Any]) -> Floats:
    values, size = _centred_values(likelihood.sample), len(likelihood.free)
    places = (clusters.astype(np.int64), np.arange(len(clusters)))
    members = [sp.csr_array((own, places)) for own in residuals.T]
    meat, length = np.zeros((size, size)), max(rowwise.BLOCK_NUMBERS // size, 1)
    for first in range(0, int(clusters.max()) + 1, length):
        parts = [own[first : first + length] for own in members]
        sums = [np.column_stack([rowwise.dense(p @ values), p.sum(axis=1)]) for p in parts]
        gradients = np.stack(sums, axis=2).reshape(-1, size)
        meat += gradients.T @ gradients
    return meat


def _centred_values(sample: Observations) -> Any:
    """X without its shift, as a NumPy or SciPy array. Subtracting after a sum would cancel."""
    design, n_rows = sample.design, sample.design.shape[0]
    if design.indices is None:
        plain = design.values.dtype == np.float64 and not sample.shift.any()
        return np.ascontiguousarray(design.values if plain else design.values - sample.shift)
    shifts = sp.csr_array(np.ones((n_rows, 1))) @ sp.csr_array(sample.shift[None])
    return design.take(np.arange(n_rows)) - shifts
