#!/usr/bin/env python3
"""Small models beside those of `fasttext quantize`, at an equal size: small.py [CORPUS ...].

It needs the fasttext package. fastText trains on texts that are already tokenised, and then keeps
each number of rows of its table, retrains and quantises. Its file's size is then our max_size.
Both times run from the texts to the small file, on two threads.
"""

import re
import sys
import tempfile
import time
from pathlib import Path

import fasttext
import numpy as np
from workloads import corpus

from fastlogit import TextClassifier

# fastText's defaults underfit. Narrow vectors suit it best here, as each row then takes few bytes.
CORPORA = {
    "imdb": {"dim": 10, "epoch": 10, "lr": 0.5},
    "20news": {"dim": 20, "epoch": 50, "lr": 1.0},
    "banking77": {"dim": 40, "epoch": 50, "lr": 1.0},
}
SIZES = {"imdb": 500_000, "20news": 1_000_000, "banking77": 200_000}  # which should cost little
CUTOFFS = (2_000, 10_000, 50_000)
THREADS = 2


def tokenised(text):
    return " ".join(re.findall(r"\w+", text.lower()))


def write_lines(path, texts, labels):
    order = np.random.default_rng(0).permutation(len(texts))
    lines = (f"__label__{labels[k]} {tokenised(texts[k])}\n" for k in order)
    path.write_text("".join(lines), encoding="utf-8")
    return str(path)


def race(name, folder):
    train, test = corpus(name, "train"), corpus(name, "test")
    lines, new_lines = write_lines(folder / "train", *train), write_lines(folder / "test", *test)
    start = time.perf_counter()
    options = {"thread": THREADS, "verbose": -1}  # quantize takes 0 for its default
    full = fasttext.train_supervised(lines, wordNgrams=2, **CORPORA[name], **options)
    training = time.perf_counter() - start
    full.save_model(str(folder / "full"))
    ours = TextClassifier(n_jobs=THREADS).fit(*train).score(*test)
    print(f"{name}, at full size: accuracy {ours:.4f} against {full.test(new_lines)[1]:.4f}")
    small = TextClassifier(max_size=SIZES[name], n_jobs=THREADS).fit(*train).score(*test)
    print(f"  {SIZES[name]:9,} bytes: accuracy {small:.4f}")
    for cutoff in CUTOFFS:
        theirs, start = fasttext.load_model(str(folder / "full")), time.perf_counter()
        tuned = {key: CORPORA[name][key] for key in ("epoch", "lr")}
        theirs.quantize(lines, cutoff=cutoff, retrain=True, qnorm=True, **tuned, **options)
        theirs.save_model(str(folder / "theirs"))
        their_time = training + time.perf_counter() - start
        size, start = (folder / "theirs").stat().st_size, time.perf_counter()
        model = TextClassifier(max_size=size, n_jobs=THREADS).fit(*train)
        model.save(folder / "ours")
        our_time = time.perf_counter() - start
        print(
            f"  {size:9,} bytes: accuracy {model.score(*test):.4f} against "
            f"{theirs.test(new_lines)[1]:.4f}; {our_time:.2f} s against {their_time:.2f} s",
            flush=True,
        )


if __name__ == "__main__":
    for name in sys.argv[1:] or CORPORA:
        with tempfile.TemporaryDirectory() as folder:
            race(name, Path(folder))
