import base64
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from memory.models import Attachment, Source
from memory.tasks import enforce_policies
from memory.wiki import files
from tests.support.database import tables_holding

PNG = b"\x89PNG\r\n\x1a\n..."
NOTE = "Parcels leave from dock Kestrel."


@pytest.fixture
def page(writer):
    return writer.api("page.create", title="Shipping")


def upload(filename, content):
    data = content.encode() if isinstance(content, str) else content
    return {"filename": filename, "content_base64": base64.b64encode(data).decode()}


def attach(person, page, filename, content, **more):
    return person.api(
        "attachment.add", page=page and page["id"], **upload(filename, content), **more
    )


@pytest.mark.parametrize(
    ("name", "content", "media_type", "disposition"),
    [
        ("a.html", PNG, "image/png", "inline"),
        ("a.svg", b'<?xml version="1.0"?>\n<svg><script/></svg>', "image/svg+xml", "attachment"),
        ("b.svg", "<!-- b --><svg></svg>".encode("utf-16"), "image/svg+xml", "attachment"),
        ("a.png", b"<html><script>alert(1)</script>", "application/octet-stream", "attachment"),
        ("ü.js", b"alert(1)", "application/octet-stream", "attachment"),
    ],
)
def test_a_file_is_served_by_its_content_and_cannot_run(
    writer, reader, page, name, content, media_type, disposition
):
    served = reader.browser.get(attach(writer, page, name, content)["url"])
    assert (served.content, served["Content-Type"]) == (content, media_type)
    assert served["Content-Disposition"].startswith(disposition)
    assert served["Content-Security-Policy"].startswith("sandbox; default-src 'none'")
    assert served["X-Content-Type-Options"] == "nosniff"


def test_only_members_get_a_file_even_if_they_have_it_cached(writer, outsider, page):
    file = attach(writer, page, "a.png", PNG)
    cached = {"If-None-Match": writer.browser.get(file["url"])["ETag"]}
    assert writer.browser.get(file["url"], headers=cached).status_code == 304
    assert outsider.browser.get(file["url"], headers=cached).status_code == 404
    assert outsider.api.refusal("attachment.fetch", id=file["id"])[0] == 404
    assert (
        base64.b64decode(writer.agent("attachment.fetch", id=file["id"])["content_base64"]) == PNG
    )


def test_what_is_refused_and_what_is_warned_of(writer, page):
    for name, content, status, cause in (
        ("big.png", PNG.ljust(files.LARGEST_ATTACHMENT + 1), 413, "larger than 10 MiB"),
        ("empty.txt", b"", 400, "It is empty"),
        (".env", b"A=b", 400, "credentials"),
    ):
        refusal = writer.api.refusal("attachment.add", page=page["id"], **upload(name, content))
        assert (refusal[0], cause in refusal[1]) == (status, True)
    assert "not searchable" in attach(writer, page, "a.docx", b"\0\1\2")["warnings"][0]
    assert "private" in attach(writer, page, "a.txt", "A <private>b</private>")["warnings"][0]


def test_a_name_is_used_once_and_its_markdown_shows_the_file(writer, page):
    added = [attach(writer, page, "dir/My [shot].png", PNG + end) for end in (b"", b"2", b"", b"2")]
    assert [file["name"] for file in added] == ["My -shot-.png", "My -shot--2.png"] * 2
    assert len(writer.api("attachment.list", page=page["id"])["items"]) == 2
    html = writer.api("page.preview", id=page["id"], text=added[1]["markdown"])["html"]
    assert f'<img src="/brains/shop/wiki/attachments/{added[1]["id"]}/"' in html
    assert attach(writer, page, "a.png", PNG, request_id="a") == attach(
        writer, page, "a.png", PNG, request_id="a"
    )


def test_a_document_is_converted_outside_the_transaction_and_searched(writer, page, monkeypatch):
    depths, extract = [], files.extract
    monkeypatch.setattr(
        files, "extract", lambda *a: depths.append(len(connection.atomic_blocks)) or extract(*a)
    )
    file = attach(writer, page, "docks.html", f"<p>{NOTE}</p>")
    assert depths == [len(connection.atomic_blocks)]
    writer.api("source.import", title="docks.html", **upload("docks.html", "<p>Unrelated.</p>"))
    assert writer.agent.recalled("parcels dock") == [NOTE]
    assert "Its page" in writer.browser.get(f"/brains/shop/sources/{file['id']}/").text


def test_a_file_leaves_recall_and_returns_with_its_page_or_revision(writer, page):
    file = attach(writer, page, "docks.txt", NOTE)
    writer.api("page.update", id=page["id"], base_revision=1, text=file["markdown"])
    writer.api("page.delete", id=page["id"])
    assert writer.api.recalled("parcels") == []
    writer.api("page.restore", id=page["id"], revision=2)
    assert writer.api.recalled("parcels") == [NOTE]
    writer.api("attachment.remove", id=file["id"])
    assert writer.api.recalled("parcels") == []
    assert file["id"] not in writer.api("page.inspect", id=page["id"])["html"]
    assert file["id"] in writer.api("page.inspect", id=page["id"], revision=2)["html"]
    writer.api("page.restore", id=page["id"], revision=2)
    assert writer.api.recalled("parcels") == [NOTE]


def test_an_upload_waits_for_its_authors_page_and_then_expires(writer, teammate):
    file, unused = attach(writer, None, "docks.txt", NOTE), attach(writer, None, "b.png", PNG)
    teammate.api("page.create", title="Theirs", text=file["markdown"])
    assert teammate.browser.get(file["url"]).status_code == 404
    assert teammate.api.recalled("parcels") == []
    writer.api("page.create", title="Mine", text=file["markdown"])
    assert teammate.api.recalled("parcels") == [NOTE]
    Source.objects.update(created_at=timezone.now() - timedelta(days=31))
    enforce_policies()
    assert [writer.browser.get(each["url"]).status_code for each in (file, unused)] == [200, 404]


def test_erasing_a_page_erases_its_files_and_needs_the_right_to(manager, writer, teammate, page):
    attach(teammate, page, "docks.txt", NOTE)
    assert writer.api.refusal("source.erase", id=page["source"])[0] == 403
    assert manager.api("source.erase", id=page["source"])["attachments"] == 1
    assert (tables_holding("kestrel"), Attachment.objects.count()) == ([], 0)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", NOTE.encode("utf-16")),
        ("a.txt", "Ask <private>Kestrel</private> first."),
        ("a.svg", "<svg><text>Kestrel</text></svg>"),
        ("a.html", "<p>Docks</p><!-- Kestrel -->"),
    ],
)
def test_erasing_a_string_erases_each_file_that_holds_it(manager, page, name, content):
    file, other = attach(manager, page, name, content), attach(manager, page, "b.txt", "Other.")
    assert manager.api("memory.erase_text", text="kestrel", preview=True)["attachments"] == 1
    manager.api("memory.erase_text", text="kestrel")
    assert (tables_holding("kestrel"), Attachment.objects.get(pk=file["id"]).content) == ([], b"")
    assert [manager.browser.get(each["url"]).status_code for each in (file, other)] == [404, 200]


def test_erasing_a_claim_erases_the_file_that_it_quotes(manager, page):
    evidence = [{"source": attach(manager, page, "a.txt", NOTE)["id"], "quote": NOTE}]
    claim = manager.api("memory.contribute", text=NOTE, evidence=evidence)
    assert manager.api("memory.erase", id=claim["id"])["attachments"] == 1
    assert Attachment.objects.get().content == b""
