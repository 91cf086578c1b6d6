"""Runs the user's callbacks beside the event loop."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import inspect
import threading
from collections.abc import Callable
from typing import Any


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
    """Runs the work in a new thread.

    A pool would deadlock once it is full of callbacks that wait for other callbacks, and would
    keep the program from exiting while one waits for input.
    """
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

    threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
    value, error = await outcome
    if error is not None:
        raise error
    return value
