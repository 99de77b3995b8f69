"""Which rows to hold out from a model that is fitted again, encoder and all."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.base.parameters import as_seed
from fastlogit.linear_model.folds import drawn_share
from fastlogit.problem.design import as_design
from fastlogit.problem.targets import as_targets
from fastlogit.runtime.team import Team


def rows_to_hold_out(
    model: Any, parts: Iterable[Any], y: Any, share: float, **gathering: Any
) -> NDArray[np.bool_]:
    """Of the rows that a model was fitted to. Copies are rows that it encodes alike."""
    inner, first_word = model, 0
    if hasattr(model, "model_"):
        inner, blocks = model.model_, model._term_blocks(model._encoder())
        first_word = blocks[0].start if blocks else 0
    matrix = inner.gather((model._encoded(X)[1] for X in parts), **gathering)
    with Team(model.n_jobs) as team:
        design = as_design(matrix, team)
        targets = as_targets(y, design.shape[0], None, None, None, False)
        return drawn_share(share, design, targets, first_word, as_seed(model.random_state), team)
