"""Runs cxagent as an agent of Harbor. README.md says how."""

from __future__ import annotations

import asyncio
import json
import os
import shlex
import uuid
from pathlib import Path
from typing import Any

from harbor.agents.agent_auth_resolution import ModelConnectionSpec
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import BaseInstalledAgent, with_prompt_template
from harbor.agents.options import InstalledAgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext

BIN = Path(os.environ.get("CXAGENT_BIN", Path(__file__).parents[2] / "target/dist"))
INSTALLED = "/installed-agent"
CONFIG_DIR = f"{INSTALLED}/config"
CXAGENT = f"{INSTALLED}/cxagent --config-dir {CONFIG_DIR}"
EVENTS = "events.jsonl"
# After a denied call or a capped turn the work is still graded, so these are no errors.
GRADED_EXIT_CODES = "0|3|4"


class Options(InstalledAgentOptions):
    flags: str = ""
    """More flags for `cxagent run`, such as `--max-cost 2`."""


class Cxagent(BaseInstalledAgent):
    options_model = Options
    capabilities = AgentCapabilities(
        base_url=True, mcp_servers=True, native_config=True, reasoning_effort=True, skills=True
    )
    MODEL_CONNECTION = ModelConnectionSpec(
        api_key_destination_names={"gemini": "GEMINI_API_KEY"},
        base_url_destination_names={"default": None},
    )

    @staticmethod
    def name() -> str:
        return "cxagent"

    def get_version_command(self) -> str:
        return f"{INSTALLED}/cxagent --version"

    def parse_version(self, stdout: str) -> str:
        return stdout.split()[1]

    async def install(self, environment: BaseEnvironment) -> None:
        for program in "cxagent", "cxagentd":
            await environment.upload_file(BIN / program, f"{INSTALLED}/{program}")
        await self.exec_as_root(environment, f"chmod 755 {INSTALLED}/cxagent*")
        # This fails early in an image whose C library is too old for the programs.
        await self.exec_as_agent(environment, self.get_version_command())
        certificates = await environment.exec("test -s /etc/ssl/certs/ca-certificates.crt")
        if certificates.return_code != 0:
            await self.ensure_system_dependencies(environment, ("ca_certificates",))

    async def configure(self, environment: BaseEnvironment) -> None:
        owner = shlex.quote(str(environment.default_user or "root"))
        await self.exec_as_root(environment, f"mkdir -p {CONFIG_DIR} && chown {owner} {CONFIG_DIR}")
        if (config := self.config_source) is not None:
            text = config.read_text() if isinstance(config, Path) else json.dumps(config)
            await self._put(environment, "config.json", text)
        if self.skills_dir:
            skills = shlex.quote(f"{self.skills_dir}/.")
            await self.exec_as_agent(environment, f"cp -R {skills} {CONFIG_DIR}/skills")

    @with_prompt_template
    async def run(
        self, instruction: str, environment: BaseEnvironment, context: AgentContext
    ) -> None:
        # The session stays open, so that a server that the agent starts still runs when graded.
        cwd = (await self.exec_as_agent(environment, "pwd")).stdout.strip()
        session = {"cwd": cwd, "name": f"harbor-{uuid.uuid4().hex}", "mcp": self._mcp_servers()}
        await self._put(environment, "session.json", json.dumps(session))
        await self._put(environment, "prompt", instruction)
        create = f"{CXAGENT} rpc session/create - <{CONFIG_DIR}/session.json"
        await self.exec_as_agent(environment, create)
        # The container is the sandbox, and nobody is there to ask.
        flags = ["--trust", "--yes", "--sandbox", "off", "--json", *self._model_flags()]
        flags += shlex.split(self.options.flags)
        events = shlex.quote(str(self.environment_logs_dir / EVENTS))
        command = (
            f"{CXAGENT} run --resume {session['name']} {shlex.join(flags)} - "
            f"<{CONFIG_DIR}/prompt >{events}; "
            f"code=$?; case $code in {GRADED_EXIT_CODES}) exit 0; esac; "
            f"tail -n 1 {events}; exit $code"
        )
        try:
            await self.exec_as_agent(environment, command, env=self._model_env())
        except asyncio.CancelledError:
            # A turn outlives its client, and must not work on after Harbor's time limit.
            await environment.exec(f"{CXAGENT} cancel {session['name']}", timeout_sec=30)
            raise

    def populate_context_post_run(self, context: AgentContext) -> None:
        log = self.logs_dir / EVENTS
        if not log.exists():
            return
        # A client that was killed may have left half a line at the end.
        events = [json.loads(line) for line in log.read_bytes().split(b"\n")[:-1]]
        usages = [event["usage"] for event in events if event["type"] == "usage.added"]
        context.n_input_tokens = sum(usage["inputTokens"] for usage in usages)
        context.n_cache_tokens = sum(usage["cachedTokens"] for usage in usages)
        context.n_output_tokens = sum(usage["outputTokens"] for usage in usages)
        if usages and all("cost" in usage and "currency" not in usage for usage in usages):
            context.cost_usd = sum(usage["cost"] for usage in usages)
        if events and events[-1]["type"] == "turn.ended":
            context.metadata = {"outcome": events[-1]["outcome"]}

    def _model_flags(self) -> list[str]:
        connection, flags = self.model_connection, []
        if connection.user_supplied_base_url:
            flags += ["--base-url", connection.user_supplied_base_url]
            flags += ["--model", connection.model_id]
        elif self.model_name:
            flags += ["--model", self.model_name]
        if self.options.reasoning_effort:
            flags += ["--effort", self.options.reasoning_effort]
        return flags

    def _model_env(self) -> dict[str, str]:
        connection = self.model_connection
        if connection.user_supplied_base_url and connection.api_key:
            return {**connection.env, "CXAGENT_API_KEY": connection.api_key}
        return dict(connection.env)

    def _mcp_servers(self) -> dict[str, Any]:
        return {
            server.name: {"command": [server.command, *server.args]}
            if server.transport == "stdio"
            else {"url": server.url, "headers": server.headers}
            for server in self.mcp_servers
        }

    async def _put(self, environment: BaseEnvironment, name: str, text: str) -> None:
        target = f"{CONFIG_DIR}/{name}"
        await self._upload_config_text(environment, content=text, remote_path=target, filename=name)
