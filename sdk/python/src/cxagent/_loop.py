"""The event loop behind the blocking API, in a thread of its own."""

from __future__ import annotations

import asyncio
import concurrent.futures
import os
import threading
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator
from typing import Any, TypeVar

from .errors import ClientClosedError

T = TypeVar("T")


class Loop:
    """It keeps answering tools and asks while the program's own threads do other things."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._pid = os.getpid()
        self._lock = threading.Lock()
        self._is_closed = False
        self._tasks: set[asyncio.Task[Any]] = set()
        self._thread = threading.Thread(target=self._serve, name="cxagent", daemon=True)
        self._thread.start()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Waits for a coroutine. Ctrl+C cancels it, and lets it clean up."""
        ended: concurrent.futures.Future[asyncio.Task[T]] = concurrent.futures.Future()
        started: list[asyncio.Task[T]] = []

        def start() -> None:
            task = self._loop.create_task(work)
            started.append(task)
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
            task.add_done_callback(ended.set_result)

        try:
            self._require_other_thread()
            if not self._post(start):
                raise ClientClosedError("the client is closed")
        except (RuntimeError, ClientClosedError):
            work.close()
            raise
        try:
            task = ended.result()
        except KeyboardInterrupt:
            self._post(lambda: started[0].cancel())
            ended.result()
            raise
        if task.cancelled():
            raise ClientClosedError("the client is closed")
        return task.result()

    def iterate(self, items: AsyncGenerator[T]) -> Iterator[T]:
        async def step() -> list[T]:
            async for item in items:
                return [item]
            return []

        # The loop closes the generator once that is dropped.
        while batch := self.run(step()):
            yield from batch

    def close(self, cleanup: Coroutine[Any, Any, None]) -> None:
        try:
            self.run(cleanup)
        except ClientClosedError:
            return
        with self._lock:
            if not self._is_closed:
                self._is_closed = True
                self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()

    def _post(self, action: Callable[[], object]) -> bool:
        with self._lock:
            if not self._is_closed:
                self._loop.call_soon_threadsafe(action)
            return not self._is_closed

    def _require_other_thread(self) -> None:
        if os.getpid() != self._pid:
            raise RuntimeError("a Client doesn't survive a fork; make one in each process")
        if threading.current_thread() is self._thread:
            raise RuntimeError(
                "an async callback can't call the blocking Client; "
                "make it a plain function, or use AsyncClient"
            )

    def _serve(self) -> None:
        # Leaving the runner cancels what other threads still wait for.
        with asyncio.Runner(loop_factory=lambda: self._loop):
            self._loop.run_forever()
