"""Train a model on labelled text, a table or svmlight rows.

examples:
  fastlogit train reviews.txt -o reviews.model            # fastText's __label__ lines
  fastlogit train mail.csv --label spam --text body --holdout 0.2 -o spam.model
  fastlogit train news.jsonl --threshold f1 --calibrate --valid later.jsonl -o tags.model
  fastlogit train accounts.parquet --label churned --ignore name --cv 5 -o churn.model
  fastlogit train part-*.svm.gz --l1-ratio 1 --memory 2G -o clicks.model
  producer | fastlogit train - --online -o live.model     # later, add --resume

A table's columns are read as numbers, categories, dates or text, and train says which."""

import argparse
import os
import re
import sys
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

import fastlogit
from fastlogit.cli import options
from fastlogit.cli.output import counted, say, show
from fastlogit.io.streams import check_output

KEYWORDS = ["kinds", "decimal", "multi_label", "C", "cv", "alpha", "l1_ratio", "class_weight"]
KEYWORDS += ["tol", "degree", "ngram_range", "analyzer", "min_df", "max_features", "n_features"]
KEYWORDS += ["lowercase", "memory", "folder", "online", "keep_order", "n_jobs", "verbose"]
KEYWORDS += ["char_ngram_range", "token_rules", "max_size", "multi_class"]
KEYWORDS += ["holdout", "threshold", "calibrate", "positive"]
ANALYZERS = ("word", "char", "char_wb", "word+char")
CHARACTER_NGRAMS = (2, 5)  # part of what --analyzer char means
CLASSES_SHOWN = 6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="labelled rows; - is standard input")
    add("-o", "--output", required=True, metavar="MODEL", help="the model file to write")
    add("--text", metavar="COLUMN", help="learn from this column's text and no other column")
    add("--multi-label", action="store_true", help="rows have any number of labels")
    add("-q", "--quiet", dest="verbose", action="store_const", const=False, help="only warnings")
    options.add_column_options(parser, text=True)

    group = parser.add_argument_group("model")
    strength, add = group.add_mutually_exclusive_group().add_argument, group.add_argument
    strength("-C", type=options.positive, metavar="VALUE", help="larger is a weaker penalty")
    strength("--cv", type=options.count, metavar="K", help="choose C by K-fold cross-validation")
    strength("--alpha", type=options.positive, help="the penalty's weight with --online")
    add("--l1-ratio", type=options.share, metavar="R", help="0 is ridge (default), 1 is lasso")
    add("--class-weight", type=_weights, metavar="W", help="balanced, or such as spam=5,ham=1")
    purpose = "auto, the default, is a tree of the labels above 256 of them"
    add("--multi-class", choices=("auto", "tree", "multinomial", "ovr"), help=purpose)
    add("--tol", type=options.share, metavar="GAP", help="the gap at which to stop")
    add("--degree", type=options.count, metavar="N", help="add products of a table's columns")

    group = parser.add_argument_group("held-out rows")
    scored, add = group.add_mutually_exclusive_group().add_argument, group.add_argument
    purpose = "also train without this share of the rows, and print the report on them"
    scored("--holdout", type=options.open_share, metavar="SHARE", help=purpose)
    scored("--valid", action="append", metavar="FILE", help="print the report on this file's rows")
    add("--positive", metavar="LABEL", help="the class that precision, recall and P speak of")
    purpose = "say yes above this probability; f1 learns the best for each label, from folds"
    add("--threshold", type=_threshold, metavar="P", help=purpose)
    purpose = "learn from folds how sure the probabilities should be"
    add("--calibrate", action="store_const", const=True, help=purpose)

    add = parser.add_argument_group("text").add_argument
    add("--ngrams", dest="ngram_range", type=_span, metavar="[MIN-]MAX", help="units in a term")
    add("--analyzer", choices=ANALYZERS, help="units; for characters, 2-5")
    add("--char-ngrams", dest="char_ngram_range", type=_span, metavar="SPAN", help="in word+char")
    add("--token-rules", choices=("unicode", "sklearn"), help="default: unicode, for any script")
    add("--min-df", type=options.count, metavar="N", help="drop terms in fewer texts than this")
    add("--max-features", type=options.count, metavar="N", help="keep the N commonest terms")
    add("--hash", dest="n_features", type=options.count, metavar="N", help="hash into N columns")
    add("--max-size", type=options.file_size, metavar="SIZE", help="of the model, such as 1M")
    add("--keep-case", dest="lowercase", action="store_const", const=False, help="do not lowercase")

    add = parser.add_argument_group("large inputs").add_argument
    add("--memory", type=options.byte_size, metavar="SIZE", help="rows beyond it go to disk")
    add("--spool", dest="folder", help="where they go; default: the temporary folder")
    add("--online", action="store_true", help="make one pass of SGD, in a mixed order")
    add("--keep-order", action="store_true", help="make that pass in the order of the rows")
    add("--resume", nargs="?", const="", metavar="MODEL", help="continue -o's or this online model")
    options.add_input_options(parser)


def run(args: argparse.Namespace) -> None:
    check_output(args.output, [*args.files, *(args.valid or ())])
    _check_valid(args.valid or [], args.files)
    if args.output == "-" and sys.stdout.isatty():
        raise ValueError("A model is not text. Give -o a file name, or redirect standard output.")
    fit_files, keywords = fastlogit.fit_files, options.given(args, *KEYWORDS)
    if args.analyzer in ("char", "char_wb"):
        keywords.setdefault("ngram_range", CHARACTER_NGRAMS)
    started = time.perf_counter()
    if args.resume is not None:
        keywords["resume"] = options.classifier(args.resume or args.output)
    model = fit_files(options.files(args), **keywords)
    seconds = time.perf_counter() - started
    model.save(args.output)
    if args.verbose is None:
        for line in _report(model, seconds, args):
            say(line)
    _print_report(model, args)


