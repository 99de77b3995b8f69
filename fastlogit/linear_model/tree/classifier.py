"""LabelTreeClassifier."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlogit.base.parameters import (
    CHECKED_LATER,
    COUNT,
    Rule,
    check_parameters,
    fitted,
    is_number,
    is_whole,
    parameter,
    with_parameters,
)
from fastlogit.io.model.state import State
from fastlogit.linear_model.certified import Certified
from fastlogit.linear_model.parameters import PenaltyParameters
from fastlogit.linear_model.tree.structure import LabelTree, level_sizes, log_odds
from fastlogit.problem.chunks import fetched, is_empty
from fastlogit.problem.design import Design, as_design
from fastlogit.problem.penalty import as_penalty_shape
from fastlogit.problem.ranking import Top
from fastlogit.problem.targets import Targets
from fastlogit.runtime.progress import Progress
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats

if TYPE_CHECKING:  # predicting never loads the solvers
    from fastlogit.solvers.training import Fit

MOST_RANKED = 256  # the search keeps its best in a sorted list, which a longer one would slow


@with_parameters
class LabelTreeClassifier(PenaltyParameters, Certified):
    """A tree of logistic regressions over clusters of labels, for hundreds of labels or more.

    A row has one class, or any number of labels. Its time grows with the logarithm of their number.

    Attributes
    ----------
    classes_, n_features_in_, feature_names_in_, kind_ : ndarray, int, ndarray, str
        As in LogisticRegression.
    gap_, converged_ : float, bool
        The largest proven gap of any node's model, before small weights are dropped; and whether
        that is within `tol`.
    objective_, n_iter_ : float, ndarray
        The sum of those models' objectives, and the most iterations at each node.
    """

    C: float = 100.0
    penalty_factor: ArrayLike | None = parameter(None, CHECKED_LATER, "As in LogisticRegression.")
    max_children: int = parameter(
        32,
        Rule(lambda v: is_whole(v) and v >= 2, "an integer from 2"),
        "The most children of a node.",
    )
    beam_width: int = parameter(
        10, COUNT, "The most nodes of a level that predicting opens. It can change after the fit."
    )
    prune: float = parameter(
        0.2,
        Rule(lambda v: is_number(v) and v >= 0, "a number from 0"),
        "A weight for a sparse X is dropped if it is small beside its model's largest, and moves "
        "no training row's log-odds by more than this. The others are rounded, by less.",
    )

    _tree: LabelTree = fitted()
    _linear = False

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster the labels, and fit every node. If this raises, the model is left as it was.

        Parameters
        ----------
        X : array, sparse matrix, data frame or Dask collection
            The default C suits rows of length 1.
        y : array-like
            A class for each row, a list of labels for each, or a matrix of 0 and 1.
        sample_weight : array-like, default=None
            How many rows each stands for.
        """
        check_parameters(self)
        with Team(self.n_jobs) as team, Progress(self.verbose, "Fitting a tree") as progress:
            X, y, sample_weight = fetched(team, X, y=y, sample_weight=sample_weight)
            design, targets = self._read(team, X, y, sample_weight, None, None)
            if targets.counted:
                raise ValueError("y holds counts or probabilities, but a tree needs labels.")
            self._check_threshold(targets.n_scores, targets.kind)
            progress.steps = sum(level_sizes(len(targets.classes), self.max_children)[1:])
            tree, fits = self._grown(design, targets, float(self.C), progress, team)
        places = [f" of node {k}" for k in range(len(fits))]
        self._warn_if_unproved(fits, places, replace(targets, separate=False))
        worst = max(fits, key=lambda fit: fit.gap)
        solvers = sorted({name for fit in fits for name in fit.solver.split("+")} - {""})
        whole = replace(
            worst,
            objective=sum(fit.objective for fit in fits),
            iterations=[max(fit.iterations) for fit in fits],
            solver="+".join(solvers),
        )
        self._keep_columns_and_classes(design, targets)
        self._keep_proof(whole)
        self._tree = tree
        return self

    @property
    def coef_(self) -> Floats:  # type: ignore[override]
        raise AttributeError(
            "A tree of labels has no coef_ or intercept_. Use top_features or explain, or fit a "
            "flat model with multi_class='multinomial'."
        )

    intercept_ = coef_

    def __sklearn_is_fitted__(self) -> bool:
        return "_tree" in vars(self)

    def _grown(
        self, design: Design, targets: Targets, C: float, progress: Progress, team: Team
    ) -> tuple[LabelTree, list[Fit]]:
        from fastlogit.linear_model.tree.growing import Growth
        from fastlogit.solvers.training import Request

        targets = targets.weighted(self.class_weight)
        targets.check_classes()
        shape = as_penalty_shape(design, self.l1_ratio, self.penalty_factor, None)
        request = Request(shape, [C], self._settings(), progress)
        growth = Growth(design, targets, request, bool(self.fit_intercept), float(self.prune))
        return growth.tree(level_sizes(len(targets.classes), self.max_children), team)

    def _design(self, X: Any, offset: Any, team: Team) -> Design:
        self._check_fitted()
        check_parameters(self, "beam_width")
        if offset is not None:
            raise ValueError("A tree of labels takes no offset.")
        if is_empty(X):
            return Design((0, self.n_features_in_), np.zeros((0, self.n_features_in_)))
        self._check_features(design := as_design(X, team), self.n_features_in_)
        return design

    def _scores(self, X: Any, offset: ArrayLike | None) -> Floats:
        """The scores that would give a flat model these probabilities."""
        with Team(self.n_jobs) as team:
            design = self._design(X, offset, team)
            logs = self._tree.every(design, self.beam_width, team)
        if self.kind_ == "multilabel":
            return log_odds(logs)
        return np.diff(logs) if self.kind_ == "binary" else logs

    def _top(self, X: Any, k: int, offset: ArrayLike | None = None) -> Top:
        if k > MOST_RANKED:
            return super()._top(X, k, offset)
        with Team(self.n_jobs) as team:
            design = self._design(X, offset, team)
            best, logs = self._tree.best(design, k, self.beam_width, team)
        return best, np.exp(logs, out=logs)

    def _contributions(
        self, columns: NDArray[np.integer], values: Floats, score: int
    ) -> tuple[Floats, float]:
        """To the sum of the log-odds along a label's path."""
        tree = self._tree
        path = tree.paths(np.array([1 if self.kind_ == "binary" else score]))[0]
        return tree.weights_along(columns, path) * values, float(tree.intercepts[path].sum())

    def _divide(self, temperature: float) -> None:
        self._tree = replace(self._tree, temperature=self._tree.temperature * temperature)

    def _toward(self) -> Iterator[tuple[NDArray[np.integer], Floats]]:
        return self._tree.leaf_weights()

    def _uses(self, feature: int) -> bool:
        return len(self._tree.weights.entries(np.array([feature]))[0]) > 0

    def _is_compact(self) -> bool:
        return True

    def _weights_state(self) -> dict[str, Any]:
        return {"tree": self._tree.state()}

    def _restore_weights(self, state: State) -> int:
        exclusive = self.kind_ != "multilabel"
        self._tree = LabelTree.restored(state.section("tree"), len(self.classes_), exclusive)
        return self._tree.weights.shape[0]
