"""The blocking API. Each method waits for its namesake in the asyncio one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Generic, Self, TypeVar, Unpack, overload

from . import protocol
from ._client import AsyncClient
from ._daemon import StrPath
from ._loop import Loop
from ._options import (
    Callbacks,
    ClientOptions,
    Configuration,
    Filters,
    PromptOptions,
    SessionOptions,
)
from ._result import Result
from ._session import AsyncSession, Command
from ._tools import AnyTool
from ._turn import AsyncTurn
from ._wire import Json, Request

T = TypeVar("T")


class Turn(Generic[T]):
    """The work on one prompt. Its callbacks run until it ends, whether or not you wait for it."""

    def __init__(self, loop: Loop, inner: AsyncTurn[T]) -> None:
        self.id = inner.id
        """Gives any process this turn, through `Client.turn`."""
        self._loop = loop
        self._inner = inner

    def __repr__(self) -> str:
        return f"<Turn {self.id}>"

    def __iter__(self) -> Iterator[protocol.Event]:
        """This turn's events, from its first. Leaving the loop leaves the turn running."""
        count = 0
        while events := self._loop.run(self._inner._events_from(count)):
            count += len(events)
            yield from events

    def wait(self, timeout: float | None = None) -> Result[T]:
        """Waits for the end. After a `TimeoutError` or Ctrl+C, the turn goes on."""
        return self._loop.run(self._inner.wait(timeout))

    def cancel(self) -> Result[T]:
        """Cancels the turn unless it has ended, and waits for its end."""
        return self._loop.run(self._inner.cancel())

    def steer(self, text: str) -> Turn[T]:
        """Gives the model a message after its current step, and returns the turn that got it.

        That is this turn, or a new one if this has ended.
        """
        steered = self._loop.run(self._inner.steer(text))
        return self if steered is self._inner else Turn(self._loop, steered)

    def resume(self) -> Turn[T]:
        """Takes the turn up again, after it has ended as `interrupted` or `failed`."""
        return Turn(self._loop, self._loop.run(self._inner.resume()))


class Session:
    """One conversation, bound to a folder. It lives in the daemon, and outlasts this object."""

    def __init__(self, loop: Loop, inner: AsyncSession) -> None:
        self.id = inner.id
        self._loop = loop
        self._inner = inner

    def __repr__(self) -> str:
        return f"<Session {self.id}>"

    @property
    def info(self) -> protocol.Session:
        """The session as it was when it was opened, configured or refreshed."""
        return self._inner.info

    @overload
    def run(
        self,
        text: str,
        *,
        output: type[T],
        timeout: float | None = None,
        **options: Unpack[PromptOptions],
    ) -> Result[T]: ...
    @overload
    def run(
        self,
        text: str,
        *,
        output: Json | None = None,
        timeout: float | None = None,
        **options: Unpack[PromptOptions],
    ) -> Result[Any]: ...
    def run(
        self,
        text: str,
        *,
        output: Any = None,
        timeout: float | None = None,
        **options: Unpack[PromptOptions],
    ) -> Result[Any]:
        """Runs a turn to its end. A timeout or Ctrl+C cancels the turn."""
        return self._loop.run(self._inner.run(text, output=output, timeout=timeout, **options))

    @overload
    def start(self, text: str, *, output: type[T], **options: Unpack[PromptOptions]) -> Turn[T]: ...
    @overload
    def start(
        self, text: str, *, output: Json | None = None, **options: Unpack[PromptOptions]
    ) -> Turn[Any]: ...
    def start(
        self, text: str, *, output: Any = None, **options: Unpack[PromptOptions]
    ) -> Turn[Any]:
        """Returns once the prompt is stored. If a turn is running, the new one waits behind it."""
        return Turn(self._loop, self._loop.run(self._inner.start(text, output=output, **options)))

    def command(self, line: str, **options: Unpack[PromptOptions]) -> Command[Turn[Any]]:
        """Runs a slash command, such as `/review a.py`. A lost connection doesn't repeat it."""
        done = self._loop.run(self._inner.command(line, **options))
        return Command(done.text, done.data, Turn(self._loop, done.turn) if done.turn else None)

    def refresh(self) -> protocol.Session:
        return self._loop.run(self._inner.refresh())

    def configure(self, **changes: Unpack[Configuration]) -> protocol.Session:
        return self._loop.run(self._inner.configure(**changes))

    def provide(
        self, client_tools: Sequence[AnyTool] | None = None, *, unsaved: Sequence[StrPath] = ()
    ) -> None:
        """Replaces this client's tools, if any are given, and the files that must not be edited."""
        self._loop.run(self._inner.provide(client_tools, unsaved=unsaved))

    def events(self, after: int = 0, *, follow: bool = True) -> Iterator[protocol.Event]:
        """Every event after that `seq`, whoever caused it. With `follow` they never end."""
        return self._loop.iterate(self._inner.events(after, follow=follow))

    def changes(self) -> list[protocol.ChangedFile]:
        """The net change of each file, with its diff."""
        return self._loop.run(self._inner.changes())

    def rewind(self, turn: str | None = None) -> protocol.Rewound:
        """Undoes the turn with this id and all later ones, or else the newest."""
        return self._loop.run(self._inner.rewind(turn))

    def cancel(self) -> list[str]:
        """Cancels the running turn and the queued ones. Gives the texts the model never saw."""
        return self._loop.run(self._inner.cancel())

    def detach(self) -> None:
        """Stops serving this client's tools in the session, which frees their names."""
        self._loop.run(self._inner.detach())

    def close(self) -> None:
        """Cancels the session's turns, ends its jobs and detaches. A prompt opens it again."""
        self._loop.run(self._inner.close())

    def delete(self, *, force: bool = False) -> protocol.Deleted:
        """Removes all that is stored. With `force`, also a worktree that has ignored files."""
        return self._loop.run(self._inner.delete(force=force))


