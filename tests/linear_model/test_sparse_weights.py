import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from fastlogit.io.model.state import State
from fastlogit.linear_model.sparse_weights import SparseWeights
from fastlogit.problem.design import as_design
from fastlogit.runtime.team import Team


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_the_product_is_that_of_the_whole_matrix(storage):
    rng = np.random.default_rng(0)
    X, whole = (rng.integers(-2, 3, s) * (rng.random(s) < 0.3) for s in [(90, 40), (40, 7)])
    outputs, features = whole.T.nonzero()
    weights = SparseWeights.of_entries(features, outputs, whole[features, outputs], whole.shape)
    weights = SparseWeights.restored(State(weights.state(), "weights"), 7)
    with Team(1) as team:
        assert_allclose(weights.product(as_design(storage(X), team), team), X @ whole)
