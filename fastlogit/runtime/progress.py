"""A progress bar that appears only when a job turns out to be long."""

import sys
import time
from typing import Any, Self

PATIENCE_SECONDS = 1.0


class Progress:
    """`verbose` None shows the bar on a terminal after a second, True always, and False never."""

    def __init__(self, verbose: bool | int | None, title: str) -> None:
        self._verbose = verbose
        self._title = title
        self._started = time.monotonic()
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    @property
    def visible(self) -> bool:
        if self._verbose is not None:
            return bool(self._verbose)
        waited = time.monotonic() - self._started > PATIENCE_SECONDS
        return waited and sys.stderr is not None and sys.stderr.isatty()

    def show(self, fraction: float, note: str) -> None:
        """Move the bar forward to `fraction`. Call it only when `visible`."""
        if self._bar is None:
            from tqdm import tqdm

            class Bar(tqdm):  # type: ignore[type-arg]
                monitor_interval = 0  # its monitor thread would outlive the call

            layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
            self._bar = Bar(desc=self._title, total=1, bar_format=layout, leave=bool(self._verbose))
        self._bar.set_postfix_str(note, refresh=False)
        self._bar.update(max(min(fraction, 1) - self._bar.n, 0))
