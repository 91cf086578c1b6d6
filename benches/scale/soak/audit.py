"""Compares what clients saw, and what the ledger counted, with the stored logs."""

from __future__ import annotations

import json
import re
from collections import Counter
from datetime import datetime

from drivers.cxagent import CxagentClient
from metrics import require

from .link import Json
from .user import Log
from .work import CLIENT_TOOL, EDIT, TOKEN, Ledger

LOST_JOB = re.compile(r"is not running any more.*/(\w+)\.txt")
# A run in which one of these never happened has shown nothing about it.
FEATURES = [
    "commands, contained",
    "commands, approved in an ask",
    "commands, as jobs",
    "calls of a client's tool",
    "edits",
    "hooks after a call",
    "turns, completed",
]


def audit(
    client: CxagentClient, logs: list[Log], ledger: Ledger, kills: list[datetime]
) -> Counter[str]:
    """Fails at the first fault, and otherwise counts what has happened."""
    effects = ledger.counts()
    repeated = [effect for effect, times in effects.items() if times > 1]
    require(not repeated, f"these ran twice: {repeated}")
    counts = Counter[str]()
    for log in logs:
        stored = client.attach(log.name)
        counts += check_events(log, stored) + check_turns(log, stored)
        counts += check_calls(log.name, stored, effects)
        check_jobs(log.name, stored, kills)
    require(not effects, f"no log shows the calls that did this: {list(effects)}")
    missing = [feature for feature in FEATURES if not counts[feature]]
    require(not missing, f"the run had none of these: {missing}")
    return counts


def check_events(log: Log, stored: list[Json]) -> Counter[str]:
    numbers = [event["seq"] for event in stored]
    require(numbers == list(range(1, len(stored) + 1)), f"{log.name} has a gap")
    seen = list(log.events.values())
    require(stored[: len(seen)] == seen, f"{log.name} has lost or changed an event")
    parked = sum("parked" in event for event in stored)
    return Counter({"events seen, and stored alike": len(seen), "waits in an outage": parked})


def check_turns(log: Log, stored: list[Json]) -> Counter[str]:
    ends = of_type("turn.ended", stored)
    ended = Counter(end["turnId"] for end in ends)
    for turn in log.turns | set(ended):
        require(ended[turn] == 1, f"{log.name}: the turn {turn} ended {ended[turn]} times")
    for end in ends:
        # Only a kill interrupts a turn, and only the model's faults fail one.
        require(end.get("reason") != "stopped", f"{log.name}: a restart ended a turn")
        error = end.get("error")
        require(not error or error["kind"] == "provider", f"{log.name}: {error}")
    return Counter(f"turns, {end['outcome']}" for end in ends)


def check_calls(name: str, stored: list[Json], effects: Counter[str]) -> Counter[str]:
    """Takes the effects of the calls that have started out of `effects`."""
    started = by_call(name, of_type("tool.started", stored))
    finished = by_call(name, of_type("tool.finished", stored))
    outcomes = {end["turnId"]: end["outcome"] for end in of_type("turn.ended", stored)}
    counts = Counter[str]()
    for message in of_type("assistant.message", stored):
        for call in message["toolCalls"]:
            call_id = call["callId"]
            require(call_id in finished, f"{name}: the call {call_id} has no result")
            result = finished[call_id]
            is_cut_short = "outcome unknown" in result["output"]
            is_undisturbed = outcomes[result["turnId"]] not in ("interrupted", "cancelled")
            require(not (is_cut_short and is_undisturbed), f"{name}: a restart cut {call_id} short")
            if call_id not in started:
                continue
            counts["hooks after a call"] += effects.pop(call_id, 0)
            counts["edits"] += call["name"] == EDIT and not result["isError"]
            if call["name"] not in ("run_shell", CLIENT_TOOL):
                continue
            has_run = effects.pop(TOKEN.findall(json.dumps(call["arguments"]))[0], 0)
            # A job has not always begun when its call is over.
            is_sure = not result["isError"] and not call["arguments"].get("background")
            require(has_run or not is_sure, f"{name}: {call_id} has a result, but had no effect")
            counts[kind_of(call, started[call_id])] += has_run
    return counts


def check_jobs(name: str, stored: list[Json], kills: list[datetime]) -> None:
    """A job outlasts a restart, so only a kill may lose one."""
    started = by_call(name, of_type("tool.started", stored))
    for notice in of_type("notice", stored):
        if lost := LOST_JOB.search(notice["text"]):
            began, noticed = (datetime.fromisoformat(e["time"]) for e in (started[lost[1]], notice))
            is_killed = any(began < kill < noticed for kill in kills)
            require(is_killed, f"{name}: the job of {lost[1]} was lost without a kill")


def kind_of(call: Json, start: Json) -> str:
    if call["name"] == CLIENT_TOOL:
        return "calls of a client's tool"
    if call["arguments"].get("background"):
        return "commands, as jobs"
    if start["approvedBy"] == "person":
        return "commands, approved in an ask"
    return "commands, contained" if start["approvedBy"] == "sandbox" else "commands, other"


def of_type(kind: str, events: list[Json]) -> list[Json]:
    return [event for event in events if event["type"] == kind]


def by_call(name: str, events: list[Json]) -> dict[str, Json]:
    found = {event["callId"]: event for event in events}
    require(len(found) == len(events), f"{name}: a call started or finished twice")
    return found
