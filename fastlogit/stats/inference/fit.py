"""`infer`: maximum likelihood with standard errors, tests and diagnostics."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastlogit.base.parameters import FLAG, THREADS, one_of
from fastlogit.problem.footprint import inference_memory
from fastlogit.problem.pairing import in_step
from fastlogit.runtime.extras import import_extra
from fastlogit.runtime.team import Team
from fastlogit.stats.inference import covariance
from fastlogit.stats.inference.implied import without_implied
from fastlogit.stats.inference.likelihood import Maximum
from fastlogit.stats.inference.mle import maximise
from fastlogit.stats.inference.outcome import as_outcome
from fastlogit.stats.inference.reading import FILLING, notes_on
from fastlogit.stats.inference.results import Inference
from fastlogit.stats.inference.rows import GivenRows, gaps_in
from fastlogit.stats.inference.terms import ModelTerms
from fastlogit.stats.inference.variables import check_size
from fastlogit.stats.inference.weights import as_copies


def infer(
    X: Any,
    y: Any,
    *,
    sample_weight: ArrayLike | None = None,
    weights: str | None = None,
    offset: ArrayLike | None = None,
    cov: str = "model",
    groups: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    missing: str = "error",
    collinear: str = "error",
    firth: bool = False,
    trials: ArrayLike | None = None,
    reference: Any = None,
    names: Sequence[str] | None = None,
    encoder: Any = None,
    n_jobs: int | None = None,
) -> Inference:
    """Fit an intercept and X by maximum likelihood, with no penalty.

    Parameters
    ----------
    X : array, sparse matrix, frame, dict of columns or formula
        A category gives a term for each level but its first. A formula, such as
        "cured ~ log(dose) * arm", is run as code, and needs the `formula` extra.
    y : array-like, or a formula's data
        Labels, shares from 0 to 1, or a matrix of counts for each class. With a formula it is a
        frame or a dict, and any other argument for each row may be the name of a column.
    sample_weight : array-like, default=None
        Each row's weight.
    weights : {"frequency", "survey"}, default=None
        Whether a weight is a count of identical rows, or a sampling weight, which brings a
        survey's standard errors. None is "frequency", but refuses weights that are not whole.
    offset : array-like, default=None
        Added to the log-odds. With three or more classes, a column for each.
    cov : {"model", "robust", "cluster"}, default="model"
        The covariance: the model's own, the sandwich, or the sandwich of `groups`.
    groups : array-like, default=None
        Each row's cluster.
    strata : array-like, default=None
        Each row's stratum in a survey.
    missing : {"error", "drop", "fill", "flag"}, default="error"
        "drop" leaves out the rows that lack any value. The last two are TableEncoder's.
    collinear : {"error", "drop"}, default="error"
        "drop" leaves out each column or level that the earlier ones imply.
    firth : bool, default=False
        Whether to use Firth's penalty, which gives finite estimates under separation.
    trials : array-like, default=None
        With it, y is each row's number of successes.
    reference : label, default=None
        The class that the others are compared with; None is the first, in the order that a
        categorical y declares, or else sorted.
    names : list of str, default=None
        The terms' names, if X has none.
    encoder : TableEncoder, default=None
        Its options say how to read X.
    n_jobs : int, default=None
        The most threads; None is every core that the process may use.

    Raises
    ------
    SeparationError, CollinearityError
        If there is no one maximum. They name the columns at fault.
    """
    survey = isinstance(weights, str) and weights == "survey"
    kind = covariance.as_kind(cov, groups, strata, survey)
    one_of("error", "drop", *FILLING).check("infer", "missing", missing)
    one_of("error", "drop").check("infer", "collinear", collinear)
    THREADS.check("infer", "n_jobs", n_jobs)
    FLAG.check("infer", "firth", firth)
    given = {"y": y, "sample_weight": sample_weight, "offset": offset, "trials": trials}
    given |= {"groups": groups, "strata": strata}
    formula = None
    if isinstance(X, str):
        if names is not None or encoder is not None or missing in FILLING:
            raise ValueError(
                "A formula says how to read its columns, so it takes no names, no encoder and no "
                "filling of empty cells. Choose a reference with C(x, Treatment('level'))."
            )
        import_extra("formulaic", "formula", "A formula")
        from fastlogit.stats.inference.formula import read_formula

        formula, X, given = read_formula(X, given, sys._getframe(1))
    X, *others = in_step(X=X, **given)
    rows = GivenRows.of(X, others[0])
    rows.first = formula.first_row if formula else rows.first
    if missing == "drop":
        gaps = {n: X[n].isna().to_numpy() for n in X} if formula else gaps_in(X, encoder)
        rows.drop(gaps, dict(zip(given, others, strict=True)), None if gaps else len(X))
    X, y, sample_weight, offset, trials, groups, strata = map(rows.taken, [X, *others])
    with Team(n_jobs) as team:
        read = partial(ModelTerms, X, names, missing=missing, team=team, formula=formula)
        with (
            nullcontext() if rows.first and not formula else rows.renumbering()
        ):  # a file's table names its own
            terms = read(encoder)
        n_rows = terms.design.shape[0]
        with rows.renumbering():
            copies = as_copies(sample_weight, n_rows, weights, kind)
            targets, order = as_outcome(y, n_rows, copies, offset, trials, reference)
            copies = np.ones(n_rows) if copies is None else copies
            totals = copies if targets.weights is None else targets.weights
            sampling = covariance.as_sampling(kind, groups, strata, totals)
        check_size(len(terms.names), len(targets.classes))

        def fitted(terms: ModelTerms) -> Maximum:
            design = terms.design
            return maximise(design, targets, copies, terms.names, bool(firth), n_jobs, team, survey)

        with rows.renumbering(), inference_memory(int(np.count_nonzero(totals)), targets.n_scores):
            maximum, terms, notes = (
                without_implied(fitted, terms, read)
                if collinear == "drop"
                else (fitted(terms), terms, [])
            )
    fit = Inference(maximum, terms, sampling, rows, getattr(y, "name", None))
    fit._offset_order = order if offset is not None and len(order) > 2 else None
    fit.notes += notes_on(terms.encoder, encoder) + notes
    return fit
