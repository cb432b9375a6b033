import pytest

from memory.language.shell import command_names
from tests.support.sessions import SHOP, HostSession


def write(person, text, **more):
    return person.api("memory.contribute", text=text, repository=SHOP, **more)["id"]


def brought(person, event, **arguments):
    session = HostSession(person.agent)
    session.hook("session_start")
    return session.hook(event, **arguments)["context"]


@pytest.mark.parametrize("event", ["file_read", "file_edit"])
def test_a_file_brings_its_own_claims_and_its_folders(writer, reader, event):
    write(writer, "Listed folder.", files=["shop/migrations/"])
    write(writer, "Listed glob.", files=["shop/**"])
    write(writer, "Nothing in `shop/migrations/` may import models.")
    write(writer, "Own file.", files=["shop/migrations/0002.py"])
    write(writer, "Sibling.", files=["shop/migrations/0001.py"])
    write(writer, "Elsewhere.", files=["blog/migrations"])
    context = brought(reader, event, paths=["shop/migrations/0002.py"])
    texts = [line.strip() for line in context.splitlines() if line.startswith("  ")]
    assert texts == [
        "Own file.",
        "Nothing in `shop/migrations/` may import models.",
        "Listed glob.",
        "Listed folder.",
    ]


def test_an_action_keeps_to_its_budget_and_lists_what_does_not_fit(writer, reader):
    long_one = write(writer, "Tax is hard. " * 150, files=["tax.py"])
    write(writer, "Tax is rounded for each line.", files=["tax.py"])
    context = HostSession(reader.agent).hook("file_edit", paths=["tax.py"])["context"]
    assert len(context.encode()) <= 1500
    assert ("for each line" in context, f"\n{long_one[:8]} Tax is hard." in context) == (True, True)


@pytest.mark.parametrize("event", ["command", "command_failed"])
@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cd api && TZ=UTC python -m pytest -x tests | tail", ["timezone"]),
        ("git -C api push --force origin main", ["force-push"]),
        ("npm run build:prod", ["laptop"]),
        ("bash ./scripts/deploy.sh staging", ["VPN"]),
        ("alembic downgrade -1", ["staging"]),
        ("alembic upgrade head; alembic --version", []),
        ("npm run build && make && git status && cat pytest.ini", []),
        ("git commit -F - <<EOF\npytest is green\nEOF", []),
    ],
)
def test_a_command_brings_the_rules_and_traps_about_it(writer, reader, event, command, expected):
    write(writer, "pytest needs the timezone set to UTC.", kind="note")
    write(writer, "Never force-push to main.", kind="constraint")
    write(writer, "`npm run build:prod` runs out of memory on a laptop.", kind="note")
    write(writer, "scripts/deploy.sh hangs without the VPN, so make sure of it.", kind="procedure")
    write(writer, "Never run `alembic downgrade` on staging.", kind="constraint")
    context = brought(reader, event, command=command)
    words = ("timezone", "force-push", "laptop", "VPN", "staging")
    assert [word for word in words if word in context] == expected


@pytest.mark.parametrize(
    ("command", "rule"),
    [
        ("git add .", "Format files before adding them."),
        ("git commit -m x", "Run the linter before committing."),
        ("git am fix.patch", "Never use git am here."),
        ("python manage.py migrate", "Run shop/MANAGE.PY migrate from the root."),
        ("g++ main.cc", "Never call g++ directly."),
    ],
)
def test_a_rule_is_found_however_the_index_splits_or_stems_its_command(
    writer, reader, command, rule
):
    write(writer, rule, kind="constraint")
    assert rule in brought(reader, "command", command=command)


@pytest.mark.parametrize("line", ["", "''", "'", "git", "git -C", "python", "&& ; |", "x" * 9000])
def test_a_line_with_no_command_in_it_names_none(line):
    assert command_names(line) == []


def test_a_disputed_claim_says_so(writer, reader):
    claim = write(writer, "The lock times out after 5 seconds.", files=["lock.py"])
    assert "disputed" not in brought(reader, "file_read", paths=["lock.py"])
    writer.agent("memory.feedback", id=claim, verdict="outdated")
    assert "disputed" in brought(reader, "file_read", paths=["lock.py"])
    assert "disputed" in reader.agent("memory.recall", query="lock")["context"]
