"""Random work with every feature on, for SOAK_MINUTES (20).

In the first half the daemon is restarted and killed again and again. One daemon runs through the
second half, and is measured at rest after each of four rounds, which shows a leak. In the end, what
the clients saw and what the tools did is compared with what is stored.
"""

from __future__ import annotations

import os
import random
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from metrics import Rows
from solo import Solo

from .audit import audit
from .keeper import Keeper
from .levels import Level, require_level
from .user import User
from .work import Ledger

SECONDS = 60 * float(os.environ.get("SOAK_MINUTES", 20))
USERS = 6
CALM_ROUNDS = 4


def soak() -> Rows:
    with Solo() as rig:
        ledger = Ledger(rig.setup.root / "ledger")
        rig.driver.config = {
            "sessions": {"idleUnloadSeconds": 2},
            "providers": {"mock": {"maxConcurrentAgents": 3}},
            "sandbox": {"mode": "unreviewed", "writable": [str(ledger.folder)]},
            "hooks": ledger.hooks(),
        }
        keeper = Keeper(rig)
        users = [User(rig, ledger, number) for number in range(USERS)]

        with at_work(users, SECONDS / 2) as end:
            keeper.disturb_until(end, random.Random(USERS))
        levels = []
        for _ in range(CALM_ROUNDS):
            with at_work(users, SECONDS / 2 / CALM_ROUNDS):
                pass
            levels.append(Level.at_rest(rig.tree, keeper))
        keeper.require_same_daemon()

        counts = keeper.counts + sum((user.counts for user in users), Counter[str]())
        logs = [log for user in users for log in user.logs]
        counts += audit(rig.connect(), logs, ledger, keeper.kill_times)
        rows: Rows = dict(sorted(counts.items()))
        return rows | require_level(levels)


@contextmanager
def at_work(users: list[User], seconds: float) -> Iterator[float]:
    """Gives the time at which the users stop, and on exit waits for their last turns."""
    end = time.monotonic() + seconds
    with ThreadPoolExecutor(len(users)) as pool:
        working = [pool.submit(user.work_until, end) for user in users]
        yield end
        for user in working:
            user.result()


PROBES = [soak]
