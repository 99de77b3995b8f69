"""What each method would probably cost, and how long the iterative ones may therefore go on."""

import math

from fastlogit.problem.passes import DENSE_PAIRS, pass_work
from fastlogit.problem.problem import Problem
from fastlogit.problem.rows import Rows
from fastlogit.solvers.certificate import mostly_unpenalised
from fastlogit.solvers.cholesky import FACTORING_SPEED, MAX_SIDE, cholesky_work
from fastlogit.solvers.newton.conjugate import STEP_OVERHEAD, blocks_pay
from fastlogit.solvers.newton.steps import gram_share
from fastlogit.solvers.row_space import reduction_work

# What each method usually needs, from which their costs are compared.
NEWTON_STEPS, WARM_NEWTON_STEPS = 6, 4
FINISHING_STEPS = 2
KINKED_FINISH = 6  # under L1 or bounds it takes more steps, and each factorises more than once
DUAL_EPOCHS = 16, 28  # for sparse columns, and for dense ones, which are more often correlated
DENSE_EPOCH = 2  # passes, since it cannot take a block of rows at once
L1_EPOCHS = 60  # its certificate needs twice the digits
EASY_PASSES, HARD_PASSES = 80, 600  # of conjugate gradients
KINK_FACTOR = 30  # how much L1 or bounds can slow those, on a problem that stalls the dual solver
TRIAL_SHARE = 0.5  # of a factorisation's cost, which they get even if they look dearer
MOST_PATIENCE = 4000  # epochs, however dear Newton's method looks
ROW_UPDATE = 30  # an epoch's work for each row and class, beyond a pass


class WorkEstimates:
    """The work that each method would probably take on a problem."""

    def __init__(self, problem: Problem, warm: bool) -> None:
        rows, penalty = problem.rows, problem.penalty
        self._rows = rows
        self._smooth = penalty.smooth
        self.narrow = math.prod(rows.shape) <= MAX_SIDE
        self.step = (
            cholesky_work(rows) * gram_share(problem) + rows.work if self.narrow else math.inf
        )
        steps = WARM_NEWTON_STEPS if warm else NEWTON_STEPS
        self.factorising = steps * self.step
        self._finishing = _finishing_work(problem, self.step)
        reducing, reduced_step = reduction_work(problem), _reduced_step_work(rows)
        self.in_row_space = reducing + steps * reduced_step < self.factorising
        if self.in_row_space:
            self.factorising = reducing + steps * reduced_step
            self._finishing = reducing + FINISHING_STEPS * reduced_step
        updates = rows.count * (1 if problem.members else rows.n_scores)
        self.epoch = rows.work * (1 if rows.matrix.sparse or rows.n_scores > 1 else DENSE_EPOCH)
        self.epoch += ROW_UPDATE * updates + STEP_OVERHEAD
        epochs = L1_EPOCHS if penalty.has_l1 else DUAL_EPOCHS[not rows.matrix.sparse]
        self.descending = epochs * self.epoch
        self.dual_first = self.descending < self.factorising and not mostly_unpenalised(problem)

    def dual_first_for(self, count: int) -> bool:
        """Whether the dual solver is the choice for a batch of that many models like this one.

        They share an epoch's fixed costs, which are most of a small problem's. With more rows than
        columns, it too often needs many more epochs than expected.
        """
        rows = self._rows
        if self.dual_first or rows.count > rows.shape[0]:
            return self.dual_first
        shared = pass_work(rows.matrix, count) - rows.work + self.epoch
        return self.descending * shared / self.epoch < count * self.factorising

    @property
    def iterating(self) -> float:
        # With fixed shares the dual solver stalls on easy problems too.
        easy = blocks_pay(self._rows) or self._rows.fixed_shares
        passes = EASY_PASSES if easy else HARD_PASSES
        return passes * (1 if self._smooth else KINK_FACTOR) * (self._rows.work + STEP_OVERHEAD)

    @property
    def patience(self) -> float:
        """The epochs in which Newton's method could finish what the dual solver has begun."""
        return min(min(self._finishing, self.iterating) / self.epoch, MOST_PATIENCE)

    @property
    def conjugate_patience(self) -> float:
        """The passes that conjugate gradients may take before a factorisation replaces them."""
        passes = self.factorising / (self._rows.work + STEP_OVERHEAD)
        if passes == math.inf or (self.dual_first and self.factorising > self.iterating):
            return passes
        worth_a_trial = self.dual_first and self._smooth and TRIAL_SHARE * passes > EASY_PASSES
        return TRIAL_SHARE * passes if worth_a_trial else 0


def _finishing_work(problem: Problem, step: float) -> float:
    """That of factorising from a good start."""
    rows, penalty = problem.rows, problem.penalty
    if penalty.has_l1 and penalty.shape.l1_ratio == 1:
        # Only the active weights are factorised, and a lasso has at most one for each dual.
        step -= max(rows.shape[0] ** 3 - rows.count**3, 0) * rows.n_scores**3 / FACTORING_SPEED
    return (FINISHING_STEPS if penalty.smooth else KINKED_FINISH) * step


def _reduced_step_work(rows: Rows) -> float:
    """A step on n dense columns: with one Hessian, or with one for each class and some passes."""
    n, k = float(rows.count), rows.n_scores
    block = n**3 / DENSE_PAIRS + n**3 / FACTORING_SPEED
    return k * (block + (EASY_PASSES / NEWTON_STEPS if k > 1 else 1) * n**2) + STEP_OVERHEAD
