"""A host is one folder, and one line in the registry."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from recollect_client import _hosts
from recollect_client._commands.parser import build_parser
from recollect_client._hosts import installer, package, registry

FOLDER = {
    "__init__.py": """
from recollect_client._hosts.registry import Host

HOST = Host("bare-agent", "Bare Agent", "bare")
""",
    "hooks.py": "",
    "installer.py": """
from recollect_client._hosts.installer import BaseInstaller


class Installer(BaseInstaller):
    settings_files = _add_plugin = _remove_plugin = None

    def package_files(self):
        return {"bare.json": {"name": self.host.name}}

    def is_installed(self):
        return True
""",
}


@pytest.fixture
def bare_host(monkeypatch, tmp_path):
    """A host with none of the optional modules."""
    (tmp_path / "bare_agent").mkdir()
    for name, text in FOLDER.items():
        (tmp_path / "bare_agent" / name).write_text(text)
    monkeypatch.setattr(_hosts, "__path__", [*_hosts.__path__, str(tmp_path)])
    monkeypatch.setattr(registry, "NAMES", (*registry.NAMES, "bare-agent"))
    monkeypatch.setenv("RECOLLECT_HOME", str(tmp_path / "data"))
    yield
    for name in [name for name in sys.modules if ".bare_agent" in name]:
        del sys.modules[name]


def test_a_new_host_is_packaged_and_offered_where_it_has_the_module(bare_host):
    installer.write_package()

    assert json.loads(Path(package.plugin_path("bare.json")).read_text()) == {"name": "bare-agent"}
    parser = build_parser()
    assert parser.parse_args(["connect", "--host", "bare-agent"]).host == ["bare-agent"]
    for command in ("backfill", "learn"):
        with pytest.raises(SystemExit):
            parser.parse_args([command, "--host", "bare-agent"])


@pytest.mark.parametrize("host", registry.NAMES)
def test_a_hook_loads_only_its_own_hosts_hooks(host):
    script = (
        "import sys, recollect_client._hook.run; from recollect_client._hosts import registry;"
        f"registry.adapter_for({host!r}); print(*sys.modules)"
    )

    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()

    loaded = {name.partition("._hosts.")[2] for name in modules}
    shared = {"", "payloads", "registry", "transcripts", "gemini_family"}
    folder = host.replace("-", "_")
    assert loaded - shared == {folder, f"{folder}.hooks"}


def test_the_docs_give_each_host_with_the_version_that_the_tests_install():
    root = Path(__file__).parents[2]
    rows = re.findall(
        r"(?m)^\| (.+) \| `([\w-]+)` \| (\S+) \|", (root / "docs/connect-agents.md").read_text()
    )
    installed = re.findall(r"@([\d.]+)\s", (root / "Makefile").read_text())

    hosts = registry.all_hosts().values()
    assert [row[:2] for row in rows] == [(host.title, host.name) for host in hosts]
    assert [name for _, name, version in rows if version not in installed] == ["cursor"]
