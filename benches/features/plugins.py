"""What a plugin's hook adds to a call, and what its process costs."""

from __future__ import annotations

from itertools import pairwise
from statistics import median

from drivers.base import write_file
from metrics import Rows, require
from mockmodel import Reply
from solo import Solo, median_ms

STEPS = 50
SESSIONS = 11
PLUGIN = """
local calls = 0
cxagent.on("tool_before", function() calls = calls + 1 end)
cxagent.command { name = "calls", description = "Count", handler = function() return calls end }
"""


def plugin_overhead() -> Rows:
    with Solo({"experimental": {"luaPlugins": True}}) as rig:
        client = rig.warm()

        def step_ms(session: str) -> float:
            calls = [rig.driver.read_call(rig.file(index)) for index in range(STEPS)]
            script, _ = rig.run(client, session, *calls, Reply())
            gaps = (new.arrived - old.finished for old, new in pairwise(script.requests()))
            return 1000 * median(gaps)

        def counted(session: str) -> int:
            return int(client.call("session/command", sessionId=session, line="/calls")["text"])

        without = step_ms(client.new_session())
        write_file(rig.driver.config_dir / "plugins/probe/init.lua", PLUGIN)
        hooked = client.new_session()
        with_hook = step_ms(hooked)
        require(counted(hooked) == STEPS, "the hook missed calls")

        fresh = [client.new_session() for _ in range(SESSIONS)]
        before = rig.tree.memory().pss
        start = median_ms(lambda: counted(fresh.pop()), SESSIONS)
        memory = (rig.tree.memory().pss - before) / SESSIONS
    return {
        "a hook, per call (ms)": with_hook - without,
        "a session's first handler (ms)": start,
        "a plugin's process, PSS (MiB)": memory,
    }


PROBES = [plugin_overhead]
