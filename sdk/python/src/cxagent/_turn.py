"""A turn, followed through lost connections and crashes of the daemon."""

from __future__ import annotations

import asyncio
import contextlib
import uuid
from collections.abc import AsyncIterator, Callable
from typing import Any, Generic, TypeVar

from . import protocol
from ._asks import AskHandler, settle
from ._link import Link
from ._provision import Provision
from ._result import Result, result_of
from ._schema import Converter
from ._wire import Json, decode
from .errors import DaemonStoppedError, NotFoundError

T = TypeVar("T")

# A turn that brings the daemon down must not do so for ever.
MAX_CRASHES = 3


class SessionState:
    """What all of a client's handles of one session share."""

    def __init__(self, link: Link, session_id: str) -> None:
        self.link = link
        self.id = session_id
        self.provision = Provision(link, session_id)
        # No event of a new turn can be at or before this.
        self.head = 0
        self.open_turns: list[AsyncTurn[Any]] = []

    async def call(self, method: str, params: Json | None = None) -> Any:
        return await self.link.call(method, {"sessionId": self.id} | (params or {}))


class AsyncTurn(Generic[T]):
    """The work on one prompt. Its callbacks run until it ends, whether or not you wait for it."""

    def __init__(
        self,
        session: SessionState,
        turn_id: str,
        after: int,
        output: Converter | None,
        on_ask: AskHandler | None,
    ) -> None:
        self.id = f"{session.id}/{turn_id}"
        """Gives any process this turn, through `Client.turn`."""
        self._session = session
        self._output = output
        self._on_ask = on_ask
        # After a crash the work goes on in a new turn, whose id is added here.
        self._turn_ids = [turn_id]
        self._position = after
        self._live_after = session.head
        self._events: list[Json] = []
        self._asks: dict[str, asyncio.Task[None]] = {}
        self._is_cancelled = False
        self._changed = asyncio.Event()
        self._follower = session.link.spawn(self._follow())
        self._follower.add_done_callback(self._finish)
        session.open_turns.append(self)

    def __repr__(self) -> str:
        return f"<AsyncTurn {self.id}>"

    async def __aiter__(self) -> AsyncIterator[protocol.Event]:
        """This turn's events, from its first. Leaving the loop leaves the turn running."""
        count = 0
        while events := await self._events_from(count):
            count += len(events)
            for event in events:
                yield event

    async def wait(self, timeout: float | None = None) -> Result[T]:
        """Waits for the end. After a `TimeoutError` or a cancelled wait, the turn goes on."""
        async with asyncio.timeout(timeout):
            await self._session.link.join(self._follower)
        ends = [event for event in self._events if event["type"] == "turn.ended"]
        return result_of(decode(list[protocol.TurnEndedEvent], ends), self._output)

    async def cancel(self) -> Result[T]:
        """Cancels the turn unless it has ended, and waits for its end."""
        if not self._follower.done():
            self._is_cancelled = True
            await self._session.call("session/cancel", {"turnId": self._turn_ids[-1]})
        return await self.wait()

    async def steer(self, text: str) -> AsyncTurn[T]:
        """Gives the model a message after its current step, and returns the turn that got it.

        That is this turn, or a new one if this has ended.
        """
        # The daemon steers whichever turn runs, so a queued one must start first.
        await self._until(lambda: self._start_of(self._turn_ids[-1]) is not None)
        starts = (self._start_of(turn_id) for turn_id in reversed(self._turn_ids))
        overrides = dict(next(filter(None, starts), {}).get("overrides", {}))
        overrides.pop("instructions", None)
        prompt = {
            "text": text,
            "delivery": "queue" if self._follower.done() else "steer",
            "overrides": overrides,
            "outputSchema": self._output.schema if self._output else None,
            "env": self._session.link.env(),
            "scripted": True,
            "key": uuid.uuid4().hex,
        }
        after = self._session.head
        await self._session.provision.ensure()
        turn_id = (await self._session.call("session/prompt", prompt))["turnId"]
        if turn_id in self._turn_ids:
            return self
        return AsyncTurn(self._session, turn_id, after, self._output, self._on_ask)

    async def resume(self) -> AsyncTurn[T]:
        """Takes the turn up again, after it has ended as `interrupted` or `failed`."""
        # A daemon that stops may hang up before the turn's end has arrived.
        with contextlib.suppress(DaemonStoppedError):
            await self._session.link.join(self._follower)
        turn_id = await self._continue()
        return AsyncTurn(self._session, turn_id, self._position, self._output, self._on_ask)

    async def _require_known(self) -> None:
        await self._until(lambda: bool(self._events) or self._position >= self._live_after)
        if self._events:
            return
        if self._follower.done():
            await self._session.link.join(self._follower)
        self._follower.cancel()
        raise NotFoundError(f"there is no turn {self.id}")

    async def _events_from(self, start: int) -> list[protocol.Event]:
        """Waits for events from this index on. There are none once the turn has ended."""
        await self._until(lambda: len(self._events) > start)
        if len(self._events) == start:
            await self._session.link.join(self._follower)
        return [decode(protocol.Event, event) for event in self._events[start:]]

    def _start_of(self, turn_id: str) -> Json | None:
        for event in self._events:
            if event["type"] == "turn.started" and event["turnId"] == turn_id:
                return event
        return None

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition() and not self._follower.done():
            self._changed.clear()
            await self._changed.wait()

    async def _follow(self) -> None:
        events = self._session.link.events(self._session.id, self._position)
        async with contextlib.aclosing(events):
            async for _, event in events:
                is_over = event.get("turnId") == self._turn_ids[-1] and await self._handle(event)
                self._position = event["seq"]
                self._session.head = max(self._session.head, self._position)
                self._changed.set()
                if is_over:
                    return

    async def _handle(self, event: Json) -> bool:
        """Returns whether the event is the last."""
        self._events.append(event)
        link = self._session.link
        if event["type"] == "ask.opened" and self._on_ask:
            settling = settle(link, self._session.id, event["askId"], self._on_ask)
            self._asks[event["askId"]] = link.spawn(settling)
        elif event["type"] == "ask.closed" and event["askId"] in self._asks:
            self._asks.pop(event["askId"]).cancel()
        elif event["type"] == "turn.ended":
            if event.get("reason") != "crashed" or self._count_crashes() > MAX_CRASHES:
                return True
            await self._go_on_after_crash(event["seq"])
        return False

    def _count_crashes(self) -> int:
        ends = [event for event in self._events if event["type"] == "turn.ended"]
        return sum(end["seq"] > self._live_after for end in ends)

    async def _go_on_after_crash(self, seq: int) -> None:
        # The turns that the crash ended before this one must be queued before it again.
        for other in list(self._session.open_turns):
            await other._reach(seq - 1)
        self._turn_ids.append(await self._continue())
        if self._is_cancelled:
            await self._session.call("session/cancel", {"turnId": self._turn_ids[-1]})

    async def _reach(self, seq: int) -> None:
        await self._until(lambda: self._position >= seq)

    async def _continue(self) -> str:
        await self._session.provision.ensure()
        request = {"turnId": self._turn_ids[-1], "env": self._session.link.env()}
        return str((await self._session.call("session/continue", request))["turnId"])

    def _finish(self, follower: asyncio.Task[None]) -> None:
        if not follower.cancelled():
            follower.exception()  # Those who wait get it, and it is no fault if nobody does.
        self._session.open_turns.remove(self)
        for settling in self._asks.values():
            settling.cancel()
        self._changed.set()
