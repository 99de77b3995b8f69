"""Several two-class models over one matrix, as one problem with a score for each.

Labels differ in their targets, folds in their rows' costs, and the points of a path in C, which is
the same as scaling the costs. So all three fit one form, and a row is read once for all its models.
Unlike in any other problem, a row may cost nothing: it does in the fold that holds it out.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastlogit.kernels.solvers import columns as kernels
from fastlogit.problem.penalty import Penalty
from fastlogit.problem.problem import Member, Problem, model_rows
from fastlogit.problem.rows import rows_of
from fastlogit.problem.scan import Scan
from fastlogit.problem.targets import Targets
from fastlogit.runtime.memory import empty
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats

LANES = 8  # a batch is padded to a multiple of this, so that its weights fill whole registers


def lanes_for(count: int) -> list[int]:
    """The member behind each score of a batch. The last is repeated as padding."""
    return [min(lane, count - 1) for lane in range(-(-count // LANES) * LANES)]


def in_lanes(columns: Sequence[Any]) -> Floats:
    """The members' columns as one array of the batch."""
    return side_by_side([columns[k] for k in lanes_for(len(columns))])


def as_members(
    scan: Scan, weights: Floats | None, models: Sequence[Targets], team: Team
) -> tuple[list[Member], float]:
    """Models on the rows of a scan with these weights, and the factor that their C needs.

    Their costs are divided by that factor, so that none is above the scan's.
    """

    def ratio(own: Floats | None) -> Any:
        if own is weights or own is None:
            return None
        if scan.kept is not None:
            return own[scan.kept] / (1 if weights is None else weights[scan.kept])
        return own if weights is None else own / weights

    ratios = [ratio(model.weights) for model in models]
    heaviest = max(1.0 if each is None else float(each.max()) for each in ratios)
    usual = scan.costs if heaviest == 1 else scan.costs / heaviest
    members = []
    for model, each in zip(models, ratios, strict=True):
        rows, totals = model_rows(scan, model, usual if each is None else usual * each, team)
        members.append(Member(rows.targets, rows.costs, rows.offsets, totals))
    return members, heaviest


def batch_of(base: Problem, members: Sequence[Member]) -> Problem:
    """The members on the matrix and under the penalty of `base`, whose costs none exceeds."""
    rows, padded = base.raw_rows, [members[k] for k in lanes_for(len(members))]
    targets = side_by_side([member.targets for member in padded])
    own_offsets = [member.offsets for member in padded if member.offsets is not None]
    offsets = side_by_side(own_offsets) if own_offsets else None
    costs, shares = members[0].costs, np.array([[member.share for member in padded]])
    if any(member.costs is not costs for member in members):
        shares = side_by_side([member.costs[:, None] for member in padded]) * shares
        costs = 0 * costs + 1  # ones, wherever the rows lie
    raw = rows_of(rows.matrix, targets, costs, offsets, rows.team, shares)
    return base.with_rows(
        raw,
        class_totals=np.transpose([member.share * member.class_totals for member in padded]),
        penalty=Penalty(base.penalty.shape, base.penalty.strength, rows.matrix.intercept, True),
        members=members,
    )


def side_by_side(columns: Sequence[Any]) -> Floats:
    """Arrays of one column each as one array. NumPy's way misses the cache on every number."""
    if not isinstance(columns[0], np.ndarray) or not len(columns[0]):
        return np.hstack(columns)
    kernels.side_by_side(columns, out := empty((len(columns[0]), len(columns))))
    return out
