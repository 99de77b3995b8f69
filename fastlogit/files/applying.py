"""A fitted model, applied to files."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastlogit.exceptions import warn
from fastlogit.files.dataset import Batch, Dataset
from fastlogit.files.description import (
    Files,
    FilesOrPaths,
    Selection,
    as_files,
    class_name,
    given,
    refuse,
    selection_for,
    source_of,
)
from fastlogit.io.dialect import name_key
from fastlogit.linear_model.base import threshold_of
from fastlogit.problem.design import Design
from fastlogit.problem.footprint import require_scores
from fastlogit.problem.label_lists import to_lists
from fastlogit.problem.labels import decide
from fastlogit.runtime.types import Floats

if TYPE_CHECKING:
    from fastlogit.files.labels import Labels
    from fastlogit.stats.evaluation.report import Report

MOST_SCORES = 1 << 23  # at once, so that many classes take no more memory than a batch's rows


class Predictions(NamedTuple):
    ids: list[str] | None
    labels: list[Any]
    proba: Floats


def predict_files(model: Any, files: FilesOrPaths) -> Iterator[Predictions]:
    """For each batch of rows in turn: its `ids` or None, its predicted `labels`, and `proba`.

    Parameters
    ----------
    model : fitted classifier
        Its `threshold` and `n_jobs` apply.
    files : Files, path or list of paths
        Every row is answered, even an empty one. A model of text also takes plain lines.
    """
    files = as_files(files)
    wanted = selection_for(model, files)
    classes = model.classes_.astype(object)  # so that the rows share them
    with dataset_for(model, files, wanted, every_row=True, lines=wanted.shape == "texts") as data:
        for batch, proba in _probabilities(model, data, wanted, None):
            chosen = decide(proba, model.kind_, threshold_of(model))
            labels = to_lists(chosen, classes) if chosen.ndim == 2 else classes[chosen].tolist()
            yield Predictions(batch.ids, labels, proba)


def evaluate_files(model: Any, files: FilesOrPaths) -> Report:
    """What `evaluate` gives for the rows of labelled files, with the classes spelt as strings.

    Parameters
    ----------
    model : fitted classifier
        Its `threshold` and `n_jobs` apply.
    files : Files, path or list of paths
    """
    from fastlogit.files.labels import Labels
    from fastlogit.stats.evaluation.measuring import evaluate

    files = as_files(files)
    refuse(given(id=files.id), "applies only to predicting")
    wanted, classes = selection_for(model, files), list(map(class_name, model.classes_.tolist()))
    labels = Labels(classes, several=model.kind_ == "multilabel")
    with dataset_for(model, files, wanted) as data:
        parts, n_rows = [], 0
        for batch, proba in _probabilities(model, data, wanted, labels):
            parts.append((batch.codes, proba))
            n_rows += batch.n_rows
            require_scores(n_rows, len(classes))  # to join them
    codes, proba = map(np.concatenate, zip(*parts, strict=True))
    truth, known = labels.decode(codes), set(classes)
    if unknown := sorted(labels.counts.keys() - known):
        problem = f"The model has the classes {_some(classes)}, but the rows also have "
        problem += _some(unknown)
        if labels.several:
            warn(f"{problem}, which are not measured.")
        elif len(classes) > 2 and 2 * sum(labels.counts[name] for name in classes) > len(proba):
            # Among many classes, a rare one may well have been absent from the training rows.
            warn(f"{problem}, which count as mistakes with a probability of 0.")
            classes, proba = classes + unknown, np.pad(proba, [(0, 0), (0, len(unknown))])
        else:
            raise ValueError(f"{problem}.")
    truth = list(map(known.intersection, truth)) if labels.several else truth
    return evaluate(truth, proba, classes=classes, threshold=model.threshold_)


def dataset_for(model: Any, files: Files, wanted: Selection, **options: bool) -> Dataset:
    expected = [*wanted.features, wanted.label]
    return Dataset(files, expected, model.n_jobs, source_of(model).dialect, **options)


def batches_for(
    model: Any,
    data: Dataset,
    wanted: Selection,
    labels: Labels | None,
    arrange: Callable[[Iterator[Batch]], Iterator[Batch]] = iter,
) -> Iterator[Batch]:
    """The batches as a fitted model takes them, even if it was fitted in Python."""
    if wanted.shape == "matrix" and data.format == "table" and wanted.first_index is None:
        wanted = _by_position(model.n_features_in_, data, wanted.label)
    # A model from Python may have had a file's column j as its column j - 1.
    unsure = wanted.shape == "matrix" and wanted.first_index is None and model.uses_feature(0)
    for batch in arrange(data.batches(wanted, labels)):
        unsure = unsure and not (batch.X.indices == 0).any()
        yield batch._replace(X=_numbers(batch.X, model)) if wanted.shape == "numbers" else batch
    if unsure and data.n_rows:
        warn(
            "No row has the index 0, which is taken as the model's first feature. If indices "
            "start at 1, the results are wrong: give `first_index` 1. If not, give it 0."
        )


def _probabilities(
    model: Any, data: Dataset, wanted: Selection, labels: Labels | None
) -> Iterator[tuple[Batch, Floats]]:
    if wanted.numbering:
        wanted.numbering.fixed = True
    step = MOST_SCORES // len(model.classes_) + 1
    for whole in batches_for(model, data, wanted, labels):
        for first in range(0, whole.n_rows or 1, step):
            batch = whole if whole.n_rows <= step else _part(whole, slice(first, first + step))
            yield batch, model.predict_proba(batch.X)


def _part(batch: Batch, rows: slice) -> Batch:
    X = batch.X
    if hasattr(X, "located"):
        from fastlogit.tables.columns import as_table

        table = as_table({name: cells[rows] for name, cells in batch.cells.items()})
        X = table.located(X.columns[0].first_row + rows.start, X.columns[0].file)
    elif isinstance(X, Design):
        X = Design(X.values[rows].shape, X.values[rows], names=X.names)
    else:
        X = X[rows]
    codes, ids = (None if each is None else each[rows] for each in (batch.codes, batch.ids))
    return Batch(len(range(batch.n_rows)[rows]), X, codes, ids)


def _by_position(width: int, data: Dataset, label: str) -> Selection:
    """A model that was fitted to an array takes every column but the label and the id."""
    others = {name_key(name) for name in (label, data.files.id) if name}
    names = [name for name in data.table.names if name_key(name) not in others]
    if len(names) != width:
        raise ValueError(
            f"The model has {width:,} features without names, but {data.source.name} has "
            f"{len(names):,} columns apart from the label and the id."
        )
    warn("The model's features have no names, so the columns are taken in the file's order.")
    return Selection("numbers", label, names, names)


def _numbers(table: Any, model: Any) -> Design:
    from fastlogit.tables.encodings import ColumnEncoding

    terms = [ColumnEncoding(c.name, "number").encode(c, "error", "error")[0] for c in table.columns]
    rows = np.ascontiguousarray(np.array([term.values for term in terms]).T)
    return Design(rows.shape, rows, names=getattr(model, "feature_names_in_", None))


def _some(names: list[str]) -> str:
    return ", ".join(map(repr, names[:8])) + ", ..." * (len(names) > 8)
