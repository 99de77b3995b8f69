import warnings

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose
from sklearn import metrics

import fastlogit
from fastlogit import LogisticRegression, TableEncoder, evaluate, infer, plots
from tests.stats.samples import draw

AWKWARD = "_$^$\x1b"  # a hidden legend entry, broken mathematics and an escape


@pytest.fixture
def ax():
    return Figure(layout="constrained").subplots()


def texts(figure):
    figure.draw_without_rendering()
    return [text.get_text() for text in figure.findobj(Text)]


def report_of(n_classes, names=None):
    X, y = draw(n_classes)
    proba = LogisticRegression().fit(X, y).predict_proba(X)
    return evaluate(y if names is None else names[y], proba, classes=names), y, proba


def test_a_report_of_the_top_labels_has_a_figure():
    X, y = draw(4)
    report = evaluate(y, LogisticRegression().fit(X, y).predict_top(X, 3))
    recall = plots.report_figure(report).axes[0].lines[1]
    assert_allclose(recall.get_xydata(), [[k, report.recall_at(k)] for k in (1, 3)])


def test_curves_have_the_reported_areas(ax):
    report, y, proba = report_of(2)
    assert plots.roc(report, ax=ax) is ax
    assert_allclose(metrics.auc(*ax.lines[0].get_data()), metrics.roc_auc_score(y, proba[:, 1]))
    recall, precision = plots.precision_recall(report, ax=ax.twinx()).lines[-1].get_data()
    assert_allclose(
        np.diff(recall) @ precision[1:], metrics.average_precision_score(y, proba[:, 1])
    )


def test_calibration_and_confusion_show_the_report(ax):
    report = report_of(3)[0]
    table = report.calibration_table(5, "quantile")
    line = plots.calibration(report, bins=5, ax=ax).lines[-1]
    assert_allclose(line.get_data(), [table.predicted, table.observed])
    shown = [int(text.get_text()) for text in plots.confusion_matrix(report, ax=ax).texts]
    assert shown == report.confusion_matrix.ravel().tolist()


@pytest.mark.parametrize("n_classes", [2, 20])
def test_long_and_awkward_labels_stay_text(n_classes):
    names = np.array([f"{AWKWARD} {'long ' * 30}{k}" for k in range(n_classes)])
    shown = texts(plots.report_figure(report_of(n_classes, names)[0]))
    assert sum(text.startswith("_$^$\\x1b") for text in shown) >= 2 * n_classes
    assert max(map(len, shown)) < 64


def test_several_labels_of_which_one_never_occurs():
    proba = np.random.default_rng(0).random((50, 3))
    shown = texts(plots.report_figure(evaluate(proba > [0.5, 0.5, 1], proba)))
    assert "0: 1.000" in shown
    assert "true yes" in shown


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_fit(ax, n_classes):
    X, y = draw(n_classes)
    X[9] *= 9
    y[9] = LogisticRegression().fit(X, y).predict_proba(X[9:10]).argmin()
    fit = infer(X, y, names=[AWKWARD, "b", "c"])
    bars, dots = plots.odds_ratios(fit, per=1, ax=ax).collections
    assert_allclose(dots.get_offsets()[:, 0], fit.odds_ratios[..., 1:].ravel())
    ends = fit.odds_ratio_conf_int()[..., 1:, :].reshape(-1, 2)
    assert_allclose(np.array(bars.get_segments())[:, :, 0], ends)
    assert "10" in [text.get_text() for text in plots.fit_figure(fit, first_row=1).axes[1].texts]
    assert any(text.endswith("_$^$\\x1b") for text in texts(ax.figure))


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, dict])
def test_the_boundary_of_a_quadratic_model_is_where_it_is_undecided(ax, make):
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((2, 300))
    X, y = make({"a": a, "b": b}), a * a + b * b + rng.logistic(0, 0.3, 300) > 1.5
    fit = infer(X, y, encoder=TableEncoder(degree=2))
    edge = plots.decision_boundary(fit, X, y, ax=ax).collections[1].get_paths()[0].vertices
    proba = fit.predict_interval({"a": edge[:, 0], "b": edge[:, 1]}).probability
    assert_allclose(proba, 0.5, atol=1e-3)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("a", "b")


def test_the_boundary_follows_the_threshold(ax):
    X, y = draw(d=2)
    model = LogisticRegression(threshold=0.8).fit(X, y)
    edge = plots.decision_boundary(model, X, ax=ax).collections[1].get_paths()[0].vertices
    assert_allclose(model.predict_proba(edge)[:, 1], 0.8)
    with pytest.raises(ValueError, match="two columns, but X has 3"):
        plots.decision_boundary(model, draw()[0])


