"""What containment and the record of changes add to a command that changes one file.

The goals are 5 ms among 5,000 files and 10 ms among 50,000, and a daemon under 60 MiB.
"""

from __future__ import annotations

import os
import time
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import cast

from drivers.base import Client, PeerError
from drivers.codex import Codex, CodexClient
from metrics import Rows, require
from mockmodel import Reply
from rig import Rig
from solo import Solo

STEPS = 20
ROUNDS = 5
SIZES = (5_000, 50_000)
FILES_PER_FOLDER = 10
FILE_BYTES = 10_000
CONTAINED = {"edits": "contained", "onAsk": "deny", "sandbox": {"mode": "unreviewed"}}


def record_overhead() -> Rows:
    """Compares with the same command in the home folder, where it has no sandbox and no record."""
    rows: Rows = {}
    for size in SIZES:
        with Solo() as rig:
            fill(rig.setup.work, size)
            client = rig.start()
            began = time.monotonic()
            first = rig.driver.shell_call("touch f0.txt")
            rig.begin(client, client.new_session(**CONTAINED), first, Reply())[1].wait(300)
            rows[f"{size} files: first copy (s)"] = time.monotonic() - began

            bare: list[float] = []
            recorded: list[float] = []
            contained: list[float] = []
            home = rig.setup.home
            for _ in range(ROUNDS):
                bare.append(step_ms(rig, client, client.new_session(cwd=str(home)), home))
                for times, settings in (recorded, {}), (contained, CONTAINED):
                    session = client.new_session(**settings)
                    times.append(step_ms(rig, client, session, rig.setup.work))
                    changed = client.attach(session)[-1]["changedFiles"]
                    require(len(changed) == 1, f"the record has {changed}")
            rows[f"{size} files: bare step (ms)"] = median(bare)
            rows[f"{size} files: added by the record (ms)"] = median(recorded) - median(bare)
            rows[f"{size} files: added by both (ms)"] = median(contained) - median(bare)
            rows[f"{size} files: daemon's peak RSS (MiB)"] = peak_mib(rig.driver.pid)
        rows |= codex_steps(size)
    return rows


def codex_steps(size: int) -> Rows:
    """Codex keeps no record, so its sandbox is all that it adds."""
    try:
        Codex.binary()
    except PeerError as error:
        return {f"{size} files: Codex": str(error)}
    rows: Rows = {}
    with Rig(Codex) as rig:
        fill(rig.setup.work, size)
        client = cast(CodexClient, rig.warm())
        for name, sandbox in ("bare", "danger-full-access"), ("sandboxed", "workspace-write"):
            sessions = [client.new_session(sandbox=sandbox) for _ in range(ROUNDS)]
            times = [step_ms(rig, client, session, rig.setup.work) for session in sessions]
            rows[f"{size} files: Codex's {name} step (ms)"] = median(times)
    return rows


def step_ms(rig: Rig, client: Client, session: str, folder: Path) -> float:
    """The median time from the model's call to its next request."""
    words = [os.urandom(8).hex() for _ in range(STEPS)]
    calls = [rig.driver.shell_call(f"echo {word} > changed.txt") for word in words]
    script, _ = rig.run(client, session, *calls, Reply())
    changed = folder / "changed.txt"
    require(changed.exists() and words[-1] in changed.read_text(), "the command didn't run")
    return 1000 * median(
        after.arrived - before.finished for before, after in pairwise(script.requests())
    )


def fill(work: Path, size: int) -> None:
    for index in range(size):
        group = index // FILES_PER_FOLDER
        folder = work / f"part{group // 50}" / f"module{group}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"file{index}.txt").write_text(os.urandom(FILE_BYTES // 8).hex() * 4)


def peak_mib(pid: int) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM:")) / 1024


PROBES = [record_overhead]
