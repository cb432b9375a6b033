"""However a server ends, it leaves nothing running. The tests share one data folder, so each
start also shows that the ending before it did no harm."""

import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import closing, suppress

import psutil
import pytest

from config.launcher.postgres import embedded_cluster
from config.launcher.processes import is_alive, wait_until
from config.launcher.state import running_launcher
from tests.support.server import PATIENCE_SECONDS, RECOLLECT, RunningServer


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with closing(RunningServer(tmp_path_factory.mktemp("stopping") / "home")) as server:
        yield server


@pytest.fixture(autouse=True)
def hang_ups_count():
    """Under nohup, each server would inherit the order to ignore them."""
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGHUP, before)


def processes_of(server):
    launcher = running_launcher(server.home)
    postmaster = embedded_cluster(server.home).postmaster()
    return {launcher, postmaster, *launcher.children(recursive=True), *postmaster.children()}


def survivors(processes):
    return [process for process in processes if is_alive(process)]


def await_child(server, role):
    def matching():
        with suppress(psutil.NoSuchProcess):
            children = psutil.Process(server.process.pid).children()
            return [child for child in children if role in child.cmdline()]

    assert wait_until(matching, PATIENCE_SECONDS), server.output
    return matching()[0]


def start_fully(server):
    """Start, and wait for the worker's forks: a sentinel, and the four that it guards."""
    server.start()
    worker = await_child(server, "worker")
    assert wait_until(lambda: len(worker.children(recursive=True)) >= 5, PATIENCE_SECONDS)
    return processes_of(server)


def test_ctrl_c_stops_everything(server):
    processes = start_fully(server)
    os.killpg(server.process.pid, signal.SIGINT)
    assert server.process.wait(PATIENCE_SECONDS) == 0
    assert survivors(processes) == []
    assert "Traceback" not in server.output


@pytest.mark.parametrize(("number", "role"), [(signal.SIGTERM, "prepare"), (signal.SIGHUP, "web")])
def test_a_signal_during_start_up_stops_everything(server, number, role):
    server.launch()
    await_child(server, role)
    processes = processes_of(server)
    server.process.send_signal(number)
    assert server.process.wait(PATIENCE_SECONDS) == 0
    assert survivors(processes) == []
    assert server.output == "Starting Recollect...\n"


def test_a_closed_terminal_stops_everything_though_a_parent_keeps_the_signal(server):
    like_make = (
        "import os, signal, subprocess, sys; os.login_tty(os.dup(0));"
        "signal.signal(signal.SIGHUP, lambda *_: None); sys.exit(subprocess.call(sys.argv[1:]))"
    )
    window, terminal = os.openpty()
    command = [sys.executable, "-c", like_make, RECOLLECT, "up"]
    parent = subprocess.Popen(command, stdin=terminal, env=server.env)
    os.close(terminal)
    with os.fdopen(window) as screen:
        assert any("Press Ctrl-C" in line for line in screen)
        processes = processes_of(server)
    assert parent.wait(PATIENCE_SECONDS) == 0
    assert survivors(processes) == []


def test_a_dead_worker_stops_the_rest_and_its_forks(server):
    processes = start_fully(server)
    await_child(server, "worker").kill()
    assert server.process.wait(PATIENCE_SECONDS) == 1
    assert survivors(processes) == []
    assert "The worker was killed by signal 9, so Recollect has stopped" in server.output


def test_a_dead_database_stops_the_rest(server):
    server.start()
    processes = processes_of(server)
    embedded_cluster(server.home).postmaster().kill()
    assert server.process.wait(PATIENCE_SECONDS) == 1
    assert wait_until(lambda: not survivors(processes), PATIENCE_SECONDS)
    assert "PostgreSQL ended unexpectedly" in server.output


def test_it_starts_again_after_kill_9_and_then_leaves_nothing(server):
    processes = start_fully(server)
    os.killpg(server.process.pid, signal.SIGKILL)
    server.process.wait()

    server.start()
    assert "recollect manage changepassword owner" in server.output
    processes |= processes_of(server)
    assert server.stop() == 0
    assert survivors(processes) == []


def test_manage_runs_the_database_for_the_length_of_a_command(server):
    script = "from django.db import connection; connection.ensure_connection(); exit(7)"
    assert server.run("manage", "shell", "--no-imports", "-c", script).returncode == 7
    assert embedded_cluster(server.home).postmaster() is None


@pytest.fixture(scope="module")
def detached(tmp_path_factory):
    """A first start that fails after making the owner, then `up --detach`; and its output."""
    home = tmp_path_factory.mktemp("detached") / "home"
    with closing(RunningServer(home, env={"RECOLLECT_OWNER_PASSWORD": None})) as server:
        server.launch()
        await_child(server, "prepare")
        with socket.create_server(("127.0.0.1", server.port)):
            assert server.process.wait(PATIENCE_SECONDS) == 1
        assert (home / "first-password.json").exists()
        result = server.run("up", "--detach")
        assert result.returncode == 0, result.stderr
        yield server, re.search(r"Password: (\S+)\n", result.stdout)[1]


def test_a_generated_password_outlives_a_failed_start(detached):
    server, password = detached
    check = f"print(User.objects.get(username='owner').check_password({password!r}))"
    assert server.manage("shell", "--verbosity=0", "-c", check) == "True\n"


def test_the_background_log_holds_no_password(detached):
    server, password = detached
    log = (server.home / "server.log").read_text()
    assert "Starting Recollect" in log
    assert password not in log


def test_a_detached_server_runs_until_stop(detached):
    server, _ = detached
    assert server.health()["status"] == "ok"
    processes = processes_of(server)
    assert server.run("stop", "--no-autostart").stdout == "Recollect has stopped.\n"
    assert survivors(processes) == []
