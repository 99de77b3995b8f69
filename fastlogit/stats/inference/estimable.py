"""What the data cannot tell, once columns that others imply are left out.

Any of the tied columns could have gone. A prediction is the same whichever did only if its row
keeps the relations that all the fitted rows have.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fastlogit.problem.design import Design
from fastlogit.runtime.types import Floats
from fastlogit.stats.inference.collinearity import Relation
from fastlogit.stats.inference.variables import Block

UNCANCELLED = 1e-4  # the share of a relation's parts that the error of its weights may leave
ROUNDING = 1e-12
STRAY = 1e-3  # standard deviations, well beyond the rounding that passes for collinearity


def breaks(
    relations: Sequence[Relation], columns: Sequence[int], changes: Floats
) -> NDArray[np.bool_]:
    """Whether each of some `changes`, which are (columns, rows), breaks a relation."""
    broken = np.zeros(changes.shape[1], bool)
    place = {j: k for k, j in enumerate(columns)} if relations else {}
    for relation in relations:
        if moved := [k for k, j in enumerate(relation.columns) if j in place]:
            own = changes[[place[relation.columns[k]] for k in moved]]
            broken |= _is_left_over(relation.weights[moved], own, ROUNDING)
    return broken


def check_new_rows(relations: Sequence[Relation], design: Design) -> None:
    if not relations:
        return
    block = Block(design, 0, design.shape[0])
    for relation in relations:
        distances = block.columns(relation.columns) - relation.means[:, None]
        if (broken := _is_left_over(relation.weights, distances, STRAY)).any():
            raise ValueError(
                f"The probability of row {broken.argmax()} cannot be estimated. In the fitted rows "
                f"{relation.sentence}, but in that row this is not so."
            )


def _is_left_over(weights: Floats, changes: Floats, floor: float) -> NDArray[np.bool_]:
    return np.abs(weights @ changes) > UNCANCELLED * (np.abs(weights) @ np.abs(changes)) + floor
