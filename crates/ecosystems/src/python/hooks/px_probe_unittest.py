"""Makes unittest's text runner, which Django and others build on, report each test to px."""

from __future__ import annotations

import functools
import os
import sys
from typing import Any

from px_probe import Run

OUTCOMES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSubTest": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}


def install(runner_class: Any) -> None:
    plain_run = runner_class.run

    @functools.wraps(plain_run)
    def run_reporting(runner: Any, suite: Any) -> Any:
        run = Run.claim()
        if run is None:
            return plain_run(runner, suite)
        make_result = runner._makeResult
        runner._makeResult = lambda: observed(make_result(), run)
        runner.failfast = finished = False
        try:
            result = plain_run(runner, selected(suite, set(run.only)) if run.only else suite)
            finished = not result.shouldStop
            return result
        finally:
            del runner._makeResult
            run.close(finished)

    runner_class.run = run_reporting


def selected(test: Any, names: set[str]) -> Any:
    """Leaves out the other tests. What did not import stays, as does a suite of a class that may do more than list."""
    import unittest

    if type(test) is unittest.TestSuite:
        return unittest.TestSuite(selected(inner, names) for inner in test)
    is_test = isinstance(test, unittest.TestCase) and type(test).__name__ != "_FailedTest"
    return unittest.TestSuite() if is_test and name_of(test) not in names else test


def observed(result: Any, run: Run) -> Any:
    def add(method: str, plain: Any, test: Any, *details: Any, **named: Any) -> Any:
        passing_subtest = method == "addSubTest" and details[-1:] == (None,)
        if type(test).__name__ == "_FailedTest":
            run.emit(event="broken", file=test._testMethodName)
        elif not passing_subtest:
            run.emit(event="test", name=name_of(test), outcome=OUTCOMES[method])
        return plain(test, *details, **named)

    for method in OUTCOMES:
        if hasattr(result, method):
            setattr(result, method, functools.partial(add, method, getattr(result, method)))
    return result


def name_of(test: Any) -> str:
    script = os.path.splitext(os.path.basename(sys.argv[0]))[0] if sys.argv else "__main__"
    return str(getattr(test, "test_case", test).id()).replace("__main__.", f"{script}.", 1)
