"""What the model does in a turn, and the ledger that counts the effects outside the daemon."""

from __future__ import annotations

import itertools
import random
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mockmodel import Reply

CLIENT_TOOL = "count"
EDIT = "replace_in_file"
NOTES = "notes.txt"
TOKEN = re.compile(r"effect-\d+")
FAULTS = [
    Reply(status=400),
    Reply(status=429),
    Reply(status=500),
    Reply(status=503, retry_after=2),  # long enough to park the turn
    Reply(deltas=20, cut="abort"),
    Reply(deltas=20, cut="eof"),
]


class Ledger:
    """A file outside all projects, so that no undo touches it. Each effect appends one line.

    The model makes each call at most once, and each call has a token of its own.
    """

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self.folder = folder
        self._file = folder / "effects"
        self._file.touch()
        self._numbers = itertools.count(1)

    def new_token(self) -> str:
        return f"effect-{next(self._numbers)}"

    def command(self, token: str) -> str:
        return f"echo {token} >> {self._file}"

    def add(self, token: str) -> None:
        with self._file.open("a") as file:
            file.write(f"{token}\n")

    def hooks(self) -> dict[str, Any]:
        """The hook after a call notes its id. The one before may rightly see a call again."""
        note = f'grep -o \'"tool_use_id":"[^"]*\' | cut -d \'"\' -f 4 >> {self._file}'
        return {
            "PreToolUse": [{"matcher": "Edit", "hooks": [{"type": "command", "command": "true"}]}],
            "PostToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": note}]}],
        }

    def counts(self) -> Counter[str]:
        return Counter(self._file.read_text().split())


def replies(dice: random.Random, ledger: Ledger) -> Iterator[Reply]:
    for _ in range(dice.randrange(5)):
        yield from dice.choice(list(_steps(dice, ledger)))
    yield Reply(deltas=dice.randrange(1, 40), pace=0.01)


def _steps(dice: random.Random, ledger: Ledger) -> Iterator[list[Reply]]:
    token = ledger.new_token()
    note = ledger.command(token)
    made = f"made-{dice.randrange(20)}.txt"
    yield [_shell(f"{note}; seq 2000; echo {token} > {made}; sleep 0.1")]
    yield [_shell(f"{note}; rm -f {made}")]
    yield [_shell(f"{note}; sleep 2 &")]
    yield [_shell(note, outside_sandbox=True)]  # this one asks
    job = _shell(f"{note}; echo started; sleep 1", background=True)
    yield [job]
    yield [job, Reply(tool="job", args={"action": "wait", "seconds": 1})]
    yield [Reply(tool=CLIENT_TOOL, args={"token": token})]
    # A second run of this edit would leave its token in the file twice.
    edit = {"path": NOTES, "pattern": "END", "replacement": f"{token}\nEND"}
    yield [Reply(tool="read_file", args={"path": NOTES}), Reply(tool=EDIT, args=edit)]
    yield [Reply(tool="grep", args={"pattern": "END"})]
    yield [dice.choice(FAULTS)]


def _shell(command: str, **more: bool) -> Reply:
    return Reply(tool="run_shell", args={"command": command, **more})
