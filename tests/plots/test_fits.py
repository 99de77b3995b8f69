import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.special import expit

from fastlogit import TableEncoder, infer, plots

rng = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "income": rng.normal(5e4, 1.2e4, 400),
        "dose": rng.uniform(0.001, 0.004, 400),
        "arm": rng.choice(["a", "b", "c"], 400),
    }
)
Y = rng.random(400) < expit(TABLE.income / 1e4 - 1000 * TABLE.dose - 3 + (TABLE.arm == "b"))
ORACLE = smf.logit("y ~ income + I(1000 * dose) + arm", TABLE.assign(y=Y * 1)).fit(disp=0)


@pytest.fixture
def ax():
    return Figure(layout="constrained").subplots()


def rows_of(ax):
    sides = ([text.get_text() for text in each.get_yticklabels()] for each in (ax, *ax.child_axes))
    return dict(zip(*sides, strict=True))


def test_the_forest_has_round_steps_numbers_and_references(ax):
    rows = rows_of(plots.odds_ratios(infer(TABLE, Y), ax=ax))
    assert list(rows) == ["income, per 10,000", "dose, per 0.001", "arm=a", "arm=b", "arm=c"]
    assert rows["arm=a"] == "reference"
    ratios = np.exp(1e4 * np.array([ORACLE.params.income, *ORACLE.conf_int().loc["income"]]))
    assert rows["income, per 10,000"] == "{:.2f} ({:.2f} to {:.2f})".format(*ratios)
    assert_allclose(ax.collections[1].get_offsets()[0], [ratios[0], 0])


def test_steps_can_be_chosen(ax):
    fit = infer(TABLE, Y)
    assert "income, per 500" in rows_of(plots.odds_ratios(fit, per={"income": 500}, ax=ax))
    assert_allclose(ax.collections[1].get_offsets()[0, 0], np.exp(500 * ORACLE.params.income))
    assert "arm=b" in rows_of(plots.odds_ratios(fit, per=2, ax=Figure().subplots()))
    for per, message in ({"pay": 5}, "no term 'pay'"), (0, "above 0"):
        with pytest.raises(ValueError, match=message):
            plots.odds_ratios(fit, per=per, ax=ax)


