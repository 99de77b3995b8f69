"""predict as a filter: what it writes, what it carries through, and what it passes over."""

import csv
import datetime
import gzip
import io
import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastlogit as fl

ADDED = ["label", "p_bad", "p_good"]
TEXTS = ["good day", "bad day", "day", "good good"]
in_one_folder = settings(max_examples=30, suppress_health_check=list(HealthCheck))


@pytest.fixture
def model(run):
    # Unequal classes, or "day" would be a tie that rounding decides.
    texts, labels = ["good day"] * 10 + ["bad day"] * 11, ["good"] * 10 + ["bad"] * 11
    fitted = fl.TextClassifier().fit(texts, labels)
    fitted.save("m")
    return fitted


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("fastlogit.io.tables.reader.BLOCK_BYTES", 64)


def write_json(name, records):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))


def read(name):
    if name.endswith("parquet"):
        return pq.read_table(name).to_pylist()
    text = Path(name).read_bytes().decode()
    if name.endswith("jsonl"):
        return [json.loads(line) for line in text.split("\n")[:-1]]
    delimiter = "\t" if name.endswith("tsv") else ","
    return list(csv.DictReader(io.StringIO(text, newline=""), delimiter=delimiter))


def write(name, records):
    if name.endswith("parquet"):
        pq.write_table(pa.Table.from_pylist(records), name)
    elif name.endswith("jsonl"):
        write_json(name, records)
    else:
        with open(name, "w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, records[0], delimiter="\t" if "tsv" in name else ",")
            writer.writeheader()
            writer.writerows(records)


def without_added(rows):
    return [{key: row[key] for key in row if key not in ADDED} for row in rows]


FORMATS = ["csv", "tsv", "jsonl", "parquet"]


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("target", FORMATS)
@pytest.mark.parametrize("source", FORMATS)
def test_records_go_from_any_format_to_any(run, model, source, target, threads):
    notes = ["007", 'a,"b"\r\nc\rd\ne', "é\t😀;", " x "]
    records = [{"z": notes[k % 4], "text": TEXTS[k % 3], "a": f"{k}"} for k in range(40)]
    write(f"a.{source}", records)
    said = run(f"predict m a.{source} --keep --only GOOD -o b.{target} --threads {threads}").err
    texts = [record["text"] for record in records]
    good, found = model.predict(texts) == "good", read(f"b.{target}")
    assert without_added(found) == [r for r, kept in zip(records, good, strict=True) if kept]
    assert list(found[0]) == [*records[0], *ADDED]
    assert_array_equal([float(row["p_good"]) for row in found], model.predict_proba(texts)[good, 1])
    assert said == f"Wrote {good.sum()} of 40 rows.\n"


@pytest.mark.parametrize("target", FORMATS)
@pytest.mark.parametrize("source", ["jsonl", "parquet"])
def test_several_ids_keep_their_types(run, model, source, target):
    records = [{"n": 2**60 + k, "text": "day", "meta": {"x": 0.5, "s": "07"}} for k in range(3)]
    write(f"a.{source}", records)
    run(f"predict m a.{source} --id meta.s --id n --id meta.x -o b.{target}")
    kind = str if target.endswith("sv") else lambda value: value
    wanted = [{"meta.s": "07", "n": kind(r["n"]), "meta.x": kind(0.5)} for r in records]
    assert without_added(read(f"b.{target}")) == wanted
    (batch,) = fl.predict_files(model, fl.Files(f"a.{source}", id=["n", "meta.s"]))
    assert batch.ids == [(str(r["n"]), "07") for r in records]


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=4,
)
RECORDS = st.lists(st.dictionaries(st.sampled_from("xyz"), VALUES), max_size=6)


@pytest.mark.usefixtures("small_blocks")
@in_one_folder
@given(RECORDS, st.sampled_from(["\n", "\r\n", "\n\n", " "]), st.booleans())
def test_json_is_copied_as_bytes(run, model, records, end, plain):
    lines = [json.dumps(r, ensure_ascii=plain, separators=(" ,", ":")) for r in records]
    lines = ['{"text":"good", "n":1.50E+3, "n":"\\ud83d\\u00e9"}', *lines]
    written = run("predict m - --keep", stdin=end.join(lines)).out.split("\n")[:-1]
    for line, found in zip(lines, written, strict=True):
        assert found.startswith(line[:-1])
        assert without_added([json.loads(found)]) == [json.loads(line)]


