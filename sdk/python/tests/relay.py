"""Stands between the SDK and the daemon, to cut the connection or to play a newer daemon."""

from __future__ import annotations

import contextlib
import socket
import socketserver
import threading
from collections.abc import Callable

Filter = Callable[[bytes], bytes | None]


class Relay(socketserver.ThreadingUnixStreamServer):
    """Each line passes a filter, which cuts the connection by returning `None`."""

    daemon_threads = True

    def __init__(self, path: str, target: str) -> None:
        super().__init__(path, _Handler)
        self.path = path
        self.target = target
        self.to_daemon: Filter = lambda line: line
        self.to_client: Filter = lambda line: line
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


def cut_once_at(*marks: bytes) -> Filter:
    """Cuts at the first line that has each mark, in the order given."""
    left = list(marks)

    def apply(line: bytes) -> bytes | None:
        if left and left[0] in line:
            left.pop(0)
            return None
        return line

    return apply


class _Handler(socketserver.BaseRequestHandler):
    server: Relay

    def handle(self) -> None:
        with socket.socket(socket.AF_UNIX) as daemon:
            daemon.connect(self.server.target)
            back = (daemon, self.request, lambda line: self.server.to_client(line))
            thread = threading.Thread(target=_pump, args=back, daemon=True)
            thread.start()
            _pump(self.request, daemon, lambda line: self.server.to_daemon(line))
            thread.join()


def _pump(source: socket.socket, sink: socket.socket, apply: Filter) -> None:
    with contextlib.suppress(OSError), source.makefile("rb") as lines:
        for line in lines:
            if (passed := apply(line)) is None:
                break
            sink.sendall(passed)
    for side in source, sink:
        with contextlib.suppress(OSError):
            side.shutdown(socket.SHUT_RDWR)
