"""An environment for Harbor that needs no Docker engine, for trying the adapter.

It builds no image. A task gets this machine's `/usr` and `/etc` read-only, its network, and the
files of the task's `environment` folder in `/app`.
"""

from __future__ import annotations

import asyncio
import io
import json
import os
import shlex
import tarfile
from asyncio.subprocess import DEVNULL, PIPE
from pathlib import Path

from harbor.environments.base import BaseEnvironment, ExecResult

WORKDIR = "/app"
BASE_ENV = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": "/root", "LANG": "C.UTF-8"}


class Bubblewrap(BaseEnvironment):
    _sandbox: asyncio.subprocess.Process | None = None
    _pid = 0

    @staticmethod
    def type() -> str:
        return "bubblewrap"

    def _validate_definition(self) -> None:
        if (self.environment_dir / "Dockerfile").exists() or self.task_env_config.docker_image:
            raise ValueError("this task needs an image; run it with Docker")

    async def start(self, force_build: bool) -> None:
        command = ["bwrap", "--unshare-user", "--uid", "0", "--gid", "0", "--unshare-pid"]
        command += ["--die-with-parent", "--dev", "/dev", "--proc", "/proc"]
        for folder in "/usr", "/etc", "/bin", "/sbin", "/lib", "/lib64":
            command += ["--ro-bind-try", folder, folder]
        for folder in WORKDIR, "/root", "/tmp", "/logs/agent", "/logs/verifier", "/logs/artifacts":
            command += ["--dir", folder]
        # The sandbox lasts while its first process waits for input, and ends all others with it.
        command += ["--json-status-fd", "1", "sh", "-c", "echo ready >&2; read -r _"]
        self._sandbox = await asyncio.create_subprocess_exec(
            *command, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=BASE_ENV
        )
        if (line := await self._sandbox.stderr.readline()) != b"ready\n":
            raise RuntimeError(f"the sandbox did not start: {line.decode()}")
        self._pid = json.loads(await self._sandbox.stdout.readline())["child-pid"]
        await self.upload_dir(self.environment_dir, WORKDIR)

    async def stop(self, delete: bool) -> None:
        if self._sandbox:
            await self._sandbox.communicate(b"\n")
            self._sandbox = None

    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        script = f"cd {shlex.quote(cwd or WORKDIR)} || exit; {command}"
        async with asyncio.timeout(timeout_sec):
            code, out, err = await self._run(script, env=self._merge_env(env))
        stdout, stderr = out.decode(errors="replace"), err.decode(errors="replace")
        return ExecResult(stdout=stdout, stderr=stderr, return_code=code)

    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        target = shlex.quote(target_path)
        await self._transfer(f"cat >{target}", Path(source_path).read_bytes())

    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            tar.add(source_dir, arcname=".")
        target = shlex.quote(target_dir)
        script = f"mkdir -p {target} && tar -x --no-same-owner -C {target}"
        await self._transfer(script, archive.getvalue())

    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        Path(target_path).write_bytes(await self._transfer(f"cat {shlex.quote(source_path)}"))

    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        archive = await self._transfer(f"tar -c -C {shlex.quote(source_dir)} .")
        os.makedirs(target_dir, exist_ok=True)
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            tar.extractall(target_dir, filter="data")

    async def _transfer(self, script: str, data: bytes | None = None) -> bytes:
        code, out, err = await self._run(script, data)
        if code != 0:
            raise RuntimeError(f"{script}: {err.decode(errors='replace')}")
        return out

    async def _run(
        self, script: str, data: bytes | None = None, env: dict[str, str] | None = None
    ) -> tuple[int, bytes, bytes]:
        enter = ["nsenter", "--target", str(self._pid), "--user", "--mount", "--pid", "--root"]
        # Without capabilities, a command can't make the read-only folders writable.
        enter += ["--wd", "--preserve-credentials", "setpriv", "--bounding-set=-all"]
        process = await asyncio.create_subprocess_exec(
            *enter,
            *["bash", "-c", script],
            stdin=DEVNULL if data is None else PIPE,
            stdout=PIPE,
            stderr=PIPE,
            env=BASE_ENV | (env or {}),
        )
        out, err = await process.communicate(data)
        return process.returncode, out, err
