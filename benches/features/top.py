"""`cxagent top` beside many sessions at work."""

from __future__ import annotations

from features.terminal import Terminal
from metrics import Rows, require
from solo import Solo

SECONDS = 10


def top_of_running_sessions(count: int = 100) -> Rows:
    """Each session runs one command after another, of two to four seconds."""
    with Solo() as rig:
        client = rig.warm()
        for number in range(count):
            steps = [rig.driver.shell_call(f"sleep {2 + number / 50} # {n}") for n in range(40)]
            session = client.call("session/create", cwd=str(rig.setup.work), onAsk="allow")["id"]
            client.call("session/prompt", sessionId=session, text=rig.mock.script(*steps).prompt)
        with Terminal(rig, "top") as terminal:
            rows: Rows = {
                "first frame (ms)": 1000 * terminal.seconds_until(f"{count} running".encode())
            }
            terminal.drain(2)
            before = terminal.cpu_ms()
            terminal.drain(SECONDS)
            rows["CPU (% of a core)"] = (terminal.cpu_ms() - before) / SECONDS / 10
            rows["a key (ms)"] = 1000 * terminal.seconds_until(b"Keys", b"?")
            listed = client.call("session/list", limit=1000)["sessions"]
            require(sum("turnId" in session for session in listed) == count, "some have ended")
            return rows | {"peak RSS (MiB)": terminal.peak_mib()}


PROBES = [top_of_running_sessions]
