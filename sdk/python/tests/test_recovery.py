from __future__ import annotations

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from relay import Relay, cut_once_at
from support import PATIENCE, SDK, Daemon, Hold, Model, call, python, say

import cxagent
from cxagent import Client, protocol, tool


@tool
def ping() -> str:
    """Answers."""
    return "pong"


def test_a_turn_goes_on_after_a_crash_with_its_tools_and_its_environment(
    daemon: Daemon, model: Model, project: Path
) -> None:
    model.script(call("write_file", path="before", content="x"), hold := Hold())
    model.script(call("ping"), call("run_shell", command="echo $JOB > after"), say("Done."))
    with Client(env={"JOB": "seven"}) as cx:
        session = cx.session(project, trust=True, client_tools=[ping], allow=["run_shell"])
        turn = session.start("The prompt")
        hold.reached()

        daemon.kill()

        result = turn.wait()
        stored = [event for event in session.events(follow=False) if event.turn_id]
        assert list(turn) == stored
        assert cx.turn(turn.id).wait() == result
    assert result.ok and model.requests[-1].count("The prompt") == 1
    assert result.changed_files == [str(project / "before"), str(project / "after")]
    assert result.usage.input_tokens == 40
    assert model.results()[1] == "pong" and (project / "after").read_text() == "seven\n"


def test_queued_turns_keep_their_order_through_a_crash(
    cx: Client, daemon: Daemon, model: Model, project: Path
) -> None:
    model.script(hold := Hold(), *(say(f"Answer {number}") for number in range(8)))
    with Client() as other:
        session = other.session(project)
        ids = [session.start(f"Prompt {number}").id for number in range(8)]
    # The later turns are followed first, so they also hear of the crash first.
    turns = [cx.turn(turn_id) for turn_id in reversed(ids)][::-1]
    hold.reached()

    daemon.kill()

    assert [turn.wait().text for turn in turns] == [f"Answer {number}" for number in range(8)]


def test_a_sessions_own_mcp_server_is_back_after_a_crash(
    cx: Client, daemon: Daemon, model: Model, project: Path
) -> None:
    program = SDK.parents[1] / "tests/integration/mcp/server.py"
    server = protocol.McpServer(command=[sys.executable, str(program), "/dev/null"])
    model.script(hold := Hold(), call("own_echo", word="back"))
    turn = cx.session(project, trust=True, mcp={"own": server}, on_ask="allow").start("Go")
    hold.reached()

    daemon.kill()

    assert [event.is_error for event in turn if event.type == "tool.finished"] == [False]


def test_a_turn_is_given_up_at_its_fourth_crash(
    cx: Client, daemon: Daemon, model: Model, project: Path
) -> None:
    model.fallback = hold = Hold()
    turn = cx.session(project).start("Go")
    for _ in range(4):
        hold.reached()
        daemon.kill()

    assert (turn.wait().outcome, turn.wait().reason) == ("interrupted", "crashed")


def test_a_cancel_during_a_crash_holds(
    cx: Client, daemon: Daemon, model: Model, project: Path
) -> None:
    model.fallback = hold = Hold()
    turn = cx.session(project).start("Go")
    hold.reached()

    daemon.kill()

    assert turn.cancel().outcome == "cancelled"


def test_a_stopped_daemon_stays_stopped_until_the_next_call(
    cx: Client, daemon: Daemon, model: Model, project: Path
) -> None:
    model.script(hold := Hold(), call("ping"))
    session = cx.session(project, client_tools=[ping])
    turn = session.start("Go")
    hold.reached()
    events = session.events()
    next(events)

    daemon.stop()

    assert (turn.wait().outcome, turn.wait().reason) == ("interrupted", "stopped")
    with pytest.raises(cxagent.DaemonStoppedError):
        list(events)
    assert not daemon.is_running()
    assert turn.resume().wait().ok and model.results() == ["pong"]


def test_a_turn_whose_end_was_lost_in_a_stop_can_be_resumed(
    relay: Relay, daemon: Daemon, model: Model, project: Path
) -> None:
    model.script(hold := Hold())
    relay.to_client = lambda line: b"" if b'"stopped"' in line else line
    with Client(socket=relay.path) as cx:
        turn = cx.session(project).start("Go")
        hold.reached()
        relay.shutdown()
        relay.socket.close()

        daemon.stop()

        with pytest.raises(cxagent.DaemonStoppedError):
            turn.wait()
        assert turn.resume().wait().text == "Done."


def test_a_cut_anywhere_loses_and_repeats_nothing(
    relay: Relay, model: Model, project: Path
) -> None:
    model.script(call("write_file", path="a", content="x"), say("Done."))
    relay.to_daemon = cut_once_at(b"session/prompt", b"session/subscribe", b"session/answer")
    relay.to_client = cut_once_at(b'"queued"', b"user.message", b"ask.closed", b"turn.ended")
    asked: list[str] = []

    def allow(ask: cxagent.AskDetail) -> bool:
        asked.append(ask.ask_id)
        return True

    with Client(socket=relay.path) as cx:
        session = cx.session(project, on_ask=allow)
        events = list(session.start("The prompt"))
        assert events == [event for event in session.events(follow=False) if event.turn_id]

    assert [request.count("The prompt") for request in model.requests] == [1, 1]
    assert len(asked) == 1 and (project / "a").exists()


