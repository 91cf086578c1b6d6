"""The client for asyncio, on which the blocking one is built."""

from __future__ import annotations

import contextlib
import os
from collections.abc import AsyncGenerator
from typing import Any, Self, TypeVar, Unpack, overload

from . import protocol
from ._daemon import Daemon, StrPath
from ._link import Link
from ._options import Callbacks, ClientOptions, Filters, SessionOptions, checked
from ._result import output_converter
from ._session import AsyncSession
from ._turn import AsyncTurn, SessionState
from ._version import __version__
from ._wire import Json, Request, decode, params, reply_type
from .errors import ConnectionLostError, NameTakenError

T = TypeVar("T")

MAX_PAGE = 1000
# The options that `session` stores even if the session exists.
DESCRIBING = {"title", "labels", "instructions", "mcp"}


class AsyncClient:
    """Connects at its first call, and starts the daemon if needed. It belongs to one event loop."""

    def __init__(self, **options: Unpack[ClientOptions]) -> None:
        given = checked(options, ClientOptions)
        places = (given.get(name) for name in ("config_dir", "state_dir", "socket", "program"))
        info = params(
            name=given.get("name", "python"), version=__version__, label=given.get("label")
        )
        self._link = Link(Daemon(*places), info, given.get("env"))
        self._states: dict[str, SessionState] = {}

    async def __aenter__(self) -> Self:
        await self._link.connection()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Disconnects. Turns go on in the daemon, without this program's tools and callbacks."""
        await self._link.close()

    async def session(self, cwd: StrPath = ".", **options: Unpack[SessionOptions]) -> AsyncSession:
        """Makes a session. A known `name` gives that one, and the settings hold for your turns."""
        given = checked(options, SessionOptions)
        callbacks = {name: given.pop(name) for name in Callbacks.__optional_keys__ & given.keys()}
        identity = params(cwd=os.path.abspath(cwd), worktree=given.pop("worktree", None))
        identity |= params(name=given.pop("name", None), kind=given.pop("kind", "script"))
        wanted = params(**given)
        try:
            info = await self._link.call("session/create", identity | wanted)
        except NameTakenError as error:
            if "settings" not in (error.data or {}):
                raise
            info = await self._link.call("session/create", identity)
        session = await self._attach(info, callbacks)
        if not info["created"]:
            differing = {name: value for name, value in wanted.items() if info.get(name) != value}
            if described := {name: differing.pop(name) for name in DESCRIBING & differing.keys()}:
                info = await session._state.call("session/configure", described)
                session.info = session._remember(info | {"created": False})
            # A script must not leave a shared session more open than it was.
            session._overrides = differing
        if "mcp" in wanted:
            session._state.provision.mcp = wanted["mcp"]
        return session

    async def open(self, session: str, **callbacks: Unpack[Callbacks]) -> AsyncSession:
        """Gives an existing session, by its name or id."""
        given = checked(callbacks, Callbacks)
        return await self._attach(
            await self._link.call("session/get", {"sessionId": session}), given
        )

    async def sessions(self, **filters: Unpack[Filters]) -> list[protocol.Session]:
        """The sessions that pass all filters, last active first."""
        request = params(**checked(filters, Filters))
        for name in request.keys() & {"cwd", "under"}:
            request[name] = os.path.abspath(request[name])
        limit = request.get("limit")
        request["limit"] = MAX_PAGE if limit is None else min(limit, MAX_PAGE)
        # A session that is used meanwhile may be on two pages.
        found: dict[str, Json] = {}
        while limit is None or len(found) < limit:
            page = await self._link.call("session/list", request)
            found |= {session["id"]: session for session in page["sessions"]}
            if not page.get("nextCursor"):
                break
            request["cursor"] = page["nextCursor"]
        return [decode(protocol.Session, session) for session in list(found.values())[:limit]]

    @overload
    async def turn(
        self, id: str, *, output: type[T], **callbacks: Unpack[Callbacks]
    ) -> AsyncTurn[T]: ...
    @overload
    async def turn(
        self, id: str, *, output: None = None, **callbacks: Unpack[Callbacks]
    ) -> AsyncTurn[Any]: ...
    async def turn(
        self, id: str, *, output: Any = None, **callbacks: Unpack[Callbacks]
    ) -> AsyncTurn[Any]:
        """Gives a queued, running or past turn by its `id`, whichever process started it."""
        session_id, _, turn_id = id.rpartition("/")
        if not session_id or not turn_id:
            raise ValueError(f"{id!r} is not the id of a turn, which is SESSION/TURN")
        converter = output_converter(output)
        session = await self.open(session_id, **callbacks)
        turn = session._follow(turn_id, 0, converter, None)
        await turn._require_known()
        return turn

    async def watch(self) -> AsyncGenerator[protocol.DaemonEvent]:
        """Changes to any session and to the config. Those during a lost connection are missed."""
        while True:
            connection = await self._link.connection()
            try:
                with contextlib.closing(await connection.subscribe("daemon", {})) as events:
                    while True:
                        yield decode(protocol.DaemonEvent, await events.next())
            except ConnectionLostError:
                await self._link.recover(connection)

    @overload
    async def call(self, request: Request[T], /) -> T: ...
    @overload
    async def call(self, method: str, params: Json | None = None, /) -> Any: ...
    async def call(self, request: Request[Any] | str, params: Json | None = None, /) -> Any:
        """Calls any method once, with a request from `protocol`, or by name with plain JSON."""
        if isinstance(request, str):
            return await self._link.call_once(request, params or {})
        reply = await self._link.call_once(request.METHOD, request.to_json())
        return decode(reply_type(request), reply)

    async def _attach(self, info: Json, callbacks: dict[str, Any]) -> AsyncSession:
        state = self._states.get(info["id"])
        if state is None:
            state = self._states[info["id"]] = SessionState(self._link, info["id"])
        session = AsyncSession(state, info, callbacks.get("on_ask", "deny"))
        if "client_tools" in callbacks:
            await session.provide(callbacks["client_tools"])
        return session
