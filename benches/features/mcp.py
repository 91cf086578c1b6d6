"""What MCP servers cost, beyond their own time."""

from __future__ import annotations

import json
import subprocess
import sys
from datetime import datetime
from pathlib import Path
from statistics import mean

from metrics import Rows, require
from mockmodel import Reply
from solo import Solo, median_ms

SERVER = Path(__file__).parents[2] / "tests/integration/mcp/server.py"
COMMAND = [sys.executable, str(SERVER), "/dev/null"]
CALLS = 300


def own_time() -> float:
    """Of a call, with nothing but a pipe in between."""
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "echo"}}
    line = json.dumps(call).encode() + b"\n"
    with subprocess.Popen(COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as it:

        def once() -> None:
            assert it.stdin and it.stdout
            it.stdin.write(line)
            it.stdin.flush()
            it.stdout.readline()

        return median_ms(once, CALLS)


def mcp_call() -> Rows:
    """In a turn it is the time from `tool.started` to `tool.finished`, with the commit between."""
    own = own_time()
    with Solo({"mcp": {"s": {"command": COMMAND}}}) as rig:
        client = rig.warm()
        session = client.new_session()
        calls = [Reply(tool="s_echo", args={"n": n}) for n in range(CALLS)]
        rig.run(client, session, *calls, Reply())
        events = client.attach(session)
        require(not any(event.get("isError") for event in events), "a call failed")
        started, finished = (
            mean(datetime.fromisoformat(e["time"]).timestamp() for e in events if e["type"] == kind)
            for kind in ("tool.started", "tool.finished")
        )
        by_hand = median_ms(
            lambda: client.call("mcp/call", sessionId=session, name="s", tool="echo"), CALLS
        )
        return {
            "the server's own (ms)": own,
            "added in a turn (ms)": 1000 * (finished - started) - own,
            "added by mcp/call, socket included (ms)": by_hand - own,
        }


def mcp_second_session() -> Rows:
    """A new session's first turn, in a folder whose server runs already."""
    rows: Rows = {}
    for label, servers in ("without", {}), ("with", {"s": {"command": COMMAND}}):
        with Solo({"mcp": servers}) as rig:
            client = rig.warm()
            before = client.call("mcp/list", cwd=str(rig.setup.work))["servers"]
            rows[f"{label} a server (ms)"] = first_turn_ms(rig)
            after = client.call("mcp/list", cwd=str(rig.setup.work))["servers"]
            require(before == after, "the server was started again")
    return rows


def first_turn_ms(rig: Solo) -> float:
    client = rig.connect()
    return median_ms(lambda: rig.run(client, client.new_session()))


PROBES = [mcp_call, mcp_second_session]
