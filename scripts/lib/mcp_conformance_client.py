"""The client that the MCP conformance suite runs: a user of `cxagent mcp`, who gets a server's URL.

The user lists the tools, calls them, and logs in when told to. The protocol is all cxagent's.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path
from typing import Any

CXAGENT = os.environ["CXAGENT"]
SCENARIO = os.environ["MCP_CONFORMANCE_SCENARIO"]
CONTEXT = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
# The suite expects this as the client's id. Nothing fetches it.
METADATA_URL = "https://conformance-test.local/client-metadata.json"
MOST_LOGINS = 3


def main() -> None:
    oauth = {
        "clientId": CONTEXT.get("client_id"),
        "clientSecret": CONTEXT.get("client_secret"),
        "issuer": CONTEXT.get("issuer"),
        "clientMetadataUrl": METADATA_URL,
    }
    server = {"url": sys.argv[-1], "oauth": oauth}
    config = {"providers": {"mock": {"kind": "mock"}}, "mcp": {"s": server}}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(config))
        os.environ.update(CXAGENT_CONFIG_DIR=folder, BROWSER="")
        try:
            use_with_logins()
        finally:
            subprocess.run([CXAGENT, "daemon", "stop"], check=True)


def use_with_logins() -> None:
    for _ in range(MOST_LOGINS):
        if use():
            return
        if listing()["status"] != "needs-login":
            sys.exit(f"it failed: {listing().get('reason')}")
        log_in()
    if not use():
        sys.exit("no login was enough")


def use() -> bool:
    server = listing()
    return server["status"] == "ready" and all(call(*each) for each in calls(server["tools"]))


def listing() -> Any:
    return json.loads(subprocess.check_output([CXAGENT, "mcp", "list", "s", "--json"]))[0]


def calls(tools: list[Any]) -> list[tuple[str, Any]]:
    if "toolCalls" in CONTEXT:
        return [(each["name"], each["arguments"]) for each in CONTEXT["toolCalls"]]
    if SCENARIO == "json-schema-ref-no-deref":
        return []
    if SCENARIO == "json-schema-2020-12-preservation":
        focal, echo = sorted(tools, key=lambda tool: "echo" in tool["name"])
        return [(echo["name"], {"schema": focal["inputSchema"]})]
    return [(tool["name"], example(tool["inputSchema"])) for tool in tools]


def example(schema: Any) -> Any:
    values = {"number": 2, "integer": 2, "boolean": True}
    properties = schema.get("properties", {})
    return {name: values.get(shape.get("type"), "text") for name, shape in properties.items()}


def call(tool: str, arguments: Any) -> bool:
    command = [CXAGENT, "mcp", "call", "s", tool, json.dumps(arguments)]
    return subprocess.run(command, check=False).returncode == 0


def log_in() -> None:
    """The suite's login page sends the browser straight back."""
    with subprocess.Popen([CXAGENT, "mcp", "login", "s"], stdout=subprocess.PIPE) as login:
        assert login.stdout
        if url := login.stdout.readline().decode().strip():
            try:
                urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).close()
            except OSError:
                login.terminate()
                raise
    if login.returncode != 0:
        sys.exit("the login failed")


if __name__ == "__main__":
    main()
