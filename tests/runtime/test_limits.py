"""Small jobs in a small, imitated control group stand for large jobs on a real machine."""

import mmap
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp

import fastlogit as fl
from fastlogit.cli.main import main
from fastlogit.files import scoring
from fastlogit.runtime import limits

MB = 1_000_000
RNG = np.random.default_rng(0)


@pytest.fixture
def group(monkeypatch, tmp_path):
    """A function that writes the control group's files, and the process's use as "statm"."""
    monkeypatch.setattr(limits, "CGROUPS", tmp_path)
    monkeypatch.setattr(limits, "MEMBERSHIP", tmp_path / "self")
    monkeypatch.setattr(limits, "USAGE", tmp_path / "statm")
    monkeypatch.setattr(limits, "_resident_limit", limits._resident_limit.__wrapped__)

    def write(files):
        for name, text in ({"self": "0::/"} | files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


@pytest.mark.parametrize(
    "files",
    [
        {"memory.max": 50 * MB, "memory.high": "max"},
        {"memory.max": 90 * MB, "memory.high": 50 * MB},
        {"self": "0::/a/b", "a/memory.high": 50 * MB, "a/b/memory.max": "max"},
        {"self": "4:memory:/a", "memory/a/memory.limit_in_bytes": 50 * MB},
    ],
)
def test_the_tightest_limit_holds(files, group):
    group(files)
    assert limits.memory_limit() == limits.free_memory() == 50 * MB
    limits.require_memory(50 * MB)
    with pytest.raises(MemoryError, match=r"at least 51 MB .* has 50 MB left\. Do less\.$"):
        limits.require_memory(51 * MB, lambda: "Do less.")


def test_what_is_in_use_counts_but_mapped_files_do_not(group):
    group({"memory.max": 5000 * mmap.PAGESIZE, "statm": "9000 4000 3000 1 0 2000 0"})
    assert limits.free_memory() == 4000 * mmap.PAGESIZE


def wide(n_columns, n_classes=2):
    rows = np.arange(2 * n_classes)
    return sp.csr_array((np.ones(len(rows)), (rows, rows)), (len(rows), n_columns)), rows // 2


def ids(n_rows):
    return RNG.random((n_rows, 2)), np.arange(n_rows)


def table(n_rows, n_levels):
    rows = np.arange(n_rows)
    columns = {"town": [f"t{k % n_levels}" for k in rows], "job": [f"j{k % 199}" for k in rows]}
    return columns | {"age": RNG.random(n_rows)}, rows % 2


def texts(n_texts, n_words):
    words = RNG.integers(10, 9999, (n_texts, n_words)).tolist()
    return [" ".join(map(str, own)) for own in words], np.arange(n_texts) % 2


LEVELS = {"town": "category", "job": "category"}
TOO_LARGE = {
    "ids": (lambda: fl.LogisticRegression().fit(*ids(2000)), "2,000 classes.*ovr"),
    "ids, online": (lambda: fl.SGDLogisticRegression().fit(*ids(3000)), "3,000 classes"),
    "index": (lambda: fl.LogisticRegression().fit(*wide(10**7)), "10,000,000 columns.*index"),
    "index, cv": (lambda: fl.LogisticRegressionCV(cv=2).fit(*wide(10**7)), "index"),
    "index, stream": (lambda: fl.SGDLogisticRegression().partial_fit(*wide(10**7)), "index"),
    "index, chunks": (lambda: fl.LogisticRegression().fit_chunks([wide(10**7)]), "index"),
    "conjugate": (lambda: fl.LogisticRegression(solver="newton-cg").fit(*wide(800_000)), "index"),
    "inference": (lambda: fl.infer(*ids(1300)), "1,300 classes. Merge"),
    "ovr": (lambda: fl.LogisticRegression(multi_class="ovr").fit(*wide(10**5, 50)), "50 classes"),
    "path": (lambda: fl.logistic_path(*wide(10**5), Cs=99), "fewer than 99 Cs"),
    "search": (lambda: fl.LogisticRegressionCV(Cs=9999).fit(*wide(400, 100)), "9,999 Cs"),
    "hashed": (lambda: fl.TextClassifier(n_features=2**21).fit(*texts(4, 3)), "n_features=2097152"),
    "idf": (lambda: fl.TextVectorizer(n_features=2**23).fit(["a text"]), "n_features=8388608"),
    "hashed, online": (
        lambda: fl.TextClassifier(online=True, n_features=2**23).partial_fit(*texts(4, 3)),
        "n_features=8388608",
    ),
    "n-grams": (
        lambda: fl.TextVectorizer(ngram_range=(1, 50), n_jobs=1).fit(texts(100, 300)[0]),
        r"ngram_range=\(1, 50\)",
    ),
    "n-grams in Python": (
        lambda: fl.TextVectorizer(ngram_range=(1, 999), tokenizer=str.split).fit(texts(1, 999)[0]),
        r"ngram_range=\(1, 999\)",
    ),
    "levels": (
        lambda: fl.TableEncoder(kinds=LEVELS, sparse=False).fit_transform(table(4000, 2000)[0]),
        "levels of column 'town' alone make 1,999.*sparse=True",
    ),
    "degree": (
        lambda: fl.TableClassifier(degree=9).fit(RNG.random((2000, 6)), np.arange(2000) % 2),
        "lower degree=9",
    ),
    "products of levels": (
        lambda: fl.TableClassifier(kinds=LEVELS, degree=2).fit(*table(16000, 8000)),
        "levels of column 'town'.*degree=2",
    ),
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_a_job_that_cannot_fit_is_refused_by_its_cause(name, group):
    job, cause = TOO_LARGE[name]
    group({"memory.high": 30 * MB})
    with pytest.raises(MemoryError, match=cause):
        job()


def test_the_remedies_work(group):
    group({"memory.high": 30 * MB})
    X, y = RNG.random((8000, 2)), np.arange(8000) % 200
    with pytest.raises(MemoryError, match="ovr"):
        fl.LogisticRegression().fit(X, y)
    assert fl.LogisticRegression(multi_class="ovr").fit(X, y).converged_
    assert fl.LogisticRegression().fit(X, y, np.arange(8000) < 400).converged_
    assert fl.TableEncoder(kinds=LEVELS).fit_transform(table(4000, 2000)[0]).shape == (4000, 2198)


@pytest.mark.parametrize("kind", [fl.LogisticRegression, fl.SGDLogisticRegression])
@pytest.mark.parametrize("method", ["predict_proba", "decision_function"])
def test_too_many_scores_are_refused(kind, method, group):
    model = kind().fit(*wide(10**3, 100))
    group({"memory.max": 30 * MB})
    with pytest.raises(MemoryError, match=r"50,000 rows and 100 classes.*fewer"):
        getattr(model, method)(rows := sp.csr_array((50_000, 10**3)))
    assert (model.predict(rows) == model.intercept_.argmax()).all()  # which goes by blocks


def test_a_command_gives_the_cause(group, tmp_path, capsys):
    (data := tmp_path / "a.svm").write_text("".join(f"{k // 2} 1:{k}\n" for k in range(3000)))
    group({"memory.max": 30 * MB})
    flat = ["--multi-class", "multinomial"]
    assert main(["train", str(data), *flat, "-o", str(tmp_path / "model")]) == 2
    assert "1,500 classes" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and Linux's limits")
@pytest.mark.parametrize(("kind", "field"), [("RLIMIT_AS", 0), ("RLIMIT_DATA", 5)])
def test_resource_limits(kind, field):
    code = f"""
import resource, numpy as np, fastlogit as fl
model = fl.LogisticRegression(n_jobs=1).fit([[0], [1]], [0, 1])
used = int(open("/proc/self/statm").read().split()[{field}]) * resource.getpagesize()
resource.setrlimit(resource.{kind}, (used + 200_000_000,) * 2)
print(model.fit(np.ones((5000, 1)), np.arange(5000) % 200).converged_)
model.fit(np.ones((5000, 1)), np.arange(5000))
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert done.stdout == "True\n"
    assert "This needs at least 600 MB" in done.stderr


@pytest.mark.filterwarnings("ignore:The model's features have no names")
@pytest.mark.parametrize("shape", ["svmlight", "texts", "table", "numbers"])
def test_files_are_scored_in_parts_if_there_are_many_classes(shape, monkeypatch, tmp_path):
    line = "{1} 0:{0}" if shape == "svmlight" else "w{0},{1}" if shape == "texts" else "{0},{1}"
    lines = ["x,y"] * (shape != "svmlight") + [line.format(k % 7, k % 3) for k in range(50)]
    (path := tmp_path / ("a.svm" if shape == "svmlight" else "a.csv")).write_text("\n".join(lines))
    options = (
        {} if shape == "svmlight" else {"label": "y", "text": "x" if shape == "texts" else None}
    )
    files = fl.Files(path, **options)
    if shape == "numbers":
        model = fl.LogisticRegression().fit(np.arange(9.0)[:, None], np.arange(9) % 3)
    else:
        model = fl.fit_files(files)
    (whole,), report = fl.predict_files(model, files), fl.evaluate_files(model, files)
    monkeypatch.setattr(scoring, "BLOCK_SCORES", 45)
    parts = list(fl.predict_files(model, files))
    assert [len(part.labels) for part in parts] == [16, 16, 16, 2]
    np.testing.assert_allclose(np.vstack([part.proba for part in parts]), whole.proba)
    assert fl.evaluate_files(model, files).log_loss == pytest.approx(report.log_loss)
