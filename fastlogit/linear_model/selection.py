"""Choosing a penalty from the folds' scores.

Arrays have the shape (folds, l1_ratios, Cs), with C rising. A choice is a place in the last two.
"""

import math

import numpy as np
from numpy.typing import NDArray

from fastlogit.runtime.types import Floats

Choice = tuple[int, int]
ROUNDING = 1e-12  # means that are this close are tied
# Accuracy and ranks may not tell a model from one that is shrunk to nothing. These are the sizes of
# an empty and of a whole model's log-odds, as shares of those of the near tie with the least loss.
EMPTY, WHOLE = 0.2, 0.5
NOTABLE_SHARE = 0.01  # of a score; a smaller difference would not change anyone's choice
NOTABLE_GAIN = 0.01  # nor would this, which is a large share of a loss that is already near 0
EDGE_STEP = 2.5  # the gain at the edge is over at least this factor of C, however fine the grid
# A default grid whose end is still improving gains these multiples of it, up to this many times.
FURTHER, EXTENSIONS = (10 / 3, 10), 3


def choose(scores: Floats, losses: Floats, spreads: Floats, simplest: bool) -> Choice:
    """The best mean score; with `simplest`, the smallest C within a standard error of it.

    The log losses settle ties. `spreads` are the deviations of the held-out log-odds.
    """
    means, loss, spread = scores.mean(axis=0), losses.mean(axis=0), spreads.mean(axis=0)
    best = _least(loss, np.isclose(means, means.max(), ROUNDING, 0))
    close = means >= means[best] - _standard_error(scores[:, *best])
    near = close & (means >= means[best] - NOTABLE_SHARE * abs(means[best]))
    rival = _least(loss, near)
    whole = spread >= WHOLE * spread[rival]
    if spread[near].min() < EMPTY * spread[rival] and not whole[best]:
        best = rival
    if not simplest:
        return best
    if not np.array_equal(scores, -losses):  # the log loss sees shrinking for itself
        close &= whole
    return best[0], int(close[best[0]].argmax())


def choices_apart(scores: Floats, losses: Floats, spreads: Floats, simplest: bool) -> list[Choice]:
    """For each fold, the others' choice, which has not gained from its luck. None for one fold."""
    return [
        choose(np.delete(scores, k, 0), np.delete(losses, k, 0), np.delete(spreads, k, 0), simplest)
        for k in range(len(scores) if len(scores) > 1 else 0)
    ]


def edge_warning(scores: Floats, Cs: Floats, choice: Choice, n_labels: int) -> str | None:
    """What to say if the choice is at an end of the grid, and the score is still improving."""
    which, position = choice
    C = Cs[position]
    if Cs[0] == Cs[-1] or Cs[0] < C < Cs[-1] or math.isinf(C):
        return None
    distances = np.abs(np.log(Cs / C))
    inner = np.where(distances >= min(math.log(EDGE_STEP), distances.max()), distances, np.nan)
    own, neighbour = scores[:, which, position], np.flatnonzero(inner == np.nanmin(inner))[0]
    gains = own - scores[:, which, neighbour]
    least = NOTABLE_SHARE * abs(own.mean()), NOTABLE_GAIN / n_labels, 2 * _standard_error(gains)
    if not gains.mean() > max(least):
        return None
    end, beyond = ("largest", "larger") if Cs[-1] == C else ("smallest", "smaller")
    return (
        f"The best C, {C:.4g}, is the {end} that was tried, and that edge of the grid scored "
        f"clearly better than {Cs[neighbour]:.4g}. A {beyond} C, or one between the two, may do "
        "better still."
    )


def _least(loss: Floats, allowed: NDArray[np.bool_]) -> Choice:
    """Of equals, the smallest C."""
    positions, ratios = np.nonzero(allowed.T)
    k = loss[ratios, positions].argmin()
    return int(ratios[k]), int(positions[k])


def _standard_error(values: Floats) -> float:
    if len(values) < 2 or not np.isfinite(values).all():
        return 0
    return float(values.std(ddof=1)) / math.sqrt(len(values))
