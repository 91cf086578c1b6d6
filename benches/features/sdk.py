"""What a program gets from the Python SDK of this checkout."""

from __future__ import annotations

import asyncio
import resource
import sys
import time
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from statistics import mean, median

from metrics import Rows, require
from mockmodel import Reply
from solo import Solo, median_ms

sys.path.insert(0, str(Path(__file__).parents[2] / "sdk/python/src"))
from cxagent import AsyncClient, Client, tool  # noqa: E402

CALLS = 300


@tool
def echo(n: int) -> int:
    """Gives the number back."""
    return n


def client_tool() -> Rows:
    """From `tool.started` to `tool.finished`, with the socket, the SDK and a commit between.

    Events have only milliseconds, so this is a mean. A step also has the model's request.
    """
    with Solo() as rig:
        rig.warm()
        calls = [Reply(tool="echo", args={"n": n}) for n in range(CALLS)]
        script = rig.mock.script(*calls, Reply())
        with Client(socket=rig.driver.socket) as cx:
            turn = cx.session(rig.setup.work, client_tools=[echo]).start(script.prompt)
            turn.wait()
            events = list(turn)
        outputs = [event.output for event in events if event.type == "tool.finished"]
        require(outputs == [str(n) for n in range(CALLS)], "a call failed")
        started, finished = (
            mean(datetime.fromisoformat(it.time).timestamp() for it in events if it.type == kind)
            for kind in ("tool.started", "tool.finished")
        )
        steps = [later.arrived - first.finished for first, later in pairwise(script.requests())]
        return {
            "added to a call (ms)": 1000 * (finished - started),
            "a whole step (ms)": 1000 * median(steps),
        }


def sdk_sessions(count: int = 200) -> Rows:
    """Each session makes two calls of a client's tool and streams 50 words, with 1 s of waiting."""

    async def drive(cx: AsyncClient, prompt: str) -> tuple[str, str]:
        session = await cx.session(rig.setup.work, client_tools=[echo])
        turn = await session.start(prompt)
        events = [event async for event in turn]
        result = await turn.wait()
        outputs = [event.output for event in events if event.type == "tool.finished"]
        require(result.ok and outputs == ["0", "1"], "a turn failed")
        return events[0].time, events[-1].time

    async def drive_all() -> list[tuple[str, str]]:
        async with AsyncClient(socket=rig.driver.socket) as cx:
            return await asyncio.gather(*(drive(cx, script.prompt) for script in scripts))

    with Solo({"providers": {"mock": {"maxConcurrentAgents": count}}}) as rig:
        rig.warm()
        calls = [Reply(tool="echo", args={"n": n}) for n in range(2)]
        scripts = [rig.mock.script(*calls, Reply(deltas=50, hold=1)) for _ in range(count)]
        began, cpu = time.monotonic(), time.process_time()
        spans = asyncio.run(drive_all())
        return {
            "sessions": count,
            "at once": max(sum(start <= at < end for start, end in spans) for at, _ in spans),
            "all done (s)": time.monotonic() - began,
            "Python's CPU (s)": time.process_time() - cpu,
            "Python's peak (MiB)": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        }


def session_search(count: int = 10_000) -> Rows:
    """After a restart. Each session has one turn, with a prompt and a reply of about 1 KB each."""
    filler = "Make the parser report the line of each error, and add a test for it. " * 14

    async def fill(cx: AsyncClient, numbers: range) -> None:
        for number in numbers:
            session = await cx.session(rig.setup.work, trust=True)
            result = await session.run(f"{script.prompt} {filler} needle{number:05d}x")
            require(result.ok, "a turn failed")
            await session.close()

    async def fill_all() -> None:
        async with AsyncClient(socket=rig.driver.socket) as cx:
            await asyncio.gather(*(fill(cx, range(first, count, 8)) for first in range(8)))

    def is_stored(word: str) -> bool:
        files = (rig.driver.config_dir / "state").glob("cxagent.db*")
        return any(word.encode() in file.read_bytes() for file in files)

    with Solo() as rig:
        rig.start()
        script = rig.mock.script(Reply(deltas=125))
        asyncio.run(fill_all())
        rig.stop()
        rig.start()
        rare = "needle00000x"
        with Client(socket=rig.driver.socket) as cx:
            rows: Rows = {
                "sessions": count,
                "the first search (ms)": median_ms(lambda: cx.sessions(query=rare), runs=1),
                "a word of one session (ms)": median_ms(lambda: cx.sessions(query=rare)),
                "a word of all, the first 100 (ms)": median_ms(
                    lambda: cx.sessions(query="parser", limit=100)
                ),
            }
            found = cx.sessions(query=rare)
            require(len(found) == 1 and is_stored(rare), "the session is not found")
            cx.open(found[0].id).delete()
            require(not is_stored(rare), "a deleted session's words are still in the file")
        return rows


PROBES = [client_tool, sdk_sessions, session_search]
