from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

from support import BIN, SDK, Daemon

PROGRAM = '''
from dataclasses import dataclass
from typing import assert_type

from cxagent import AsyncClient, Client, Result, __version__, protocol, tool

@dataclass
class Verdict:
    fixed: bool

@tool
def ticket(id: int) -> str:
    """Returns the text of a ticket."""
    return "It crashes."

async def never_run(cx: AsyncClient) -> None:
    session = await cx.session(edits="often")  # type: ignore[arg-type]
    assert_type(await session.run("Go", output=Verdict), Result[Verdict])
    assert_type(await cx.call(protocol.GetStats(days=1)), protocol.Stats)
    ticket("41")  # type: ignore[arg-type]

with Client() as cx:
    for event in cx.session(".", client_tools=[ticket]).start("Go"):
        if event.type == "turn.ended":
            assert_type(event, protocol.TurnEndedEvent)
            print(__version__, event.text)
'''


def test_the_wheel_works_alone_and_passes_a_strict_type_check(
    daemon: Daemon, root: Path, project: Path
) -> None:
    def run(*command: str | Path, path: str = os.environ["PATH"]) -> str:
        env = {name: os.environ[name] for name in ("HOME", "CXAGENT_CONFIG_DIR")} | {"PATH": path}
        ran = subprocess.run(command, cwd=project, env=env, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout

    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", root, SDK)
    venv.create(root / "venv", symlinks=True)
    python = root / "venv/bin/python"
    (wheel,) = root.glob("*.whl")
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-index", wheel)
    # A wheel for one platform puts the programs here.
    for name in "cxagent", "cxagentd":
        (root / "venv/bin" / name).symlink_to(BIN / name)
    (project / "program.py").write_text(PROGRAM)
    for example in "migrate.py", "support_agent.py":
        shutil.copy(SDK / "examples" / example, project)

    run(sys.executable, "-m", "mypy", "--strict", "--python-executable", python, ".")

    manifest = tomllib.loads((SDK.parents[1] / "Cargo.toml").read_text(encoding="utf-8"))
    version = manifest["workspace"]["package"]["version"]
    assert run(python, "program.py", path=os.defpath) == f"{version} Done.\n"
