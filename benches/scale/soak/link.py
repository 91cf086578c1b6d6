"""One connection to the daemon, which has no thread and reads only during a call."""

from __future__ import annotations

import itertools
import json
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any

from drivers.base import TIMEOUT, PeerError
from metrics import require
from rig import wait_for

Json = dict[str, Any]
ALREADY_ANSWERED, NAME_TAKEN = -32004, -32011


class RefusedError(PeerError):
    def __init__(self, method: str, error: Json) -> None:
        super().__init__(f"{method}: {error}")
        self.code = error["code"]


class Link:
    """A lost connection raises `ConnectionError`. A daemon that stays silent fails the run."""

    def __init__(self, path: Path, on_event: Callable[[Json], None] = lambda _: None) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        is_up = wait_for(lambda: self._socket.connect_ex(str(path)) == 0, every=0.05)
        require(is_up, "no daemon listens")
        self._socket.settimeout(4 * TIMEOUT)
        self._lines = self._socket.makefile("rb")
        self._ids = itertools.count(1)
        self._on_event = on_event

    def send(self, method: str, **params: Any) -> str:
        """Sends a request, and gives its id."""
        request_id = f"{method} {next(self._ids)}"
        request = {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}
        self._socket.sendall(json.dumps(request).encode() + b"\n")
        return request_id

    def call(self, method: str, **params: Any) -> Any:
        request_id = self.send(method, **params)
        while (line := self._lines.readline()).endswith(b"\n"):
            message = json.loads(line)
            if message.get("method") == "session/event":
                require("result" in message["params"], f"a subscription ended: {message}")
                self._on_event(message["params"]["result"])
            elif message.get("id") == request_id:
                if "error" in message:
                    raise RefusedError(method, message["error"])
                return message["result"]
            elif "error" in message:
                # An answer or a result may come after its call has ended.
                require(message["error"]["code"] == ALREADY_ANSWERED, str(message))
        raise ConnectionResetError

    def close(self) -> None:
        self._lines.close()
        self._socket.close()
