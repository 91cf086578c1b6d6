#!/usr/bin/env python3
"""Prints a linker script that puts together the functions that everyday work runs in the daemon.

The kernel maps a program in pieces of 64 KiB, so scattered functions keep most of it in memory.
`scripts/release` links the daemon with this script. CXAGENT_BIN names the folder of a daemon
that has its symbols, and QEMU's user mode tells which of them run.
"""

from __future__ import annotations

import platform
import re
import subprocess
from pathlib import Path

from drivers.cxagent import Cxagent
from metrics import require
from mockmodel import Reply
from rig import Rig

TRACE = "trace.log"
FUNCTION = re.compile(r"^IN: (\S+)$", re.MULTILINE)


class Traced(Cxagent):
    def spawn(
        self, argv: list[str], env: dict[str, str], *, pipes: bool = False, cwd: Path | None = None
    ) -> subprocess.Popen[bytes]:
        # QEMU logs each piece of code once, as it translates it.
        qemu = [f"qemu-{platform.machine()}", "-d", "in_asm", "-D", str(self.setup.root / TRACE)]
        return super().spawn(qemu + argv, env, pipes=pipes, cwd=cwd)


def trace_everyday_work() -> list[str]:
    """Gives the functions in the order of their first call, so that a start needs the fewest."""
    with Rig(Traced) as rig:
        client, driver, file = rig.start(), rig.driver, rig.file(0)
        session = client.new_session()
        rig.run(client, session)
        # An idle daemon has work of its own, such as asking git for the status.
        rig.settle()
        steps = [
            driver.read_call(file),
            driver.edit_call(file, "content-of-0.", "edited"),
            driver.shell_call(f"tr a-z A-Z < {file}"),
            Reply(deltas=50),
        ]
        script, _ = rig.run(client, session, *steps)
        require("EDITED" in script.body(-1), "the tools did not work under QEMU")
        rig.settle()
        functions = FUNCTION.findall((rig.setup.root / TRACE).read_text())
    require(functions, "the daemon has no symbols; build it with -C strip=none")
    return list(dict.fromkeys(functions))


def main() -> None:
    functions = trace_everyday_work()
    print("SECTIONS { .text.everyday : {")
    for name in functions:
        print(f'*(".text.{name}" ".text.unlikely.{name}")')
    print("} } INSERT BEFORE .text;")


if __name__ == "__main__":
    main()
