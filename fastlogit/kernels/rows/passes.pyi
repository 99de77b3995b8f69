from fastlogit.kernels.rows.matrix import Examples, Matrix
from fastlogit.runtime.types import Floats

def scores(
    matrix: Matrix, weights: Floats, absolute: bool, out: Floats, start: int, stop: int
) -> None: ...
def moments(matrix: Matrix, row_weights: Floats, out: Floats, start: int, stop: int) -> None: ...
def count_small(examples: Examples, limits: Floats, out: Floats, start: int, stop: int) -> None: ...
def loss_and_gradient(
    examples: Examples,
    weights: Floats,
    residuals: Floats,
    given: bool,
    out: Floats,
    start: int,
    stop: int,
) -> tuple[float, float, float]: ...
def losses_and_gradients(
    examples: Examples,
    weights: Floats,
    residuals: Floats,
    given: bool,
    out: Floats,
    start: int,
    stop: int,
) -> tuple[Floats, Floats, Floats]: ...
def transposed_product(
    examples: Examples, residuals: Floats, absolute: bool, out: Floats, start: int, stop: int
) -> None: ...
def hessian_product(
    examples: Examples, residuals: Floats, direction: Floats, out: Floats, start: int, stop: int
) -> None: ...
def extrapolate(
    examples: Examples,
    residuals: Floats,
    step: Floats,
    variances: Floats | None,
    duals: Floats,
    start: int,
    stop: int,
) -> tuple[int, int]: ...
