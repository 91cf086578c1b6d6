#!/usr/bin/env python3
"""Counts the prompt tokens that a one-slot llama-server processes, with and without the scheduler.

Four sessions each read eight files, one a step. A proxy has the server process every prompt, and
replaces its reply with the scripted call, so any chat model will do. Exits 1 if a limit of one
causes over seven switches or does not cut the tokens to a third. CXAGENT_BIN names the folder
with both programs.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from pathlib import Path
from typing import Any

from drivers.cxagent import BIN
from mockmodel import free_port

SESSIONS = ("apples", "boats", "clouds", "drums")
STEPS = 8
MOST_SWITCHES = 7
LINES_PER_FILE = 4
WINDOW = 8192
START_SECONDS = 120

Json = dict[str, Any]
LOCAL = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass
class Served:
    """One request, as the server saw it."""

    session: str
    processed_tokens: int


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a GGUF file")
    parser.add_argument("--llama-server", default="llama-server", metavar="PROGRAM")
    options = parser.parse_args()

    print("maxConcurrentAgents  requests  switches  prompt tokens processed")
    totals = []
    for limit in (0, 1):
        with llama_server(options.llama_server, options.model) as url, proxy_to(url) as proxy:
            run_sessions(f"http://127.0.0.1:{proxy.server_port}", limit)
        served = proxy.served
        if len(served) != len(SESSIONS) * (STEPS + 1):
            sys.exit(f"The sessions made {len(served)} requests, so the runs can't be compared.")
        switches = sum(one.session != other.session for one, other in pairwise(served))
        totals.append(sum(request.processed_tokens for request in served))
        print(f"{limit or 'none':<19}  {len(served):8}  {switches:8}  {totals[-1]:23}", flush=True)
    print(f"With the limit, the server processed {totals[1] / totals[0]:.0%} of the tokens.")
    sys.exit(switches > MOST_SWITCHES or 3 * totals[1] > totals[0])


def run_sessions(url: str, limit: int) -> None:
    with tempfile.TemporaryDirectory(prefix="cxagent-slots-") as name:
        root = Path(name)
        instance = {
            "kind": "openai-compatible",
            "baseUrl": url,
            "contextWindow": WINDOW,
            "maxConcurrentAgents": limit,
        }
        (root / "config").mkdir()
        (root / "config/config.json").write_text(json.dumps({"providers": {"local": instance}}))
        workspace = write_files(root / "workspace")
        client = [str(BIN / "cxagent"), "--config-dir", str(root / "config")]
        subprocess.run([*client, "daemon", "start"], check=True, capture_output=True)
        try:
            run = [*client, "run", "--no-stdin", "--trust", "--cwd", str(workspace)]
            turns = [
                subprocess.Popen(
                    [*run, f"Read the notes on {topic}."],
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.PIPE,
                    text=True,
                )
                for topic in SESSIONS
            ]
            for turn in turns:
                progress = turn.communicate()[1]
                if turn.returncode:
                    sys.exit(f"A session failed:\n{progress}")
        finally:
            subprocess.run([*client, "daemon", "stop"], check=True, capture_output=True)


def write_files(workspace: Path) -> Path:
    workspace.mkdir()
    for topic in SESSIONS:
        for step in range(STEPS):
            lines = (
                f"Note {step}.{line} says that the {topic} were counted again.\n"
                for line in range(LINES_PER_FILE)
            )
            (workspace / f"{topic}-{step}.txt").write_text("".join(lines))
    return workspace


@contextmanager
def llama_server(program: str, model: Path) -> Iterator[str]:
    """A fresh server that can cache only the conversation in its one slot. Yields its URL."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    flags = f"-np 1 --cache-ram 0 --jinja -c {WINDOW} --port {port}".split()
    with tempfile.TemporaryFile("w+") as log:
        server = subprocess.Popen([program, "-m", str(model), *flags], stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + START_SECONDS
            while not is_healthy(url):
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    sys.exit(f"{program} did not start:\n{log.read()}")
                time.sleep(0.1)
            yield url
        finally:
            server.terminate()
            server.wait()


def is_healthy(url: str) -> bool:
    try:
        LOCAL.open(f"{url}/health").close()
    except OSError:
        return False
    return True


class Proxy(ThreadingHTTPServer):
    def __init__(self, upstream: str) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.upstream = upstream
        self.served: list[Served] = []

    def answer(self, body: Json) -> Json:
        """Has the server process the prompt, and returns the one chunk of the scripted reply."""
        request = urllib.request.Request(
            f"{self.upstream}/v1/chat/completions",
            json.dumps(body | {"stream": False, "max_tokens": 1}).encode(),
        )
        with LOCAL.open(request) as response:
            real = json.load(response)
        messages = body["messages"]
        topic = next(topic for topic in SESSIONS if f"notes on {topic}" in messages[1]["content"])
        self.served.append(Served(topic, real["timings"]["prompt_n"]))

        step = sum(message["role"] == "tool" for message in messages)
        function = {"name": "read_file", "arguments": json.dumps({"path": f"{topic}-{step}.txt"})}
        call = {"index": 0, "id": f"call_{step}", "function": function}
        delta = {"tool_calls": [call]} if step < STEPS else {"content": "I have read them."}
        return {"choices": [{"delta": delta, "finish_reason": "stop"}], "usage": real["usage"]}


class Handler(BaseHTTPRequestHandler):
    server: Proxy

    def do_POST(self) -> None:
        chunk = self.server.answer(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode())

    def log_message(self, format: str, *args: Any) -> None:
        """Keeps the table clean."""


@contextmanager
def proxy_to(upstream: str) -> Iterator[Proxy]:
    with Proxy(upstream) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()


if __name__ == "__main__":
    main()
