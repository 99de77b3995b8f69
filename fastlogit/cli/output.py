"""What the commands write: messages and results."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from fastlogit.io.streams import STANDARD_OUTPUT, check_output, naming_file
from fastlogit.runtime.display import printable


def say(message: str) -> None:
    """Write one line to standard error, so that standard output holds only results."""
    if sys.stderr is not None:
        with suppress(OSError):  # a message that nobody reads is no reason to lose a model
            print(printable(message), file=sys.stderr)


def show(*results: object, sep: str = " ") -> None:
    with naming_file(STANDARD_OUTPUT):
        print(*results, sep=sep)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def check_plot(path: str, inputs: Iterable[str]) -> Any:
    """`check_output` for a figure. It gives the module that draws them."""
    from fastlogit.plots import figures

    check_output(path, inputs)
    figures.format_of(path)
    return figures