def _check_valid(valid: list[str], files: list[str]) -> None:
    """Before the work starts."""
    trained = {name if name == "-" else os.path.realpath(name) for name in files}
    for name in valid:
        if (name if name == "-" else os.path.realpath(name)) in trained:
            raise ValueError(f"--valid names {name}, which is also trained on. Use --holdout.")
        if name != "-":
            os.stat(name)


def _print_report(model: Any, args: argparse.Namespace) -> None:
    report = model.trained_on_.report
    if args.valid:
        report = fastlogit.evaluate_files(model, args.valid, positive=args.positive)
    if report is None:
        if args.positive is not None and not hasattr(model, "positive"):
            say("Warning: For svmlight, --positive has no effect without --holdout or --valid.")
    elif args.output == "-":  # which the model has taken
        for line in str(report).splitlines():
            say(line)
    else:
        show(report)


def _report(model: Any, seconds: float, args: argparse.Namespace) -> Iterator[str]:
    from fastlogit.files.description import class_name, shape_of
    from fastlogit.io.streams import input_name

    source, counts = model.trained_on_, Counter(model.trained_on_.label_counts)
    place = input_name(args.files[0]) if len(args.files) == 1 else f"{len(args.files)} files"
    common = counts.most_common(CLASSES_SHOWN)
    listed = ", ".join(f"{class_name(label)[:40]} ({count:,})" for label, count in common)
    listed += " and others" * (len(counts) > CLASSES_SHOWN)
    classes = counted(len(counts), "label" if model.kind_ == "multilabel" else "class")
    yield f"Read {counted(source.n_rows, 'row')} from {place}, with {classes}: {listed}."
    shape = shape_of(model)
    if shape == "table":
        yield from (f"  {line}" for line in model.encoder_.describe().splitlines())
    elif shape == "texts" and source.dialect.format != "fasttext":
        yield f"The text is the column {source.text!r}; no other feature is used."
    width = getattr(model, "model_", model).n_features_in_
    outcome = f"Trained on {counted(width, 'feature')} in {seconds:.2f} s"
    outcome += " (with the held-out trial)" * bool(args.holdout)
    if args.online or args.resume is not None:
        yield f"{outcome}; the progressive log loss is {model.progressive_loss_:.4f}."
    else:
        inner = getattr(model, "model_", model)  # a classifier of text may leave C to it
        C = inner.C_ if hasattr(inner, "C_") else inner.C
        choice = f"C={C:.4g} (cross-validated)" if args.cv else f"C={C:g}"
        cost = getattr(model, "size_cost_", None)
        gap = f"{cost['gap'][1]:.1e} before weights are dropped" if cost else f"{model.gap_:.1e}"
        yield f"{outcome} with {choice}; the gap to the optimum is at most {gap}."
        if isinstance(inner, fastlogit.LabelTreeClassifier):
            yield "The model is a tree of the labels; --multi-class multinomial gives a flat one."
        if args.max_size:
            yield from _size_cost(cost, args.max_size, model.kind_ == "multilabel")
    yield from _from_folds(model, args)
    if args.output != "-":
        yield f"Saved {args.output}."
    if source.report is not None:
        held = source.report.n_rows
        yield (
            f"A second model, trained on {counted(source.n_rows - held, 'row')}, "
            f"scores as follows on the other {held:,}."
        )


def _from_folds(model: Any, args: argparse.Namespace) -> Iterator[str]:
    if args.cv:
        untuned = args.calibrate or args.threshold == "f1" or isinstance(args.threshold, dict)
        yield (
            f"Over {args.cv} held-out folds, the accuracy is {model.cv_accuracy_:.4f} and the log "
            f"loss {-model.cv_score_:.4f}{', before calibration and thresholds' * untuned}."
        )
    if args.calibrate:
        yield f"Calibrated on held-out folds, with a temperature of {model.temperature_:.3g}."
    if args.threshold == "f1" and model.kind_ == "binary":
        yield f"On held-out folds, F1 is best above a probability of {model.threshold_:.3g}."
    elif args.threshold == "f1":
        low, high = model.threshold_.min(), model.threshold_.max()
        yield f"Each label has a threshold from held-out folds, between {low:.3g} and {high:.3g}."


def _size_cost(cost: dict[str, Any] | None, size: int, several: bool) -> Iterator[str]:
    if not cost:
        yield f"The whole model fits in {size:,} bytes, so that size costs nothing."
        return
    terms, weights = (f"{cost[name][1]:,} of {cost[name][0]:,}" for name in ("terms", "weights"))
    yield f"To fit in {size:,} bytes, it keeps {terms} terms and {weights} weights."
    if "accuracy" in cost:
        measure, (full, small) = "precision at 1" if several else "accuracy", cost["accuracy"]
        yield (
            f"In a trial with {counted(cost['n_tested'], 'row')} held out, that size took the "
            f"{measure} from {full:.4f} to {small:.4f}."
        )


def _span(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(?:(\d+)[-,])?(\d+)", text)
    if not found or not 0 < int(found[1] or 1) <= int(found[2]):
        raise argparse.ArgumentTypeError(f"must be such as 2 or 3-5, not {text!r}")
    return int(found[1] or 1), int(found[2])


def _weights(text: str) -> str | dict[str, float]:
    example = "balanced or such as spam=5,ham=1"
    return text if text == "balanced" else options.by_label(text, options.positive, example)


def _threshold(text: str) -> Any:
    return "f1" if text.lower() == "f1" else options.threshold(text)
