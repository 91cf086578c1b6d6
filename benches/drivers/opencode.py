"""`opencode serve`: HTTP for commands, one SSE stream for events."""

from __future__ import annotations

import contextlib
import http.client
import json
import platform
import socket
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from drivers.base import (
    API_KEY,
    CONTEXT_WINDOW,
    PEERS_DIR,
    TIMEOUT,
    Client,
    Driver,
    PeerError,
    Setup,
    find_installed,
    write_file,
)
from mockmodel import Reply, free_port

OFFLINE = {
    f"OPENCODE_DISABLE_{what}": "1"
    for what in ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "SHARE")
} | {"npm_config_offline": "true"}


def request(port: int, method: str, path: str, body: Any = None, timeout: float = TIMEOUT) -> Any:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=timeout)) as conn:
        payload = None if body is None else json.dumps(body).encode()
        conn.request(method, path, payload, {"Content-Type": "application/json"})
        response = conn.getresponse()
        data = response.read()
    if response.status >= 400:
        raise PeerError(f"{method} {path}: {response.status} {data[:300]!r}")
    return json.loads(data) if data else None


class OpencodeClient(Client):
    """The `/session` API, which opencode's own terminal UI and SDK use."""

    def __init__(self, port: int, setup: Setup) -> None:
        super().__init__()
        self.port = port
        self.setup = setup
        self._not_yet_busy: set[str] = set()
        self._queries: dict[str, str] = {}  # name the folder of each session in a worktree
        conn = http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT)
        # `/event` has only the events of the server's own folder.
        conn.request("GET", "/global/event" if setup.unattended else "/event")
        self._socket = conn.sock
        self._events = conn.getresponse()
        self._events.readline()  # server.connected
        self._socket.settimeout(None)
        self.read_in_background(self._read)

    def new_session(self, query: str = "") -> str:
        # With a title, the server makes no extra model request to think of one.
        # The first session in a folder is slow, and those of ten folders wait for each other.
        created = request(self.port, "POST", f"/session{query}", {"title": "bench"}, 4 * TIMEOUT)
        return str(created["id"])

    def worktree_session(self, name: str) -> str:
        query = "?" + urlencode({"directory": self.setup.add_worktree(name)})
        session = self.new_session(query)
        self._queries[session] = query
        return session

    def send(self, session: str, text: str) -> None:
        self._not_yet_busy.add(session)
        body = {"parts": [{"type": "text", "text": text}]}
        query = self._queries.get(session, "")
        request(self.port, "POST", f"/session/{session}/prompt_async{query}", body)

    def attach(self, session: str) -> Any:
        pending = request(self.port, "GET", "/permission")
        self.turn(session).approvals += [p for p in pending if p["sessionID"] == session]
        return request(self.port, "GET", f"/session/{session}/message")

    def approve(self, approval: Any) -> None:
        query = self._queries.get(approval["sessionID"], "")
        request(self.port, "POST", f"/permission/{approval['id']}/reply{query}", {"reply": "once"})

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def _read(self) -> None:
        parts: list[bytes] = []
        with contextlib.suppress(http.client.HTTPException):
            while self.reading.wait() and (data := self._events.read1(1 << 16)):
                parts.append(data)
                if b"\n" in data:
                    *lines, rest = b"".join(parts).split(b"\n")
                    parts = [rest]
                    for line in lines:
                        if line.startswith(b"data:"):
                            event = json.loads(line[5:])
                            self.on_event(event.get("payload", event))

    def on_event(self, event: dict[str, Any]) -> None:
        data = event.get("properties", {})
        session = data.get("sessionID", "")
        match event["type"], data.get("status"):
            case "message.part.delta", _:
                self.turn(session).add(data["delta"])
            case "session.status", {"type": "busy"}:
                self._not_yet_busy.discard(session)
            case "session.status", {"type": "retry", "message": message}:
                self.turn(session).notices.append(f"retry: {message}")
            # There is no turn id, and an idle from the previous turn can arrive after a new prompt.
            case "session.status", {"type": "idle"} if session not in self._not_yet_busy:
                self.turn(session).end()
            case "session.error", _:
                self.turn(session).notices.append(f"error: {json.dumps(data['error'])[:200]}")
            case "permission.asked", _:
                self.turn(session).approvals.append(data)


class Opencode(Driver):
    name = "opencode"
    package = "opencode-ai"
    version = "1.19.5"
    client = OpencodeClient
    edited = "Edit applied successfully"

    @classmethod
    def prefix(cls) -> Path:
        return PEERS_DIR / "opencode"

    @classmethod
    def installed_files(cls) -> list[Path]:
        """The one binary that is used; on x64, npm also installs a twin for CPUs without AVX2."""
        arch = "arm64" if platform.machine() == "aarch64" else "x64"
        return [find_installed(cls.prefix(), f"opencode-linux-{arch}/bin/opencode")]

    def start(self) -> None:
        setup = self.setup
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": setup.base_url, "apiKey": API_KEY},
            "models": {setup.model: {"limit": {"context": CONTEXT_WINDOW, "output": 32_000}}},
        }
        config = {
            "model": f"mock/{setup.model}",
            "provider": {"mock": provider},
            "enabled_providers": ["mock"],
            "autoupdate": False,
            "share": "disabled",
            "permission": {"bash": "ask" if setup.ask else "allow"},
        }
        folder = setup.home / ".config/opencode"
        write_file(folder / "opencode.json", json.dumps(config))
        # A user's opencode fetches its plugin SDK once. Offline it would try again for every
        # project, so the SDK is marked as installed. `--pure` never loads it.
        lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": self.version}}}}
        write_file(folder / "package-lock.json", json.dumps(lock))
        (folder / "node_modules").mkdir(exist_ok=True)
        self.port = free_port()
        argv = [str(self.installed_files()[0]), "serve", "--pure", "--port", str(self.port)]
        self.spawn(argv, OFFLINE)

    def connect(self) -> Client:
        self.when_listening(self._health)
        return self.client(self.port, self.setup)

    def _health(self) -> None:
        # The port opens before this line is printed, and a request sent in between gets no answer.
        if f"listening on http://127.0.0.1:{self.port}" not in self.setup.log.read_text():
            raise ConnectionRefusedError
        request(self.port, "GET", "/global/health")

    def shell_call(self, command: str) -> Reply:
        return Reply(tool="bash", args={"command": command, "description": "step"})

    def read_call(self, path: Path) -> Reply:
        return Reply(tool="read", args={"filePath": str(path)})

    def edit_call(self, path: Path, old: str, new: str) -> Reply:
        return Reply(tool="edit", args={"filePath": str(path), "oldString": old, "newString": new})
