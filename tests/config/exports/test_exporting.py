"""Who may export what, and what the file looks like."""

import json
import stat
from io import BytesIO

import pytest
from django.core.management import CommandError
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from brains.access import personal_brain_of
from brains.core.crypto import encrypt_secret
from brains.models import AuditEvent, Brain, Role, Token
from recollect_client._shared.bundles import refusal_of
from tests.support.database import tables_holding
from tests.support.exports import PRIVATE, SKILL, files_in, manage, records_in
from tests.support.people import Person
from tests.support.provider import add_provider
from tests.support.sessions import HostSession, prompt

DOWNLOAD = "/brains/shop/export/download/"
RULE = "Remember: refunds need two approvals."
PREFERENCE = "I prefer tabs over spaces."


@pytest.fixture
def export(tmp_path):
    def run(brain="shop", *options):
        manage("export_brain", brain, tmp_path / "brain.zip", "--overwrite", *options)
        return files_in(tmp_path / "brain.zip")

    return run


def download(person, path=DOWNLOAD):
    response = person.browser.post(path)
    assert response["Content-Type"] == "application/zip"
    return files_in(BytesIO(response.getvalue()))


def text_of(files):
    return "\n".join([*files, *files.values()]).lower()


def test_a_manager_gets_only_the_quoted_part_of_a_private_session(manager, writer, tmp_path):
    HostSession(writer.agent, branch="job-hunt").play(prompt(f"{PRIVATE}.\n{RULE}"))
    HostSession(writer.agent, host="codex").play(prompt("Which bus goes to Globex?"))
    HostSession(manager.agent).play(prompt("Where are the zeppelins?"))

    files = download(manager)

    for hidden in ("globex", "job-hunt", "codex"):
        assert hidden not in text_of(files)
    assert "zeppelins" in files["records/passages.jsonl"]
    assert "refunds need two approvals" in files["claims/active.md"]
    assert json.loads(files["manifest.json"])["withheld_sessions"] == 2
    event = AuditEvent.objects.get(action="brain.export")
    assert (event.user, event.surface) == (manager.user, "portal")


def test_the_operator_has_to_ask_for_private_sessions(manager, writer, export, tmp_path):
    HostSession(writer.agent).play(prompt(f"{PRIVATE}.\n{RULE}"))

    assert "--private-sessions" in manage("export_brain", "shop", tmp_path / "plain.zip")
    assert "globex" not in text_of(files_in(tmp_path / "plain.zip"))
    assert "globex" not in text_of(export("shop", "--user", "manager"))
    assert "globex" in text_of(export("shop", "--private-sessions"))
    assert AuditEvent.objects.first().details["private_sessions"] is True
    manager.api("policy.set_capture", share_sessions=True)
    assert "globex" not in text_of(export())
    writer.api("source.share", id=writer.api("source.list")["items"][0]["id"])
    assert "globex" in text_of(export())

    manage("import_brain", tmp_path / "plain.zip", "--slug", "copy")
    reader = Person("reader", Brain.objects.get(slug="copy"), Role.READER)
    [item] = reader.api("memory.recall", query="refunds")["items"]
    assert "refunds need two approvals" in item["citations"][0]["quote"]


def test_personal_and_shared_brains_stay_apart(manager, outsider, export, tmp_path):
    HostSession(manager.agent).play(prompt(f"{PRIVATE}.\n{PREFERENCE}"))
    [preference] = manager.api.claims(personal=True)
    outsider.api("memory.contribute", text="Walruses audit the ledger.")

    shared = export("shop", "--private-sessions")
    assert preference["id"] not in text_of(shared)
    assert "walruses" not in text_of(shared)

    personal = download(manager, "/brains/personal/export/download/")
    assert "globex" not in text_of(personal)
    [claim] = records_in(personal, "claims")
    assert (claim["citations"][0]["quote"], records_in(personal, "sources")) == (PREFERENCE, [])

    export("personal", "--user", "manager")
    assert AuditEvent.objects.first().brain == personal_brain_of(manager.user)
    with pytest.raises(CommandError, match="Keep it private with --personal"):
        manage("import_brain", tmp_path / "brain.zip")
    with pytest.raises(CommandError, match="not empty"):
        manage("import_brain", tmp_path / "brain.zip", "--personal", "manager")
    manage("import_brain", tmp_path / "brain.zip", "--personal", "outsider")
    [moved] = outsider.api.claims(personal=True)
    assert (moved["text"], moved["author"]) == (preference["text"], "outsider")
    assert outsider.agent.recalled("tabs or spaces") == [preference["text"]]


def test_only_a_manager_in_a_browser_downloads(manager, writer, superuser):
    assert "Download export" in manager.browser.get("/brains/shop/export/").text
    assert "/export/" not in writer.browser.get("/brains/shop/tokens/").text
    assert writer.browser.get("/brains/shop/export/").status_code == 403
    assert writer.browser.post(DOWNLOAD).status_code == 403
    assert manager.browser.get(DOWNLOAD)["Location"] == "/brains/shop/export/"
    agent = Client(headers={"Authorization": f"Bearer {manager.agent.secret}"})
    assert agent.post(DOWNLOAD)["Location"].startswith("/accounts/login/")
    assert not AuditEvent.objects.filter(action="brain.export").exists()


