"""Installs the requirements that this Python lacks into the worktree's own virtualenv.

Usage: install.py VENV (REQUIREMENT | -rFILE)...
A new virtualenv is a layer over this Python's packages, which are never written.
"""

import os
import re
import shutil
import site
import subprocess
import sys
import venv
from importlib import metadata
from pathlib import Path


def expand(need, folder=Path()):
    """Yields single requirements. Options and local projects are left to pip."""
    if need.startswith("-r"):
        path = folder / need[2:].strip()
        raw = path.read_bytes()
        text = raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")
        for line in text.splitlines():
            yield from expand(re.split(r"(?:^|\s)(?:#|--hash|\\$)", line)[0].strip(), path.parent)
    elif need[:1].isalnum() and not re.match(r"[\w+]+://", need):
        yield need


def satisfied(need):
    try:
        from pip._vendor.packaging.requirements import Requirement

        wanted = Requirement(need)
    except (ImportError, ValueError):
        wanted = None
    if wanted and wanted.marker and not wanted.marker.evaluate():
        return True
    try:
        version = metadata.version(re.split(r"[^\w.-]", need)[0])
    except metadata.PackageNotFoundError:
        return False
    return not wanted or wanted.specifier.contains(version, prereleases=True)


def layer(home):
    venv.create(home, symlinks=True)
    below = [*site.getsitepackages(), *([site.getusersitepackages()] if site.ENABLE_USER_SITE else [])]
    lines = [f"import site; site.addsitedir({folder!r})\n" for folder in below]
    next(home.glob("lib/*/site-packages")).joinpath("px-below.pth").write_text("".join(lines))
    # The launchers further down PATH would start the Python below, which lacks the new packages.
    for tool in ("pip", "pytest"):
        launcher = home / "bin" / tool
        launcher.write_text(f'#!/bin/sh\nexec "$(dirname "$0")/python" -m {tool} "$@"\n')
        launcher.chmod(0o755)


def installer(python):
    if subprocess.run([python, "-c", "import pip"], stderr=subprocess.DEVNULL).returncode:
        if shutil.which("uv"):
            return ["uv", "pip", "install", "--python", python]
        subprocess.run([python, "-m", "ensurepip"])
    return [python, "-m", "pip", "install", "--disable-pip-version-check", "--quiet"]


def main(home, *needs):
    if all(satisfied(single) for need in needs for single in expand(need)):
        return 0
    inside = Path(sys.prefix).resolve().is_relative_to(Path.cwd().resolve())
    home = Path(sys.prefix) if inside else Path(home).absolute()
    fresh = not (home / "pyvenv.cfg").exists()
    if fresh:
        layer(home)
    install = installer(str(home / "bin" / "python"))
    status = subprocess.run([*install, *needs]).returncode
    pyproject = Path("pyproject.toml")
    if fresh and (os.path.exists("setup.py") or pyproject.exists() and b"[build-system]" in pyproject.read_bytes()):
        # For its entry points and metadata. Most tests run without them, so a failure here is not fatal.
        subprocess.run([*install, "--editable", "."])
    return status


sys.exit(main(*sys.argv[1:]))
