"""The best few labels, and predictions that are made from them or from blocks of rows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special

import fastlogit as fl
from fastlogit.problem.ranking import best_places

rng = np.random.default_rng(0)


def by_hand(kind, n_classes, model=fl.LogisticRegression):
    """A model whose scores are its X."""
    model, n_scores = model(), 1 if kind == "binary" else n_classes
    model.coef_, model.intercept_ = np.eye(n_scores), np.zeros(n_scores)
    model.classes_, model.kind_ = np.arange(n_classes), kind
    return model


@given(
    arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=40), elements=st.integers(-3, 3)),
    st.integers(1, 45),
)
def test_the_selection_is_a_stable_sort(values, k):
    assert_array_equal(best_places(values, k), np.argsort(-values, kind="stable")[:, :k])


@pytest.mark.parametrize("kind", ["multinomial", "ovr", "multilabel"])
def test_probabilities_that_round_to_the_same_keep_their_order(kind):
    labels, _ = by_hand(kind, 4).predict_top([[-2000, 50, -1000, 60.0]], 4)
    assert labels.tolist() == [[3, 1, 2, 0]]


def test_a_tie_goes_to_the_predicted_class():
    for model, X in [(by_hand("binary", 2), [[0.0]]), (by_hand("multinomial", 3), [[0.0, 1, 1]])]:
        assert model.predict_top(X, 1)[0][0] == model.predict(X)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, sparse.csc_array])
def test_blocks_keep_their_offsets_and_the_numbers_of_their_rows(form, monkeypatch):
    monkeypatch.setattr("fastlogit.linear_model.classifier.BLOCK_SCORES", 20)
    model, (X, offset) = by_hand("multinomial", 6), rng.standard_normal((2, 50, 6))
    X[X < 0] = 0
    labels, chances = model.predict_top(form(X), 2, offset)
    assert_array_equal(labels, np.argsort(-X - offset)[:, :2])
    assert_allclose(chances, -np.sort(-special.softmax(X + offset, axis=1))[:, :2])
    X[41, 2] = np.nan
    with pytest.raises(ValueError, match="NaN in row 41, column 2"):
        model.predict(form(X))
