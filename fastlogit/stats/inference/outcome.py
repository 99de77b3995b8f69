"""Which class of the outcome is the reference, and what the classes are called."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastlogit.problem.frames import frame_columns
from fastlogit.problem.labels import declared_order
from fastlogit.problem.targets import Targets, as_targets


def as_outcome(
    y: Any, n_rows: int, sample_weight: Any, offset: Any, trials: Any, reference: Any
) -> tuple[Targets, list[int]]:
    """The classes are in the order that y declares, or else sorted, after any `reference`.
    The list has each one's column in a matrix of offsets."""
    targets = as_targets(y, n_rows, sample_weight, offset, trials, one_versus_rest=False)
    if targets.multilabel:
        raise ValueError("y is a matrix of 0 and 1, but infer needs one label for each row.")
    if trials is not None:
        _check_successes(targets)
    names, columns = frame_columns(y) or (None, [y])
    if names is not None and len(names) > 1:
        targets = replace(targets, classes=names)
    classes = targets.classes.tolist()
    if not (learnable := targets.learnable()).all():
        raise ValueError(
            f"No row with a weight above zero has class {classes[learnable.argmin()]!r}, so "
            "nothing can be estimated for it. Leave that class out of y."
        )
    wanted = classes if targets.counted else declared_order(columns[0], classes)
    if reference is not None:
        if reference not in classes:
            raise ValueError(f"reference is {reference!r}, but the classes are {classes}.")
        wanted = sorted(wanted, key=lambda label: label != reference)
    order = list(map(classes.index, wanted))
    return targets if wanted == classes else _reordered(targets, order), order


def _check_successes(targets: Targets) -> None:
    """Shares would pass for counts, of less than one success in each row."""
    assert targets.weights is not None
    successes = targets.values[:, 1] * targets.weights
    whole = np.allclose(successes, successes.round())
    if not whole and successes.max() <= 1 + 1e-9 < targets.weights.max():
        raise ValueError(
            "With `trials`, the outcome is each row's number of successes, but it holds shares. "
            "Multiply them by the trials."
        )


def _reordered(targets: Targets, order: list[int]) -> Targets:
    values, offsets = targets.values, targets.offsets
    if offsets is not None and len(order) > 2:
        offsets = np.ascontiguousarray(offsets[:, order])
    values = values[:, order] if targets.counted else np.argsort(order)[values]
    return replace(targets, classes=targets.classes[order], values=values, offsets=offsets)
