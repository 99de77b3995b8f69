"""Plots of fitted models and paths."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fastlogit.linear_model.base import Classifier, threshold_of
from fastlogit.linear_model.metrics import SYNONYMS
from fastlogit.linear_model.path import LogisticPath
from fastlogit.linear_model.search_results import plain_results
from fastlogit.plots import canvas
from fastlogit.plots.canvas import GUIDE, MOST_NAMED, ROW_HEIGHT, Axes
from fastlogit.problem.design import as_design
from fastlogit.problem.labels import as_target_array, encode_labels
from fastlogit.problem.pairing import in_step
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats
from fastlogit.stats.inference import plot_data
from fastlogit.stats.inference.results import Inference
from fastlogit.stats.inference.rowwise import dense
from fastlogit.stats.rendering import listing

GRID = 300
MOST_LINES = 300


def decision_boundary(model: Any, X: Any, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """The regions of each class over two columns; curved if the model makes polynomial terms.

    Parameters
    ----------
    model : Inference, or a classifier with `predict_proba` and `classes_`
    X : array, frame or dict of two columns
    y : array-like, default=None
        With these labels, the rows of X are drawn too.
    ax : Axes, default=None
        Where to draw; None makes a figure. It is returned.
    """
    X, y = in_step(X=X, y=y)
    points, names, like_X = _two_columns(X)
    fitted = isinstance(model, Inference)
    classes = (model.classes if fitted else model.classes_).tolist()
    if getattr(model, "kind_", None) == "multilabel":
        raise ValueError("A decision boundary needs one class for each row, not several labels.")
    margins = 0.08 * np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1)
    if fitted and plot_data.has_formula(model):  # a logarithm or a spline may end with the data
        margins[:] = 0
    sides = np.linspace(points.min(axis=0) - margins, points.max(axis=0) + margins, GRID)
    xs, ys = np.meshgrid(*sides.T)
    grid = like_X(np.column_stack([xs.ravel(), ys.ravel()]))
    proba = model.predict_interval(grid).probability if fitted else model.predict_proba(grid)
    proba = np.column_stack([1 - proba, proba]) if proba.ndim == 1 else proba
    proba = proba.reshape(GRID, GRID, -1)
    if len(classes) == 2:
        threshold = threshold_of(model) if isinstance(model, Classifier) else 0.5
        proba = proba * [threshold, 1 - threshold]

    ax, inks = canvas.axes(ax, 7.4), canvas.colours(len(classes))
    logs = np.log(np.maximum(proba, 1e-300))
    runner_up, best = np.moveaxis(np.sort(logs)[:, :, -2:], 2, 0)
    for k in np.unique(logs.argmax(axis=2)):
        lead = logs[:, :, k] - np.where(logs[:, :, k] == best, runner_up, best)
        if lead.max() > 0:
            ax.contourf(xs, ys, lead, [0, lead.max() + 1], colors=[inks[k]], alpha=0.2)
        if lead.min() < 0 < lead.max():
            ax.contour(xs, ys, lead, [0], colors="0.25", linewidths=1)
    if y is not None:
        found, codes = encode_labels(as_target_array(y, len(points)))
        if unknown := [label for label in found.tolist() if label not in classes]:
            raise ValueError(f"y has the label {unknown[0]!r}, which is not among the classes.")
        own = np.array([inks[classes.index(label)] for label in found.tolist()])
        x0, x1 = points.T
        ax.scatter(x0, x1, 16, own[codes], edgecolors="white", linewidths=0.3, clip_on=False)
    patches = [canvas.matplotlib("patches").Patch(color=ink) for ink in inks]
    canvas.legend(ax, patches, [canvas.short(label) for label in classes])
    canvas.captions(ax, "Decision boundary", *(canvas.short(name) for name in names))
    return ax


def regularization_path(
    path: LogisticPath, *, label: Any = None, top: int = 10, ax: Axes | None = None
) -> Axes:
    """Each coefficient against C.

    Parameters
    ----------
    path : LogisticPath
    label : label, default=None
        Of three or more classes, the one to draw; None is all.
    top : int, default=10
        How many of the largest coefficients are named.
    ax : Axes, default=None
        Where to draw; None makes a figure. It is returned.
    """
    classes, order = path.classes.tolist(), np.argsort(path.Cs)
    coefs, several = path.coefs, path.coefs.shape[1] > 1
    if several and label is not None:
        k = classes.index(_checked(label, classes))
        coefs, several = coefs[:, k : k + 1], False
    flat = coefs.reshape(len(order), -1)
    sizes = np.maximum(flat.max(axis=0), -flat.min(axis=0))
    shown = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), MOST_LINES)]
    named, Cs, ax = shown[: min(top, MOST_NAMED)], path.Cs[order], canvas.axes(ax, 8)
    if len(shown) > len(named):
        ax.plot(Cs, flat[:, shown[len(named) :]][order], color="0.8", linewidth=0.6)
    lines, labels = [], []
    for place, ink in zip(named.tolist(), canvas.colours(len(named)), strict=True):
        k, j = divmod(place, coefs.shape[2])
        name = f"x{j}" if path.feature_names is None else path.feature_names[j]
        labels.append(canvas.pair(classes[k], name) if several else canvas.short(name))
        lines += ax.plot(Cs, flat[order, place], color=ink)
    ax.axhline(0, **GUIDE)
    ax.set_xscale("log")
    canvas.legend(ax, lines, labels)
    canvas.captions(ax, "Regularisation path", "C", "coefficient")
    return ax


def cross_validation(model: Any, *, ax: Axes | None = None) -> Axes:
    """The mean score against C, with a band of one standard error, and the C that was chosen.

    Parameters
    ----------
    model : LogisticRegressionCV, or a text or table classifier with `cv`
    ax : Axes, default=None
        Where to draw; None makes a figure. It is returned.
    """
    model = getattr(model, "model_", model)  # which a text or table classifier holds
    if not hasattr(model, "scores_"):
        raise ValueError(
            "cross_validation needs a fitted LogisticRegressionCV, or a classifier with cv, but "
            f"this {type(model).__name__} has no scores_."
        )
    ax, order = canvas.axes(ax), np.argsort(model.Cs_)
    Cs, lines = model.Cs_[order], []
    C, _, all_scores = plain_results(model)
    by_ratio = all_scores[:, :, order].swapaxes(0, 1)
    for scores, ink in zip(by_ratio, canvas.colours(len(by_ratio)), strict=True):
        mean, error = scores.mean(axis=0), scores.std(axis=0) / np.sqrt(max(len(scores) - 1, 1))
        ax.fill_between(Cs, mean - error, mean + error, color=ink, alpha=0.2, linewidth=0)
        lines += ax.plot(Cs, mean, "o-", color=ink, markersize=3)
    lines.append(ax.axvline(C, **GUIDE))
    ax.set_xscale("log")
    labels = [f"l1_ratio {ratio:g}" for ratio in model.l1_ratios_]
    labels = [*(labels if len(labels) > 1 else ["mean of the folds"]), f"chosen C, {C:.3g}"]
    canvas.legend(ax, lines, labels, "best")
    scoring = SYNONYMS.get(model.scoring, model.scoring) if not callable(model.scoring) else "score"
    measure = f"{canvas.short(scoring)} (higher is better)"
    canvas.captions(ax, "Cross-validation", "C", measure)
    return ax


def convergence(model: Any, *, ax: Axes | None = None) -> Axes:
    """The estimated gap after each iteration or, for SGD, the loss in each epoch.

    Parameters
    ----------
    model : a fitted classifier
    ax : Axes, default=None
        Where to draw; None makes a figure. It is returned.
    """
    by_epoch = hasattr(getattr(model, "model_", model), "loss_curve_")
    needed = "loss_curve_" if by_epoch else "gap_history_"
    model = getattr(model, "model_", model)
    if not len(getattr(model, needed, ())):
        raise ValueError(
            f"This {type(model).__name__} has no history to draw. That needs a model trained with "
            "fit, and neither a label tree nor a model cut to max_size keeps one."
        )
    if by_epoch:
        curves = {"training": model.loss_curve_, "held out": model.validation_curve_}
        series = [(name, c) for name, c in curves.items() if c is not None and len(c)]
    else:
        names = model.classes_.tolist() if len(model.gap_history_) > 1 else ["gap"]
        # A gap of 0 has no place on a logarithmic axis.
        pairs = zip(names, model.gap_history_, strict=True)
        series = [(canvas.short(name), np.maximum(gaps, 1e-16)) for name, gaps in pairs]
    ax, lines = canvas.axes(ax, 8 if len(series) > 2 else 6.4), []
    for (_, values), ink in zip(series, canvas.colours(len(series)), strict=True):
        lines += ax.plot(np.arange(1, len(values) + 1), values, "o-", color=ink, markersize=3)
    labels = [name for name, _ in series]
    if not by_epoch:
        ax.set_yscale("log")
        lines.append(ax.axhline(max(model.tol, 1e-16), **GUIDE))
        labels.append("tol")
    ax.xaxis.set_major_locator(canvas.matplotlib("ticker").MaxNLocator("auto", integer=True))
    canvas.legend(ax, lines, labels, "best")
    sides = ("epoch", "mean log loss") if by_epoch else ("iteration", "estimated relative gap")
    canvas.captions(ax, "Convergence", *sides)
    return ax


def top_words(model: Any, label: Any = None, *, k: int = 15, ax: Axes | None = None) -> Axes:
    """The terms that speak most for a class.

    Parameters
    ----------
    model : TextClassifier
    label : label, default=None
        The class. Of two, None is the second.
    k : int, default=15
        How many terms.
    ax : Axes, default=None
        Where to draw; None makes a figure. It is returned.
    """
    top = model.top_features(k)
    if label is None and len(top) == 2:
        label = list(top)[1]
    terms = top[_checked(label, list(top))]
    ax = canvas.axes(ax, 7.6, 1.2 + ROW_HEIGHT * max(len(terms), 2))
    ax.barh(range(len(terms)), [weight for _, weight in terms], color="C0")
    canvas.name_ticks(ax.yaxis, [term for term, _ in terms])
    ax.set_ylim(max(len(terms), 1) - 0.4, -0.6)
    canvas.captions(ax, f"Top terms for {canvas.short(label)}", "weight")
    return ax


def _two_columns(X: Any) -> tuple[Floats, list[str], Callable[[Floats], Any]]:
    """X's values, its columns' names, and a function that puts other values in the form of X."""
    is_dict = isinstance(X, Mapping)
    with Team(1) as team:
        design = as_design(np.column_stack(list(X.values())) if is_dict else X, team)
    if design.shape[1] != 2:
        raise ValueError(f"A decision boundary needs two columns, but X has {design.shape[1]}.")
    design.check_values()
    points = dense(design.take(np.arange(design.shape[0]))).astype(np.float64)
    if is_dict:
        return points, list(X), lambda grid: dict(zip(X, grid.T, strict=True))
    if design.names is None:
        return points, ["x0", "x1"], lambda grid: grid
    import narwhals.stable.v2 as nw

    names, library = list(design.names), nw.get_native_namespace(X)
    return points, names, lambda grid: nw.from_numpy(grid, names, backend=library).to_native()


def _checked(label: Any, classes: list[Any]) -> Any:
    if label not in classes:
        known = listing(list(map(repr, classes)))
        raise ValueError(f"label must be one of the classes, {known}. Got {label!r} instead.")
    return label
