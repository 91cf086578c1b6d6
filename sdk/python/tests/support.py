"""A real daemon in a folder of its own, and a scripted model for it."""

from __future__ import annotations

import contextlib
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

SDK = Path(__file__).resolve().parents[1]
BIN = Path(os.environ.get("CXAGENT_BIN", SDK.parents[1] / "target/debug")).resolve()
if BIN.is_file():
    BIN = BIN.parent
# Tests wait for signals. This only ends one that would hang.
PATIENCE = 60

Json = dict[str, Any]


@dataclass
class Request:
    body: Json

    def texts(self, role: str) -> list[str]:
        messages = [it["content"] for it in self.body["messages"] if it["role"] == role]
        return [it if isinstance(it, str) else json.dumps(it) for it in messages]

    def count(self, prompt: str) -> int:
        return sum(text.count(prompt) for text in self.texts("user"))

    def tool(self, name: str) -> Json:
        functions: list[Json] = [it["function"] for it in self.body["tools"]]
        return next(it for it in functions if it["name"] == name)


Reply = Json | Callable[[Request], Json]


def say(text: str) -> Json:
    return {"content": text}


def call(name: str, /, **arguments: Any) -> Json:
    return calls((name, arguments))


def calls(*each: tuple[str, Json]) -> Json:
    functions = [{"name": name, "arguments": json.dumps(arguments)} for name, arguments in each]
    return {
        "tool_calls": [
            {"index": index, "id": uuid.uuid4().hex, "type": "function", "function": function}
            for index, function in enumerate(functions)
        ]
    }


class Hold:
    """A reply that the model keeps back until the test lets it go."""

    def __init__(self, reply: Json | None = None) -> None:
        self._reply = reply or say("Too late.")
        self._arrivals = threading.Semaphore(0)
        self._released = threading.Event()

    def __call__(self, _: Request) -> Json:
        self._arrivals.release()
        self._released.wait(PATIENCE)
        return self._reply

    def reached(self) -> None:
        assert self._arrivals.acquire(timeout=PATIENCE), "the model got no request"

    def release(self) -> None:
        self._released.set()


class Model(ThreadingHTTPServer):
    """Gives the scripted replies in order, and then those of `fallback`."""

    request_queue_size = 256

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests: list[Request] = []
        self.replies: queue.SimpleQueue[Reply] = queue.SimpleQueue()
        self.fallback: Reply = say("Done.")
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def script(self, *replies: Reply) -> None:
        for reply in replies:
            self.replies.put(reply)

    def results(self) -> list[str]:
        """The results of tools that the model has been sent."""
        return self.requests[-1].texts("tool")


class _Handler(BaseHTTPRequestHandler):
    server: Model

    def do_POST(self) -> None:
        length = int(self.headers["content-length"])
        # The tests kill the daemon in the middle of requests.
        with contextlib.suppress(ConnectionError):
            if len(body := self.rfile.read(length)) == length:
                self._answer(Request(json.loads(body)))

    def _answer(self, request: Request) -> None:
        self.server.requests.append(request)
        try:
            reply = self.server.replies.get_nowait()
        except queue.Empty:
            reply = self.server.fallback
        while callable(reply):
            reply = reply(request)
        finish = "tool_calls" if "tool_calls" in reply else "stop"
        chunk = {
            "choices": [{"index": 0, "delta": reply, "finish_reason": finish}],
            "usage": {"prompt_tokens": 10, "completion_tokens": 1},
        }
        self.send_response(reply.get("status", 200))
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Daemon:
    """The SDK starts it. The environment of the tests names it."""

    def __init__(self, config_dir: Path, model: Model) -> None:
        self.config_dir = config_dir
        self.lock_file = config_dir / "state/daemon.lock"
        provider = {
            "kind": "openai-compatible",
            "model": "scripted",
            "baseUrl": f"http://127.0.0.1:{model.server_port}/v1",
            "contextWindow": 2_000_000,
            "maxConcurrentAgents": 64,
        }
        config = {"providers": {"scripted": provider}, "sandbox": {"mode": "off"}}
        config_dir.mkdir()
        (config_dir / "config.json").write_text(json.dumps(config))

    def pid(self) -> int:
        return int(json.loads(self.lock_file.read_text())["pid"])

    def socket(self) -> str:
        return self.cli("daemon", "socket").stdout.strip()

    def kill(self) -> None:
        os.kill(self.pid(), signal.SIGKILL)

    def stop(self) -> None:
        self.cli("daemon", "stop")

    def is_running(self) -> bool:
        return self.cli("daemon", "status").returncode == 0

    def cli(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = [str(BIN / "cxagent"), "--config-dir", str(self.config_dir), *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)


def python(*arguments: str | Path) -> subprocess.Popen[str]:
    """Starts a program that uses the SDK of this checkout."""
    env = os.environ | {"PYTHONPATH": str(SDK / "src")}
    return subprocess.Popen(
        [sys.executable, *arguments], env=env, stdout=subprocess.PIPE, text=True
    )
