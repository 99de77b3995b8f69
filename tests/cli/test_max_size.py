import re
from pathlib import Path

import pytest

from fastlogit import load
from fastlogit.cli.options import file_size
from tests.samples import sentences


@pytest.mark.parametrize("more", ["", "--cv 2", "--memory 1K --hash 65536"])
@pytest.mark.filterwarnings("ignore")
def test_the_file_fits_with_what_the_command_adds_to_it(run, more):
    column = "Body" * 500
    rows = "".join(f'"{text}",{label}\n' for text, label in zip(*sentences(600, 3), strict=True))
    Path("mail.csv").write_text(f"{column},label\n{rows}")
    said = run(f"train mail.csv --text {column} --max-size 12K -o model {more}").err
    assert 10_000 < Path("model").stat().st_size <= 12_000
    terms = re.search(r"To fit in 12,000 bytes, it keeps ([\d,]+) of", said)[1]
    assert terms == f"{load('model').vectorizer_.n_features_out_:,}"
    assert re.search(r"took the accuracy from [01]\.\d+ to [01]\.\d+", said)


def test_sizes_that_cost_nothing_or_cannot_be_had(run, mail):
    assert "costs nothing" in run("train mail.txt --max-size 1M -o model").err
    least = re.search(r"needs (\d+) bytes", run("train mail.txt --max-size 1K -o m", status=2).err)
    run(f"train mail.txt --max-size {least[1]} -o model")
    assert Path("model").stat().st_size <= int(least[1])
    assert "--online" in run("train mail.txt --max-size 1M --online -o model", status=2).err


@pytest.mark.parametrize(
    ("text", "size"), [("1M", 10**6), ("0.2MB", 200_000), ("1MiB", 2**20), ("7700", 7700)]
)
def test_a_size_is_decimal_unless_it_says_otherwise(text, size):
    assert file_size(text) == size
