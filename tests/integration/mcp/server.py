"""An MCP server for the tests, on stdio. `server.py LOG [QUIRK...]` notes in LOG all that it gets.

It speaks the old era unless it has the quirk `modern`.
"""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Send = Callable[[Json], None]

MODERN = "2026-07-28"
SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"
TOOLS = ["reply", "echo", "env", "exit", "grow", "hang", "toil", "run", "big"]


class Server:
    def __init__(self, log: str, quirks: list[str]) -> None:
        self.log, self.quirks = log, quirks
        self.tools = [{"name": name, "inputSchema": {"type": "object"}} for name in TOOLS]
        if "TOOLS" in os.environ:
            self.tools = json.loads(os.environ["TOOLS"])
        self.subscription: int | None = None
        self.note({"method": "start", "pid": os.getpid()})

    def note(self, entry: Json) -> None:
        with open(self.log, "a") as log:
            log.write(json.dumps(entry) + "\n")

    def take(self, message: Json, send: Send) -> None:
        self.note(message)
        if "id" not in message or "method" not in message:
            return
        try:
            result = self.answer(message, send)
        except LookupError as error:
            refusal = {"code": -32601, "message": f"unknown: {error}"}
            send({"jsonrpc": "2.0", "id": message["id"], "error": refusal})
            return
        if result is not None:
            era = {"resultType": "complete"} if "modern" in self.quirks else {}
            send({"jsonrpc": "2.0", "id": message["id"], "result": era | result})

    def answer(self, message: Json, send: Send) -> Json | None:
        method, params = message["method"], message.get("params", {})
        greeting = {"capabilities": {"tools": {"listChanged": True}}, "instructions": "Be kind."}
        match method, "modern" in self.quirks:
            case "server/discover", True:
                cache = {"ttlMs": 0, "cacheScope": "private"}
                return greeting | cache | {"supportedVersions": [MODERN]}
            case "server/discover", False if "strict" in self.quirks:
                sys.exit("expected initialize")
            case "initialize", False:
                info = {"name": "test", "version": "1"}
                return greeting | {"protocolVersion": "2025-06-18", "serverInfo": info}
            case "subscriptions/listen", True:
                self.subscription = message["id"]
                accepted = {"notifications": params["notifications"]}
                self.notify(send, "subscriptions/acknowledged", accepted)
                return None
            case "tools/list", _:
                return self.page(params.get("cursor"))
            case "tools/call", _:
                return self.call(params, send)
        raise LookupError(method)

    def page(self, cursor: str | None) -> Json:
        """The second page has the empty cursor, which is a valid one."""
        if cursor is None:
            return {"tools": self.tools[:2], "nextCursor": ""}
        return {"tools": self.tools[2:]} | ({"nextCursor": ""} if "circle" in self.quirks else {})

    def call(self, params: Json, send: Send) -> Json | None:
        arguments: Json = params.get("arguments", {})
        text = json.dumps(arguments)
        match params["name"]:
            case "reply":
                if "requestState" not in params:
                    return arguments
                text = f"resumed from {params['requestState']}"
            case "echo" if "cut" in arguments:
                text = "\U0001f600\ud83d"
            case "env":
                text = json.dumps({"cwd": os.getcwd(), "env": dict(os.environ)})
            case "exit":
                sys.exit("out of cheese")
            case "grow":
                self.tools.append({"name": "grown", "inputSchema": {"type": "object"}})
                self.notify(send, "tools/list_changed", {})
            case "hang":
                return None
            case "toil":
                token = params["_meta"]["progressToken"]
                while not Path("enough").exists():
                    progress = {"progressToken": token, "progress": time.monotonic()}
                    self.notify(send, "progress", progress)
                    time.sleep(0.05)
            case "run":
                text = os.popen(arguments["command"]).read()
            case "big":
                text = arguments["line"] * arguments["times"]
        return {"content": [{"type": "text", "text": text}]}

    def notify(self, send: Send, method: str, params: Json) -> None:
        if self.subscription is not None:
            params = params | {"_meta": {SUBSCRIPTION: self.subscription}}
        send({"jsonrpc": "2.0", "method": f"notifications/{method}", "params": params})


def main() -> None:
    server = Server(sys.argv[1], sys.argv[2:])
    if "noisy" in server.quirks:
        sys.stderr.write("warming up\n" * 100_000)
        print("Listening on stdio", flush=True)
    while "held" in server.quirks and not Path("release").exists():
        time.sleep(0.01)
    for line in sys.stdin:
        server.take(json.loads(line), lambda message: print(json.dumps(message), flush=True))
    server.note({"method": "end"})


if __name__ == "__main__":
    main()
