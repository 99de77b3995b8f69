"""Seeded inputs, built in slices so that making them does not set the peak memory."""

import numpy as np
import scipy.sparse as sp

SLICE = 2000


def text(n=40_000, d=100_000, classes=2, length=60):
    """Rows of words whose frequencies follow Zipf's law, weighted by rarity."""
    rng = np.random.default_rng(0)
    indices, values = np.empty((n, length), np.int32), np.empty((n, length))
    for first in range(0, n, SLICE):
        rows = slice(first, first + SLICE)
        ranks = np.sort(d ** rng.random(indices[rows].shape) - 1).astype(np.int32)
        indices[rows] = ranks + np.arange(length)  # no word twice in a row
        rarity = np.log(2 + ranks)
        values[rows] = rarity / np.linalg.norm(rarity, axis=1, keepdims=True)
    indptr = np.arange(0, n * length + 1, length, dtype=np.int32)
    X = sp.csr_array((values.ravel(), indices.ravel(), indptr), (n, d + length))
    return X, _labels(X, classes, rng)


def sentences(n=20_000, classes=2, length=150, words=100_000):
    """Texts of made-up words whose frequencies follow Zipf's law, with their labels."""
    X, y = text(n, words, classes, length)
    rng = np.random.default_rng(0)
    sizes = 2 + rng.binomial(np.log2(2 + np.arange(X.shape[1])).astype(int), 0.4)
    letters = rng.integers(97, 123, (len(sizes), sizes.max()), np.uint8)
    spellings = [row[:size].tobytes().decode() for row, size in zip(letters, sizes, strict=True)]
    rows = X.indices.reshape(n, length)
    return [" ".join([spellings[k] for k in rng.permutation(row).tolist()]) for row in rows], y


def topics(n=100_000, n_labels=1000, d=500_000, length=24):
    """Short rows with a class each. The classes' sizes fall with their rank, and a row's words come
    from its class, from that one's three ever wider families, and from the whole language."""
    rng = np.random.default_rng(0)
    y = rng.permutation(n_labels)[(n_labels * rng.random(n) ** 2).astype(int)]
    indices = np.empty((n, length), np.int32)
    for first in range(0, n, SLICE):
        own = y[first : first + SLICE, None]
        level = rng.integers(0, 8, (len(own), length))
        topic = (own >> 4 * level) * 8 + level
        word = (topic * 7919 + (40 ** rng.random(level.shape)).astype(int) * 104_729) % d
        common = (d ** rng.random(level.shape)).astype(int) - 1
        indices[first : first + SLICE] = np.where(level < 4, word, common)
    values = np.full(indices.size, length**-0.5, np.float32)
    indptr = np.arange(0, indices.size + 1, length, dtype=np.int32)
    X = sp.csr_array((values, indices.ravel(), indptr), (n, d))
    X.sum_duplicates()
    return X, y


def table(n=100_000, d=50, classes=2):
    """Correlated columns of very different sizes."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, d))
    X += rng.standard_normal((n, 1))
    y = _labels(X, classes, rng)
    X *= np.geomspace(0.1, 1000, d)
    return X, y


def _labels(X, classes, rng):
    truth = rng.standard_normal((X.shape[1], classes)) * (rng.random((X.shape[1], 1)) < 0.3)
    scores = X @ truth
    scores = 3 * (scores - scores.mean(axis=0)) / scores.std(axis=0)
    return (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


INPUTS = {"text": text, "table": table, "tiny": lambda **given: table(500, 20, **given)}
