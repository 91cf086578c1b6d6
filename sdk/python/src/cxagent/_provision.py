"""What one client gives one session, and must give it again on each new connection."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Sequence

from ._connection import Connection, log
from ._link import Link
from ._tools import AnyTool, Tool
from ._wire import Json, params
from .errors import (
    AlreadyAnsweredError,
    ConnectionLostError,
    CxagentError,
    DaemonStoppedError,
    NameTakenError,
    OverLimitError,
    ToolError,
)

# For a moment after a connection has ended, the daemon may still hold its tools' names.
RELEASE_SECONDS = 2


class Provision:
    """Provides tools, unsaved files and MCP servers, and answers the calls of the tools."""

    def __init__(self, link: Link, session_id: str) -> None:
        self.tools: dict[str, AnyTool] = {}
        # The daemon keeps a session's own servers in memory only.
        self.mcp: Json | None = None
        self._link = link
        self._session_id = session_id
        self._unsaved: list[str] = []
        self._lock = asyncio.Lock()
        self._provided_on: Connection | None = None
        self._server: asyncio.Task[None] | None = None
        self._position = 0
        self._calls: dict[str, asyncio.Task[None]] = {}

    async def replace(self, tools: Sequence[AnyTool], unsaved: list[str], head: int) -> None:
        """If the daemon refuses the new lists, the old ones stay."""
        for tool in tools:
            if not isinstance(tool, Tool):
                raise TypeError(f"{tool!r} is no tool; put @tool above the function")
        if self._is_idle():
            self._position = max(self._position, head)

        async def send(connection: Connection) -> None:
            async with self._lock:
                await self._provide(connection, tools, unsaved)
                self.tools = {tool.name: tool for tool in tools}
                self._unsaved = unsaved
                if not self.mcp:
                    self._provided_on = connection

        await self._link.retry(send)
        await self.ensure()

    async def ensure(self) -> None:
        """Returns once the daemon has it all, as it must before a turn starts."""
        if self.tools or self._unsaved or self.mcp:
            await self._link.retry(self._restore)
        if (self.tools or self._unsaved) and self._is_idle():
            self._server = self._link.spawn(self._serve())

    async def withdraw(self) -> None:
        if self.tools or self._unsaved:
            # Without `tools`, the definitions stay in the session, and so does its prompt cache.
            await self._link.call("session/provide", {"sessionId": self._session_id})
        self.tools, self._unsaved = {}, []
        if self._server:
            self._server.cancel()
            self._server = None

    def _is_idle(self) -> bool:
        return self._server is None or self._server.done()

    async def _restore(self, connection: Connection) -> None:
        async with self._lock:
            if connection is self._provided_on:
                return
            if self.tools or self._unsaved:
                await self._provide(connection, list(self.tools.values()), self._unsaved)
            if self.mcp:
                servers = {"sessionId": self._session_id, "mcp": self.mcp}
                await connection.call("session/configure", servers)
            self._provided_on = connection

    async def _provide(
        self, connection: Connection, tools: Sequence[AnyTool], unsaved: list[str]
    ) -> None:
        definitions = [
            params(name=tool.name, description=tool.description, input_schema=tool.input_schema)
            for tool in tools
        ]
        request = {"sessionId": self._session_id, "tools": definitions, "unsaved": unsaved}
        deadline = time.monotonic() + RELEASE_SECONDS
        while True:
            try:
                await connection.call("session/provide", request)
                return
            except NameTakenError:
                if time.monotonic() > deadline:
                    raise
            await asyncio.sleep(0.05)

    async def _serve(self) -> None:
        events = self._link.events(self._session_id, self._position, self._restore)
        try:
            async with contextlib.aclosing(events):
                async for connection, event in events:
                    self._position = event["seq"]
                    self._handle(connection, event)
        except DaemonStoppedError:
            pass  # The next prompt provides the tools again.
        except CxagentError as error:
            log.warning("the session %s has lost this program's tools: %s", self._session_id, error)

    def _handle(self, connection: Connection, event: Json) -> None:
        if event["type"] == "tool.started" and event.get("clientId") == connection.client_id:
            self._calls[event["callId"]] = self._link.spawn(self._answer(connection, event))
        elif event["type"] == "tool.finished" and event["callId"] in self._calls:
            self._calls.pop(event["callId"]).cancel()

    async def _answer(self, connection: Connection, call: Json) -> None:
        output, is_error = await self._run(call["name"], call.get("arguments") or {})
        # A name from the file system may hold bytes that are not UTF-8.
        output = output.encode(errors="replace").decode()
        result = {"sessionId": self._session_id, "callId": call["callId"]}
        try:
            try:
                await connection.call(
                    "tool/result", result | {"output": output, "isError": is_error}
                )
            except OverLimitError:
                output = "The tool ran, but its result is over the limit of 32 MiB."
                await connection.call("tool/result", result | {"output": output, "isError": True})
        except (AlreadyAnsweredError, ConnectionLostError):
            pass  # The daemon has ended the call, and has told the model why.
        except CxagentError as error:
            log.warning("the result of %s was refused: %s", call["name"], error)

    async def _run(self, name: str, arguments: Json) -> tuple[str, bool]:
        if name not in self.tools:
            return f"The call did not run, as the program no longer has {name}.", True
        try:
            return await self.tools[name].invoke(arguments), False
        except ToolError as error:
            return str(error), True
        except (Exception, SystemExit) as error:
            log.warning("the tool %s failed", name, exc_info=True)
            return f"{type(error).__name__}: {error}", True
