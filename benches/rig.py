"""One peer, one mock and one scratch folder, set up and torn down together."""

from __future__ import annotations

import contextlib
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from drivers.base import TIMEOUT, Client, Driver, Setup, Turn
from mockmodel import MODEL, Mock, Reply, Script
from procs import Tree

FILES = 400


class Rig:
    def __init__(
        self,
        peer: type[Driver],
        *,
        ask: bool = False,
        git: bool = True,
        model: str = MODEL,
        unattended: bool = False,
    ) -> None:
        # Sandboxes make exceptions for /tmp, which users' projects don't get.
        root = Path(tempfile.mkdtemp(prefix="cxbench-", dir="/var/tmp" if unattended else None))
        for folder in ("home", "tmp", "work"):
            (root / folder).mkdir()
        self.mock = Mock(peer.api)
        self.tree = Tree(except_pid=self.mock.process.pid)
        self.setup = Setup(root, self.mock.base_url, model, ask, unattended)
        self.driver = peer(self.setup)
        self._clients: list[Client] = []
        for i in range(FILES):
            self.file(i).write_text(f"content-of-{i}.\n" + "a line in a small file\n" * 8)
        if git:
            self.setup.git("init", "-q")
            self.setup.git("add", ".")
            self.setup.git("commit", "-qmt")

    def __enter__(self) -> Rig:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self.mock.close()
        for link in self.setup.root.glob("*.sock"):  # Codex makes it a link to a socket elsewhere
            target = link.resolve()
            for suffix in ("", ".lock"):
                target.with_suffix(suffix).unlink(missing_ok=True)
            with contextlib.suppress(OSError):  # another Codex may have its socket there
                target.parent.rmdir()
        shutil.rmtree(self.setup.root, ignore_errors=True)

    def file(self, index: int) -> Path:
        return self.setup.work / f"f{index}.txt"

    def start(self) -> Client:
        self.driver.start()
        return self.connect()

    def connect(self) -> Client:
        self._clients.append(self.driver.connect())
        return self._clients[-1]

    def warm(self) -> Client:
        """Start the peer, and let it finish its lazy start-up work on a throwaway turn."""
        client = self.start()
        steps = [self.driver.shell_call("true"), self.driver.read_call(self.file(0)), Reply()]
        self.run(client, client.new_session(), *steps)
        self.settle()
        return client

    def begin(self, client: Client, session: str, *replies: Reply) -> tuple[Script, Turn]:
        script = self.mock.script(*replies)
        return script, client.prompt(session, script.prompt)

    def run(self, client: Client, session: str, *replies: Reply) -> tuple[Script, Turn]:
        script, turn = self.begin(client, session, *replies)
        return script, turn.wait()

    def settle(self, limit: float = 4.0) -> None:
        """Wait until the peer has stopped using CPU."""
        deadline = time.monotonic() + limit
        while time.monotonic() < deadline:
            before = self.tree.cpu()
            time.sleep(0.3)
            if self.tree.cpu() - before < 0.025:
                return

    def stop(self) -> None:
        """End the peer and all that it started. Its files stay, so `start` is then a restart."""
        self.driver.stop()
        self.tree.kill()
        while self._clients:
            client = self._clients.pop()
            client.reading.set()
            client.close()


def wait_for(
    condition: Callable[[], object], timeout: float = TIMEOUT, every: float = 0.01
) -> bool:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(every)
    return True
