#!/usr/bin/env python3
"""Time `fastlogit predict` on JSON Lines beside the library on texts in memory: scoring.py [MB].

The last figure of a line is the command's share of the library's speed. The command's time is
that of a whole process, which also loads the model and writes its output to disk.
"""

import json
import sys
import tempfile
from functools import partial
from itertools import cycle
from pathlib import Path

from measure import compare, fastlogit_command
from workloads import corpus

from fastlogit import TextClassifier

JOBS = {  # each with the share that it should reach
    "predict; aim 0.6": ["--id", "id", "-o", "scores.csv"],
    "predict --keep; aim 0.5": ["--keep", "-o", "kept.jsonl"],
    "predict --keep --only": ["--keep", "--only", "1", "-o", "kept.jsonl"],
}


def write_corpus(path, reviews, size):
    """The reviews over and over, as records like those of a crawl. It gives their texts."""
    texts = []
    with open(path, "wb") as file:
        for number, text in enumerate(cycle(reviews)):
            record = {"id": number, "text": text, "meta": {"source": "imdb", "length": len(text)}}
            file.write(json.dumps(record).encode() + b"\n")
            texts.append(text)
            if file.tell() >= size:
                return texts


def main(megabytes="500"):
    model = TextClassifier().fit(*corpus("imdb", "train"))
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model"))
        reviews = corpus("imdb", "test")[0]
        texts = write_corpus(Path(folder, "corpus.jsonl"), reviews, float(megabytes) * 1e6)
        for name, options in JOBS.items():
            ours = fastlogit_command("predict", "model", "corpus.jsonl", *options, cwd=folder)
            compare(f"{megabytes} MB, {name}", ours, partial(model.predict_proba, texts), rounds=3)


if __name__ == "__main__":
    main(*sys.argv[1:])
