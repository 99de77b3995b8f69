"""A batch's rows in a form that can be joined to others, put in another order and pickled."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlogit.files.dataset import Batch, joined_cells
from fastlogit.runtime.extras import is_sparse, scipy_sparse
from fastlogit.runtime.types import Indices

TEXT_BYTES = 50  # of a Python string, beyond its characters


class Piece(NamedTuple):
    X: Any  # a list of texts, a CSR array or an Arrow table
    codes: NDArray[np.int32]
    # A table's cells are judged only when they are learnt from, so it keeps each row's place.
    files: Any = None
    numbers: Any = None

    @classmethod
    def of(cls, batch: Batch) -> Piece:
        if isinstance(batch.X, list) or is_sparse(batch.X):
            return cls(batch.X, batch.codes)
        import pyarrow as pa

        first = batch.X.columns[0]
        files = np.full(batch.n_rows, None)
        files.fill(first.file)  # one string, which they share
        # Arrow cannot take rows of string views.
        cells = {
            name: column.cast(pa.large_string()) if column.type == "string_view" else column
            for name, column in batch.cells.items()
        }
        return cls(pa.table(cells), batch.codes, files, first.first_row + np.arange(batch.n_rows))

    @classmethod
    def joined(cls, parts: Sequence[Piece]) -> Piece:
        if len(parts) == 1:
            return parts[0]
        Xs, *per_row = zip(*parts, strict=True)
        vectors = [np.concatenate(own) for own in per_row if own[0] is not None]
        if isinstance(Xs[0], list):
            return cls(list(chain.from_iterable(Xs)), *vectors)
        if is_sparse(Xs[0]):
            width = max(X.shape[1] for X in Xs)
            for X in Xs:
                X.resize(X.shape[0], width)
            return cls(scipy_sparse().vstack(Xs, "csr"), *vectors)
        import pyarrow as pa

        cells = {name: joined_cells([X[name] for X in Xs]) for name in Xs[0].column_names}
        return cls(pa.table(cells).combine_chunks(), *vectors)

    @property
    def nbytes(self) -> int:
        if isinstance(self.X, list):
            return sum(map(len, self.X)) + TEXT_BYTES * len(self.X)
        if is_sparse(self.X):
            return int(self.X.data.nbytes + self.X.indices.nbytes + self.X.indptr.nbytes)
        return int(self.X.nbytes + self.files.nbytes + self.numbers.nbytes)

    def take(self, order: Indices) -> Piece:
        vectors = [own[order] for own in self[1:] if own is not None]
        if isinstance(self.X, list):
            return Piece(list(map(self.X.__getitem__, order.tolist())), *vectors)
        if is_sparse(self.X):
            return Piece(self.X[order], *vectors)
        import pyarrow as pa

        buffer = pa.py_buffer(order.astype(np.int64))  # pyarrow.array would load pandas
        taken = self.X.take(pa.Array.from_buffers(pa.int64(), len(order), [None, buffer]))
        return Piece(taken, *vectors)

    def batch(self) -> Batch:
        if self.files is None:
            return Batch(len(self.codes), self.X, self.codes)
        from fastlogit.tables.columns import as_table

        cells = dict(zip(self.X.column_names, self.X.columns, strict=True))
        table = as_table(cells)
        for column in table.columns:
            column.origin = partial(_origin, self.numbers, self.files)  # which can be pickled
        return Batch(len(self.codes), table, self.codes, cells=cells)


def _origin(numbers: Any, files: Any, row: int) -> tuple[int, str]:
    return numbers[row], files[row]
