import numpy as np
from numpy.typing import NDArray

from fastlogit.runtime.types import Indices

END: int

def encode(
    text: NDArray[np.uint8], offsets: Indices, shared: NDArray[np.uint8], tails: NDArray[np.uint8]
) -> int: ...
def decode(
    shared: NDArray[np.uint8], tails: NDArray[np.uint8], text: NDArray[np.uint8]
) -> None: ...
