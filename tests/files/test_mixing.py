"""An online fit does not depend on how a file is sorted, and a pipe must be mixed already."""

import gzip
import io
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastlogit import evaluate_files, fit_files, write_svmlight
from fastlogit.files import mixing
from fastlogit.io import inputs
from fastlogit.io.svmlight import functions as svmlight
from fastlogit.io.tables import reader as table_reader

N = 3000


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(mixing, "BATCH_BYTES", 20_000)
    monkeypatch.setattr(mixing, "PIECES", 8)
    monkeypatch.setattr(inputs, "SCATTER_BYTES", 500)
    monkeypatch.setattr(svmlight, "BLOCK_BYTES", 10_000)
    monkeypatch.setattr(table_reader, "BLOCK_BYTES", 10_000)


def write(name, y):
    """Rows whose best accuracy is 0.84, at a log loss of 0.36."""
    x = np.random.default_rng(0).standard_normal(len(y)) + 2 * y - 1
    frame = pd.DataFrame({"x": x.round(4), "side": np.where(x > 0, "r", "l"), "label": y})
    if name.endswith("txt"):
        lines = (f"__label__{k} w{int(3 * v + 30)}\n" for k, v in zip(y, x, strict=True))
        Path(name).write_text("".join(lines))
    elif ".svm" in name:
        write_svmlight(name, x[:, None], y)
    elif name.endswith("parquet"):
        table = pa.table(frame.astype({"side": "category"}))
        pq.write_table(table.append_column("view", pa.array(frame.side, pa.string_view())), name)
    elif name.endswith("jsonl"):
        frame.to_json(name, orient="records", lines=True)
    else:
        frame.to_csv(name, index=False)
    return name


def piped(monkeypatch, name, **options):
    data = io.BytesIO(gzip.compress(Path(name).read_bytes()))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(data)))
    return fit_files("-", online=True, **options)


@pytest.mark.parametrize("memory", [None, 0])
@pytest.mark.parametrize("suffix", ["txt", "svm", "svm.xz", "csv.gz", "jsonl", "parquet"])
@pytest.mark.parametrize("n_files", [1, 2])
def test_sorted_files_are_learnt_with_an_honest_loss(suffix, memory, n_files):
    parts = np.split(np.repeat([0, 1], N // 2), n_files)
    names = [write(f"{k}.{suffix}", y) for k, y in enumerate(parts)]
    model = fit_files(names, online=True, memory=memory)
    report = evaluate_files(model, names)
    assert model.n_steps_ == N
    assert report.accuracy > 0.82
    assert report.log_loss < model.progressive_loss_ < report.log_loss + 0.1


def test_the_model_is_the_same_wherever_the_rows_wait():
    name = write("a.csv", np.repeat([0, 1], N // 2))
    models = [fit_files(name, online=True, memory=memory) for memory in (None, 30_000, 0)]
    assert_array_equal(models[0].coef_, models[1].coef_)
    assert_array_equal(models[0].coef_, models[2].coef_)


def test_resuming_mixes_too_and_needs_more_than_one_class():
    model = fit_files(write("a.svm", np.arange(200) % 2), online=True)
    fit_files(write("b.svm", np.repeat([0, 1], N // 2)), resume=model)
    assert evaluate_files(model, "b.svm").accuracy > 0.82
    with pytest.raises(ValueError, match="of one class"):
        fit_files(write("c.svm", np.ones(500, int)), resume=model)


@pytest.mark.parametrize("name", ["a.txt", "a.svm", "a.csv"])
def test_a_sorted_pipe_is_stopped_unless_its_order_is_wanted(monkeypatch, name):
    write(name, np.repeat([0, 1], N // 2))
    with pytest.raises(ValueError, match=r"never mix.*keep_order"):
        piped(monkeypatch, name)
    with pytest.warns(UserWarning, match="flatters"):
        assert piped(monkeypatch, name, keep_order=True).n_steps_ == N


def test_a_pipe_that_is_nearly_sorted_is_stopped(monkeypatch):
    y = np.repeat([0, 1], N // 2) ^ (np.arange(N) % 30 == 0)
    with pytest.raises(ValueError, match="never mix"):
        piped(monkeypatch, write("a.svm", y))


@pytest.mark.parametrize("y", [np.arange(N) // 50 % 2, (np.arange(N) % 700 == 0) * 1])
def test_short_runs_and_rare_classes_pass_through_a_pipe(monkeypatch, y):
    model = piped(monkeypatch, write("a.svm", y))
    assert model.progressive_loss_ > evaluate_files(model, "a.svm").log_loss


def test_runs_that_are_kept_flatter_the_loss():
    with pytest.warns(UserWarning, match="come in runs"):
        fit_files(write("a.svm", np.arange(N) // 50 % 2), online=True, keep_order=True)


@given(st.lists(st.text("ab\r", max_size=30), min_size=1), st.integers(1, 20), st.booleans())
def test_scattering_gives_each_line_once(tmp_path_factory, lines, size, ended):
    path = tmp_path_factory.getbasetemp() / "scattered"
    lines = [f"{k}{line}".encode() for k, line in enumerate(lines)]
    path.write_bytes(b"\n".join(lines) + b"\n" * ended)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(inputs, "SCATTER_BYTES", size)
        patch.setattr(inputs, "LINE_BYTES", 5)
        with inputs.scattered_lines(str(path)) as stream:
            found = stream.read().split(b"\n")[:-1]
    assert found[0] == lines[0]
    assert sorted(found) == sorted(lines)


@pytest.mark.parametrize(
    ("name", "line", "place"),
    [("a.svm", "1 0:x", "line 3001"), ("a.txt", "x", "line 3001"), ("a.csv", "x,r,1", "row 3001")],
)
def test_a_fault_keeps_its_place(name, line, place):
    path = Path(write(name, np.arange(N) % 2))
    path.write_text(f"{path.read_text()}{line}\n")
    with pytest.raises(ValueError, match=place):
        fit_files(name, online=True, memory=0, kinds={"x": "number"} if "csv" in name else None)


def test_lists_whose_type_differs_between_files():
    for name, number in (("a.jsonl", int), ("b.jsonl", float)):
        rows = ({"v": [number(k % 2), number(k % 3)], "label": k % 2} for k in range(200))
        Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    model = fit_files(["a.jsonl", "b.jsonl"], online=True)
    assert model.encoder_.columns_["v"].kind == "vector"
    assert evaluate_files(model, "b.jsonl").accuracy == 1
