"""No number in a model file can make loading it, or the first prediction, spin or fill memory."""

import io
import re
import subprocess
import sys
import warnings
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import fastlogit as fl

WILD = (b"0", b"-1", b"3000", b"1000000000", b"9" * 30, b"1e300")
NUMBER = re.compile(rb"(?<=[:,\[])-?\d[\d.e+-]*(?=[,\]}])")

X = np.random.default_rng(0).standard_normal((60, 2)) + np.array([0, 5])
Y = np.arange(60) % 3
TEXTS = [f"w{label} and w{k % 7}" for k, label in enumerate(Y)]
DAYS = np.datetime64("2020-01-01") + np.arange(60)
TABLE = {"x": X[:, 0], "kind": list("abcd") * 15, "day": DAYS, "pair": X.tolist(), "note": TEXTS}
MODELS = {
    "exact": (fl.LogisticRegression(), X),
    "cv": (fl.LogisticRegressionCV(Cs=2, cv=2), X),
    "sgd": (fl.SGDLogisticRegression(), X),
    "plain sgd": (fl.SGDLogisticRegression(learning_rate=0.1, l1_ratio=0.5, batch_size=2), X),
    "words": (fl.TextClassifier(), TEXTS),
    "small": (fl.TextClassifier(max_size=7000, n_features=2**14), TEXTS),
    "characters": (fl.TextVectorizer(analyzer="char_wb", ngram_range=(2, 3)), TEXTS),
    "pattern": (fl.TextVectorizer(token_pattern=r"\S+", ngram_range=(1, 3)), TEXTS),
    "pruned hashes": (fl.TextVectorizer(n_features=512, min_df=2, use_idf=False), TEXTS),
    "online": (fl.TextClassifier(online=True, n_features=512), TEXTS),
    "table": (fl.TableClassifier(degree=2, kinds={"note": "text"}), TABLE),
    "powers": (fl.TableEncoder(degree=2), X[:, :1]),
}


def alterations(members):
    """A member with one number changed: in the document, or at either end of an array."""
    text = members["model.json"]
    for found in NUMBER.finditer(text):
        for wild in WILD:
            yield "model.json", text[: found.start()] + wild + text[found.end() :]
    for name in members.keys() - {"model.json"}:
        array = np.load(io.BytesIO(members[name]))
        if array.dtype.kind in "iuf" and array.size:
            ends = (np.finfo if array.dtype.kind == "f" else np.iinfo)(array.dtype)
            for place in {*range(min(array.size, 5)), array.size - 1}:
                for wild in (ends.min, ends.max, min(ends.max, 10**9)):
                    altered = array.copy(order="K")
                    altered.flat[place] = wild
                    np.save(stream := io.BytesIO(), altered)
                    yield name, stream.getvalue()


def try_alterations(path):
    import resource

    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + 2**29,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (300, 300))
    warnings.simplefilter("ignore")
    for model, rows in MODELS.values():
        model.fit(rows, Y).save(path)
        with zipfile.ZipFile(path) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        for name, content in alterations(members):
            with zipfile.ZipFile(path, "w") as archive:
                for member in (members | {name: content}).items():
                    archive.writestr(*member)
            try:
                loaded = fl.load(path)
            except fl.ModelFileError:
                continue
            with suppress(ValueError):  # weights that overflow, say
                (getattr(loaded, "transform", None) or loaded.predict)(rows)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and Linux's limits")
def test_any_number_is_refused_or_harmless(tmp_path):
    command = [sys.executable, __file__, tmp_path / "model"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


if __name__ == "__main__":
    try_alterations(sys.argv[1])
