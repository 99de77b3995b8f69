"""The best few of each row's scores or probabilities."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels import ranking
from fastlogit.problem.label_matrix import LabelMatrix
from fastlogit.runtime.types import Floats

Top = tuple[NDArray[np.intp], Floats]  # positions among the classes, and their probabilities
FIRST_FEW = 8  # more labels than most rows have
BLOCK_SCORES = 2**21  # 16 MB: enough work for many threads, and little beside a model


def best_places(values: Floats, k: int) -> NDArray[np.intp]:
    """Each row's k largest, or all if it has fewer: best first, and the earlier of equals."""
    places = np.empty((len(values), min(k, values.shape[1])), np.intp)
    ranking.largest(np.ascontiguousarray(values, np.float64), places)
    return places


def marks_above(top: Top, n_labels: int, threshold: Any) -> LabelMatrix:
    """Those of the top labels that are above the threshold, of which each may have its own."""
    places, proba = top
    rows, ranks = np.nonzero(proba > np.broadcast_to(threshold, n_labels)[places])
    return LabelMatrix(rows, places[rows, ranks], (len(places), n_labels))


def may_omit(proba: Floats, threshold: Any) -> bool:
    """Whether a label beyond some row's top could be above its threshold."""
    return bool((proba[:, -1] > np.min(threshold)).any())
