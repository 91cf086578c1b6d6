from __future__ import annotations

import asyncio
import json
import pickle
import signal
from dataclasses import dataclass
from pathlib import Path

import pydantic
import pytest
from support import Daemon, Hold, Model, call, python, say

import cxagent
from cxagent import AsyncClient, Client, Until, protocol


class Verdict(pydantic.BaseModel):
    fixed: bool
    files: list[str]

    @pydantic.field_validator("files")
    @classmethod
    def require_one(cls, files: list[str]) -> list[str]:
        assert files, "name a file"
        return files


def test_a_run_gives_the_typed_answer_the_check_and_the_changes(
    cx: Client, model: Model, project: Path
) -> None:
    verdict = say('{"fixed": true, "files": ["a.txt"]}')
    model.script(verdict, call("write_file", path="a.txt", content="new\n"), verdict)
    session = cx.session(project, trust=True)

    result = session.run("Fix it", until="test -e a.txt", output=Verdict)

    assert result.ok and result.output == Verdict(fixed=True, files=["a.txt"])
    assert result.changed_files == [str(project / "a.txt")]
    assert result.check and result.check.exit_code == 0
    assert result.usage.input_tokens == 30
    assert [file.lines_added for file in session.changes()] == [1]
    assert session.rewind().removed == result.changed_files
    assert not (project / "a.txt").exists()


def test_the_output_can_be_a_dataclass_or_a_schema(cx: Client, model: Model, project: Path) -> None:
    @dataclass
    class Count:
        count: int

    model.script(say('{"count": "many"}'), say('{"count": 3}'), say("[1]"))
    session = cx.session(project)

    assert session.run("Count", output=Count).output == Count(3)
    assert session.run("List", output={"type": "array"}).output == [1]


def test_an_answer_that_a_validator_refuses_is_kept(
    cx: Client, model: Model, project: Path
) -> None:
    model.script(say('{"fixed": true, "files": []}'))

    with pytest.raises(cxagent.OutputError, match="name a file") as raised:
        cx.session(project).run("Fix it", output=Verdict)

    assert raised.value.result.output == {"fixed": True, "files": []}


def test_a_turn_that_is_not_completed_raises_only_on_request(cx: Client, project: Path) -> None:
    result = cx.session(project, trust=True).run("Go", until=Until(command="false", tries=1))

    assert (result.ok, result.outcome, result.limit) == (False, "capped", "until")
    with pytest.raises(cxagent.TurnFailedError, match="capped: until") as raised:
        result.raise_for_outcome()
    assert pickle.loads(pickle.dumps(raised.value)).result == result


def test_a_failed_turn_can_be_resumed(cx: Client, model: Model, project: Path) -> None:
    model.script({"status": 401})
    turn = cx.session(project).start("Go")
    error = turn.wait().error

    assert error and error.kind == "auth"
    assert turn.resume().wait().text == "Done."


def test_after_leaving_a_loop_the_next_turn_shows_only_its_own_events(
    cx: Client, model: Model, project: Path
) -> None:
    model.script(hold := Hold(say("First.")), say("Second."))
    session = cx.session(project)
    first = session.start("One")
    for _ in first:
        break
    second = session.start("Two")
    hold.release()

    events = list(second)

    assert {f"{session.id}/{event.turn_id}" for event in events} == {second.id}
    assert (events[0].type, events[-1].type) == ("turn.queued", "turn.ended")
    assert list(second) == events
    assert (first.wait().text, second.wait().text) == ("First.", "Second.")


def test_a_cancel_straight_after_the_prompt_holds(cx: Client, model: Model, project: Path) -> None:
    model.fallback = Hold()
    session = cx.session(project)

    assert session.start("One").cancel().outcome == "cancelled"

    model.fallback = lambda request: say(f"Two: {request.count('Two')}")
    assert session.run("Two").text == "Two: 1"


def test_a_timeout_cancels_a_run_but_not_a_wait(cx: Client, model: Model, project: Path) -> None:
    model.fallback = hold = Hold(say("Late."))
    session = cx.session(project)

    with pytest.raises(TimeoutError):
        session.run("One", timeout=0)
    assert session.refresh().last_outcome == "cancelled"

    turn = session.start("Two")
    with pytest.raises(TimeoutError):
        turn.wait(timeout=0)
    hold.release()
    assert turn.wait().text == "Late."


def test_cancelling_the_task_of_a_run_cancels_its_turn(
    daemon: Daemon, model: Model, project: Path
) -> None:
    model.fallback = Hold()

    async def main() -> None:
        async with AsyncClient() as cx:
            session = await cx.session(project)
            running = asyncio.create_task(session.run("Go"))
            await asyncio.sleep(0)
            running.cancel()
            with pytest.raises(asyncio.CancelledError):
                await running
            assert (await session.refresh()).last_outcome == "cancelled"

    asyncio.run(main())


