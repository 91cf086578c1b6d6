"""The whole job: ten sessions at once, each in a worktree and in its agent's own sandbox.

Each session mends five modules of a small project. For each it reads the test, reads the module,
edits it and runs the test, which makes twenty steps. The tests are short shell scripts, so that the
figures show the agent's cost and not a test runner's.
"""

from __future__ import annotations

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from drivers.base import Client, Driver, Turn, write_file
from metrics import Rows, require
from mockmodel import Reply, Script
from rig import Rig

SESSIONS = 10
MODULES = 5  # for each session
LIMIT = 300.0  # seconds for all sessions

FAULT = "    echo $(($1 - {n}))"
FIX = "    echo $(($1 + {n}))"
MODULE = "# Module {n}.\nadd() {{\n{line}\n}}\n" + "# a line in a small module\n" * 60
TEST = """\
# The test of module {n}.
. src/m{n}.sh
sum=$(add 1000)
[ "$sum" = {sum} ] || exit 1
mkdir -p build
echo "passed with $sum" | tee build/m{n}.log
. tests/reach.sh
"""
# Every test says what it can reach, so a single command outside the sandbox shows.
REACH = """\
files=closed network=closed
true 2> /dev/null > {outside} && files=open
true 2> /dev/null <> /dev/tcp/127.0.0.1/{port} && network=open
echo "files $files, network $network"
"""


@dataclass(frozen=True)
class Task:
    """What one session does."""

    name: str
    modules: range
    script: Script
    proofs: list[str]  # for each step, a text that its result must have


def ten_agents(peer: type[Driver]) -> Rows:
    """From the launch of the server, with a used home folder, to the end of the last turn."""
    with (
        ThreadPoolExecutor(SESSIONS) as pool,
        Rig(peer, model=peer.editing_model, unattended=True) as rig,
    ):
        write_project(rig)
        rig.warm()
        rig.stop()
        tasks = [plan(rig, index) for index in range(SESSIONS)]

        began, git_cpu = time.monotonic(), reaped_cpu()
        client = rig.start()
        running = [pool.submit(work, client, task) for task in tasks]
        peak = 0.0
        while not all(future.done() for future in running):
            before = time.thread_time()
            peak = max(peak, rig.tree.memory().pss)
            time.sleep(20 * (time.thread_time() - before))  # so it takes a twentieth of a core
        cpu = rig.tree.cpu() + reaped_cpu() - git_cpu
        turns = [future.result() for future in running]

        for task in tasks:
            check_results(task)
            check_files(rig, task)
        require(not rig.setup.git("status", "--porcelain"), "the main checkout has changed")
        escaped = (rig.setup.home / "escaped").exists()
        require(escaped != bool(peer.sandbox), f"a file outside was written: {escaped}")
        return {
            "sandbox": peer.sandbox or "has none",
            "steps checked": sum(len(task.proofs) for task in tasks),
            "all at work after (s)": max(t.script.requests()[0].arrived for t in tasks) - began,
            "all done after (s)": max(turn.ended for turn in turns) - began,
            "CPU (s)": cpu,
            "peak PSS, sampled (MiB)": peak,
            "asks": sum(len(turn.approvals) for turn in turns),
        }


def module(n: int, line: str) -> str:
    return MODULE.format(n=n, line=line.format(n=n))


def write_project(rig: Rig) -> None:
    work = rig.setup.work
    for n in range(1, SESSIONS * MODULES + 1):
        write_file(work / f"src/m{n}.sh", module(n, FAULT))
        write_file(work / f"tests/m{n}.sh", TEST.format(n=n, sum=1000 + n))
    reach = REACH.format(outside=rig.setup.home / "escaped", port=rig.mock.port)
    write_file(work / "tests/reach.sh", reach)
    write_file(work / ".gitignore", "build/\n")
    rig.setup.git("add", ".")
    rig.setup.git("commit", "-qm", "Add the modules")


def plan(rig: Rig, index: int) -> Task:
    driver, name = rig.driver, f"task{index}"
    folder = rig.setup.worktree(name)
    modules = range(index * MODULES + 1, (index + 1) * MODULES + 1)
    reach = "closed" if driver.sandbox else "open"
    calls: list[Reply] = []
    proofs: list[str] = []
    for n in modules:
        source = folder / f"src/m{n}.sh"
        calls += [
            driver.read_call(folder / f"tests/m{n}.sh"),
            driver.read_call(source),
            driver.edit_call(source, FAULT.format(n=n), FIX.format(n=n)),
            driver.shell_call(f"bash tests/m{n}.sh"),
        ]
        proofs += [
            f"The test of module {n}.",
            FAULT.format(n=n),
            driver.edited,
            f"passed with {1000 + n}\nfiles {reach}, network {reach}",
        ]
    return Task(name, modules, rig.mock.script(*calls, Reply()), proofs)


def work(client: Client, task: Task) -> Turn:
    """Start the session, and allow whatever it asks until its turn has ended."""
    deadline = time.monotonic() + LIMIT
    turn = client.prompt(client.worktree_session(task.name), task.script.prompt)
    answered = 0
    while not turn.done.wait(0.1) and time.monotonic() < deadline and not client.disconnected:
        for approval in turn.approvals[answered:]:
            client.approve(approval)
            answered += 1
    require(turn.done.is_set(), f"{task.name} did not finish: {turn.notices}")
    return turn.wait()


def reaped_cpu() -> float:
    """The CPU of the harness's ended children, which here are the git calls made for a peer."""
    times = os.times()
    return times.children_user + times.children_system


def check_results(task: Task) -> None:
    """The last request has the whole conversation, in either API's form."""
    body = json.loads(task.script.body(-1))
    results = [
        item.get("output") or item["content"]
        for item in body.get("messages") or body["input"]
        if item.get("role") == "tool" or "output" in item
    ]
    require(len(results) == len(task.proofs), f"{task.name} has {len(results)} results")
    for step, (proof, result) in enumerate(zip(task.proofs, results, strict=True), 1):
        require(proof in result, f"step {step} of {task.name} lacks {proof!r}: {result!r}")


def check_files(rig: Rig, task: Task) -> None:
    """The worktree has this task's fixes, and no other change."""
    folder = rig.setup.worktree(task.name)
    status = rig.setup.git("-C", str(folder), "status", "--porcelain").splitlines()
    expected = {f" M src/m{n}.sh" for n in task.modules}
    require(set(status) == expected, f"{task.name} changed {status}")
    for n in task.modules:
        require((folder / f"src/m{n}.sh").read_text() == module(n, FIX), f"module {n} is wrong")
