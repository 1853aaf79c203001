"""Has pip install what the tests lack into the worktree's own virtualenv.

Arguments: the runner (pytest or unittest), and the plan as JSON, which setup.rs writes.
A new virtualenv is a layer over this Python's packages, which are never written.
"""

import configparser
import json
import os
import platform
import re
import shutil
import site
import subprocess
import sys
import venv
from importlib import metadata
from pathlib import Path
from typing import Any, Dict, Iterable, Iterator, List

# What a runner says when a package or a plugin is missing.
LACK = r"No module named|cannot import name|PackageNotFound|unrecognized arguments|fixture .* not found|required plugin"
# After so many, the fault is not one package's, and each try may wait for the network.
MOST_FAILURES = 3
DISCOVER = """
import os, unittest
loader = unittest.TestLoader()
loader.discover("tests" if os.path.isdir("tests") and not os.path.exists("tests/__init__.py") else ".")
print(*loader.errors)
"""


def expand(needs: Iterable[str], folder: Path = Path()) -> Iterator[str]:
    """Yields single requirements. Options and local projects are left to pip."""
    for need in needs:
        path = folder / need[2:].strip()
        if need.startswith("-r") and path.is_file():
            raw = path.read_bytes()
            text = raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")
            lines = (re.split(r"(?:^|\s)(?:#|--hash|\\$)", line)[0].strip() for line in text.splitlines())
            yield from expand(lines, path.parent)
        elif need[:1].isalnum() and not re.match(r"[\w+]+://|[\w.-]+/", need):
            yield need


def parsed(need: str) -> Any:
    """The requirement as an object. None if it is not one, or there is no library to read it with."""
    for home in ("pip._vendor.packaging", "packaging"):
        try:
            return __import__(f"{home}.requirements", fromlist=["Requirement"]).Requirement(need)
        except (ImportError, ValueError):
            continue
    return None


def satisfied(need: str) -> bool:
    try:
        version = metadata.version(re.split(r"[^\w.-]", need)[0])
    except (metadata.PackageNotFoundError, ValueError):
        version = None
    wanted = parsed(need)
    if wanted is None:
        # With nothing to compare versions by, only the installer can tell.
        return version is not None and bool(re.fullmatch(r"[\w.-]+", need))
    if wanted.marker and not wanted.marker.evaluate():
        return True
    return version is not None and wanted.specifier.contains(version, prereleases=True)


def tox_needs(folder: Path) -> List[str]:
    """What tox would install for every Python. A line with a factor or a substitution is for some only."""
    settings = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        settings.read(folder / "tox.ini", encoding="utf-8-sig")
    except (configparser.Error, UnicodeError):
        return []
    lines = settings.get("testenv", "deps", fallback="").replace("{toxinidir}/", "").splitlines()
    return [line.split(" #")[0].strip() for line in lines if re.fullmatch(r"(-r|\w)[^:{]*", line.strip())]


