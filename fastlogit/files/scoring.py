"""A fitted model's answers for the batches of files, in parts whose scores fit in memory."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing
from copy import copy
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastlogit.files.dataset import Batch, Dataset
from fastlogit.files.description import Selection
from fastlogit.files.feeding import as_taken, batches_as_read
from fastlogit.io.records import by_halves
from fastlogit.linear_model.base import labels_above, threshold_of
from fastlogit.problem.label_matrix import LabelMatrix
from fastlogit.problem.labels import decide
from fastlogit.problem.ranking import (
    BLOCK_SCORES,
    FIRST_FEW,
    Top,
    best_places,
    marks_above,
    may_omit,
)
from fastlogit.runtime.cores import thread_count
from fastlogit.runtime.pipeline import prepared_in_order

if TYPE_CHECKING:
    from fastlogit.files.labels import Labels

ROOM_FOR_A_TOP = 64  # scores for each row, with the labels and the work that go with them
SCORERS = 2  # batches at once, so that one's serial steps fill the other's idle cores


class ScoredRows(NamedTuple):
    batch: Batch
    rows: range  # of the batch
    chosen: Any  # each row's class as a position, or a LabelMatrix
    proba: Any  # a column for each class, or a `Top`


class Scorer:
    """With `k`, only each row's best k are found. Several labels must also be at least `least`."""

    def __init__(self, model: Any, k: int | None, least: float = 0) -> None:
        self._model, self._k, self._n_classes = model, k, len(model.classes_)
        self._places = {label: place for place, label in enumerate(model.classes_.tolist())}
        self._kind, self._threshold = model.kind_, threshold_of(model)
        if least and self._kind == "multilabel":
            self._threshold = np.maximum(self._threshold, np.nextafter(least, 0))

    def over(
        self, data: Dataset, wanted: Selection, labels: Labels | None = None, overlap: bool = False
    ) -> Generator[ScoredRows, None, None]:
        """With `overlap`, other threads score while the caller's reads, and uses the answers."""
        model, threads = self._model, thread_count(self._model.n_jobs)
        data.to_score = True
        if wanted.numbering:
            wanted.numbering.fixed = True
        overlap = overlap and threads > 1 and not _has_functions(model.get_params())
        if overlap:
            model = copy(model).set_params(n_jobs=-(-threads // SCORERS))
        step = BLOCK_SCORES // (max(self._k, ROOM_FOR_A_TOP) if self._k else self._n_classes) + 1
        parts = (
            (batch, range(batch.n_rows)[first : first + step])
            for batch in batches_as_read(model, data, wanted, labels)
            for first in range(0, batch.n_rows, step)
        )

        def score(part: tuple[Batch, range]) -> list[Any]:
            def attempt(rows: range) -> ScoredRows:
                X = as_taken(model, _rows_of(part[0], rows))
                return ScoredRows(part[0], rows, *self._answers(model, X))

            if data.skipped and wanted.shape != "texts":  # a model refuses no text
                return [outcome for _, outcome in by_halves(attempt, part[1])]
            return [attempt(part[1])]

        with closing(prepared_in_order(score, parts, SCORERS if overlap else 0)) as results:
            for outcomes in results:
                for outcome in outcomes:
                    if isinstance(outcome, ScoredRows):
                        yield outcome
                    elif data.skipped:
                        data.skipped.add(outcome)

    def _answers(self, model: Any, X: Any) -> tuple[Any, Any]:
        def top_of(k: int) -> Top:
            labels, proba = model.predict_top(X, k)
            places = map(self._places.__getitem__, labels.ravel().tolist())
            return np.fromiter(places, np.intp, labels.size).reshape(labels.shape), proba

        if self._k and self._kind == "multilabel":
            top = top_of(max(self._k, FIRST_FEW))
            if top[0].shape[1] < self._n_classes and may_omit(top[1], self._threshold):
                marks = labels_above(model, X, self._threshold)
            else:
                marks = marks_above(top, self._n_classes, self._threshold)
            return marks, tuple(each[:, : self._k].copy() for each in top)
        if self._k and self._n_classes > 2:
            top = top_of(self._k)
            return top[0][:, 0], top
        proba = model.predict_proba(X)
        chosen = decide(proba, self._kind, self._threshold)
        if self._k:
            places = best_places(proba, self._k)
            proba = places, np.take_along_axis(proba, places, 1)
        return LabelMatrix.of_marks(chosen) if chosen.ndim == 2 else chosen, proba


def _rows_of(batch: Batch, rows: range) -> Any:
    """Their X. A table names a cell by its line, if the file has lines."""
    X, own, records = batch.X, slice(rows.start, rows.stop), batch.records
    if not hasattr(X, "located"):
        return X if len(rows) == batch.n_rows else X[own]
    from fastlogit.tables.columns import as_table

    file = X.columns[0].file
    table = as_table({name: cells[own] for name, cells in batch.cells.items()})
    if records.style:
        for column in table.columns:
            column.unit, column.origin = "line", lambda k: (records.lines[rows[k]], file)
    return table.located(X.columns[0].first_row + rows.start, file)


def _has_functions(parameters: dict[str, Any]) -> bool:
    """The user's own code must stay on the user's thread."""
    return any(
        _has_functions(value) if isinstance(value, dict) else callable(value)
        for value in parameters.values()
    )
