"""What the first release stored opens whole.

Commit 7090d18 made everything in `release_1/`, from one installation: a data folder with its
database and a client queue, a backup and an export. `contents.json` is what that release said
the Brain held. Never write these files again.
"""

import json
import sqlite3
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from config.launcher.cluster import Account
from recollect_client.client import Client
from tests.support.server import RunningServer

RELEASE = Path(__file__).with_name("release_1")
CONTENTS = json.loads((RELEASE / "contents.json").read_text())
BRAIN, TOKEN = CONTENTS.pop("brain"), CONTENTS.pop("token")


def contents_of(brain):
    def listed(operation):
        return brain.call(operation)["items"]

    def quotes(claim):
        return [each["quote"] for each in brain.call("memory.inspect", id=claim["id"])["citations"]]

    pages = [page["slug"] for page in listed("page.list")]
    skills = [skill["name"] for skill in listed("skills.list")]
    return {
        "claims": sorted([c["text"], c["status"], quotes(c)] for c in listed("memory.list")),
        "pages": {slug: brain.call("page.inspect", slug=slug)["text"] for slug in pages},
        "skills": {name: brain.call("skills.fetch", name=name)["content"] for name in skills},
        "sources": sorted(source["title"] for source in listed("source.list")),
    }


def recalled(brain, query):
    return " ".join(item["text"] for item in brain.call("memory.recall", query=query)["items"])


@pytest.fixture
def data_folder():
    # Not tmp_path: under root, the user that runs PostgreSQL must reach it.
    with tempfile.TemporaryDirectory(prefix="recollect-test-", dir="/tmp") as parent:
        home = Path(parent) / "data"
        with tarfile.open(RELEASE / "data-folder.tar.xz") as archive:
            archive.extractall(home, filter="tar")
        Path(parent).chmod(0o711)
        database = home / "postgres" / "data"
        account = Account.for_data(database)
        for path in (database, *database.rglob("*")):
            account.chown(path)
        yield home


def test_a_data_folder_opens_with_its_token_and_its_queue(data_folder):
    with RunningServer(data_folder, env={"RECOLLECT_QUIET_SECONDS": "0"}) as server:
        brain = Client(server.url, BRAIN, TOKEN)
        server.wait_until_idle()

        assert contents_of(brain) == CONTENTS
        assert "closes at noon. 🙂" in recalled(brain, "When does the ledger close?")
        assert "I prefer short" in recalled(brain, "commit messages")

        with closing(sqlite3.connect(data_folder / "client" / "queue.sqlite3")) as queue, queue:
            assert queue.execute("UPDATE events SET url = ?", [server.url]).rowcount == 2
        variables = {"RECOLLECT_URL": server.url, "RECOLLECT_BRAIN": BRAIN}
        flushed = server.run("flush", RECOLLECT_TOKEN=TOKEN, **variables)
        assert flushed.returncode == 0, flushed.stderr
        server.wait_until_idle()

        claims = brain.call("memory.list", status="active")["items"]
        assert any("parcels leave the depot on Tuesdays" in claim["text"] for claim in claims)


def test_a_backup_is_restored_and_an_export_imported(tmp_path):
    server = RunningServer(tmp_path / "home")
    restored = server.run("restore", RELEASE / "shop.backup", "--yes")
    with server:
        assert restored.returncode == 0, restored.stderr
        server.manage("import_brain", RELEASE / "shop.zip", "--slug", "copy", "--manager", "owner")
        original = Client(server.url, BRAIN, TOKEN)
        copy = Client(server.url, "copy", server.issue_token("owner", "copy"))

        assert contents_of(original) == CONTENTS
        # An export leaves out the titles of private sessions.
        titles = ["Release plan", "Start here", *["Untitled session"] * 5, CONTENTS["sources"][-1]]
        assert contents_of(copy) == CONTENTS | {"sources": sorted(titles)}
        assert "closes at noon. 🙂" in recalled(copy, "When does the ledger close?")
