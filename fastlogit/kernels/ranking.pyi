import numpy as np
from numpy.typing import NDArray

from fastlogit.runtime.types import Floats

def largest(scores: Floats, out: NDArray[np.intp]) -> None: ...
