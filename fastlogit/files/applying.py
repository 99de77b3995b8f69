"""A fitted model, applied to files."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastlogit.base.parameters import COUNT, one_of
from fastlogit.exceptions import warn
from fastlogit.files.description import (
    FilesOrPaths,
    as_files,
    class_name,
    given,
    refuse,
    selection_for,
)
from fastlogit.files.feeding import dataset_for
from fastlogit.files.scoring import Scorer
from fastlogit.io.spelling import as_text, as_values
from fastlogit.linear_model.base import threshold_of
from fastlogit.problem.footprint import require_scores
from fastlogit.problem.label_lists import to_lists
from fastlogit.problem.label_matrix import LabelMatrix

if TYPE_CHECKING:
    from fastlogit.stats.evaluation.report import Report

MOST_COLUMNS = 100  # of probabilities; nobody reads more,
USUAL_TOP = 5  # and these are the ones that they look for
MOST_MEASURED = 256  # classes whose every probability is kept: 2 kB a row
MEASURED_TOP = 10  # the last of a report's usual ranks


class Predictions(NamedTuple):
    ids: list[Any] | None
    labels: list[Any]
    proba: Any


def predict_files(
    model: Any, files: FilesOrPaths, top: int | str = "auto"
) -> Iterator[Predictions]:
    """For each batch of rows in turn: its `ids` or None, its predicted `labels`, and `proba`.

    Parameters
    ----------
    model : fitted classifier
        Its `threshold` and `n_jobs` apply.
    files : Files, path or list of paths
        Every row is answered, even an empty one. A model of text also takes plain lines. If `id`
        is a list, each row's ids are a tuple.
    top : int, "all" or "auto", default="auto"
        With "all", `proba` is what `predict_proba` gives. With a number, it is the pair that
        `predict_top` gives. "auto" is "all" up to 100 labels, and 5 for more.
    """
    files, k = as_files(files), top_count(model, top)
    wanted = selection_for(model, files)
    classes = model.classes_.astype(object)  # so that the rows share them
    with dataset_for(model, files, wanted, every_row=True, lines=wanted.shape == "texts") as data:
        for batch, rows, chosen, proba in Scorer(model, k).over(data, wanted):
            columns = [cells[rows.start : rows.stop] for cells in (batch.ids or {}).values()]
            spelt = [list(map(as_text, as_values(cells))) for cells in columns]
            ids = spelt[0] if isinstance(files.id, str) else list(zip(*spelt, strict=True)) or None
            labels = to_lists(chosen, classes) if chosen.ndim == 2 else classes[chosen].tolist()
            yield Predictions(ids, labels, (model.classes_[proba[0]], proba[1]) if k else proba)


def evaluate_files(
    model: Any, files: FilesOrPaths, top: int | str = "auto", *, positive: Any = None
) -> Report:
    """What `evaluate` gives for the rows of labelled files, with the classes spelt as strings.

    Parameters
    ----------
    model : fitted classifier
        Its `threshold` and `n_jobs` apply.
    files : Files, path or list of paths
    top : int, "all" or "auto", default="auto"
        How many of each row's likeliest labels are measured. The log loss and the areas need them
        all. "auto" is "all" up to 256 labels, and 10 for more.
    positive : label, default=None
        The class that precision and recall speak of; None for the model's. It changes no answer.
    """
    from fastlogit.files.labels import Labels, class_called, some

    files, k = as_files(files), measured_count(model, top)
    positive = getattr(model, "positive", None) if positive is None else positive
    positive = class_called(positive, model.classes_, "positive")
    refuse(given(id=files.id), "applies only to predicting")
    wanted, classes = selection_for(model, files), list(map(class_name, model.classes_.tolist()))
    labels = Labels(classes, several=model.kind_ == "multilabel")
    with dataset_for(model, files, wanted) as data:
        codes, answers, n_rows = [], [], 0
        for batch, rows, *own in Scorer(model, k).over(data, wanted, labels, overlap=True):
            codes.append(batch.codes[rows.start : rows.stop])
            answers.append(own)
            n_rows += len(rows)
            require_scores(n_rows, k or len(classes))  # to join them
    truth, known = labels.decode(np.concatenate(codes)), set(classes)
    if unknown := sorted(labels.counts.keys() - known):
        problem = f"The model has the classes {some(classes)}, but the rows also have "
        problem += some(unknown)
        if labels.several:
            warn(f"{problem}, which are not measured.")
        elif len(classes) > 2 and 2 * sum(labels.counts[name] for name in classes) > n_rows:
            # Among many classes, a rare one may well have been absent from the training rows.
            warn(f"{problem}, which count as mistakes and are left out of the log loss.")
        else:
            raise ValueError(f"{problem}.")
    if labels.several:
        truth, unknown = list(map(known.intersection, truth)), []
    return joined_report(model, truth, answers, unknown, positive)


def joined_report(
    model: Any, truth: Any, answers: list[Any], unknown: list[str], positive: Any
) -> Report:
    """From a Scorer's answers, and true labels as strings, of which the model lacks `unknown`."""
    from fastlogit.stats.evaluation.measuring import evaluate
    from fastlogit.stats.evaluation.outcomes import as_truth
    from fastlogit.stats.evaluation.top import TopReport

    names = np.array([*map(class_name, model.classes_.tolist()), *unknown])
    threshold, (chosen, probas) = threshold_of(model, positive), zip(*answers, strict=True)
    if np.ndim(threshold):
        threshold = np.append(threshold, np.ones(len(unknown)))
    name = None if positive is None else class_name(positive)
    if not isinstance(probas[0], tuple):
        proba = np.concatenate(probas)
        proba = np.pad(proba, [(0, 0), (0, len(unknown))]) if unknown else proba
        report = evaluate(truth, proba, classes=names, threshold=threshold, positive=name)
        report.n_unknown = len(unknown)
        return report
    places, proba = map(np.concatenate, zip(*probas, strict=True))
    if model.kind_ == "multilabel":
        rows, columns = LabelMatrix.stacked(chosen).nonzero()
        predicted: Any = LabelMatrix(rows, columns, (len(places), len(names)))
    else:
        predicted = np.concatenate(chosen)
    truth = as_truth(truth, names)
    return TopReport(names, truth, (places, proba), predicted, threshold, None, name)


def measured_count(model: Any, top: Any) -> int | None:
    """`top_count`, for a report."""
    k = top_count(model, top, MOST_MEASURED, MEASURED_TOP)
    return k if k and len(model.classes_) > max(k, 2) else None


def top_count(model: Any, top: Any, most: int = MOST_COLUMNS, usual: int = USUAL_TOP) -> int | None:
    """How many of each row's likeliest labels are wanted; None for a probability of every one."""
    (COUNT | one_of("all", "auto")).check("applying a model to files", "top", top)
    if top == "auto":
        return usual if len(model.classes_) > most else None
    return None if top == "all" else int(top)
