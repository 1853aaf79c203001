"""A Harbor environment that needs no Docker: a folder as the root, with this machine's programs read-only."""

from __future__ import annotations

import asyncio
import shutil
import tempfile
from pathlib import Path

from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import EnvironmentCapabilities

SYSTEM = ["/bin", "/etc", "/lib", "/lib64", "/sbin", "/usr"]


class Bubblewrap(BaseEnvironment):
    """The task's `environment/app` becomes `/app`."""

    @staticmethod
    def type() -> str:
        return "bubblewrap"

    @property
    def capabilities(self) -> EnvironmentCapabilities:
        return EnvironmentCapabilities()

    def _validate_definition(self) -> None:
        if not (self.environment_dir / "app").is_dir():
            raise FileNotFoundError(self.environment_dir / "app")

    async def start(self, force_build: bool) -> None:
        self.root = Path(tempfile.mkdtemp(prefix="px-harbor-"))
        for folder in ["/logs/agent", "/logs/verifier", "/logs/artifacts", "/root", "/tmp"]:
            self.outside(folder).mkdir(parents=True)
        await self.upload_dir(self.environment_dir / "app", "/app")

    async def stop(self, delete: bool) -> None:
        shutil.rmtree(self.root)

    def outside(self, path: str) -> Path:
        return self.root / path.lstrip("/")

    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        shutil.copy(source_path, self.outside(target_path))

    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        shutil.copytree(source_dir, self.outside(target_dir), dirs_exist_ok=True)

    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        shutil.copy(self.outside(source_path), target_path)

    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        shutil.copytree(self.outside(source_dir), target_dir, dirs_exist_ok=True)

    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        mounts = ["--bind", str(self.root), "/", "--dev", "/dev", "--proc", "/proc"]
        for folder in SYSTEM:
            mounts += ["--ro-bind-try", folder, folder]
        process = await asyncio.create_subprocess_exec(
            *["bwrap", *mounts, "--chdir", cwd or "/app", "bash", "-c", command],
            env={"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": "/root", **(self._merge_env(env) or {})},
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        stdout, stderr = await asyncio.wait_for(process.communicate(), timeout_sec)
        return ExecResult(stdout=stdout.decode(), stderr=stderr.decode(), return_code=process.returncode)
