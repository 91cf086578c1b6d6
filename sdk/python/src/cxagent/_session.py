"""A session, for asyncio."""

from __future__ import annotations

import asyncio
import contextlib
import os
import uuid
from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, Unpack, overload

from . import protocol
from ._asks import OnAsk
from ._connection import log
from ._daemon import StrPath
from ._options import Configuration, PromptOptions, checked
from ._result import OutputError, Result, output_converter
from ._schema import Converter
from ._tools import AnyTool
from ._turn import AsyncTurn, SessionState
from ._wire import Json, Shape, decode, params
from .errors import CxagentError

T = TypeVar("T")

# How long an interrupted `run` waits for its turn to be cancelled.
CANCEL_SECONDS = 10


@dataclass(frozen=True)
class Command(Generic[T]):
    """What a slash command gave."""

    text: str
    data: Any
    turn: T | None
    """The turn that it started."""


class AsyncSession:
    """One conversation, bound to a folder. It lives in the daemon, and outlasts this object."""

    def __init__(self, state: SessionState, info: Json, on_ask: OnAsk) -> None:
        self.id = state.id
        self._state = state
        self._on_ask = on_ask
        # The settings that this program wants and that the stored session lacks.
        self._overrides: Json = {}
        self.info = self._remember(info)
        """The session as it was when it was opened, configured or refreshed."""

    def __repr__(self) -> str:
        return f"<AsyncSession {self.id}>"

    @overload
    async def run(
        self,
        text: str,
        *,
        output: type[T],
        timeout: float | None = None,
        **options: Unpack[PromptOptions],
    ) -> Result[T]: ...
    @overload
    async def run(
        self,
        text: str,
        *,
        output: Json | None = None,
        timeout: float | None = None,
        **options: Unpack[PromptOptions],
    ) -> Result[Any]: ...
    async def run(
        self,
        text: str,
        *,
        output: Any = None,
        timeout: float | None = None,
        **options: Unpack[PromptOptions],
    ) -> Result[Any]:
        """Runs a turn to its end. A timeout, or cancelling this call, cancels the turn."""
        link = self._state.link
        # A prompt that is on its way must arrive, or its turn could not be cancelled.
        starting = link.spawn(self.start(text, output=output, **options))
        try:
            async with asyncio.timeout(timeout):
                return await (await link.join(starting)).wait()
        except (asyncio.CancelledError, TimeoutError):
            try:
                async with asyncio.timeout(CANCEL_SECONDS):
                    with contextlib.suppress(OutputError):
                        await (await link.join(starting)).cancel()
            except (CxagentError, TimeoutError) as error:
                log.warning("a turn of the session %s may still run: %r", self.id, error)
            raise

    @overload
    async def start(
        self, text: str, *, output: type[T], **options: Unpack[PromptOptions]
    ) -> AsyncTurn[T]: ...
    @overload
    async def start(
        self, text: str, *, output: Json | None = None, **options: Unpack[PromptOptions]
    ) -> AsyncTurn[Any]: ...
    async def start(
        self, text: str, *, output: Any = None, **options: Unpack[PromptOptions]
    ) -> AsyncTurn[Any]:
        """Returns once the prompt is stored. If a turn is running, the new one waits behind it."""
        converter = output_converter(output)
        prompt = self._prompt(options, converter) | {"text": text, "scripted": True}
        after = self._before_turn(options)
        await self._state.provision.ensure()
        reply = await self._state.call("session/prompt", prompt)
        return self._follow(reply["turnId"], after, converter, options.get("on_ask"))

    async def command(self, line: str, **options: Unpack[PromptOptions]) -> Command[AsyncTurn[Any]]:
        """Runs a slash command, such as `/review a.py`. A lost connection doesn't repeat it."""
        request = self._prompt(options, None) | {"sessionId": self.id, "line": line}
        after = self._before_turn(options)
        await self._state.provision.ensure()
        reply = await self._state.link.call_once("session/command", request)
        turn = None
        if turn_id := reply.get("turnId"):
            turn = self._follow(turn_id, after, None, options.get("on_ask"))
        return Command(reply["text"], reply.get("data"), turn)

    async def refresh(self) -> protocol.Session:
        self.info = self._remember(await self._state.call("session/get"))
        return self.info

    async def configure(self, **changes: Unpack[Configuration]) -> protocol.Session:
        request = params(**checked(changes, Configuration))
        if "cwd" in request:
            request["cwd"] = os.path.abspath(request["cwd"])
        self.info = self._remember(await self._state.call("session/configure", request))
        for name in [*request, *request.get("reset", [])]:
            self._overrides.pop(name, None)
        if "mcp" in request:
            self._state.provision.mcp = request["mcp"]
        return self.info

    async def provide(
        self, client_tools: Sequence[AnyTool] | None = None, *, unsaved: Sequence[StrPath] = ()
    ) -> None:
        """Replaces this client's tools, if any are given, and the files that must not be edited."""
        provision = self._state.provision
        tools = list(provision.tools.values()) if client_tools is None else client_tools
        await provision.replace(tools, _paths(unsaved), self._state.head)

    async def events(
        self, after: int = 0, *, follow: bool = True
    ) -> AsyncGenerator[protocol.Event]:
        """Every event after that `seq`, whoever caused it. With `follow` they never end."""
        last = None if follow else (await self.refresh()).head
        if last is not None and after >= last:
            return
        async with contextlib.aclosing(self._state.link.events(self.id, after)) as events:
            async for _, event in events:
                yield decode(protocol.Event, event)
                if event["seq"] == last:
                    return

    async def changes(self) -> list[protocol.ChangedFile]:
        """The net change of each file, with its diff."""
        page = await self._state.call("session/changes")
        files = page["files"]
        while offset := page.get("nextOffset"):
            page = await self._state.call("session/changes", {"offset": offset})
            files += page["files"]
        return [decode(protocol.ChangedFile, file) for file in files]

    async def rewind(self, turn: str | None = None) -> protocol.Rewound:
        """Undoes the turn with this id and all later ones, or else the newest."""
        request = params(session_id=self.id, turn_id=turn and turn.rpartition("/")[2])
        reply = await self._state.link.call_once("session/rewind", request)
        rewound: protocol.Rewound = decode(protocol.Rewound, reply)
        return rewound

    async def cancel(self) -> list[str]:
        """Cancels the running turn and the queued ones. Gives the texts the model never saw."""
        for turn in self._state.open_turns:
            turn._is_cancelled = True
        return list((await self._state.call("session/cancel"))["unsent"])

    async def detach(self) -> None:
        """Stops serving this client's tools in the session, which frees their names."""
        await self._state.provision.withdraw()

    async def close(self) -> None:
        """Cancels the session's turns, ends its jobs and detaches. A prompt opens it again."""
        for turn in self._state.open_turns:
            turn._is_cancelled = True
        await self._state.call("session/close")
        await self.detach()

    async def delete(self, *, force: bool = False) -> protocol.Deleted:
        """Removes all that is stored. With `force`, also a worktree that has ignored files."""
        await self.close()
        request = {"sessionId": self.id, "force": force}
        reply = await self._state.link.call_once("session/delete", request)
        deleted: protocol.Deleted = decode(protocol.Deleted, reply)
        return deleted

    def _remember(self, info: Json) -> protocol.Session:
        self._state.head = max(self._state.head, info["head"])
        session: protocol.Session = decode(protocol.Session, info)
        return session

    def _before_turn(self, options: PromptOptions) -> int:
        # The caller's own key may stand for a turn of long ago.
        return 0 if options.get("key") else self._state.head

    def _follow(
        self, turn_id: str, after: int, output: Converter | None, on_ask: OnAsk | None
    ) -> AsyncTurn[Any]:
        on_ask = on_ask or self._on_ask
        return AsyncTurn(self._state, turn_id, after, output, on_ask if callable(on_ask) else None)

    def _prompt(self, given: Mapping[str, Any], output: Converter | None) -> Json:
        options = checked(given, PromptOptions)
        names = protocol.SettingKeywords.__optional_keys__ & options.keys()
        settings = {name: options[name] for name in names}
        on_ask = options.get("on_ask", self._on_ask)
        overrides = params(**settings, on_ask="wait" if callable(on_ask) else on_ask)
        overrides = _merged(self._overrides, overrides)
        if tools := self._state.provision.tools:
            overrides = _merged(overrides, {"allow": list(tools)})
        until = options.get("until")
        attachments = _listed(options.get("attachments", []), "attachments")
        return params(
            overrides=overrides,
            attachments=[_attachment(it) for it in attachments] or None,
            until=protocol.Until(command=until) if isinstance(until, str) else until,
            budget=options.get("budget"),
            output_schema=output.schema if output else None,
            env=self._state.link.env(),
            key=options.get("key") or uuid.uuid4().hex,
        )


def _merged(base: Json, more: Json) -> Json:
    """Joins two sets of overrides as the daemon joins a turn's with the session's."""
    merged = base | more
    for name in base.keys() & more.keys():
        if name in ("allow", "deny", "writable", "domains"):
            merged[name] = [*_listed(base[name], name), *_listed(more[name], name)]
        elif name == "sandbox":
            merged[name] = _merged(base[name], more[name])
    return merged


def _attachment(given: StrPath | Shape) -> Shape:
    if isinstance(given, Shape):
        return given
    return protocol.FileAttachment(path=os.path.abspath(given))


def _paths(paths: Sequence[StrPath]) -> list[str]:
    return [os.path.abspath(path) for path in _listed(paths, "unsaved")]


def _listed(items: Sequence[T], option: str) -> Sequence[T]:
    # A string is a sequence too, and would be taken for a list of its letters.
    if isinstance(items, str):
        raise TypeError(f"{option} takes a list, so write [{items!r}]")
    return items
