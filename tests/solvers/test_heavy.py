"""A dual descent whose arrays are heavy lets them go for each certificate, and can still go on."""

import pytest

from fastlogit import LogisticRegression
from fastlogit.solvers.dual import descent, stopping
from tests.oracles import assert_optimal
from tests.samples import documents


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("rows", [200, 2000])  # the larger are packed
@pytest.mark.parametrize("shape", [{}, {"l1_ratio": 0.5}, {"bounds": (0, None)}], ids=str)
def test_it_reaches_the_optimum_after_a_certificate_fails(monkeypatch, classes, rows, shape):
    tried, weights = [], descent.DualDescent.weights
    monkeypatch.setattr(descent, "HEAVY_BYTES", 0)
    monkeypatch.setattr(descent.DualDescent, "weights", lambda d: tried.append(1) or weights(d))
    real = stopping.DualStopping.seems_converged.fget
    hasty = property(lambda self: not tried or real(self))
    monkeypatch.setattr(stopping.DualStopping, "seems_converged", hasty)
    X, y = documents(rows, 150, classes)
    model = LogisticRegression(solver="dual", **shape).fit(X, y)
    assert len(tried) > 1
    assert_optimal(model, X, y)
