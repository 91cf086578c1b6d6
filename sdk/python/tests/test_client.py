from __future__ import annotations

import inspect
import os
import sysconfig
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pytest
from support import BIN, Daemon, Model

import cxagent
from cxagent import Client, protocol


def test_sessions_are_found_by_label_folder_and_words(
    cx: Client, project: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    (project / "inner").mkdir()
    inner = cx.session(project / "inner", labels={"job_id": "7", "old": "x"})
    inner.run("Mind the gap")
    others = [cx.session(project).id for _ in range(4)]
    monkeypatch.setattr("cxagent._client.MAX_PAGE", 2)
    monkeypatch.chdir(project)

    assert inner.configure(labels={"old": None}).labels == {"job_id": "7"}
    assert [it.id for it in cx.sessions(labels={"job_id": "7"})] == [inner.id]
    assert {it.id for it in cx.sessions(under=".")} == {inner.id, *others}
    assert len(cx.sessions(cwd=".", limit=3)) == 3
    (found,) = cx.sessions(query="GAP mind")
    assert found.match and "Mind the gap" in found.match.snippet
    inner.delete()
    assert cx.sessions(query="gap") == []


def test_a_known_name_gets_settings_for_these_turns(
    cx: Client, model: Model, project: Path
) -> None:
    first = cx.session(project, name="bot", instructions="Use tabs.")

    second = cx.session(project, name="bot", trust=True, deny=["grep"], instructions="Use spaces.")

    assert (second.id, first.info.created, second.info.created) == (first.id, True, False)
    assert (second.info.trusted, second.info.kind) == (False, "script")
    (started,) = [it for it in second.start("Go", deny=["glob"]) if it.type == "turn.started"]
    assert started.overrides == protocol.Settings(trust=True, deny=["grep", "glob"], on_ask="deny")
    assert "Use spaces." in model.requests[0].texts("system")[0]
    with pytest.raises(cxagent.NameTakenError):
        cx.session(project.parent, name="bot")


def test_any_method_can_be_called(cx: Client, daemon: Daemon, project: Path) -> None:
    fork = cx.call(protocol.Fork(session_id=cx.session(project).id, name="copy"))

    assert cx.open("copy").id == fork.id
    assert cx.call("daemon/status")["pid"] == daemon.pid()


def test_watching_shows_other_sessions(cx: Client, project: Path) -> None:
    session = cx.session(project)
    with ThreadPoolExecutor(1) as pool:
        seen = pool.submit(next, cx.watch())
        # Nothing tells when the watch has begun, so the session changes until it shows.
        while not seen.done():
            session.configure(title=uuid.uuid4().hex)

    change = seen.result()
    assert change.type == "changed" and change.session.id == session.id


def test_bad_input_gets_a_typed_error_and_leaves_the_client_usable(
    cx: Client, project: Path
) -> None:
    session: Any = cx.session(project)
    deep: Any = {}
    for _ in range(200):
        deep = {"not": deep}
    cases: list[tuple[Any, type[Exception], str]] = [
        (lambda: cx.open("nobody"), cxagent.NotFoundError, "nobody"),
        (lambda: cx.call("no/such"), cxagent.MethodNotFoundError, ""),
        (lambda: session.run(""), cxagent.InvalidParamsError, "empty"),
        (lambda: session.run("Go", edits="often"), cxagent.InvalidParamsError, "often"),
        (lambda: session.run("Go", output=deep), cxagent.InvalidParamsError, ""),
        (lambda: session.run("x" * 34_000_000), cxagent.OverLimitError, "32 MiB"),
        (lambda: session.run("\udcff"), UnicodeEncodeError, "surrogate"),
        (lambda: session.run("Go", dney=["run_shell"]), TypeError, "dney"),
        (lambda: session.run("Go", attachments="a.txt"), TypeError, "takes a list"),
        (lambda: session.provide([len]), TypeError, "@tool"),
    ]
    for action, kind, words in cases:
        with pytest.raises(kind, match=words or None):
            action()

    assert session.run("Go").ok
    cx.close()
    with pytest.raises(cxagent.ClientClosedError):
        session.run("Go")


def test_the_socket_of_the_environment_is_used_and_needs_no_program(
    daemon: Daemon, root: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("CXAGENT_SOCKET", str(root / "own.sock"))
    with Client() as cx:
        assert cx.call(protocol.GetStatus()).socket == str(root / "own.sock")

    with Client(program=root / "missing") as cx:
        assert cx.call(protocol.GetStatus()).pid == daemon.pid()


def test_the_program_comes_from_the_scripts_then_from_path_and_never_from_the_project(
    daemon: Daemon, root: Path, project: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    for folder in root, project:
        (folder / "cxagent").write_text(f"#!/bin/sh\necho 'the one in {folder.name}' >&2; exit 1\n")
        (folder / "cxagent").chmod(0o755)
    monkeypatch.chdir(project)
    cases = [(root, str(BIN), root.name), (root / "none", os.pathsep + ".", "nor on PATH")]
    for scripts, path, words in cases:
        monkeypatch.setattr(sysconfig, "get_path", {"scripts": str(scripts)}.get)
        monkeypatch.setenv("PATH", path)
        with pytest.raises(cxagent.DaemonUnavailableError, match=words), Client():
            pass


@pytest.mark.parametrize("name", ["Client", "Session", "Turn"])
def test_the_blocking_and_the_asyncio_api_are_alike(name: str) -> None:
    def methods(kind: type) -> dict[str, list[str]]:
        functions = inspect.getmembers(kind, inspect.isfunction)
        public = [(name, function) for name, function in functions if name[0] != "_"]
        return {name: list(inspect.signature(function).parameters) for name, function in public}

    assert methods(getattr(cxagent, name)) == methods(getattr(cxagent, f"Async{name}"))
