"""Every row operation against NumPy, over every storage, view and number of scores."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastlogit.kernels.solvers import dual
from fastlogit.problem.design import as_design
from fastlogit.problem.rows import LocalRows
from fastlogit.problem.selection import copy_features
from fastlogit.runtime.team import Team
from fastlogit.solvers.cholesky import Cholesky
from tests.kernels.rows.contract import check_rows
from tests.samples import STORAGES, exact_in_float32, table


@pytest.fixture(params=[1, 3], ids=["1 thread", "3 threads"])
def team(request, many_threads):
    with Team(request.param) as team:
        yield team


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize(("d", "width"), [(1, 1), (7, 1), (70, 1), (5, 3), (17, 9), (4, 37)])
@pytest.mark.parametrize("view", [False, True], ids=["whole", "view"])
def test_row_operations(storage, d, width, view, team):
    rng = np.random.default_rng(d)
    X = exact_in_float32(table(150, d, density=0.6)[0])
    matrix = as_design(STORAGES[storage](X), team).matrix(intercept=view)
    if view:
        chosen, shift = rng.integers(150, size=131), rng.normal(size=d) * (np.arange(d) % 2 == 0)
        matrix, X = matrix.take(chosen).shifted(shift), np.c_[X[chosen] - shift, np.ones(131)]
    n = len(X)
    targets = rng.dirichlet(np.ones(max(width, 2)), n)[:, -width:].copy()
    costs, offsets = rng.random(n), rng.normal(size=(n, width))
    check_rows(LocalRows(matrix, targets, costs, offsets, team), X)


@pytest.mark.parametrize("storage", [name for name in STORAGES if "csr" in name])
@pytest.mark.parametrize(("d", "width"), [(600, 1), (200, 3)])
def test_a_large_gram_matrix_of_long_and_short_rows_in_no_order(storage, d, width, team):
    rng = np.random.default_rng(0)
    X = exact_in_float32(
        rng.normal(size=(40, d)) * (rng.random((40, d)) < rng.random((40, 1)) ** 4)
    )
    X[0], order = 1, rng.permutation(d)
    matrix = as_design(STORAGES[storage](X)[:, order], team).matrix(intercept=True)
    targets = rng.dirichlet(np.ones(max(width, 2)), 40)[:, -width:].copy()
    rows = LocalRows(matrix, targets, rng.random(40), rng.normal(size=(40, width)), team)
    check_rows(rows, np.c_[X[:, order], np.ones(40)])


@pytest.mark.parametrize("storage", STORAGES)
def test_copying_features(storage, team):
    X = exact_in_float32(table(300, 40, density=0.3)[0])
    rows, features = np.arange(0, 300, 2), np.array([0, 3, 4, 39])
    matrix = as_design(STORAGES[storage](X), team).matrix(intercept=True).take(rows)
    copy = LocalRows(
        copy_features(matrix, features, team), np.zeros((150, 1)), np.ones(150), None, team
    )
    assert_array_equal(copy.scores(np.eye(5)), np.c_[X[rows][:, features], np.ones(150)])


@pytest.mark.parametrize("side", [1, 8, 63, 64, 65, 200])
def test_cholesky_solves_and_passes_over_dependent_columns(side):
    rng = np.random.default_rng(side)
    X = rng.normal(size=(2 * side + 3, side))
    X[:, -1] = X[:, 0]
    hessian, padded = X.T @ X, np.zeros((-(-side // 8) * 8,) * 2)
    padded[:side, :side] = np.triu(hessian)
    right_side = hessian @ rng.normal(size=(side, 1))
    solution = Cholesky(padded, np.zeros(side)).solve(right_side.copy())
    assert_allclose(hessian @ solution, right_side, atol=1e-9)
    assert side == 1 or solution[-1] == 0


@pytest.mark.parametrize("n", [1, 16, 17, 1000, 4097])
@pytest.mark.parametrize("parts", [1, 3, 8])
def test_the_shares_of_an_epoch_hold_every_row_once(n, parts):
    shares = []
    for part in range(parts):
        out = np.empty(dual.share_size(n, 8, parts), np.int64)
        due, skipped = dual.choose_rows(np.ones(n, np.float32), 0, 12345, 1, 8, 4, part, parts, out)
        assert skipped == 0
        shares.append(out[:due])
    assert_array_equal(np.sort(np.concatenate(shares)), np.arange(n))


def test_the_urgency_of_skipped_rows_is_added_up():
    urgency = np.random.default_rng(0).random(1003, np.float32)
    out = np.empty(dual.share_size(1003, 16, 1), np.int64)
    due, skipped = dual.choose_rows(urgency, 0.5, 12345, 2, 16, 4, 0, 1, out)
    left = np.delete(urgency, out[:due])
    assert left.max() < 0.5
    assert skipped == pytest.approx(left.sum(), rel=1e-5)
