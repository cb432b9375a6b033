import io
import zipfile
from html import escape

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from memory.documents import extraction
from tests.support import documents
from tests.support.documents import as_file

RULE = "Café invoices round half-even for order_total & <b> fees"
NOTES = "# Prices\n\nA “café” costs €3.\n\n## Refunds\n\nThey take five days.\n"


def passages(person, filename, content):
    source = person.api("source.import", **as_file(filename, content))["id"]
    return person.api("source.inspect", id=source)["passages"]


def zipped(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    ("filename", "write"),
    [
        ("a.PDF", documents.pdf),
        ("a.docx", documents.word),
        ("a.xlsx", documents.workbook),
        ("a.pptx", documents.slides),
        ("a.odt", documents.open_text),
        ("a.ods", documents.open_sheet),
        ("a.odp", documents.open_slides),
        ("a.rtf", documents.rich_text),
        ("a.doc", documents.rich_text),
        ("a.html", lambda text: f"<script>hidden()</script><h1>Billing</h1><p>{escape(text)}</p>"),
        (
            "old.htm",
            lambda text: f'<meta charset="windows-1252"><p>{escape(text)}'.encode("cp1252"),
        ),
        ("a.json", '{{"rule": "{}"}}'.format),
        ("a.yaml", "rule: {}".format),
        ("a.csv", "rule,owner\n{},finance".format),
        ("a.py", "# {}".format),
        ("Résumé (final) 100%.v2", "{}".format),
    ],
)
def test_each_format_gives_its_text(writer, filename, write):
    writer.api("source.import", **as_file(filename, write(RULE)))
    [item] = writer.api("memory.recall", query="invoices")["items"]
    assert RULE in item["match"]
    assert "hidden" not in item["text"]
    assert item["citations"][0]["ref"] == filename


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_a_file_as_people_save_it_reads_like_a_clean_one(writer, encoding, line_end):
    saved = NOTES.replace("\n", line_end).encode(encoding)
    assert passages(writer, "NOTES.MD", saved) == passages(writer, "notes.md", NOTES)


