"""Labels, weights, offsets and the penalty's arguments."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from fastlogit import LogisticRegression
from fastlogit.problem.targets import as_targets
from tests.samples import table

X, Y = table(60, 3)
X3, Y3 = table(60, 3, classes=3)


def with_value(array, value, dtype=np.float64):
    array = np.array(array, dtype)
    array[7] = value
    return array


@pytest.mark.parametrize(
    "labels",
    [(-1, 1), (False, True), ("ham", "spam"), (2.0, 7.0), (b"a", b"b"), (2**62, 2**62 + 1)],
    ids=str,
)
@pytest.mark.parametrize("container", [np.array, list, pd.Series, pl.Series])
@pytest.mark.parametrize("first", [0, 1])
def test_any_labels(labels, container, first):
    codes = Y ^ first
    model = LogisticRegression().fit(X, container([labels[code] for code in codes]))
    plain = LogisticRegression().fit(X, codes)
    assert model.classes_.tolist() == list(labels)
    assert_array_equal(model.coef_, plain.coef_)
    assert model.predict(X).tolist() == [labels[code] for code in plain.predict(X)]
    assert np.corrcoef(model.decision_function(X), codes)[0, 1] > 0


@pytest.mark.parametrize("multi_class", ["multinomial", "ovr"])
def test_a_class_weight_goes_to_the_label_it_names(multi_class):
    labels = np.array(["1", "10", "2"])[Y3]
    model = LogisticRegression(class_weight={"10": 5}, multi_class=multi_class).fit(X3, labels)
    weighted = LogisticRegression(multi_class=multi_class).fit(
        X3, labels, np.where(labels == "10", 5, 1)
    )
    assert model.classes_.tolist() == ["1", "10", "2"]
    assert_array_equal(model.coef_, weighted.coef_)


def test_counts_are_rows_of_each_class_even_under_class_weights():
    counts = np.random.default_rng(0).integers(3, size=(60, 3))
    rows, classes = np.indices(counts.shape).reshape(2, -1).repeat(counts.ravel(), axis=1)
    model = LogisticRegression(class_weight={0: 4}, tol=1e-12)
    assert_allclose(model.fit(X3, counts).coef_, model.fit(X3[rows], classes).coef_, atol=1e-6)


@pytest.mark.parametrize("store", [np.array, sp.csr_array, pd.DataFrame])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_several_labels(store, class_weight):
    labels = np.c_[Y3 == 0, Y3 > 0, X3[:, 0] > 1].astype(int)
    settings = {"class_weight": class_weight, "threshold": 0.3}
    model = LogisticRegression(**settings).fit(X3, store(labels))
    alone = [LogisticRegression(**settings).fit(X3, column) for column in labels.T]
    assert_allclose(model.predict_proba(X3).T, [one.predict_proba(X3)[:, 1] for one in alone])
    assert_array_equal(model.predict(X3).T, [one.predict(X3) for one in alone])
    assert model.score(X3, store(labels)) == (model.predict(X3) == labels).all(axis=1).mean()
    assert model.n_iter_.shape == (3,)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": np.zeros(60)}, "only one class"),
        ({"y": np.ma.array(Y, mask=np.arange(60) == 7)}, "missing label in row 7"),
        ({"y": [["a", "b"]] * 60}, "has the same labels"),
        ({"y": Y[1:]}, "X has 60 rows, but y has 59"),
        ({"y": with_value(Y, np.nan)}, "NaN in row 7"),
        ({"y": with_value(Y, np.inf)}, "infinity in row 7"),
        ({"y": with_value(Y.astype(str), None, object)}, "missing label in row 7"),
        ({"y": with_value(Y.astype(str), np.nan, object).tolist()}, "missing label in row 7"),
        ({"y": pd.Series(with_value(Y.astype(str), None, object), dtype="string")}, "row 7"),
        ({"y": with_value(Y, "x", object)}, "cannot be sorted"),
        ({"y": with_value(Y, "x", object).tolist()}, "cannot be sorted"),
        ({"y": with_value(Y, 1.5)}, "continuous.*row 7"),
        ({"y": np.c_[Y, np.ones(60)], "sample_weight": Y}, "has the same labels"),
        ({"y": np.c_[Y, with_value(Y, -2)]}, "negative in row 7"),
        ({"y": with_value(Y, 4), "trials": 3}, "more successes than trials in row 7"),
        ({"sample_weight": with_value(np.ones(60), np.nan)}, "sample_weight contains NaN in row 7"),
        ({"sample_weight": with_value(np.ones(60), -1)}, "negative in row 7"),
        ({"sample_weight": np.ones(3)}, "sample_weight has 3"),
        ({"sample_weight": Y}, "class 0"),
        ({"sample_weight": np.zeros(60)}, "zero in every row"),
        ({"offset": with_value(Y, np.inf)}, "offset contains infinity in row 7"),
        ({"offset": np.zeros((60, 2))}, "one value for each row"),
        ({"y": Y3, "offset": np.zeros(60)}, "each of the 3 classes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        LogisticRegression().fit(X, **{"y": Y, **arguments})


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"class_weight": {0: 0, 1: 0}}, "class 0"),
        ({"class_weight": {0: -1}}, "class 0"),
        ({"class_weight": {"1": 2}}, r"names \['1'\], but the classes are \[0, 1, 2\]"),
        ({"class_weight": "even"}, "balanced"),
        ({"penalty_factor": [1, 1]}, "3 features"),
        ({"penalty_factor": [1, -1, 1]}, "negative.*column 1"),
        ({"bounds": (1, [2, 2, 0])}, "lower is above upper.*column 2"),
        ({"bounds": (np.nan, 1)}, "NaN"),
        ({"penalty_factor": {"z": 0}}, "no columns called"),
        ({"bounds": 3}, "pair"),
        ({"threshold": 0.3}, "two classes"),
        *[({name: value}, name) for name, value in [
            ("C", 0), ("C", np.nan), ("C", "1"), ("l1_ratio", 2), ("solver", "adam"), ("tol", -1),
            ("max_iter", -1), ("n_jobs", 0), ("multi_class", "ovo"), ("threshold", 2),
            ("fit_intercept", "yes"), ("random_state", 0.5),
        ]],
    ],
    ids=str,
)  # fmt: skip
def test_bad_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        LogisticRegression(**parameters).fit(X3, Y3)


@pytest.mark.parametrize("container", [dict, pd.Series])
def test_factors_and_bounds_by_column_name(container):
    by_name = LogisticRegression(
        penalty_factor=container({"c": 0, "a": 9}), bounds=(container({"b": 0.5}), None)
    )
    in_order = LogisticRegression(penalty_factor=[9, 1, 0], bounds=([None, 0.5, None], None))
    assert_array_equal(
        by_name.fit(pd.DataFrame(X, columns=list("abc")), Y).coef_, in_order.fit(X, Y).coef_
    )


def test_balanced_weights_apply_within_each_class_against_the_rest():
    model = LogisticRegression(class_weight="balanced", multi_class="ovr", tol=1e-12)
    alone = [model.fit(X3, k == Y3).coef_[0] for k in range(3)]
    assert_allclose(model.fit(X3, Y3).coef_, alone, atol=1e-6)


def test_lists_that_could_be_counts_or_tags_say_how_they_were_read():
    tags = [[3, 17], [5, 9]]
    with pytest.warns(UserWarning, match=r"read as a count.*set\(row\)"):
        assert as_targets(tags, 2, None, None, None, False).weights.tolist() == [20, 14]
    sets = as_targets([set(row) for row in tags], 2, None, None, None, False)
    assert sets.classes.tolist() == [3, 5, 9, 17]


@pytest.mark.parametrize("y", [np.array([[3, 7], [5, 9]]), [[3, 7], [5, 5]], [[0.5, 2], [1, 3]]])
def test_what_can_only_be_counts_is_read_in_silence(y, recwarn):
    assert as_targets(y, 2, None, None, None, False).counted
    assert not recwarn.list


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("factors", [[-0.0, 1, 1], -0.0], ids=str)
def test_a_factor_of_minus_zero_is_zero(factors, l1_ratio):
    signed, plain = (
        LogisticRegression(penalty_factor=each, l1_ratio=l1_ratio).fit(X3, Y3)
        for each in (factors, np.abs(factors))
    )
    assert signed.converged_
    assert_array_equal(signed.coef_, plain.coef_)
