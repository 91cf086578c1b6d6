from __future__ import annotations

import asyncio
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

import pytest
from support import PATIENCE, Daemon, Hold, Model, call, calls, say

import cxagent
from cxagent import AsyncClient, Client, ToolError, tool


@tool
def ticket(id: int) -> str:
    """Returns the text of a ticket."""
    return f"Ticket {id}\u2028is open."


def test_a_tool_is_offered_and_allowed_for_this_programs_turns_only(
    cx: Client, model: Model, project: Path
) -> None:
    model.script(call("ticket", id="41"), say("Read."), call("ticket", id=42))
    session = cx.session(project, client_tools=[ticket])

    assert session.run("Fix ticket 41").denials == []
    assert model.requests[0].tool("ticket")["description"] == "Returns the text of a ticket."
    assert model.results() == [ticket(41)]
    with Client() as other:
        assert len(other.open(session.id).run("And 42").denials) == 1
        model.script(call("ticket", id=43))
        other.open(session.id).run("And 43", allow=["ticket"])
    assert model.results()[-1] == ticket(43)


def test_three_calls_run_at_once_and_may_call_the_sdk(
    cx: Client, model: Model, project: Path
) -> None:
    others_ended = threading.Event()

    @tool
    def slow() -> str:
        """Ends last."""
        return f"waited: {others_ended.wait(PATIENCE)}"

    @tool
    def nested() -> str:
        """Runs a turn of its own."""
        return cx.session(project).run("Inner").text

    model.script(calls(("slow", {}), ("nested", {}), ("ticket", {"id": 1})), say("Inner answer."))
    finished = 0
    for event in cx.session(project, client_tools=[slow, nested, ticket]).start("Go"):
        finished += event.type == "tool.finished"
        if finished == 2:
            others_ended.set()

    assert model.results() == ["waited: True", "Inner answer.", ticket(1)]


def test_a_late_call_is_answered_while_the_program_does_not_wait(
    cx: Client, model: Model, project: Path
) -> None:
    model.script(first := Hold(call("ticket", id=1)), second := Hold())
    cx.session(project, client_tools=[ticket]).start("Go")
    first.reached()

    first.release()

    second.reached()
    assert model.results() == [ticket(1)]


@dataclass
class Row:
    path: Path


def test_whatever_goes_wrong_in_a_tool_is_a_failed_call(
    cx: Client, model: Model, project: Path
) -> None:
    @tool
    def misbehave(how: str) -> object:
        """Does as it is told."""
        match how:
            case "raise":
                raise KeyError("gone")
            case "refuse":
                raise ToolError("Not today.")
            case "exit":
                sys.exit(3)
            case "stop":
                return next(iter([]))
            case "cancel":
                raise asyncio.CancelledError
            case "huge":
                return "x" * 34_000_000
            case "opaque":
                return object()
        return [Row(Path("caf\udce9"))]

    ways = ["raise", "refuse", "exit", "stop", "cancel", "huge", "opaque", "well"]
    model.script(calls(*[("misbehave", {"how": how}) for how in ways], ("ticket", {"id": "x"})))
    turn = cx.session(project, client_tools=[misbehave, ticket]).start("Go")

    assert turn.wait().ok
    expected = [
        "KeyError: 'gone'",
        "Not today.",
        "SystemExit: 3",
        "StopIteration",
        "was cancelled",
        "over the limit",
        "unlike JSON",
        '[{"path": "caf?"}]',
        "id: expected integer",
    ]
    for result, part in zip(model.results(), expected, strict=True):
        assert part in result
    assert sum(event.type == "tool.finished" and event.is_error for event in turn) == 8


def test_an_async_tool_is_cancelled_with_its_turn(
    daemon: Daemon, model: Model, project: Path
) -> None:
    async def main() -> None:
        started, cancelled = asyncio.Event(), asyncio.Event()

        @tool
        async def forever() -> None:
            """Never ends."""
            started.set()
            try:
                await asyncio.Event().wait()
            finally:
                cancelled.set()

        model.script(call("forever"))
        async with AsyncClient() as cx:
            turn = await (await cx.session(project, client_tools=[forever])).start("Go")
            await started.wait()
            assert (await turn.cancel()).outcome == "cancelled"
            await cancelled.wait()

    asyncio.run(main())


def test_an_async_tool_that_calls_the_blocking_client_fails_instead_of_hanging(
    cx: Client, model: Model, project: Path
) -> None:
    @tool
    async def count() -> int:
        """Counts the sessions."""
        return len(cx.sessions())

    model.script(call("count"))
    cx.session(project, client_tools=[count]).run("Go")

    assert "make it a plain function" in model.results()[0]


def test_a_name_is_held_until_its_owner_detaches(cx: Client, model: Model, project: Path) -> None:
    session = cx.session(project, client_tools=[ticket])
    with Client(name="other") as other:
        with pytest.raises(cxagent.NameTakenError, match="held by another connection"):
            other.open(session.id, client_tools=[ticket])
        session.detach()
        model.script(call("ticket", id=1))
        other.open(session.id, client_tools=[ticket]).run("Go")

    assert model.results() == [ticket(1)]


def test_unsaved_files_are_protected_and_leave_the_tools(
    cx: Client, model: Model, project: Path
) -> None:
    model.script(calls(("write_file", {"path": "a", "content": "x"}), ("ticket", {"id": 1})))
    session = cx.session(project, trust=True, client_tools=[ticket])

    session.provide(unsaved=[project / "a"])

    assert session.run("Go").changed_files == []
    assert "unsaved" in model.results()[0] and model.results()[1] == ticket(1)
