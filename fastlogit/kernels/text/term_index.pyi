import numpy as np
from numpy.typing import NDArray

class TermIndex:
    def __init__(self, fingerprints: NDArray[np.uint64]) -> None: ...
