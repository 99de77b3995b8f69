#!/usr/bin/env python3
"""Many labels: labels.py [corpora] [growth] [softmax].

`corpora` needs the omikuji package, which runs at its defaults on two threads, from a file of rows
that are already vectorised. fastlogit starts from the raw text. Each run has a process of its own,
so that its peak memory can be read.
"""

import multiprocessing
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np
from measure import run_named
from workloads import corpus

from fastlogit import LabelTreeClassifier, TextClassifier

sys.path.insert(0, str(Path(__file__).parents[1]))
from suites.data import topics


def timed(call):
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def as_list(label):
    return label if isinstance(label, list) else [label]


def apart(job, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        figures = pool.submit(with_peak, job, *arguments).result()
    return ", ".join(f"{name} {value:.3g}" for name, value in figures.items())


def with_peak(job, *arguments):
    return job(*arguments) | {"GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20}


def tree(texts, labels, new_texts, folder, multi_class="tree"):
    model, train = timed(lambda: TextClassifier(multi_class=multi_class).fit(texts, labels))
    (top, _), predict = timed(lambda: model.predict_top(new_texts, 5))
    model.save(folder / "model")
    return train, predict, top[:, 0].tolist()


def flat(*arguments):
    return tree(*arguments, "multinomial")


def omikuji(texts, labels, new_texts, folder):
    from omikuji import Model

    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(1, 2)
    vectorizer = TextClassifier()._new_encoder()
    X, new = vectorizer.fit_transform(texts), vectorizer.transform(new_texts)
    names = sorted({name for label in labels for name in as_list(label)})
    number = {name: str(k) for k, name in enumerate(names)}

    def pairs(rows):
        rows.sort_indices()
        for a, b in pairwise(rows.indptr):
            yield list(zip(rows.indices[a:b].tolist(), rows.data[a:b].tolist(), strict=True))

    with open(folder / "rows", "w") as file:
        print(*X.shape, len(names), file=file)
        for label, row in zip(labels, pairs(X), strict=True):
            own = ",".join(number[name] for name in as_list(label))
            print(own, *(f"{j}:{value:.6g}" for j, value in row), file=file)
    model, train = timed(lambda: Model.train_on_data(str(folder / "rows"), n_threads=2))
    (folder / "rows").unlink()
    model.save(str(folder / "model"))
    model.densify_weights(0.1)
    rows = list(pairs(new))
    top, predict = timed(lambda: [model.predict(row, top_k=5) for row in rows])
    return train, predict, [names[row[0][0]] for row in top]


def on_corpus(run, name):
    new_texts, truth = corpus(name, "test")
    with tempfile.TemporaryDirectory() as folder:
        train, predict, best = run(*corpus(name, "train"), new_texts, Path(folder))
        size = sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file())
    right = np.mean([label in as_list(own) for label, own in zip(best, truth, strict=True)])
    return {"train": train, "predict": predict, "MB": size / 1e6, "P@1": right}


def generated(n_rows, n_labels):
    X, y = topics(n_rows + 10_000, n_labels)
    model, train = timed(lambda: LabelTreeClassifier().fit(X[:n_rows], y[:n_rows]))
    best, predict = timed(lambda: model.predict(X[n_rows:]))
    return {"train": train, "predict": predict, "P@1": np.mean(best == y[n_rows:])}


def corpora():
    for name in ("cooking", "hypernyms", "relations"):
        for run in (omikuji, tree):
            print(f"{name:10} {run.__name__:8}", apart(on_corpus, run, name), flush=True)


def growth():
    for n_labels in (10_000, 100_000):
        print(
            f"A million rows, {n_labels:,} labels:", apart(generated, 10**6, n_labels), flush=True
        )


def softmax():
    print("hypernyms, flat:", apart(on_corpus, flat, "hypernyms"))


if __name__ == "__main__":
    run_named(corpora, growth, softmax)