def test_paths_and_folds(ax):
    X, y = draw(3)
    path = fastlogit.logistic_path(X, y, Cs=[1, 0.01, 0.1])
    line = plots.regularization_path(path, label=2, ax=ax).lines[0]
    largest = np.abs(path.coefs[0, 2]).argmax()
    assert_allclose(line.get_data(), [[0.01, 0.1, 1], path.coefs[[1, 2, 0], 2, largest]])
    model = fastlogit.LogisticRegressionCV(Cs=4).fit(X, y)
    curve, choice = plots.cross_validation(model, ax=ax).lines[-2:]
    assert_allclose(curve.get_ydata(), model.scores_.mean(axis=0)[0])
    assert choice.get_xdata()[0] == model.C_
    with pytest.raises(ValueError, match="needs a fitted LogisticRegressionCV"):
        plots.cross_validation(LogisticRegression())


def test_convergence(ax):
    X, y = draw()
    exact, online = LogisticRegression().fit(X, y), fastlogit.SGDLogisticRegression().fit(X, y)
    gaps = plots.convergence(exact, ax=ax).lines[0].get_ydata()
    assert_allclose(gaps, exact.gap_history_[0], atol=1e-16)
    assert_allclose(plots.convergence(online, ax=ax).lines[-1].get_ydata(), online.loss_curve_)


def test_top_words_on_axes_of_its_own():
    matplotlib.use("agg")
    model = fastlogit.TextClassifier().fit(["win cash", "win now", "lunch now"] * 3, [1, 1, 0] * 3)
    ax = plots.top_words(model, k=2)
    expected = [term for term, _ in model.top_features(2)[1]]
    matplotlib.pyplot.close(ax.figure)
    assert [label.get_text() for label in ax.get_yticklabels()] == expected
    with pytest.raises(ValueError, match="one of the classes"):
        plots.top_words(model, "spam")


def test_calibration_closes_in_on_a_rare_outcome(ax):
    rng = np.random.default_rng(0)
    proba = rng.random(5000) / 50
    plots.calibration(evaluate(rng.random(5000) < proba, proba), ax=ax)
    assert ax.get_xlim() == ax.get_ylim()
    assert ax.lines[-1].get_ydata().max() < ax.get_ylim()[1] < 0.1


@pytest.mark.parametrize("plot", [plots.roc, plots.precision_recall, plots.calibration])
def test_models_on_the_same_axes_can_be_told_apart(ax, plot):
    report, y, proba = report_of(2)
    for each, label in [(report, AWKWARD), (evaluate(y, proba[::-1]), None), (report, "again")]:
        plot(each, label=label, ax=ax)
    legend = ax.get_legend()
    assert len({line.get_color() for line in legend.get_lines()}) == 3
    names = [text.get_text().partition(":")[0] for text in legend.get_texts()]
    assert names == ["_$^$\\x1b", "model 2", "again"]
    assert not any(letter.isdigit() for letter in ax.get_title())  # which would be of just one


def test_of_many_classes_the_worst_are_named(ax):
    y = np.arange(300) % 50
    proba = np.eye(50)[np.where((y == 47) & (np.arange(300) < 150), 48, y)]
    report = evaluate(y, proba)
    assert plots.roc(report, ax=ax).get_legend().get_texts()[0].get_text() == "47: 0.750"
    ticks = plots.confusion_matrix(report, ax=Figure().subplots()).get_yticklabels()
    assert [tick.get_text() for tick in ticks][-3:] == ["37", "47", "48"]


def test_the_unit_of_survey_weights_changes_no_calibration_interval():
    _, y, proba = report_of(2)
    reports = evaluate(y, proba), evaluate(y, proba, sample_weight=np.full(len(y), 1024.5))
    bars = [plots.calibration(each, ax=Figure().subplots()).collections[0] for each in reports]
    assert_allclose(bars[0].get_segments(), bars[1].get_segments(), atol=0.03)


def test_a_letter_that_the_font_lacks_comes_from_another():
    """Matplotlib warns of a missing letter. This one is in the STIX fonts that it brings."""
    report = report_of(2, np.array(["a", "\N{CIRCLED LATIN CAPITAL LETTER A}"]))[0]
    with warnings.catch_warnings(action="error"):
        assert "\N{CIRCLED LATIN CAPITAL LETTER A}" in texts(plots.report_figure(report))


def test_a_label_tree_has_no_history():
    with pytest.raises(ValueError, match="no history"):
        plots.convergence(fastlogit.LabelTreeClassifier().fit(*draw(3)))
