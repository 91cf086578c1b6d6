"""`codex app-server`: JSON-RPC in WebSocket frames on a Unix socket."""

from __future__ import annotations

import itertools
import json
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from drivers.base import (
    API_KEY,
    CONTEXT_WINDOW,
    TIMEOUT,
    Client,
    Driver,
    PeerError,
    Setup,
    find_installed,
    write_file,
)
from drivers.websocket import UnixWebSocket
from mockmodel import Reply

CONFIG = """\
model = "{model}"
model_provider = "mock"
model_context_window = {context_window}
approval_policy = "never"
sandbox_mode = "danger-full-access"  # as the other peers: no sandbox
check_for_update_on_startup = false
web_search = "disabled"

[sandbox_workspace_write]
exclude_slash_tmp = true  # or it makes `.git` and other mount points in the machine's /tmp

[model_providers.mock]
name = "mock"
base_url = "{base_url}"
wire_api = "responses"
env_key = "MOCK_API_KEY"

[analytics]
enabled = false

[feedback]
enabled = false

[otel]
metrics_exporter = "none"

[features]  # each of these fetches something
apps = false
plugins = false
remote_plugin = false
daemon_updates = false
api_key_model_discovery = false
model_catalog_lookup = false
"""


class CodexClient(Client):
    def __init__(self, socket: UnixWebSocket, setup: Setup) -> None:
        super().__init__()
        self._socket = socket
        self._setup = setup
        self._ids = itertools.count(1)
        self._calls: dict[int, Future[Any]] = {}
        self.read_in_background(self._read)
        self.call("initialize", clientInfo={"name": "bench", "version": "1"})
        self._write(method="initialized")

    def new_session(self, **settings: Any) -> str:
        policy = "untrusted" if self._setup.ask else "never"
        defaults = {"cwd": str(self._setup.work), "approvalPolicy": policy}
        return str(self.call("thread/start", **(defaults | settings))["thread"]["id"])

    def worktree_session(self, name: str) -> str:
        cwd = str(self._setup.add_worktree(name))
        return self.new_session(cwd=cwd, sandbox=Codex.sandbox, approvalPolicy="on-request")

    def send(self, session: str, text: str) -> None:
        self.call("turn/start", threadId=session, input=[{"type": "text", "text": text}])

    def attach(self, session: str) -> Any:
        return self.call("thread/resume", threadId=session)["thread"]["turns"]

    def approve(self, approval: Any) -> None:
        self._write(id=approval, result={"decision": "accept"})

    def close(self) -> None:
        self._socket.close()

    def call(self, method: str, **params: Any) -> Any:
        number = next(self._ids)
        answer = self._calls[number] = Future()
        self._write(id=number, method=method, params=params)
        message = answer.result(TIMEOUT)
        if "error" in message:
            raise PeerError(f"{method}: {message['error']}")
        return message["result"]

    def _write(self, **message: Any) -> None:
        self._socket.send(json.dumps(message).encode())

    def _read(self) -> None:
        while self.reading.wait():
            message = json.loads(self._socket.receive())
            params = message.get("params")
            match message.get("method"):
                case None:
                    self._calls.pop(message["id"]).set_result(message)
                case "item/agentMessage/delta":
                    self.turn(params["threadId"]).add(params["delta"])
                case "turn/completed":
                    self.turn(params["threadId"]).end()
                case "item/commandExecution/requestApproval" | "item/fileChange/requestApproval":
                    self.turn(params["threadId"]).approvals.append(message["id"])
                case "error":
                    kind = "retry" if params["willRetry"] else "error"
                    notice = f"{kind}: {params['error']['message']}"
                    self.turn(params["threadId"]).notices.append(notice)


class Codex(Driver):
    name = "codex"
    package = "@openai/codex"
    version = "0.177.4"
    api = "responses"
    sandbox = "workspace-write"
    editing_model = "gpt-5.5"  # a model that Codex doesn't know gets no `apply_patch`
    edited = "Success. Updated"

    @classmethod
    def binary(cls) -> Path:
        """The native binary; npm's launcher would add a resident Node process."""
        return find_installed(cls.prefix(), "@openai/codex-linux-*/vendor/*/bin/codex")

    def start(self) -> None:
        setup = self.setup
        config = CONFIG.format(
            model=setup.model, base_url=setup.base_url, context_window=CONTEXT_WINDOW
        )
        write_file(setup.home / ".codex/config.toml", config)
        argv = [str(self.binary()), "app-server", "--listen", f"unix://{setup.root}/codex.sock"]
        self.spawn(argv, {"MOCK_API_KEY": API_KEY})

    def connect(self) -> Client:
        socket = self.when_listening(lambda: UnixWebSocket(self.setup.root / "codex.sock"))
        return CodexClient(socket, self.setup)

    def shell_call(self, command: str) -> Reply:
        return Reply(tool="exec_command", args={"cmd": command})

    def edit_call(self, path: Path, old: str, new: str) -> Reply:
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch\n"
        return Reply(tool="apply_patch", input=patch)