def test_a_product_has_the_steps_of_its_factors(ax):
    X = {"year": 2000 + TABLE.income // 1000, "arm": TABLE.arm}
    rows = rows_of(plots.odds_ratios(infer(X, Y, encoder=TableEncoder(degree=2)), ax=ax))
    assert {"year, per 10 \N{DAGGER}", "year * arm=b, per 10"} < set(rows)


def test_the_data_are_of_the_level_that_is_held(ax):
    plots.probability(infer(TABLE, Y), "dose", at={"income": 4e4, "arm": "c"}, ax=ax)
    assert sorted(ax.lines[2].get_xdata()) == sorted(TABLE.dose[Y & (TABLE.arm == "c")])


def test_an_enormous_interval_ends_in_an_arrowhead(ax):
    X = {"x": TABLE.income / 1e4, "sure": Y & (np.arange(400) < 60)}
    fit = infer(X, Y, firth=True)
    plots.odds_ratios(fit, method="profile", ax=ax)
    assert ax.get_xlim()[1] < fit.odds_ratio_conf_int(method="profile")[2, 1]
    assert ax.collections[2].get_offsets()[:, 1].tolist() == [len(rows_of(ax)) - 1]


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_the_curve_of_one_column_has_the_band_of_its_predictions(ax, form):
    x = TABLE[["income"]].to_numpy()
    oracle = smf.logit("y ~ income", TABLE.assign(y=Y * 1)).fit(disp=0)
    curve, no, yes, _ = plots.probability(infer(form(x), Y), level=0.9, ax=ax).lines
    grid = curve.get_xdata()
    assert_allclose(grid[[0, -1]], [x.min(), x.max()])
    wanted = oracle.get_prediction(pd.DataFrame({"income": grid})).summary_frame(alpha=0.1)
    assert_allclose(curve.get_ydata(), wanted.predicted)
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert_allclose([band.min(), band.max()], [wanted.ci_lower.min(), wanted.ci_upper.max()])
    assert sorted(yes.get_xdata()) == sorted(x[Y, 0])
    assert len(no.get_xdata()) == (~Y).sum()
    deciles = Y.to_numpy()[x[:, 0].argsort()].reshape(10, 40).mean(axis=1)
    assert_allclose(ax.collections[1].get_offsets()[:, 1], deciles)


@pytest.mark.parametrize("encoder", [None, TableEncoder(standardize=True)])
def test_a_curve_for_each_level_averages_over_the_rest(ax, encoder):
    plots.probability(infer(TABLE, Y, encoder=encoder), "dose", by="arm", data=False, ax=ax)
    for arm, curve in zip("abc", ax.lines, strict=True):
        dose, drawn = curve.get_xydata()[20]
        assert_allclose(drawn, ORACLE.predict(TABLE.assign(dose=dose, arm=arm)).mean())
    assert "averaged" in ax.get_title()


def test_a_category_has_a_point_for_each_level(ax):
    at = {"arm": ["c", "a"], "dose": 0.002}
    plots.probability(infer(TABLE, Y), "arm", at=at, ax=ax)
    assert [tick.get_text() for tick in ax.get_xticklabels()] == at["arm"]
    wanted = [ORACLE.predict(TABLE.assign(dose=0.002, arm=arm)).mean() for arm in at["arm"]]
    assert_allclose(ax.lines[0].get_ydata(), wanted)
    assert_allclose(ax.collections[1].get_offsets()[:, 1], Y.groupby(TABLE.arm).mean()[at["arm"]])


def test_a_formula_with_a_spline_and_an_interaction(ax):
    formula, table = "y ~ bs(income, df=4) + I(1000 * dose) * arm", TABLE.assign(y=Y * 1)
    fit, oracle = infer(formula, table), smf.logit(formula, table).fit(disp=0)
    plots.probability(fit, "income", by="arm", data=False, ax=ax)
    for income, drawn in ax.lines[1].get_xydata()[[0, 30, -1]]:
        assert_allclose(drawn, oracle.predict(TABLE.assign(income=income, arm="b")).mean(), 1e-6)
    rows = rows_of(plots.odds_ratios(fit, ax=Figure().subplots()))
    assert [text for name, text in rows.items() if "income" in name] == ["a curve"]
    assert rows["arm=a"] == "reference"


def test_a_formula_is_not_drawn_beyond_its_data(ax):
    fit = infer("y ~ bs(income, df=4) + log(dose)", TABLE.assign(y=Y))
    plots.decision_boundary(fit, TABLE[["income", "dose"]], ax=ax)
    assert_allclose(ax.get_xlim(), [TABLE.income.min(), TABLE.income.max()])


def test_counts_are_drawn_at_their_shares(ax):
    plots.probability(infer({"dose": [1, 2, 2, 4]}, [1, 4, 6, 9], trials=[10, 10, 30, 10]), ax=ax)
    assert_allclose(ax.collections[1].get_offsets(), [[1, 0.1], [2, 0.25], [4, 0.9]])


def test_the_curves_of_three_classes_sum_to_1(ax):
    plots.probability(infer(TABLE[["income", "dose"]], TABLE.arm), "dose", data=False, ax=ax)
    assert_allclose(sum(line.get_ydata() for line in ax.lines), 1)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["arm=a", "arm=b", "arm=c"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Name the variable to draw: 'income'"),
        ({"variable": "pay"}, "no variable 'pay'"),
        ({"variable": "dose", "by": "dose"}, "other than"),
        ({"variable": "dose", "at": {"arm": ["a", "b"]}}, "give it as by"),
    ],
)
def test_what_cannot_be_drawn_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        plots.probability(infer(TABLE, Y), **options)


def test_an_influential_row_is_named_by_its_index(ax):
    X = TABLE[["income"]].set_axis([f"${k}^$" for k in range(400)])
    X.iloc[Y.argmin()] = 3e5
    plots.influence(infer(X, Y.to_numpy()), ax=ax).figure.draw_without_rendering()
    assert ax.texts[0].get_text() == X.index[Y.argmin()]
