"""Scoring a way of training, by doing it again without a share of the rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.exceptions import warn
from fastlogit.files.applying import joined_report, measured_count
from fastlogit.files.dataset import Batch
from fastlogit.files.description import class_name
from fastlogit.files.labels import Labels
from fastlogit.files.mixing import MEMORY
from fastlogit.files.pieces import Piece
from fastlogit.files.scoring import Scorer
from fastlogit.linear_model.splitting import rows_to_hold_out
from fastlogit.problem.gathered import Gathered
from fastlogit.runtime.extras import is_sparse
from fastlogit.runtime.spool import Folder, Spool

if TYPE_CHECKING:
    from fastlogit.stats.evaluation.report import Report


class Holdout:
    """Keeps the batches of a fit, mostly on disk, since a pipe cannot be read again."""

    def __init__(self, share: float, memory: float | None, folder: Folder) -> None:
        self._share = share
        self._gathering: dict[str, Any] = {"memory": memory, "folder": folder}
        self._spool = Spool(MEMORY if memory is None else min(memory, MEMORY), folder)
        self._pieces = Gathered(self._spool, lambda p, _: iter([(p, len(p.codes), p.nbytes)]))
        self._codes: list[NDArray[np.int32]] = []

    def close(self) -> None:
        self._spool.close()

    def watch(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        for batch in batches:
            self._pieces.append(Piece.of(batch))
            self._codes.append(batch.codes)
            yield batch

    def report(self, model: Any, labels: Labels, online: bool, positive: Any) -> Report:
        """For a model that has been fitted to all the batches."""
        self._pieces.finish()
        codes, width = np.concatenate(self._codes), getattr(model, "n_features_in_", 0)
        parts = (batch.X for batch in self._batches(np.ones(len(codes), bool), width))
        held = rows_to_hold_out(model, parts, labels.decode(codes), self._share, **self._gathering)
        if held.all() or not held.any():
            raise ValueError(
                f"A `holdout` of {self._share:g} leaves none of the {len(held):,} rows to "
                f"{'learn from' if held.any() else 'test on'}."
            )
        # Thresholds that were given, and not learnt, go with the labels that the trial has.
        trial, given = type(model)(**model.get_params()), np.ndim(model.threshold) > 0
        trial.set_params(threshold=0.5 if given else model.threshold)
        try:
            batches = self._batches(~held, width)
            if online:
                trial.partial_fit_chunks((each.X, labels.decode(each.codes)) for each in batches)
            else:
                X = trial.gather((each.X for each in batches), **self._gathering)
                trial.fit(X, labels.decode(codes[~held]))
        except ValueError as error:
            raise ValueError(f"Without the rows of `holdout`: {error}") from None
        known = np.isin(model.classes_, trial.classes_)
        if given:
            trial.set_params(threshold=model.threshold_[known])
        if unknown := list(map(class_name, model.classes_[~known].tolist())):
            others = f", as are those of {len(unknown) - 1:,} more" * (len(unknown) > 1)
            warn(
                f"All the rows of {unknown[0][:40]!r} are held out{others}. They count as "
                "mistakes and are left out of the log loss."
            )
        scorer = Scorer(trial, measured_count(trial, "auto"))
        answers = [scorer._answers(trial, batch.X) for batch in self._batches(held, width)]
        truth = labels.decode(codes[held])
        if labels.several:
            truth = [set(map(class_name, own)) for own in truth]
        else:
            truth = np.array(list(map(class_name, truth.tolist())), object)
        return joined_report(trial, truth, answers, unknown, positive)

    def _batches(self, chosen: NDArray[np.bool_], width: int) -> Iterator[Batch]:
        start = 0
        for piece in self._pieces:
            rows = np.flatnonzero(chosen[start : start + len(piece.codes)])
            start += len(piece.codes)
            if len(rows):
                batch = piece.take(rows).batch()
                if is_sparse(batch.X):  # svmlight's early batches may be narrower
                    batch.X.resize(len(rows), width)
                yield batch
