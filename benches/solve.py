#!/usr/bin/env python3
"""Gives small coding tasks to cxagent and pi, with a real model behind an OpenAI-compatible API.

The agents and the checks run in a sandbox. docs/performance.md has the method.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

from drivers.base import PeerError
from solving import tasks
from solving.agents import AGENTS, BRIDGE, SOCKET
from solving.box import ENV, Box
from solving.relay import Endpoint, Usage, relay
from solving.tasks import CHECK_SECONDS, SETS, Task

KEY_VARIABLE = "BENCH_API_KEY"


@dataclass(frozen=True)
class Result:
    solved: bool
    usage: Usage
    seconds: float
    code: int | None

    @property
    def ending(self) -> str:
        if self.code is None:
            return "timed out"
        if self.usage.capped:
            return "out of requests"
        return f"exit code {self.code}" if self.code else ""


def options() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--url", help=f"such as http://127.0.0.1:8080/v1; a key is read from ${KEY_VARIABLE}")
    add("--model", help="the model's name at the endpoint")
    add("--set", choices=[*SETS, "all"], default="tuning", help="which tasks (tuning)")
    add("--only", default="", help="comma-separated agents, tasks, or both")
    add("--timeout", type=float, default=900, help="seconds for each task (900)")
    add("--max-requests", type=int, default=12, help="model requests for each task (12)")
    add("--window", type=int, default=32768, help="the server's context window (32768)")
    add("--extra-body", type=json.loads, default={}, help="a JSON object added to every request")
    add("--check-tasks", action="store_true", help="test the tasks' own checks, with no model")
    return parser


def main() -> int:
    parser = options()
    args = parser.parse_args()
    offered = [task for name in SETS if args.set in (name, "all") for task in tasks.load(name)]
    only = set(filter(None, args.only.split(",")))
    known = [*AGENTS, *(task.name for task in offered)]
    if unknown := only.difference(known):
        parser.error(f"unknown: {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    chosen = [task for task in offered if task.name in only] or offered
    for program in ["bwrap", "socat", "python3"]:
        if not shutil.which(program, path=ENV["PATH"]):
            parser.error(f"/usr/bin has no {program}; install bubblewrap, socat and python3")
    if args.check_tasks:
        return check_tasks(chosen)
    if not args.model or not (args.url or "").startswith(("http://", "https://")):
        parser.error("give --model, and a --url that starts with http:// or https://")
    if not isinstance(args.extra_body, dict):
        parser.error("--extra-body must be a JSON object")

    key = os.environ.get(KEY_VARIABLE, "")
    endpoint = Endpoint(args.url, key, args.model, args.window, args.extra_body, args.max_requests)
    agents = [name for name in AGENTS if name in only] or list(AGENTS)
    out = Path(tempfile.mkdtemp(prefix="solve-"))
    print(f"Files, requests and replies are kept in {out}", flush=True)
    results: dict[str, list[Result]] = {}
    try:
        # One agent does all its tasks before the next, so that its prompt stays in the cache.
        for agent in agents:
            for task in chosen:
                result = attempt(agent, task, endpoint, out / agent / task.name, args.timeout)
                results.setdefault(agent, []).append(result)
                print(line(agent, task, result), flush=True)
    except PeerError as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        if results:
            print(table(results))
    return 0


def attempt(agent: str, task: Task, endpoint: Endpoint, root: Path, timeout: float) -> Result:
    box = Box(root)
    task.lay_out(box)
    argv = ["bash", "-c", BRIDGE, "bash", *AGENTS[agent](box, endpoint), task.prompt]
    box.show(root / "model.sock", SOCKET)
    with relay(root / "model.sock", endpoint, root) as counting:
        began = time.monotonic()
        ended = box.run("agent", argv, timeout)
        seconds, usage = time.monotonic() - began, replace(counting)
    # Neither of these says anything about the agent's skill, so they must not count as failures.
    if usage.error:
        raise PeerError(f"The endpoint failed ({usage.error}). See {root}")
    if not usage.requests:
        raise PeerError(f"{agent} never called the model. See {root}/agent.err")
    return Result(task.is_solved(box, ended.stdout), usage, seconds, ended.code)


def line(agent: str, task: Task, result: Result) -> str:
    verdict, usage = "solved" if result.solved else "FAILED", result.usage
    return (
        f"{verdict}  {agent:8}{task.name:14}{usage.requests:3} requests{usage.tokens_in:8} in"
        f"{usage.tokens_out:6} out{result.seconds:6.0f} s  {result.ending}"
    ).rstrip()


def table(results: dict[str, list[Result]]) -> str:
    rows = ["", "| Agent | Solved | Requests | Tokens in | Tokens out | Seconds |"]
    rows.append("|---|--:|--:|--:|--:|--:|")
    for agent, each in results.items():
        cells = [
            agent,
            f"{sum(result.solved for result in each)} of {len(each)}",
            sum(result.usage.requests for result in each),
            sum(result.usage.tokens_in for result in each),
            sum(result.usage.tokens_out for result in each),
            round(sum(result.seconds for result in each)),
        ]
        rows.append(f"| {' | '.join(map(str, cells))} |")
    return "\n".join(rows)


def check_tasks(chosen: list[Task]) -> int:
    """Each check must fail at the start, even if the prompt is echoed, and pass on the solution."""
    sound = []
    for task in chosen:
        with tempfile.TemporaryDirectory() as root:
            box = Box(Path(root))
            task.lay_out(box)
            before = task.is_solved(box, task.prompt)
            ended = box.run("solution", ["bash", "-ec", task.solution], CHECK_SECONDS)
            after = task.is_solved(box, ended.stdout)
        sound.append(after and not before)
        verdict = "ok" if sound[-1] else "BROKEN"
        print(f"{verdict:8}{task.name:14} passes at the start: {before}, on the solution: {after}")
    return int(not all(sound))


if __name__ == "__main__":
    sys.exit(main())
