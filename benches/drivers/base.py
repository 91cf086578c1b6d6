"""The interface between the harness and a peer. A new peer is one `Driver` and one `Client`."""

from __future__ import annotations

import os
import subprocess
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from mockmodel import MODEL, Api, Reply

T = TypeVar("T")
PEERS_DIR = Path(os.environ.get("PEERS_DIR", Path.home() / ".cache/cxagent-peers")).resolve()
API_KEY = "dummy"
CONTEXT_WINDOW = 1_000_000  # large, so that no peer compacts during a measurement
TIMEOUT = 30.0
_GIT_LOCK = threading.Lock()  # `git worktree add` can fail on one that another is still making


class PeerError(Exception):
    """The peer refused a request, or did not do what a measurement needs."""


class Unsupported(PeerError):
    """The peer has no such feature."""


@dataclass
class Turn:
    """What one client saw of one turn. The client's reader thread fills it in."""

    began: float = field(default_factory=time.monotonic)
    ended: float = 0.0
    deltas: list[tuple[float, str]] = field(default_factory=list)
    approvals: list[Any] = field(default_factory=list)  # handles for `Client.approve`
    notices: list[str] = field(default_factory=list)  # errors and retry announcements
    done: threading.Event = field(default_factory=threading.Event)

    @property
    def text(self) -> str:
        return "".join(text for _, text in self.deltas)

    def add(self, text: str) -> None:
        self.deltas.append((time.monotonic(), text))

    def end(self) -> None:
        if not self.done.is_set():
            self.ended = time.monotonic()
            self.done.set()

    def wait(self, timeout: float = TIMEOUT) -> Turn:
        """Wait for the end of a turn that must succeed."""
        if not self.done.wait(timeout):
            raise PeerError(f"turn still running after {timeout:.0f} s: {self.notices}")
        if not self.deltas:
            raise PeerError(f"turn ended without text: {self.notices}")
        return self


class Client(ABC):
    """One connection. Its reader waits on `reading` before each read, and feeds `turn()`."""

    def __init__(self) -> None:
        self.reading = threading.Event()  # cleared to play a client that has stopped reading
        self.reading.set()
        self.disconnected = False
        self._turns: dict[str, Turn] = {}

    def turn(self, session: str) -> Turn:
        """The current record for `session`, whoever started the turn."""
        return self._turns.get(session) or self._turns.setdefault(session, Turn())

    def prompt(self, session: str, text: str) -> Turn:
        """Start a turn. Call `wait` on the result to wait for its end."""
        turn = self._turns[session] = Turn()
        self.send(session, text)
        return turn

    def read_in_background(self, loop: Callable[[], None]) -> None:
        def run() -> None:
            try:
                loop()
            except (OSError, EOFError):
                pass
            finally:
                self.disconnected = True
                for turn in list(self._turns.values()):
                    if not turn.done.is_set():
                        turn.notices.append(f"connection closed after {len(turn.deltas)} deltas")

        threading.Thread(target=run, daemon=True).start()

    @abstractmethod
    def new_session(self) -> str: ...

    @abstractmethod
    def worktree_session(self, name: str) -> str:
        """A new session in a new worktree, at `Setup.worktree(name)`."""

    @abstractmethod
    def send(self, session: str, text: str) -> None:
        """Submit a prompt without waiting for the turn."""

    @abstractmethod
    def attach(self, session: str) -> Any:
        """Subscribe to an existing session; return its history as the peer's own JSON."""

    def approve(self, approval: Any) -> None:
        raise Unsupported("no approvals")

    @abstractmethod
    def close(self) -> None: ...


