"""Cells come back as they were, and a write that fails is never passed over."""

import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from xopen import xopen

from tests.cli.test_process import ENVIRONMENT

PLAIN = ["a\xa0b", "\u0645\u200c\u0631", "\u5c71\u3000", "\u202bx", "a\\b", 'a,"b"', "-1", " 07"]
GUARDED = {"=1+1": "'=1+1", "-a": "'-a", "a\x1b": "a\\x1b", "a\nb": "a\\nb", "\x9b": "\\x9b"}
needs_full_disk = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")


def test_ids_are_altered_only_if_unsafe_and_then_counted(run, mail):
    run("train mail.txt -o m")

    def predicted(ids, option=""):
        lines = "".join(json.dumps({"id": each, "text": "cash"}) + "\n" for each in ids)
        printed = run(f"predict m - --id id {option}", stdin=lines)
        return [row["id"] for row in csv.DictReader(io.StringIO(printed.out))], printed.err

    assert predicted(PLAIN) == (PLAIN, "")
    assert predicted(GUARDED, "--verbatim") == (list(GUARDED), "")
    ids, said = predicted([*PLAIN, *GUARDED])
    assert ids == [*PLAIN, *GUARDED.values()]
    assert "5 cells" in said
    assert "--verbatim" in said


def test_altered_labels_are_counted_by_the_row(run):
    run("train - -o m", stdin="__label__=a x\n__label__b y\n")
    assert "2 cells" in run("predict m -", stdin="x\ny\nx\n").err
    assert not run("predict m -", stdin="y\n").err
    assert "\n=a," in run("predict m - --verbatim", stdin="x\n").out


@pytest.mark.skipif(sys.platform != "linux", reason="needs a folder that even root cannot write")
@pytest.mark.parametrize("output", ["/proc/m", "m" * 300, "link", "/dev/fd/987"])
def test_an_unwritable_output_is_refused_before_the_rows_are_read(run, output):
    Path("link").symlink_to("no/folder")
    assert f"{output}: " in run(f"train - -o {output}", stdin="not rows", status=2).err
    assert os.listdir() == ["link"]


@needs_full_disk
@pytest.mark.parametrize("line", ["train mail.txt", "predict m mail.txt"])
@pytest.mark.parametrize("name", ["full", "full.gz"])
def test_a_full_disk_is_named(run, mail, line, name):
    run("train mail.txt -o m")
    Path(name).symlink_to("/dev/full")
    assert f"{name}: No space" in run(f"{line} -o {name}", status=2).err


@needs_full_disk
@pytest.mark.parametrize(
    ("flags", "line", "redirection"),
    [
        ("", "predict m mail.txt", ">/dev/full"),
        ("", "explain m", ">/dev/full"),
        ("-u", "train mail.txt -o -", ">/dev/full"),
        ("-u", "--version", ">/dev/full"),
        ("", "predict m mail.txt", ">&-"),
    ],
)
def test_standard_output_that_fails_is_named(run, mail, flags, line, redirection):
    run("train mail.txt -o m")
    command = f'"{sys.executable}" {flags} -m fastlogit {line} {redirection}'
    done = subprocess.run(command, shell=True, env=ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr.startswith("fastlogit: standard output: ")
    assert done.stderr.count("\n") == 1


def test_an_output_that_is_written_behind_is_whole(run, mail, monkeypatch):
    run("train mail.csv --label kind --text body -o m")
    run("predict m mail.csv --keep -o held.csv")
    monkeypatch.setattr("fastlogit.io.streams.CACHED_BYTES", 100)
    monkeypatch.setattr("fastlogit.io.tables.reader.BLOCK_BYTES", 1000)
    for name in ("sent.csv", "sent.csv.gz"):
        run(f"predict m mail.csv --keep -o {name}")
        with xopen(name, "rb") as file:
            assert file.read() == Path("held.csv").read_bytes()