@pytest.mark.parametrize("key", ['"label" ', '"\\u006cabel"'])
@pytest.mark.usefixtures("small_blocks")
def test_only_a_records_own_key_takes_a_title(run, model, key):
    usual = r'{"text": "} \"label\": \\", "meta": {"label": "{"}, "a": ["label"]}' + "\n"
    run("predict m - --keep -o b.jsonl", stdin=usual * 3 + f"{{{key}: null}}")
    *early, late = read("b.jsonl")
    assert without_added(early) == [json.loads(usual)] * 3
    assert list(early[-1])[-3:] == ADDED
    assert (late["label"], list(late)) == (None, ["label", "predicted_label", *ADDED[1:]])


def is_held(found, value):
    """As it was, or as JSON text; a key that was absent is null."""
    if isinstance(found, dict) and isinstance(value, dict):
        return all(is_held(found.get(key), value.get(key)) for key in found | value)
    if isinstance(found, list) and isinstance(value, list):
        return len(found) == len(value) and all(map(is_held, found, value))
    same = found == value and isinstance(found, bool) == isinstance(value, bool)
    return same or (isinstance(found, str) and json.loads(found) == value)


@pytest.mark.usefixtures("small_blocks")
@in_one_folder
@given(RECORDS)
def test_parquet_holds_any_json(run, model, records):
    records = [{"text": "day"}, *records]
    write_json("a.jsonl", records)
    run("predict m a.jsonl --keep -o b.parquet")
    assert is_held(without_added(read("b.parquet")), records)


@pytest.mark.usefixtures("small_blocks")
def test_late_keys_and_types_reach_csv_and_parquet(run, model):
    last = {"text": "day", "n": 2**70, "x": 0.5, "label": "mine", "meta": {"n": [1, 2**60]}}
    write_json("a.jsonl", [{"text": "day", "n": 1, "x": 1}] * 9 + [last])
    for name in ("b.parquet", "b.csv"):
        assert not run(f"predict m a.jsonl --keep -o {name}").err
        assert list(read(name)[-1]) == [*last, "predicted_label", *ADDED[1:]]
    assert read("b.parquet")[-1].items() >= last.items()
    assert pq.read_schema("b.parquet").field("x").type == "float64"
    cells = read("b.csv")[-1]
    assert (cells["n"], json.loads(cells["meta"])) == (str(2**70), last["meta"])
    assert "'predicted_label'" in run("predict m a.jsonl --keep -o b.jsonl").err
    assert read("b.jsonl")[-1].items() > last.items()


@pytest.mark.parametrize("indent", [None, 2])
def test_an_array_of_json_becomes_lines(run, model, indent):
    records = [{"text": text, "meta": {"n": [{}, 2**70]}} for text in TEXTS]
    Path("a.json").write_text(json.dumps(records, indent=indent))
    run("predict m a.json --keep -o b.jsonl.gz")
    lines = gzip.decompress(Path("b.jsonl.gz").read_bytes()).splitlines()
    assert without_added(map(json.loads, lines)) == records


def test_parquets_types_are_kept_or_spelt_in_full(run, model):
    columns = {
        "text": pa.array(["day"]).dictionary_encode(),
        "when": pa.array([[1_700_000_000_123_456_789]], pa.list_(pa.timestamp("ns"))),
        "day": [datetime.date(2024, 2, 29)],
        "price": [Decimal("12345678901234567890.10")],
        "small": pa.array([3], pa.uint8()),
        "blob": [b"\xff\x00"],
    }
    pq.write_table(pa.table(columns), "a.parquet")
    run("predict m a.parquet --keep -o b.parquet")
    assert pq.read_table("b.parquet").drop_columns(ADDED) == pq.read_table("a.parquet")
    assert run("predict m a.parquet --keep --output-format jsonl").out.startswith(
        '{"text": "day", "when": ["2023-11-14 22:13:20.123456789"], "day": "2024-02-29", '
        '"price": 12345678901234567890.10, "small": 3, "blob": "/wA=", "label": '
    )


