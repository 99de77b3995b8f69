"""A fitted vectoriser with fewer terms, for a model that must fit a size."""

from contextlib import closing

import numpy as np

from fastlogit.kernels.text import weighting
from fastlogit.problem.chunks import DesignWriter
from fastlogit.problem.design import Design
from fastlogit.problem.label_matrix import spans
from fastlogit.runtime.spool import Spool
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Indices
from fastlogit.text.space import NORMS, TextSpace
from fastlogit.text.terms import TermList
from fastlogit.text.vectorizer import TextVectorizer

IDF_BITS = 5  # the fit that follows makes up for this rounding, of at most 3%
# Deflated, a term takes about a byte and a share of its length, and a hashed column about two.
TERM_BYTES, DEFLATED_SHARE, HASHED_BYTES = 1.0, 0.25, 1.5
ENTRIES_AT_ONCE = 1_000_000  # bounds the work arrays


class TermNarrowing:
    """The `Narrowing` of linear_model/small/fitting.py."""

    def __init__(self, vectorizer: TextVectorizer) -> None:
        self._parameters, self._space = vectorizer.get_params(), vectorizer._fitted_space()
        terms, self._idf = self._space.terms, self._space.idf
        if terms is None:
            self.costs = np.full(self._space.width, HASHED_BYTES)
        else:
            self.costs = TERM_BYTES + DEFLATED_SHARE * np.diff(terms.offsets)
        if self._idf is not None:
            fractions, exponents = np.frexp(self._idf)
            self._idf = np.ldexp(np.rint(np.ldexp(fractions, IDF_BITS)), exponents - IDF_BITS)

    def encoder(self, columns: Indices) -> TextVectorizer:
        space, terms = TextSpace(self._space.options), self._space.terms
        if terms is None:
            space.keep_only(columns)
        else:
            lengths = np.diff(terms.offsets)[columns]
            text = terms.text[spans(terms.offsets[columns], lengths)]
            space.terms = TermList.from_bytes(text, lengths)
            space.boundary = space.analyzer.boundary(space.terms)
        space.idf = None if self._idf is None else self._idf[columns]
        return TextVectorizer(**self._parameters)._keep(space)

    def rows(self, rows: Design, columns: Indices) -> Design:
        """From the rows, since the texts may have been used up."""
        numbers = np.full(rows.shape[1], -1, np.int32)
        numbers[columns] = np.arange(len(columns))
        factors = np.ones(len(columns))
        if self._idf is not None and self._space.idf is not None:
            factors = self._idf[columns] / self._space.idf[columns]
        power = NORMS[self._space.options["norm"]]
        boundary = columns.searchsorted(self._space.boundary)
        step = rows.shape[0] // (len(rows.values) // ENTRIES_AT_ONCE + 1) + 1
        with closing(Spool.beside(rows.spool)) as spool, Team(1) as team:
            writer = DesignWriter(spool, Design((0, len(columns)), rows.values, rows.indices))
            for first in range(0, rows.shape[0], step):
                part = rows.run(first, first + step)
                ends, places = np.array(part.indptr, np.int64), np.array(part.indices, np.int32)
                weighting.renumber(ends[1:], places, values := part.values.copy(), 0, numbers)
                places, values = places[: ends[-1]], values[: ends[-1]]
                scaled = values * factors[places]
                if power:  # a row's characters and its words each have their own norm
                    owners = 2 * np.arange(part.shape[0]).repeat(np.diff(ends)) + (
                        places < boundary
                    )
                    scaled /= (np.bincount(owners, scaled**power) ** (1 / power))[owners]
                values[:] = scaled
                writer.append(Design((part.shape[0], len(columns)), values, places, ends), team)
            return writer.finish()
