"""Previewing an import, running it again, refusing it, and moving out and back in."""

import base64
import posixpath
import re
from urllib.parse import unquote
from zipfile import ZipFile

import pytest
from django.db import connection
from django.db.models import F

from memory.models import Page, PageLink
from memory.wiki.importing import services
from tests.support.exports import manage
from tests.support.zips import zip_base64, zip_of

GIF = b"GIF89a one"


def outcomes(report):
    return {item["title"]: item["outcome"] for item in report["items"]}


def test_a_preview_says_what_would_happen_and_saves_nothing(wiki):
    files = {"a.md": "[x](gone.md)", "b/c.md": "C."}
    preview = wiki.take(files, preview=True)
    assert wiki.paths() == {}
    done = wiki.take(files)
    assert outcomes(preview) == outcomes(done) == dict.fromkeys("ABC", "created")
    assert preview["items"][0]["notes"] == done["items"][0]["notes"] != []


def test_running_again_updates_only_what_nobody_has_changed_here(wiki):
    files = {f"{name}.md": "One. ![x](x.gif)" for name in "abcde"} | {"x.gif": GIF}
    wiki.take(files)
    assert wiki.take(files)["unchanged"] == 5
    ids = wiki.paths()
    wiki.api("page.update", id=ids["B"], base_revision=1, text="Mine.")
    wiki.api("page.delete", id=ids["C"])
    wiki.api("page.move", id=ids["D"], parent=ids["A"])
    wiki.api("page.create", title="F", text="Mine.")
    files |= {"x.gif": b"GIF89a two", "e.md": "# Echo\n\nOne. ![x](x.gif)", "f.md": "Theirs."}

    report = wiki.take(files)

    assert outcomes(report) == dict.fromkeys(("A", "D", "Echo"), "updated") | dict.fromkeys(
        "BCF", "kept"
    )
    assert set(wiki.paths()) == {"A", "A/D", "B", "Echo", "F"}
    assert wiki["B"]["text"] == wiki["F"]["text"] == "Mine."
    assert list(wiki.files("A").values()) == [base64.b64encode(b"GIF89a two").decode()]
    assert "<img" in wiki["A"]["html"]
    assert wiki.take(files)["updated"] == 0
    wiki.api("page.restore", id=ids["B"], revision=1)
    assert outcomes(wiki.take(files))["B"] == "updated"


def test_erased_text_does_not_come_back(wiki, manager):
    files = {"a.md": "The code is KESTREL-41."}
    wiki.take(files)
    manager.api("memory.erase_text", text="KESTREL-41")
    assert wiki.take(files)["kept"] == 1
    assert "KESTREL" not in wiki["A"]["text"]
    assert Page.objects.get().import_digest == ""


def test_another_folders_file_of_the_same_path_gets_its_own_page(wiki):
    billing = {"README.md": "# Billing\n\nInvoices go out monthly."}
    mail = {"README.md": "# Mail\n\nBounces are retried twice."}
    assert wiki.take(billing)["created"] == wiki.take(mail)["created"] == 1
    assert wiki.take(billing)["unchanged"] == wiki.take(mail)["unchanged"] == 1
    assert wiki["Billing"]["text"] == "Invoices go out monthly."


def test_another_folders_file_of_the_same_path_and_title_replaces_no_page(wiki):
    def setup(*subjects):
        return {"setup.md": " ".join(f"{each}{n}" for each in subjects for n in range(30))}

    wiki.take({"setup.md": "Unwritten."})
    assert wiki.take(setup("billing"))["updated"] == 1
    assert wiki.take(setup("billing", "refund", "ledger"))["updated"] == 1

    (item,) = wiki.take(setup("mail"))["items"]

    assert (item["outcome"], "another parent" in item["notes"][0]) == ("kept", True)
    assert "billing" in wiki["Setup"]["text"]
    parent = wiki.api("page.create", title="Billing")["id"]
    wiki.api("page.move", id=item["id"], parent=parent)
    assert wiki.take(setup("mail"))["created"] == 1
    assert wiki.take(setup("mail", "bounce"))["updated"] == 1
    assert wiki.take(setup("billing"))["updated"] == 1
    assert "bounce" in wiki["Setup"]["text"]
    assert wiki["Billing/Setup"]["text"] == setup("billing")["setup.md"]


def test_pages_whose_parent_was_erased_are_not_taken_for_a_top_level_import(wiki, manager):
    parent = wiki.api("page.create", title="Handbook")
    wiki.take({"setup.md": "One."}, parent=parent["id"])
    manager.api("source.erase", id=parent["source"])
    assert wiki.take({"setup.md": "Two."})["kept"] == 1


