"""LabelTreeClassifier."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlogit.base.parameters import (
    CHECKED_LATER,
    COUNT,
    NONE,
    POSITIVE,
    Rule,
    changed_parameters,
    check_parameters,
    fitted,
    is_number,
    is_whole,
    parameter,
    with_parameters,
)
from fastlogit.exceptions import warn
from fastlogit.io.model.state import State
from fastlogit.linear_model.base import Chosen
from fastlogit.linear_model.certified import Certified
from fastlogit.linear_model.parameters import GRID, PenaltyParameters, SearchParameters
from fastlogit.linear_model.tree.structure import LabelTree, level_sizes, log_odds
from fastlogit.problem.chunks import fetched, is_empty
from fastlogit.problem.design import Design, as_design
from fastlogit.problem.labels import decide
from fastlogit.problem.penalty import as_penalty_shape
from fastlogit.problem.ranking import Top
from fastlogit.problem.targets import Targets
from fastlogit.runtime.progress import Progress
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats

if TYPE_CHECKING:  # predicting never loads the solvers
    from fastlogit.linear_model.held_out import TermBlock
    from fastlogit.linear_model.judge import Marks
    from fastlogit.linear_model.search import GridSearch
    from fastlogit.solvers.training import Fit

SEARCHED = ("Cs", "scores", "gaps", "cv_score", "cv_accuracy")


@with_parameters
class LabelTreeClassifier(PenaltyParameters, SearchParameters, Certified):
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
    C_ : float
        The C that was used.
    Cs_, scores_, gaps_, cv_score_, cv_accuracy_ : float or ndarray
        With `cv`, as in LogisticRegressionCV.
    """

    C: float | None = parameter(  # type: ignore[assignment]
        None,
        NONE | POSITIVE,
        "The weight of the loss against the penalty. None is 100 for rows of length 1, and falls "
        "with the square of their length.",
    )
    cv: Any = parameter(
        None,
        CHECKED_LATER,
        "None to use `C`. Otherwise folds, as for LogisticRegressionCV, that choose C from `Cs`.",
    )
    Cs: int | ArrayLike = parameter(
        4, GRID, "The values of C to try, or how many from a tenth of `C` to three times it."
    )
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
        "no training row's log-odds by more than this, or by less if rows are long. The others "
        "are rounded.",
    )

    _tree: LabelTree = fitted()
    _linear = False

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Cluster the labels, and fit every node. If this raises, the model is left as it was.

        Parameters
        ----------
        X : array, sparse matrix, data frame or Dask collection
        y : array-like
            A class for each row, a list of labels for each, or a matrix of 0 and 1.
        sample_weight : array-like, default=None
            How many rows each stands for.
        groups : array-like, default=None
            With `cv`, rows that share a value stay in one fold.
        """
        return self._search(X, y, groups, (), sample_weight)

    def _search(
        self, X: Any, y: Any, groups: Any, blocks: Sequence[TermBlock], sample_weight: Any
    ) -> Self:
        """`fit`, for an X whose last columns may come from vectorisers."""
        from fastlogit.linear_model.tree.growing import usual_C

        check_parameters(self)
        if self.cv is None:
            for name in [
                *changed_parameters(self, "Cs", "scoring"),
                *["groups"] * (groups is not None),
            ]:
                raise ValueError(f"{name} does not apply without cv. Leave it out.")
        with Team(self.n_jobs) as team, Progress(self.verbose, "Fitting a tree") as progress:
            X, y, sample_weight, groups = fetched(
                team, X, y=y, sample_weight=sample_weight, groups=groups
            )
            design, targets = self._read(team, X, y, sample_weight, None, None)
            if targets.counted:
                raise ValueError("y holds counts or probabilities, but a tree needs labels.")
            self._check_threshold(targets.n_scores, targets.kind)
            progress.steps, found = self._n_models(targets), None
            weighted = targets.weighted(self.class_weight)
            C = float(self.C or usual_C(design, weighted, bool(self.fit_intercept), team))
            if self.cv is not None:
                found = self._searched((X, y, groups, design, targets, blocks), C, progress, team)
                C = found.C
            tree, fit = self._grown(design, targets, C, progress, team)
        fits = [*found.fits.flat, fit] if found else [fit]
        self._warn_if_unproved(fits, [" of a node"] * len(fits), replace(targets, separate=False))
        if found and found.warning:
            warn(found.warning)
        self._keep_tree(design, targets, tree)
        self._keep_proof(fit)
        self.C_ = C
        if found:
            self.Cs_, self.scores_, self.gaps_ = found.Cs, found.scores, found.gaps
            self.cv_score_, self.cv_accuracy_ = found.score, found.accuracy
        return self

    def _searched(
        self, given: tuple[Any, ...], usual: float, progress: Progress, team: Team
    ) -> GridSearch:
        from fastlogit.linear_model.folds import folds_of
        from fastlogit.linear_model.metrics import as_scoring
        from fastlogit.linear_model.search import search_grid
        from fastlogit.linear_model.tree.judge import TreeJudge

        X, y, _, design, targets, blocks = given
        folds = folds_of(self, *given, self._settings().seed, team)  # type: ignore[call-arg]
        judge = TreeJudge(self, as_scoring(self.scoring), X, y, design, targets, blocks)

        def trial(Cs: Floats) -> list[tuple[Fit, Marks]]:
            progress.steps += len(folds) * len(Cs) * self._n_models(targets)
            results, model = [], type(self)(**self.get_params())
            for train, test in folds.values():
                mark = judge.marker(train, test, team)
                for C in Cs.tolist():
                    tree, fit = self._grown(design, targets.only(train), C, progress, team)
                    results.append((fit, mark(model._keep_tree(design, targets, tree))))
            return results

        Cs: Any = self.Cs
        grid = np.array(Cs, float) if np.ndim(Cs) else usual * np.logspace(-1, 0.5, Cs)
        return search_grid(trial, judge, folds, grid, not changed_parameters(self, "Cs"), False)

    def _keep_tree(self, design: Design, targets: Targets, tree: LabelTree) -> Self:
        self._keep_columns_and_classes(design, targets)
        self._tree = tree
        for name in SEARCHED:
            vars(self).pop(f"{name}_", None)
        return self

    def _n_models(self, targets: Targets) -> int:
        return sum(level_sizes(len(targets.classes), self.max_children)[1:])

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
    ) -> tuple[LabelTree, Fit]:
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
        if is_empty(X):
            return Design((0, self.n_features_in_), np.zeros((0, self.n_features_in_)))
        if offset is not None:
            raise ValueError("A tree of labels takes no offset.")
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
        with Team(self.n_jobs) as team:
            design = self._design(X, offset, team)
            best, logs = self._tree.best(design, k, self.beam_width, team)
        return best, np.exp(logs, out=logs)

    def _chosen(self, X: Any, offset: ArrayLike | None) -> Chosen:
        self._check_threshold(len(self.classes_), self.kind_)
        if self.kind_ == "multilabel":
            with Team(self.n_jobs) as team:
                design = self._design(X, offset, team)
                return self._tree.above(design, self.threshold, self.beam_width, team)
        if self.kind_ != "binary":
            return self._top(X, 1, offset)[0][:, 0]
        places, chances = self._top(X, 2, offset)
        return decide(chances[places == 1][:, None], "binary", self.threshold)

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
        state: dict[str, Any] = {"tree": self._tree.state(), "C": self.C_}
        if hasattr(self, "Cs_"):
            state["search"] = {name: getattr(self, f"{name}_") for name in SEARCHED}
        return state

    def _restore_weights(self, state: State) -> int:
        exclusive = self.kind_ != "multilabel"
        self._tree = LabelTree.restored(state.section("tree"), len(self.classes_), exclusive)
        self.C_ = state.number("C", finite=False)
        if "search" in state:
            search = state.section("search")
            self.cv_score_, self.cv_accuracy_ = (
                search.number(name, finite=False) for name in ("cv_score", "cv_accuracy")
            )
            self.Cs_ = search.array("Cs", np.float64, (None,), finite=False)
            self.scores_, self.gaps_ = (
                search.array(name, np.float64, (None, 1, len(self.Cs_)), finite=False)
                for name in ("scores", "gaps")
            )
        return self._tree.weights.shape[0]
