"""A connection that replaces itself when it is lost."""

from __future__ import annotations

import asyncio
import collections
import contextlib
import os
import time
import weakref
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Mapping
from pathlib import Path
from typing import Any, TypeVar

from ._connection import Connection
from ._daemon import Daemon, has_stopped
from ._threads import in_thread
from ._wire import Json
from .errors import (
    ClientClosedError,
    ConnectionLostError,
    DaemonStoppedError,
    DaemonUnavailableError,
    UnsupportedVersionError,
)

T = TypeVar("T")

PROTOCOL_VERSION = 1
RESPONSE_SECONDS = 30
POLL_SECONDS = 0.01
# A daemon that crashes on every connection must not be restarted for ever.
MAX_LOSSES_IN_A_MINUTE = 10


class Link:
    """Also owns the client's background tasks, so that closing it ends them."""

    def __init__(self, daemon: Daemon, client_info: Json, env: Mapping[str, str] | None) -> None:
        self._daemon = daemon
        self._client_info = client_info
        self._env = os.environ if env is None else env
        self._is_closed = False
        self._current: Connection | None = None
        self._lock_file = Path()
        self._connecting: asyncio.Task[Connection] | None = None
        self._recoveries = weakref.WeakKeyDictionary[Connection, asyncio.Task[None]]()
        self._losses: collections.deque[float] = collections.deque(maxlen=MAX_LOSSES_IN_A_MINUTE)
        self._tasks: set[asyncio.Task[Any]] = set()

    def env(self) -> dict[str, str]:
        """The environment for a turn. JSON can't carry a variable that is not UTF-8."""
        return {name: value for name, value in self._env.items() if _is_utf8(name + value)}

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        if self._is_closed:
            work.close()
            raise _closed()
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def join(self, task: asyncio.Task[T]) -> T:
        """Waits for a task that others may share, and so leaves it running if this is cancelled."""
        # Every waiter may be gone when it fails, and that is no fault to report.
        task.add_done_callback(lambda it: it.cancelled() or it.exception())
        await asyncio.wait([task])
        if task.cancelled():
            raise _closed()
        return task.result()

    async def close(self) -> None:
        self._is_closed = True
        tasks = self._tasks - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        if self._current:
            self._current.close()
        await asyncio.gather(*tasks, return_exceptions=True)
        # The transport closes its socket in the loop's next round.
        await asyncio.sleep(0)

    async def connection(self) -> Connection:
        """The open connection. If there is none, this connects, and starts the daemon if needed."""
        if self._current and self._current.is_open:
            return self._current
        if self._connecting is None or self._connecting.done():
            self._connecting = self.spawn(self._connect())
        return await self.join(self._connecting)

    async def call_once(self, method: str, params: Json) -> Any:
        """Calls a method that must take effect at most once."""
        while True:
            connection = await self.connection()
            try:
                return await connection.call(method, params)
            except ConnectionLostError:
                if not connection.has_handed_over:
                    raise

    async def call(self, method: str, params: Json) -> Any:
        """Calls a method that is safe to repeat, again after each lost connection."""
        return await self.retry(lambda connection: connection.call(method, params))

    async def retry(self, action: Callable[[Connection], Awaitable[T]]) -> T:
        while True:
            connection = await self.connection()
            try:
                return await action(connection)
            except ConnectionLostError:
                await self.recover(connection)

    async def events(
        self,
        session_id: str,
        after: int,
        prepare: Callable[[Connection], Awaitable[None]] | None = None,
    ) -> AsyncGenerator[tuple[Connection, Json]]:
        """Each event of a session once and in order, with the connection that brought it."""
        while True:
            connection = await self.connection()
            try:
                if prepare:
                    await prepare(connection)
                params = {"sessionId": session_id, "after": after}
                with contextlib.closing(await connection.subscribe("session", params)) as events:
                    while True:
                        event = await events.next()
                        after = event["seq"]
                        yield connection, event
            except ConnectionLostError:
                await self.recover(connection)

    async def recover(self, lost: Connection) -> None:
        """Returns if it is right to connect again, and raises otherwise."""
        if lost.has_handed_over:
            return
        if lost not in self._recoveries:
            self._recoveries[lost] = self.spawn(self._examine_loss())
        await self.join(self._recoveries[lost])

    async def _examine_loss(self) -> None:
        now = time.monotonic()
        if len(self._losses) == MAX_LOSSES_IN_A_MINUTE and now - self._losses[0] < 60:
            raise DaemonUnavailableError("the daemon keeps crashing; see `cxagent daemon logs`")
        self._losses.append(now)
        # A daemon that holds the lock is on its way in or out, or has only lost this connection.
        while (stopped := has_stopped(self._lock_file)) is None:
            if await self._listens() or time.monotonic() > now + RESPONSE_SECONDS:
                return
            await asyncio.sleep(POLL_SECONDS)
        if stopped:
            raise DaemonStoppedError("the daemon was stopped")

    async def _listens(self) -> bool:
        connection = await self._try_socket()
        if connection:
            connection.close()
        return connection is not None

    async def _connect(self) -> Connection:
        for _ in range(3):
            if connection := await self._try_socket():
                self._current = connection
                return connection
            await in_thread(self._daemon.start)
        raise DaemonUnavailableError(
            f"no daemon answers at {self._daemon.socket}; see `cxagent daemon logs`"
        )

    async def _try_socket(self) -> Connection | None:
        if not self._daemon.socket:
            return None
        try:
            connection = await Connection.open(self._daemon.socket)
        except OSError:
            return None
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(connection.close)
            try:
                async with asyncio.timeout(RESPONSE_SECONDS):
                    await self._greet(connection)
            except ConnectionLostError:
                return None
            except TimeoutError:
                message = f"the daemon at {self._daemon.socket} does not answer"
                raise DaemonUnavailableError(message) from None
            on_failure.pop_all()
        return connection

    async def _greet(self, connection: Connection) -> None:
        greeting = {"protocolVersion": PROTOCOL_VERSION, "client": self._client_info}
        reply = await connection.call("initialize", greeting)
        if "clientId" not in reply:
            raise UnsupportedVersionError(
                f"the daemon ({reply['daemon']['version']}) is too old for this package; "
                "upgrade it, and run `cxagent daemon restart --when-idle`"
            )
        connection.client_id = reply["clientId"]
        status = await connection.call("daemon/status", {})
        self._lock_file = Path(status["logFile"]).with_name("daemon.lock")


def _closed() -> ClientClosedError:
    return ClientClosedError("the client is closed")


def _is_utf8(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True
