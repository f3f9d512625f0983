"""Host work that goes on in the background, so that an accelerator need not wait for it."""

import collections
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any


class Backlog:
    """Runs jobs in threads, and hands on their results in order, in the caller's thread.

    Args:
        threads: The most jobs that may be unfinished. With none, each runs when it is added.
    """

    def __init__(self, threads: int) -> None:
        self._threads, self._pool = threads, ThreadPoolExecutor(max(1, threads))
        self._pending: collections.deque[tuple[Future[Any], Callable[[Any], None]]]
        self._pending = collections.deque()

    def add(self, job: Callable[[], Any], then: Callable[[Any], None]) -> None:
        """Starts a job, once a thread is free. `then` will be called with its result."""
        if self._threads:
            self.finish(leaving=self._threads - 1)
            self._pending.append((self._pool.submit(job), then))
        else:
            then(job())

    def finish(self, leaving: int = 0) -> None:
        """Waits for the oldest jobs, and hands on their results, until at most some are left."""
        while len(self._pending) > leaving:
            future, then = self._pending[0]
            then(future.result())
            self._pending.popleft()  # Only now, in case a signal cuts the wait short.
