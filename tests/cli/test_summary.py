import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit
from statsmodels.genmod.families import Binomial

from fastlogit import infer


@pytest.fixture
def trial(run):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.normal(50, 10, 200).round(1)})
    frame["drug"] = rng.choice(["new", "old", "placebo"], 200)
    frame["clinic"] = rng.integers(1, 12, 200)
    frame["cured"] = 1 * (rng.random(200) < expit((50 - frame.age) / 10 + (frame.drug == "new")))
    frame.to_csv("trial.csv", index=False)
    return frame


def summary(run, line):
    return json.loads(run(f"summary {line} --label cured --json").out)


def test_the_table_and_its_meaning(run, trial):
    printed = run("summary trial.csv --label cured --ignore clinic --effects --plot odds.png")
    ratio = np.exp(smf.logit("cured ~ age + drug", trial).fit(disp=0).params["age"])
    words = " ".join(printed.out.split())
    assert f"each unit of age multiplies the odds of cured=1 by {ratio:.4g}" in words
    assert "drug=placebo" in words
    assert "marginal effects" in words
    assert "category of 3 levels" in printed.err
    assert Path("odds.png").read_bytes().startswith(b"\x89PNG")


def test_clusters_and_chosen_references(run, trial):
    found = summary(run, "trial.csv --cluster Clinic --base drug=placebo --reference 1 --level 0.9")
    expected = smf.logit("I(1 - cured) ~ C(drug, Treatment('placebo')) + age", trial).fit(
        disp=0, cov_type="cluster", cov_kwds={"groups": trial.clinic}
    )
    order = [0, 3, 1, 2]
    assert found["names"] == ["intercept", "age", "drug=new", "drug=old"]
    assert_allclose(found["coef"], expected.params.iloc[order])
    assert_allclose([row["low"] for row in found["table"]], expected.conf_int(0.1)[0].iloc[order])


def test_weights_are_copies_and_a_spreadsheets_dialect_changes_nothing(run, trial):
    trial.to_csv("sheet.csv", index=False, sep=";", decimal=",")
    trial.loc[trial.index.repeat(trial.clinic)].to_csv("copies.csv", index=False)
    weighted = summary(run, "sheet.csv --weight clinic --robust")
    copied = summary(run, "copies.csv --ignore clinic --robust")
    assert_allclose([weighted["coef"], weighted["std_err"]], [copied["coef"], copied["std_err"]])


def test_influential_rows_and_collinear_columns_are_flagged(run, trial):
    trial.loc[6, ["age", "cured"]] = 130, 1
    trial.assign(months=12 * trial.age + np.arange(200) % 12).to_csv("odd.csv", index=False)
    found = summary(run, "odd.csv")
    assert found["influential"][0]["row"] == 7
    assert found["collinear"] == ["age", "months"]
    assert "Collinear terms" in run("summary odd.csv --label cured").out


def test_separation_points_to_firth(run, trial):
    trial.assign(scar=trial.cured * (trial.index < 20)).to_csv("odd.csv", index=False)
    printed = run("summary odd.csv --label cured", status=2)
    assert "'scar' separates" in printed.err
    assert "--firth" in printed.err
    assert not printed.out
    assert summary(run, "odd.csv --firth --profile")["table"][-1]["odds_ratio_low"] > 1


@pytest.mark.parametrize(
    ("column", "more"), [("age", ""), ("drug", ""), ("cured", ""), ("clinic", "--cluster clinic")]
)
@pytest.mark.parametrize("marker", ["", "NA", " N/A", "?"])
def test_an_incomplete_row_is_left_out_and_named(run, trial, column, more, marker):
    odd = trial.assign(**{column: trial[column].mask(trial.index == 4)})
    odd.to_csv("odd.csv", index=False, na_rep=marker)
    trial.drop(index=4).to_csv("rest.csv", index=False)
    found, expected = (summary(run, f"{name}.csv {more}") for name in ("odd", "rest"))
    assert_allclose([found["coef"], found["std_err"]], [expected["coef"], expected["std_err"]])
    assert found["dropped"] == [5]
    top = f"1 of the 200 rows is left out for missing values in {column} (1): row 5."
    assert run(f"summary odd.csv --label cured {more}").out.startswith(top)


def test_which_cells_mean_no_value(run, trial):
    codes = trial.drug.map({"new": "EU", "old": "NA", "placebo": "SA"})
    trial.assign(drug=codes, age=trial.age.mask(trial.index < 3, -99)).to_csv("a.csv", index=False)
    found = summary(run, "a.csv")
    assert found["n_rows"] == 200
    assert "'NA' is taken as a level" in found["notes"][0]
    assert summary(run, "a.csv --na NA")["n_rows"] == (codes != "NA").sum()
    assert summary(run, "a.csv --na=-99.0")["dropped"] == [1, 2, 3]


@pytest.mark.parametrize("implied", ["no drug", "absent"])
def test_a_level_that_another_implies_is_left_out(run, trial, implied):
    late = np.where(trial.drug == "placebo", implied, np.where(trial.index % 2, "yes", "no"))
    trial.assign(late=late, ward=7).to_csv("a.csv", index=False)
    found = summary(run, "a.csv --ignore clinic --effects")
    expected = smf.logit("cured ~ age + drug + late", trial.assign(late=late == "yes")).fit(disp=0)
    assert found["left_out"] == ["ward", f"late={implied}"]
    assert found["names"][-1] == "late=yes"
    assert_allclose(found["coef"][-1], expected.params["late[T.True]"])
    assert f"'late={implied}' is a multiple of 'drug=placebo'" in found["notes"][0]


