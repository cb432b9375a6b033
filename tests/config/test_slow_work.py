"""Converting a file and asking an endpoint are slow, so no transaction may wait for them.

The fixture `slow_work` checks that in every test. These reach each place that does either.
"""

import base64
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from django.db import transaction

from config.launcher.processes import wait_until
from memory.documents import extraction
from memory.embeddings import embedding
from memory.search.sql import prefer_indexes
from memory.tasks import embed_entries
from recollect_client._shared.files import file_lock
from tests.support.runners import connect_demo
from tests.support.server import PATIENCE_SECONDS
from tests.support.sessions import run_jobs
from tests.support.trees import index_folder
from tests.support.zips import zip_of
from tools.tasks import embed_tools

HTML = "<p>Refunds take five days.</p>"


def encoded(data):
    return base64.b64encode(data).decode()


def test_files_are_converted_first(writer, slow_work):
    file = {"filename": "refunds.html", "content_base64": encoded(HTML.encode())}
    pages = zip_of({"Refunds.md": "[Rules](rules.html)", "rules.html": HTML})

    writer.api("source.import", title="Refunds", request_id="once", **file)
    index_folder(writer.api, {"refunds.html": HTML})
    writer.api("attachment.add", **file)
    writer.api("page.import", zip_base64=encoded(pages))

    assert slow_work.seen == ["conversion"] * 4


def test_passages_claims_and_tools_are_embedded_between_transactions(manager, endpoint, slow_work):
    assert embedding.current(wait=None)
    manager.api("source.import", title="Staging", text="Staging is wiped on Mondays.")
    for text in ("Refunds take five days.", "Refunds take a week in winter."):
        manager.api("memory.contribute", text=text)
    connect_demo(manager)
    manager.api("group.grant", group="demo", user="manager", right="use")
    run_jobs()
    embed_entries()
    embed_tools()
    manager.api("mcp.discover", query="repeat this")

    for text in ("wiped on Mondays", "a week in winter", "demo echo", "repeat this"):
        assert text in str(endpoint.embedded)
    assert slow_work.in_transaction == []


@pytest.mark.parametrize("block", [transaction.atomic, prefer_indexes])
def test_a_new_case_would_be_noticed(db, endpoint, slow_work, block):
    with block():
        embedding.current(wait=None).embed_passages(["Too late."])
    assert "test_a_new_case_would_be_noticed" in slow_work.in_transaction.pop()


def test_a_machine_converts_two_files_at_once(settings, tmp_path, monkeypatch):
    """Another process would hold the same files' locks."""
    settings.LOCKS_DIR, asked, started = tmp_path, [], []
    first, second = (tmp_path / f"recollect-conversion-{place}.lock" for place in range(2))
    start = psutil.Popen
    monkeypatch.setattr(psutil, "Popen", lambda *a, **k: started.append(1) or start(*a, **k))
    monkeypatch.setattr(
        extraction, "file_lock", lambda path, **k: asked.append(path) or file_lock(path, **k)
    )

    with ThreadPoolExecutor() as pool, file_lock(first):
        with file_lock(second):
            conversion = pool.submit(extraction.extract, "refunds.html", HTML.encode())
            assert wait_until(lambda: asked.count(second) > 1, PATIENCE_SECONDS)
            assert not started
        assert conversion.result().pages[0].text.strip() == "Refunds take five days."
