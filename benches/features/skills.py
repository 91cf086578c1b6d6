"""What a scan of the skills and a search of the manual cost, with the round trip."""

from __future__ import annotations

import time

from metrics import Rows, require
from solo import Solo, median_ms

# The daemon reads a file that is younger than this at every scan.
SETTLING_SECONDS = 4


def skill_scan(count: int = 200) -> Rows:
    with Solo() as rig:
        for number in range(count):
            folder = rig.setup.work / ".cxagent" / "skills" / f"skill-{number}"
            folder.mkdir(parents=True)
            header = f"---\nname: skill-{number}\ndescription: {'Use for a task. ' * 12}\n---\n"
            (folder / "SKILL.md").write_text(header + "A step of the task.\n" * 400)
        time.sleep(SETTLING_SECONDS)
        client = rig.start()

        def load() -> None:
            """As a call of the tool does, this scans all and reads one."""
            skill = client.call("skill/get", cwd=str(rig.setup.work), name=f"skill-{count - 1}")
            require("A step" in skill["text"], "the skill did not load")

        return {"skills": count, "first (ms)": median_ms(load, 1), "again (ms)": median_ms(load)}


def manual_search() -> Rows:
    with Solo() as rig:
        client = rig.start()

        def search(query: str) -> None:
            require(client.call("docs/search", query=query)["hits"], f"{query} has no hit")

        return {
            "first (ms)": median_ms(lambda: search("shell timeout"), 1),
            "two words (ms)": median_ms(lambda: search("shell timeout")),
            "common words (ms)": median_ms(lambda: search("the a of session")),
            "a question (ms)": median_ms(
                lambda: client.call("docs/get", address="?how many days are closed sessions kept")
            ),
            "misspelt (ms)": median_ms(lambda: search("compcation sumary")),
        }


PROBES = [skill_scan, manual_search]
