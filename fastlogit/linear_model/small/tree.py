"""A label tree's side of shrinking; flat.py says what each method is for."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fastlogit.base.estimator import twin
from fastlogit.linear_model.small.pruning import Entries
from fastlogit.linear_model.sparse_weights import SparseWeights
from fastlogit.problem.design import Design


class TreeShrinker:
    def __init__(self, model: Any) -> None:
        self.model, self._weights = model, model._tree.weights
        self.n_outputs: int = self._weights.n_outputs
        self.n_weights = len(self._weights.values)
        self.n_numbers = self.n_weights + self._weights.shape[0]

    def entries(self) -> Iterator[Entries]:
        """A node meets only some of a feature's rows: the more nodes use it, the fewer."""
        weights, features = self._weights, self._weights.features()
        yield features, weights.outputs, weights.values, 1 / np.diff(weights.starts)[features]

    def holding(self, weights: SparseWeights) -> Any:
        tree = replace(self.model._tree, weights=weights)
        return twin(self.model, _tree=tree, n_features_in_=weights.shape[0])

    def certify(self, small: Any, rows: Design, y: Any, sample_weight: Any) -> None:
        """A tree's gap is that of its nodes' fits, whatever is dropped after them."""
