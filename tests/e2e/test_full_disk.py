"""A disk that really is full: a small tmpfs, in a mount namespace of the test's own."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest

from config.launcher.cluster import Account
from recollect_client.client import RecollectError
from tests.e2e.faults import Database, Ledger, noise, statement
from tests.plugin.gateway import refuse
from tests.plugin.session import Session, context_of
from tests.plugin.test_backfill import stored
from tests.support.postgres import temporary_cluster, url_of
from tests.support.server import RunningServer

# The mount lasts until stdin closes.
HOLD = 'mount -t tmpfs -o "size=$1m" test "$2" && shift 2 && exec "$@" sh -c "echo mounted; cat"'


class Disk(NamedTuple):
    from_outside: Path
    launcher: list[str]


@contextmanager
def small_disk(folder, megabytes):
    folder.mkdir(exist_ok=True)
    if os.geteuid() == 0:
        # Only the holder's own user and root can see its mounts, and PostgreSQL is not root.
        account = Account.for_data(Path("/"))
        unshare, enter = [], []
        become = ["setpriv", f"--reuid={account.uid}", f"--regid={account.gid}", "--clear-groups"]
    else:
        unshare, enter, become = ["--map-root-user"], ["--user", "--preserve-credentials"], []
    command = ["unshare", "--mount", *unshare, "sh", "-c", HOLD, "sh", str(megabytes), folder]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*command, *become], **pipes) as holder:
        assert holder.stdout.readline() == b"mounted\n", "`unshare` could not mount a tmpfs."
        launcher = ["nsenter", f"--target={holder.pid}", "--mount", *enter]
        yield Disk(Path(f"/proc/{holder.pid}/root{folder}"), launcher)


@contextmanager
def filled(disk):
    ballast, state = disk.from_outside / "ballast", os.statvfs(disk.from_outside)
    size = state.f_blocks * state.f_frsize
    assert size < 2**29, "This is not the small disk."
    with ballast.open("wb", buffering=0) as file, pytest.raises(OSError, match="No space left"):
        file.writelines(bytes(4096) for _ in range(size // 4096 + 1))
    yield
    ballast.unlink()


def test_a_full_disk_on_the_client(online, gateway, brain):
    session = Session(online.repository())
    brain.remember("Invoices round half-even.")
    with small_disk(online.client_folder.parent, megabytes=2) as disk:
        online.launcher = disk.launcher
        gateway.fault = refuse(503)
        online.hook(session.stop("Queued before"))
        online.settle()
        gateway.fault = lambda handler, request: "capture" in request.path and handler.answer(503)

        with filled(disk):
            answers = [online.hook(session.prompt("How do invoices round?")) for _ in range(3)]
            assert online.hook(session.stop("Never acknowledged")) == {}
            online.settle()
            gateway.fault = None
            # The server takes the event, and the queue has no room to note that.
            flush = online.recollect("flush")

        notices = [answer.get("systemMessage", "") for answer in answers]
        assert ["not captured" in notice for notice in notices] == [True, False, False]
        assert "disk has room" in notices[0]
        assert "half-even" in "".join(map(context_of, answers))
        assert (flush.returncode, "disk has room" in flush.stderr) == (1, True)
        online.hook(session.stop("Queued after"))
        assert online.flush().stderr == ""
        assert stored(brain) == ["Queued before", "Queued after"]

        online.settle()
        with filled(disk):
            assert "not captured" in online.hook(session.prompt("Again"))["systemMessage"]
            online.settle()


@pytest.fixture
def cluster_and_disk():
    with (
        temporary_cluster(durable=True) as cluster,
        small_disk(cluster.folder / "disk", megabytes=160) as disk,
    ):
        cluster.stop()
        subprocess.run(["mv", cluster.data, disk.from_outside], check=True)
        cluster.data.symlink_to(disk.from_outside / "data")
        cluster.start()
        yield cluster, disk
        cluster.stop()


def test_a_full_disk_under_the_database(cluster_and_disk, machine, tmp_path):
    cluster, disk = cluster_and_disk
    env = {"DATABASE_URL": url_of(cluster)}
    with RunningServer(tmp_path / "server", env=env) as server:
        token = server.issue_token(server.owner_username, "shop")
        ledger = Ledger(machine, Database(url_of(cluster)), server.url, "shop", token)
        ledger.say()
        ledger.write(statement())
        ledger.check(server)
        # Too large for the room that is left in the tables' pages.
        text = noise(15_000)

        with filled(disk):
            with pytest.raises(RecollectError) as refusal:
                ledger.write(text)
            for _ in range(3):
                ledger.say(reply_size=15_000)
            flush = machine.recollect("flush")
            recalled = ledger.client.recall(ledger.claims[0])
            machine.settle()

        assert refusal.value.status == 503
        assert flush.returncode == 1
        assert "still queued" in flush.stderr
        assert "rejected" not in flush.stderr
        assert recalled["items"][0]["text"] == ledger.claims[0]
        assert text not in ledger.stored("passages")
        ledger.write(text)
        ledger.check(server)
