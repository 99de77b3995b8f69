"""Files that the first release wrote. Never write them again: later versions must open these."""

import json
from pathlib import Path

import numpy as np
import pytest

from fastlogit import load

FIXTURES = Path(__file__).parents[2] / "fixtures"
EXPECTED = json.loads((FIXTURES / "format1_predictions.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", EXPECTED)
def test_a_file_of_format_1_predicts_as_it_did(name):
    model, case = load(FIXTURES / f"format1_{name}.flm"), EXPECTED[name]
    assert type(model).__name__ == case["class"]
    assert model.classes_.tolist() == case["classes"]
    np.testing.assert_allclose(model.predict_proba(case["X"]), case["probabilities"], rtol=1e-6)


@pytest.mark.parametrize("name", ["sgd", "sgd_plain"])
def test_a_stochastic_fit_of_format_1_goes_on(name):
    model, case = load(FIXTURES / f"format1_{name}.flm"), EXPECTED[name]
    model.partial_fit(case["X"], case["classes"])
    np.testing.assert_allclose(model.predict_proba(case["X"]), case["resumed"], rtol=1e-3)


@pytest.mark.parametrize("name", ["text", "table"])
def test_a_pickle_that_was_converted_as_the_changelog_says_predicts_as_it_did(name):
    case = json.loads((FIXTURES / "format1_from_pickle.json").read_text())[name]
    model = load(FIXTURES / f"format1_{name}_from_pickle.flm", tokenizer=str.split)
    np.testing.assert_allclose(model.predict_proba(case["X"]), case["probabilities"], rtol=1e-6)


def test_a_text_model_of_format_1_is_fitted_again_with_its_own_tokens():
    model = load(FIXTURES / "format1_text.flm")
    assert model.token_rules == "sklearn"
    again = type(model)(**model.get_params()).set_params(min_df=1)
    again.fit(["good 😀", "bad 😡"], model.classes_[:2])
    assert "😀" not in "".join(again.vectorizer_.vocabulary_)
