"""Which weights are worth their bytes, and how finely to round them.

A weight's worth is its square times a power of its column's sum of squares: about the loss that
dropping it would add. One number, the price of a byte in that unit, then settles everything. A
weight or a whole column stays if it is worth its bytes, and rounding stops where one more bit would
not be. So the size of the file falls as the price rises, and a search finds the price that fits.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.linear_model.sparse_weights import SparseWeights
from fastlogit.runtime.types import Floats, Indices

# Features in order, outputs, values, and the share of its column's squares that each weight meets.
Entries = tuple[NDArray[Any], NDArray[Any], NDArray[Any], Any]

# A common column's rows are mostly settled by other columns, so its curvature grows more slowly
# than its sum of squares.
POWER = 0.5
WEIGHT_BYTES = 1.0  # deflated, with its place
STEP = 1.0  # of the size at which a typical column's weight is worth a byte
WEIGHTS_PER_BYTE = 2  # no file that has to drop weights holds more
JITTER = 0.1  # of a worth, so that a price can part terms that are alike
FINEST = 1e-9  # of the largest worth: a lower price would buy only digits that do not matter
CLOSE_ENOUGH = 0.99  # of the size
SECANT_TRIALS, MOST_TRIALS = 6, 24
FIRST_SLOPE, LEAST_SLOPE = 0.5, 0.002  # of the logarithm of the size, against that of the price


class Candidates:
    """A model's worthiest weights: as many as a file of `size` bytes could hold."""

    def __init__(
        self, blocks: Iterable[Entries], squares: Floats, n_outputs: int, size: int
    ) -> None:
        scales, self._shape = squares**POWER, (len(squares), n_outputs)
        most, least = WEIGHTS_PER_BYTE * size, 0.0
        held: list[list[NDArray[Any]]] = []
        rng = np.random.default_rng(0)
        for features, outputs, values, shares in blocks:
            worths = np.square(values, dtype=np.float64) * scales[features] * shares**POWER
            worths *= 1 - JITTER * rng.random(len(worths))
            own = np.flatnonzero(worths > least)
            held.append([each[own] for each in (features, outputs, values, worths)])
            if sum(len(part[0]) for part in held) > 2 * most:
                whole = _joined(held)
                own = np.sort(np.argpartition(whole[3], -most)[-most:])
                held = [[each[own] for each in whole]]
                least = held[0][3].min()
        self._features, self._outputs, self._values, self._worths = _joined(held)

    def columns(self, price: float, costs: Floats) -> Indices:
        """Those whose weights repay their own bytes and the column's `costs`; at least one."""
        gains = np.maximum(self._worths - price * WEIGHT_BYTES, 0)
        kept = np.bincount(self._features, gains, len(costs)) > price * costs
        if not kept.any():
            kept[self._features[self._worths.argmax()] if len(gains) else costs.argmin()] = True
        return np.flatnonzero(kept)

    def weights(self, price: float, columns: Indices | None = None) -> SparseWeights:
        """Those that are worth their bytes, rounded; for all the columns, or only for some."""
        own, width = np.flatnonzero(self._worths > price * WEIGHT_BYTES), self._shape[0]
        places = np.arange(width)
        if columns is not None:
            places, width = np.full(width, -1), len(columns)
            places[columns] = np.arange(width)
            own = own[places[self._features[own]] >= 0]
        features, values = self._features[own], self._values[own]
        if len(own):
            step = STEP * math.sqrt(price / (self._worths[own] / values / values).mean())
            values = np.rint(values / step) * step
        left = values != 0
        entries = places[features[left]], self._outputs[own[left]], values[left]
        return SparseWeights.of_entries(*entries, (width, self._shape[1]))

    @property
    def highest_price(self) -> float:
        """No weight is worth it."""
        return float(self._worths.max(initial=0)) or 1.0

    def lowest_price(self, size_at: Callable[[float], int], size: int) -> float:
        """About the lowest at which the file fits `size`, as it must at the highest."""
        fits = math.log(self.highest_price)
        floor, overflows, last = fits + math.log(FINEST), -math.inf, None
        rank = min(size // 4, len(self._worths))  # a guess at how many weights will stay
        at = math.log(np.partition(self._worths, -rank)[-rank]) if rank else floor
        for trial in range(MOST_TRIALS):
            at = max(at, floor)
            share = size_at(math.exp(at)) / size
            fits, overflows = (at, overflows) if share <= 1 else (fits, at)
            if CLOSE_ENOUGH <= share <= 1 or fits <= max(floor, overflows + JITTER / 100):
                break
            # The secant method, aiming just below the size, and bisection if that goes astray.
            miss = math.log(2 * share / (1 + CLOSE_ENOUGH))
            slope = (last[1] - miss) / (at - last[0]) if last and at != last[0] else FIRST_SLOPE
            last, at = (at, miss), at + miss / max(slope, LEAST_SLOPE)
            if not overflows < at < fits or (trial >= SECANT_TRIALS and overflows > floor):
                at = (max(overflows, floor) + fits) / 2
        return math.exp(fits)


def _joined(parts: list[list[NDArray[Any]]]) -> list[NDArray[Any]]:
    return [np.concatenate(each) for each in zip(*parts, strict=True)]
