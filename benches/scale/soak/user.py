"""A client with a project of its own, which prompts, answers, cancels, hangs up and undoes."""

from __future__ import annotations

import random
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from metrics import require
from solo import Solo

from .link import NAME_TAKEN, Json, Link, RefusedError
from .work import CLIENT_TOOL, NOTES, TOKEN, Ledger, replies

SESSION_SECONDS = 15
PAUSE_SECONDS = 1  # the longest between two turns
TOOL = {"name": CLIENT_TOOL, "description": "Counts.", "inputSchema": {"type": "object"}}


@dataclass
class Log:
    """What a client has seen of one session."""

    name: str
    events: dict[int, Json] = field(default_factory=dict)  # by seq
    turns: set[str] = field(default_factory=set)  # the ids that replies have promised


class User:
    def __init__(self, rig: Solo, ledger: Ledger, number: int) -> None:
        self.rig = rig
        self.ledger = ledger
        self.name = f"user{number}"
        self.dice = random.Random(number)
        self.project = rig.setup.root / self.name
        self.project.mkdir()
        self.logs: list[Log] = []
        self.counts = Counter[str]()
        self._link: Link | None = None
        self._client_id = ""

    def work_until(self, end: float) -> None:
        while time.monotonic() < end:
            self.logs.append(Log(f"{self.name}-{len(self.logs)}"))
            (self.project / NOTES).write_text("END\n")
            session_end = min(end, time.monotonic() + SESSION_SECONDS)
            while time.monotonic() < session_end:
                self._take_turns()
                time.sleep(self.dice.uniform(0, PAUSE_SECONDS))
            self._call("session/close")
            self._hang_up()

    def _take_turns(self) -> None:
        before = self._files()
        turns = [self._prompt(detached=self.dice.random() < 0.3)]
        if self.dice.random() < 0.25:
            turns.append(self._prompt(delivery=self.dice.choice(["queue", "steer"])))
        for turn in turns:
            self._follow(turn)
        edits = Counter(TOKEN.findall((self.project / NOTES).read_text()))
        require(max(edits.values(), default=0) <= 1, f"an edit ran twice: {edits.most_common(1)}")
        if self._files() != before and self.dice.random() < 0.3:
            self._undo(turns[0], before)

    def _prompt(self, **params: Any) -> str:
        text = self.rig.mock.script(*replies(self.dice, self.ledger)).prompt
        turn = str(self._call("session/prompt", text=text, key=text, **params)["turnId"])
        self.logs[-1].turns.add(turn)
        return turn

    def _follow(self, turn: str) -> None:
        while self._call("session/wait", turnId=turn).get("reason") == "crashed":
            turn = self._call("session/continue", turnId=turn)["turnId"]
            self.logs[-1].turns.add(turn)

    def _undo(self, turn: str, before: dict[Path, bytes]) -> None:
        """Only the files that the reply names may stay as they were. Neither call is repeated."""
        after = self._files()
        session = self.logs[-1].name
        try:
            undone = self._connected().call("session/rewind", sessionId=session, turnId=turn)
            spared = undone["conflicts"] + undone.get("uncertain", [])
            self._require_files(before, spared, "an undo")
            if self.dice.random() < 0.3:
                self._connected().call("session/redo", sessionId=session)
                self._require_files(after, [], "a redo")
        except ConnectionError:
            self._hang_up()

    def _require_files(self, expected: dict[Path, bytes], spared: list[str], step: str) -> None:
        wrong = {str(path) for path, _ in self._files().items() ^ expected.items()}
        require(wrong <= set(spared), f"{step} in {self.logs[-1].name} left {wrong} wrong")
        self.counts["undos and redos, compared with the files"] += 1

    def _files(self) -> dict[Path, bytes]:
        return {path: path.read_bytes() for path in self.project.glob("*.txt")}

    def _call(self, method: str, **params: Any) -> Any:
        """Makes a call that is safe to repeat, over as many connections as it takes."""
        while True:
            try:
                return self._connected().call(method, sessionId=self.logs[-1].name, **params)
            except ConnectionError:
                self._hang_up()

    def _connected(self) -> Link:
        if self._link:
            return self._link
        log = self.logs[-1]
        link = self._link = Link(self.rig.driver.socket, self._on_event)
        hello = link.call("initialize", protocolVersion=1, client={"name": self.name})
        self._client_id = hello["clientId"]
        settings = {"trust": True, "edits": "contained", "onAsk": "wait", "allow": [CLIENT_TOOL]}
        link.call("session/create", cwd=str(self.project), name=log.name, **settings)
        while not self._provide(link):
            time.sleep(0.05)
        # The overlap repeats an ask whose answer was lost, and shows that a replay is the same.
        link.call("session/subscribe", sessionId=log.name, after=max(0, len(log.events) - 30))
        return link

    def _provide(self, link: Link) -> bool:
        try:
            link.call("session/provide", sessionId=self.logs[-1].name, tools=[TOOL])
        except RefusedError as error:
            # The daemon may not have seen the last connection end yet.
            if error.code != NAME_TAKEN:
                raise
            return False
        return True

    def _hang_up(self) -> None:
        if self._link:
            self._link.close()
        self._link = None

    def _on_event(self, event: Json) -> None:
        assert self._link
        log = self.logs[-1]
        is_new = event["seq"] not in log.events
        require(event["seq"] <= len(log.events) + 1, f"{log.name}: an event was skipped")
        require(log.events.setdefault(event["seq"], event) == event, f"{log.name}: replays differ")
        if event["type"] == "ask.opened":
            time.sleep(self.dice.random() if is_new else 0)
            answer = {"askId": event["askId"], "decision": "allow"}
            self._link.send("session/answer", sessionId=log.name, **answer)
        elif event["type"] == "tool.started" and event.get("clientId") == self._client_id:
            self.ledger.add(event["arguments"]["token"])
            self._link.send("tool/result", sessionId=log.name, callId=event["callId"], output="1")
        if not is_new:
            return
        luck = self.dice.random()
        if luck < 0.003:
            self._link.send("session/cancel", sessionId=log.name)
        elif luck < 0.006:
            self.counts["hang-ups"] += 1
            raise ConnectionAbortedError
