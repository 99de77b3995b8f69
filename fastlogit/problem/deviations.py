"""The columns' standard deviations, by which `standardize` multiplies the penalty."""

from functools import singledispatch
from typing import Any

import numpy as np

from fastlogit.kernels.rows.matrix import Matrix
from fastlogit.problem.design import Design
from fastlogit.problem.passes import moments
from fastlogit.problem.scan import Scan
from fastlogit.runtime.extras import scipy_sparse
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats

ROUNDING = 16 * np.finfo(float).eps  # a column that varies by this share of its size is constant
LEAST_SIZE = np.finfo(float).tiny ** 0.5  # the square of anything smaller loses its digits
ENTRIES_AT_ONCE = 2**22  # in a copy of some rows: about 50 MB


def penalty_scales(design: Design, centred: Scan, intercept: bool, team: Team) -> Floats:
    """Each feature's weighted deviation, from a scan that was made with an intercept.

    A constant column has none. Without an intercept it takes that part, unpenalised. Otherwise it
    adds nothing, and neither does an empty one, so they get a scale that holds their weights at 0.
    """
    n_rows = centred.matrix.n_rows
    means, squares = exact_moments(centred.matrix, design, centred.costs, team)[:-1].T / n_rows
    deviations = np.sqrt(np.maximum(squares - means * means, 0))
    sizes = np.sqrt(centred.raw_squares[:-1] / n_rows)
    if (underflowed := (means != 0) & (sizes < LEAST_SIZE)).any():
        raise ValueError(
            f"X has values too small to standardise in {design.column(int(underflowed.argmax()))}. "
            "Rescale that column."
        )
    of_constants = np.where(sizes > 0, sizes * intercept, 1)
    return np.where(deviations > ROUNDING * sizes, deviations, of_constants)


@singledispatch
def exact_moments(matrix: Any, design: Any, row_weights: Floats, team: Team) -> Floats:
    """`moments` of a view of the design, with a column that a row stores twice summed first."""
    if not (matrix.sparse and matrix.repeats_columns(1)):
        return moments(matrix, row_weights, team)
    values, indices, indptr = design.values, design.indices, design.indptr
    width, total = design.shape[1], np.zeros((matrix.n_columns, 2))
    rows = np.arange(matrix.n_rows) if matrix.selection is None else matrix.selection
    for chosen in np.array_split(np.arange(len(rows)), 1 + matrix.n_entries // ENTRIES_AT_ONCE):
        if len(chosen):
            own = rows[chosen]
            ends = indptr[own[0] : own[-1] + 2]
            entries = slice(ends[0], ends[-1])
            arrays: Any = values[entries].astype(float), indices[entries], ends - ends[0]
            part = scipy_sparse().csr_array(arrays, (len(ends) - 1, width))[own - own[0]]
            part.sum_duplicates()
            summed = Matrix(part.data, part.indices, part.indptr, width, matrix.intercept)
            summed = summed if matrix.shift is None else summed.shifted(matrix.shift)
            total += moments(summed, row_weights[chosen], team)
    return total
