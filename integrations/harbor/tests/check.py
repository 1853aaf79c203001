#!/usr/bin/env python3
"""Has Harbor score px on small tasks, with a scripted model. It needs `harbor` and `bwrap` on PATH."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
FIX = "echo right > answer.txt"
GRADER = """#!/bin/bash
grep -qx right answer.txt && test -z "$(git status --porcelain)"
echo $((!$?)) > /logs/verifier/reward.txt
"""


@dataclass
class Task:
    files: dict[str, str]
    command: str
    """What the model runs before it finishes."""
    kind: str | None
    verdict: str | None
    timeout_s: int = 300


TESTED = {".px/verify.toml": 'commands = ["grep -qx right answer.txt"]\n', "answer.txt": "wrong\n"}
RED = {".px/verify.toml": 'commands = ["grep -qx never answer.txt"]\n', "answer.txt": "wrong\n"}
TASKS = {
    "untested": Task({"notes.txt": "No tests.\n"}, "echo right > /app/answer.txt", "chat", None),
    "tested": Task(TESTED, FIX, "run", "passed"),
    "red": Task(RED, FIX, "run", "partial"),
    "slow": Task(TESTED, f"{FIX}; sleep 600", "run", "stopped", timeout_s=30),
}


def instruction(name: str) -> str:
    return f"Task <{name}>: write the 'right' $WORD to\n\n!/app/answer.txt \\\n"


class Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        usage = {"prompt_tokens": 1000, "prompt_cache_hit_tokens": 896, "completion_tokens": 10}
        chunk = {"model": request["model"], "choices": [{"delta": reply(request)}], "usage": usage}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode())

    def log_message(self, *args: Any) -> None:
        pass


def reply(request: dict[str, Any]) -> dict[str, Any]:
    messages = request["messages"]
    tasks = [task for name, task in TASKS.items() if instruction(name).strip() in messages[1]["content"]]
    if "tools" not in request or not tasks:
        return {"content": '{"done": true}'}
    call = {"name": "finish", "arguments": json.dumps({"summary": "Done."})}
    if len(messages) == 2:
        call = {"name": "bash", "arguments": json.dumps({"command": tasks[0].command})}
    return {"reasoning_content": "Hm.", "tool_calls": [{"id": f"call_{len(messages)}", "function": call}]}


def write_task(folder: Path, task: Task) -> None:
    files = {f"environment/app/{name}": text for name, text in task.files.items()}
    files["instruction.md"] = instruction(folder.name)
    files["task.toml"] = f"[agent]\ntimeout_sec = {task.timeout_s}\n"
    files["tests/test.sh"] = GRADER
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def main() -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    folder = Path(tempfile.mkdtemp(prefix="px-harbor-check-"))
    for name, task in TASKS.items():
        write_task(folder / "tasks" / name, task)
    env = {
        **os.environ,
        "DEEPSEEK_API_KEY": "sk-scripted-0123456789",
        "DEEPSEEK_BASE_URL": f"http://127.0.0.1:{server.server_port}",
        "HARBOR_TELEMETRY": "off",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "PYTHONPATH": str(HERE),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    places = ["--path", str(folder / "tasks"), "--jobs-dir", str(folder / "jobs"), "--env", "bubblewrap:Bubblewrap"]
    script = str(HERE.parents[2] / "scripts/harbor")
    subprocess.run([script, *places, "--model", "deepseek/deepseek-flash", "--quiet", "--yes"], env=env, check=True)

    found = {}
    for path in folder.glob("jobs/*/*/result.json"):
        trial = json.loads(path.read_text())
        reward = (trial["verifier_result"] or {}).get("rewards", {}).get("reward")
        agent = trial["agent_result"] or {}
        session = agent.get("metadata") or {}
        is_billed = bool(agent.get("cost_usd") and agent.get("n_cache_tokens"))
        found[trial["task_name"]] = (reward, is_billed, session.get("kind"), session.get("verdict"))
    expected = {name: (1, True, task.kind, task.verdict) for name, task in TASKS.items()}
    if found != expected:
        sys.exit(f"expected {expected}\nfound {found}\nthe logs are in {folder}")
    print(f"px got the reward in all {len(TASKS)} tasks; the logs are in {folder}")


if __name__ == "__main__":
    main()
