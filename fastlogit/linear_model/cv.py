"""LogisticRegressionCV."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from itertools import chain, product
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastlogit.base.parameters import (
    CHECKED_LATER,
    FLAG,
    NONE,
    SHARE,
    changed_parameters,
    check_parameters,
    list_of,
    one_of,
    parameter,
    with_parameters,
)
from fastlogit.exceptions import warn
from fastlogit.io.model.state import State
from fastlogit.linear_model.certified import CertifiedClassifier
from fastlogit.linear_model.dialect import RATIOS, UNSET, stated_ratio
from fastlogit.linear_model.folds import Fold, folds_of
from fastlogit.linear_model.held_out import TermBlock
from fastlogit.linear_model.judge import Judge, Marks
from fastlogit.linear_model.metrics import METRICS, as_scoring, label_marks, measured
from fastlogit.linear_model.parameters import SearchParameters
from fastlogit.linear_model.search import search_grid
from fastlogit.linear_model.search_results import MOST_UNASKED, keep_results, plain_results
from fastlogit.problem.chunks import fetched
from fastlogit.problem.footprint import require_search
from fastlogit.problem.passes import pass_work
from fastlogit.runtime.progress import Progress
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats
from fastlogit.solvers.training import Fit, Request, Training


@with_parameters
class LogisticRegressionCV(SearchParameters, CertifiedClassifier):
    """LogisticRegression with C and l1_ratio chosen by cross-validation, then refitted on all rows.

    Attributes
    ----------
    C_, l1_ratio_ : float
        The choice. The attributes of the refit, such as coef_ and gap_, are LogisticRegression's.
    Cs_, l1_ratios_ : ndarray
        The grid.
    scores_, gaps_ : ndarray of shape (folds, l1_ratios, Cs)
        Each fit's score and proven gap, in the folds that could be scored.
    cv_score_, cv_accuracy_ : float
        What to expect of new rows. Each fold is judged at the penalty that the others choose.
    coefs_paths_ : ndarray of shape (folds, l1_ratios, Cs, scores, features + 1)
        Those fits' coefficients, and then any intercept. They are kept if they take at most 8 MB,
        or with `use_legacy_attributes`, and `save` leaves them out.
    """

    _POSITIONAL = "Cs"

    scoring: str | Callable[..., float] | None = parameter(  # type: ignore[assignment]
        "auto",
        CHECKED_LATER,
        "What chooses C, and what `score` gives: 'neg_log_loss', 'accuracy' or None, 'roc_auc', "
        "the name of another scikit-learn scorer, or a function of (model, X, y). 'auto' chooses "
        "by the log loss, and `score` is the accuracy.",
    )
    l1_ratios: Sequence[float] | None = parameter(
        None,
        list_of(SHARE, "a list of numbers from 0 to 1") | NONE | one_of("warn"),
        "The values of l1_ratio to try; None for ridge, or for what `penalty` says.",
    )
    cv: Any = parameter(
        5,
        CHECKED_LATER,
        "A number of shuffled, stratified folds, a scikit-learn splitter, or (train, test) pairs.",
    )
    selection: str = parameter(
        "best",
        one_of("best", "1se"),
        "'best', or '1se' for the smallest C within one standard error of the best.",
    )
    refit: bool = parameter(
        True,
        FLAG,
        "Whether to fit again on all the rows. If not, the coefficients, C_ and l1_ratio_ are the "
        "means of each fold's best, which is no optimum: gap_ is NaN.",
    )
    use_legacy_attributes: bool | str = parameter(
        False,
        FLAG | one_of("warn"),
        "Whether C_, l1_ratio_, scores_ and coefs_paths_ have an entry for each class, as by "
        "default before scikit-learn 1.10.",
    )

    _usual_Cs = False  # whether Cs is the default of a classifier that this is a part of

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        *,
        trials: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Choose the penalty, and refit on all the rows.

        Parameters
        ----------
        X, y : rows and their labels
        sample_weight, offset, trials : array-like, default=None
            As in `LogisticRegression.fit`.
        groups : array-like, default=None
            Rows that share a value stay in one fold. Without it, copies of a row do.
        """
        return self._search(X, y, groups, (), sample_weight, offset, trials, MOST_UNASKED)

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        *,
        trials: ArrayLike | None = None,
    ) -> float:
        """The measure that `scoring` names, or the accuracy if it is left at its default.

        Parameters
        ----------
        X, y : rows and their labels, in the form that `fit` was given
        sample_weight, offset, trials : array-like, default=None
            As in `LogisticRegression.fit`.
        """
        if self.scoring in UNSET or (scoring := as_scoring(self.scoring)) == "accuracy":
            return super().score(X, y, sample_weight, offset, trials=trials)
        self._check_fitted()
        with Team(self.n_jobs) as team:
            per_row = {"sample_weight": sample_weight, "offset": offset, "trials": trials}
            X, y, sample_weight, offset, trials = fetched(team, X, y=y, **per_row)
        if not callable(scoring):
            return measured(self, scoring, self._scores(X, offset), y, sample_weight, trials)
        if offset is not None or trials is not None:
            raise ValueError(f"With an offset or trials, scoring must be one of {list(METRICS)}.")
        model = copy(self).set_params(scoring="auto")  # since the function may call `score`
        if self.kind_ == "multilabel":  # scorers take several labels only as a matrix
            y = label_marks(self, y, len(self.decision_function(X)))
            model.classes_, model._listed = np.arange(len(self.classes_)), False
        extras = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(scoring(model, X, y, **extras))

    def _ratios_are_given(self) -> bool:
        return not (self.l1_ratios is None or isinstance(self.l1_ratios, str))

    def _ratios(self) -> list[float]:
        if self.penalty in (None, "none"):
            raise ValueError("With penalty=None there is no C to choose. Use LogisticRegression.")
        given: Any = self.l1_ratios if self._ratios_are_given() else [None]
        ratios = [stated_ratio(self.penalty, ratio, "l1_ratios") for ratio in given]
        return ratios[:1] if self.penalty in RATIOS else ratios

    def _search(
        self,
        X: Any,
        y: Any,
        groups: Any,
        blocks: Sequence[TermBlock],
        sample_weight: Any,
        offset: Any = None,
        trials: Any = None,
        most_kept: int = 0,
    ) -> Self:
        """`fit`, for an X whose last columns may come from vectorisers.

        The folds' coefficients are kept if there are no more than `most_kept`.
        """
        check_parameters(self)
        scoring, settings, ratios = as_scoring(self.scoring), self._settings(), self._ratios()
        with Team(self.n_jobs) as team, Progress(self.verbose, "Cross-validating") as progress:
            per_row = {"sample_weight": sample_weight, "offset": offset, "trials": trials}
            X, y, groups, *others = fetched(team, X, y=y, groups=groups, **per_row)
            design, targets = self._read(team, X, y, *others)
            self._check_threshold(targets.n_scores, targets.kind)
            whole = self._training(design, targets, team)
            shapes = [self._penalty_shape(design, whole, ratio) for ratio in ratios]
            grid = whole.grid(self.Cs, shapes, settings)
            folds = folds_of(self, X, y, groups, design, targets, blocks, settings.seed, team)
            judge = Judge(self, scoring, X, y, design, targets, blocks)
            n_weights = design.shape[1] + bool(self.fit_intercept)
            size = len(folds) * len(shapes) * len(grid) * n_weights * targets.n_scores
            judge.keeps_weights = bool(
                size <= most_kept or self.use_legacy_attributes or not self.refit
            )
            progress.steps = targets.n_models * bool(self.refit)

            def trial(Cs: Floats) -> list[tuple[Fit, Marks]]:
                progress.steps += len(folds) * len(shapes) * len(Cs) * targets.n_models
                requests = [Request(each, Cs.tolist(), settings, progress) for each in shapes]
                return self._fit_folds(whole, judge, list(folds.values()), requests, team)

            extend = self._usual_Cs or not changed_parameters(self, "Cs")
            found = search_grid(trial, judge, folds, grid, extend, self.selection == "1se")
            if self.refit:
                C, l1_ratio = found.C, ratios[found.which]
                final = whole.fit(Request(shapes[found.which], [C], settings, progress))[0]
            else:
                C, l1_ratio, final = found.mean_of_best(ratios)
        places = [
            f" of fold {k} at C={tried:g}, l1_ratio={ratio:g}"
            for k, ratio, tried in product(folds, ratios, found.Cs)
        ]
        fits = [*found.fits.flat, final] if self.refit else list(found.fits.flat)
        self._warn_if_unproved(fits, [*places, ""], targets)
        if found.warning:
            warn(found.warning)
        self._keep_fit(design, targets, final)
        self.Cs_, self.l1_ratios_ = found.Cs, np.array([each.l1_ratio for each in shapes])
        self.gaps_, paths = found.gaps, None
        vars(self).pop("coefs_paths_", None)
        if judge.keeps_weights:
            paths = np.array([fit.weights[:n_weights].T for fit in found.fits[found.scored].flat])
            paths = paths.reshape(*found.scores.shape, -1, n_weights)
        keep_results(self, C, float(l1_ratio), found.scores, paths)
        self.cv_score_, self.cv_accuracy_ = found.score, found.accuracy
        return self

    def _fit_folds(
        self, whole: Training, judge: Judge, folds: list[Fold], requests: list[Request], team: Team
    ) -> list[tuple[Fit, Marks]]:
        """For each fold, penalty and C in turn, a fit and its marks."""
        n_tested = max(len(test) for _, test in folds)
        kept = min(n_tested, judge.design.shape[1])  # scores or weights, whichever are fewer
        require_search(kept, judge.targets.n_scores, len(requests[0].Cs))

        def marked(fits: list[Fit], mark: Any, request: Request) -> list[tuple[Fit, Marks]]:
            return [
                (
                    fit if judge.keeps_weights else replace(fit, weights=np.empty(0)),
                    mark(fit.weights, C, request.shape.l1_ratio),
                )
                for fit, C in zip(fits, request.Cs, strict=True)
            ]

        def alone(job: int, team: Team) -> list[tuple[Fit, Marks]]:
            (train, test), request = folds[job // len(requests)], requests[job % len(requests)]
            training = self._training(judge.design, judge.targets.only(train), team)
            digest, mark = judge.of_fold(train, test, team)
            return marked(training.fit(request, digest=digest), mark, request)

        if not all(whole.shares_folds(len(folds), request) for request in requests):
            work = pass_work(judge.design.matrix(bool(self.fit_intercept)), judge.targets.n_scores)
            return list(chain.from_iterable(team.each(alone, len(folds) * len(requests), work)))
        own = [judge.targets.only(train).weighted(self.class_weight) for train, _ in folds]
        digests, marks = zip(*[judge.of_fold(*fold, team) for fold in folds], strict=True)
        fits = [whole.fit_folds(own, digests, request) for request in requests]
        return [
            result
            for k, r in product(range(len(folds)), range(len(requests)))
            for result in marked(fits[r][k], marks[k], requests[r])
        ]

    def _state(self) -> dict[str, Any]:
        results = dict(zip(("C", "l1_ratio", "scores"), plain_results(self), strict=True))
        for name in ("Cs", "l1_ratios", "gaps", "cv_score", "cv_accuracy"):
            results[name] = getattr(self, f"{name}_")
        return super()._state() | results | {"score_follows_scoring": True}

    def _restore(self, state: State) -> None:
        super()._restore(state)
        check_parameters(self, "use_legacy_attributes")
        if "score_follows_scoring" not in state and self.scoring == "neg_log_loss":
            self.scoring = "auto"  # the default when the file was written
        self.Cs_ = state.array("Cs", np.float64, (None,), finite=False)
        self.l1_ratios_ = state.array("l1_ratios", np.float64, (None,))
        shape = (None, len(self.l1_ratios_), len(self.Cs_))
        scores = state.array("scores", np.float64, shape, finite=False)
        self.gaps_ = state.array("gaps", np.float64, scores.shape, finite=False)
        state.require(scores.size, "scores", "of one fit or more")
        paths = vars(self).get("coefs_paths_")  # which only a pickle has
        paths = paths if isinstance(paths, np.ndarray) else None
        keep_results(self, state.number("C", finite=False), state.number("l1_ratio"), scores, paths)
        self.cv_score_, self.cv_accuracy_ = (
            state.number(name, finite=False) if name in state else np.nan
            for name in ("cv_score", "cv_accuracy")
        )