def test_front_matter_with_an_escape_that_is_no_character_imports(wiki):
    assert wiki.take({"a.md": '---\ntitle: "\\UFFFFFFFF"\n---\nText.'})["created"] == 1


def test_the_same_folder_under_two_parents_links_within_each(wiki):
    for title in ("One", "Two"):
        parent = wiki.api("page.create", title=title)["id"]
        assert wiki.take({"a.md": "[b](b.md)", "b.md": "B."}, parent=parent)["created"] == 2
    assert wiki.links("One/A") + wiki.links("Two/A") == ["One/B", "Two/B"]


def test_a_folder_that_gains_an_index_keeps_its_page(wiki):
    files = {"a.md": "A.", "guide/b.md": "B."}
    wiki.take(files)
    assert outcomes(wiki.take(files | {"guide/index.md": "Start."}))["Guide"] == "updated"
    assert wiki["Guide"]["text"] == "Start."


def test_files_convert_outside_the_transaction(wiki, monkeypatch):
    depths, prepare = [], services.prepare_file

    def watched(*arguments):
        depths.append(len(connection.atomic_blocks))
        return prepare(*arguments)

    monkeypatch.setattr(services, "prepare_file", watched)
    wiki.take({"a.md": "[x](x.txt)", "x.txt": "Text."})
    assert depths == [len(connection.atomic_blocks)]


@pytest.mark.parametrize(
    ("files", "status", "cause"),
    [
        (lambda: {"a.md": "A.", "../b.md": "B."}, 400, "escapes"),
        (lambda: {"C:\\b.md": "B."}, 400, "escapes"),
        (lambda: {"part.zip": zip_of({"/b.md": "B."})}, 400, "escapes"),
        (lambda: {"a.md": bytes(40 * 2**20)}, 413, "expands"),
        (lambda: {"part.zip": zip_of({"a.md": bytes(40 * 2**20)})}, 413, "expands"),
        (lambda: {f"{number}.md": "" for number in range(20_001)}, 413, "20,000 files"),
        (lambda: {"entities.xml": "<a/>"}, 400, "holds no pages"),
        (lambda: {"part.zip": "Text."}, 400, "not a zip"),
    ],
)
def test_a_bad_zip_is_refused_whole(wiki, files, status, cause):
    found, message = wiki.api.refusal("page.import", zip_base64=zip_base64(files()))
    assert (found, cause in message, wiki.paths()) == (status, True, {})


def test_an_export_is_a_vault_that_imports_as_the_same_wiki(wiki, other_wiki, tmp_path):
    text = (
        "---\ntitle: Other\n---\n\n# Top\n\n[[Billing/Setup#Keys|keys]] [[c#]] [[Unwritten]]"
        " `[[Billing]]` <b>\n\n![Plan](<plan 1.gif>) ![[plan 1.gif|300]]\n\n"
        "| A |\n|---|\n| [[Mail/Setup\\|mail]] |\n\n!!! note"
    )
    home = wiki.api("page.create", title="Home", text=text)["id"]
    for name, content in (("plan 1.gif", GIF), ("notes.md", b"Unlinked.")):
        encoded = base64.b64encode(content).decode()
        wiki.api("attachment.add", page=home, filename=name, content_base64=encoded)
    for title in ("Billing", "Mail"):
        parent = wiki.api("page.create", title=title)["id"]
        wiki.api("page.create", title="Setup", parent=parent, text="## Keys\n\n[[Home]]")
    for title in ("C#", "index", "CON", ".env", "node_modules", "a_b_ <i> &amp;", "长" * 150):
        wiki.api("page.create", title=title, parent=home, text="[[Home]]")
    PageLink.objects.update(target=F("slug"))  # As the migration leaves them.
    manage("export_brain", "shop", tmp_path / "brain.zip")

    with ZipFile(tmp_path / "brain.zip") as archive:
        names = archive.namelist()
        for name in (each for each in names if re.fullmatch(r"wiki/.*\.md", each)):
            for link in re.findall(r"\]\(([^)#]+)", archive.read(name).decode()):
                assert posixpath.normpath(f"{name}/../{unquote(link)}") in names
        assert "[keys](Billing/Setup.md#Keys)" in archive.read("wiki/Home.md").decode()
    packed = base64.b64encode((tmp_path / "brain.zip").read_bytes()).decode()
    assert other_wiki.api("page.import", zip_base64=packed)["skipped"] == []

    assert list(other_wiki.paths()) == list(wiki.paths())
    for path in wiki.paths():
        assert other_wiki[path]["text"] == wiki[path]["text"]
    assert other_wiki.files("Home") == wiki.files("Home")
    assert wiki.api("page.import", zip_base64=packed)["unchanged"] == len(wiki.paths())
