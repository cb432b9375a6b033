import pytest

from memory.trees.imports import Resolver
from tests.support.database import tables_holding
from tests.support.sessions import A_FIX, SHOP, HostSession, edit, fails, passes
from tests.support.trees import snapshot

ADR = """# 3. Queue

## Status

Accepted

## Context

We must send mail, and might use Redis.

## Decision

We will keep jobs in PostgreSQL,
with django-q2.
"""
DECISION = "We will keep jobs in PostgreSQL, with django-q2."
INSTRUCTIONS = """# Agents

The shop sells tea.

- Never edit `schema.sql` by hand.
- Should we always squash?
- Money must be stored
  in cents.

```
never run this
```
"""


def statuses(person):
    return {claim["text"]: claim["status"] for claim in person.api.claims()}


def commit(number, message, **more):
    return {"id": f"{number:07}", "message": message, "at": "2026-03-01T00:00:00Z", **more}


def test_records_instructions_and_commits_teach_their_own_words(writer):
    files = {
        "docs/adr/0003-queue.md": ADR,
        "docs/adr/0004-cache.md": ADR.replace("Accepted", "Proposed").replace("jobs", "caches"),
        "AGENTS.md": INSTRUCTIONS,
        "README.md": "You must read this.",
        "tax.py": "def rate(): ...",
    }
    commits = [
        commit(
            1, "Fix double tax\n\nIt was added twice, because carts recalculate.", paths=["tax.py"]
        ),
        commit(2, "Add a logo\n\nIt is green, because tea is."),
    ]
    assert snapshot(writer.api, files, commits=commits)["learned"] == 4
    fix = "Fix double tax. It was added twice, because carts recalculate."
    rules = ["Never edit `schema.sql` by hand.", "Money must be stored in cents."]
    assert statuses(writer) == dict.fromkeys([DECISION, fix, *rules], "active")
    assert fix in HostSession(writer.agent).hook("file_read", paths=["tax.py"])["context"]
    again = snapshot(writer.api, files, commits=commits)
    assert (again["learned"], again["commits"]) == (0, 0)


def test_a_claim_follows_its_record_through_a_move_a_branch_and_a_change_of_status(writer):
    snapshot(writer.api, {"adr/3.md": ADR})
    snapshot(writer.api, {"docs/decisions/3.md": f"\n\n{ADR}"})
    [claim] = writer.api.claims(status="active")
    anchors = writer.api("memory.inspect", id=claim["id"])["anchors"]
    assert ("docs/decisions/3.md", 15, "c0ffee1", "main") in [
        (a["path"], a["line"], a["commit"], a["branch"]) for a in anchors
    ]
    replaced = {"docs/decisions/3.md": ADR.replace("Accepted", "Superseded by 9")}
    assert snapshot(writer.api, replaced, is_default_branch=False)["to_review"] == 0
    assert snapshot(writer.api, replaced)["to_review"] == 1
    assert statuses(writer) == {DECISION: "held"}
    snapshot(writer.api, {"docs/decisions/3.md": ADR})
    assert statuses(writer) == {DECISION: "active"}


def test_an_agent_snapshot_is_unverified_until_a_person_repeats_it_and_then_is_refused(writer):
    snapshot(writer.agent, {"adr/3.md": ADR})
    assert statuses(writer) == {DECISION: "unverified"}
    assert writer.api("tree.open", repository=SHOP)["files"] == {"adr/3.md": ""}
    snapshot(writer.api, {"adr/3.md": ADR})
    assert statuses(writer) == {DECISION: "active"}
    assert writer.agent.refusal("tree.open", repository=SHOP)[0] == 403


