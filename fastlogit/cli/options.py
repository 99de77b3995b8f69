"""Options that several commands share. Nothing heavy is imported here."""

import argparse
import codecs
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import fastlogit

FORMATS = ("csv", "tsv", "jsonl", "parquet", "xlsx", "fasttext", "svmlight")


def add_input_options(parser: argparse.ArgumentParser, svmlight: bool = True) -> None:
    add = parser.add_argument_group("reading (found out, or as in training)").add_argument
    add("--format", choices=FORMATS)
    add("--encoding", type=_encoding, help="of text that is not UTF-8")
    purpose = r"between a CSV's cells; \t is a tab"
    add("--delimiter", type=lambda mark: mark.replace(r"\t", "\t"), metavar="C", help=purpose)
    add("--quote", metavar="C", help="around them; '' for none")
    add("--skip", type=partial(count, least=0), metavar="N", help="the lines above the header")
    add("--sheet", metavar="NAME", help="of a workbook")
    add("--columns", type=lambda s: s.split(","), metavar="A,B,...", help="if there is no header")
    if svmlight:
        add("--first-index", type=int, choices=(0, 1), help="of svmlight's features; default: 0")
    purpose = "the most threads; default: every core"
    parser.add_argument("--threads", dest="n_jobs", type=count, metavar="N", help=purpose)


def add_column_options(parser: argparse.ArgumentParser, text: bool = False) -> None:
    add = parser.add_argument_group("columns of a table").add_argument
    add("--label", metavar="COLUMN", help="the outcome; default: label")
    for name, purpose in (
        ("ignore", "leave a column out"),
        ("category", "read a column as a category, even if it holds numbers"),
        ("number", "read a column as numbers, even if it looks like an identifier or a code"),
        *[("text-column", "read a column as text, beside the other columns")] * text,
    ):
        kind, purpose = name.removesuffix("-column"), f"{purpose}; may be repeated"
        add(f"--{name}", dest="kinds", action=_Kind, const=kind, metavar="COLUMN", help=purpose)
    add("--decimal", choices=".,", metavar="MARK", help=". or , ; default: told from the cells")


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    """A model, the files to apply it to, and how."""
    add = parser.add_argument
    add("model", metavar="MODEL", help="a file that train wrote")
    add("files", nargs="+", metavar="FILE", help="rows; - is standard input")
    add("--text", metavar="COLUMN", help="default: the one used in training")
    purpose = "say yes above this probability, or such as a=0.2,b=0.4; default: the model's"
    add("--threshold", type=threshold, metavar="P", help=purpose)
    add_input_options(parser)


def given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Those of the options that the user gave. The defaults of the rest are the library's."""
    return {name: vars(args)[name] for name in names if vars(args).get(name) is not None}


def files(args: argparse.Namespace) -> Any:
    dialect = given(args, "format", "encoding", "delimiter", "quote", "skip", "sheet", "columns")
    roles = given(args, "label", "text", "id", "first_index")
    return fastlogit.Files(*args.files, **roles, **dialect)


def classifier(path: str, n_jobs: int | None = None, threshold: Any = None) -> Any:
    model = fastlogit.load(path)
    if not hasattr(model, "predict_proba"):
        raise ValueError(f"{path} holds a {type(model).__name__}, which is not a classifier.")
    if threshold is not None:
        from fastlogit.files.labels import thresholds_by_label
        from fastlogit.problem.labels import check_threshold

        check_threshold(len(model.classes_), model.kind_)
        if isinstance(threshold, dict):
            several = model.kind_ == "multilabel"
            threshold = thresholds_by_label(threshold, model.classes_, several, model.threshold_)
        model.set_params(threshold=threshold)
    return model.set_params(n_jobs=n_jobs)  # those of training say nothing about this machine


class _Kind(argparse.Action):
    """Adds a column to the dict of kinds."""

    def __call__(self, parser: Any, args: Any, column: Any, option: Any = None) -> None:
        args.kinds = args.kinds or {}
        if args.kinds.setdefault(column, self.const) != self.const:
            parser.error(f"the options give the column {column!r} two roles")


def _bounded(wanted: str, accepts: Callable[[float], bool]) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            if accepts(float(text)):
                return float(text)
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"must be {wanted}, not {text!r}")

    return parse


share = _bounded("a number from 0 to 1", lambda value: 0 <= value <= 1)
open_share = _bounded("a share above 0 and below 1, such as 0.2", lambda value: 0 < value < 1)
positive = _bounded("a positive number", lambda value: value > 0)


def threshold(text: str) -> float | dict[str, float]:
    return by_label(text, share, "such as a=0.2,b=0.4") if "=" in text else share(text)


def by_label(text: str, parse: Callable[[str], float], example: str) -> dict[str, float]:
    pairs = [pair.rpartition("=") for pair in text.split(",")]
    if not all(label for label, _, _ in pairs):
        raise argparse.ArgumentTypeError(f"must be {example}, not {text!r}")
    return {label: parse(value) for label, _, value in pairs}


def count(text: str, least: int = 1) -> int:
    wanted = f"a whole number, {least} or more"
    return int(_bounded(wanted, lambda value: value >= least and value.is_integer())(text))


def byte_size(text: str, thousand: int = 1024) -> int:
    found = re.fullmatch(r"(\d+\.?\d*) *([KMGT]?)I?B?", text.upper())
    if not found:
        raise argparse.ArgumentTypeError(f"must be a size such as 500M or 2G, not {text!r}")
    return round(float(found[1]) * thousand ** " KMGT".index(found[2] or " "))


def file_size(text: str) -> int:
    """1M is a million bytes, which is within either meaning; 1Mi is 2**20."""
    if size := byte_size(text, 1024 if "I" in text.upper() else 1000):
        return size
    raise argparse.ArgumentTypeError(f"must be a size such as 500K or 1M, not {text!r}")


def _encoding(name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name!r} is not a known encoding") from None
