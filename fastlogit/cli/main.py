"""The `fastlogit` command.

A command is a module of this package, named in COMMANDS, with `add_arguments(parser)` and
`run(args)`. The first line of its docstring is its summary, and the rest ends its help. All of
them are imported for `fastlogit --help`, so each uses the library only inside its functions.
A ValueError or an OSError is the user's mistake, and is reported in a sentence. An option's `dest`
is the library's keyword, which messages put in backticks so that it can be respelt here.
"""

import argparse
import atexit
import gc
import io
import os
import re
import signal
import sys
import threading
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from fastlogit.cli.output import say, show
from fastlogit.io.streams import STANDARD_OUTPUT, naming_file
from fastlogit.version import __version__

COMMANDS = ("demo", "train", "predict", "evaluate", "explain", "summary")
CLOSED_PIPE = 141  # what a shell reports for SIGPIPE
OBJECTS_BETWEEN_COLLECTIONS = 100_000  # about as many as the imports make
EXAMPLES = """\
examples:
  fastlogit demo
  fastlogit train mail.csv --label spam --text body -o spam.model
  fastlogit evaluate spam.model held-out.csv
  fastlogit predict spam.model inbox.csv --id message_id -o scores.csv
  fastlogit explain spam.model "You have won a prize"
  fastlogit summary admissions.csv --label admit

`fastlogit COMMAND --help` gives a command's options. A FILE of - is standard input."""


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(formatter_class=formatter, allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        say(f"{self.prog}: {message} (see {self.prog} --help).")
        sys.exit(2)

    def _print_message(self, message: str, file: Any = None) -> None:
        show(message.removesuffix("\n"))  # argparse would pass over a write that fails

    def respelt(self, message: str) -> str:
        """The library's message, with options in place of its keywords."""

        def options(keyword: re.Match[str]) -> str:
            own = (action for action in self._actions if action.dest == keyword[1])
            return " or ".join(o for action in own for o in action.option_strings) or keyword[0]

        return re.sub(r"`(\w+)`", options, message).replace("firth=True", "--firth")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return the process's exit status."""
    _replace_closed_streams()
    try:
        try:
            _run(sys.argv[1:] if argv is None else list(argv))
        finally:
            _flush()
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except (ValueError, OSError, ModuleNotFoundError, MemoryError) as error:
        if isinstance(error, BrokenPipeError) and error.filename == STANDARD_OUTPUT:
            return CLOSED_PIPE  # in silence: a reader such as head has all that it wants
        say(f"fastlogit: {_sentence(error)}")
        return 2
    return 0


def _flush() -> None:
    try:
        with naming_file(STANDARD_OUTPUT):
            sys.stdout.flush()
    except OSError:  # spare Python's last flush, which would fail too
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def _run(argv: list[str]) -> None:
    about = "Fast, exact logistic regression on text, tables and svmlight files."
    parser = Parser(prog="fastlogit", description=about, epilog=EXAMPLES)
    parser.add_argument("--version", action="version", version=f"fastlogit {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    chosen = [name for name in argv[:1] if name in COMMANDS]
    for name in chosen or COMMANDS:
        module = import_module(f"fastlogit.cli.{name}")
        summary, _, rest = (module.__doc__ or "").partition("\n\n")
        command = commands.add_parser(name, help=summary, description=summary, epilog=rest)
        command.set_defaults(run=module.run, respelt=command.respelt)
        module.add_arguments(command)
    if chosen:  # so that files may come between and after options
        args = commands.choices[argv[0]].parse_intermixed_args(argv[1:])
    else:
        args = parser.parse_args(argv or ["--help"])
    _prepare_process()
    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        said: set[str] = set()

        def warn(message: Warning | str, *_: object, **__: object) -> None:
            if str(message) not in said:
                said.add(str(message))
                say(f"Warning: {args.respelt(str(message))}")

        warnings.showwarning = warn
        try:
            args.run(args)
        except ValueError as error:
            raise ValueError(args.respelt(str(error))) from None


def _replace_closed_streams() -> None:
    """A service may be started without them, and Python then has None in their place.

    Neither stand-in is writable, so that results are not lost in silence.
    """
    for name, mode in (("stdin", "r"), ("stdout", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.open(os.devnull, os.O_RDONLY), mode))  # noqa: SIM115


def _prepare_process() -> None:
    if "numpy" not in sys.modules:
        # OpenBLAS starts a thread for each core as it loads, and they spin, taking ours.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        # Most objects are the modules', which last. Searching them for cycles finds nothing.
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
        if threading.current_thread() is threading.main_thread():  # unwind, removing drafts
            signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _sentence(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        cause = error.strerror.removesuffix(".")
        return f"{error.filename}: {cause}." if error.filename else f"{cause}."
    return " ".join(str(error).splitlines()) or "There is not enough memory."
