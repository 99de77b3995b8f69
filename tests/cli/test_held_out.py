"""--holdout, --valid, the score of --cv, --positive, --threshold and --calibrate."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.datasets import dump_svmlight_file

from fastlogit import TableClassifier, TextClassifier, fit_files, load
from fastlogit.io.tables import reader
from tests.cli.test_commands import rows
from tests.linear_model.test_tuning import noisy_texts, tagged


def measure(printed, name):
    return float(re.search(rf"^{name} +([\d.]+)$", printed.out, re.MULTILINE)[1])


def write(name, texts, labels):
    lists = (own if isinstance(own, list) else [own] for own in labels)
    tags = ("".join(f"__label__{tag} " for tag in own) for own in lists)
    Path(name).write_text("".join(f"{a}{b}\n" for a, b in zip(tags, texts, strict=True)))


@pytest.fixture
def payments(run):
    """A table whose rare class sorts first, in every format that holds one."""
    X, Y, _ = tagged(1500, (-3, 0))
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(label=np.where(Y[:, 0], "fraud", "ok"))
    frame.to_csv("pay.csv", index=False)
    dump_svmlight_file(X, 1 - Y[:, 0], "pay.svm")
    return frame


@pytest.mark.parametrize("options", ["", "--online", "--memory 0", "--cv 3"])
@pytest.mark.parametrize("source", ["a.txt", "a.csv", "-"])
def test_copies_in_a_sorted_file_do_not_flatter_noise(run, source, options):
    texts, y = noisy_texts(300, signal=0)
    spellings = [*texts, *map(str.upper, texts), *(f"{text}!" for text in texts)]
    frame = pd.DataFrame({"x": np.arange(900) * 0.37 % 1, "text": spellings, "label": [*y] * 3})
    frame = frame.sample(frac=1, random_state=0) if source == "-" else frame.sort_values("label")
    frame.to_csv("a.csv", index=False)
    write("a.txt", frame.text, frame.label)
    options += " --text-column text" * (source == "a.csv")
    piped = Path("a.txt").read_text()
    printed = run(f"train {source} --holdout 0.3 {options} -o m", stdin=piped)
    assert printed.out.startswith("270 rows.")
    assert 0.35 < measure(printed, "accuracy") < 0.65
    run(f"train {source} {options} -o plain", stdin=piped)
    assert_allclose(load("m").coef_, load("plain").coef_, atol=1e-2)


@pytest.mark.parametrize("name", ["pay.csv", "pay.svm"])
@pytest.mark.parametrize("online", [False, True])
def test_the_share_is_drawn_from_each_class(payments, name, online, monkeypatch):
    monkeypatch.setattr(reader, "BLOCK_BYTES", 4000)
    positive = "FRAUD" if name == "pay.csv" else 0
    report = fit_files(name, holdout=0.2, online=online, positive=positive).trained_on_.report
    assert_allclose(
        report.per_class.support, payments.label.value_counts().sort_index() / 5, atol=1
    )
    assert report.positive == report.classes[0]
    assert report.auc > 0.75


@pytest.mark.parametrize("several", [False, True])
@pytest.mark.parametrize("n_rare", [20, 300])
def test_labels_that_only_held_out_rows_have_are_mistakes_and_stay_in_the_model(
    run, several, n_rare
):
    texts, y = noisy_texts(1000, signal=1)
    labels = [
        [f"rare{k}" if k < n_rare else f"c{own}"] + ["all"] * several for k, own in enumerate(y)
    ]
    write("a.txt", [f"{text} {text[:2]} {text[:2]}" for text in texts], labels)
    printed = run("train a.txt --holdout 0.1 -o m" + " --threshold all=0.4" * several)
    assert measure(printed, "accuracy") == pytest.approx(1 - n_rare / 1000, abs=0.02)
    assert "are held out" in printed.err
    if n_rare == 20:  # each such row once added 708 to the sum
        assert measure(printed, "log loss") < (0.02 if several else 0.5)
    assert len(load("m").classes_) == n_rare + 2 + several


def test_valid_prints_what_evaluate_does(run, payments):
    payments[:1000].to_csv("a.csv", sep=";", index=False)
    payments[1000:].to_csv("b.csv", sep=";", index=False)
    printed = run("train a.csv --valid b.csv --positive fraud --threshold f1 --calibrate -q -o m")
    assert not printed.err
    assert printed.out == run("evaluate m b.csv").out
    wanted = TableClassifier(positive="fraud", threshold="f1", calibrate=True)
    said = wanted.fit(payments[["a", "b"]][:1000], payments.label[:1000]).predict(payments[1000:])
    assert [row["label"] for row in rows(run("predict m b.csv"))] == said.tolist()
    for positive in ("fraud", "ok"):  # which changes no answer
        report = json.loads(run(f"evaluate m b.csv --positive {positive} --json").out)
        recall = metrics.recall_score(payments.label[1000:], said, pos_label=positive)
        assert report["recall"] == pytest.approx(recall)


@pytest.mark.parametrize(("name", "positive"), [("pay.csv", "fraud"), ("pay.svm", "0")])
def test_a_threshold_speaks_of_the_positive_class(run, payments, name, positive):
    run(f"train {name} -o m")
    chances = np.array([float(row[f"p_{positive}"]) for row in rows(run(f"predict m {name}"))])
    report = json.loads(run(f"evaluate m {name} --positive {positive} --threshold 0.1 --json").out)
    assert report["threshold"] == 0.1
    assert report["precision"] == pytest.approx((payments.label[chances > 0.1] == "fraud").mean())


def test_each_label_has_its_threshold_in_every_command(run):
    texts, y = noisy_texts(400, 3)
    labels = [[str(k), "10"] if k else ["0"] for k in y]
    write("a.txt", texts, labels)
    assert "Each label has a threshold" in run("train a.txt -C 0.1 --threshold f1 -o m").err
    model = TextClassifier(C=0.1, threshold="f1").fit(texts, [[*map(int, own)] for own in labels])
    assert_allclose(load("m").threshold_, model.threshold_, rtol=1e-3)
    for option, last in (("", model.threshold_[-1]), ("--threshold 10=1", 1)):
        model.set_params(threshold=[*load("m").threshold_[:-1], last])
        said = [json.loads(row["label"]) for row in rows(run(f"predict m a.txt {option}"))]
        assert [[*map(int, own)] for own in said] == model.predict(texts)


def test_cv_prints_its_score(run, payments):
    said = run("train pay.csv --cv 4 -o m").err
    model = load("m")
    assert f"accuracy is {model.cv_accuracy_:.4f} and the log loss {-model.cv_score_:.4f}." in said


def test_an_online_model_keeps_its_positive_class(run):
    texts, y = noisy_texts(200)
    write("a.txt", texts, np.where(y, 10, 2))
    run("train a.txt --online --positive 2 --threshold 0.3 -o m")
    report = run("train a.txt --resume --valid - -o m", stdin=Path("a.txt").read_text()).out
    assert "'2' is the positive class, predicted above a probability of 0.3." in report


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("pay.csv --holdout 20", "a share above 0 and below 1"),
        ("pay.csv --holdout 0.0001", "leaves none of the 1,500 rows to test on"),
        ("pay.csv --valid ./pay.csv", "also trained on"),
        ("pay.csv --valid absent.csv", "absent.csv"),
        ("pay.csv --positive frauds", "--positive names 'frauds', but the classes are 'fraud'"),
        ("pay.csv --threshold fraud=0.2", "only if a row may have several"),
        ("pay.csv --online --calibrate", "--calibrate is learnt only"),
        ("pay.svm --threshold f1", "--threshold is learnt only"),
        ("pay.svm --threshold 0.2 --positive 0", "does not go with --positive"),
    ],
)
def test_mistakes_are_named_and_nothing_is_saved(run, payments, options, message):
    assert message in run(f"train {options} -o m", status=2).err
    assert not Path("m").exists()


def test_a_tables_row_is_explained(run, payments):
    run("train pay.csv -o m")
    printed = run("explain m", '{"a": 2.5, "b": 0}').out
    assert printed.strip() == load("m").explain({"a": 2.5, "b": 0}).render().strip()
    assert "give TEXT as a row" in run("explain m words", status=2).err
