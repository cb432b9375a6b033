"""What must not reach even the local queue."""

import pytest

from recollect_client._shared import shell
from recollect_client._shared.redaction.scrubbing import WITHHELD
from recollect_client._shared.text import clip
from tests.plugin.session import Session

MARKER = "KESTREL-41"


def kinds_queued_without_marker(machine, *payloads):
    for payload in payloads:
        machine.hook(payload)
    assert MARKER.encode() not in machine.stored_bytes()
    return [event["kind"] for event in machine.queued()]


def test_private_text(offline, session):
    hidden = f"<private>{MARKER}</private>"

    assert kinds_queued_without_marker(
        offline,
        session.prompt(hidden),
        session.prompt(f"Deploy {hidden} today"),
        session.command("cat notes", hidden),
        session.edit("notes.md", MARKER, f"{MARKER}!", original=f"<private>\n{MARKER}\n</private>"),
    ) == ["prompt", "command", "edit"]


def test_the_contents_of_credential_files(offline, session, clone):
    (clone / "settings").symlink_to(".env")
    line = f"REGION={MARKER}"

    assert kinds_queued_without_marker(
        offline,
        session.read(".env", line),
        session.edit(".env", line, f"{line}2"),
        session.edit("settings", line, f"{line}2"),
        session.write("deploy/.env.production", line),
        session.failed_tool("Edit", {"file_path": ".env", "old_string": line}, f"No {line}"),
        session.tool("Grep", {"pattern": "REGION", "glob": ".env*"}, {"content": line}),
        session.tool("Grep", {"pattern": "REGION"}, {"content": f"web/.env:1:{line}"}),
        session.command("cat .env", line),
        session.command("git diff", f"--- a/.env\n+++ b/.env\n+{line}"),
        session.command(f"echo {line} >> .env"),
    ) == ["read", "edit", "edit", "edit", "tool", "tool", "tool", "command", "command"]


def test_recollects_own_output(offline, session):
    assert kinds_queued_without_marker(
        offline,
        session.tool("mcp__plugin_recollect_brain__memory_recall", {"query": MARKER}, MARKER),
        session.tool("Skill", {"skill": "recollect:memory", "args": MARKER}, {"success": True}),
        session.command("recollect recall ports", MARKER),
        session.stop(f'I was told <recollect-memory task="1">{MARKER}</recollect-memory>'),
    ) == ["reply"]


def test_files_outside_the_connected_folder(offline, session, clone):
    (clone / "link").symlink_to(clone.parent)

    assert not kinds_queued_without_marker(
        offline,
        session.edit("../shop-private/plan.md", "", MARKER),
        session.write("link/plan.md", MARKER),
        session.read(f"/srv/{MARKER}"),
        session.tool("Grep", {"pattern": "x", "path": str(clone.parent)}, {"content": MARKER}),
    )


def test_a_folder_that_the_session_wandered_into(offline, clone):
    offline.env["CLAUDE_PROJECT_DIR"] = str(clone)
    elsewhere = Session(offline.repository("diary", remote=None))

    assert not kinds_queued_without_marker(offline, elsewhere.command("ls", MARKER))


@pytest.mark.parametrize(
    ("command", "is_own"),
    [
        ("cd shop && .venv/bin/recollect flush", True),
        ("DEBUG=1 uv run recollect status | head", True),
        ('"/my tools/recollect" flush', True),
        ("python -m recollect_client flush", True),
        ("curl -s \\\n  $URL/api/brains/shop/memory/recall?query=x | jq", True),
        ('API=https://r.example/api/brains/$BRAIN; wget -O- "$API/memory/list"', True),
        ("curl localhost:8000/api/orders/1", False),
        ("grep -r /api/brains/shop/ docs", False),
        ("cd recollect && make test", False),
        ("grep -r recollect src", False),
    ],
)
def test_a_recollect_command_is_told_from_a_mention(command, is_own):
    assert shell.runs_recollect(command) == is_own


@pytest.mark.parametrize(
    ("command", "may_show"),
    [
        ("head -3 <'web/.env.local'", True),
        ("cat .env*", True),
        ("git show HEAD:.npmrc", True),
        ("source .env && env", True),
        ("grep . .env", True),
        ("source .env && pytest", False),
        ("cd web && . ./.env && pytest", False),
        ("docker run --env-file .env shop", False),
        ("cat .env.example", False),
    ],
)
def test_showing_a_credential_file_is_told_from_loading_it(command, may_show):
    assert shell.touches_credentials(command) == may_show


@pytest.mark.parametrize(
    "command",
    [
        *("cat .e*", "cat .*", "tail web/.[a-z]*", "cat ./secrets/*", "cat ~/.a*/credentials"),
        *("sh -c 'cat .*'", "cat sec*", "cat $RECOLLECT_HOME/secret_key", "cat client/tokens/*"),
        "jq . client/credentials/*.json",
        *("grep KEY prod.env", "grep -e KEY prod.env", "grep -eKEY prod.env", "cat -e server.key"),
        *("grep -f names prod.env", "grep -A 3 x prod.env", "sed -n p prod.env", "rg -g a.env x"),
        *('grep "$(cat api.token)" log', "bash -c 'cat server.key'", "grep x <prod.env"),
        "python -c \"print(open('server.key').read())\"",
        'node -e "fs.readFileSync(\\"server.key\\")"',
        "python - <<EOF\nprint(event.key)\nEOF\ncat server.key",
    ],
)
def test_a_credential_file_is_seen_behind_wildcards_and_beside_patterns(command):
    assert shell.touches_credentials(command)


@pytest.mark.parametrize(
    "command",
    [
        *("grep -rn process.env src", r"rg -t js -A 2 'event\.key' src", "grep -r secret_key ."),
        *("node -e 'console.log(event.key)'", "pytest tests -q -k 'config.token'"),
        *("python - <<'EOF'\nprint(self.token)\nEOF", "git commit -m 'Read event.key once'"),
        *("sed 's/.*(//' log", "find . -not -path '*/.*'", "cat *.json src/*", "ls .eslintrc*"),
        *("KUBECONFIG=ci SECRET_KEY=x make", "go test ./secrets/...", '{"pattern": "item.key"}'),
    ],
)
def test_code_and_patterns_are_not_taken_for_credential_files(command):
    assert not shell.touches_credentials(command)


@pytest.mark.parametrize(
    "hidden",
    [
        "process.env: A=1",
        "web/.env-A=1\nweb/.env:B=2\nweb/.env-3-C=3",
        "--- a/my app/.env\t\n+++ b/my app/.env\t\n@@ -1 +1 @@\n--- A\n+B=2",
        "==> .env <==\nA=1\n",
    ],
)
def test_only_the_lines_from_a_credential_file_are_withheld(hidden):
    around = "app.js:1:start()\n{}\ndiff --git a/app.js b/app.js\n+stop()"

    assert shell.withhold_credential_lines(around.format(hidden)) == around.format(WITHHELD)


def test_a_credential_line_that_the_cut_split_is_withheld():
    output = clip(f".env:A={MARKER * 9}\n" * 50 + "done", 500)

    assert MARKER not in shell.withhold_credential_lines(output)
