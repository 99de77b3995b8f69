"""A progress bar that appears only when a job turns out to be long."""

import sys
import threading
import time
from typing import Any, Self

PATIENCE_SECONDS = 1.0


class Progress:
    """`verbose` None shows the bar on a terminal after a second, True always, and False never.

    Set `steps` to the number of equal parts in the job. Any thread may report.
    """

    def __init__(self, verbose: bool | int | None, title: str) -> None:
        self.steps = 1
        self._finished = 0
        self._verbose = verbose
        self._title = title
        self._started = time.monotonic()
        self._lock = threading.Lock()
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._verbose = False
            if self._bar is not None:
                self._bar.close()

    @property
    def visible(self) -> bool:
        if self._verbose is not None:
            return bool(self._verbose)
        waited = time.monotonic() - self._started > PATIENCE_SECONDS
        return waited and sys.stderr is not None and sys.stderr.isatty()

    def finish_step(self) -> None:
        with self._lock:
            self._finished += 1
        if self._bar is not None:
            self.show(0, None)

    def show(self, fraction: float, note: str | None) -> None:
        """Move the bar on to `fraction` of the current step."""
        with self._lock:
            if not self.visible:
                return
            self._bar = self._new_bar() if self._bar is None else self._bar
            if self.steps > 1:
                note = f"{self._finished} of {self.steps} fits"
            if note:
                self._bar.set_postfix_str(note, refresh=False)
            done = min((self._finished + fraction) / self.steps, 1)
            self._bar.update(max(done - self._bar.n, 0))

    def _new_bar(self) -> Any:
        from tqdm import tqdm

        class Bar(tqdm):  # type: ignore[type-arg]
            monitor_interval = 0  # its monitor thread would outlive the call

        Bar.set_lock(threading.RLock())  # its own lock is a semaphore between processes
        layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
        return Bar(
            desc=self._title, total=1, bar_format=layout, leave=bool(self._verbose), miniters=0
        )