def test_a_csv_keeps_its_bytes_and_its_dialect(run, model):
    rows = ['"id";text;label', '=1;"good\r\nday";1,50', "-a; bad ;x"]
    printed = run("predict m - --keep --top 1", stdin="\r\n".join([*rows, "", rows[0], "3;bad;y;"]))
    found = [row[:-1] for row in csv.reader(io.StringIO(printed.out, newline=""), delimiter=";")]
    assert found[0] == ["id", "text", "label", "predicted_label", "label_1"]
    assert found[3] == ["3", "bad", "y", "bad", "bad"]
    assert all(f"{row};" in printed.out for row in rows)


@pytest.mark.parametrize("target", FORMATS)
def test_files_with_other_columns_lose_none(run, model, target):
    write("a.csv", [{"text": "day", "x": "1"}])
    write("c.tsv", [{"y": "2", "text": "good"}])
    run(f"predict m a.csv c.tsv --keep -o b.{target}")
    found = [{k: v for k, v in row.items() if v} for row in without_added(read(f"b.{target}"))]
    assert found == [{"text": "day", "x": "1"}, {"text": "good", "y": "2"}]


def test_one_column_is_written_with_commas(run, model):
    assert '\n"good, good",good,' in run("predict m - --keep", stdin="text\ngood, good\n").out


def test_a_bad_row_changes_no_other(run, model):
    run("predict m - --format csv --keep --skip-bad -o b.jsonl", stdin="text,n\ngood, 1\nx\n")
    assert without_added(read("b.jsonl")) == [{"text": "good", "n": " 1"}]


def test_a_filter_may_empty_the_first_batch(run, model):
    Path("a.txt").write_text(f"bad{' ' * 2**22}\n" * 2 + "good\n")
    run("predict m a.txt --keep --only good -o b.parquet")
    assert without_added(read("b.parquet")) == [{"text": "good"}]


def test_an_id_in_another_case_takes_no_title(run, model):
    assert run("predict m - --id Label", stdin="Label,text\na,day\n").out.startswith("Label,label,")


def test_filtered_lines_stay_lines(run, model):
    lines = "__label__x good\r\nbad\n  good, é \n"
    assert run("predict m - --keep --only good", stdin=lines).out == lines.replace("bad\n", "")
    run("predict m - --keep -o b.jsonl", stdin=lines)
    assert [row["text"] for row in read("b.jsonl")] == lines.splitlines()


@pytest.mark.parametrize("target", FORMATS)
def test_no_rows_make_a_file_all_the_same(run, model, target):
    Path("a.csv").write_text("text,id\n")
    Path("c.csv").write_text("text,id\nbad,1\n")
    for options in ("a.csv --keep", "a.csv --id id --top 1", "c.csv --keep --only good"):
        run(f"predict m {options} -o b.{target}")
        assert read(f"b.{target}") == []


@pytest.mark.parametrize("top", ["all", "1", "9"])
def test_a_doubtful_row_gets_no_label(run, model, top):
    run(f"predict m - --min-probability 0.7 --top {top} -o b.jsonl", stdin="\n".join(TEXTS))
    found = read("b.jsonl")
    assert [row["label"] for row in found] == ["good", "bad", None, "good"]
    assert top == "all" or [row["label_1"] for row in found] == ["good", "bad", None, "good"]
    assert not any(row.get("probability_2") for row in found)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--only fine", "labels are 'bad' and 'good'"),
        ("--keep --id text", "--id does not apply to --keep"),
        ("--top 0", "1 or more"),
        ("-o b.xlsx", "workbook"),
    ],
)
def test_options_that_cannot_be_met_are_refused(run, model, options, said):
    assert said in run(f"predict m - {options}", stdin="text\nday\n", status=2).err


def test_the_library_does_not_write_over_its_input(model):
    write("a.csv", [{"text": "day"}])
    with pytest.raises(ValueError, match="also an input"):
        fl.write_predictions(model, "a.csv", "a.csv")


