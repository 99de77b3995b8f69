"""LogisticRegressionCV."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, product
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastlogit.base.parameters import (
    CHECKED_LATER,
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
from fastlogit.linear_model.folds import Fold, folds_of
from fastlogit.linear_model.held_out import TermBlock
from fastlogit.linear_model.judge import Judge, Marks
from fastlogit.linear_model.metrics import as_scoring
from fastlogit.linear_model.parameters import SearchParameters
from fastlogit.linear_model.selection import (
    EXTENSIONS,
    FURTHER,
    choices_apart,
    choose,
    edge_warning,
)
from fastlogit.problem.chunks import fetched
from fastlogit.problem.footprint import require_search
from fastlogit.problem.passes import pass_work
from fastlogit.runtime.progress import Progress
from fastlogit.runtime.team import Team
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
    """

    l1_ratios: Sequence[float] = parameter(
        (0.0,), list_of(SHARE, "a list of numbers from 0 to 1"), "The values of l1_ratio to try."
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
        return self._search(X, y, groups, (), sample_weight, offset, trials)

    def _search(
        self,
        X: Any,
        y: Any,
        groups: Any,
        blocks: Sequence[TermBlock],
        sample_weight: Any,
        offset: Any = None,
        trials: Any = None,
    ) -> Self:
        """`fit`, for an X whose last columns may come from vectorisers."""
        check_parameters(self)
        scoring, settings = as_scoring(self.scoring), self._settings()
        with Team(self.n_jobs) as team, Progress(self.verbose, "Cross-validating") as progress:
            per_row = {"sample_weight": sample_weight, "offset": offset, "trials": trials}
            X, y, groups, *others = fetched(team, X, y=y, groups=groups, **per_row)
            design, targets = self._read(team, X, y, *others)
            self._check_threshold(targets.n_scores, targets.kind)
            whole = self._training(design, targets, team)
            shapes = [self._penalty_shape(design, whole, ratio) for ratio in self.l1_ratios]
            grid = whole.grid(self.Cs, shapes, settings)
            folds = folds_of(self, X, y, groups, design, targets, blocks, settings.seed, team)
            judge = Judge(self, scoring, X, y, design, targets, blocks)
            n_labels = targets.n_scores if targets.multilabel else 1
            extensions = 0 if changed_parameters(self, "Cs") and not self._usual_Cs else EXTENSIONS
            progress.steps, Cs, rounds = targets.n_models, grid, []
            while True:
                progress.steps += len(folds) * len(shapes) * len(Cs) * targets.n_models
                requests = [Request(each, Cs.tolist(), settings, progress) for each in shapes]
                results = self._fit_folds(whole, judge, list(folds.values()), requests, team)
                rounds.append(np.array(results, object).reshape(len(folds), len(shapes), -1, 2))
                tried = np.concatenate(rounds, axis=2)
                fits, shape = tried[..., 0].ravel().tolist(), tried.shape[:3]
                marks = np.array(tried[..., 1].tolist())
                scored, scores, losses, spreads = judge.settled(marks)
                order = np.argsort(grid, kind="stable")
                rising, losses, spreads = (each[:, :, order] for each in (scores, losses, spreads))
                which, position = choose(rising, losses, spreads, self.selection == "1se")
                C = float(grid[order[position]])
                message = edge_warning(rising, grid[order], (which, position), n_labels)
                if not message or grid.max() > C or len(rounds) > extensions:
                    break
                grid = np.append(grid, Cs := C * np.array(FURTHER))
            refit = whole.fit(Request(shapes[which], [C], settings, progress))[0]
        places = [
            f" of fold {k} at C={C:g}, l1_ratio={each.l1_ratio:g}"
            for k, each, C in product(folds, shapes, grid)
        ]
        self._warn_if_unproved([*fits, refit], [*places, ""], targets)
        if message:
            warn(message)
        self._keep_fit(design, targets, refit)
        self.Cs_, self.l1_ratios_ = grid, np.array([each.l1_ratio for each in shapes])
        self.C_, self.l1_ratio_ = C, shapes[which].l1_ratio
        self.scores_, self.gaps_ = scores, np.reshape([fit.gap for fit in fits], shape)[scored]
        choices = choices_apart(rising, losses, spreads, self.selection == "1se")
        self.cv_score_, self.cv_accuracy_ = judge.overall(
            folds, marks[:, :, order], scored, choices
        )
        return self

    def _fit_folds(
        self, whole: Training, judge: Judge, folds: list[Fold], requests: list[Request], team: Team
    ) -> list[tuple[Fit, Marks]]:
        """For each fold, penalty and C in turn, a fit without its weights, and its marks."""
        n_tested = max(len(test) for _, test in folds)
        kept = min(n_tested, judge.design.shape[1])  # scores or weights, whichever are fewer
        require_search(kept, judge.targets.n_scores, len(requests[0].Cs))

        def marked(fits: list[Fit], mark: Any, request: Request) -> list[tuple[Fit, Marks]]:
            return [
                (replace(fit, weights=np.empty(0)), mark(fit.weights, C, request.shape.l1_ratio))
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
        names = ("C", "l1_ratio", "Cs", "l1_ratios", "scores", "gaps", "cv_score", "cv_accuracy")
        return super()._state() | {name: getattr(self, f"{name}_") for name in names}

    def _restore(self, state: State) -> None:
        super()._restore(state)
        self.C_, self.l1_ratio_ = state.number("C", finite=False), state.number("l1_ratio")
        self.Cs_ = state.array("Cs", np.float64, (None,), finite=False)
        self.l1_ratios_ = state.array("l1_ratios", np.float64, (None,))
        shape = (None, len(self.l1_ratios_), len(self.Cs_))
        self.scores_ = state.array("scores", np.float64, shape, finite=False)
        self.gaps_ = state.array("gaps", np.float64, self.scores_.shape, finite=False)
        self.cv_score_, self.cv_accuracy_ = (
            state.number(name, finite=False) if name in state else np.nan
            for name in ("cv_score", "cv_accuracy")
        )