def test_ctrl_c_cancels_a_run(cx: Client, model: Model, project: Path) -> None:
    model.script(hold := Hold())
    program = """
import cxagent, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
with cxagent.Client() as cx:
    session = cx.session(sys.argv[1], name="stopped")
    try:
        session.run("One")
    except KeyboardInterrupt:
        print(session.refresh().last_outcome, session.run("Two").text)
"""
    with python("-c", program, project) as script:
        hold.reached()
        script.send_signal(signal.SIGINT)
        assert script.communicate()[0] == "cancelled Done.\n"


def test_steering_joins_the_turn_or_starts_one_after_its_end(
    cx: Client, model: Model, project: Path
) -> None:
    model.script(hold := Hold(say("First.")), say("Steered."), say("New."))
    turn = cx.session(project).start("Go", deny=["run_shell"], instructions="Be brief.")
    hold.reached()

    assert turn.steer("Turn left") is turn
    hold.release()

    assert turn.wait().text == "Steered."
    assert (model.requests[-1].count("Turn left"), model.requests[-1].count("Be brief.")) == (1, 1)
    later = turn.steer("Turn right")
    assert later.wait().text == "New."
    (started,) = [event for event in later if event.type == "turn.started"]
    assert started.overrides == protocol.Settings(deny=["run_shell"], on_ask="deny")


def test_another_process_waits_for_a_turn_by_its_id(
    cx: Client, model: Model, project: Path
) -> None:
    model.script(hold := Hold(say("Late.")))
    program = "import cxagent, sys; print(cxagent.Client().session(sys.argv[1]).start('Go').id)"
    with python("-c", program, project) as script:
        turn_id = script.communicate()[0].strip()

    turn = cx.turn(turn_id)
    hold.release()

    assert turn.wait().text == "Late."
    assert list(cx.turn(turn_id)) == list(turn)
    with pytest.raises(cxagent.NotFoundError):
        cx.turn(turn_id + "x")
    with pytest.raises(ValueError, match="SESSION/TURN"):
        cx.turn("abc")


def test_a_turn_gets_the_environment_and_the_daemon_does_not(
    daemon: Daemon, model: Model, project: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("JOB_NAME", "first")
    monkeypatch.setenv("NOT_UTF8", "\udcff")
    model.script(call("run_shell", command="echo job=$JOB_NAME"))
    with Client() as cx:
        session = cx.session(project, trust=True, on_ask="allow")
        monkeypatch.setenv("JOB_NAME", "second")
        session.run("Go")

    assert "job=second" in model.results()[0]
    assert b"JOB_NAME" not in Path(f"/proc/{daemon.pid()}/environ").read_bytes()


def test_files_and_commands_reach_the_model(cx: Client, model: Model, project: Path) -> None:
    (project / "notes.txt").write_text("the notes")
    (project / ".cxagent/commands").mkdir(parents=True)
    (project / ".cxagent/commands/greet.md").write_text("Greet $ARGUMENTS")
    session = cx.session(project, trust=True)

    command = session.command("/greet Ada", attachments=[project / "notes.txt"])

    assert command.turn and command.turn.wait().ok
    assert (model.requests[0].count("Greet Ada"), model.requests[0].count("the notes")) == (1, 1)
    assert session.command("/rename other").turn is None
    assert session.refresh().name == "other"


def test_a_line_of_megabytes_with_odd_line_ends_arrives_whole(
    cx: Client, model: Model, project: Path
) -> None:
    text = "é\u2028\u2029\x85\r\x0b" + "x" * 2_000_000 + "."
    model.script(say(text))
    turn = cx.session(project).start("Go")

    assert turn.wait().text == text
    assert json.loads(json.dumps(list(turn)[-1].to_json()))["text"] == text


def test_closing_the_client_ends_the_wait_and_not_the_turn(
    daemon: Daemon, model: Model, project: Path
) -> None:
    model.script(hold := Hold(say("Late.")))

    async def main() -> None:
        async with AsyncClient() as cx:
            turn = await (await cx.session(project)).start("Go")
            waiting = asyncio.create_task(turn.wait())
        with pytest.raises(cxagent.ClientClosedError):
            await waiting
        hold.release()
        async with AsyncClient() as cx:
            again = await cx.turn(turn.id)
            assert [event.type async for event in again][-1] == "turn.ended"
            assert (await again.wait()).text == "Late."

    asyncio.run(main())
