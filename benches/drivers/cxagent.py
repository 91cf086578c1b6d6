"""Our own daemon. CXAGENT_BIN names the folder with both programs."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import socket
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from drivers.base import CONTEXT_WINDOW, TIMEOUT, Client, Driver, PeerError, Setup, write_file
from mockmodel import Reply

BIN = Path(os.environ.get("CXAGENT_BIN", Path(__file__).parents[2] / "target/dist")).resolve()


class CxagentClient(Client):
    def __init__(self, path: Path, setup: Setup) -> None:
        super().__init__()
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.connect(str(path))
        self._setup = setup
        self._ids = itertools.count(1)
        self._calls: dict[int, tuple[Future[Any], dict[str, Any]]] = {}
        self._sessions: dict[Any, str] = {}  # by subscription
        self.read_in_background(self._read)
        self.call("initialize", protocolVersion=1)

    def new_session(self, **settings: Any) -> str:
        on_ask = "wait" if self._setup.ask else "allow"
        defaults = {"cwd": str(self._setup.work), "trust": True, "onAsk": on_ask}
        # Without `env`, the session would get the harness's own, with the real home folder.
        created = self.call("session/create", env=self._setup.env, **(defaults | settings))
        self.call("session/subscribe", sessionId=created["id"])
        return str(created["id"])

    def worktree_session(self, name: str) -> str:
        self.call("folder/trust", path=str(self._setup.work), trusted=True)
        return self.new_session(name=name, worktree=True, edits=Cxagent.sandbox, onAsk="wait")

    def send(self, session: str, text: str) -> None:
        self.call("session/prompt", sessionId=session, text=text)

    def attach(self, session: str) -> Any:
        events: list[Any] = []
        after, head = 0, 1
        while after < head:
            page = self.call("session/events", sessionId=session, after=after)
            events += page["events"]
            after, head = events[-1]["seq"] if events else 0, page["head"]
        if session not in self._sessions.values():
            asks = self.call("session/get", sessionId=session)["asks"]
            self.turn(session).approvals += [(session, ask["askId"]) for ask in asks]
            self.call("session/subscribe", sessionId=session, after=after)
        return events

    def approve(self, approval: Any) -> None:
        self.call("session/answer", sessionId=approval[0], askId=approval[1], decision="allow")

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)  # the reader's file object keeps it open
        self._socket.close()

    def call(self, method: str, **params: Any) -> Any:
        request = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}
        answer: Future[Any] = Future()
        self._calls[request["id"]] = answer, request  # type: ignore[index]
        self._socket.sendall(json.dumps(request).encode() + b"\n")
        message = answer.result(TIMEOUT)
        if "error" in message:
            raise PeerError(f"{method}: {message['error']}")
        return message["result"]

    def _read(self) -> None:
        lines = self._socket.makefile("rb")
        while self.reading.wait() and (line := lines.readline()):
            message = json.loads(line)
            if "id" not in message:
                params = message["params"]
                self._event(self._sessions[params["subscription"]], params["result"])
                continue
            answer, request = self._calls.pop(message["id"])
            if request["method"] == "session/subscribe" and "result" in message:
                self._sessions[message["result"]] = request["params"]["sessionId"]
            answer.set_result(message)

    def _event(self, session: str, event: dict[str, Any]) -> None:
        turn = self.turn(session)
        match event["type"]:
            case "assistant.delta":
                turn.add(event["text"])
            case "ask.opened":
                turn.approvals.append((session, event["askId"]))
            case "step.retrying":
                turn.notices.append(f"retry: {event['reason']}")
            case "turn.ended":
                if event.get("error"):
                    turn.notices.append(f"error: {event['error']}")
                turn.end()


class Cxagent(Driver):
    name = "cxagent"
    version = "(this build)"
    sandbox = "contained"
    edited = "Replaced"

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.config: dict[str, Any] = {}  # merged into the config file at the next start
        self.config_dir = setup.home / "conf"
        self.socket = self.config_dir / "bench.sock"
        self.pid = 0

    @classmethod
    def installed_files(cls) -> list[Path]:
        return [BIN / "cxagent", BIN / "cxagentd"]

    def start(self) -> None:
        setup = self.setup
        provider = {"kind": "openai-compatible", "model": setup.model, "baseUrl": setup.base_url}
        config = {
            "providers": {"mock": provider | {"contextWindow": CONTEXT_WINDOW}},
            "orchestrator": {"maxTurns": 0},
            "sandbox": {} if setup.unattended else {"mode": "off"},  # as the peers
        }
        write_file(self.config_dir / "config.json", json.dumps(merged(config, self.config)))
        self.pid = self.spawn([str(BIN / "cxagentd"), *self._flags()], {}).pid

    def connect(self) -> CxagentClient:
        return self.when_listening(lambda: CxagentClient(self.socket, self.setup))

    def command(self, *arguments: str) -> list[str]:
        """The client program's command line for this daemon."""
        return [str(BIN / "cxagent"), *self._flags(), *arguments]

    def shell_call(self, command: str) -> Reply:
        # Distinct arguments, or a hundred identical calls would rightly be stopped as a loop.
        args = {"command": command, "timeout_seconds": next(_TIMEOUTS)}
        return Reply(tool="run_shell", args=args)

    def read_call(self, path: Path) -> Reply:
        return Reply(tool="read_file", args={"path": str(path)})

    def edit_call(self, path: Path, old: str, new: str) -> Reply:
        args = {"path": str(path), "pattern": old, "replacement": new}
        return Reply(tool="replace_in_file", args=args)

    def _flags(self) -> list[str]:
        return ["--config-dir", str(self.config_dir), "--socket", str(self.socket)]


def merged(base: dict[str, Any], more: dict[str, Any]) -> dict[str, Any]:
    nested = {k: merged(base[k], v) for k, v in more.items() if isinstance(base.get(k), dict)}
    return base | more | nested


_TIMEOUTS = itertools.cycle(range(120, 600))
