"""Starts, restarts and kills the daemon."""

from __future__ import annotations

import contextlib
import os
import random
import signal
import time
from collections import Counter
from datetime import UTC, datetime

from metrics import require
from solo import Solo

from .link import Link

LONGEST_CALM_SECONDS = 8


class Keeper:
    def __init__(self, rig: Solo) -> None:
        self.rig = rig
        self.counts = Counter[str]()
        self.kill_times: list[datetime] = []
        rig.driver.start()
        self.pid = self._running_pid()

    def disturb_until(self, end: float, dice: random.Random) -> None:
        while (left := end - time.monotonic()) > 0:
            time.sleep(min(left, dice.uniform(0, LONGEST_CALM_SECONDS)))
            self.require_same_daemon()
            dice.choice([self._restart, self._kill])()
            self.pid = self._running_pid()
            self.reap_orphans()

    def require_same_daemon(self) -> None:
        require(self._running_pid() == self.pid, "another daemon runs than was started")

    def reap_orphans(self) -> None:
        """The harness adopts what a daemon leaves behind, and so does the work of init."""
        for process in self.rig.tree.processes():
            if process.zombie and process.parent == os.getpid():
                with contextlib.suppress(ChildProcessError):
                    os.waitpid(process.pid, 0)

    def _restart(self) -> None:
        driver = self.rig.driver
        status = driver.spawn(driver.command("daemon", "restart"), {}).wait()
        require(status == 0, f"a restart failed: {self.rig.setup.log.read_text()[-200:]}")
        self.counts["restarts"] += 1

    def _kill(self) -> None:
        os.kill(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)
        self.kill_times.append(datetime.now(UTC))
        self.rig.driver.start()
        self.counts["kills"] += 1

    def _running_pid(self) -> int:
        with contextlib.closing(Link(self.rig.driver.socket)) as link:
            return int(link.call("daemon/status")["pid"])
