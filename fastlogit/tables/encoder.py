"""TableEncoder."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from fastlogit.base.parameters import (
    FLAG,
    NONE,
    Rule,
    check_parameters,
    one_of,
    parameter,
    with_parameters,
)
from fastlogit.io.model.state import State
from fastlogit.runtime.display import printable
from fastlogit.runtime.limits import MemoryNeed, require_memory
from fastlogit.runtime.team import Team
from fastlogit.tables.cells import level_name
from fastlogit.tables.columns import Column, Table, as_table, spread
from fastlogit.tables.conventions import Thousands
from fastlogit.tables.encodings import ColumnEncoding
from fastlogit.tables.kinds import Survey
from fastlogit.tables.matrix import assemble, product_names, products
from fastlogit.tables.outliers import SAMPLE_ROWS
from fastlogit.tables.output import FrameOutput, as_asked
from fastlogit.tables.parameters import TableParameters
from fastlogit.tables.tallies import BLOCK_CELLS, LevelCounts, Moments, Suspect

DENSE_SHARE = 0.25  # sparse="auto" gives a dense matrix if at least this much of it is filled


@with_parameters
class TableEncoder(TableParameters, FrameOutput):
    """Turns a table of numbers, categories, dates, vectors, text and empty cells into a matrix.

    A table is a pandas, Polars or Arrow frame, a dict of columns, or a 2-D array, whose columns
    are named x0, x1 and so on. `transform` finds columns by name, and passes over any others.

    Attributes
    ----------
    columns_ : dict
        How each column is read, by its name; see `describe`.
    terms_ : list of tuple
        Which of the columns' `factors()`, counted in order, each group of features multiplies.
    sparse_, n_features_out_ : bool, int
        Whether `transform` gives CSR, and its width.
    n_features_in_, feature_names_in_ : int, ndarray
        As in scikit-learn.
    """

    reference: str | Mapping[str, Any] | None = parameter(
        "first",
        NONE | one_of("first") | Rule(lambda v: isinstance(v, Mapping), "a dict of levels"),
        "Each category's level that has no feature: 'first', None to keep every level, or a dict "
        "from a column to its level, with the first for the other columns.",
    )
    sparse: bool | str = parameter(
        "auto",
        FLAG | one_of("auto"),
        "True for CSR, False for an array, or 'auto' for CSR if most of it would be zeros.",
    )

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn how to read each column. If this raises, the encoder is left as it was.

        Parameters
        ----------
        X : table
            A frame, a dict of columns or a 2-D array.
        y : object, default=None
            Not used; a pipeline passes it.
        """
        table = as_table(X)
        return self._fit_tables(lambda: [table], table.n_rows)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """`fit` and then `transform`, converting each cell only once.

        Parameters
        ----------
        X : table
            A frame, a dict of columns or a 2-D array.
        y : object, default=None
            Not used; a pipeline passes it.
        """
        table = as_table(X)
        return as_asked(self, self.fit(table)._matrix(table), X)

    def transform(self, X: Any) -> Any:
        """Numbers, levels and flags in the columns' order, then their products, then words.

        Parameters
        ----------
        X : table
            A frame, a dict of columns or a 2-D array.

        Returns
        -------
        ndarray or csr_array of shape (n_rows, n_features_out_)
        """
        self._check_fitted()
        return as_asked(self, self._matrix(as_table(X)), X)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Such as "age", "age is empty", "rank=2", "age^2", "age * rank=2" and "note: word".

        Parameters
        ----------
        input_features : sequence of str, default=None
            Names for the columns, if they had none at `fit`.
        """
        self._check_fitted()
        given = list(self.columns_ if input_features is None else input_features)
        if len(given) != self.n_features_in_:
            raise ValueError(f"input_features should have length equal to {self.n_features_in_}.")
        if hasattr(self, "feature_names_in_") and given != list(self.columns_):
            raise ValueError("input_features is not equal to feature_names_in_.")
        encodings = [
            replace(e, name=str(name))
            for e, name in zip(self.columns_.values(), given, strict=True)
        ]
        names = self._names_before_words(encodings)
        for encoding in encodings:
            if encoding.kind == "text":
                names += [
                    f"{encoding.name}: {word}"
                    for word in encoding.vectorizer.get_feature_names_out()
                ]
        return np.array(names, object)

    def describe(self) -> str:
        """A line for each column that says how it is read."""
        self._check_fitted()
        names = [printable(name) for name in self.columns_]
        width = min(max(map(len, names)), 30)
        encodings = zip(names, self.columns_.values(), strict=True)
        return "\n".join(f"{name:{width}}  {encoding}" for name, encoding in encodings)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "columns_")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        return Tags(
            estimator_type=None,
            target_tags=TargetTags(required=False),
            transformer_tags=TransformerTags(),
            input_tags=InputTags(allow_nan=self.missing != "error", string=True),
        )

    def _matrix(self, table: Table) -> Any:
        pairs = self._pair(table)
        if not table.n_rows:
            shape = (0, self.n_features_out_)
            return sp.csr_array(shape) if self.sparse_ else np.empty(shape)
        with Team(self.n_jobs) as team, MemoryNeed(0, self._memory_advice):
            coded = [(encoding, column) for encoding, column in pairs if encoding.kind != "text"]
            encoded = team.each(
                lambda k, _: coded[k][0].encode(coded[k][1], self.missing, self.unseen),
                len(coded),
                table.n_rows,
            )
            factors = [factor for own in encoded for factor in own]
            matrix = assemble(factors, self.terms_, table.n_rows, self.sparse_, team)
        words = [e.vectorizer.transform(c.texts()) for e, c in pairs if e.kind == "text"]
        if not words:
            return self._weighted(matrix)
        if not self.sparse_:
            require_memory(8 * table.n_rows * self.n_features_out_, self._memory_advice)
            return self._weighted(np.hstack([matrix, *(block.toarray() for block in words)]))
        return self._weighted(sp.csr_array(sp.hstack([matrix, *words], format="csr")))

    def _names_before_words(self, encodings: Iterable[ColumnEncoding]) -> list[str]:
        factors = [names for encoding in encodings for names, _ in encoding.factors()]
        return [name for term in self.terms_ for name in product_names(factors, term)]

    def _names_in(self, row: Table, features: NDArray[np.integer]) -> list[str]:
        """The names of some of one row's features, with its own words even if they are hashed."""
        from fastlogit.text.blocks import terms_in

        names = dict(enumerate(self._names_before_words(self.columns_.values())))
        spans = self._spans()
        for encoding, column in self._pair(row):
            if encoding.kind == "text":
                span = spans[encoding.name]
                own = features[(span.start <= features) & (features < span.stop)]
                words = terms_in(encoding.vectorizer, column.texts()[0], own - span.start)
                names.update(
                    zip(own.tolist(), (f"{encoding.name}: {w}" for w in words), strict=True)
                )
        return [names[feature] for feature in features.tolist()]

    def _memory_advice(self) -> str:
        """For a user whose memory these features have filled."""
        widths = {
            name: e.vectorizer.n_features_out_ if e.kind == "text" else len(e.levels or ())
            for name, e in self.columns_.items()
        }
        name, degree = max(widths, key=widths.__getitem__), self._layout["degree"]
        advice = f"The table has {self.n_features_out_:,} features"
        if widths[name]:
            unit = "terms" if self.columns_[name].kind == "text" else "levels"
            advice += f", and the {unit} of column {name!r} alone make {widths[name]:,}"
        remedies = [f"lower degree={degree}"] * (degree > 1)
        remedies += ["set sparse=True"] * (not self.sparse_ and widths[name] > 0)
        return f"{advice}: {', or '.join([*remedies, 'use fewer columns or rows'])}."

    def _exported(self) -> Any:
        from fastlogit.tables.export import exported_encoder

        return exported_encoder(self)

    def _state(self) -> dict[str, Any]:
        keys = [field.name for field in fields(ColumnEncoding)]
        columns = [
            {key: getattr(e, key) for key in keys if key != "means" or e.kind == "vector"}
            for e in self.columns_.values()
        ]
        return {"columns": columns, "named": hasattr(self, "feature_names_in_")} | self._layout

    def _restore(self, state: State) -> None:
        check_parameters(self)
        encodings = [ColumnEncoding.restored(column) for column in state.sections("columns")]
        state.require(len({e.name for e in encodings}) == len(encodings), "columns", "distinct")
        degree, only = state.integer("degree", 1), state.flag("interaction_only")
        self._keep(encodings, state.flag("named"), degree, only, state.flag("sparse"))

    def _fit_tables(
        self, tables: Callable[[], Iterable[Table]], n_rows: int, memory: float | None = None
    ) -> Self:
        """Fit to the chunks that each call of `tables` gives, holding one at a time."""
        check_parameters(self)
        first = next((table for table in tables() if table.n_rows), None)
        if first is None:
            raise ValueError("X has no rows.")
        names = [column.name for column in first.columns]
        kinds = self.kinds or {}
        references = self.reference if isinstance(self.reference, Mapping) else {}
        if unknown := {*kinds, *references}.difference(names):
            raise ValueError(f"X has no column {min(unknown, key=str)!r}. Its columns are {names}.")
        encodings = self._learn_columns(names, tables, n_rows, first.n_rows, memory)
        self._keep(
            encodings, first.named, int(self.degree), bool(self.interaction_only), self.sparse
        )
        return self

    def _learn_columns(
        self,
        names: list[str],
        tables: Callable[[], Iterable[Table]],
        n_rows: int,
        chunk_rows: int,
        memory: float | None = None,
    ) -> list[ColumnEncoding]:
        references = self.reference if isinstance(self.reference, Mapping) else {}
        kinds = dict.fromkeys(references, "category") | dict(self.kinds or {})

        with Team(self.n_jobs) as team:

            def gather(gatherers: Sequence[Any]) -> None:
                if gatherers:
                    _gather(gatherers, names, tables(), team)

            surveys = [Survey(name, kinds.get(name), self.decimal, n_rows) for name in names]
            gather(surveys)
            gather([survey.thousands for survey in surveys if survey.mark_is_open])
            encodings = _decided(surveys)
            self._measure(encodings, gather, n_rows, chunk_rows)
        for encoding in encodings:
            empty = encoding.n_empty > 0 and not encoding.blank
            encoding.flagged = empty and self.missing == "flag"
            if encoding.name in references:
                encoding.set_reference(level_name(references[encoding.name]))
            elif encoding.levels and self.reference is not None:
                encoding.set_reference(encoding.levels[0])
            if encoding.kind == "text":
                vectorizer, texts = self._new_vectorizer(), partial(_texts, tables, encoding.name)
                if vectorizer.n_features or any(map(str.strip, texts())):
                    encoding.vectorizer = vectorizer.fit(texts(), memory=memory)
                else:
                    encoding.kind, encoding.blank = "category", True  # which has no features
        return encodings

    def _measure(
        self,
        encodings: list[ColumnEncoding],
        gather: Callable[[Sequence[Any]], None],
        n_rows: int,
        chunk_rows: int,
    ) -> None:
        """Learn levels, means and scales, and the last two again where there are outliers."""

        def tally(tallies: Sequence[Moments | Suspect | LevelCounts]) -> None:
            gather(tallies)
            for each in tallies:
                each.finish()

        # Short columns share their calls to NumPy, and long ones each get a thread.
        numbers = [e for e in encodings if e.kind in ("number", "date")]
        size = max(BLOCK_CELLS // chunk_rows, 1)
        groups = [numbers[start : start + size] for start in range(0, len(numbers), size)]
        groups += [[e] for e in encodings if e.kind == "vector"]
        clip = self.standardize and self.clip
        sampled = spread(n_rows, SAMPLE_ROWS if clip else 0)
        moments = [Moments(group, self.standardize, sampled) for group in groups]
        tally([*moments, *(LevelCounts(e) for e in encodings if e.kind == "category")])
        if clip:
            tally([suspect for each in moments for suspect in each.suspects()])
            tally([Moments([e], True) for e in encodings if e.n_outliers])

    def _new_vectorizer(self) -> Any:
        from fastlogit.text.vectorizer import TextVectorizer

        vectorizer = TextVectorizer(token_rules="unicode", sublinear_tf=True, n_jobs=self.n_jobs)
        if vectorizer.set_params(**self.text_options or {}).input != "content":
            raise ValueError("text_options cannot set input: a table's cells are the texts.")
        return vectorizer

    def _keep(
        self,
        encodings: list[ColumnEncoding],
        named: bool,
        degree: int,
        interaction_only: bool,
        sparse: bool | str,
    ) -> None:
        factors = [factor for encoding in encodings for factor in encoding.factors()]
        mixed = [k for k, (_, role) in enumerate(factors) if role not in ("flag", "vector")]
        widths = [len(factors[k][0]) for k in mixed]
        powers = [factors[k][1] != "category" and not interaction_only for k in mixed]
        terms: list[tuple[int, ...]] = [(k,) for k in range(len(factors))]
        terms += [tuple(mixed[k] for k in term) for term in products(widths, powers, degree)]
        has_text = any(encoding.kind == "text" for encoding in encodings)
        if not terms and not has_text:
            raise ValueError("X gives no features: each column is left out or has a single level.")
        width = sum(math.prod(len(factors[k][0]) for k in term) for term in terms)
        filled = len(terms) + sum(len(names) - 1 for names, role in factors if role == "vector")
        mostly_zeros = has_text or filled < DENSE_SHARE * width
        self.sparse_ = mostly_zeros if sparse == "auto" else bool(sparse)
        self._layout = {
            "degree": degree,
            "interaction_only": interaction_only,
            "sparse": self.sparse_,
        }
        self.terms_ = terms
        self.n_words_ = sum(e.vectorizer.n_features_out_ for e in encodings if e.kind == "text")
        self.n_features_out_ = width + self.n_words_
        self.columns_ = {encoding.name: encoding for encoding in encodings}
        self.n_features_in_ = len(encodings)
        vars(self).pop("feature_names_in_", None)
        if named:
            self.feature_names_in_ = np.array(list(self.columns_), object)

    def _spans(self) -> dict[str, slice]:
        """Where each column's own features are, which leaves out the products."""
        spans, start, word = {}, 0, self.n_features_out_ - self.n_words_
        for name, encoding in self.columns_.items():
            if encoding.kind == "text":
                spans[name] = slice(word, word := word + encoding.vectorizer.n_features_out_)
            else:
                width = sum(len(names) for names, _ in encoding.factors())
                spans[name] = slice(start, start := start + width)
        return spans

    def _weighted(self, matrix: Any) -> Any:
        """The matrix, with each column's own features multiplied in place by its weight."""
        if weights := {name: e.weight for name, e in self.columns_.items() if e.weight != 1}:
            spans = self._spans()
            for name, weight in weights.items():
                own = spans[name]
                if self.sparse_:
                    matrix.data[(own.start <= matrix.indices) & (matrix.indices < own.stop)] *= (
                        weight
                    )
                else:
                    matrix[:, own] *= weight
        return matrix

    def _pair(self, table: Table) -> list[tuple[ColumnEncoding, Column]]:
        """Each encoding that is used, and its column."""
        used = [encoding for encoding in self.columns_.values() if encoding.kind != "ignore"]
        if table.named and hasattr(self, "feature_names_in_"):
            return list(zip(used, _select(table, [e.name for e in used]), strict=True))
        if len(table.columns) != self.n_features_in_:
            raise ValueError(
                f"X has {len(table.columns)} features, but TableEncoder is expecting "
                f"{self.n_features_in_} features as input."
            )
        pairs = zip(self.columns_.values(), table.columns, strict=True)
        return [pair for pair in pairs if pair[0].kind != "ignore"]


def _decided(surveys: list[Survey]) -> list[ColumnEncoding]:
    """How to read each column. One that shows its mark or order settles those that do not."""
    marks = {survey.mark for survey in surveys}
    orders = {order for survey in surveys if (order := survey.order)}
    encodings = [ColumnEncoding(survey.name, *survey.decide(marks)) for survey in surveys]
    for survey, encoding in zip(surveys, encodings, strict=True):
        if encoding.kind == "vector":
            encoding.means = np.zeros(survey.width)
        encoding.words = survey.words
        if encoding.kind == "date" and survey.dates:
            encoding.order, encoding.first_year = survey.dates.settle(orders)
    return encodings


def _select(table: Table, names: list[str]) -> list[Column]:
    columns = {column.name: column for column in table.columns}
    if lacking := [name for name in names if name not in columns]:
        raise ValueError(f"X lacks the columns {lacking}. Its columns are {list(columns)}.")
    return [columns[name] for name in names]


def _gather(
    gatherers: Sequence[Survey | Thousands | Moments | Suspect | LevelCounts],
    names: list[str],
    tables: Iterable[Table],
    team: Team,
) -> None:
    """Show each gatherer every chunk."""

    def show(table: Table) -> None:
        columns = dict(zip(names, _select(table, names), strict=True))
        team.each(lambda k, _: gatherers[k].add(columns), len(gatherers), table.n_rows)

    for table in tables:
        if table.n_rows:
            show(table)


def _texts(tables: Callable[[], Iterable[Table]], name: str) -> Iterator[str]:
    for table in tables():
        yield from _select(table, [name])[0].texts()
