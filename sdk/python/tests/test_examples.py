"""Each example runs whole. In mid-turn the daemon is killed, and then the script."""

from __future__ import annotations

import json
import subprocess
from pathlib import Path

from support import PATIENCE, SDK, Daemon, Hold, Json, Model, Request, call, python, say

from cxagent import Client


def survive(daemon: Daemon, holds: list[Hold], example: str, *args: str | Path) -> tuple[int, str]:
    """Kills the daemon at the first hold and the script at the second, and runs it again."""
    with python(SDK / "examples" / example, *args) as script:
        try:
            holds[0].reached()
            daemon.kill()
            holds[1].reached()
        finally:
            script.kill()
    with python(SDK / "examples" / example, *args) as script:
        holds[1].release()
        output = script.communicate(timeout=2 * PATIENCE)[0]
    return script.returncode, output


def test_the_review_bot(daemon: Daemon, model: Model, project: Path) -> None:
    (project / "a.py").write_text("1 / 0\n")
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    for command in "init -q", "commit -qm a --allow-empty", "add .", "commit -qm b":
        subprocess.run([*git, *command.split()], cwd=project, check=True)
    finding = {"path": "a.py", "line": 1, "severity": "blocker", "message": "It divides by zero."}
    holds = [Hold(), Hold(say(json.dumps({"summary": "One fault.", "findings": [finding]})))]
    model.script(call("write_file", path="b.py", content="x"), *holds)

    code, output = survive(daemon, holds, "review_bot.py", project, "HEAD~")

    assert (code, output) == (1, "One fault.\na.py:1: blocker: It divides by zero.\n")
    assert [request.count("+1 / 0") for request in model.requests] == [1, 1, 1]
    assert not (project / "b.py").exists()


def test_the_migration_of_fifty_folders(daemon: Daemon, model: Model, project: Path) -> None:
    folders = [project / f"service-{number}" for number in range(50)]
    for folder in folders:
        folder.mkdir()
    first, second = Hold(), Hold(say("Migrated."))
    holds = [first, second]

    def reply(request: Request) -> Json:
        if not any("version" in text for text in request.texts("tool")):
            return call("write_file", path="version", content="2\n")
        if holds and "service-17" in json.dumps(request.body):
            return holds.pop(0)(request)
        return say("Migrated.")

    model.fallback = reply
    task = "Move to the new format", "grep -qx 2 version"

    code, output = survive(daemon, [first, second], "migrate.py", *task, *folders)

    assert (code, output.splitlines()[-1]) == (0, "50 of 50 passed"), output
    assert output.count(": completed, 1 changed") == 50
    assert {request.count(task[0]) for request in model.requests} == {1}
    with Client() as cx:
        assert len(cx.sessions(labels={"job": "migrate"})) == 50


def test_the_agent_with_its_own_tools(
    daemon: Daemon, model: Model, root: Path, project: Path
) -> None:
    (root / "41.json").write_text(json.dumps({"title": "It crashes", "comments": []}))
    holds = [Hold(), Hold(call("write_file", path="src/fix.py", content="pass\n"))]
    model.script(call("comment", number=41, text="Looking."), holds[0])
    model.script(call("ticket", number=41), holds[1], call("write_file", path="out", content="x"))
    model.script(call("comment", number=41, text="Fixed."), say("It is fixed."))

    code, output = survive(daemon, holds, "support_agent.py", project, root, "41")

    assert (code, output.splitlines()[-1]) == (0, "It is fixed.")
    assert json.loads(model.results()[1]) == {"title": "It crashes", "comments": ["Looking."]}
    assert json.loads((root / "41.json").read_text())["comments"] == ["Looking.", "Fixed."]
    assert (project / "src/fix.py").exists() and not (project / "out").exists()
    assert model.requests[-1].count("Fix ticket 41") == 1
