"""The tasks, which are read from `tuning.toml` and `held-out.toml`.

Each has a `prompt`, the `files` that it starts with, a `check` and a `solution`. The check is
Python that runs in the task's folder and raises if the task is not solved. The solution is a shell
script that solves the task and prints the answer. No agent sees either.
"""

from __future__ import annotations

import tomllib
from dataclasses import dataclass
from pathlib import Path

from drivers.base import write_file
from solving.box import Box

SETS = ["tuning", "held-out"]
CHECK_SECONDS = 20

# What every check can use. `answer` is the agent's last message.
PRELUDE = """
import json, os, re, subprocess, sys
answer = sys.stdin.read()
def text(path): return open(path).read()
def output(command): return subprocess.check_output(command, shell=True, text=True).strip()
"""


@dataclass(frozen=True)
class Task:
    name: str
    prompt: str
    files: dict[str, str]
    check: str
    solution: str

    def lay_out(self, box: Box) -> None:
        for path, text in self.files.items():
            write_file(box.project / path, text)

    def is_solved(self, box: Box, answer: str) -> bool:
        # The check imports what the model wrote, so it runs in the box too. Bytecode that the agent
        # left is ignored, since an edit within the same second would not replace it.
        argv = ["python3", "-X", "pycache_prefix=/tmp", "-c", PRELUDE + self.check]
        return box.run("check", argv, CHECK_SECONDS, stdin=answer).code == 0


def load(name: str) -> list[Task]:
    tables = tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text())
    return [Task(name=key, **table) for key, table in tables.items()]
