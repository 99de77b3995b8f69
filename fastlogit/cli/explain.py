"""Show why a text or a row gets its label, or what a model has learnt.

examples:
  fastlogit explain spam.model "You have won a prize"
  fastlogit explain spam.model - < message.txt
  fastlogit explain churn.model '{"age": 41, "town": "Oslo"}'
  fastlogit explain spam.model --top 20

Without TEXT it lists each class's strongest words or features."""

import argparse
import json
import sys
from contextlib import suppress
from typing import Any

from fastlogit.cli.options import classifier, count
from fastlogit.cli.output import show
from fastlogit.runtime.display import printable, wants_colour


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file that train wrote")
    parser.add_argument(
        "text", nargs="?", metavar="TEXT", help="a text, or a row as JSON; - is standard input"
    )
    parser.add_argument(
        "--top", type=count, metavar="K", help="features for each class; default: 10"
    )


def run(args: argparse.Namespace) -> None:
    from fastlogit.files.description import class_name, shape_of

    model = classifier(args.model)
    if args.text is None:
        for label, features in model.top_features(args.top or 10).items():
            show(printable(class_name(label)))
            for name, weight in features:
                show(f"  {weight:+10.4g}  {printable(name)}")
    elif args.top:
        raise ValueError("--top lists a model's features, so it does not go with TEXT.")
    elif hasattr(model, "explain"):
        text = _standard_input() if args.text == "-" else args.text
        row = _cells(text) if shape_of(model) == "table" else text
        show(model.explain(row).render(wants_colour(sys.stdout)))
    else:
        raise ValueError(f"{args.model} is not a model of text or of a table, so leave out TEXT.")


def _cells(text: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(cells := json.loads(text), dict):
            return {name: [cell] for name, cell in cells.items()}
    raise ValueError('This is a model of a table, so give TEXT as a row such as {"age": 41}.')


def _standard_input() -> str:
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError("The text on standard input is not UTF-8. Save it as that.") from None
