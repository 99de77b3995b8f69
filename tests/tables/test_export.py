"""`to_sklearn` reads a table as the encoder does, or raises."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from fastlogit import TableClassifier, TableEncoder

N, rng = 120, np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "note": [" ".join(rng.choice(["good", "bad", "film", "plot"], 6)) for _ in range(N)],
        "age": np.where(rng.random(N) < 0.1, np.nan, rng.normal(40, 10, N)),
        "town": rng.choice(np.array(["Oslo", "Bergen", "Bodø", np.nan], object), N),
        "id": np.arange(N),
        "rank": rng.choice([2, 10, -1], N),
        "member": rng.random(N) < 0.5,
        "constant": np.full(N, 3.3),
        "time": rng.normal(1.7e9, 100, N),
    }
)
KINDS = {"note": "text", "id": "ignore", "rank": "category", "member": "category"}
OPTIONS = {"kinds": KINDS, "text_options": {"token_rules": "sklearn"}}
Y = (FRAME["rank"] + rng.normal(0, 5, N) > 3).to_numpy()


def dense(matrix):
    return matrix.toarray() if sp.issparse(matrix) else matrix


@pytest.mark.parametrize(
    "options", [{}, {"standardize": True, "sparse": False}, {"reference": {"rank": 10}}], ids=str
)
def test_the_same_matrix(options):
    ours = TableEncoder(**OPTIONS, **options).fit(FRAME[:80])
    data = pickle.dumps(ours.to_sklearn())
    assert b"fastlogit" not in data
    found = pickle.loads(data).transform(FRAME.iloc[:, ::-1])
    assert_allclose(dense(found), dense(ours.transform(FRAME)), atol=1e-7)


@pytest.mark.parametrize(
    ("X", "options"), [(FRAME, OPTIONS), (FRAME[["age", "rank"]].to_numpy(), {})]
)
def test_the_same_predictions(X, options):
    model = TableClassifier(**options).fit(X, Y)
    assert_allclose(model.to_sklearn().predict_proba(X), model.predict_proba(X), atol=1e-7)


@pytest.mark.parametrize("cells", [{"town": " Oslo"}, {"age": "n/a"}, {"rank": 3}])
def test_an_untidy_cell_is_an_error_there(cells):
    theirs = TableEncoder(**OPTIONS).fit(FRAME).to_sklearn()
    with pytest.raises(ValueError, match=r"unknown categories|could not convert"):
        theirs.transform(FRAME.assign(**cells))


@pytest.mark.parametrize(
    ("cells", "options", "cause"),
    [
        (pd.date_range("2024", periods=N), {}, "is a date"),
        (list(rng.random((N, 2))), {}, "is a vector"),
        ([f"{k},5" for k in range(N)], {}, "decimal commas"),
        (np.append(rng.random(N - 1), 999999), {"standardize": True}, "outliers"),
        (rng.random(N), {"degree": 2}, "products"),
    ],
)
def test_what_has_no_equal(cells, options, cause):
    with pytest.raises(ValueError, match=f"no equal of .*{cause}"):
        TableEncoder(**options).fit(pd.DataFrame({"x": cells})).to_sklearn()
