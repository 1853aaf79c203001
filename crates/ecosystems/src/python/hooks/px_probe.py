"""The channel on which a Python test runner reports to px."""

from __future__ import annotations

import json
import os
import time


class Run:
    """One runner's events. While it lasts, runners that the tests start are left alone."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.pid = os.getpid()
        # Bound now, as tests may patch these or fake the file system.
        self.write, self.getpid, self.encode = os.write, os.getpid, json.JSONEncoder().encode
        path = os.path.join(folder, f"events.{self.pid}-{time.time_ns()}")
        self.file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self.emit(event="start")
        # The names of the only tests that have to run. If there are none, all have to.
        self.only: list[str] = []
        if os.path.exists(f"{folder}/only"):
            with open(f"{folder}/only", encoding="utf-8") as names:
                self.only = names.read().splitlines()

    @classmethod
    def claim(cls) -> Run | None:
        folder = os.environ.pop("PX_PROBE", "")
        if not os.path.isdir(folder):
            return None
        options = os.environ.pop("PYTEST_ADDOPTS", "").replace(os.environ.get("PX_PROBE_ADDOPTS", ""), "")
        if options:
            os.environ["PYTEST_ADDOPTS"] = options
        return cls(folder)

    def emit(self, **event: str) -> None:
        if self.getpid() == self.pid:
            self.write(self.file, self.encode(event).encode() + b"\n")

    def close(self, finished: bool) -> None:
        if finished:
            self.emit(event="end")
        os.close(self.file)
        os.environ["PX_PROBE"] = self.folder
