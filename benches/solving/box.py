"""A bubblewrap sandbox for one task. It has no network, and none of the user's files or variables.

The paths inside are the same for every task, so that a server's prompt cache holds.
"""

from __future__ import annotations

import subprocess
from dataclasses import dataclass
from pathlib import Path

HOME = "/home/user"
PROJECT = "/project"
SYSTEM = ["/usr", "/bin", "/lib", "/lib64"]
SYSTEM += ["/etc/alternatives", "/etc/ld.so.cache", "/etc/passwd", "/etc/group"]
ENV = {"HOME": HOME, "PATH": "/usr/bin:/bin:/opt/bin", "SHELL": "/bin/bash", "LANG": "C.UTF-8"}


@dataclass(frozen=True)
class Ended:
    code: int | None  # None if the time ran out
    stdout: str


class Box:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.home = root / "home"
        self.project = root / "project"
        self._shown = {path: Path(path) for path in SYSTEM if Path(path).exists()}
        self.home.mkdir(parents=True)
        self.project.mkdir()

    def show(self, outside: Path, inside: str) -> None:
        """Make a file or folder readable in the box."""
        self._shown[inside] = outside

    def run(self, label: str, argv: list[str], seconds: float, stdin: str = "") -> Ended:
        """Run a program, and end all that it started. Output goes to `label`.out and .err."""
        command = ["bwrap", "--unshare-all", "--die-with-parent", "--new-session"]
        command += ["--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
        command += ["--bind", str(self.home), HOME, "--bind", str(self.project), PROJECT]
        command += ["--chdir", PROJECT, "--symlink", "/usr/bin/python3", "/opt/bin/python"]
        for inside, outside in self._shown.items():
            command += ["--ro-bind", str(outside), inside]
        out, err = self.root / f"{label}.out", self.root / f"{label}.err"
        with out.open("wb") as stdout, err.open("wb") as stderr:
            try:
                code = subprocess.run(
                    [*command, *argv],
                    env=ENV,
                    input=stdin.encode(),
                    stdout=stdout,
                    stderr=stderr,
                    timeout=seconds,
                ).returncode
            except subprocess.TimeoutExpired:
                code = None
        return Ended(code, out.read_text(errors="replace"))
