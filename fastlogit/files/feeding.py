"""The rows of files, in the form that a fitted model takes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from fastlogit.exceptions import warn
from fastlogit.files.dataset import Batch, Dataset
from fastlogit.files.description import Files, Selection, shape_of, source_of
from fastlogit.io.dialect import name_key
from fastlogit.problem.design import Design

if TYPE_CHECKING:
    from fastlogit.files.labels import Labels


def dataset_for(model: Any, files: Files, wanted: Selection, **options: Any) -> Dataset:
    expected = [*wanted.features, wanted.label]
    return Dataset(files, expected, model.n_jobs, source_of(model).dialect, **options)


def batches_for(model: Any, *reading: Any) -> Iterator[Batch]:
    """`batches_as_read`, each with the X that the model takes."""
    for batch in batches_as_read(model, *reading):
        yield batch._replace(X=as_taken(model, batch.X))


def batches_as_read(
    model: Any,
    data: Dataset,
    wanted: Selection,
    labels: Labels | None,
    arrange: Callable[[Iterator[Batch]], Iterator[Batch]] = iter,
) -> Iterator[Batch]:
    """The columns that a model takes, even if it was fitted in Python."""
    if wanted.shape == "matrix" and data.format == "table" and wanted.first_index is None:
        wanted = _by_position(model.n_features_in_, data, wanted.label)
    # A model from Python may have had a file's column j as its column j - 1.
    unsure = wanted.shape == "matrix" and wanted.first_index is None and model.uses_feature(0)
    for batch in arrange(data.batches(wanted, labels)):
        unsure = unsure and not (batch.X.indices == 0).any()
        yield batch
    if unsure and data.n_rows:
        warn(
            "No row has the index 0, which is taken as the model's first feature. If indices "
            "start at 1, the results are wrong: give `first_index` 1. If not, give it 0."
        )


def as_taken(model: Any, X: Any) -> Any:
    """A table is an array of numbers to a model that has no encoder."""
    return _numbers(X, model) if hasattr(X, "located") and shape_of(model) != "table" else X


def _by_position(width: int, data: Dataset, label: str) -> Selection:
    """A model that was fitted to an array takes every column but the label and the id."""
    others = {name_key(name) for name in (label, *data.files.ids) if name}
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
