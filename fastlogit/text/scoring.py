"""Texts in the place of their matrix, which is made only for a model that needs it."""

from functools import cached_property
from typing import Any

import numpy as np

from fastlogit.kernels.text import scoring
from fastlogit.problem.design import Design
from fastlogit.problem.footprint import require_scores
from fastlogit.runtime.limits import with_advice
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats
from fastlogit.text.counts import BATCH_WORK, rounds
from fastlogit.text.documents import Documents
from fastlogit.text.space import TextSpace

MOST_SCORES = 4  # for more, the matrix's wide vectors save more than the matrix costs


class TextRows(Design):
    """The float32 rows that `space` makes of some texts."""

    def __init__(self, space: TextSpace, documents: Documents, n_jobs: int | None) -> None:
        self.shape, self.sound = (len(documents.texts), space.width), True
        self._space, self._documents, self._n_jobs = space, documents, n_jobs

    values: Any = property(lambda self: self._made.values)
    indices: Any = property(lambda self: self._made.indices)
    indptr: Any = property(lambda self: self._made.indptr)

    @cached_property
    def _made(self) -> Design:
        return self._space.rows(self._documents, self._n_jobs)

    def run(self, start: int, stop: int) -> Design:
        if stop - start >= self.shape[0]:
            return self
        if "_made" in vars(self):
            return self._made.run(start, stop)
        texts, sizes = self._documents
        part = Documents(texts[start:stop], sizes[start : stop + 1] - sizes[start])
        return TextRows(self._space, part, self._n_jobs)

    def product(self, weights: Floats, team: Team) -> Floats:
        if weights.shape[1] > MOST_SCORES or self._space.kept is not None:
            return self._made.product(weights, team)
        require_scores(self.shape[0], weights.shape[1])
        try:
            return self._scores(weights, team)
        except MemoryError as error:
            raise with_advice(error, self._space.advice) from None

    def _scores(self, weights: Floats, team: Team) -> Floats:
        space, (texts, sizes) = self._space, self._documents
        term_index, analyzer = space.term_index(team), space.analyzer
        scores = np.empty((len(texts), weights.shape[1]))
        work = int(sizes[-1]) * analyzer.work_per_character
        parts = team.parts(work)
        batches = iter([(0, len(texts))])
        if parts > 1 or work > BATCH_WORK:
            count = -(-work // (parts * BATCH_WORK))
            batches = iter([span for spans in rounds(sizes, parts, count) for span in spans])

        def take_batches(_: int) -> None:
            counter = analyzer.counter(term_index)
            for start, stop in batches:
                team.check_open()
                batch = analyzer.prepared(texts[start:stop])
                scoring.score(counter, batch, *space.weighing, weights, scores[start:stop])

        team.run(take_batches, parts)
        return scores
