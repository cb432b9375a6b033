import signal

import psutil
import pytest

from config.launcher import autostart
from config.launcher.state import running_launcher
from tests.support.server import RunningServer


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with RunningServer(tmp_path_factory.mktemp("own") / "home") as server:
        yield server


def test_a_command_links_to_the_port_that_the_server_has(own, monkeypatch):
    monkeypatch.delitem(own.env, "RECOLLECT_PORT")
    script = "from django.conf import settings; print(settings.PUBLIC_URL)"
    assert own.manage("shell", "-c", script).split()[-1] == own.url


def test_a_worker_whose_processes_are_stopped_fails_its_check(own):
    assert own.run("worker", "--check").returncode == 0
    children = running_launcher(own.home.resolve()).children(recursive=True)
    workers = [each for each in children if each.nice() > psutil.Process().nice()]
    assert workers
    try:
        for each in workers:
            each.send_signal(signal.SIGSTOP)
        checked = own.run("worker", "--check")
    finally:
        for each in workers:
            each.send_signal(signal.SIGCONT)
    assert (checked.returncode, "stopped" in checked.stderr) == (1, True)


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        ({}, set()),
        ({"DATABASE_URL": "postgres://db/recollect"}, {"PGPASSWORD"}),
        ({"RECOLLECT_EMBEDDING_MODEL": "acme/private"}, {"HF_TOKEN"}),
    ],
)
def test_autostart_keeps_only_the_credentials_that_the_server_uses(monkeypatch, settings, kept):
    shell = dict.fromkeys(("PGPASSWORD", "HF_TOKEN", "RECOLLECT_BACKUP_PASSPHRASE"), "kestrel")
    monkeypatch.setattr(autostart.os, "environ", shell | settings)
    assert autostart._own_environment().keys() & shell.keys() == kept
