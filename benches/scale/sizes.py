"""Many sessions, clients, events and files."""

from __future__ import annotations

import time

from features.sessions import stored_sessions
from metrics import Rows, require
from mockmodel import Reply, words_in
from rig import wait_for
from solo import Solo, median_ms

PATIENCE = 300.0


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
        client.call("daemon/shutdown")
        require(wait_for(lambda: not rig.tree.alive()), "the daemon did not stop")
        size = (rig.driver.config_dir / "state/cxagent.db").stat().st_size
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


def large_repository() -> Rows:
    """A search and a listing that must visit 500,000 files."""
    with Solo() as rig:
        for folder in (rig.setup.work / f"d{i // 50}/d{i}" for i in range(5000)):
            folder.mkdir(parents=True)
            for i in range(100):
                (folder / f"{i}.txt").write_text("a line in a small file\n")
        (rig.setup.work / "d99/d4999/last.md").write_text("the needle\n")
        client = rig.warm()
        rows: Rows = {}
        for tool, pattern in (("grep", "needle"), ("glob", "**/*.md")):
            call = Reply(tool=tool, args={"pattern": pattern})
            script, turn = rig.begin(client, client.new_session(), call, Reply())
            turn.wait(PATIENCE)
            require("d99/d4999/last.md" in script.body(-1), f"{tool} missed the file")
            rows[f"{tool} (s)"] = turn.ended - turn.began
        return rows | {"PSS (MiB)": rig.tree.memory().pss}


PROBES = [
    running_sessions,
    clients_on_one_session,
    many_stored_sessions,
    million_events,
    large_repository,
]
