"""Random prompts, cancels, disconnects and provider faults, for SOAK_MINUTES (20).

The daemon is killed again and again in the first half. It runs on through the second, which shows
whether it levels off. In the end, all that any client saw is compared with what is stored.
"""

from __future__ import annotations

import contextlib
import json
import os
import random
import socket
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from drivers.base import TIMEOUT
from drivers.cxagent import CxagentClient
from metrics import Rows, require
from mockmodel import Reply
from solo import Solo

SECONDS = 60 * float(os.environ.get("SOAK_MINUTES", 20))
USERS = 6
SESSION_SECONDS = 10  # then all users move on to new sessions
Json = dict[str, Any]


def soak() -> Rows:
    config = {
        "sessions": {"idleUnloadSeconds": 15},
        "providers": {"mock": {"maxConcurrentAgents": 3}},
    }
    with Solo(config) as rig, ThreadPoolExecutor(USERS) as pool:
        rig.start()
        run = Soak(rig)
        users = [pool.submit(run.use, random.Random(seed)) for seed in range(USERS)]
        kills = run.kill_repeatedly(random.Random(USERS))
        samples = [run.sample_until(share) for share in (0.6, 0.8, 1.0)]
        for user in users:
            user.result()
        client = rig.connect()
        outcomes = sum((run.verify(client, name) for name in run.seen), Counter[str]())
    return {
        "kills": kills,
        "events seen, and stored alike": sum(map(len, run.seen.values())),
        "turns": ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()),
        **{
            f"{label}, most by 60%, 80% and 100% of the time": ", ".join(f"{v:.0f}" for v in values)
            for label, *values in zip(
                ("PSS in MiB", "descriptors", "processes"), *samples, strict=True
            )
        },
    }


class Soak:
    def __init__(self, rig: Solo) -> None:
        self.rig = rig
        self.began = time.monotonic()
        self.seen: dict[str, dict[int, Json]] = defaultdict(dict)  # session -> seq -> event
        self.promised: dict[str, set[str]] = defaultdict(set)  # session -> turn ids

    def progress(self) -> float:
        return (time.monotonic() - self.began) / SECONDS

    def use(self, dice: random.Random) -> None:
        while self.progress() < 1:
            name = f"s{int(time.monotonic() / SESSION_SECONDS)}-{dice.randrange(USERS // 2)}"
            # A killed daemon refuses or drops the connection. A silent one fails the run.
            with contextlib.suppress(ConnectionError), socket.socket(socket.AF_UNIX) as link:
                link.settimeout(4 * TIMEOUT)
                link.connect(str(self.rig.driver.socket))
                self.take_turn(link, name, dice)
            time.sleep(dice.random() / 2)

    def take_turn(self, link: socket.socket, name: str, dice: random.Random) -> None:
        def send(method: str, **params: Any) -> None:
            request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
            link.sendall(json.dumps(request).encode() + b"\n")

        script = self.rig.mock.script(*self.replies(dice))
        send("session/create", cwd=str(self.rig.setup.work), name=name, trust=True, onAsk="allow")
        send("session/subscribe", sessionId=name, after=max(self.seen[name].copy(), default=0))
        delivery = dice.choice(["queue", "queue", "steer"])
        send("session/prompt", sessionId=name, text=script.prompt, delivery=delivery)
        for line in link.makefile("rb"):
            if not line.endswith(b"\n"):
                return
            message = json.loads(line)
            require("error" not in message, f"{name}: {message}")
            if "params" in message:
                event = message["params"]["result"]
                require(self.seen[name].setdefault(event["seq"], event) == event, "events differ")
            elif message["id"] == "session/prompt":
                self.promised[name].add(turn := message["result"]["turnId"])
                send("session/wait", sessionId=name, turnId=turn)
            elif message["id"] == "session/wait":
                return
            if (luck := dice.random()) < 0.005:
                return
            if luck < 0.01:
                send("session/cancel", sessionId=name)

    def replies(self, dice: random.Random) -> Iterator[Reply]:
        driver = self.rig.driver
        for _ in range(dice.randrange(4)):
            reply = dice.choice(
                [
                    driver.read_call(self.rig.file(dice.randrange(100))),
                    driver.shell_call("seq 2000; sleep 0.1"),
                    driver.shell_call("sleep 2 & echo started"),
                    Reply(
                        tool="write_file", args={"path": "out.txt", "content": str(dice.random())}
                    ),
                    Reply(tool="grep", args={"pattern": "content-of-7"}),
                    dice.choice(
                        [Reply(status=code) for code in (400, 429, 500)]
                        + [Reply(deltas=20, cut="abort"), Reply(deltas=20, cut="eof")]
                    ),
                ]
            )
            if reply.tool == "write_file":
                yield Reply(tool="read_file", args={"path": "out.txt"})
            yield reply
        yield Reply(deltas=dice.randrange(1, 40), pace=0.005)

    def kill_repeatedly(self, dice: random.Random) -> int:
        kills = 0
        while self.progress() < 0.5:
            time.sleep(dice.uniform(0, 10))
            self.rig.driver.stop()
            self.rig.driver.start()
            kills += 1
        return kills

    def sample_until(self, share: float) -> list[float]:
        """The most memory, descriptors and processes until then."""
        samples: list[tuple[float, int, int]] = []
        while not samples or self.progress() < share:
            descriptors = len(list(Path(f"/proc/{self.rig.driver.pid}/fd").iterdir()))
            samples.append((self.rig.tree.memory().pss, descriptors, len(self.rig.tree.alive())))
            time.sleep(1)
        return [max(column) for column in zip(*samples, strict=True)]

    def verify(self, client: CxagentClient, name: str) -> Counter[str]:
        """Checks one session, and counts the outcomes of its turns."""
        for turn in self.promised[name]:
            client.call("session/wait", sessionId=name, turnId=turn)
        stored = client.attach(name) if self.seen[name] else []
        require([e["seq"] for e in stored] == list(range(1, len(stored) + 1)), f"{name} has a gap")
        require(all(stored[seq - 1] == e for seq, e in self.seen[name].items()), f"{name} changed")
        ends = [e for e in stored if e["type"] == "turn.ended"]
        require(len({e["turnId"] for e in ends}) == len(ends), f"{name} ended a turn twice")
        return Counter(end["outcome"] for end in ends)


PROBES = [soak]
