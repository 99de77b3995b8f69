from typing import Any

from fastlogit.kernels.text.counting import NgramCounter
from fastlogit.kernels.text.weighting import Frequency
from fastlogit.runtime.types import Floats

def score(
    counter: NgramCounter,
    texts: Any,
    kind: Frequency,
    idf: Floats | None,
    norm: int,
    boundary: int,
    weights: Floats,
    scores: Floats,
) -> None: ...
