"""The dual solver's state by column: the proximal weights, and each thread's copy of the model."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels import proximal
from fastlogit.problem.problem import Problem
from fastlogit.runtime.memory import zeros
from fastlogit.runtime.types import Floats

# Frequent words nearly add up to one another, so sparse columns get a kappa that grows more slowly
# than their curvature, down to this share of a proportional one.
SPARSE_POWER, SPARSE_FLOOR = 0.4, 1 / 64
# An unpenalised column is held at least as firmly as this many rows would hold it.
UNPENALISED_ROWS = 60

class Metric:
    """Chooses kappa so that the mean row has a given stiffness.

    A row's stiffness, cost * p (1 - p) * sum_j step_j * x_j**2, is how strongly its own update
    feeds back into its score. Rows converge in a few epochs while it is below about 1. Where the
    penalty alone achieves that, kappa is 0.
    """

    def __init__(self, problem: Problem) -> None:
        self.levels, self._used, self._counts, self._squares = proximal.group_columns(problem.squares)
        self._n_rows, self._l2 = problem.rows.count, problem.penalty.typical_l2
        self._sparse = problem.rows.matrix.sparse
        self._shape = self._squares**SPARSE_POWER
        self._stiffness = ST
        shares = problem.class_totals / problem.class_totals.sum()
        self._variance = V0 * float((shares * (1 - shares)).mean())

    @property
    def fits_single_precision(self) -> bool:
        return bool(self._squares[-1] < 1e20 and 1e-20 < self._l2 < 1e20)

    def set_variance(self, variance: float) -> None:
        """Take note of the mean of p (1 - p)."""
        self._variance = max(variance, 0.25 * self._variance)

    def rebalance(self, disagreement: float, travel: float) -> None:
        """Help whichever is behind: the rows, or the centre."""
        if disagreement < LO * travel:
            self._stiffness = min(1.25 * self._stiffness, 8)
        elif disagreement > HI * travel:
            self._stiffness = max(0.8 * self._stiffness, 0.1)

    def kappas(self, dtype: type) -> NDArray[Any]:
        """kappa by level, for penalised columns and then for unpenalised ones."""
        curvatures = self._variance * self._squares
        fit = partial(proximal.fit_weights, self._counts, curvatures, self._l2)
        budget = self._stiffness * self._n_rows
        kappas = curvatures * fit(budget, curvatures, np.zeros(len(curvatures)))
        if self._sparse:
            kappas *= SPARSE_FLOOR
            kappas = np.maximum(kappas, self._shape * fit(budget, self._shape, kappas))
        held = UNPENALISED_ROWS / self._n_rows * curvatures + 1e-30
        table: NDArray[Any] = np.zeros((2, self._used[-1] + 1), dtype)
        table[:, self._used] = kappas, held
        return table


class Replicas:
    def __init__(self, problem: Problem, metric: Metric, count: int, single: bool) -> None:
        self._metric, self._l2, self._team = metric, problem.penalty.l2, problem.rows.team
        self.single = single and metric.fits_single_precision
        dtype = np.float32 if self.single else np.float64
        n_columns, n_scores = shape = problem.rows.shape
        if problem.rows.matrix.sparse:
            slots = zeros((count, n_columns, n_scores + 1), dtype)
            self._weights, self._steps = slots[:, :, :-1], slots[:, :, -1]
        else:
            self._weights = zeros((count, *shape), dtype)
            self._steps = zeros((count, n_columns), dtype)
        self._centre, self._average = zeros((2, *shape), dtype)
        self._weights64 = zeros(shape)

    def start(self, centre: Floats, slopes: Floats | None) -> None:
        """Set the weights that duals with these slopes (None for zeros) imply around `centre`."""
        self._each_column(proximal.start, centre, slopes)

    def recentre(self, momentum: float) -> tuple[float, float]:
        """Return what the proximal term added to the duality gap, and twice its value."""
        shares = self._each_column(proximal.recentre, self._kappas, momentum)
        return sum(share[0] for share in shares), sum(share[1] for share in shares)

    def of(self, part: int) -> tuple[NDArray[Any], NDArray[Any]]:
        """One thread's weights and steps."""
        return self._weights[part], self._steps[part]

    def weights(self) -> Floats:
        """The average of the replicas after the last epoch."""
        self._weights64[:] = self._average
        return self._weights64

    def _each_column(self, kernel: Any, *arguments: Any) -> list[Any]:
        state = (self._weights, self._steps, self._centre, self._average)
        self._kappas = self._metric.kappas(self._centre.dtype.type)
        metric = (self._l2, self._metric.levels, self._kappas)
        task = partial(kernel, *state, *metric, *arguments)
        return self._team.cover_evenly(task, len(self._l2), 2 * self._weights.size)
