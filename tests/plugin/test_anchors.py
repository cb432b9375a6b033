"""Claims that rest on code, through the real hook, bridge and `recollect snapshot`."""

import json

import pytest

from recollect_client._shared.anchors import still_holds
from tests.plugin.machine import eventually
from tests.plugin.session import Session, context_of

BROKEN = "def add(a, b):\n    return a - b\n\n\ndef plus(a, b):\n    return a + b\n"
FIXED = BROKEN.replace("a - b", "a + b")
MARK = "possibly outdated"


@pytest.mark.parametrize(
    ("content", "holds"),
    [
        ("rate = 0.19\nfee = 2", True),
        ("# new\n\nclass A:\n\trate=0.19\n\tother = 1\n\tfee = 2\n", True),
        ("rate = 0.195\nfee = 2", False),
        ("rate = 0.19 * 2\nfee = 2", False),
        ("# rate = 0.19\nfee = 2", False),
        (None, False),
    ],
)
def test_lines_may_move_but_not_change(content, holds):
    anchor = {"text": "rate = 0.19\nfee = 2", "whole_lines": True, "copies": 1}
    assert still_holds(anchor, content) == holds


@pytest.mark.parametrize(
    ("text", "content", "holds"),
    [
        ("x = add(a, 'b')", 'x = add(\n    a,\n    "b",\n)\n', True),
        ("x = add(\n    a,\n    b,\n)", "x = add(a, b)\n", True),
        ("return a + b", "return (\n    a\n    + b\n)\n", True),
        ("const a = f('x')", 'const a = f("x");\n', True),
        ("    retries=3,", "connect(url, retries=3)\n", True),
        ("    retries=3,", "connect(url, retries=30)\n", False),
        ("return (a - b) * c", "return a - b * c\n", False),
        ("return a + b", "return (\n    a\n    + b\n    + c\n)\n", False),
    ],
)
def test_a_formatter_changes_nothing(text, content, holds):
    assert still_holds({"text": text, "whole_lines": True, "copies": 1}, content) == holds


def commit(machine, clone, files, message="Change"):
    for path, text in files.items():
        (clone / path).parent.mkdir(parents=True, exist_ok=True)
        (clone / path).write_text(text)
    machine.git(clone, "add", "--all")
    machine.git(clone, "commit", "--allow-empty", "--message", message)
    return machine.git(clone, "rev-parse", "HEAD")


def snapshot(machine, clone, *arguments):
    result = machine.recollect("snapshot", "--json", *arguments, cwd=clone)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def learn_the_fix(machine, clone, brain):
    session = Session(clone)
    machine.hook(session.failed_command("pytest", "AssertionError: add is wrong"))
    (clone / "calc.py").write_text(FIXED)
    machine.hook(session.edit("calc.py", "    return a - b", "    return a + b"))
    machine.hook(session.command("pytest", "1 passed"))
    machine.hook(session.stop())
    machine.flush()
    return eventually(lambda: brain.call("memory.list", kind="fix")["items"])[0]["id"]


def test_a_claim_is_marked_only_where_its_own_lines_differ(online, clone, brain):
    def context_with(content):
        (clone / "calc.py").write_bytes(content.encode())
        context = context_of(online.hook(Session(clone).prompt("pytest says add is wrong")))
        assert "return a + b" in context
        return context

    head = commit(online, clone, {"calc.py": BROKEN})
    [anchor] = brain.call("memory.inspect", id=learn_the_fix(online, clone, brain))["anchors"]
    assert [anchor[k] for k in ("path", "line", "commit", "branch")] == ["calc.py", 2, head, "main"]
    assert MARK not in context_with(f"import os\n\n{FIXED}X = 1\n".replace("\n", "\r\n"))
    assert MARK in context_with(FIXED.replace("a + b", "sum((a, b))", 1))

    (clone / "calc.py").unlink()
    call = {"name": "memory.recall", "arguments": {"query": "add is wrong"}}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    result = json.loads(online.recollect("mcp", cwd=clone, stdin=json.dumps(request)).stdout)[
        "result"
    ]
    [block] = result["content"]
    marked = [line for line in block["text"].splitlines() if MARK in line]
    assert [line.split()[1] for line in marked] == ["fix"]
    assert not result.get("_meta")


def test_the_default_branch_outdates_a_claim_only_once_it_has_held_its_lines(online, clone, brain):
    commit(online, clone, {"calc.py": "def add(a, b):\n    return a - b\n"})
    online.git(clone, "switch", "--create", "mend")
    claim = learn_the_fix(online, clone, brain)
    commit(online, clone, {})
    assert snapshot(online, clone, "main")["to_review"] == 0

    commit(online, clone, {"calc.py": "add = sum\n"})
    assert snapshot(online, clone)["to_review"] == 0
    online.git(clone, "switch", "main")
    online.git(clone, "merge", "mend")
    assert snapshot(online, clone)["to_review"] == 1
    assert brain.call("memory.inspect", id=claim)["status"] == "held"


