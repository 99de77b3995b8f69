import io
import json
import pickle
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from fastlogit import ModelFileError, load

SOUND = Path(__file__).parents[2] / "fixtures" / "format1_logistic_cv.flm"
POSITIONS, VALUES, INTERCEPT = "arrays/1.npy", "arrays/2.npy", "arrays/3.npy"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.flm"


def members():
    with zipfile.ZipFile(SOUND) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def assert_refused(path, changes, cause, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in (members() | changes).items():
            archive.writestr(name, content)
    with pytest.raises(ModelFileError, match=rf"model\.flm: .*{cause}"):
        load(path)


def npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


def test_a_cut_or_altered_file_is_refused_or_unharmed(path):
    content, sound = SOUND.read_bytes(), load(SOUND)
    for at in range(0, len(content), 7):
        path.write_bytes(content[:at])
        with pytest.raises(ModelFileError, match=r"cut short|empty"):
            load(path)
        path.write_bytes(content[:at] + bytes([content[at] ^ 0x81]) + content[at + 1 :])
        with suppress(ModelFileError):  # a date in a header, say, is of no consequence
            assert pickle.dumps(load(path)) == pickle.dumps(sound)


@pytest.mark.parametrize(
    ("place", "value", "cause"),
    [
        ("version", 3, "format 3.*upgrade"),
        ("format", "other", "not a fastlogit model"),
        ("model", [], "no estimator"),
        ("model.class", "os.system", "does not have"),
        ("model.parameters.later", 1, "'later'"),
        ("model.parameters.threshold", "high", "threshold"),
        ("model.parameters.cv", json.loads("[" * 200 + "]" * 200), "nested"),
        ("model.state.kind", "binary", "'classes'"),
        ("model.state.coef", [1.0], "'coef'"),
        ("model.state.coef.shape", [3, 10**12], "too large"),
        ("model.state.coef.shape", [3, 2], "malformed"),
        ("model.state.coef.shape", [4, 100], "shape"),
        ("model.state.intercept.member", VALUES, "used twice"),
        ("model.state.classes", {"$": "objects", "shape": [3], "items": [1, 1, 2]}, "distinct"),
        ("model.state.fit.gap", "small", "'gap'"),
    ],
)
def test_an_unsound_document_is_refused(place, value, cause, path):
    node = document = json.loads(members()["model.json"])
    *parents, key = place.split(".")
    for parent in parents:
        node = node[parent]
    node[key] = value
    assert_refused(path, {"model.json": json.dumps(document)}, cause)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("model.json", "[" * 100_000, "damaged"),
        (INTERCEPT, npy([0, np.nan, 0]), "finite"),
        (INTERCEPT, npy([0, 1, 0]), "float64"),
        (INTERCEPT, npy(np.array([print], object)), "plain values"),
        (INTERCEPT, npy(np.zeros(3)).replace(b"(3,), }" + b" " * 9, b"(3000000000,), }"), "fill"),
        (POSITIONS, npy(np.zeros(3, np.uint16)), "malformed"),
    ],
    ids=lambda _: "",
)
def test_an_unsound_member_is_refused(name, content, cause, path):
    assert_refused(path, {name: content}, cause)


def test_nothing_is_inflated_or_unpickled(path):
    assert_refused(path, {VALUES: bytes(10**6)}, "compressed", zipfile.ZIP_DEFLATED)
    path.write_bytes(pickle.dumps(load(SOUND)))
    with pytest.raises(ModelFileError, match="not a model file"):
        load(path)
