"""Newton steps from a factorised Hessian, for problems with few columns."""

from fastlogit.kernels import gram
from fastlogit.problem.rows import Rows
from fastlogit.runtime.types import Floats

MAX_SIDE = 4096  # 128 MB for each thread


def cholesky_work(rows: Rows) -> float:
    side = rows.shape[0]
    return rows.gram_work() + side**3 / 100 + 2 * side**2


class Cholesky:
    def __init__(self, rows: Rows, residuals: Floats, l2: Floats) -> None:
        self._factor = rows.gram(residuals, 0)
        diagonal = gram.add_diagonal(self._factor, l2)
        for first in range(0, len(l2), gram.PANEL_ROWS):
            gram.factor_panel(self._factor, diagonal, first)

    def solve(self, right_side: Floats) -> Floats:
        """Return the inverse Hessian times `right_side`, which is overwritten."""
        gram.solve(self._factor, right_side.reshape(-1))
        return right_side
