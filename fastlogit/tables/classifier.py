"""TableClassifier."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.base.parameters import defaults_of, fitted, with_parameters
from fastlogit.linear_model.encoded import EncodedClassifier
from fastlogit.linear_model.explanation import Explanation
from fastlogit.linear_model.held_out import TermBlock
from fastlogit.problem.design import as_design
from fastlogit.problem.gathered import Gathered
from fastlogit.problem.targets import as_targets
from fastlogit.runtime.limits import Advice
from fastlogit.runtime.team import Team
from fastlogit.tables.columns import Table, as_table
from fastlogit.tables.encoder import TableEncoder
from fastlogit.tables.growth import grown, new_places
from fastlogit.tables.kinds import FEWEST_FOR_IDENTIFIER
from fastlogit.tables.parameters import TableParameters

ROWS_PER_LEVEL = 10  # with fewer, a category's levels all but name the rows
ONLINE_WORDS = {"n_features": 2**20, "use_idf": False}  # so that later batches' words count too


@with_parameters
class TableClassifier(TableParameters, EncodedClassifier):
    """A TableEncoder and a logistic regression: a table of mixed columns in, probabilities out.

    Numbers are standardised and every level has a feature, so that the penalty treats them alike.
    Each text column's penalty is chosen on held-out rows, so that names do not memorise them.

    Attributes
    ----------
    encoder_, model_ : estimator
        The two parts. The model's attributes, such as coef_ and gap_, are also this one's.
    n_features_in_, feature_names_in_ : int, ndarray
        The encoder's: the number of the table's columns, and their names.
    """

    standardize: bool = True

    encoder_: TableEncoder = fitted()
    _ENCODER = "encoder"

    @property
    def n_features_in_(self) -> int:
        return self.encoder_.n_features_in_

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        return self.encoder_.feature_names_in_

    def explain(self, row: Any, label: Any = None) -> Explanation:
        """Each feature's contribution to a row's score.

        Parameters
        ----------
        row : table of one row, or its cells as a dict, a pandas Series or a list
        label : default=None
            The class whose score it is; None for the positive one of two, or else the likeliest.
        """
        table = as_table(_as_table_of_one(row))
        if table.n_rows != 1:
            raise ValueError(f"explain takes one row, not {table.n_rows:,}.")
        return self._explain(table, label)

    def _new_encoder(self) -> TableEncoder:
        encoder = TableEncoder(reference=None, **self._shared_with(TableEncoder))
        if self.online:
            encoder.text_options = ONLINE_WORDS | dict(self.text_options or {})
        return encoder

    def _new_model(self) -> Any:
        """`standardize` is the encoder's alone, which leaves levels and words as they are."""
        model = super()._new_model()
        return model if self.online else model.set_params(standardize=False)

    def _advice_of(self, encoder: TableEncoder) -> Advice:
        return encoder._memory_advice

    def _fit_encoder(self, encoder: TableEncoder, X: Any, model: Any) -> Any:
        if isinstance(X, Gathered):
            encoder._fit_tables(X.__iter__, X.n_rows, X.memory_for_terms)
            matrix = X.encoded(encoder.transform, self.n_jobs)
        else:
            matrix = encoder.fit_transform(X)
        if self.text_options and not encoder.n_words_:
            name = min(self.text_options)
            raise ValueError(f"`{name}` applies only to text, and no column is read as that.")
        return matrix

    def _balanced(
        self, encoder: TableEncoder, matrix: Any, model: Any, y: Any, sample_weight: Any
    ) -> Any:
        if not (encoder.n_words_ or self.online):
            return matrix
        from fastlogit.tables.word_penalties import PENALTIES, word_penalties

        n_rows, spans = matrix.shape[0], encoder._spans()
        usual = defaults_of(TableClassifier)["alpha"] * n_rows  # the penalty online, as 1 / C
        if self.online and usual >= PENALTIES[-1]:
            return matrix
        with Team(self.n_jobs) as team:
            design, penalties = as_design(matrix, team), {}
        if texts := [name for name, e in encoder.columns_.items() if e.kind == "text"]:
            targets = as_targets(y, n_rows, sample_weight, None, None, False)
            found = word_penalties(design, targets, [spans[name] for name in texts])
            penalties = dict(zip(texts, found.tolist(), strict=True))
        if not self.online:
            model.penalty_factor = np.ones(encoder.n_features_out_)
            for name, penalty in penalties.items():
                model.penalty_factor[spans[name]] = penalty
            return matrix
        # SGD has one penalty, but a smaller feature feels it more.
        for name, encoding in encoder.columns_.items():
            if len(encoding.levels) > max(n_rows / ROWS_PER_LEVEL, FEWEST_FOR_IDENTIFIER):
                penalties[name] = 1.0
            if penalties.get(name, 0) > max(usual, PENALTIES[0]):
                encoding.weight = (usual / penalties[name]) ** 0.5
        if all(encoding.weight == 1 for encoding in encoder.columns_.values()):
            return matrix
        return encoder._weighted(design.take(np.arange(n_rows)))

    def _term_blocks(self, encoder: TableEncoder) -> list[TermBlock]:
        from fastlogit.text.blocks import term_blocks

        vectorizers = [e.vectorizer for e in encoder.columns_.values() if e.kind == "text"]
        return list(term_blocks(vectorizers, encoder.n_features_out_ - encoder.n_words_))

    def _grown(self, encoder: TableEncoder, X: Any) -> tuple[TableEncoder, Table]:
        table = as_table(X)
        return grown(encoder, table), table

    def _new_places(self, encoder: TableEncoder) -> NDArray[np.int64]:
        return new_places(self.encoder_, encoder)

    def _encode(self, encoder: TableEncoder, X: Any, n_jobs: int | None) -> Any:
        return encoder.transform(X)

    def _copy(self, X: Any, first_row: int) -> tuple[Table, int]:
        table = (X if isinstance(X, Table) else as_table(X).located(first_row)).copy()
        return table, table.n_rows

    def _parts(self, X: Any, first_row: int) -> Iterator[tuple[Table, int, float]]:
        table, n_rows = self._copy(X, first_row)
        if n_rows:
            yield table, n_rows, 2 * table.nbytes  # as cells, and as a matrix

    def _runs_functions(self) -> bool:
        return any(map(callable, (self.text_options or {}).values()))

    def _names(self, columns: NDArray[np.integer]) -> list[str]:
        return self.encoder_.get_feature_names_out()[columns].tolist()

    def _names_in(self, X: Table, columns: NDArray[np.integer]) -> list[str]:
        return self.encoder_._names_in(X, columns)


def table_model(encoder: TableEncoder, model: Any) -> TableClassifier:
    """One made of two parts that were fitted elsewhere."""
    classifier = TableClassifier(C=model.C)
    shared = {name: getattr(encoder, name) for name in classifier._shared_with(TableEncoder)}
    return classifier.set_params(**shared)._keep(encoder, model)


def _as_table_of_one(row: Any) -> Any:
    """A row's cells as a table. Where each is a sequence, they are the columns of one already."""
    named = isinstance(row, Mapping) or (hasattr(row, "items") and row.ndim == 1)
    if not named and (len(getattr(row, "shape", ())) > 1 or not hasattr(row, "__len__")):
        return row
    cells = dict(row.items() if named else enumerate(row))
    if all(np.iterable(cell) and not isinstance(cell, str | bytes) for cell in cells.values()):
        return row
    return {name: [cell] for name, cell in cells.items()} if named else np.array([row], object)
