#!/usr/bin/env python3
"""Runs one turn in the current folder, and streams the answer: ask.py PROMPT"""

import json
import os
import socket
import subprocess
import sys
from typing import Any

subprocess.run(["cxagent", "daemon", "start"], check=True)
connection = socket.socket(socket.AF_UNIX)
connection.connect(subprocess.check_output(["cxagent", "daemon", "socket"]).rstrip(b"\n"))
lines = connection.makefile(encoding="utf-8")


def receive() -> Any:
    message = json.loads(lines.readline() or sys.exit("the daemon hung up"))
    if error := message.get("params", message).get("error"):
        sys.exit(error["message"])
    return message


def call(method: str, **params: Any) -> Any:
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    connection.sendall(json.dumps(request).encode() + b"\n")
    return next(message["result"] for message in iter(receive, None) if "id" in message)


session = call("session/create", cwd=os.getcwd(), onAsk="deny")["id"]
call("session/prompt", sessionId=session, text=sys.argv[1])
# A subscription replays the log from its start, so nothing is missed by subscribing late.
call("session/subscribe", sessionId=session)
while (event := receive()["params"]["result"])["type"] != "turn.ended":
    if event["type"] == "assistant.delta":
        print(event["text"], end="", flush=True)
print()
call("session/close", sessionId=session)
if event["outcome"] != "completed":
    sys.exit(event.get("error", {}).get("message", event["outcome"]))
