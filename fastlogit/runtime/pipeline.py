"""A stream whose items are prepared on several threads at once, and used in their order."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")


def prepare_and_use(
    prepare: Callable[[T], U], use: Callable[[U], object], items: Iterable[T], threads: int
) -> None:
    """use(prepare(item)) for each item. The caller's thread reads them, a few ahead."""
    if threads < 2:
        for item in items:
            use(prepare(item))
        return

    def task(item: T, earlier: Future[None] | None) -> None:
        prepared = prepare(item)
        if earlier is not None:
            earlier.result()  # and if that failed, so does this
        use(prepared)

    waiting: deque[Future[None]] = deque()
    with ThreadPoolExecutor(threads + 1, "fastlogit") as pool:  # one is often waiting its turn
        for item in items:
            waiting.append(pool.submit(task, item, waiting[-1] if waiting else None))
            if len(waiting) > threads + 1:
                waiting.popleft().result()
        if waiting:
            waiting[-1].result()


def prepared_in_order(
    prepare: Callable[[T], U], items: Iterable[T], threads: int
) -> Generator[U, None, None]:
    """prepare(item) for each item, by that many threads beside the caller's. Close it after use.

    Only the caller's thread reads the items and uses the results. Either may wait on a pipe, and
    there Ctrl-C can reach it.
    """
    if not threads:
        yield from map(prepare, items)
        return
    waiting: deque[Future[U]] = deque()
    pool = ThreadPoolExecutor(threads, "fastlogit")
    try:
        unread, fault = iter(items), None
        while not fault:
            try:
                waiting.append(pool.submit(prepare, next(unread)))
            except Exception as error:  # the end, or a fault that comes after what is waiting
                fault = error
            while waiting and (fault or len(waiting) > threads or waiting[0].done()):
                yield waiting.popleft().result()
        if not isinstance(fault, StopIteration):
            raise fault
    finally:
        pool.shutdown(cancel_futures=True)
