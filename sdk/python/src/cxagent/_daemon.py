"""Finds the daemon, and starts it through the program `cxagent`."""

from __future__ import annotations

import fcntl
import json
import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

from .errors import DaemonUnavailableError

StrPath = str | os.PathLike[str]


class Daemon:
    """The daemon that some options and the environment name."""

    def __init__(
        self,
        config_dir: StrPath | None,
        state_dir: StrPath | None,
        socket: StrPath | None,
        program: StrPath | None,
    ) -> None:
        given = {
            "CXAGENT_CONFIG_DIR": config_dir,
            "CXAGENT_STATE_DIR": state_dir,
            "CXAGENT_SOCKET": socket,
        }
        # A restart must find the same daemon, even if the program has changed its folder since.
        self._places = {
            name: os.path.abspath(path) if (path := option or os.environ.get(name)) else ""
            for name, option in given.items()
        }
        self._program = os.path.abspath(program) if program else None
        self.socket = self._places["CXAGENT_SOCKET"]

    def start(self) -> None:
        """Starts the daemon unless it runs, and learns its socket. This blocks."""
        # Unlike `daemon start`, a call in passing leaves none of this job's keys in the daemon.
        command = [self._program or find_program(), "rpc", "daemon/status"]
        env = {name: value for name, value in (os.environ | self._places).items() if value}
        try:
            ran = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True)
        except OSError as error:
            raise DaemonUnavailableError(f"can't run {command[0]}: {error.strerror}") from error
        if ran.returncode != 0:
            cause = ran.stderr.decode(errors="replace").strip().removeprefix("error: ")
            raise DaemonUnavailableError(cause or f"{command[0]} ended with {ran.returncode}")
        self.socket = json.loads(ran.stdout)["socket"]


def find_program() -> str:
    # A relative entry would let the project in the current folder supply the program.
    folders = [sysconfig.get_path("scripts"), *filter(os.path.isabs, os.get_exec_path())]
    program = shutil.which("cxagent", path=os.pathsep.join(folders))
    if program is None:
        raise DaemonUnavailableError(
            f"the program cxagent is neither in {folders[0]} nor on PATH; "
            "install it, or pass its path as `program`"
        )
    return program


def has_stopped(lock_file: Path) -> bool | None:
    """Whether the daemon ended on purpose, or `None` while one holds the lock.

    A clean exit empties the lock file, and a crash leaves its record there.
    """
    try:
        with lock_file.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            return not file.read(1)
    except BlockingIOError:
        return None
    except OSError:
        # The state is out of sight, as in a container that was given only the socket.
        return False
