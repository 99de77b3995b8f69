"""What the estimators' `fit` methods share: reading the inputs and reporting the outcome."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from fastlogit.base.parameters import CHECKED_LATER, FLAG, as_seed, parameter, with_parameters
from fastlogit.exceptions import ConvergenceWarning, warn
from fastlogit.io.model.state import State
from fastlogit.linear_model.dialect import DialectParameters, stated_method
from fastlogit.linear_model.matrix import MatrixClassifier
from fastlogit.linear_model.parameters import MethodParameters, SolverParameters
from fastlogit.linear_model.sparsify import Sparsifiable
from fastlogit.problem.chunks import PER_ROW, fetched
from fastlogit.problem.design import Design, as_design
from fastlogit.problem.frames import is_dask
from fastlogit.problem.label_lists import as_column
from fastlogit.problem.penalty import PenaltyShape, as_penalty_shape
from fastlogit.problem.targets import Targets, as_targets
from fastlogit.runtime.extras import dask_client
from fastlogit.runtime.team import Team

if TYPE_CHECKING:  # predicting never loads the solvers
    from fastlogit.solvers.path import Settings
    from fastlogit.solvers.training import Fit, Training

T = TypeVar("T")


@with_parameters
class Certified(MethodParameters, MatrixClassifier):
    """A classifier whose fits come with a proof."""

    def _read(
        self, team: Team, X: Any, y: Any, sample_weight: Any, offset: Any, trials: Any
    ) -> tuple[Design, Targets]:
        """The targets come without the class weights."""
        design = as_design(X, team).without_repeats()
        one_versus_rest = getattr(self, "multi_class", None) == "ovr"
        targets = as_targets(y, design.shape[0], sample_weight, offset, trials, one_versus_rest)
        if targets.one_hot and not one_versus_rest:
            warn(
                "Each row of y has exactly one 1, and its columns are fitted as separate labels. "
                "For a softmax, whose probabilities sum to 1, pass y.argmax(axis=1). If separate "
                "models are meant, set multi_class='ovr', or give each row a list of labels."
            )
        return design, targets

    def _settings(self) -> Settings:
        from fastlogit.solvers.path import Settings

        return Settings(*stated_method(self), as_seed(self.random_state))

    def _warn_if_unproved(
        self, fits: Sequence[Fit], places: Sequence[str], targets: Targets
    ) -> None:
        """Give one warning, about the worst of the fits. `places` says which each is."""
        unproved = [k for k, fit in enumerate(fits) if not fit.gap <= self.tol]
        if not unproved:
            return
        k = max(unproved, key=lambda k: fits[k].gap)
        which = f" of class {targets.classes.tolist()[fits[k].worst]!r}" if targets.separate else ""
        others = (
            f" So did {len(unproved) - 1} more of the {len(fits)}." if len(unproved) > 1 else ""
        )
        if (limit := stated_method(self)[2]) in fits[k].iterations and limit != self.max_iter:
            others += f" max_iter={self.max_iter:g} already allowed {limit} iterations."
        warn(
            f"The fit{which}{places[k]} stopped with a gap of {fits[k].gap:.2g}, above "
            f"tol={self.tol:g}, because {fits[k].stop.value}.{fits[k].blame}{others}",
            ConvergenceWarning,
        )

    def _keep_proof(self, fit: Fit) -> None:
        self.objective_ = float(fit.objective)
        self.gap_ = float(fit.gap)
        self.converged_ = bool(fit.gap <= self.tol)
        self.n_iter_ = np.array(fit.iterations, np.int32)
        self.solver_ = fit.solver
        self.gap_history_ = fit.histories

    def _state(self) -> dict[str, Any]:
        state = super()._state()
        if hasattr(self, "gap_"):  # coefficients that were set by hand have none
            names = ("objective", "gap", "converged", "n_iter", "solver", "gap_history")
            state["fit"] = {name: getattr(self, f"{name}_", None) for name in names}
        return state

    def _restore(self, state: State) -> None:
        super()._restore(state)
        if "fit" in state:
            fit = state.section("fit")
            self.objective_ = fit.number("objective", finite=False)
            self.gap_ = fit.number("gap", finite=False)
            self.converged_ = fit.flag("converged")
            self.n_iter_ = fit.array("n_iter", np.int32, (None,))
            self.solver_ = fit.text("solver")
            if "gap_history" in fit:
                self.gap_history_ = fit.instance("gap_history", list)


@with_parameters
class CertifiedClassifier(SolverParameters, Certified, Sparsifiable, DialectParameters):
    penalty_factor: ArrayLike | None = parameter(
        None,
        CHECKED_LATER,
        "A multiplier of the penalty for each feature, or a dict of them by column name; 0 leaves "
        "a feature unpenalised.",
    )
    bounds: tuple[ArrayLike | None, ArrayLike | None] | None = parameter(
        None,
        CHECKED_LATER,
        "(lower, upper) for the coefficients. Each is None, a number, or given by feature.",
    )
    standardize: bool = parameter(
        False,
        FLAG,
        "Whether to penalise each coefficient times its column's standard deviation, so that "
        "units do not matter. X is not copied, and coefficients and bounds stay in its units.",
    )

    def _run(self, job: Callable[[Design, Targets, Team], T], X: Any, y: Any, *per_row: Any) -> T:
        """Do a job on the arguments of `fit`, wherever their rows lie."""
        named = dict(zip(PER_ROW, per_row, strict=True))
        if is_dask(X) and (client := dask_client()):
            from fastlogit.cluster.blocks import aligned
            from fastlogit.cluster.session import run_on_workers

            blocks = aligned(X, y=as_column(y), **named)
            return run_on_workers(job, client, blocks, self.multi_class == "ovr")
        with Team(self.n_jobs) as team:
            return job(*self._read(team, *fetched(team, X, y=y, **named)), team)

    def _training(self, design: Design, targets: Targets, team: Team) -> Training:
        from fastlogit.solvers.training import Training

        return Training(design, targets.weighted(self.class_weight), bool(self.fit_intercept), team)

    def _penalty_shape(self, design: Design, training: Training, l1_ratio: float) -> PenaltyShape:
        shape = as_penalty_shape(design, l1_ratio, self.penalty_factor, self.bounds)
        return shape.scaled(training.scales) if self.standardize else shape

    def _keep_fit(self, design: Design, targets: Targets, fit: Fit) -> None:
        self._keep_model(design, targets, fit.weights)
        self._keep_proof(fit)
