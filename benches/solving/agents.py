"""How each agent is set up in a box. Each function returns the command that takes a prompt."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable
from pathlib import Path

from drivers.base import API_KEY, PeerError, find_installed, write_file
from drivers.cxagent import BIN
from drivers.pi import Pi
from solving.box import Box
from solving.relay import Endpoint

SOCKET = "/run/model.sock"
PORT = 8999
BASE_URL = f"http://127.0.0.1:{PORT}/v1"

# Neither agent can call a Unix socket, so socat joins a port in the box to the relay.
BRIDGE = f"""
socat TCP-LISTEN:{PORT},bind=127.0.0.1,fork UNIX-CONNECT:{SOCKET} &
until (: </dev/tcp/127.0.0.1/{PORT}) 2>/dev/null; do kill -0 $! || exit; sleep 0.02; done
exec "$@"
"""


def cxagent(box: Box, endpoint: Endpoint) -> list[str]:
    if not (BIN / "cxagentd").exists():
        raise PeerError(
            f"{BIN} has no cxagentd; run `cargo build --profile dist`, or set CXAGENT_BIN"
        )
    for program in ["cxagent", "cxagentd"]:
        box.show(BIN / program, f"/opt/cxagent/{program}")
    provider = {
        "kind": "openai-compatible",
        "baseUrl": BASE_URL,
        "model": endpoint.model,
        "contextWindow": endpoint.window,
        "profile": "small",
    }
    config = json.dumps({"providers": {"bench": provider}})
    write_file(box.home / ".config/cxagent/config.json", config)
    # pi has no asks and no sandbox, and the box already holds both agents.
    return ["/opt/cxagent/cxagent", "run", "--trust", "--yes", "--sandbox", "off", "--no-stdin"]


def pi(box: Box, endpoint: Endpoint) -> list[str]:
    cli = find_installed(Pi.prefix(), f"{Pi.package}/dist/bundle/cli.js")
    if not (found := shutil.which("node")):
        raise PeerError("pi needs Node.js 22 on the PATH")
    node = Path(found).resolve()
    box.show(Pi.prefix(), "/opt/pi")
    box.show(node, "/opt/node/bin/node")
    if (libraries := node.parents[1] / "lib").is_dir():
        box.show(libraries, "/opt/node/lib")
    provider = {
        "baseUrl": BASE_URL,
        "api": "openai-completions",
        "apiKey": API_KEY,
        "models": [{"id": endpoint.model, "contextWindow": endpoint.window}],
    }
    write_file(box.home / ".pi/agent/models.json", json.dumps({"providers": {"bench": provider}}))
    argv = ["env", "PI_OFFLINE=1", "PI_TELEMETRY=0", "PI_SKIP_VERSION_CHECK=1"]
    argv += ["/opt/node/bin/node", f"/opt/pi/{cli.relative_to(Pi.prefix())}"]
    return [*argv, "--provider", "bench", "--model", endpoint.model, "--print"]


AGENTS: dict[str, Callable[[Box, Endpoint], list[str]]] = {"cxagent": cxagent, "pi": pi}