def test_columns_that_cannot_be_terms(run, trial):
    odd = trial.assign(who=[f"Patient number {k}" for k in range(200)], gone=None, site="A")
    odd.to_csv("a.csv")
    found = summary(run, "a.csv")
    assert found["names"] == summary(run, "trial.csv")["names"]
    assert {note.split("'")[1] for note in found["notes"]} == {"index", "who", "gone", "site"}


def test_trials_failures_and_an_offset(run):
    counts = pd.DataFrame({"dose": [1, 2, 3, 5], "cured": [1, 4, 8, 9], "o": [0, 0.5, -1, 0.2]})
    counts.assign(n=12, ill=12 - counts.cured).to_csv("a.csv")
    model = smf.glm("cured + I(12 - cured) ~ dose", counts, offset=counts.o, family=Binomial())
    for more in ("--trials n --ignore ill", "--failures ill --ignore n"):
        found = summary(run, f"a.csv --offset o {more}")
        assert_allclose(found["coef"], model.fit().params)
        assert found["df_residual"] == 2
    assert "than trials in row 2" in run("summary a.csv --label cured --trials dose", status=2).err


def test_survey_weights(run, trial):
    weights, region = 20.5 + trial.index % 7, trial.index % 2
    trial.assign(w=weights, region=region).to_csv("a.csv", index=False)
    found = summary(run, "a.csv --survey-weight w --cluster clinic --strata region")
    design = {"weights": "survey", "groups": trial.clinic, "strata": region}
    expected = infer(trial[["age", "drug"]], trial.cured, sample_weight=weights, **design)
    assert_allclose(found["std_err"], expected.std_err)
    assert "--survey-weight" in run("summary a.csv --label cured --weight w", status=2).err


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_parquet_keeps_the_declared_order(run, trial, library):
    orders = {"cured": ["well", "ill"], "drug": ["placebo", "old", "new"]}
    frame = trial.assign(cured=np.where(trial.cured, "ill", "well"))
    if library == "pandas":
        kinds = {name: pd.CategoricalDtype(order) for name, order in orders.items()}
        frame.astype(kinds).to_parquet("a.parquet", row_group_size=70)
    else:
        kinds = {name: pl.Enum(order) for name, order in orders.items()}
        pl.from_pandas(frame).cast(kinds).write_parquet("a.parquet", row_group_size=70)
    found = summary(run, "a.parquet")
    assert found["classes"] == ["well", "ill"]
    assert found["names"][2:4] == ["drug=old", "drug=new"]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("--weight size", "--weight names 'size'"),
        ("--base drug", "COLUMN=LEVEL"),
        ("--base drug=none", "not a level"),
        ("--reference maybe", "the classes are"),
        ("--level 1", "between 0 and 1"),
        ("--plot odds.txt", "should end in"),
        ("--plot trial.csv", "also an input"),
        ("--robust --profile", "not allowed with"),
    ],
)
def test_mistakes_get_a_sentence(run, trial, more, message):
    assert message in run(f"summary trial.csv --label cured {more}", status=2).err


def test_the_smallest_number_is_the_reference(run, trial):
    expected = summary(run, "trial.csv")["coef"]
    trial.assign(cured=2 + 8 * trial.cured).to_csv("scores.csv", index=False)
    found = summary(run, "scores.csv")
    assert found["classes"] == ["2", "10"]
    assert_allclose(found["coef"], expected)


def test_a_formula(run, trial):
    trial.assign(age=trial.age.mask(trial.index == 4), note=None).to_csv(
        "trial.csv", index=False, na_rep="NA"
    )
    line = "--formula cured~log(age)*drug --base drug=old --cluster clinic --anova"
    found, rest = summary(run, f"trial.csv {line}"), trial.drop(4)
    expected = smf.logit("cured ~ np.log(age) * C(drug, Treatment('old'))", rest).fit(
        disp=0, cov_type="cluster", cov_kwds={"groups": rest.clinic}
    )
    assert found["dropped"] == [5]
    assert_allclose(sorted(found["std_err"]), sorted(expected.bse), 1e-6)
    joint = expected.wald_test(np.eye(6)[4:], scalar=True)
    assert_allclose(found["anova"][-1]["statistic"], joint.statistic, 1e-6)


@pytest.mark.parametrize("line", ["cbind(dead,alive)~log(dose)", "dead~log(dose) --failures alive"])
def test_a_formula_of_counts_with_decimal_commas(run, line):
    Path("a.csv").write_text("dose;dead;alive;note\n0,5;1;9;a\n1,5;4;6;b\n2,5;NA;3;c\n3,5;8;2;d\n")
    found = json.loads(run(f"summary a.csv --json --formula {line}").out)
    assert_allclose(found["coef"], infer(np.log([0.5, 1.5, 3.5]), [1, 4, 8], trials=[10] * 3).coef)


def test_a_formula_reads_only_its_columns_as_the_file_spells_them(run, trial):
    odd = trial.assign(age=trial.age.mask(trial.index == 4), note=["a few words", None] * 100)
    odd.to_csv("a.csv", sep=";", decimal=",", na_rep="NA")
    line = "summary a.csv --formula cured~log(age)*drug --base drug=old --cluster clinic --json"
    found, rest = json.loads(run(line).out), trial.drop(index=4)
    expected = smf.logit("cured ~ np.log(age) * C(drug, Treatment('old'))", rest).fit(
        disp=0, cov_type="cluster", cov_kwds={"groups": rest.clinic}
    )
    assert found["dropped"] == [5]
    assert_allclose(sorted(found["coef"]), sorted(expected.params), rtol=1e-6)
    assert_allclose(sorted(found["std_err"]), sorted(expected.bse), rtol=1e-6)


def test_the_intercept_alone(run, trial):
    trial.to_csv("a.csv", index=False)
    assert "only an intercept" in run("summary a.csv --formula cured~1").out
