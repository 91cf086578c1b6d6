"""Many sessions, clients, events and files."""

from __future__ import annotations

import os
import shutil
import subprocess
import time
from pathlib import Path
from statistics import median

from drivers.cxagent import CxagentClient
from features.sessions import stored_sessions
from metrics import Rows, require
from mockmodel import Reply, words_in
from rig import wait_for
from solo import Solo, median_ms

PATIENCE = 300.0
MANUAL = Path(__file__).parents[2] / "docs"


def running_sessions() -> Rows:
    """1,000 turns are in a model request at once. Each then reads a file and answers."""
    with Solo() as rig:
        client = rig.warm()
        sessions = [client.new_session() for _ in range(1000)]
        read = rig.driver.read_call(rig.file(1))
        held = Reply(tool=read.tool, args=read.args, hold=10)
        scripts = [rig.mock.script(held, Reply()) for _ in sessions]
        cpu = rig.tree.cpu()
        turns = [client.prompt(s, x.prompt) for s, x in zip(sessions, scripts, strict=True)]
        require(wait_for(scripts[-1].requests), "the last request never came")
        require(not any(turn.done.is_set() for turn in turns), "they did not all run at once")
        memory = rig.tree.memory().pss
        for turn in turns:
            turn.wait(PATIENCE)
        require(all("content-of-1." in x.body(-1) for x in scripts), "tool result missing")
        return {"PSS while all run (MiB)": memory, "CPU per turn (ms)": rig.tree.cpu() - cpu}


def clients_on_one_session() -> Rows:
    """100 clients follow an answer of 1,000 deltas, 10 ms apart."""
    with Solo() as rig:
        first = rig.warm()
        session = first.new_session()
        clients = [first, *(rig.connect() for _ in range(99))]
        for client in clients:
            client.attach(session)
        cpu = rig.tree.cpu()
        rig.run(first, session, Reply(deltas=1000, pace=0.01))
        texts = [client.turn(session).wait(PATIENCE).text for client in clients]
        require(all(words_in(text) == list(range(1000)) for text in texts), "deltas lost")
        return {
            "PSS (MiB)": rig.tree.memory().pss,
            "CPU per delta and client (us)": 10 * (rig.tree.cpu() - cpu),
        }


def many_stored_sessions() -> Rows:
    return stored_sessions(100_000)


def million_events() -> Rows:
    """One session, streamed so slowly that most tokens are events of their own."""
    with Solo() as rig:
        client = rig.start()
        session = client.call("session/create", cwd=str(rig.setup.work))["id"]
        script = rig.mock.script(Reply(deltas=20_000, pace=0.0001))
        head = tokens = 0
        while head < 1_000_000:
            client.call("session/prompt", sessionId=session, text=script.prompt)
            ended = client.call("session/wait", sessionId=session)
            require(ended["outcome"] == "completed", f"a turn ended as {ended['outcome']}")
            client.call("session/command", sessionId=session, line="/clear")
            head, tokens = ended["seq"], tokens + 20_000
        size = _size_once_stopped(rig, client)
        client = rig.start()
        last_page = {"sessionId": session, "before": head + 1, "limit": 20, "skipDeltas": True}
        rows: Rows = {
            "database per event (bytes)": size / head,
            "database per streamed token (bytes)": size / tokens,
            "open (ms)": median_ms(lambda: client.call("session/wait", sessionId=session), runs=1),
            "last page (ms)": median_ms(lambda: client.call("session/events", **last_page)),
        }
        began, after = time.monotonic(), 0
        while after < head:
            after = client.call("session/events", sessionId=session, after=after)["events"][-1][
                "seq"
            ]
        return rows | {"read all (s)": time.monotonic() - began, "PSS (MiB)": rig.tree.memory().pss}


def stored_prose() -> Rows:
    """The manual as 50 slow replies. Its tokens have four characters, and follow no pattern."""
    text = "".join(page.read_text() for page in sorted(MANUAL.glob("*.md")))
    text *= 1 + 400_000 // len(text)
    with Solo() as rig:
        client = rig.start()
        session = client.call("session/create", cwd=str(rig.setup.work))["id"]
        for start in range(0, 400_000, 8000):
            reply = Reply(text=text[start : start + 8000], pace=0.0003)
            client.call("session/prompt", sessionId=session, text=rig.mock.script(reply).prompt)
            ended = client.call("session/wait", sessionId=session)
            require(len(ended["text"]) > 7900, f"a turn ended as {ended['outcome']}")
        return {
            "events": ended["seq"],
            "database per streamed token (bytes)": _size_once_stopped(rig, client) / 100_000,
        }


def _size_once_stopped(rig: Solo, client: CxagentClient) -> int:
    client.call("daemon/shutdown")
    require(wait_for(lambda: not rig.tree.alive()), "the daemon did not stop")
    return (rig.driver.config_dir / "state/cxagent.db").stat().st_size


def large_repository(folders: int = 5000) -> Rows:
    """A search and a listing that must visit 500,000 files, beside ripgrep.

    Both have a run that is not counted, which fills the kernel's cache, and then take turns.
    """
    require(shutil.which("rg"), "this probe needs ripgrep")
    with Solo() as rig:
        for folder in (rig.setup.work / f"d{i // 50}/d{i}" for i in range(folders)):
            folder.mkdir(parents=True)
            for i in range(100):
                (folder / f"{i}.txt").write_text("a line in a small file\n")
        (folder / "last.md").write_text("the needle\n")
        needle = str((folder / "last.md").relative_to(rig.setup.work))
        os.sync()
        client = rig.warm()

        def ours(tool: str, pattern: str) -> float:
            # With asks on, as by default, a search also has to leave out secret files.
            session = client.new_session(onAsk="wait")
            call = Reply(tool=tool, args={"pattern": pattern})
            script, turn = rig.begin(client, session, call, Reply())
            turn.wait(PATIENCE)
            require(needle in script.body(-1), f"{tool} missed the file")
            asked, answered = script.requests()
            return answered.arrived - asked.finished

        def ripgrep(arguments: list[str]) -> float:
            command = ["rg", "--no-config", "--hidden", "--glob=!.git", *arguments, "."]
            began = time.monotonic()
            found = subprocess.run(command, cwd=rig.setup.work, capture_output=True, check=False)
            require(needle in found.stdout.decode(), "ripgrep missed the file")
            return time.monotonic() - began

        rows: Rows = {}
        for tool, pattern, arguments in (
            ("grep", "needle", ["--fixed-strings", "--line-number", "needle"]),
            ("glob", "**/*.md", ["--files", "--glob=*.md"]),
        ):
            runs = [(ours(tool, pattern), ripgrep(arguments)) for _ in range(6)][1:]
            own, other = map(median, zip(*runs, strict=True))
            rows |= {f"{tool} (s)": own, f"{tool}: ripgrep (s)": other}
            rows[f"{tool}: times ripgrep's"] = own / other
        return rows | {"PSS (MiB)": rig.tree.memory().pss}


PROBES = [
    running_sessions,
    clients_on_one_session,
    many_stored_sessions,
    million_events,
    stored_prose,
    large_repository,
]
