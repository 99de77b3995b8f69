"""A classifier whose X is a matrix: its columns and its classes, whatever form its weights take."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.base.parameters import check_parameters
from fastlogit.io.model.state import State
from fastlogit.linear_model.base import Classifier
from fastlogit.problem.chunks import MatrixGatherer
from fastlogit.problem.design import Design
from fastlogit.problem.frames import check_names
from fastlogit.problem.targets import Targets
from fastlogit.runtime.spool import Spool
from fastlogit.runtime.team import Team

LABEL_LISTS = "label lists"  # in a file, the kind of a multilabel model that was given them


class MatrixClassifier(Classifier):
    n_features_in_: int
    feature_names_in_: NDArray[np.object_]

    _linear = True  # whether its raw scores are sums of weights times features

    def uses_feature(self, feature: int) -> bool:
        """Whether a column of X has any weight.

        Parameters
        ----------
        feature : int
            The column's position.
        """
        return self._uses(feature)

    @property
    def _n_scores(self) -> int:
        return 1 if self._kind == "binary" else len(self.classes_)

    def _check_lazy(self, X: Any, offset: Any) -> None:
        names = np.array(X.columns, str).astype(object) if hasattr(X, "columns") else None
        width = len(X.columns) if names is not None else X.shape[-1]
        zeros = None if offset is None else np.zeros((1, self._n_scores))
        self._scores(Design((1, width), np.zeros((1, width)), names=names), zeros)

    def _check_features(self, design: Design, width: int) -> None:
        name = type(self).__name__
        check_names(getattr(self, "feature_names_in_", None), design.names, name)
        if design.shape[1] != width:
            raise ValueError(
                f"X has {design.shape[1]} features, but {name} is expecting {width} "
                "features as input."
            )

    def _gatherer(self, spool: Spool, team: Team, widen: bool) -> MatrixGatherer:
        return MatrixGatherer(spool, team, widen)

    def _names(self, columns: NDArray[np.integer]) -> list[str]:
        names = getattr(self, "feature_names_in_", None)
        return list(map(str, (columns if names is None else names[columns]).tolist()))

    def _keep_columns_and_classes(self, design: Design, targets: Targets) -> None:
        self.n_features_in_ = design.shape[1]
        self.classes_ = targets.classes.copy()
        self.kind_ = targets.kind
        self._from_counts, self._listed = targets.counted, targets.listed
        if design.names is None:
            vars(self).pop("feature_names_in_", None)
        else:
            self.feature_names_in_ = design.names

    def _exported(self) -> Any:
        from fastlogit.linear_model.export import exported_model

        return exported_model(self)

    def _state(self) -> dict[str, Any]:
        check_parameters(self, "threshold", "n_jobs")
        return {
            "kind": LABEL_LISTS if self._listed else self._kind,
            "classes": np.asarray(self.classes_),
            **self._weights_state(),
            "feature_names": getattr(self, "feature_names_in_", None),
            "from_counts": self._from_counts,
        }

    def _restore(self, state: State) -> None:
        check_parameters(self, "threshold", "n_jobs")
        kind = state.text("kind", ("binary", "multinomial", "ovr", "multilabel", LABEL_LISTS))
        self.kind_, self._listed = ("multilabel", True) if kind == LABEL_LISTS else (kind, False)
        self.classes_ = state.labels("classes")
        n_classes, binary = len(self.classes_), self.kind_ == "binary"
        enough = n_classes == 2 if binary else n_classes >= (1 if self.kind_ == "multilabel" else 2)
        state.require(enough, "classes", f"as many as a {self.kind_} model has")
        self.n_features_in_ = self._restore_weights(state)
        self._from_counts = state.flag("from_counts")
        if "feature_names" in state:
            self.feature_names_in_ = state.strings("feature_names", self.n_features_in_)

    def _uses(self, feature: int) -> bool:
        raise NotImplementedError

    def _weights_state(self) -> dict[str, Any]:
        raise NotImplementedError

    def _restore_weights(self, state: State) -> int:
        """Adopt what `_weights_state` gave, and return the number of features."""
        raise NotImplementedError