class Client:
    """Connects at its first call, and starts the daemon if needed. Any thread may use it."""

    def __init__(self, **options: Unpack[ClientOptions]) -> None:
        self._inner = AsyncClient(**options)
        self._loop = Loop()

    def __enter__(self) -> Self:
        try:
            self._loop.run(self._inner.__aenter__())
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Disconnects. Turns go on in the daemon, without this program's tools and callbacks."""
        self._loop.close(self._inner.close())

    def session(self, cwd: StrPath = ".", **options: Unpack[SessionOptions]) -> Session:
        """Makes a session. A known `name` gives that one, and the settings hold for your turns."""
        return Session(self._loop, self._loop.run(self._inner.session(cwd, **options)))

    def open(self, session: str, **callbacks: Unpack[Callbacks]) -> Session:
        """Gives an existing session, by its name or id."""
        return Session(self._loop, self._loop.run(self._inner.open(session, **callbacks)))

    def sessions(self, **filters: Unpack[Filters]) -> list[protocol.Session]:
        """The sessions that pass all filters, last active first."""
        return self._loop.run(self._inner.sessions(**filters))

    @overload
    def turn(self, id: str, *, output: type[T], **callbacks: Unpack[Callbacks]) -> Turn[T]: ...
    @overload
    def turn(
        self, id: str, *, output: None = None, **callbacks: Unpack[Callbacks]
    ) -> Turn[Any]: ...
    def turn(self, id: str, *, output: Any = None, **callbacks: Unpack[Callbacks]) -> Turn[Any]:
        """Gives a queued, running or past turn by its `id`, whichever process started it."""
        return Turn(self._loop, self._loop.run(self._inner.turn(id, output=output, **callbacks)))

    def watch(self) -> Iterator[protocol.DaemonEvent]:
        """Changes to any session and to the config. Those during a lost connection are missed."""
        return self._loop.iterate(self._inner.watch())

    @overload
    def call(self, request: Request[T], /) -> T: ...
    @overload
    def call(self, method: str, params: Json | None = None, /) -> Any: ...
    def call(self, request: Any, params: Json | None = None, /) -> Any:
        """Calls any method once, with a request from `protocol`, or by name with plain JSON."""
        return self._loop.run(self._inner.call(request, params))
