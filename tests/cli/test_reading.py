"""The options for reading, and the files that need them."""

import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fastlogit import TextClassifier, load
from tests.cli.test_commands import column


def write_workbook(frame):
    with pd.ExcelWriter("data.xlsx") as book:
        frame[:3].to_excel(book, sheet_name="draft", index=False)
        frame.to_excel(book, sheet_name="mail", index=False)
    Path("data.xlsx").rename("data")


def write_folder(frame):
    Path("data").mkdir()
    frame[:50].to_parquet("data/part-0.parquet")
    frame[50:].to_parquet("data/part-1.parquet")


def write_nested(frame):
    rows = ({"meta": {"body": text}, "label": label} for text, label in frame.to_numpy())
    Path("data").write_text("\n".join(map(json.dumps, rows)))


def write_odd(frame):
    rows = frame.to_csv(index=False, header=False, sep="~", quotechar="'", quoting=1)
    Path("data").write_text("v1~v2\n" + rows)


@pytest.mark.parametrize(
    ("write", "options"),
    [
        (write_workbook, "--sheet mail"),
        (write_folder, ""),
        (write_nested, "--text meta.body"),
        (write_odd, "--delimiter ~ --quote ' --skip 1 --columns body,label"),
        (lambda frame: frame.to_csv("data", sep="\t", index=False), r"--delimiter \t --quote="),
    ],
)
def test_what_train_was_told_serves_predict(run, mail, write, options):
    write(pd.DataFrame({"body": mail[0], "label": mail[1]}))
    assert "120 rows" in run(f"train data {options} --tol 1e-12 -o m").err
    expected = TextClassifier(tol=1e-12).fit(*mail).predict_proba(mail[0])[:, 1]
    assert_allclose(column(run("predict m data"), "p_spam"), expected, atol=1e-5)


def test_words_and_characters_are_asked_for_together(run, mail):
    run("train mail.txt --analyzer word+char --char-ngrams 1-3 --token-rules sklearn -o m")
    expected = TextClassifier(analyzer="word+char", char_ngram_range=(1, 3), token_rules="sklearn")
    assert load("m").get_params() == expected.get_params()


def test_options_become_the_classs_parameters(run, mail):
    run("train mail.txt --analyzer char --keep-case --hash 64 --class-weight spam=2 -o m")
    expected = {"analyzer": "char", "ngram_range": (2, 5), "lowercase": False, "n_features": 64}
    expected = TextClassifier(class_weight={"spam": 2}, **expected)
    assert load("m").get_params() == expected.get_params()


def test_a_remembered_skip_loses_no_row(run, mail):
    frame = pd.DataFrame({"body": mail[0], "label": mail[1]})
    write_odd(frame)
    run("train data --delimiter ~ --quote ' --skip 1 --columns body,label -o m")
    for header in (False, True):
        frame.to_csv("other", sep="~", index=False, header=header)
        assert len(column(run("predict m other"), "p_spam")) == len(frame)


def test_a_pipe_names_the_keys_that_start_late(run, monkeypatch):
    monkeypatch.setattr("fastlogit.io.tables.reader.BLOCK_BYTES", 100)
    lines = '{"label": 0, "a": 1}\n{"label": 1, "a": 2}\n' * 9 + '{"label": 0, "a": 1, "b": 3}\n'
    assert "not read: ['b']" in run("train - -o m", stdin=lines).err
