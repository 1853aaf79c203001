"""px as an agent for Harbor. docs/guides/harbor.md says how to use it."""

from __future__ import annotations

import json
import shlex
from pathlib import Path
from typing import Any

import tomllib
from harbor.agents.installed.base import BaseInstalledAgent, with_prompt_template
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext

FOLDER = "/installed-agent/px"
TRIAL_SCRIPT = Path(__file__).with_name("trial.sh")
LANES_BY_MODEL = {"deepseek-flash": "think", "deepseek-v4-flash": "think", "deepseek-v4-pro": "pro"}
# The container is the sandbox, and many tasks install packages or write outside their folder.
NO_SANDBOX = "\n[sandbox]\nenabled = false\n"


class Px(BaseInstalledAgent):
    def __init__(
        self,
        *args: Any,
        archive: str | None = None,
        lane: str | None = None,
        budget: float | None = None,
        settings: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.archive = Path(archive or self._get_env("PX_ARCHIVE") or "")
        if not self.archive.is_file():
            raise ValueError("px needs its archive: run scripts/dist, and pass --ak archive=FILE")
        self.key = self._get_env("DEEPSEEK_API_KEY")
        if not self.key:
            raise ValueError("px needs a key: set DEEPSEEK_API_KEY")

        self.settings = Path(settings).read_text(encoding="utf-8-sig") if settings else ""
        if "sandbox" not in tomllib.loads(self.settings):
            self.settings += NO_SANDBOX
        if self.model_name and not settings:
            lane = choose_lane(self.model_name, lane)
        self.flags = ["--lane", lane] if lane else []
        if budget is not None:
            self.flags += ["--budget", str(budget)]

    @staticmethod
    def name() -> str:
        return "px"

    def get_version_command(self) -> str:
        return f"{FOLDER}/bin/pxctl --version"

    def parse_version(self, stdout: str) -> str:
        return stdout.split()[-1]

    async def install(self, environment: BaseEnvironment) -> None:
        await self.ensure_system_dependencies(environment, ("bash", "git", "tar"))
        await self.exec_as_root(environment, f"mkdir -p {FOLDER}/home")
        await environment.upload_file(self.archive, f"{FOLDER}/px.tar.gz")
        await environment.upload_file(TRIAL_SCRIPT, f"{FOLDER}/trial.sh")
        await self.exec_as_root(environment, "tar -xzf px.tar.gz --strip-components=1 && rm px.tar.gz", cwd=FOLDER)
        if environment.default_user is not None:
            await self.exec_as_root(environment, f"chown -R {shlex.quote(str(environment.default_user))} {FOLDER}")

    @with_prompt_template
    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        await self.upload_text(environment, self.settings, "home/config.toml")
        await self.upload_text(environment, instruction, "task.md")
        env = {"DEEPSEEK_API_KEY": self.key}
        base_url = self._get_env("DEEPSEEK_BASE_URL")
        if base_url:
            env["DEEPSEEK_BASE_URL"] = base_url
        script = f"bash {FOLDER}/trial.sh"
        try:
            await self.exec_as_agent(environment, f"{script} work {shlex.join(self.flags)}", env=env)
        finally:
            # Also after Harbor's timeout: the daemon would go on working, and spending, while the task is graded.
            await self.exec_as_agent(environment, f"{script} conclude", env=env)

    async def upload_text(self, environment: BaseEnvironment, text: str, name: str) -> None:
        path = f"{FOLDER}/{name}"
        await self._upload_config_text(environment, content=text, remote_path=path, filename=Path(name).name)

    def populate_context_post_run(self, context: AgentContext) -> None:
        cost = read_json(self.logs_dir / "cost.json")
        if "tokens" in cost:
            tokens = cost["tokens"]
            context.n_input_tokens = tokens["hit"] + tokens["miss"]
            context.n_cache_tokens = tokens["hit"]
            context.n_output_tokens = tokens["output"]
            # With no price at all the cost is unknown, and not zero.
            context.cost_usd = cost["usd"] if cost["usd"] or not cost["unpriced_calls"] else None
        session = read_json(self.logs_dir / "session.json")
        context.metadata = {name: session.get(name) for name in ("kind", "lane", "verdict", "reason", "turns")}
        context.metadata["unpriced_calls"] = cost.get("unpriced_calls")


def choose_lane(model_name: str, lane: str | None) -> str:
    """Harbor labels the results with the model's name, so the lane has to run that model."""
    usual = LANES_BY_MODEL.get(model_name.rpartition("/")[2])
    if usual is None:
        raise ValueError(f"px has no lane for {model_name}: describe one in a file, and pass --ak settings=FILE")
    if lane and (lane == "pro") != (usual == "pro"):
        raise ValueError(f"the {lane} lane does not run {model_name}")
    return lane or usual


def read_json(path: Path) -> dict[str, Any]:
    """Empty if the trial ended before the file was written."""
    try:
        return dict(json.loads(path.read_text(encoding="utf-8")))
    except (OSError, ValueError):
        return {}