@pytest.mark.parametrize(("token", "status"), [("api", "held"), ("agent", "active")])
def test_a_gone_anchor_goes_to_review_and_accepting_drops_it(writer, token, status):
    HostSession(writer.agent).play(*A_FIX)
    caller = getattr(writer, token)
    [anchor] = caller("tree.open", repository=SHOP)["anchors"]
    assert (
        snapshot(caller, {}, gone_anchors=[anchor["id"]], is_default_branch=False)["to_review"] == 0
    )
    assert snapshot(caller, {}, gone_anchors=[anchor["id"]])["to_review"] == 1
    [claim] = writer.api("memory.review")["items"]
    assert (claim["status"], "calc.py" in claim["reason"]) == (status, True)
    context = HostSession(writer.agent).context_for("add is wrong in calc.py")
    assert ("possibly outdated" in context) == (status == "active")
    assert "has changed" in writer.browser.get("/brains/shop/review/").text

    writer.api("memory.accept", id=claim["id"])
    assert writer.api("memory.review")["items"] == []
    assert caller("tree.open", repository=SHOP)["anchors"] == []


def test_a_line_that_the_session_itself_replaced_is_no_anchor(writer):
    attempt, mended = edit(after="return a * b"), edit(before="return a * b", after="return b + a")
    HostSession(writer.agent).play(fails("pytest"), attempt, mended, passes("pytest", "1 passed"))
    anchors = writer.api("tree.open", repository=SHOP)["anchors"]
    assert [anchor["text"] for anchor in anchors if anchor["text"]] == ["return b + a"]


def test_restating_anothers_claim_adds_no_anchor(writer, teammate):
    arguments = {"text": "Rates are cached.", "repository": SHOP}
    claim = writer.api("memory.contribute", **arguments, anchors=[{"path": "tax.py"}])["id"]
    teammate.agent("memory.contribute", **arguments, anchors=[{"path": "none.py"}])
    assert [a["path"] for a in writer.api("memory.inspect", id=claim)["anchors"]] == ["tax.py"]
    for path in ("../up.py", "/etc/passwd", ".env"):
        assert (
            writer.api.refusal("memory.contribute", **arguments, anchors=[{"path": path}])[0] == 400
        )


def test_only_its_own_user_changes_a_folder(writer, teammate, manager, outsider):
    tree = writer.api("tree.open", folder_key="k", root="notes")["id"]
    assert teammate.api("tree.open", folder_key="k")["id"] != tree
    for operation in ("tree.update", "tree.finish", "tree.forget"):
        assert teammate.api.refusal(operation, id=tree)[0] == 403
        assert outsider.api.refusal(operation, id=tree)[0] == 404
    assert manager.api("tree.forget", id=tree) == {"files": 0}


def test_erasure_reaches_paths_symbols_anchors_and_the_graph(manager):
    code = 'import kestrel41\n\ndef kestrel41():\n    """About kestrel41."""'
    files = {
        "kestrel41.py": code,
        "b.py": code,
        "AGENTS.md": "# kestrel41\n\nNever call kestrel41 twice.",
    }
    snapshot(manager.api, files)
    assert "memory_graphsummary" in tables_holding("kestrel41")
    manager.api("memory.erase_text", text="kestrel41")
    assert tables_holding("kestrel41") == []


def test_an_erased_file_is_not_asked_for_again(manager):
    snapshot(manager.api, {"a.py": "def kestrel41(): ..."})
    manager.api("source.erase", id=manager.api("source.list")["items"][0]["id"])
    assert tables_holding("kestrel41") == []
    assert manager.api("tree.open", repository=SHOP)["files"]["a.py"]
    assert manager.api("source.stats")["trees"][0]["reasons"] == {"It was erased.": 1}


