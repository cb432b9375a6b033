"""Recollect as a user gets it: built from a copy of this tree, and installed somewhere else."""

import ast
import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
_SLOW_INDEX_SECONDS = 900


def run(*command, **options):
    result = subprocess.run(
        command, capture_output=True, text=True, timeout=_SLOW_INDEX_SECONDS, **options
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def copy_checkout(target):
    """With what is not committed yet, and without what git ignores."""
    listing = ("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for name in run(*listing, cwd=CHECKOUT).split("\0"):
        if (CHECKOUT / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, target / name)
    return target


def build_wheel(project, target):
    pip = (sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation")
    run(*pip, "--wheel-dir", target, project)
    (wheel,) = target.glob("*.whl")
    return wheel


def files_in(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


class Environment:
    """A fresh virtual environment, which has only what its installs declare."""

    def __init__(self, folder):
        run(sys.executable, "-m", "venv", "--without-pip", folder)
        self.folder = folder
        self.python, self.recollect = folder / "bin/python", folder / "bin/recollect"
        (self.site_packages,) = folder.glob("lib/*/site-packages")

    def install(self, requirement):
        self._pip("install", "--no-compile", requirement)

    def uninstall(self, name):
        self._pip("uninstall", "--yes", name)

    def missing_imports(self, files):
        """Also those inside functions, which importing a module would not try."""
        names = set()
        for file in files:
            for node in ast.walk(ast.parse((self.site_packages / file).read_bytes())):
                if isinstance(node, ast.Import):
                    names |= {alias.name.partition(".")[0] for alias in node.names}
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    names.add(node.module.partition(".")[0])
        script = (
            "import json, sys; from importlib.util import find_spec\n"
            "print(json.dumps([name for name in sys.argv[1:] if not find_spec(name)]))"
        )
        outside = names - sys.stdlib_module_names
        return set(json.loads(run(self.python, "-I", "-c", script, *outside)))

    def _pip(self, *arguments):
        run(sys.executable, "-m", "pip", "--python", self.python, *arguments, cwd=self.folder)
