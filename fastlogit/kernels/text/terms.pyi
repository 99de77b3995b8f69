import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.text.alphabet import TokenKind
from fastlogit.kernels.text.term_table import TermTable
from fastlogit.runtime.types import Indices

PADDING: int

class Sorter:
    def __init__(self, term_table: TermTable, numbers: Indices) -> None: ...
    def numbers(self) -> Indices: ...
    def sort(self, start: int, stop: int, depth: int, leave: int) -> list[tuple[int, int, int]]: ...

def measure(term_table: TermTable, numbers: Indices, lengths: Indices) -> None: ...
def copy_out(
    term_table: TermTable,
    numbers: Indices,
    offsets: Indices,
    text: NDArray[np.uint8],
    start: int,
    stop: int,
) -> None: ...
def fingerprint(
    text: NDArray[np.uint8],
    offsets: Indices,
    kind: TokenKind,
    keys: tuple[int, ...],
    out: NDArray[np.uint64],
    start: int,
    stop: int,
) -> None: ...
def decode(text: NDArray[np.uint8], offsets: Indices, chosen: Indices) -> list[str]: ...