@pytest.mark.parametrize(
    ("path", "specifier", "target"),
    [
        ("src/shop/cart.py", "shop.tax.rate", "src/shop/tax.py"),
        ("src/shop/cart.py", ".tax", "src/shop/tax.py"),
        ("src/shop/api/v1.py", "..VERSION", "src/shop/__init__.py"),
        ("src/shop/cart.py", "tax", None),
        ("web/src/app.ts", "./cart.js", "web/src/cart.ts"),
        ("web/src/a/b.tsx", "@/ui", "web/src/ui/index.tsx"),
        ("web/src/app.ts", "cart", None),
        ("cmd/main.go", "git.example/acme/shop/internal/db", "internal/db/db.go"),
        ("cmd/main.go", "fmt", None),
        ("core/src/lib.rs", "self::net", "core/src/net/mod.rs"),
        ("core/src/net/mod.rs", "crate::tax::Rate", "core/src/tax.rs"),
        ("core/src/tax.rs", "super::Error", "core/src/lib.rs"),
        ("core/src/tax.rs", "std::fmt", None),
    ],
)
def test_an_import_leads_to_its_file(path, specifier, target):
    paths = """src/shop/__init__.py src/shop/tax.py web/src/cart.ts web/src/ui/index.tsx
        internal/db/db.go internal/db/db_test.go core/src/lib.rs core/src/net/mod.rs
        core/src/tax.rs"""
    assert Resolver(paths.split()).resolve(path, specifier) == ([target] if target else [])


def test_an_unmerged_branch_teaches_nothing(writer):
    switch = [commit(1, "Switch to MongoDB\n\nIt is needed because of scale.")]
    snapshot(writer.api, {"adr/3.md": ADR}, commits=switch, is_default_branch=False)
    assert statuses(writer) == {}
    snapshot(writer.api, {"adr/3.md": ADR})
    assert statuses(writer) == {DECISION: "active"}


def test_old_words_within_a_changed_meaning_keep_no_claim_active(writer):
    rule, narrowed = "Never use mocks in tests", "Never use mocks in tests of the ledger"
    snapshot(writer.api, {"adr/3.md": ADR, "AGENTS.md": rule})
    superseded = ADR.replace("Accepted", "Accepted\n\nSuperseded by [9](9.md)")
    snapshot(writer.api, {"adr/3.md": superseded, "AGENTS.md": narrowed})
    assert statuses(writer) == {DECISION: "held", rule: "held", narrowed: "active"}


def test_a_snapshot_takes_over_an_imported_file_and_forgetting_leaves_only_quotes(writer):
    arguments = {"title": "Limits", "ref": "docs/q.md", "repository": SHOP}
    writer.api("source.import", **arguments, text="The limit is ten.")
    files = {"docs/q.md": "The limit is twenty.", "adr/3.md": ADR}
    tree = snapshot(writer.api, files)["id"]
    assert writer.api.recalled("limit") == ["The limit is twenty."]
    writer.api("tree.forget", id=tree)
    assert (tables_holding("twenty"), tables_holding("Redis")) == ([], [])
    assert statuses(writer) == {DECISION: "held"}


def test_an_agents_snapshot_holds_a_claim_that_was_never_trusted(writer):
    anchors = [{"path": "tax.py", "text": "RATE = 19"}]
    writer.agent("memory.contribute", text="Tax is fixed.", repository=SHOP, anchors=anchors)
    [anchor] = writer.agent("tree.open", repository=SHOP)["anchors"]
    snapshot(writer.agent, {}, gone_anchors=[anchor["id"]])
    assert statuses(writer) == {"Tax is fixed.": "held"}


def test_excludes_belong_to_the_repository_whoever_sends_the_files(writer, teammate, manager):
    files = {"hr/pay.md": "Salaries rise."}
    writer.api("tree.open", repository=SHOP, excludes=["hr"])
    assert teammate.api("tree.open", repository=SHOP, excludes=[])["excludes"] == ["hr"]
    tree = snapshot(teammate.api, files)["id"]
    assert teammate.api.recalled("salaries") == []

    manager.browser.post("/brains/shop/sources/indexed/", {"tree": tree, "glob": "hr"})
    snapshot(teammate.api, files)
    assert teammate.api.recalled("salaries") == ["Salaries rise."]
