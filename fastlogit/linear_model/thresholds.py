"""The threshold with the best F1 for each label, from probabilities of held-out rows.

A label's own best threshold follows the luck of its few rows. So its hits and false alarms are
counted together with a few rows' worth of those of the labels that are about as common.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlogit.functions import logit, sigmoid
from fastlogit.runtime.types import Floats

SUREST = 1e-7  # probabilities nearer to 0 or 1 than this are not told apart
STEPS = 256  # thresholds to try, evenly spaced in the log-odds
BLUR = 12  # steps either way over which a score is spread, as another sample would move it
BORROWED_ROWS = 10  # more favour the F1 of all decisions, and fewer the mean F1 of the labels
GROUPS_PER_DOUBLING = 2  # of a label's rows; wider groups give rare labels too high a threshold
LEAST_NEARNESS = 0.01  # of the nearest group's; those further off would only coarsen the grid
# F1 is highest if a label that cannot be told is given to every row, which would drown the other
# labels. So none may be predicted more than this many times as often as it occurs.
MOST_CALLS = 4
NEAR_TIE = 0.999  # of the best F1; the middle one of such thresholds is the safest


class Calls(NamedTuple):
    """Pairs of a held-out row and a label that might be predicted for it."""

    labels: NDArray[Any]
    chances: NDArray[Any]
    right: NDArray[Any]  # the row's weight if it has the label,
    wrong: NDArray[Any]  # and if it does not


def f1_thresholds(calls: Calls, totals: Floats, counts: NDArray[Any]) -> Floats:
    """0.5 for a label of which nothing is known.

    `totals` is the weight of the held-out rows that have each label, in units of a mean row, and
    `counts` is the number of all the rows that have it.
    """
    thresholds = np.full(len(totals), 0.5)
    rarities = np.rint(GROUPS_PER_DOUBLING * np.log2(np.maximum(counts, 1)))
    for rarity in np.unique(rarities):
        nearness = np.exp(-np.square(rarities - rarity) / 2) * (totals > 0)
        nearness[nearness < LEAST_NEARNESS * nearness.max()] = 0
        near = Calls(*(each[nearness[calls.labels] > 0] for each in calls))
        scores = logit(np.clip(near.chances, SUREST, 1 - SUREST))
        if (grid := _grid(scores[near.right > 0], scores[near.wrong > 0])) is None:
            continue
        labels, steps = np.flatnonzero(rarities == rarity), grid.searchsorted(scores)
        # The labels of other groups share one more line, which is dropped.
        lines = np.where(rarities == rarity, np.cumsum(rarities == rarity) - 1, len(labels))
        own = _above(near, 1, lines[near.labels], len(labels) + 1, steps)[:, :-1]
        shares = BORROWED_ROWS * nearness / (nearness * totals).sum()
        hits, alarms = own + _above(near, shares[near.labels], 0, 1, steps)
        actual = totals[labels, None] + BORROWED_ROWS
        merit = hits / (hits + alarms + actual)
        if len(totals) > 1 or counts[0] < BORROWED_ROWS:  # a lone label has none to drown
            merit[hits + alarms > MOST_CALLS * actual] = 0
        best = merit.max(axis=1, keepdims=True)
        ties = np.cumsum(merit >= NEAR_TIE * best, axis=1)
        middle = (2 * ties >= ties[:, -1:]).argmax(axis=1)
        thresholds[labels] = np.where(best[:, 0] > 0, sigmoid(grid[middle]), 0.5)
    return thresholds


def _grid(hits: Floats, alarms: Floats) -> Floats | None:
    """From under nearly all of the hits to over nearly all, and across any gap below them."""
    if not len(hits):
        return None
    ends = [*np.quantile(hits, [0.001, 0.99]), np.quantile(alarms, 0.99) if len(alarms) else 0]
    margin = (max(ends) - min(ends)) * 2 * BLUR / STEPS
    return np.linspace(min(ends) - margin, max(ends) + margin, STEPS) if margin else None


def _above(calls: Calls, factors: Any, lines: Any, n_lines: int, steps: NDArray[Any]) -> Floats:
    """(2, n_lines, STEPS): the hits and the false alarms at each threshold.

    `steps` is how many of the thresholds each call is above.
    """
    cells, size = lines * (STEPS + 1) + steps, n_lines * (STEPS + 1)
    sums = [np.bincount(cells, factors * each, size) for each in (calls.right, calls.wrong)]
    tails = np.cumsum(np.reshape(sums, (2, n_lines, -1))[..., ::-1], axis=-1)[..., -2::-1]
    padded = np.pad(tails, [(0, 0), (0, 0), (BLUR, BLUR)], "edge")
    blurred: Floats = np.lib.stride_tricks.sliding_window_view(padded, 2 * BLUR + 1, -1).mean(-1)
    return blurred
