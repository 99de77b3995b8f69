"""A flat model's side of shrinking: its weights out, and fewer of them back in."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastlogit.base.estimator import twin
from fastlogit.linear_model.small.pruning import Entries
from fastlogit.linear_model.sparse_weights import SparseWeights
from fastlogit.linear_model.tuning import unfitted
from fastlogit.problem.design import Design
from fastlogit.runtime.team import Team

WEIGHTS_AT_ONCE = 1 << 20  # bounds the work arrays


class FlatShrinker:
    """For a fitted LogisticRegression or LogisticRegressionCV."""

    def __init__(self, model: Any) -> None:
        self.model, self.n_outputs = model, len(model.coef_)
        self.n_weights = self.n_numbers = int(model.coef_.size)  # that it has, and that it holds

    def entries(self) -> Iterator[Entries]:
        weights, rows = self.model.coef_.T, WEIGHTS_AT_ONCE // self.n_outputs + 1
        for first in range(0, len(weights), rows):
            block = weights[first : first + rows]
            if self.model.kind_ == "multinomial":
                # A common shift changes no probability, and this one leaves most weights near 0.
                middle = self.n_outputs // 2
                block = block - np.partition(block, middle, axis=1)[:, middle, None]
            features, outputs = block.nonzero()
            yield first + features, outputs.astype(np.int32), block[features, outputs], 1

    def holding(self, weights: SparseWeights) -> Any:
        """The model with these weights, which may be for only some of its columns."""
        small = twin(self.model, n_features_in_=weights.shape[0])
        small._few_weights = weights
        del small.coef_, small.gap_history_
        return small

    def certify(self, small: Any, rows: Design, y: Any, sample_weight: Any) -> None:
        """Give `small` its own objective, and its gap from the bound that this model proved."""
        model, plain = self.model, unfitted(self.model)
        with Team(model.n_jobs) as team:
            design, targets = model._read(team, rows, y, sample_weight, None, None)
            training = model._training(design, targets, team)
            shape = model._penalty_shape(design, training, plain.l1_ratio)
            weights = np.vstack([small.coef_.T, small.intercept_])
            small.objective_ = training.objective(shape, plain.C, weights)
        bound = model.objective_ * (1 - model.gap_)
        small.gap_ = max(1 - bound / small.objective_, model.gap_) if small.objective_ else 1.0
