"""The forms that make a file small lose nothing."""

import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastlogit import ModelFileError
from fastlogit.io.model.archive import Archive, archive_size, write_archive
from fastlogit.io.model.sorted_strings import front_coded, text_and_lengths
from fastlogit.io.model.state import State
from fastlogit.io.model.values import Decoder, Encoder

RNG = np.random.default_rng(0)
ARRAYS = {
    "noise": RNG.standard_normal(500),
    "few floats": RNG.choice(np.float32([-0.0, 0.5, np.nan, np.inf, -3]), 500),
    "many codes": RNG.integers(1, 400, 5000) / 7,
    "by column": RNG.integers(1, 9, (30, 40)).T / 2,
    "strided": np.arange(3000, dtype=np.int32)[::3],
    "big-endian": np.arange(500, dtype=">u2"),
    "mostly zeros": np.eye(60),
    "flags": RNG.random(999) < 0.1,
    "words": np.array(["é", "two words", "😀"] * 40),
    "bytes": np.array([b"a", b"bcd"] * 90),
    "objects": np.array(["é", "two words"] * 90, object),
    "days": np.datetime64("2020-01-01") + np.arange(99),
    "empty": np.zeros((0, 3)),
}


def read(path):
    with path.open("rb") as file:
        archive = Archive(file)
        return Decoder(archive, None, {}).decode(archive.document())


@pytest.mark.parametrize("name", ARRAYS)
def test_an_array_comes_back_bit_for_bit(name, tmp_path):
    array, encoder, path = ARRAYS[name], Encoder(lambda _: None, compact=True), tmp_path / "file"
    document = encoder.encode(array)
    write_archive(path, document, encoder.arrays)
    assert path.stat().st_size <= archive_size(document, encoder.arrays)
    found, array = read(path), array.astype(array.dtype.newbyteorder("="))
    assert (found.dtype, found.shape) == (array.dtype, array.shape)
    assert found.flags.fnc == array.flags.fnc
    assert found.flags.writeable
    assert (found == array).all() if name == "objects" else found.tobytes() == array.tobytes()


@pytest.mark.parametrize(
    ("changes", "content"),
    [
        ({"shape": [10**15]}, zlib.compress(bytes(8))),
        ({"shape": [3]}, zlib.compress(bytes(8))),
        ({"dtype": "|O8"}, zlib.compress(bytes(8))),
        ({"dtype": "|b1"}, zlib.compress(b"\2" * 8)),
        ({}, zlib.compress(bytes(8))[:-2]),
        ({}, b"no stream"),
    ],
    ids=lambda _: "",
)
def test_an_unsound_stream_is_refused(changes, content, tmp_path):
    form = {"$": "deflated", "dtype": "|u1", "shape": [8], "order": "C"}
    form["zlib"] = {"$": "array", "member": "arrays/0.npy"}
    write_archive(tmp_path / "file", form | changes, [np.frombuffer(content, np.uint8)])
    with pytest.raises(ModelFileError, match="malformed"):
        read(tmp_path / "file")


@given(
    st.lists(st.text("aÿé\0😀", max_size=4) | st.text("ab", max_size=2).map(("x" * 300).__add__))
)
def test_front_coding_keeps_any_strings(strings):
    encoded = [string.encode() for string in strings]
    whole, lengths = np.frombuffer(b"".join(encoded), np.uint8), list(map(len, encoded))
    state = front_coded(whole, np.cumsum([0, *lengths], dtype=np.int64))
    text, found = text_and_lengths(State(state, "terms"))
    assert (text.tobytes(), found.tolist()) == (whole.tobytes(), lengths)


def test_a_string_cannot_share_more_than_the_last_one_has():
    state = {"shared": np.uint8([0, 2]), "tails": np.frombuffer(b"a\xffb\xff", np.uint8)}
    with pytest.raises(ModelFileError, match="'shared'"):
        text_and_lengths(State(state, "terms"))
