from typing import Any

from fastlogit.kernels.rows.matrix import Matrix
from fastlogit.runtime.types import Floats, Indices

class Search:
    def __init__(self, tree: Any, width: int, reach: float) -> None: ...
    def run(
        self,
        matrix: Matrix,
        paths: Indices | None,
        out: Floats,
        best: Indices | None,
        start: int,
        stop: int,
    ) -> None: ...
