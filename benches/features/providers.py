"""What a step costs as its conversation grows. benches/slots.py measures the scheduler."""

from __future__ import annotations

from statistics import median

from metrics import Rows, require
from mockmodel import Reply
from rig import FILES
from solo import Solo, median_ms

NEIGHBOURS = 7


def late_step() -> Rows:
    """From a reply to the next request, less the time that its body takes over loopback."""
    with Solo() as rig:
        client = rig.warm()
        reads = [rig.driver.read_call(rig.file(i % FILES)) for i in range(400 + NEIGHBOURS + 1)]
        script, _ = rig.run(client, client.new_session(), *reads, Reply())
        requests = script.requests()
        require(len(requests) == len(reads) + 1, "the turn ended early")

        def sending_ms(body: bytes) -> float:
            return median_ms(lambda: rig.mock.control("/nowhere", body))

        def step_ms(step: int) -> float:
            around = range(step - NEIGHBOURS, step + NEIGHBOURS + 1)
            gap = median(requests[i].arrived - requests[i - 1].finished for i in around)
            return 1000 * gap - (sending_ms(script.body(step).encode()) - sending_ms(b""))

        early, late = step_ms(10), step_ms(400)
        return {
            "step 10 (ms)": early,
            "step 400 (ms)": late,
            "ratio": late / early,
            "body at step 400 (kB)": requests[400].size / 1000,
        }


PROBES = [late_step]
