"""A classifier whose X is a matrix: its scores, and its coefficients in a model file."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlogit.base.parameters import check_parameters
from fastlogit.io.model.state import State
from fastlogit.kernels import elementwise
from fastlogit.linear_model.base import Chosen, Classifier, decisions
from fastlogit.problem.chunks import MatrixGatherer, is_empty
from fastlogit.problem.design import Design, as_design
from fastlogit.problem.frames import check_names
from fastlogit.problem.label_matrix import LabelMatrix
from fastlogit.problem.targets import Targets
from fastlogit.problem.vectors import as_offsets, check_offset_given
from fastlogit.runtime.extras import is_sparse
from fastlogit.runtime.spool import Spool
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats

LABEL_LISTS = "label lists"  # in a file, the kind of a multilabel model that was given them
BLOCK_SCORES = 2**21  # 16 MB: enough work for many threads, and little beside a model


class LinearClassifier(Classifier):
    n_features_in_: int
    feature_names_in_: NDArray[np.object_]
    _with_offset = False  # whether `fit` had one

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def _check_lazy(self, X: Any, offset: Any) -> None:
        names = np.array(X.columns, str).astype(object) if hasattr(X, "columns") else None
        width = len(X.columns) if names is not None else X.shape[-1]
        zeros = None if offset is None else np.zeros((1, len(self.coef_)))
        self._scores(Design((1, width), np.zeros((1, width)), names=names), zeros)

    def _gatherer(self, spool: Spool, team: Team, widen: bool) -> MatrixGatherer:
        return MatrixGatherer(spool, team, widen)

    def _names(self, columns: NDArray[np.integer]) -> list[str]:
        names = getattr(self, "feature_names_in_", None)
        return list(map(str, (columns if names is None else names[columns]).tolist()))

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
        name = type(self).__name__
        self._check_fitted()
        if self._with_offset:
            check_offset_given(offset)
        if is_empty(X):
            yield np.zeros((0, len(self.coef_)))
            return
        with Team(self.n_jobs) as team:
            # For one score, a frame's columns are not worth turning into rows.
            design = as_design(X, team, by_column=len(self.coef_) == 1)
            check_names(getattr(self, "feature_names_in_", None), design.names, name)
            weights = np.ascontiguousarray(np.transpose(self.coef_), np.float64)
            n_rows, width = design.shape
            if width != len(weights):
                raise ValueError(
                    f"X has {width} features, but {name} is expecting {len(weights)} "
                    "features as input."
                )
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

    def _keep_model(self, design: Design, targets: Targets, weights: Floats) -> None:
        """Store weights that have a row for each feature, and one more if there is an intercept."""
        n_features = self.n_features_in_ = design.shape[1]
        self.classes_ = targets.classes.copy()
        self.kind_ = targets.kind
        self._from_counts, self._listed = targets.counted, targets.listed
        self._with_offset = targets.offsets is not None and bool(targets.offsets.any())
        # A feature's coefficients lie together, as predicting wants them.
        self.coef_ = np.array(weights[:n_features], order="C").T
        self.intercept_ = weights[n_features:].sum(axis=0)
        if design.names is None:
            vars(self).pop("feature_names_in_", None)
        else:
            self.feature_names_in_ = design.names

    def _state(self) -> dict[str, Any]:
        check_parameters(self, "threshold", "n_jobs")
        coef = np.asarray(self.coef_, np.float64)
        if coef.size and not np.isfinite([coef.min(), coef.max()]).all():
            raise ValueError(f"This {type(self).__name__} cannot be saved: coef_ is not finite.")
        return {
            "kind": LABEL_LISTS if self._listed else self._kind,
            "classes": np.asarray(self.classes_),
            "coef": coef,
            "intercept": np.full(len(coef), self.intercept_, np.float64),
            "feature_names": getattr(self, "feature_names_in_", None),
            "from_counts": self._from_counts,
            "with_offset": self._with_offset,
        }

    def _restore(self, state: State) -> None:
        check_parameters(self, "threshold", "n_jobs")
        kind = state.text("kind", ("binary", "multinomial", "ovr", "multilabel", LABEL_LISTS))
        self.kind_, self._listed = ("multilabel", True) if kind == LABEL_LISTS else (kind, False)
        self.classes_ = state.labels("classes")
        n_classes, binary = len(self.classes_), self.kind_ == "binary"
        enough = n_classes == 2 if binary else n_classes >= (1 if self.kind_ == "multilabel" else 2)
        state.require(enough, "classes", f"as many as a {self.kind_} model has")
        self.coef_ = state.array("coef", np.float64, (1 if binary else n_classes, None))
        self.intercept_ = state.array("intercept", np.float64, (len(self.coef_),))
        self.n_features_in_ = self.coef_.shape[1]
        self._from_counts = state.flag("from_counts")
        self._with_offset = "with_offset" in state and state.flag("with_offset")
        if "feature_names" in state:
            self.feature_names_in_ = state.strings("feature_names", self.n_features_in_)
