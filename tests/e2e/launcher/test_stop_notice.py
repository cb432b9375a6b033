from config.launcher.state import ServiceRecord, announced
from config.launcher.status import stop


def test_stop_names_the_halves_that_it_leaves_running(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("RECOLLECT_HOME", str(tmp_path))
    worker = ServiceRecord(["worker"], "http://127.0.0.1:8787", "off", None, None, None)

    with announced(tmp_path, worker):
        assert stop() == 0
    assert capsys.readouterr().out.startswith("Still running: `recollect worker`. ")

    assert stop() == 0
    assert capsys.readouterr().out == "Recollect is not running.\n"
