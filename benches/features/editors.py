"""What the ACP bridge costs an editor."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from statistics import median
from typing import Any

from metrics import Rows, delays, require, spread
from mockmodel import Reply
from solo import Solo


class Bridge:
    def __init__(self, rig: Solo) -> None:
        self.process = rig.driver.spawn(rig.driver.command("acp"), {}, pipes=True)

    def call(self, method: str, **params: Any) -> Iterator[tuple[float, Any]]:
        """Each message up to the reply, with the time at which it came."""
        assert self.process.stdin and self.process.stdout
        request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
        self.process.stdin.write(json.dumps(request).encode() + b"\n")
        self.process.stdin.flush()
        for line in self.process.stdout:
            arrived, message = time.monotonic(), json.loads(line)
            require("error" not in message, f"{method}: {message}")
            yield arrived, message
            if message.get("id") == method:
                return

    def initialize(self) -> float:
        return list(self.call("initialize", protocolVersion=1))[-1][0]


def acp() -> Rows:
    """The same paced reply, once read from the socket and once through the bridge."""
    with Solo() as rig:
        client = rig.warm()
        starts = []
        for _ in range(21):
            began, bridge = time.monotonic(), Bridge(rig)
            starts.append(bridge.initialize() - began)
            bridge.process.communicate()

        paced = Reply(deltas=1000, pace=0.003)
        script, turn = rig.run(client, client.new_session(), paced)
        direct = delays(script.requests()[0].sent, turn.deltas)

        bridge, script = Bridge(rig), rig.mock.script(paced)
        bridge.initialize()
        *_, (_, opened) = bridge.call("session/new", cwd=str(rig.setup.work), mcpServers=[])
        prompt = [{"type": "text", "text": script.prompt}]
        chunks = [
            (arrived, update["content"]["text"])
            for arrived, message in bridge.call(
                "session/prompt", sessionId=opened["result"]["sessionId"], prompt=prompt
            )
            if (update := message.get("params", {}).get("update"))
            and update["sessionUpdate"] == "agent_message_chunk"
        ]
        bridged = delays(script.requests()[0].sent, chunks)
        return {
            "start to `initialize` reply (ms)": 1000 * median(starts),
            **spread("delta on the socket", direct),
            **spread("delta through the bridge", bridged),
            "added to an update (ms)": 1000 * (median(bridged) - median(direct)),
        }


PROBES = [acp]
