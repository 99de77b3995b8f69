from typing import Any

from numpy.typing import NDArray

from fastlogit.runtime.spool import Spool
from fastlogit.runtime.types import Floats, Indices

class Matrix:
    spool: Spool | None
    n_rows: int
    n_columns: int
    n_entries: int
    longest_row: int
    shift: Floats | None
    sparse: bool
    intercept: bool
    packings: dict[bool, Any]
    folded_squares: Any
    locality: int
    def __init__(
        self,
        values: NDArray[Any],
        indices: NDArray[Any] | None,
        indptr: NDArray[Any] | None,
        n_features: int,
        intercept: bool,
        spool: Spool | None = None,
    ) -> None: ...
    def take(self, rows: Indices) -> Matrix: ...
    def stacked(self, blocks: list[NDArray[Any]]) -> Matrix: ...
    def shifted(self, shift: Floats) -> Matrix: ...
    def split(self, parts: int) -> list[int]: ...
    def entries_before(self, stop: int) -> int: ...
    def repeats_columns(self, every: int) -> bool: ...

class Examples:
    matrix: Matrix
    n_scores: int
    def __init__(
        self,
        matrix: Matrix,
        targets: Floats,
        costs: Floats,
        offsets: Floats | None,
        shares: Floats | None = None,
    ) -> None: ...
