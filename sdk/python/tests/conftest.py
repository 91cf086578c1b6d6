from __future__ import annotations

import os
import signal
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest
from relay import Relay
from support import BIN, PATIENCE, Daemon, Model

from cxagent import Client


@pytest.fixture(autouse=True)
def deadline() -> Iterator[None]:
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the test hangs"))
    signal.alarm(3 * PATIENCE)
    yield
    signal.alarm(0)


@pytest.fixture
def root() -> Iterator[Path]:
    """Shorter than pytest's own folder, since the path of a socket has at most 107 bytes."""
    with tempfile.TemporaryDirectory(prefix="cxsdk-") as folder:
        yield Path(folder).resolve()


@pytest.fixture
def project(root: Path) -> Path:
    (root / "project").mkdir()
    return root / "project"


@pytest.fixture
def model() -> Iterator[Model]:
    with Model() as server:
        yield server
        server.shutdown()


@pytest.fixture
def daemon(root: Path, model: Model, monkeypatch: pytest.MonkeyPatch) -> Iterator[Daemon]:
    assert (BIN / "cxagentd").exists(), "run `cargo build`, or set CXAGENT_BIN"
    daemon = Daemon(root / "config", model)
    for name in list(os.environ):
        if name.startswith(("XDG_", "CXAGENT_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    (root / "home").mkdir()
    monkeypatch.setenv("HOME", str(root / "home"))
    monkeypatch.setenv("CXAGENT_CONFIG_DIR", str(daemon.config_dir))
    monkeypatch.setenv("PATH", str(BIN), prepend=os.pathsep)
    yield daemon
    daemon.stop()


@pytest.fixture
def cx(daemon: Daemon) -> Iterator[Client]:
    with Client() as client:
        yield client


@pytest.fixture
def relay(root: Path, daemon: Daemon) -> Iterator[Relay]:
    daemon.cli("daemon", "start").check_returncode()
    with Relay(str(root / "relay.sock"), daemon.socket()) as server:
        yield server
        server.shutdown()
