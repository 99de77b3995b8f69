"""A classifier with a weight for each feature and score."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlogit.io.model.state import State
from fastlogit.kernels import elementwise
from fastlogit.linear_model.base import Chosen, decisions
from fastlogit.linear_model.matrix import MatrixClassifier
from fastlogit.linear_model.sparse_weights import SparseWeights
from fastlogit.problem.chunks import is_empty
from fastlogit.problem.design import Design, as_design
from fastlogit.problem.label_matrix import LabelMatrix
from fastlogit.problem.ranking import BLOCK_SCORES
from fastlogit.problem.targets import Targets
from fastlogit.problem.vectors import as_offsets, check_offset_given
from fastlogit.runtime.extras import is_sparse
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats


class _Expanded:
    """The `coef_` of a model that holds few weights. One that is set takes its place."""

    def __get__(self, model: Any, owner: type) -> Any:
        if model is None or model._few_weights is None:
            raise AttributeError("coef_")
        coef = model._few_weights.toarray().T
        coef.flags.writeable = False  # a change to this copy would be lost
        return coef


class LinearClassifier(MatrixClassifier):
    coef_: Any = _Expanded()
    _few_weights: SparseWeights | None = None  # those of a model that was made to fit a size
    _with_offset = False  # whether `fit` had one

    def __sklearn_is_fitted__(self) -> bool:
        return self._few_weights is not None or hasattr(self, "coef_")

    @property
    def _coef(self) -> Floats:
        """`coef_` as an array, which it is not after `sparsify`."""
        coef = self.coef_
        return coef.toarray() if hasattr(coef, "toarray") else coef

    def _is_compact(self) -> bool:
        return self._held_weights() is not None

    def _held_weights(self) -> SparseWeights | None:
        return None if "coef_" in vars(self) else self._few_weights

    def _toward(self) -> Iterable[tuple[NDArray[np.integer], Floats]]:
        if (few := self._held_weights()) and self._kind != "binary":
            return few.by_output()
        coef, columns = self._coef, np.arange(self.coef_.shape[1])
        return [(columns, own) for own in ([-coef[0], coef[0]] if self._kind == "binary" else coef)]

    def _uses(self, feature: int) -> bool:
        return bool(self._coef[:, feature].any())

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
        few = self._held_weights()
        weights: Any = few or np.ascontiguousarray(np.transpose(self._coef), np.float64)
        n_features, n_scores = weights.shape
        if is_empty(X):
            yield np.zeros((0, n_scores))
            return
        with Team(self.n_jobs) as team:
            # For one score, a frame's columns are not worth turning into rows.
            design = as_design(X, team, by_column=n_scores == 1 and not few)
            self._check_features(design, n_features)
            n_rows = design.shape[0]
            offsets = as_offsets(offset, n_rows, n_scores, self._kind != "multinomial")
            step = step or n_rows
            for start in range(0, n_rows, step):
                rows = design.run(start, start + step)
                scores = few.product(rows, team) if few else rows.product(weights, team)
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
        few = self._held_weights()
        weights = few.of_output(score, columns) if few else self._coef[score, columns]
        return weights * values, float(self.intercept_[score])

    def _divide(self, temperature: float) -> None:
        """Divide every score by it: in the weights, so that whatever uses them sees it."""
        if few := self._held_weights():
            self._few_weights = replace(few, values=few.values / np.float32(temperature))
        else:
            self.coef_ /= temperature
        self.intercept_ /= temperature

    def _keep_model(self, design: Design, targets: Targets, weights: Floats) -> None:
        """Store weights that have a row for each feature, and one more if there is an intercept."""
        self._keep_columns_and_classes(design, targets)
        n_features = design.shape[1]
        self._with_offset = targets.offsets is not None and bool(targets.offsets.any())
        # A feature's coefficients lie together, as predicting wants them.
        self.coef_ = np.array(weights[:n_features], order="C").T
        vars(self).pop("_few_weights", None)
        self.intercept_ = weights[n_features:].sum(axis=0)

    def _weights_state(self) -> dict[str, Any]:
        weights: dict[str, Any]
        if few := self._held_weights():
            weights, n_scores = {"weights": few.state()}, few.n_outputs
        else:
            coef = np.asarray(self._coef, np.float64)
            if coef.size and not np.isfinite([coef.min(), coef.max()]).all():
                name = type(self).__name__
                raise ValueError(f"This {name} cannot be saved: coef_ is not finite.")
            weights, n_scores = {"coef": coef}, len(coef)
        return weights | {
            "intercept": np.full(n_scores, self.intercept_, np.float64),
            "with_offset": self._with_offset,
        }

    def _restore_weights(self, state: State) -> int:
        self.intercept_ = state.array("intercept", np.float64, (self._n_scores,))
        self._with_offset = "with_offset" in state and state.flag("with_offset")
        if "weights" in state:
            self._few_weights = SparseWeights.restored(state.section("weights"), self._n_scores)
            return self._few_weights.shape[0]
        self.coef_ = state.array("coef", np.float64, (self._n_scores, None))
        return int(self.coef_.shape[1])
