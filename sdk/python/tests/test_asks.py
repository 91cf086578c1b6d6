from __future__ import annotations

import asyncio
from pathlib import Path
from typing import Any

import pytest
from support import Daemon, Json, Model, call

from cxagent import Allow, Always, Answer, Answers, AskDetail, AsyncClient, Client, Deny, protocol


def write(path: str = "a.txt") -> Json:
    return call("write_file", path=path, content="proposed\n")


def question() -> Json:
    options = [{"label": "Red"}, {"label": "Blue"}]
    return call("ask_user", questions=[{"question": "Which colour?", "options": options}])


def test_without_a_callback_an_ask_is_denied(cx: Client, model: Model, project: Path) -> None:
    model.script(write())
    session = cx.session(project)

    assert len(session.run("Go").denials) == 1
    assert not (project / "a.txt").exists()
    assert session.refresh().on_ask != "deny"


def test_a_callback_can_call_the_sdk_and_amend_an_edit(
    cx: Client, model: Model, project: Path
) -> None:
    def amend(ask: AskDetail) -> Answer:
        assert [it.ask_id for it in session.refresh().asks] == [ask.ask_id]
        assert ask.before is None and ask.after
        return Allow(content=ask.after.upper(), reason="We shout here.")

    model.script(write())
    session = cx.session(project, on_ask=amend)
    session.run("Go")

    assert (project / "a.txt").read_text() == "PROPOSED\n"
    assert "We shout here." in model.results()[0]


def test_each_answer_has_its_effect_and_a_wrong_one_denies(
    cx: Client, model: Model, project: Path
) -> None:
    cases: list[tuple[Any, str]] = [
        (lambda _: True, "allow"),
        (lambda _: False, "deny"),
        (lambda _: Deny("Not there."), "deny"),
        (lambda _: "yes", "deny"),
        (lambda _: 1, "deny"),
        (lambda _: 1 / 0, "deny"),
        (lambda _: Answers(["Red"]), "deny"),
        (lambda _: Always(), "always"),
    ]
    session = cx.session(project, trust=True, edits="always-ask")
    for number, (callback, decision) in enumerate(cases):
        model.script(write(f"{number}.txt"))
        turn = session.start("Go", on_ask=callback)

        closed = [(event.decision, event.by) for event in turn if event.type == "ask.closed"]

        assert closed == [(decision, "python")]
        assert (project / f"{number}.txt").exists() == (decision != "deny")
    assert "Not there." in model.results()[2]


@pytest.mark.parametrize(("answer", "sent"), [(Answers(["Blue"]), [["Blue"]]), (False, [[]])])
def test_questions_are_answered_or_skipped(
    cx: Client, model: Model, project: Path, answer: Answer, sent: list[list[str]]
) -> None:
    model.script(question())
    turn = cx.session(project, on_ask=lambda _: answer).start("Go")

    assert [event.answers for event in turn if event.type == "ask.closed"] == [sent]


def test_a_process_that_joins_is_asked_only_what_is_open(
    cx: Client, model: Model, project: Path
) -> None:
    model.script(write("first"), write("second"))
    session = cx.session(project, on_ask=lambda ask: True if "first" in ask.summary else None)
    turn = session.start("Go")
    next(event for event in turn if event.type == "ask.opened" and "second" in event.summary)
    asked: list[list[str] | None] = []

    def allow(ask: AskDetail) -> bool:
        asked.append(ask.paths)
        return True

    with Client() as other:
        assert len(other.turn(turn.id, on_ask=allow).wait().changed_files) == 2

    assert asked == [[str(project / "second")]]


def test_an_async_callback_is_cancelled_when_someone_else_answers(
    daemon: Daemon, model: Model, project: Path
) -> None:
    async def main() -> None:
        asks: asyncio.Queue[AskDetail] = asyncio.Queue()
        cancelled = asyncio.Event()

        async def hesitate(ask: AskDetail) -> None:
            asks.put_nowait(ask)
            try:
                await asyncio.Event().wait()
            finally:
                cancelled.set()

        model.script(write())
        async with AsyncClient() as cx:
            session = await cx.session(project, on_ask=hesitate)
            turn = await session.start("Go")
            ask_id = (await asks.get()).ask_id
            await cx.call(protocol.Answer(session_id=session.id, ask_id=ask_id, decision="allow"))
            await cancelled.wait()
            assert len((await turn.wait()).changed_files) == 1

    asyncio.run(main())
