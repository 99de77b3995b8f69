"""A search over a grid of C, whatever the model: try it, choose, and extend it if need be."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastlogit.linear_model.folds import Fold
from fastlogit.linear_model.judge import Judge, Marks
from fastlogit.linear_model.selection import (
    EXTENSIONS,
    FURTHER,
    choices_apart,
    choose,
    edge_warning,
)
from fastlogit.runtime.types import Floats
from fastlogit.solvers.training import Fit

# A fit and its marks for each fold, l1_ratio and one of these Cs, in that order.
Trial = Callable[[Floats], list[tuple[Fit, Marks]]]


@dataclass
class GridSearch:
    C: float
    which: int  # of the l1_ratios
    Cs: Floats
    fits: Any  # (folds, l1_ratios, Cs),
    scored: Any  # of which these folds could be scored
    scores: Floats
    score: float  # to expect of new rows,
    accuracy: float  # like this
    warning: str | None

    @property
    def gaps(self) -> Floats:
        return np.vectorize(lambda fit: fit.gap, [float])(self.fits[self.scored])

    def mean_of_best(self, l1_ratios: list[float]) -> tuple[float, float, Fit]:
        """The mean C, l1_ratio and model of each fold's best fit. Nothing is proved of that."""
        best = self.scores.reshape(len(self.scores), -1).argmax(axis=1)
        which, position = np.divmod(best, len(self.Cs))
        fits = self.fits[self.scored][np.arange(len(best)), which, position]
        weights = np.mean([fit.weights for fit in fits], axis=0)
        mean = replace(fits[0], weights=weights, objective=np.nan, gap=np.nan)
        return float(self.Cs[position].mean()), float(np.take(l1_ratios, which).mean()), mean


def search_grid(
    trial: Trial, judge: Judge, folds: dict[int, Fold], grid: Floats, extend: bool, simplest: bool
) -> GridSearch:
    n_labels = judge.targets.n_scores if judge.targets.multilabel else 1
    Cs, rounds = grid, []
    while True:
        rounds.append(np.array(trial(Cs), object).reshape(len(folds), -1, len(Cs), 2))
        tried, order = np.concatenate(rounds, axis=2), np.argsort(grid, kind="stable")
        marks = np.array(tried[..., 1].tolist())
        scored, scores, losses, spreads = judge.settled(marks)
        rising, losses, spreads = (each[:, :, order] for each in (scores, losses, spreads))
        which, position = choose(rising, losses, spreads, simplest)
        C = float(grid[order[position]])
        warning = edge_warning(rising, grid[order], (which, position), n_labels)
        if not warning or grid.max() > C or len(rounds) > EXTENSIONS * extend:
            break
        grid = np.append(grid, Cs := C * np.array(FURTHER))
    choices = choices_apart(rising, losses, spreads, simplest)
    overall = judge.overall(folds, marks[:, :, order], scored, choices)
    return GridSearch(C, which, grid, tried[..., 0], scored, scores, *overall, warning)
