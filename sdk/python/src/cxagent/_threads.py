"""Runs the user's callbacks beside the event loop."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import functools
import inspect
import os
import queue
import threading
from collections.abc import Callable
from typing import Any

IDLE_SECONDS = 10


class _Workers:
    """Threads that are reused, as starting one takes longer than most calls.

    Unlike a `ThreadPoolExecutor`, this has no limit that callbacks which wait for each other could
    reach, and lets the program exit while a callback waits for input.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)

    def submit(self, job: Callable[[], None]) -> None:
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._work, name="cxagent-callback", daemon=True).start()
        self._jobs.put(job)

    def _work(self) -> None:
        while True:
            try:
                self._jobs.get(timeout=IDLE_SECONDS)()
                self._idle.release()
            except queue.Empty:
                # If no thread counts as idle, a job is on its way to this one.
                if self._idle.acquire(blocking=False):
                    return


_workers = _Workers()
# A forked process has none of its parent's threads.
os.register_at_fork(after_in_child=_workers.reset)


async def run_callback(callback: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Runs an async function on the loop, and any other in a thread."""
    try:
        if inspect.iscoroutinefunction(callback):
            return await callback(*args, **kwargs)
        value = await in_thread(lambda: callback(*args, **kwargs))
        return await value if inspect.isawaitable(value) else value
    except asyncio.CancelledError as error:
        task = asyncio.current_task()
        if task and task.cancelling():
            raise
        # This is the callback's own failure, for which the daemon still needs an answer.
        raise RuntimeError("something that the callback waited for was cancelled") from error


async def in_thread(work: Callable[[], Any]) -> Any:
    """Runs the work in another thread, with this task's context."""
    loop = asyncio.get_running_loop()
    outcome: asyncio.Future[tuple[Any, BaseException | None]] = loop.create_future()

    def settle(value: Any, error: BaseException | None) -> None:
        if not outcome.done():
            outcome.set_result((value, error))

    def run() -> None:
        value, error = None, None
        try:
            value = work()
        except BaseException as raised:
            error = raised
        # The loop is closed if the program has stopped waiting.
        with contextlib.suppress(RuntimeError):
            loop.call_soon_threadsafe(settle, value, error)

    _workers.submit(functools.partial(contextvars.copy_context().run, run))
    value, error = await outcome
    if error is not None:
        raise error
    return value
