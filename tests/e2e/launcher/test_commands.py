"""The commands around `recollect up`, on a data folder in which no server has run."""

import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from config.launcher.postgres import embedded_cluster
from config.launcher.processes import identify, is_alive
from config.launcher.state import UP_RECORD, LauncherRecord
from tests.support.server import RunningServer


@pytest.fixture
def server(tmp_path):
    with closing(RunningServer(tmp_path / "home")) as server:
        yield server


@pytest.fixture
def bystander():
    with psutil.Popen(["cat"], stdin=subprocess.PIPE) as process:
        yield process


def test_the_command_imports_only_the_standard_library():
    script = (
        "import sys; before = set(sys.modules); import config.cli;"
        "print(*(name for name in set(sys.modules) - before"
        " if name.split('.')[0] not in {*sys.stdlib_module_names, 'recollect_client'}))"
    )
    imported = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert set(imported.split()) == {"config", "config.cli"}


def test_manage_gives_djangos_help_without_making_a_database(server):
    assert "usage: recollect manage migrate" in server.manage("migrate", "--help")
    assert not embedded_cluster(server.home).exists()


def test_manage_says_so_when_the_database_is_not_migrated(server):
    result = server.run("manage", "changepassword", "owner")
    assert result.returncode == 1
    assert result.stderr.endswith("Run `recollect up` or `recollect manage migrate` first.\n")


def test_stop_is_content_when_nothing_runs(server):
    result = server.run("stop")
    assert (result.returncode, result.stdout) == (0, "Recollect is not running.\n")


def test_stop_ends_what_a_killed_launcher_left(server, bystander):
    server.home.mkdir()
    record = LauncherRecord(f"{bystander.pid} 0.00", children=[identify(bystander)])
    record.save(server.home / UP_RECORD)
    server.run("stop")
    assert not is_alive(bystander)


def test_stop_spares_a_process_that_only_has_a_recorded_id(server, bystander):
    server.home.mkdir()
    earlier = identify(psutil.Process()).replace(str(psutil.Process().pid), str(bystander.pid), 1)
    LauncherRecord(earlier, children=[earlier]).save(server.home / UP_RECORD)
    assert server.run("stop").returncode == 0
    assert is_alive(bystander)
