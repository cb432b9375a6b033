"""Importing `version_1/`, which every release must read. Never write that folder again."""

import codecs
import json
import shutil
from pathlib import Path
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZIP_STORED, ZipFile

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError

from brains.access import role_in
from brains.models import AuditEvent, Brain, Role
from config.exports.reading import LONGEST_LINE
from memory.models import Claim, ModelPolicy
from tests.support.exports import PRIVATE, SKILL, add_people, manage

VERSION_1 = Path(__file__).with_name("version_1")
FILES = {
    path.relative_to(VERSION_1).as_posix(): path.read_bytes() for path in VERSION_1.rglob("*.json*")
}
CLAIMS = 16
NOBODY = "00000000-0000-4000-8000-000000000000"

pytestmark = pytest.mark.django_db


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(VERSION_1, tmp_path / "export")


def zipped(path, files, method=ZIP_DEFLATED):
    with ZipFile(path, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def change(folder, name, line, /, **fields):
    path = folder / "records" / f"{name}.jsonl"
    lines = [json.loads(text) for text in path.read_bytes().splitlines()]
    lines[line - 1] |= {key: v(lines) if callable(v) else v for key, v in fields.items()}
    path.write_text("".join(f"{json.dumps(record)}\n" for record in lines))


def refusal(path, *options):
    counts = [model.objects.count() for model in (Brain, User, Claim, AuditEvent)]
    with pytest.raises(CommandError) as refused:
        manage("import_brain", path, *options)
    assert [model.objects.count() for model in (Brain, User, Claim, AuditEvent)] == counts
    assert str(refused.value).isprintable()
    return str(refused.value)


def test_version_1_is_imported():
    User.objects.bulk_create([User(username="ana"), User(username="ben")])
    manage("import_brain", VERSION_1)
    ana, ben = add_people(Brain.objects.get(slug="shop"))

    claims = {claim["text"]: claim for claim in ana.api.claims()}
    assert len(claims) == CLAIMS
    assert {claim["status"] for claim in claims.values()} == set(Claim.Status)
    assert claims["Backups run at noon."]["pinned"]
    assert (
        claims["Backups run at midnight."]["superseded_by"] == claims["Backups run at noon."]["id"]
    )
    assert claims["Coupons never expire."]["reason_code"] == "quote_not_found"
    assert claims["refunds need two approvals."]["basis"] == "person"
    assert [text for text, claim in claims.items() if claim["by_retired_rule"]] == [
        "We decided to use MongoDB for invoices."
    ]
    [withdrawn] = ana.api.claims(status="withdrawn")
    history = ana.api("memory.inspect", id=withdrawn["id"])["revisions"]
    assert [(old["status"], old["user"]) for old in history][-1] == ("withdrawn", "ana")
    assert [old["number"] for old in history] == [1, 2]
    [item, *_] = ana.agent("memory.recall", query="refunds approvals")["items"]
    assert "refunds need two approvals" in item["citations"][0]["quote"]
    assert PRIVATE in str(ben.agent.recalled("Globex"))
    assert ana.agent.recalled("Globex") == []
    page = ana.api("page.inspect", slug="on-call")
    assert (page["text"], page["revision"]) == ("Escalate after ten minutes.", 2)
    assert "Tag it, then push." in ana.agent("skills.fetch", name="release")["content"]
    assert (ModelPolicy.objects.get().model, ModelPolicy.objects.get().enabled) == ("small", False)


@pytest.mark.parametrize(
    "files",
    [
        {f"shop 2/{name}": text for name, text in FILES.items()}
        | {"__MACOSX/manifest.json": b"\0\5", "__MACOSX/shop 2/._manifest.json": b"\0\5"},
        {f"shop/{name}".replace("/", "\\"): text for name, text in FILES.items()},
        {f"./{name}": text for name, text in FILES.items()} | {"/": b""},
        {name: codecs.BOM_UTF8 + text.replace(b"\n", b"\r\n\r\n") for name, text in FILES.items()},
        {name: text.rstrip() for name, text in FILES.items()},
    ],
    ids=["finder", "backslashes", "dots", "windows", "no-last-newline"],
)
def test_an_export_that_a_person_zipped_again(files, tmp_path):
    manage("import_brain", zipped(tmp_path / "again.zip", files))
    assert Claim.objects.count() == CLAIMS


def test_the_folder_above_and_the_manifest_name_an_export_too(folder):
    manage("import_brain", folder.parent)
    manage("import_brain", folder / "manifest.json", "--slug", "second", "--name", "Second")
    assert Brain.objects.get(name="Second").claims.count() == CLAIMS


def test_authors_are_matched_by_name_and_given_no_role():
    stranger, boss = User.objects.create(username="Ben"), User.objects.create(username="boss")

    said = manage("import_brain", VERSION_1, "--manager", "boss")

    assert "'ana': a new account 'ana', deactivated and without a password." in said
    assert "'ben': the existing account 'Ben', which now owns their private sessions (1)." in said
    ana, brain = User.objects.get(username="ana"), Brain.objects.get()
    assert (ana.is_active, ana.has_usable_password()) == (False, False)
    assert (role_in(stranger, brain), role_in(boss, brain)) == (None, Role.MANAGER)


def test_a_stranger_of_the_same_name_can_be_kept_apart():
    stranger = User.objects.create(username="ben")
    assert "existing account 'ben'" in manage("import_brain", VERSION_1, "--dry-run")
    assert (Brain.objects.count(), User.objects.count()) == (0, 1)

    manage("import_brain", VERSION_1, "--author", "ben=ben-of-shop")

    assert not stranger.sources.exists()
    assert User.objects.get(username="ben-of-shop").sources.exists()


@pytest.mark.parametrize(("line", "status"), [(3, "published"), (5, "disabled")])
def test_a_revision_that_fails_todays_checks_is_kept_and_reaches_no_agent(folder, line, status):
    files = {"SKILL.md": SKILL.format("push"), "Notes.md": "One.", "notes.md": "Two."}
    change(folder, "skill_revisions", line, files=files)
    assert "cannot be published" in manage("import_brain", folder)
    User.objects.update(is_active=True)
    ana, _ = add_people(Brain.objects.get())
    kept = ana.api("skills.inspect", name="release", revision=line - 2)
    assert (kept["files"], kept["status"]) == (files, status)
    verb, arguments = ("rollback", {"revision": 1}) if line == 3 else ("enable", {})
    assert "collide" in ana.api.refusal(f"skills.{verb}", name="release", **arguments)[1]


def test_skills_are_vetted_as_if_they_were_published(folder):
    text = SKILL.format("!`make`").replace("---\nTag", "allowed-tools: Bash\n---\nTag")
    change(folder, "skill_revisions", 5, files={"SKILL.md": text, "run.sh": "make"})

    said = manage("import_brain", folder)

    files = Brain.objects.get().skills.get(name="release").revisions.get(number=3).files
    assert list(files) == ["SKILL.md"]
    assert ("allowed-tools" in files["SKILL.md"], "!`make`" in files["SKILL.md"]) == (False, False)
    assert said.count("release, revision 3: ") == 3


def first(field):
    return lambda lines: lines[0][field]


@pytest.mark.parametrize(
    ("name", "line", "fields", "cause"),
    [
        ("claims", 2, {"text": "a\0b"}, "text: It holds a NUL"),
        ("claims", 2, {"text": "\ud800"}, "Invalid JSON"),
        ("claims", 2, {"text": ""}, "text: String should have at least 1"),
        ("claims", 2, {"status": "gold"}, "status: Input should be 'active'"),
        ("claims", 2, {"pined\n\x1b[2J": True}, "Extra inputs are not permitted"),
        ("claims", 2, {"valid_from": "2026-05-01T10:00:00"}, "valid_from: Input should have time"),
        ("claims", 2, {"valid_from": "0001-01-01T00:00:00+14:00"}, "out of range"),
        ("claims", 2, {"subject": "s" * 201}, "subject: It is longer than 200"),
        ("claims", 2, {"id": first("id")}, "id: An earlier line has"),
        ("claims", 3, {"superseded_by": NOBODY}, f"'{NOBODY}', which is not in records/claims"),
        ("claims", 3, {"author": "eve"}, "'eve', which is not in records/people"),
        ("claims", 3, {"repository": 9}, "'9', which is not in records/repositories"),
        ("claims", 3, {"citations": [{"quote": "q", "source": NOBODY}]}, "not in records/sources"),
        ("claims", 3, {"citations": [{"quote": "q", "position": 7}]}, "not in records/passages"),
        ("claims", 3, {"anchors": [{"path": "a.py", "citation": 40}]}, "has no citation 40"),
        ("claims", 3, {"revisions": []}, "revisions: List should have at least 1"),
        ("passages", 4, {"position": 0}, "It repeats an earlier passage"),
        ("passages", 4, {"position": 500}, "beyond its session's passage_count"),
        ("passages", 4, {"line": 2**31}, "line: Input should be less than"),
        ("sources", 1, {"session": None}, "Every session needs this"),
        ("people", 1, {"username": "a b"}, "cannot be a username here"),
        ("files", 1, {"imports": ["gone.py"]}, "'gone.py', which is not in records/files"),
        ("pages", 1, {"slug": "../x"}, "slug: It may hold only"),
        ("pages", 2, {"parent": lambda lines: lines[1]["id"]}, "form a circle"),
        ("pages", 2, {"parent": first("id")}, "That page is deleted"),
        ("page_revisions", 2, {"source": first("source")}, "another line has it"),
        ("skills", 1, {"name": "../up"}, "name: It may hold only"),
        ("skills", 1, {"revision": 9}, "revision: It is not in records/skill_revisions"),
        ("skill_revisions", 3, {"files": {"../SKILL.md": "x"}}, "escapes the skill's folder"),
        ("skill_revisions", 3, {"files": {"AGENTS.md": "x"}}, "There is no SKILL.md"),
    ],
)
def test_a_bad_record_is_named_by_file_line_and_cause(folder, name, line, fields, cause):
    change(folder, name, line, **fields)
    message = refusal(folder)
    assert message.startswith(f"{folder}: records/{name}.jsonl, line {line}: ")
    assert cause in message


CLAIM_LINES = FILES["records/claims.jsonl"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("manifest.json", b'{"format": "recollect-export", "version": 99}', "Upgrade Recollect"),
        ("manifest.json", b'{"name": "a web app"}', "this is not a Brain's export"),
        ("manifest.json", b"[" * 10_000, "manifest.json: Invalid JSON"),
        ("manifest.json", None, "It holds no manifest.json"),
        ("records/claims.jsonl", None, "records/claims.jsonl: It is missing"),
        ("records/claims.jsonl", CLAIM_LINES[:-20], f"line {CLAIMS}: Invalid JSON"),
        ("records/claims.jsonl", CLAIM_LINES.split(b"\n", 1)[1], f"manifest.json counts {CLAIMS}"),
        ("records/claims.jsonl", CLAIM_LINES.decode().encode("utf-16"), "line 1: It is not UTF-8"),
        ("records/claims.jsonl", b"\0" * 100, "line 1: It holds a NUL byte"),
        ("records/claims.jsonl", LONGEST_LINE + 1, "line 1: It is longer than 60 MB"),
        ("records/claims.jsonl", 2 * LONGEST_LINE, "as a zip bomb does"),
        ("./records/claims.jsonl", CLAIM_LINES, "The zip holds it twice"),
        ("../outside.md", b"", "'../outside.md' escapes the export"),
        ("C:\\outside.md", b"", "escapes the export"),
        ("/outside.md", b"", "escapes the export"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_in_a_zip_is_named(tmp_path, name, content, cause):
    files = FILES | {name: b" " * content if isinstance(content, int) else content}
    present = {name: content for name, content in files.items() if content is not None}
    assert cause in refusal(zipped(tmp_path / "bad.zip", present))


def test_what_is_no_sound_export_is_refused(tmp_path, folder):
    path = zipped(tmp_path / "bad.zip", FILES, ZIP_STORED)
    whole = path.read_bytes()
    path.write_bytes(whole.replace(b"Zeppelins", b"Zeppelinz"))
    assert "records/passages.jsonl: It cannot be read (Bad CRC-32" in refusal(path)
    path.write_bytes(whole[: len(whole) // 2])
    assert "It is not a zip, or it is cut short" in refusal(path)
    assert "other than Deflate" in refusal(zipped(path, FILES, ZIP_BZIP2))
    two = {f"{top}/{name}": text for top in "ab" for name, text in FILES.items()}
    assert "exports in 'a' and 'b'" in refusal(zipped(path, two))
    assert "No such file" in refusal(tmp_path / "missing.zip")
    (folder / "records/people.jsonl").rename(tmp_path / "people.jsonl")
    (folder / "records/people.jsonl").symlink_to(tmp_path / "people.jsonl")
    assert "It links to a file outside the export" in refusal(folder)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "The address 'shop' is taken. Choose another with --slug"),
        (["--slug", "personal"], "'personal' is taken"),
        (["--slug", "my shop"], "is not 1 to 60 Latin letters"),
        (["--slug", "copy", "--name", "n" * 101], "1 to 100 characters"),
        (["--slug", "copy", "--manager", "nobody"], "no active user 'nobody'"),
        (["--slug", "copy", "--author", "anna=ann"], "There is no 'anna'"),
    ],
)
def test_a_bad_choice_is_explained(shop, options, cause):
    assert cause in refusal(VERSION_1, *options)