GOOD = {"jsonl": b'{"text": "good"}', "csv": b'"good\nday",1', "txt": b"good", "svm": b"1 0:1"}
BAD = {
    "jsonl": [b'{"text": "cut', b"[1]", b"null", b'{"text": "\xff"}', b'{"a":', b"[INFO] x"],
    "csv": [b"good,1,2", b"good", b'"good" day",1', b"\xff,1", b'"open,1'],
    "txt": [b"\xff"],
    "svm": [b"1 0:x", b"1 0:nan", b"x 0:1"],
}


@pytest.mark.parametrize("before", [0, 30])
@pytest.mark.parametrize(("kind", "bad"), [(k, line) for k in BAD for line in BAD[k]])
@pytest.mark.usefixtures("small_blocks")
def test_a_bad_record_is_named_by_its_line_or_skipped(run, model, kind, bad, before):
    if kind == "svm":
        run("train - -o m", stdin="1 0:1\n0 1:1\n" * 5)
    gap = {"txt": b"\n", "svm": b"\n# remark\n"}.get(kind, b"\n\n")
    start = b"text,n\n" * (kind == "csv") + (GOOD[kind] + gap) * before
    Path(f"a.{kind}").write_bytes(start + bad + b"\n" + (GOOD[kind] + gap) * 3)
    place = "line {}".format(start.count(b"\n") + 1)
    assert place in run(f"predict m a.{kind} --keep -o b.jsonl", status=2).err.lower()
    assert not Path("b.jsonl").exists()
    said = run(f"predict m a.{kind} --keep --skip-bad -o b.jsonl").err
    assert place in said.lower()
    assert "Skipped 1 bad record." in said
    found = read("b.jsonl")
    assert found == found[:1] * (before + 3)


@pytest.mark.parametrize("source", ["csv", "jsonl"])
def test_a_cell_that_the_model_refuses_is_a_bad_record(run, source):
    model = fl.LogisticRegression().fit(pa.table({"x": np.arange(8.0)}), np.arange(8) > 3)
    model.save("m")
    cells = ["1", "2", "many", "7", "few"]
    write(f"a.{source}", [{"note": "a\nb", "x": cell} for cell in cells])
    line = {"csv": 6, "jsonl": 3}[source]
    assert f"'many' in line {line} of" in run(f"predict m a.{source}", status=2).err
    assert "Skipped 2" in run(f"predict m a.{source} --keep --skip-bad -o b.jsonl").err
    assert [(r["x"], r["label"]) for r in read("b.jsonl")] == [("1", 0), ("2", 0), ("7", 1)]


@pytest.mark.parametrize("several", [False, True])
def test_many_labels_need_only_the_top(run, several, monkeypatch):
    tags = [[k % 300, *range(12 * several * (k % 9 == 0))] for k in range(900)]
    texts = [" ".join(f"w{tag}" for tag in own) for own in tags]
    labels = [sorted(set(own)) if several else own[0] for own in tags]
    model = fl.TextClassifier(C=1000).fit(texts, labels)
    model.save("m")
    write_json("a.jsonl", [{"text": t, "label": y} for t, y in zip(texts, labels, strict=True)])
    monkeypatch.setattr(type(model.model_), "_scores", None)
    monkeypatch.setattr("fastlogit.files.scoring.BLOCK_SCORES", 20_000)
    run("predict m a.jsonl -o b.parquet")
    found, (best, proba) = read("b.parquet"), model.predict_top(texts, 8 if several else 5)
    assert len(found[0]) == 11
    assert [row["label"] for row in found] == list(model.predict(texts))
    assert [row["label_1"] for row in found] == best[:, 0].tolist()
    assert_allclose([row["probability_1"] for row in found], proba[:, 0])
    assert next(fl.predict_files(model, "a.jsonl")).proba[0].shape[1] == 5
    run("predict m a.jsonl --only 7 -o b.jsonl")
    wanted = [row["label"] for row in found if 7 in np.ravel(row["label"])]
    assert [row["label"] for row in read("b.jsonl")] == wanted
    assert len(run("evaluate m a.jsonl").out.splitlines()) < 80
    report = json.loads(run("evaluate m a.jsonl --json").out)
    assert report["accuracy"] == model.score(texts, labels)
    hits = [first in own for first, own in zip(best[:, 0], tags, strict=True)]
    assert report["at_k"][0]["precision"] == np.mean(hits)
