"""Files of format 2, which every later version must open."""

import json
from pathlib import Path

import numpy as np
import pytest

from fastlogit import load

FIXTURES = Path(__file__).parents[2] / "fixtures"
EXPECTED = json.loads((FIXTURES / "format2_predictions.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", EXPECTED)
def test_a_file_of_format_2_predicts_as_it_did(name):
    model, case = load(FIXTURES / f"format2_{name}.flm"), EXPECTED[name]
    assert type(model).__name__ == case["class"]
    assert model.classes_.tolist() == case["classes"]
    np.testing.assert_allclose(model.predict_proba(case["X"]), case["probabilities"], rtol=1e-5)
    assert list(model.predict(case["X"])) == case["predicted"]