def test_no_secret_is_exported(manager, export):
    provider = add_provider(
        manager.brain,
        name="vendor",
        protocol="openai",
        base_url="http://models.example",
        sealed_key=encrypt_secret("k3y"),
    )
    manager.api("policy.set_model", provider="vendor", model="small")
    manager.user.set_password("a password")
    manager.user.email = "manager@mail.example"
    manager.user.save()
    manager.api("memory.contribute", text="Backups run at noon.")

    text = text_of(export("shop", "--private-sessions"))

    digests = Token.objects.values_list("digest", flat=True)
    for secret in (provider.sealed_key, "models.example", "mail.example", "md5$", *digests):
        assert secret.lower() not in text


@pytest.mark.parametrize("erase", ["source", "text", "claim"])
def test_what_is_erased_is_in_no_export_and_no_old_export_brings_it_back(
    manager, export, erase, tmp_path
):
    ids = {}
    for text in ("The vault code is KESTREL-41.", "The vault opens at nine."):
        source = manager.api("source.import", title="Vault", text=text)["id"]
        claim = manager.api("memory.contribute", text=text, evidence=[{"quote": text}])["id"]
        ids = ids or {"source": source, "claim": claim}
    if erase == "text":
        manager.api("page.create", title="About KESTREL-41", text="See [[KESTREL-41]].")
        manager.api("skills.publish", files={"SKILL.md": SKILL.format("type KESTREL-41")})
    manage("export_brain", "shop", tmp_path / "old.zip")
    assert "kestrel-41" in text_of(files_in(tmp_path / "old.zip"))

    if erase == "text":
        manager.api("memory.erase_text", text="KESTREL-41")
    else:
        manager.api("source.erase" if erase == "source" else "memory.erase", id=ids[erase])
    after = text_of(export("shop", "--private-sessions"))
    said = manage("import_brain", tmp_path / "old.zip", "--slug", "old")

    assert ("kestrel-41" in after, "opens at nine" in after) == (False, True)
    assert "now repeated: 1." in said
    assert tables_holding("KESTREL-41") == []
    assert "opens at nine" in export("old")["claims/active.md"]
    assert "repeated" not in manage("import_brain", tmp_path / "brain.zip", "--slug", "new")


def test_the_markdown_is_readable_and_its_names_are_portable(manager, export):
    top = manager.api("page.create", title="Runbook", text="Start with [[CON]].")
    for title in ("CON", "../../etc/passwd", "长" * 150, "长" * 151, "[a](b) <i>"):
        manager.api("page.create", title=title, text="Text.", parent=top["id"])
    quote = "Run ```make``` first."
    manager.api("source.import", title="Notes", ref="notes.md", text=quote)
    manager.api("memory.contribute", text="Run make first.", evidence=[{"quote": quote}])
    manager.api("memory.contribute", text="Never add ![x](http://tracker.example) to mail.")
    skill = {"SKILL.md": SKILL.format("push"), "notes/checks.md": "Check.\n"}
    manager.api("skills.publish", files=skill)
    manager.api("skills.publish", files={"AGENTS.md": "Write small commits.\n"})

    files = export()

    pages = [name for name in files if name.startswith("wiki/") and name.endswith(".md")]
    assert len(pages) == 6
    assert [name for name in pages if refusal_of(name) or len(name.encode()) > 100] == []
    assert files["wiki/Runbook.md"].startswith("# Runbook\n\nStart with [CON](Runbook/con_")
    assert (
        "- [Runbook](wiki/Runbook.md)\n  - [\\[a\\](b) \\<i\\>](wiki/Runbook/a-b-i.md)"
        in files["README.md"]
    )
    assert "> Run make first.\n" in files["claims/active.md"]
    assert f"````\n{quote}\n````" in files["claims/active.md"]
    assert "```\nNever add ![x]" in files["claims/active.md"]
    assert (
        files["skills/release/SKILL.md"] == manager.api("skills.fetch", name="release")["content"]
    )
    assert files["skills/release/notes/checks.md"] == "Check.\n"
    assert files["instructions/instructions/AGENTS.md"] == "Write small commits.\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["shpo", "new.zip"], "There is no Brain 'shpo'. There are: shop"),
        (["personal", "new.zip"], "Say whose with --user"),
        (["shop", "new.zip", "--user", "nobody"], "no active user 'nobody'"),
        (["shop", "new.zip", "--user", "writer"], "needs the manager role"),
        (["shop", "old.zip"], "add --overwrite"),
        (["shop", "."], "is not a file"),
        (["shop", "missing/new.zip"], "cannot be written: No such file"),
    ],
)
def test_a_refused_export_leaves_no_file(writer, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old.zip").write_text("mine")
    with pytest.raises(CommandError, match=message):
        manage("export_brain", *arguments)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old.zip": "mine"}


def test_an_empty_brain_makes_a_round_trip_in_a_private_file(shop, export, tmp_path):
    export()
    assert stat.S_IMODE((tmp_path / "brain.zip").stat().st_mode) == 0o600
    assert "Claims: 0" in manage("import_brain", tmp_path / "brain.zip", "--slug", "copy")


def test_a_table_of_contents_costs_no_more_queries_than_one_link(manager, export):
    def queries_after_adding(title, parts):
        text = "".join(f"[[{title}#part-{n}]]\n\n## Part {n}\n\n" for n in range(parts))
        manager.api("page.create", title=title, text=text)
        with CaptureQueriesContext(connection) as queries:
            assert f"({title}.md#Part%200)" in export()[f"wiki/{title}.md"]
        return len(queries)

    first, short, long = map(queries_after_adding, ("First", "Short", "Long"), (1, 1, 20))

    assert long - short <= short - first