def test_a_call_whose_result_is_cut_off_is_not_run_again(
    relay: Relay, model: Model, project: Path
) -> None:
    charged: list[int] = []

    @tool
    def charge(amount: int) -> str:
        """Takes money."""
        charged.append(amount)
        return "Charged."

    model.script(call("charge", amount=1), call("charge", amount=2))
    relay.to_daemon = cut_once_at(b"tool/result")
    with Client(socket=relay.path) as cx:
        assert cx.session(project, client_tools=[charge]).run("Go").ok

    assert charged == [1, 2]
    assert "may have had an effect" in model.results()[0] and model.results()[1] == "Charged."


def test_a_call_that_is_not_safe_to_repeat_reports_the_loss(relay: Relay, project: Path) -> None:
    with Client(socket=relay.path) as cx:
        session = cx.session(project)
        relay.to_daemon = cut_once_at(b"session/rewind")
        with pytest.raises(cxagent.ConnectionLostError):
            session.rewind()
        assert session.run("Go").ok


def test_a_connection_that_always_ends_is_given_up(relay: Relay, project: Path) -> None:
    relay.to_daemon = lambda line: None if b"session/create" in line else line

    with Client(socket=relay.path) as cx, pytest.raises(cxagent.DaemonUnavailableError):
        cx.session(project)


def test_a_process_that_takes_over_gives_a_waiting_call_one_result(
    cx: Client, model: Model, project: Path
) -> None:
    program = """
import cxagent, sys, time
@cxagent.tool
def ping() -> str:
    "Answers."
    print(turn.id, flush=True)
    time.sleep(600)
turn = cxagent.Client().session(sys.argv[1], client_tools=[ping]).start("Go")
print(flush=True)
turn.wait()
"""
    model.script(first := Hold(call("ping")), call("ping"))
    with python("-c", program, project) as script:
        assert script.stdout and script.stdout.readline()
        first.release()
        turn_id = script.stdout.readline().strip()
        script.kill()
    next(event for event in cx.turn(turn_id) if event.type == "tool.finished")

    assert cx.turn(turn_id, client_tools=[ping]).wait().ok

    assert "may have had an effect" in model.results()[0] and model.results()[1:] == ["pong"]


def test_what_a_newer_daemon_sends_is_taken(relay: Relay, project: Path) -> None:
    def modernise(line: bytes) -> bytes:
        line = line.replace(b'"type":"usage.added"', b'"type":"mood.changed"')
        line = line.replace(b'"outcome":"completed"', b'"outcome":"excelled","novel":[1]')
        return json.dumps({"jsonrpc": "2.0", "method": "new/thing"}).encode() + b"\n" + line

    relay.to_client = modernise
    with Client(socket=relay.path) as cx:
        turn = cx.session(project).start("Go")

        (unknown,) = [event for event in turn if event.type == "unknown"]

        assert unknown.fields["type"] == "mood.changed" and unknown.seq == unknown.fields["seq"]
        assert turn.wait().outcome == "excelled"


def test_threads_that_share_a_client_start_one_daemon_and_survive_its_crash(
    daemon: Daemon, model: Model, project: Path
) -> None:
    model.script(*[hold := Hold()] * 8)
    together = threading.Barrier(8, timeout=PATIENCE)
    cx = Client()

    def run(_: int) -> str:
        together.wait()
        return cx.session(project).run("Go").text

    with ThreadPoolExecutor(8) as pool:
        texts = pool.map(run, range(8))
        for _ in range(8):
            hold.reached()
        daemon.kill()
        assert list(texts) == ["Done."] * 8
    cx.close()


def test_turns_and_calls_notice_only_a_pause_at_a_restart(
    cx: Client, daemon: Daemon, model: Model, project: Path
) -> None:
    model.script(hold := Hold())
    # Any restart may drop a request and send it again, so a reply can't depend on their count.
    model.fallback = lambda request: say("Done.") if request.texts("tool") else call("ping")
    turn = cx.session(project, client_tools=[ping]).start("Go")
    hold.reached()

    def restart_often() -> None:
        for _ in range(12):
            assert daemon.cli("daemon", "restart").returncode == 0

    made = 0
    with ThreadPoolExecutor() as pool:
        restarts = pool.submit(restart_often)
        while not restarts.done():
            cx.call("session/create", {"cwd": str(project)})
            made += 1
        restarts.result()

    assert turn.wait().ok and model.results() == ["pong"]
    assert len(list(cx.sessions())) == made + 1