def loads(python: str, runner: str, signs: str = LACK) -> bool:
    """Whether the runner finds every package that it takes to collect the tests."""
    command = ["-c", DISCOVER]
    if runner == "pytest":
        command = ["-m", "pytest", "--setup-plan", "-q", "--continue-on-collection-errors", "-rE", "--tb=short"]
    done = subprocess.run([python, *command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return not re.search(signs.encode(), done.stdout)


def layer(home: Path) -> None:
    venv.create(home, symlinks=True)
    below = [*site.getsitepackages(), *([site.getusersitepackages()] if site.ENABLE_USER_SITE else [])]
    # The bare path tells pip to keep the folder out of a build's own environment. The call reads its .pth files.
    lines = [f"{folder}\nimport site; site.addsitedir({folder!r})\n" for folder in below]
    next(home.glob("lib/*/site-packages")).joinpath("px-below.pth").write_text("".join(lines))
    # The launchers further down PATH would start the Python below, which lacks the new packages.
    for tool in ("pip", "pytest"):
        launcher = home / "bin" / tool
        launcher.write_text(f'#!/bin/sh\nexec "$(dirname "$0")/python" -m {tool} "$@"\n')
        launcher.chmod(0o755)


def runs_in_worktree(plan: Dict[str, Any]) -> bool:
    return Path(plan["worktree"]).resolve() in Path(sys.prefix).resolve().parents


def own_python(plan: Dict[str, Any]) -> str:
    """The Python of the worktree's virtualenv, which is made if there is none."""
    home = Path(sys.prefix) if runs_in_worktree(plan) else Path(plan["venv"])
    if not (home / "pyvenv.cfg").exists():
        layer(home)
    return str(home / "bin" / "python")


def installer(python: str) -> List[str]:
    if subprocess.run([python, "-c", "import pip"], stderr=subprocess.DEVNULL).returncode:
        if shutil.which("uv"):
            return ["uv", "pip", "install", "--python", python]
        subprocess.run([python, "-m", "ensurepip"])
    return [python, "-m", "pip", "install", "--disable-pip-version-check", "--quiet"]


def python_too_old(errors: str) -> Iterator[str]:
    """Says so if pip found no pinned version only because that needs a newer Python."""
    for name, pinned in re.findall(r"No matching distribution found for ([\w.-]+)\S*==(\S+)", errors):
        for wanted in re.findall(rf"[:;] {re.escape(pinned)} Requires-Python ([^\s;]+)", errors)[:1]:
            yield f"{name} {pinned} is for Python {wanted}, and this is {platform.python_version()}"


def main(runner: str, plan: Dict[str, Any]) -> int:
    if plan.get("check_only"):
        return 0 if loads(sys.executable, runner) else 1
    if plan.get("rebuild"):
        folders = [word for folder in plan["rebuild"] for word in ("--editable", folder)]
        return subprocess.run([*installer(own_python(plan)), "--force-reinstall", "--no-deps", *folders]).returncode
    status = install_missing(runner, plan)
    # Code often runs on an older Python than it asks for, so that is a failure only if the tests do not load.
    wanted = parsed(f"python{plan['python'] or ''}")
    version = platform.python_version()
    if wanted and not wanted.specifier.contains(version):
        python = Path(plan["venv"], "bin", "python")
        if not loads(str(python) if python.exists() else sys.executable, runner, f"{LACK}|SyntaxError"):
            print(f"the project requires a different Python: {version} not in '{wanted.specifier}'")
            return 1
    return status


def install_missing(runner: str, plan: Dict[str, Any]) -> int:
    is_layer = bool(list(Path(sys.prefix).glob("lib/*/*/px-below.pth")))
    is_users = (runs_in_worktree(plan) or "VIRTUAL_ENV" in os.environ) and not is_layer
    for_tox = [] if plan["lists_test_tools"] else tox_needs(Path())
    needs, dev = plan["needs"] + for_tox, plan["dev"]
    if not plan["lists_test_tools"] and not for_tox:
        needs, dev = needs + dev, []
    missing = [need for need in expand(needs) if not satisfied(need)]
    project = plan["project"]
    complete = not plan["local"] and (project is None or satisfied(project))
    if not missing and complete and not plan["reinstall"]:
        return 0
    if (is_users or not missing) and loads(sys.executable, runner):
        # It works, so it gets only what the change has added.
        checkout = Path(plan["checkout"])
        known = {"pytest", *expand(plan["known"] + tox_needs(checkout), checkout)}
        needs, dev = [need for need in missing if need not in known], []
        # Tests that load may still need what only an install makes.
        lacks_install = plan["needs_install"] and not is_users and not complete
        project = project if plan["reinstall"] or lacks_install else None
        if not needs and project is None:
            return 0

    python = own_python(plan)
    # The repository's own packages are in every call, so that none is looked for in the index.
    install = installer(python) + [word for folder in plan["local"] for word in ("--editable", folder)]
    local = ["--editable", ".[test,tests,testing]" if os.path.exists("setup.py") else "."]

    def run(*words: str) -> int:
        done = subprocess.run([*install, *words], stderr=subprocess.PIPE, errors="replace")
        print(done.stderr, *python_too_old(done.stderr), sep="\n", flush=True)
        return done.returncode

    def run_each(needs: List[str]) -> int:
        """pip installs all or nothing, and the tests may well run without the one package that does not build."""
        if not run(*needs):
            return 0
        failures = 0
        for need in expand(needs):
            failures += bool(run(need))
            if failures == MOST_FAILURES:
                break
        return 1

    # Most tests run without the project's entry points and metadata, so it is no failure if it does not build.
    status = 0
    if project is None or run(*needs, *local):
        status = run_each(needs) if needs or plan["local"] else 1
    if dev and not loads(python, runner):
        status = run_each(dev)
    return status


sys.exit(main(sys.argv[1], json.loads(sys.argv[2])))
