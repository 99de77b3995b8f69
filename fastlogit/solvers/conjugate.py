"""Newton steps by preconditioned conjugate gradients, for problems with many columns."""

import numpy as np

from fastlogit.kernels import columns
from fastlogit.problem.rows import Rows
from fastlogit.runtime.types import Floats


class CentredDiagonal:
    """The Hessian's diagonal once each column's weighted mean is moved into the intercept."""

    def __init__(self, rows: Rows, residuals: Floats, l2: Floats) -> None:
        sums, squares = rows.moments(rows.variances(residuals)).T
        self._means = np.zeros((len(l2), 1))
        if rows.matrix.intercept and sums[-1] > 0:
            self._means[:-1, 0] = sums[:-1] / sums[-1]
        diagonal = np.maximum(squares - self._means[:, 0] * sums, 1e-9 * squares) + l2
        self._inverse = np.divide(1, diagonal, np.zeros(len(l2)), where=diagonal > 1e-300)[:, None]

    def solve(self, right_side: Floats) -> Floats:
        right_side -= self._means * right_side[-1]
        right_side *= self._inverse
        right_side[-1] -= np.einsum("j,jk->k", self._means[:, 0], right_side)
        return right_side


def conjugate_gradients(
    rows: Rows, residuals: Floats, l2: Floats, gradient: Floats, accuracy: float
) -> Floats:
    """Solve Hessian @ step = -gradient until the remainder is `accuracy` times what it was."""
    preconditioner = CentredDiagonal(rows, residuals, l2)
    step, remainder = np.zeros_like(gradient), -gradient
    direction = preconditioner.solve(remainder.copy())
    size = columns.inner(remainder, direction)
    enough = accuracy**2 * size
    for _ in range(min(2 * gradient.size + 10, 2000)):
        if not size > enough:
            break
        product = rows.hessian_product(residuals, direction)
        columns.ridge(direction, l2, product)
        curvature = columns.inner(direction, product)
        if not curvature > 0:
            break
        step += size / curvature * direction
        remainder -= size / curvature * product
        preconditioned = preconditioner.solve(remainder.copy())
        previous, size = size, columns.inner(remainder, preconditioned)
        direction *= size / previous
        direction += preconditioned
    return step
