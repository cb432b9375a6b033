"""A process loads only what it needs, since importing is most of the time that its start takes."""

import json
import subprocess
import sys

import pytest

from tests.support.postgres import ROOT

# The portal and admin reach nearly every module.
PAGES = {"config.urls", "config.registry", "config.console.people", "brains.admin", "memory.admin"}
SLOW_LIBRARIES = {
    *("anthropic", "bs4", "fido2", "httpx2", "hvac", "jsonschema", "markdown_it", "mcp"),
    *("networkx", "numpy", "onnxruntime", "rest_framework.views", "uvicorn", "yaml"),
}
LIST_MODULES = "import json, sys; print(json.dumps(list(sys.modules)))"


@pytest.fixture
def python(tmp_path):
    """Run statements in a new process that has set Django up and has no database."""
    env = {"HOME": str(tmp_path), "DJANGO_SETTINGS_MODULE": "config.settings_static"}

    def run(*statements):
        script = "\n".join(["import django; django.setup()", *statements])
        command = [sys.executable, "-c", script]
        return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)

    return run


def test_issuing_a_token_imports_no_pages_and_no_slow_library(server):
    arguments = ("manage", "issue_token", "light", "light", "--create")

    # Unlike `-X importtime`, this also lists what `import_module` loads.
    result = server.run(*arguments, PYTHONVERBOSE="1")

    lines = result.stderr.splitlines()
    modules = {line.split("'")[1] for line in lines if line.startswith("import '")}
    assert result.returncode == 0
    assert "brains.management.commands.issue_token" in modules
    assert modules & (PAGES | SLOW_LIBRARIES) == set()


def test_the_worker_imports_its_jobs_before_it_forks_and_no_pages(python):
    modules = set(json.loads(python("import config.launcher.worker", LIST_MODULES).stdout))

    assert modules >= {"memory.tasks", "tools.tasks"}
    assert modules & PAGES == set()


def test_the_system_checks_reach_admin_pages_that_nothing_has_loaded(python):
    result = python(
        "from django.core.management import call_command",
        "from brains.core.admin import ConsoleAdmin",
        "ConsoleAdmin.list_per_page = 'many'",
        "call_command('check', tags=['admin'])",
    )

    assert "admin.E118" in result.stderr
