"""The page that a fit prints. Each `fit` is an `Inference`, whose module imports this one."""

import math
from typing import Any

import numpy as np

from fastlogit.stats.inference import summary
from fastlogit.stats.rendering import Document, Page, ResultTable, number

FEW_CLUSTERS = 30
MEASURES = {
    "log_likelihood": "log-likelihood",
    "deviance": "deviance",
    "df_residual": "residual df",
    "null_deviance": "null deviance",
    "aic": "AIC",
    "bic": "BIC",
    "pseudo_r2": "pseudo-R2",
}


def whole(fit: Any, level: float, method: str) -> Document:
    table = fit.table(level, method).without("low", "high")
    measures = ResultTable(
        {title: [getattr(fit, name)] for name, title in MEASURES.items()},
        dict.fromkeys(MEASURES.values(), ",.2f") | {"pseudo-R2": ".4f", "residual df": ","},
    )
    test = (fit.likelihood_ratio if fit.cov_type == "model" else fit.wald).sentence()
    if fit.cov_type != "model" and math.isnan(fit.wald.statistic):
        test = "There are too few clusters or rows to test all the terms together."
    if fit.cov_type == "cluster":
        test += " The measures above take no account of the clusters."
    ending: list[Any] = [measures] * (fit.cov_type != "survey") + [test] * (len(fit.names) > 1)
    if fit.cov_type == "model" and fit._excess:
        ending.append(fit._excess.verdict(fit.cov_type))
    return Page(*fit.notes, _opening(fit, method), table, _example(fit), *ending)


def _opening(fit: Any, method: str) -> str:
    outcome, (reference, *others) = fit.outcome, fit.classes
    modelled = f"{outcome}={others[0]}" if len(others) == 1 else f"each class of {outcome}"
    rows = f"{fit.n_rows:,} rows"
    if fit.cov_type == "survey":
        rows += " with survey weights"
    elif fit.n_observations != fit.n_rows:
        rows += f", whose weights count as {number(fit.n_observations)} observations"
    if (trials := fit._maximum.sample.weights.sum()) > 1.001 * fit.n_observations:
        rows += f" and {number(trials)} trials" * (fit.cov_type != "survey")
    clustered = f"robust within {fit.n_clusters} clusters"
    design = "the survey's" + f", from {fit.n_clusters} clusters" * bool(fit.n_clusters)
    design += " within its strata" * fit._stratified
    kinds = {"model": "the model's", "robust": "robust", "cluster": clustered, "survey": design}
    errors = kinds[fit.cov_type]
    estimator = "Firth's method" if fit.firth else "maximum likelihood"
    ends = "Wald's" if method == "wald" else "from the profile likelihood, as are z and p"
    if fit.cov_type == "survey":
        ends += f", by Student's t with df = {fit.df_inference:,}"
    few = fit.n_clusters is not None and fit.n_clusters < FEW_CLUSTERS
    return (
        f"The odds of {modelled} against {outcome}={reference}, by {estimator} on {rows}."
        f" Standard errors are {errors}, and the odds ratios' intervals are {ends}."
        + " With so few clusters, the standard errors may be much too small."
        * few
    )


def _example(fit: Any) -> str:
    """What the clearest coefficient means and, for two classes, the intercept."""
    z = np.abs(np.atleast_2d(fit.z_values)[:, 1:])
    if not z.size:
        return "The model has only an intercept."
    sentence = meaning(fit, *divmod(int(z.argmax()), z.shape[1]))
    if len(fit.classes) > 2:
        return sentence
    has_offset = fit._maximum.sample.targets.offsets is not None
    zero = "the offset and every term are" if has_offset else "every term is"
    chance = summary.chance(fit.baseline_probability)
    return f"{sentence} Where {zero} 0, the probability is {chance}."


def meaning(fit: Any, equation: int, term: int) -> str:
    event = f"{fit.outcome}={fit.classes[1 + equation]}"
    if len(fit.classes) > 2:
        event += f" against {fit.outcome}={fit.classes[0]}"
    coef = np.atleast_2d(fit.coef)[equation, 1 + term]
    return summary.meaning(fit._terms, term, coef, event)
