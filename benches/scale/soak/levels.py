"""What the daemon and its helpers hold while nothing runs."""

from __future__ import annotations

import contextlib
import os
import time
from pathlib import Path
from typing import NamedTuple

from metrics import Rows, require
from procs import Tree

from .keeper import Keeper

# Idle sessions are unloaded within this time, and helpers that wait for more work have ended.
REST_SECONDS = 6


class Level(NamedTuple):
    memory: float  # MiB of PSS that no file backs
    descriptors: float
    mounts: float
    processes: float

    @staticmethod
    def at_rest(tree: Tree, keeper: Keeper) -> Level:
        time.sleep(REST_SECONDS)
        keeper.reap_orphans()
        processes = tree.processes()
        descriptors = 0
        mounts = {}  # by namespace
        for process in processes:
            folder = Path(f"/proc/{process.pid}")
            # A process that has ended shows neither.
            with contextlib.suppress(OSError):
                descriptors += len(os.listdir(folder / "fd"))
                namespace = (folder / "ns/mnt").readlink()
                mounts[namespace] = (folder / "mountinfo").read_text().count("\n")
        return Level(tree.memory().anon, descriptors, sum(mounts.values()), len(processes))


LABELS = ["memory (MiB)", "descriptors", "mounts", "processes"]
# The daemon keeps up to four supervisors for the next commands, and a pool of database readers.
SLACK = Level(memory=3, descriptors=24, mounts=0, processes=4)


def require_level(levels: list[Level]) -> Rows:
    """The first round warms up. The last may hold no more than the second, but for the slack."""
    rows: Rows = {}
    for label, slack, *values in zip(LABELS, SLACK, *levels, strict=True):
        figures = ", ".join(f"{round(value, 1):g}" for value in values)
        require(values[-1] <= values[1] + slack, f"{label} grew: {figures}")
        rows[f"{label} at rest, after each calm round"] = figures
    return rows
