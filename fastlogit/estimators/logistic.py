"""LogisticRegression."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastlogit.estimators.linear import LinearClassifier
from fastlogit.estimators.parameters import as_seed, check_parameters
from fastlogit.exceptions import ConvergenceWarning, warn
from fastlogit.problem.design import as_design
from fastlogit.problem.problem import make_problem
from fastlogit.problem.targets import ClassWeight, as_targets
from fastlogit.runtime.progress import Progress
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats
from fastlogit.solvers.choice import solve
from fastlogit.solvers.solution import Budget


class LogisticRegression(LinearClassifier):
    def __init__(
        self,
        *,
        C: float = 1.0,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        class_weight: ClassWeight = None,
        threshold: float = 0.5,
        solver: str = "auto",
        tol: float = 1e-6,
        max_iter: int = 1000,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool | int | None = None,
    ) -> None:
        self.C = C
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.threshold = threshold
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to the rows of X. If this raises, the model is left as it was."""
        check_parameters(self)
        with Team(self.n_jobs) as team, Progress(self.verbose, "Fitting") as progress:
            design = as_design(X, team)
            targets = as_targets(y, design.shape[0], sample_weight, self.class_weight)
            problem = make_problem(design, targets, float(self.C), bool(self.fit_intercept), team)
            budget = Budget(self.tol, self.max_iter, progress)
            start = self._warm_weights(problem.rows.shape, design.shape[1])
            solution = solve(problem, self.solver, start, budget, as_seed(self.random_state))
        converged = bool(solution.gap <= self.tol)
        if not converged:
            warn(
                f"The fit stopped with a gap of {solution.gap:.2g}, above tol={self.tol:g}, "
                f"because {solution.stop.value}.",
                ConvergenceWarning,
            )
        self._keep_model(design, targets.classes, solution.weights)
        self.objective_ = solution.objective * problem.scale
        self.gap_ = solution.gap
        self.converged_ = converged
        self.n_iter_ = np.array([budget.used], np.int32)
        self.solver_ = solution.solver
        return self

    def _warm_weights(self, shape: tuple[int, int], n_features: int) -> Floats | None:
        """The last fit's weights, if they are wanted and suit this problem."""
        if not (self.warm_start and hasattr(self, "coef_") and self.coef_.shape == (shape[1], n_features)):
            return None
        return np.ascontiguousarray(np.vstack([self.coef_.T, self.intercept_])[: shape[0]], np.float64)
