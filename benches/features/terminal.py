"""The interactive terminal, in a pseudo-terminal."""

from __future__ import annotations

import os
import pty
import select
import subprocess
import termios
import time
from pathlib import Path
from statistics import median

from drivers.base import TIMEOUT
from drivers.cxagent import CxagentClient
from metrics import Rows, require, spread
from mockmodel import Reply
from rig import wait_for
from solo import Solo

STATUS_LINE = b"context "
# A keyword of CODE in the default theme.
HIGHLIGHTED = b"\x1b[38;5;176mreturn"
CODE = """\
/// Adds up the prices of order {number}.
pub fn total_{number}(items: &[Item]) -> Result<u64, Error> {{
    let sum = items.iter().map(|item| item.price * {number}).sum();
    println!("order {number} costs {{sum}}");
    return Ok(sum);
}}
"""


class Terminal:
    def __init__(self, rig: Solo, *arguments: str) -> None:
        self.master, slave = pty.openpty()
        termios.tcsetwinsize(slave, (40, 120))
        self.began = time.perf_counter()
        self.process = subprocess.Popen(
            rig.driver.command(*arguments),
            cwd=rig.setup.work,
            env={"HOME": str(rig.setup.home), "TERM": "xterm-256color"},
            stdin=slave,
            stdout=slave,
            stderr=slave,
            start_new_session=True,
        )
        os.close(slave)

    def __enter__(self) -> Terminal:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.master)

    def seconds_until(self, text: bytes, keys: bytes = b"") -> float:
        """Since the keys were typed or, without any, since the program was started."""
        began, seen = time.perf_counter() if keys else self.began, b""
        os.write(self.master, keys)
        while text not in seen:
            require(select.select([self.master], [], [], TIMEOUT)[0], f"{text!r} never came")
            seen = seen[-len(text) :] + os.read(self.master, 1 << 16)
        return time.perf_counter() - began

    def drain(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            if select.select([self.master], [], [], left)[0]:
                os.read(self.master, 1 << 16)

    def cpu_ms(self) -> float:
        threads = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e6

    def peak_mib(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def first_frame_ms(rig: Solo, *arguments: str) -> float:
    with Terminal(rig, *arguments) as terminal:
        return 1000 * terminal.seconds_until(STATUS_LINE)


def terminal_start() -> Rows:
    """A new session, with the daemon running. Then five seconds of nothing."""
    with Solo() as rig:
        rig.warm().call("folder/trust", path=str(rig.setup.work), trusted=True)
        rows: Rows = {"first frame (ms)": median(first_frame_ms(rig) for _ in range(21))}
        with Terminal(rig) as terminal:
            terminal.seconds_until(STATUS_LINE)
            terminal.drain(1)
            before = terminal.cpu_ms()
            terminal.drain(5)
            rows["idle CPU in 5 s (ms)"] = terminal.cpu_ms() - before
            return rows | {"peak RSS (MiB)": terminal.peak_mib()}


def terminal_attach() -> Rows:
    """A session of 100,000 events, which has to be read from disk."""
    with Solo() as rig:
        client = rig.start()
        session = client.call("session/create", cwd=str(rig.setup.work))["id"]
        script, head = rig.mock.script(Reply(deltas=2000, pace=0.0002)), 0
        while head < 100_000:
            client.call("session/prompt", sessionId=session, text=script.prompt)
            head = client.call("session/wait", sessionId=session)["seq"]
            client.call("session/command", sessionId=session, line="/clear")
        client.call("daemon/shutdown")
        require(wait_for(lambda: not rig.tree.alive()), "the daemon did not stop")
        rig.start()
        with Terminal(rig, "attach", session) as terminal:
            first = 1000 * terminal.seconds_until(STATUS_LINE)
            rows: Rows = {"events": head, "first frame (ms)": first, "CPU (ms)": terminal.cpu_ms()}
            terminal.drain(1)
            return rows | {"peak RSS (MiB)": terminal.peak_mib()}


def first_frame_with_code(rig: Solo, client: CxagentClient) -> float:
    """Attaches to a session whose last reply has 120 lines of code."""
    session = client.call("session/create", cwd=str(rig.setup.work))["id"]
    code = "".join(CODE.format(number=number) for number in range(20))
    script = rig.mock.script(Reply(text=f"```rust\n{code}```"))
    client.call("session/prompt", sessionId=session, text=script.prompt)
    client.call("session/wait", sessionId=session)
    return median(first_frame_ms(rig, "attach", session) for _ in range(21))


def terminal_flood() -> Rows:
    """From a key to its echo, while 10,000 tokens a second stream, as prose or as highlighted
    code, or `yes` runs."""
    rows: Rows = {}
    with Solo() as rig:
        client = rig.warm()
        code = "".join(CODE.format(number=number) for number in range(2000))
        floods = {
            "tokens": Reply(deltas=100_000, pace=0.0001),
            "code": Reply(text=f"```rust\n{code}```", pace=0.0001),
            "yes": rig.driver.shell_call("yes"),
        }
        for name, reply in floods.items():
            session = client.call("session/create", cwd=str(rig.setup.work), onAsk="allow")["id"]
            with Terminal(rig, "attach", session) as terminal:
                terminal.seconds_until(STATUS_LINE)
                client.call("session/prompt", sessionId=session, text=rig.mock.script(reply).prompt)
                terminal.drain(1)
                echoes = []
                for letter in (chr(0x4E00 + index).encode() for index in range(100)):
                    echoes.append(terminal.seconds_until(letter, letter))
                    terminal.drain(0.05)
                if name == "code":
                    terminal.seconds_until(HIGHLIGHTED)
                running = client.call("session/get", sessionId=session)["status"] == "running"
                require(running, "the flood ended before the typing")
                rows |= spread(f"{name}: echo", echoes)
                rows[f"{name}: peak RSS (MiB)"] = terminal.peak_mib()
                client.call("session/cancel", sessionId=session)
            if name == "code":
                rows["code: first frame (ms)"] = first_frame_with_code(rig, client)
    return rows


PROBES = [terminal_start, terminal_attach, terminal_flood]
