"""What stored and idle sessions cost."""

from __future__ import annotations

from metrics import Rows, require
from solo import Solo, median_ms


def stored_sessions(count: int = 10_000) -> Rows:
    """After a restart, so that each session is opened from disk."""
    with Solo() as rig:
        client = rig.start()
        used = [client.new_session() for _ in range(21)]
        for session in used:
            rig.run(client, session)
        for _ in range(count - len(used)):
            client.call("session/create", cwd=str(rig.setup.work))
        rig.stop()
        client = rig.start()
        require(client.call("session/list")["nextCursor"], "the sessions are not listed")
        return {
            "sessions": count,
            "list (ms)": median_ms(lambda: client.call("session/list")),
            "open by id prefix (ms)": median_ms(
                lambda: client.call("session/subscribe", sessionId=used.pop()[:8], after=0)
            ),
        }


def trusted_folders(count: int = 500) -> Rows:
    """One session in each, since a listing looks up the trust of every folder."""
    with Solo() as rig:
        client = rig.start()
        for number in range(count):
            folder = rig.setup.work / str(number)
            folder.mkdir()
            client.call("folder/trust", path=str(folder), trusted=True)
            client.call("session/create", cwd=str(folder))
        listed = client.call("session/list", limit=count)["sessions"]
        require(sum(session["trusted"] for session in listed) == count, "some are not trusted")
        return {
            "folders": count,
            "list (ms)": median_ms(lambda: client.call("session/list", limit=count)),
        }


def idle_sessions() -> Rows:
    """1,000 loaded sessions that each did one turn."""
    with Solo() as rig:
        client = rig.warm()
        before = rig.tree.memory().pss
        for _ in range(1000):
            rig.run(client, client.new_session())
        return {"each (MiB)": (rig.tree.memory().pss - before) / 1000}


PROBES = [stored_sessions, trusted_folders, idle_sessions]