@dataclass(frozen=True)
class Setup:
    """What a peer is started with."""

    root: Path  # scratch folder with home/, tmp/ and work/; kept across a restart
    base_url: str  # the mock provider
    model: str
    ask: bool  # shell commands need a client's approval
    unattended: bool = False  # the peer's own sandbox is on, and it asks where it would by default

    @property
    def home(self) -> Path:
        return self.root / "home"

    @property
    def work(self) -> Path:
        return self.root / "work"

    @property
    def log(self) -> Path:
        return self.root / "server.log"

    @property
    def env(self) -> dict[str, str]:
        return {
            "HOME": str(self.home),
            "TMPDIR": str(self.root / "tmp"),
            "PATH": os.defpath,
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "DO_NOT_TRACK": "1",
        }

    def worktree(self, name: str) -> Path:
        """Where cxagent puts a worktree, and so where the harness puts the peers'."""
        return self.root / "work.worktrees" / name

    def add_worktree(self, name: str) -> Path:
        with _GIT_LOCK:
            self.git("worktree", "add", "-q", "-b", name, str(self.worktree(name)))
        return self.worktree(name)

    def git(self, *args: str) -> str:
        argv = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid", *args]
        return subprocess.check_output(argv, cwd=self.work, env=self.env, text=True)


class Driver(ABC):
    name: ClassVar[str]
    version: ClassVar[str]
    package: ClassVar[str] = ""  # on npm; empty if `run.py install` has nothing to do
    api: ClassVar[Api] = "chat"
    max_sessions: ClassVar[int] = 1000  # lowered for peers that need a process per session
    multi_client: ClassVar[bool] = True
    sandbox: ClassVar[str] = ""  # the mode that `Setup.unattended` selects; empty if it has none
    editing_model: ClassVar[str] = MODEL  # a model to which the peer offers its edit tool
    edited: ClassVar[str]  # what that tool says when it has worked

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self._servers: list[subprocess.Popen[bytes]] = []

    @classmethod
    def prefix(cls) -> Path:
        return PEERS_DIR / cls.name

    @classmethod
    def installed_files(cls) -> list[Path]:
        """What counts as the install size."""
        return [cls.prefix() / "node_modules"]

    @abstractmethod
    def start(self) -> None:
        """Write the configuration and `spawn` the server. Need not wait for it."""

    @abstractmethod
    def connect(self) -> Client:
        """A new client, once the server has answered its first request."""

    @abstractmethod
    def shell_call(self, command: str) -> Reply:
        """The model reply that makes this peer run `command`."""

    def read_call(self, path: Path) -> Reply:
        """The model reply that makes this peer read `path`."""
        return self.shell_call(f"cat {path}")

    @abstractmethod
    def edit_call(self, path: Path, old: str, new: str) -> Reply:
        """The model reply that makes this peer replace the line `old` with its own edit tool."""

    def stop(self) -> None:
        """SIGKILL the server itself. Its children are the harness's to observe and end."""
        while self._servers:
            server = self._servers.pop()
            server.kill()
            server.wait()

    def spawn(
        self, argv: list[str], env: dict[str, str], *, pipes: bool = False, cwd: Path | None = None
    ) -> subprocess.Popen[bytes]:
        """Start a server process. It inherits nothing of the harness's environment."""
        with self.setup.log.open("ab") as log:
            server = subprocess.Popen(
                argv,
                env=self.setup.env | env,
                cwd=cwd or self.setup.work,
                stdin=subprocess.PIPE if pipes else subprocess.DEVNULL,
                stdout=subprocess.PIPE if pipes else log,
                stderr=log,
                start_new_session=True,
            )
        self._servers.append(server)
        return server

    def when_listening(self, attempt: Callable[[], T]) -> T:
        """Retry `attempt` until the server accepts it. The pauses add at most 2% to the wait."""
        began = time.monotonic()
        deadline = began + TIMEOUT
        while True:
            try:
                return attempt()
            except (ConnectionError, FileNotFoundError):
                if time.monotonic() > deadline or self._servers[-1].poll() is not None:
                    log = self.setup.log.read_text()[-500:]
                    raise PeerError(f"server did not come up: {log}") from None
                time.sleep((time.monotonic() - began) / 50)


def write_file(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def find_installed(prefix: Path, pattern: str) -> Path:
    for path in sorted((prefix / "node_modules").glob(pattern)):
        return path
    raise PeerError(f"no {pattern} under {prefix}: run `run.py install`")
