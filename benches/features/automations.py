"""What an armed schedule costs."""

from __future__ import annotations

import time

from drivers.base import write_file
from drivers.cxagent import CxagentClient
from metrics import Rows, require
from rig import wait_for
from solo import Solo

CONFIG = {"experimental": {"automations": True}}
SCRIPT = """let meta = #{
    name: "tick", description: "Counts", limits: #{ firings_per_hour: 3600 },
    triggers: [#{ on: "schedule", every: "%s" }],
};
state.count = (state.count ?? 0) + 1;
"""


def _arm(rig: Solo, client: CxagentClient, every: str, sessions: int) -> None:
    write_file(rig.driver.config_dir / "automations" / "tick.rhai", SCRIPT % every)
    for _ in range(sessions):
        client.call("automation/arm", sessionId=client.new_session(), name="tick")
    rig.settle()


def _firings(client: CxagentClient) -> int:
    return sum(it["state"].get("count", 0) for it in client.call("automation/list")["automations"])


def armed_schedules(sessions: int = 100, seconds: int = 20) -> Rows:
    """Sessions whose schedule is not due while they are watched."""
    with Solo(CONFIG) as rig:
        client = rig.warm()
        _arm(rig, client, "1h", 1)
        memory = rig.tree.memory().pss
        _arm(rig, client, "1h", sessions)
        before = rig.tree.cpu()
        time.sleep(seconds)
        used = rig.tree.cpu() - before
        armed = client.call("automation/list")["automations"]
        require(len(armed) == sessions + 1, "they are not all armed")
        return {
            "sessions": sessions,
            f"CPU in {seconds} s (ms)": 1000 * used,
            "each (MiB)": (rig.tree.memory().pss - memory) / sessions,
        }


def schedule_firings(sessions: int = 20, firings: int = 200) -> Rows:
    """Each firing starts an interpreter, and commits its state and its history."""
    with Solo(CONFIG) as rig:
        client = rig.warm()
        _arm(rig, client, "1s", sessions)
        fired, before = _firings(client), rig.tree.cpu()
        require(wait_for(lambda: _firings(client) >= fired + firings, every=1), "they don't fire")
        return {"CPU each (ms)": 1000 * (rig.tree.cpu() - before) / (_firings(client) - fired)}


PROBES = [armed_schedules, schedule_firings]
