"""The one way out of the box: a Unix socket that passes chat requests on to the endpoint.

It adds the key, which therefore never enters the box, and it counts for all agents alike.
"""

from __future__ import annotations

import contextlib
import http.client
import json
import socket
import socketserver
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit


@dataclass(frozen=True)
class Endpoint:
    url: str
    key: str
    model: str
    window: int
    extra_body: dict[str, Any]
    max_requests: int


@dataclass
class Usage:
    requests: int = 0
    tokens_in: int = 0
    tokens_out: int = 0
    capped: bool = False
    error: str = ""  # why the endpoint failed the newest request, if it did


class _Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True

    def __init__(self, path: Path, endpoint: Endpoint, log: Path) -> None:
        super().__init__(str(path), _Handler)
        self.endpoint = endpoint
        self.log = log
        self.usage = Usage()
        self.upstreams: list[socket.socket] = []


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def log_message(self, format: str, *args: Any) -> None:
        """The requests are logged to files instead."""

    def do_GET(self) -> None:
        self._refuse(404, "Not found")

    def do_POST(self) -> None:
        endpoint, usage = self.server.endpoint, self.server.usage
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path != "/v1/chat/completions":
            self._refuse(404, "Not found")
        elif usage.requests >= endpoint.max_requests:
            usage.capped = True
            self._refuse(400, "This task has used all of its steps")
        else:
            usage.requests += 1
            # Either side may hang up in the middle of a reply. The agent's own error then tells.
            with contextlib.suppress(OSError, http.client.HTTPException):
                self._forward(json.loads(body) | endpoint.extra_body | {"model": endpoint.model})

    def _forward(self, request: dict[str, Any]) -> None:
        usage = self.server.usage
        log = self.server.log / f"request-{usage.requests:02}.json"
        log.write_text(json.dumps(request, indent=1))
        try:
            response = self._post(request)
        except (OSError, http.client.HTTPException) as error:
            usage.error = str(error)
            self._refuse(502, usage.error)
            return
        usage.error = "" if response.status == 200 else f"HTTP {response.status}"
        self._begin(response.status, response.getheader("Content-Type", "text/event-stream"))
        counts: dict[str, int] = {}
        with response, log.with_suffix(".reply").open("wb", buffering=0) as reply:
            for line in response:
                reply.write(line)
                if line.startswith(b"data:") and b'"usage"' in line:
                    # Some servers repeat the running totals in every chunk.
                    before, counts = counts, json.loads(line[5:]).get("usage") or counts
                    usage.tokens_in += _growth(before, counts, "prompt_tokens")
                    usage.tokens_out += _growth(before, counts, "completion_tokens")
                self.wfile.write(line)

    def _post(self, request: dict[str, Any]) -> http.client.HTTPResponse:
        endpoint = self.server.endpoint
        url = urlsplit(endpoint.url)
        kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
        connection = kind(url.netloc)
        connection.connect()
        self.server.upstreams.append(connection.sock)
        headers = {"Content-Type": "application/json"}
        if endpoint.key:
            headers["Authorization"] = f"Bearer {endpoint.key}"
        path = url.path.rstrip("/") + "/chat/completions" + (f"?{url.query}" if url.query else "")
        connection.request("POST", path, json.dumps(request), headers)
        return connection.getresponse()

    def _begin(self, status: int, content_type: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()

    def _refuse(self, status: int, message: str) -> None:
        self._begin(status, "application/json")
        self.wfile.write(json.dumps({"error": {"message": message}}).encode())


def _growth(before: dict[str, int], after: dict[str, int], key: str) -> int:
    return after.get(key, 0) - before.get(key, 0)


@contextlib.contextmanager
def relay(path: Path, endpoint: Endpoint, log: Path) -> Iterator[Usage]:
    """Listen at `path`, and keep each request and reply in the folder `log`."""
    with _Server(path, endpoint, log) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.usage
        finally:
            server.shutdown()
            # A slow server would otherwise spend the next task's time on an abandoned reply.
            for upstream in server.upstreams:
                with contextlib.suppress(OSError):
                    upstream.shutdown(socket.SHUT_RDWR)
