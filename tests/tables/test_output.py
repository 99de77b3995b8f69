"""An encoder inside scikit-learn's pipelines of data frames."""

import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

from fastlogit import TableEncoder

FRAME = pd.DataFrame({"age": range(20), "town": list("abcdefghij") * 2}, index=range(119, 99, -1))


@pytest.mark.parametrize(("library", "kind"), [("pandas", pd.DataFrame), ("polars", pl.DataFrame)])
def test_set_output(library, kind):
    plain = TableEncoder(kinds={"town": "category"})
    wanted = plain.fit_transform(FRAME).toarray()
    pipeline = clone(make_pipeline(plain, MaxAbsScaler()).set_output(transform=library))
    assert isinstance(pipeline.fit_transform(FRAME), kind)
    for found in (pipeline[0].fit_transform(FRAME), pipeline[0].transform(FRAME)):
        assert list(found.columns) == plain.get_feature_names_out().tolist()
        assert_array_equal(found.to_numpy(), wanted)
        assert library == "polars" or found.index.equals(FRAME.index)
    assert_array_equal(plain.set_output(transform="default").transform(FRAME).toarray(), wanted)


def test_what_a_frame_cannot_be():
    with pytest.raises(ValueError, match="'transform' parameter"):
        TableEncoder().set_output(transform="arrow")
    with pytest.raises(ValueError, match="Leave out sparse=True"):
        TableEncoder(sparse=True).set_output(transform="pandas").fit_transform(FRAME)


def test_cells_are_never_names_of_files():
    encoder = TableEncoder(kinds={"town": "text"}, text_options={"input": "filename"})
    with pytest.raises(ValueError, match="cannot set input"):
        encoder.fit(FRAME)
