"""What a command hook adds to a call, beyond its own process."""

from __future__ import annotations

import subprocess
from itertools import pairwise
from statistics import median
from typing import Any

from metrics import Rows
from mockmodel import Reply
from solo import Solo, median_ms

STEPS = 50


def step_ms(config: dict[str, Any]) -> float:
    with Solo(config) as rig:
        client = rig.warm()
        calls = [rig.driver.read_call(rig.file(index)) for index in range(STEPS)]
        script, _ = rig.run(client, client.new_session(), *calls, Reply())
        return 1000 * median(new.arrived - old.finished for old, new in pairwise(script.requests()))


def hook_overhead() -> Rows:
    without = step_ms({})
    with_hook = step_ms({"hooks": {"PreToolUse": [{"hooks": [{"command": "true"}]}]}})
    process = median_ms(lambda: subprocess.run(["bash", "--norc", "-c", "true"], check=True))
    return {
        "a hook's own process (ms)": process,
        "added to a call beyond that (ms)": with_hook - without - process,
    }


PROBES = [hook_overhead]
