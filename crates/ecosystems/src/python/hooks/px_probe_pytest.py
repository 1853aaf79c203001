"""A pytest plugin that reports each test to px. An entry point loads it, so its absence breaks nothing."""

from __future__ import annotations

import os
from typing import Any, Generator

import pytest
from _pytest.reports import CollectReport

from px_probe import Run


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: Any) -> Generator[None, Any, None]:
    run = Run.claim()
    if run is None:
        yield
        return
    reporter = Reporter(run, str(getattr(early_config, "rootpath", None) or early_config.rootdir))
    early_config.pluginmanager.register(reporter, "px-reporter")
    early_config.add_cleanup(lambda: run.close(not reporter.interrupted))
    outcome = yield
    if outcome.excinfo:
        run.emit(event="broken", file=str(getattr(outcome.excinfo[1], "path", "conftest.py")))
        run.emit(event="end")


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    reporter = config.pluginmanager.get_plugin("px-reporter")
    only = reporter.run.only if reporter else getattr(config, "workerinput", {}).get("px_probe")
    if only:
        config.pluginmanager.register(Selector(only), "px-selector")
    if only is not None:
        option = config.option
        option.maxfail = 0
        option.continue_on_collection_errors = True
        option.lf = option.stepwise = option.stepwise_skip = False
        # Passes are listed in the output only for when this plugin is not loaded.
        if getattr(option, "reportchars", "") == "fEp":
            option.reportchars = "fE"


class Selector:
    """Collects only some tests. Folders are left out of the comparison, as pytest may have another root than px."""

    def __init__(self, names: list[str]) -> None:
        self.tests = {self.split(name) for name in names}
        self.files = {file for file, _ in self.tests}

    @staticmethod
    def split(name: str) -> tuple[str, str]:
        file, _, test = name.partition("::")
        return os.path.basename(file), test

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> CollectReport | None:
        is_file = isinstance(collector, pytest.File) and not isinstance(collector, pytest.Package)
        if is_file and self.split(collector.nodeid)[0] not in self.files:
            return CollectReport(collector.nodeid, "passed", None, [])
        return None

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if self.split(item.nodeid) in self.tests]


class Reporter:
    def __init__(self, run: Run, root: str) -> None:
        self.run, self.root = run, root
        self.interrupted = False

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["px_probe"] = self.run.only

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.run.emit(event="broken", file=os.path.join(self.root, report.nodeid.partition("::")[0]))

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed or report.skipped or (report.passed and report.when == "call"):
            file, _, name = report.nodeid.partition("::")
            self.run.emit(event="test", file=os.path.join(self.root, file), name=name, outcome=report.outcome)

    def pytest_keyboard_interrupt(self) -> None:
        """Also called for `pytest.exit`."""
        self.interrupted = True

    def pytest_internalerror(self) -> None:
        self.interrupted = True
