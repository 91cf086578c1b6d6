"""What sub-agents and the statistics cost."""

from __future__ import annotations

import random
import sqlite3
import subprocess
from contextlib import closing
from datetime import UTC, datetime, timedelta
from statistics import median

from metrics import Rows, require
from mockmodel import Reply, Script
from rig import wait_for
from solo import Solo, median_ms

CHILDREN = 20
ADD_REQUEST = """INSERT INTO requests VALUES (?, ?, ?, ?, 1, 9000, 8000, 300, 0.01, 'USD')
    ON CONFLICT DO UPDATE SET count = count + 1, input_tokens = input_tokens + 9000,
    cached_tokens = cached_tokens + 8000, output_tokens = output_tokens + 300, cost = cost + 0.01"""


def delegate(child: Script, calls: int = 1) -> Reply:
    return Reply(tool="agent", args={"description": "A part", "prompt": child.prompt}, calls=calls)


def child_start() -> Rows:
    """From the parent's call to the child's first request. It must stay under 2 ms."""
    with Solo() as rig:
        client = rig.warm()

        def once() -> float:
            child = rig.mock.script()
            parent, _ = rig.run(client, client.new_session(), delegate(child), Reply())
            return child.requests()[0].arrived - parent.requests()[0].finished

        before = rig.tree.cpu()
        start = median(once() for _ in range(101))
        cpu = (rig.tree.cpu() - before) / 101
        return {"start (ms)": 1000 * start, "CPU of parent and child (ms)": 1000 * cpu}


def twenty_children() -> Rows:
    """All of them wait for the model at once. They must add under 10 MiB."""
    with Solo() as rig:
        client = rig.warm()
        before = rig.tree.memory().pss
        child = rig.mock.script(Reply(hold=3))
        _, turn = rig.begin(client, client.new_session(), delegate(child, CHILDREN), Reply())
        require(wait_for(lambda: len(child.requests()) == CHILDREN), "not all children started")
        added = rig.tree.memory().pss - before
        require(not any(it.finished for it in child.requests()), "they did not run at once")
        turn.wait()
        return {"added (MiB)": added}


def stats_of_a_million(requests: int = 1_000_000) -> Rows:
    """Spread evenly over 3 years, 50 projects, 3 models and 4 types. It must stay under 1 s."""
    with Solo() as rig:
        client = rig.start()
        client.call("stats/get")  # makes the file
        today, pick = datetime.now(UTC).date(), random.Random(1)
        columns = [
            [str(today - timedelta(days=age)) for age in range(3 * 365)],
            [f"/home/user/work/project-{number}" for number in range(50)],
            ["large", "small", "local"],
            ["(main)", "general", "explore", "review"],
        ]
        keys = sorted(zip(*(pick.choices(column, k=requests) for column in columns), strict=True))
        with closing(sqlite3.connect(rig.driver.config_dir / "state/history.db")) as file, file:
            file.executemany(ADD_REQUEST, keys)
        require(client.call("stats/get", days=0)["total"]["requests"] == requests, "a wrong sum")

        def time(period: str) -> float:
            command = rig.driver.command("stats", period)
            return median_ms(lambda: subprocess.run(command, check=True, capture_output=True), 5)

        return {"rows": len(set(keys)), "all (ms)": time("all"), "7 days (ms)": time("7")}


PROBES = [child_start, twenty_children, stats_of_a_million]
