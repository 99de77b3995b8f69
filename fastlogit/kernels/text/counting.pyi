from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.text.alphabet import Alphabet
from fastlogit.kernels.text.term_index import TermIndex
from fastlogit.kernels.text.term_table import TermTable
from fastlogit.kernels.text.tokenizer import Tokenizer
from fastlogit.runtime.types import Indices

def running_lengths(texts: list[Any], overhead: int) -> Indices | None: ...

class Ngrams(Tokenizer):
    def __init__(
        self,
        alphabet: Alphabet,
        seed: tuple[int, ...],
        ngram_range: tuple[int, ...],
        columns: range,
        stop_words: TermIndex | None,
        stop_size: int,
        in_quotes: bool,
    ) -> None: ...

class NgramCounter:
    def __init__(
        self,
        kinds: list[Ngrams],
        term_table: TermTable | None,
        term_index: TermIndex | None,
        documents: NDArray[np.uint32] | None,
    ) -> None: ...
    def count(self, texts: Any) -> int: ...
    def store(
        self, ends: Indices, columns: NDArray[np.int32], counts: NDArray[Any], before: int
    ) -> None: ...
    def spell(self) -> list[str]: ...