def test_a_snapshot_reads_the_commit_and_later_sends_only_changes(online, clone, brain):
    files = {
        "tax.py": 'def fee(): ...\n\ndef rate():\n    """The VAT."""\n    return "KESTREL"\n',
        "web/cart é.py": "import tax\n",
        "docs/guide.md": "Deploys happen on Tuesdays.",
        "old.md": "Faxes are accepted.",
        ".env": "KEY=KESTREL",
    }
    why = "Pin the rate\n\nIt is pinned because the tax office changes it without notice."
    commit(online, clone, files, f"{why}\n\nSigned-off-by: Dev")
    (clone / "docs/guide.md").write_text("KESTREL is not committed.")
    first = snapshot(online, clone)
    assert (first["added"], first["commits"], list(first["skipped"])) == (5, 1, [".env"])
    assert brain.call("memory.recall", query="KESTREL Signed-off-by")["items"] == []
    best = brain.call("memory.recall", query="VAT")["items"][0]
    assert (best["path"], best["line"]) == ("tax.py", 3)
    path = brain.call("memory.graph_path", start="web/cart é.py", end="rate")
    assert [edge["kind"] for edge in path["edges"]] == ["imports", "defines"]

    (clone / "old.md").unlink()
    commit(online, clone, {"docs/guide.md": "Deploys happen on Fridays."})
    second = snapshot(online, clone)
    counts = [second[name] for name in ("added", "changed", "removed", "unchanged", "commits")]
    assert counts == [0, 1, 1, 3, 0]
    found = brain.call("memory.recall", query="deploys faxes")["items"]
    assert [item["text"] for item in found] == ["Deploys happen on Fridays."]


def test_only_a_true_change_on_an_up_to_date_default_branch_outdates(online, clone, brain):
    def anchored(statement, **anchor):
        scope = {"repository": "git.example/acme/shop", "anchors": [{"path": "src/a.py"} | anchor]}
        brain.call("memory.contribute", text=statement, **scope)

    files = {"src/a.py": "RETRIES = 30\nWAIT = f(2)\n", "AGENTS.md": "Never push on Fridays."}
    commit(online, clone, files)
    snapshot(online, clone)
    anchored("Unmerged work lowers the retries.", text="RETRIES = 3")
    anchored("The code lives in one folder.", path="src")
    anchored("Waiting is brief.", text="WAIT = f(2)")
    commit(online, clone, {"src/a.py": "RETRIES = 30\nWAIT = f(2) * 60\n"})
    snapshot(online, clone, "--exclude", "AGENTS.md")
    assert [claim["text"] for claim in brain.call("memory.review")["items"]] == [
        "Waiting is brief."
    ]

    online.git(clone, "reset", "--hard", "HEAD~")
    assert "Pull first" in online.recollect("snapshot", cwd=clone).stderr


def test_a_snapshot_remembers_what_to_exclude_until_that_is_cleared(online, clone, brain):
    def documents():
        return [source["ref"] for source in brain.call("source.list", kind="document")["items"]]

    commit(online, clone, {"hr/pay.md": "Salaries rise."})
    snapshot(online, clone, "--exclude", "hr")
    assert snapshot(online, clone)["excludes"] == ["hr"]
    assert "hr/pay.md" not in documents()
    assert snapshot(online, clone, "--exclude", "")["excludes"] == []
    assert "hr/pay.md" in documents()


def test_a_fix_follows_its_file_its_lines_and_a_formatter(online, clone, brain):
    def anchor_after(files):
        commit(online, clone, files)
        assert snapshot(online, clone)["to_review"] == 0
        return brain.call("memory.inspect", id=claim)["anchors"][0]["path"]

    commit(online, clone, {"calc.py": BROKEN})
    claim = learn_the_fix(online, clone, brain)
    assert anchor_after({}) == "calc.py"
    online.git(clone, "mv", "calc.py", "sums.py")
    context = context_of(online.hook(Session(clone).prompt("pytest says add is wrong")))
    assert ("return a + b" in context, MARK in context) == (True, False)
    assert anchor_after({}) == "sums.py"
    assert anchor_after({"sums.py": "import lib.sums\n", "lib/plain.py": FIXED}) == "lib/plain.py"
    wrapped = FIXED.replace("return a + b", "return (\n        a\n        + b\n    )")
    assert anchor_after({"lib/plain.py": wrapped}) == "lib/plain.py"
    assert "add is wrong" in context_of(online.hook(Session(clone).read("lib/plain.py")))


def test_a_folders_claims_follow_its_rename(online, clone, brain):
    commit(online, clone, {"web/AGENTS.md": "Always run tests with vitest.", "web/a.ts": "let a;"})
    snapshot(online, clone)
    online.git(clone, "mv", "web", "site")
    commit(online, clone, {})
    assert snapshot(online, clone)["to_review"] == 0
    assert [claim["folder"] for claim in brain.call("memory.list")["items"]] == ["site"]


def test_a_branchs_snapshot_leaves_the_default_branchs_in_place(online, clone, brain):
    commit(online, clone, {"guide.md": "Deploys happen on Tuesdays."})
    snapshot(online, clone)
    online.git(clone, "switch", "--create", "spike")
    commit(online, clone, {"guide.md": "Deploys happen on Sundays."})
    assert "nothing was sent" in online.recollect("snapshot", cwd=clone).stdout
    found = brain.call("memory.recall", query="deploys")["items"]
    assert [item["text"] for item in found] == ["Deploys happen on Tuesdays."]


def test_a_repository_that_git_distrusts_gets_the_true_cause(online, clone):
    online.env["GIT_TEST_ASSUME_DIFFERENT_OWNER"] = "1"
    refused = online.recollect("snapshot", cwd=clone)
    assert (refused.returncode, "safe.directory" in refused.stderr) == (1, True)
