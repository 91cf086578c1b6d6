"""Linux plumbing: the loopback-only namespace, and CPU and memory of the harness's descendants."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import os
import signal
import socket
import struct
import sys
import time
from dataclasses import dataclass
from pathlib import Path

_SIOCGIFFLAGS, _SIOCSIFFLAGS, _IFF_UP = 0x8913, 0x8914, 0x1
_IFREQ = struct.Struct("16sH22x")
_PR_SET_CHILD_SUBREAPER = 36
_INSIDE = "BENCH_INSIDE_NETNS"


def isolate() -> None:
    """Re-run this program in a new network namespace, where only loopback is up.

    Also adopts orphans, so that whatever a peer leaves behind stays a descendant of the harness:
    it is counted, and `Tree.kill` ends it.
    """
    if not os.environ.get(_INSIDE):
        flags = ["--net"] if os.geteuid() == 0 else ["--net", "--map-root-user"]
        argv = ["unshare", *flags, sys.executable, *sys.argv]
        os.execvpe("unshare", argv, {**os.environ, _INSIDE: "1"})
    with socket.socket() as sock:
        for _, name in socket.if_nameindex():
            answer = fcntl.ioctl(sock, _SIOCGIFFLAGS, _IFREQ.pack(name.encode(), 0))
            if name != "lo" and _IFREQ.unpack(answer)[1] & _IFF_UP:
                sys.exit(f"refusing to run peers: interface {name} is up")
        fcntl.ioctl(sock, _SIOCSIFFLAGS, _IFREQ.pack(b"lo", _IFF_UP))
    if ctypes.CDLL(None, use_errno=True).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise OSError(ctypes.get_errno(), "prctl(PR_SET_CHILD_SUBREAPER)")


@dataclass(frozen=True)
class Process:
    pid: int
    parent: int
    name: str
    zombie: bool
    cpu: float  # seconds: utime + stime, its own and of the children it has reaped


def _all_processes() -> list[Process]:
    found = []
    for entry in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError):
            head, _, rest = Path("/proc", entry, "stat").read_text().rpartition(") ")
            fields = rest.split()
            cpu = sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
            name = head.partition("(")[2]
            found.append(Process(int(entry), int(fields[1]), name, fields[0] == "Z", cpu))
    return found


@dataclass(frozen=True)
class Memory:
    pss: float  # MiB
    rss: float
    anon: float  # the part of PSS that is not file-backed


class Tree:
    """Every descendant of the harness except one (the mock): the peer under test."""

    def __init__(self, except_pid: int) -> None:
        self._except = except_pid

    def processes(self) -> list[Process]:
        everyone = [p for p in _all_processes() if p.pid != self._except]
        tree: list[Process] = []
        parents = {os.getpid()}
        while children := [p for p in everyone if p.parent in parents]:
            tree += children
            parents = {p.pid for p in children}
        return tree

    def alive(self) -> list[Process]:
        return [p for p in self.processes() if not p.zombie]

    def cpu(self) -> float:
        return sum(p.cpu for p in self.processes())

    def memory(self) -> Memory:
        totals = {"Pss:": 0.0, "Rss:": 0.0, "Pss_Anon:": 0.0}
        for process in self.alive():
            with contextlib.suppress(OSError):
                for line in Path(f"/proc/{process.pid}/smaps_rollup").read_text().splitlines():
                    key, value, *_ = line.split()
                    if key in totals:
                        totals[key] += int(value) / 1024
        return Memory(*totals.values())

    def kill(self) -> None:
        """SIGKILL each descendant by its pid, and reap it."""
        while processes := self.processes():
            for process in processes:
                with contextlib.suppress(ProcessLookupError, ChildProcessError):
                    os.kill(process.pid, signal.SIGKILL)
                    os.waitpid(process.pid, os.WNOHANG)
            time.sleep(0.005)
