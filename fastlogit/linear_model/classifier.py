"""A classifier with a weight for each feature and score."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlogit.io.model.state import State
from fastlogit.kernels import elementwise
from fastlogit.linear_model.base import Chosen, decisions
from fastlogit.linear_model.matrix import MatrixClassifier
from fastlogit.problem.chunks import is_empty
from fastlogit.problem.design import Design, as_design
from fastlogit.problem.label_matrix import LabelMatrix
from fastlogit.problem.targets import Targets
from fastlogit.problem.vectors import as_offsets, check_offset_given
from fastlogit.runtime.extras import is_sparse
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats

BLOCK_SCORES = 2**21  # 16 MB: enough work for many threads, and little beside a model


class LinearClassifier(MatrixClassifier):
    _with_offset = False  # whether `fit` had one

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def _toward(self) -> Iterable[tuple[NDArray[np.integer], Floats]]:
        coef, columns = self.coef_, np.arange(self.coef_.shape[1])
        return [(columns, own) for own in ([-coef[0], coef[0]] if self._kind == "binary" else coef)]

    def _uses(self, feature: int) -> bool:
        return bool(self.coef_[:, feature].any())

    def _chosen(self, X: Any, offset: ArrayLike | None) -> Chosen:
        """From the raw scores, since a decision needs no probabilities."""
        kind = self._kind
        parts: list[Any] = []
        for scores in self._score_blocks(X, offset):
            self._check_threshold(scores.shape[1], kind)
            chosen = decisions(scores, kind, self.threshold)
            several = kind == "multilabel"
            parts.append(LabelMatrix.of_marks(chosen) if several else chosen)
        if len(parts) == 1:
            return parts[0]
        return LabelMatrix.stacked(parts) if kind == "multilabel" else np.concatenate(parts)

    def _score_blocks(self, X: Any, offset: ArrayLike | None) -> Iterator[Floats]:
        n_classes = len(getattr(self, "classes_", ()))
        few = n_classes <= 2 or (is_sparse(X) and X.shape[0] * n_classes <= BLOCK_SCORES)
        if few:
            return iter([self._scores(X, offset)])
        return self._products(X, offset, max(BLOCK_SCORES // n_classes, 1))

    def _scores(self, X: Any, offset: ArrayLike | None) -> Floats:
        (scores,) = self._products(X, offset, None)
        return scores

    def _products(self, X: Any, offset: ArrayLike | None, step: int | None) -> Iterator[Floats]:
        """The scores of `step` rows at a time, or of them all."""
        self._check_fitted()
        if self._with_offset:
            check_offset_given(offset)
        if is_empty(X):
            yield np.zeros((0, len(self.coef_)))
            return
        with Team(self.n_jobs) as team:
            # For one score, a frame's columns are not worth turning into rows.
            design = as_design(X, team, by_column=len(self.coef_) == 1)
            weights = np.ascontiguousarray(np.transpose(self.coef_), np.float64)
            self._check_features(design, len(weights))
            n_rows = design.shape[0]
            offsets = as_offsets(offset, n_rows, weights.shape[1], self._kind != "multinomial")
            step = step or n_rows
            for start in range(0, n_rows, step):
                scores = design.run(start, start + step).product(weights, team)
                if not elementwise.all_finite(scores):
                    design.explain_non_finite()
                scores += self.intercept_
                if offsets is not None:
                    scores += offsets[start : start + step]
                yield scores

    def _contributions(
        self, columns: NDArray[np.integer], values: Floats, score: int
    ) -> tuple[Floats, float]:
        """What each of one row's entries adds to one of its scores, and what the intercept does."""
        return self.coef_[score, columns] * values, float(self.intercept_[score])

    def _divide(self, temperature: float) -> None:
        """Divide every score by it: in the weights, so that whatever uses them sees it."""
        self.coef_ /= temperature
        self.intercept_ /= temperature

    def _keep_model(self, design: Design, targets: Targets, weights: Floats) -> None:
        """Store weights that have a row for each feature, and one more if there is an intercept."""
        self._keep_columns_and_classes(design, targets)
        n_features = design.shape[1]
        self._with_offset = targets.offsets is not None and bool(targets.offsets.any())
        # A feature's coefficients lie together, as predicting wants them.
        self.coef_ = np.array(weights[:n_features], order="C").T
        self.intercept_ = weights[n_features:].sum(axis=0)

    def _weights_state(self) -> dict[str, Any]:
        coef = np.asarray(self.coef_, np.float64)
        if coef.size and not np.isfinite([coef.min(), coef.max()]).all():
            raise ValueError(f"This {type(self).__name__} cannot be saved: coef_ is not finite.")
        return {
            "coef": coef,
            "intercept": np.full(len(coef), self.intercept_, np.float64),
            "with_offset": self._with_offset,
        }

    def _restore_weights(self, state: State) -> int:
        self.coef_ = state.array("coef", np.float64, (self._n_scores, None))
        self.intercept_ = state.array("intercept", np.float64, (self._n_scores,))
        self._with_offset = "with_offset" in state and state.flag("with_offset")
        return self.coef_.shape[1]
