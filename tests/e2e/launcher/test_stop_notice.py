import socket

import psutil

from config.launcher.home import write_record
from config.launcher.processes import identify
from config.launcher.state import LauncherRecord, register_service, running, running_launcher
from config.launcher.status import stop


def test_stop_names_the_halves_that_it_leaves_running(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("RECOLLECT_HOME", str(tmp_path))

    with register_service(tmp_path) as path:
        LauncherRecord(roles=["worker"]).save(path)
        assert stop() == 0
    assert capsys.readouterr().out.startswith("Still running: `recollect worker`. ")

    assert stop() == 0
    assert capsys.readouterr().out == "Recollect is not running.\n"


def test_the_two_records_of_an_earlier_release_are_one_server(tmp_path):
    shared = {"launcher": identify(psutil.Process()), "url": "http://127.0.0.1:8787"}
    write_record(tmp_path / "server.json", shared | {"children": [], "owner": "owner"})
    service = {"roles": ["web", "worker"], "model": "off", "database": None, "release": "0.1.0"}
    address = {"local_host": "127.0.0.1", "port": 8787, "host": socket.gethostname()}
    write_record(tmp_path / "running/0a1b.json", shared | service | address)

    assert running_launcher(tmp_path) == psutil.Process()
    assert [(web.release, web.port) for web in running(tmp_path, "web")] == [("0.1.0", 8787)]