@pytest.mark.parametrize(
    ("filename", "write", "cause"),
    [
        ("a.pdf", lambda: documents.pdf("Text", password="open"), "encrypted"),
        ("a.pdf", lambda: documents.pdf(""), "scanned"),
        ("a.pdf", lambda: b"%PDF-1.7 cut short", "damaged"),
        ("a.docx", lambda: documents.word("Text")[:900], "damaged"),
        ("a.docx", lambda: zipped(other="text"), "damaged"),
        (
            "a.docx",
            lambda: b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"),
            "encrypted",
        ),
        ("a.odt", lambda: zipped(**{"META-INF/manifest.xml": "<m:encryption-data/>"}), "encrypted"),
        ("a.doc", lambda: b"\xd0\xcf\x11\xe0" + bytes(500), "old Office format"),
        ("a.png", lambda: b"\x89PNG" + bytes(range(256)), "binary"),
        ("a.txt", lambda: b"", "empty"),
        ("a.txt", lambda: b"a" * (10 * 2**20 + 1), "larger than 10 MiB"),
        ("a.docx", lambda: zipped(bomb=bytes(101 * 2**20)), "expands to more than 100 MiB"),
        (".env", lambda: b"A=1", "credentials"),
        ("C:\\Users\\dev\\.SSH\\config", lambda: b"Host a", "credentials"),
        ("//proc/../proc/self/environ", lambda: b"A=1", "virtual filesystem"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_its_cause(writer, filename, write, cause):
    _, message = writer.api.refusal("source.import", **as_file(filename, write()))
    assert message.startswith(filename)
    assert cause in message
    assert writer.api("source.list")["items"] == []


@pytest.mark.parametrize(
    ("cap", "value", "named"), [("SECONDS", 0, "0 seconds"), ("MEMORY_BYTES", 2**20, "1 MiB")]
)
def test_extraction_is_ended_at_its_caps(writer, monkeypatch, cap, value, named):
    monkeypatch.setattr(extraction, cap, value)
    assert named in writer.api.refusal("source.import", **as_file("a.pdf", documents.pdf("A")))[1]


def send_if_due(person):
    """As a client does. Returns whether the server asked for the file."""
    tree = person.api("tree.open", folder_key="notes")
    if tree["files"].get("a.pdf") == "1":
        return False
    content = as_file("a.pdf", documents.pdf(RULE))["content_base64"]
    file = {"path": "a.pdf", "digest": "1", "content_base64": content}
    person.api("tree.update", id=tree["id"], files=[file])
    return True


def test_an_indexed_file_that_timed_out_is_asked_for_again(writer, monkeypatch):
    with monkeypatch.context() as busy:
        busy.setattr(extraction, "SECONDS", 0)
        send_if_due(writer)
    assert [send_if_due(writer) for _ in range(2)] == [True, False]
    assert writer.api.recalled("invoices") == [RULE]


@pytest.mark.parametrize(("cap", "value", "tries"), [("SECONDS", 0, 3), ("MEMORY_BYTES", 1, 1)])
def test_an_indexed_file_is_not_asked_for_without_end(writer, monkeypatch, cap, value, tries):
    monkeypatch.setattr(extraction, cap, value)
    assert sum(send_if_due(writer) for _ in range(5)) == tries


def test_content_that_is_not_base64_is_refused(writer):
    arguments = as_file("a.txt", "") | {"content_base64": "plain text!"}
    assert "not base64" in writer.api.refusal("source.import", **arguments)[1]


@pytest.mark.parametrize(
    ("name", "write"), [("a.pdf", documents.pdf), ("a.pptx", documents.slides)]
)
def test_a_result_names_its_page(writer, name, write):
    writer.api("source.import", **as_file(name, write("Welcome", "Refunds take five days")))
    answer = writer.api("memory.recall", query="refunds")
    assert [(item["page"], item["line"]) for item in answer["items"]] == [(2, None)]
    assert " page 2 " in answer["context"]


def test_passages_follow_headings_and_keep_the_files_own_lines(writer):
    text = "# Shop\n<private>\n1\n2\n</private>\nIntro\n\n"
    text += "## Ports\n```\n# no heading\n```\n\nTax\n===\nRate\n"
    found = [(p["heading"], p["line"]) for p in passages(writer, "a.md", text)]
    assert found == [("Shop", 1), ("Shop > Ports", 8), ("Tax", 13)]


def test_code_is_cut_between_definitions_and_tables_keep_their_columns(writer):
    methods = "".join(
        f"    def m{n}(self):\n        # step\n        return {n}\n\n" for n in range(40)
    )
    _, second, *_ = passages(writer, "cart.py", f"class Cart:\n{methods}")
    assert (second["heading"], second["text"][:9]) == ("class Cart", "    def m")
    rows = passages(writer, "rates.csv", "sep=,\ncountry,rate\n" + "Germany,19\n" * 200)
    assert [row["heading"] for row in rows] == [None, "country,rate"]


def test_recall_filters_by_path_and_extension_and_shows_the_matching_line(writer):
    for name in ("docs/a.md", "docs/deep/b.TXT", "docs2/c.md"):
        file = as_file(name, "Intro\n\nRetries stop at five.", modified_at="2026-03-01T00:00:00Z")
        writer.api("source.import", **file)

    def found(**filters):
        items = writer.api("memory.recall", query="retry", **filters)["items"]
        assert all((i["line"], i["match"]) == (3, "Retries stop at five.") for i in items)
        assert all(item["at"].startswith("2026-03-01") for item in items)
        return sorted(item["path"] for item in items)

    assert found(path="docs/") == ["docs/a.md", "docs/deep/b.TXT"]
    assert found(path="docs*/*.md") == found(extension=".md") == ["docs/a.md", "docs2/c.md"]
    assert found(path="docs", extension="txt,pdf") == ["docs/deep/b.TXT"]
    assert found(path="(%'") == []


def test_a_changed_file_is_a_new_version_and_only_claims_whose_quote_is_gone_wait(writer):
    def quote(text):
        evidence = [{"source": first["id"], "quote": text}]
        return writer.agent("memory.contribute", text=text, evidence=evidence)["id"]

    kept, lost, rejected = "Refunds take five days.", "Staging uses port 8100.", "Tax is optional."
    first = writer.api("source.import", **as_file("ops.md", f"{kept} {lost} {rejected}"))
    ids = [quote(text) for text in (kept, lost, rejected)]
    writer.api("memory.withdraw", id=ids[2], reason="Wrong")
    changed = as_file("ops.md", f"Staging uses port 8200. {kept} {rejected}")
    second = writer.api("source.import", **changed)

    assert (second["version"], writer.api("source.import", **changed)["changed"]) == (2, False)
    [waiting] = writer.api("memory.review")["items"]
    assert (waiting["text"], waiting["status"]) == (lost, "held")
    assert waiting["citations"][0]["gone"]
    assert writer.api("memory.inspect", id=ids[0])["citations"][0]["source"] == second["id"]
    recalled = writer.api("memory.recall", query="tax optional staging")["items"]
    assert [item["kind"] for item in recalled if rejected in item["text"]] == ["passage"]
    quote(lost)
    assert writer.api("memory.inspect", id=ids[1])["status"] == "held"


def test_one_bad_upload_does_not_stop_the_others(writer, reader):
    def files():
        named = {"empty.txt": b"", "notes.md": NOTES.encode()}
        return {"files": [SimpleUploadedFile(name, data) for name, data in named.items()]}

    page = writer.browser.post("/brains/shop/sources/upload/", files()).text
    assert "It is empty." in page
    assert [source["title"] for source in writer.api("source.list")["items"]] == ["notes.md"]
    assert reader.browser.post("/brains/shop/sources/upload/", files()).status_code == 403


@pytest.mark.parametrize(
    ("filename", "write"),
    [
        ("a.html", lambda: "<p>Open <private>KESTREL</private></p><p>End</p>"),
        ("a.pdf", lambda: documents.pdf("Open <private> KESTREL", "KESTREL </private>", "End")),
    ],
)
def test_a_private_span_is_removed_across_markup_and_pages(writer, filename, write):
    stored = passages(writer, filename, write())
    assert " ".join(passage["text"] for passage in stored).split() == ["Open", "End"]
    assert stored[-1]["page"] in (None, 3)


def test_scanned_pages_among_others_are_named(writer):
    answer = writer.api("source.import", **as_file("a.pdf", documents.pdf("Text", "", "")))
    assert answer["warnings"][0].endswith("scanned: 2, 3.")


def test_an_agents_change_marks_a_trusted_claim_but_cannot_hold_it(writer):
    text = "Staging uses port 8100."
    source = writer.agent("source.import", **as_file("ops.md", text))["id"]
    writer.api("memory.contribute", text=text, evidence=[{"source": source, "quote": text}])
    writer.agent("source.import", **as_file("ops.md", "Nothing"))
    [item] = writer.api("memory.recall", query="staging")["items"]
    assert (item["status"], item["possibly_outdated"]) == ("active", True)
    assert writer.api("memory.review")["waiting"] == 1


def test_a_names_definition_comes_before_its_uses(writer):
    uses = "from shortcuts import get_or_404\npage = get_or_404(Page)\nuser = get_or_404(User)"
    body = "".join(f"    step_{n} = model.objects.filter(pk={n})\n" for n in range(9))
    writer.api("source.import", **as_file("shortcuts.py", f"def get_or_404(model):\n{body}"))
    writer.api("source.import", **as_file("views.py", uses))
    items = writer.api("memory.recall", query="Where is get_or_404 defined?")["items"]
    assert [(item["path"], item["line"]) for item in items] == [
        ("shortcuts.py", 1),
        ("views.py", 1),
    ]
