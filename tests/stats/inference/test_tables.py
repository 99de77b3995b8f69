"""Tables as analysts have them: with gaps, declared orders and an index."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from fastlogit import TableEncoder, evaluate, infer
from tests.stats.samples import draw


@pytest.fixture
def frame():
    X, y = draw()
    return pd.DataFrame({"dose": X[:, 0], "age": X[:, 1], "arm": [*"abc"] * 100, "cured": y})


@pytest.mark.parametrize(
    "declare",
    [
        pd.Categorical,
        lambda y, order: pd.Series(pd.Categorical(y, order, ordered=True)),
        pytest.param(
            lambda y, order: pd.DataFrame({"y": pd.Categorical(y, order)}),
            marks=pytest.mark.filterwarnings("ignore:A column-vector"),
        ),
        lambda y, order: pl.Series(y, dtype=pl.Enum(order)),
        lambda y, order: pa.array(pd.Categorical(y, order, ordered=True)),
    ],
)
@pytest.mark.parametrize("missing", ["error", "drop"])
def test_classes_are_in_their_declared_order(declare, missing):
    X, codes = draw(3)
    order = ["none", "mild", "bad"]
    y = declare(np.array(order)[codes].tolist(), ["unused", *order])
    first = int(missing == "drop")
    X[:first] = np.nan
    fit = infer(X, y, missing=missing)
    assert fit.classes.tolist() == order
    assert_allclose(fit.coef, infer(X[first:], codes[first:]).coef)
    assert infer(X, y, missing=missing, reference="bad").classes.tolist() == ["bad", "none", "mild"]


def test_an_order_of_appearance_declares_nothing():
    y = ["yes", "no", "no", "yes", "yes"]
    for coded in (pa.array(y).dictionary_encode(), pl.Series(y, dtype=pl.Categorical)):
        assert infer(np.arange(5), coded).classes.tolist() == ["no", "yes"]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_counts_keep_their_names(make):
    counts = make({"died": [1, 4, 8], "lived": [9, 6, 2]})
    fit = infer(np.arange(3), counts, reference="lived")
    assert fit.classes.tolist() == ["lived", "died"]
    assert_allclose(fit.coef, infer(np.arange(3), [1, 4, 8], trials=10).coef)


def test_shares_are_not_successes():
    with pytest.raises(ValueError, match="holds shares"):
        infer(np.arange(3), [0.1, 0.4, 0.8], trials=10)


@pytest.mark.parametrize(
    "make", [pd.DataFrame, pl.from_pandas, pa.table, lambda frame: frame.to_dict("list")]
)
def test_incomplete_rows_are_dropped_from_every_argument(frame, make):
    frame = frame.assign(w=1.0 + frame.index % 3, site=frame.index % 40 * 1.0, o=frame.age / 9)
    for row, name in enumerate(["dose", "arm", "cured", "w", "site", "o"]):
        frame[name] = frame[name].mask(frame.index == 10 * row)

    def fit(frame, **more):
        whole = make(frame)
        others = {"sample_weight": whole["w"], "groups": whole["site"], "offset": whole["o"]}
        return infer(make(frame[["dose", "arm"]]), whole["cured"], cov="cluster", **others, **more)

    found, expected = fit(frame, missing="drop"), fit(frame.dropna().reset_index(drop=True))
    assert_allclose(found.cov, expected.cov)
    assert found.dropped.tolist() == [0, 10, 20, 30, 40, 50]
    assert str(found).startswith("6 of the 300 rows are left out")


@pytest.mark.parametrize("store", [np.asarray, sp.coo_array, np.ndarray.tolist, lambda X: X[:, 0]])
def test_rows_of_a_matrix_keep_their_numbers(store):
    X, y = draw()
    X[3, 0] = np.nan
    fit = infer(store(X), y, missing="drop")
    assert_allclose(fit.coef, infer(store(np.delete(X, 3, 0)), np.delete(y, 3)).coef)
    assert fit.influence().table().row[:4].tolist() == [0, 1, 2, 4]
    with pytest.raises(ValueError, match="negative in row 7"):
        infer(store(X), y, missing="drop", sample_weight=np.where(np.arange(300) == 7, -1, 1))


def test_only_the_columns_that_are_used_cost_rows(frame):
    X = frame[["dose", "arm"]].assign(age=np.nan)
    encoder = TableEncoder(kinds={"age": "ignore"})
    assert infer(X, frame.cured, missing="drop", encoder=encoder).n_rows == 300
    with pytest.raises(ValueError, match="'age' alone is missing in 300"):
        infer(X, frame.cured, missing="drop")


def test_an_encoder_brings_no_leniency(frame):
    X, encoder = frame[["dose", "arm"]], TableEncoder(reference={"arm": "b"})
    with pytest.raises(ValueError, match="not seen"):
        infer(X, frame.cured, encoder=encoder).predict_interval({"dose": [1], "arm": ["z"]})
    X = X.assign(dose=X.dose.mask(X.index < 30))
    with pytest.raises(ValueError, match="'dose' is empty"):
        infer(X, frame.cured, encoder=encoder)
    filled = infer(X, frame.cured, encoder=encoder, missing="fill")
    assert filled.notes == ["The 30 empty cells of column 'dose' count as the mean."]


def test_a_category_of_one_level_is_mentioned(frame):
    with pytest.warns(UserWarning, match="'site' is left out"):
        fit = infer(frame[["dose"]].assign(site="north"), frame.cured)
    assert str(fit).startswith("Column 'site' is left out, since it is 'north'")


@pytest.mark.parametrize(
    ("index", "name"),
    [
        (np.arange(300)[::-1], 290),
        ([f"p{k}" for k in range(300)], "p9"),
        (pd.MultiIndex.from_product([range(100), [*"xyz"]]), (3, "x")),
        (np.arange(300) % 7, 9),
    ],
)
def test_rows_are_named_by_an_index_that_tells_them_apart(frame, index, name):
    frame.loc[9, ["dose", "cured"]] = 25, int(infer(frame.dose, frame.cured).coef[1] < 0)
    frame.loc[2, "dose"] = np.nan
    frame = frame.set_axis(index)
    checks = infer(frame[["dose"]], frame.cured, missing="drop").diagnostics()
    assert checks.to_dict()["influential"][0]["row"] == (
        list(name) if type(name) is tuple else name
    )
    assert f"\n{name} " in str(checks)


def test_an_implied_column_is_dropped_from_new_rows_too():
    X, y = draw()
    wide = np.c_[X[:, :2], X[:, :2].sum(axis=1), X[:, 2]]
    fit = infer(wide, y, collinear="drop")
    assert fit.left_out == ["x2"]
    assert_allclose(fit.predict_interval(wide), infer(X, y).predict_interval(X))


def test_evaluate_asks_which_order_the_probabilities_have(frame):
    y = pd.Categorical.from_codes(frame.cured, ["control", "case"])
    fit = infer(frame.dose, y)
    proba = fit.predict_interval(frame.dose).probability
    assert evaluate(y, proba, classes=fit.classes).auc > 0.5
    with pytest.warns(UserWarning, match="declares the order"):
        evaluate(y, proba)


def test_a_refusal_names_the_row_and_what_was_dropped(frame):
    frame = frame.assign(dose=frame.dose.mask(frame.index > 1)).set_axis(range(50, 350))
    for columns in (["dose"], ["dose", "arm"]):
        with pytest.raises(ValueError, match=r"in row 52\b.*missing='drop'"):
            infer(frame[columns], frame.cured)
    with pytest.raises(ValueError, match=r"cannot determine.*298 of the 300 rows are left out"):
        infer(frame[["dose", "age"]], np.arange(300) % 2, missing="drop")


def test_a_formula_has_all_of_this_too(frame):
    frame = frame.assign(w=1.5 + frame.index % 4, unused=np.nan, twin=frame.arm == "c")
    frame["y"] = pd.Categorical.from_codes(frame.cured, ["control", "case"])
    frame = frame.assign(dose=frame.dose.mask(frame.index == 3)).set_axis(range(700, 1000))
    options = {"weights": "survey", "missing": "drop", "collinear": "drop"}
    fit = infer("y ~ dose + arm + twin", frame, sample_weight="w", **options)
    rest = frame.drop(index=703)
    expected = infer(rest[["dose", "arm"]], rest.cured, sample_weight=rest.w, weights="survey")
    assert_allclose([fit.coef, fit.std_err], [expected.coef, expected.std_err])
    assert fit.dropped.tolist() == [703]
    assert fit.influence().table().row.tolist() == rest.index.tolist()
    assert_allclose(fit.diagnostics().vif.vif, expected.diagnostics().vif.vif)
    assert_allclose(fit.test("dose", "arm").statistic, expected.wald.statistic)


@pytest.mark.parametrize("standardize", [False, True])
def test_a_column_of_0_and_1_has_products_but_no_powers(frame, standardize):
    x, z = frame.dose, frame.index.to_numpy() % 2
    encoder = TableEncoder(degree=3, standardize=standardize)
    fit = infer({"x": x, "z": z}, frame.cured, encoder=encoder)
    by_hand = infer(np.c_[x, x**2, x**3, z, x * z, x**2 * z], frame.cured)
    assert_allclose(fit.deviance, by_hand.deviance)
    assert sorted(fit.left_out) == ["x * z^2", "z^2", "z^3"]
    margins = fit.margins("z").probability
    new = [fit.predict_interval({"x": x, "z": 0 * z + k}).probability.mean() for k in (0, 1)]
    assert_allclose(margins, new)
