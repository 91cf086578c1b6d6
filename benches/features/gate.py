"""What the gate and the sandbox add to a command. Together they must stay under 5 ms."""

from __future__ import annotations

from itertools import pairwise
from statistics import median
from typing import Any

from drivers.cxagent import CxagentClient
from metrics import Rows, require
from mockmodel import Reply
from solo import Solo

STEPS = 20
ROUNDS = 5
# The first is parsed in the daemon, and the second in a helper process that stays between commands.
COMMANDS = {"plain": "cargo test", "compound": "cd . && cargo test 2>&1 | grep -v 'ok$' f1?.txt"}

Settings = dict[str, Any]


def gate_overhead() -> Rows:
    """Each cost is the difference between two agent steps that differ only in it."""
    with Solo() as rig:
        client = rig.warm()

        def extra(command: str, base: Settings, other: Settings, result: str) -> float:
            def difference() -> float:
                without = step_ms(rig, client, command, base, "")
                return step_ms(rig, client, command, other, result) - without

            return median(difference() for _ in range(ROUNDS))

        # A rule against the whole tool refuses before any analysis, and onAsk after all of it.
        analysis = {
            name: extra(command, {"deny": ["run_shell"]}, {"onAsk": "deny"}, "nobody can be asked")
            for name, command in COMMANDS.items()
        }
        off, always = ({"sandbox": {"mode": mode}} for mode in ("off", "always"))
        sandbox = extra("echo Permission denied; ./missing", off, always, "It ran in a sandbox")
    return {
        **{f"analysis, {name} command (ms)": cost for name, cost in analysis.items()},
        "sandbox (ms)": sandbox,
        "both, compound command (ms)": analysis["compound"] + sandbox,
    }


def step_ms(
    rig: Solo, client: CxagentClient, command: str, settings: Settings, result: str
) -> float:
    """The median time from the model's call to its next request. Each result must hold `result`."""
    session = client.new_session(**settings)
    calls = [rig.driver.shell_call(command) for _ in range(STEPS)]
    script, _ = rig.run(client, session, *calls, Reply())
    outputs = [e["output"] for e in client.attach(session) if e["type"] == "tool.finished"]
    require(sum(result in output for output in outputs) == STEPS, f"{command} gave {outputs[:1]}")
    return 1000 * median(
        after.arrived - before.finished for before, after in pairwise(script.requests())
    )


PROBES = [gate_overhead]
