"""Claims that belong to a branch, a folder or one repository."""

import pytest

from tests.support.sessions import SHOP, HostSession, prompt, run_jobs
from tests.support.trees import snapshot

MONOREPO = {
    "AGENTS.md": "Always run tests with tox.",
    "billing/AGENTS.md": "Always run tests with pytest.",
    "web/AGENTS.md": "Always run tests with vitest.",
    "docs/AGENTS.md": "Build the site with mkdocs.",
    "web/app.ts": "export const app = 1;",
}
CLONE = {"repository": SHOP, "clone": "laptop"}


def on_branch(person, name="spike"):
    return HostSession(person.agent, branch=name, unmerged=True)


def save(session, text, **fields):
    session.post(prompt(text))
    evidence = [{"quote": text}]
    return session.caller(
        "memory.contribute", text=text, evidence=evidence, task=session.task, **fields
    )


def report(person, state, name="spike", **more):
    return person.agent(
        "checkout.report", **CLONE, branches=[{"name": name, "state": state, **more}]
    )


def test_the_nearest_instruction_file_wins_and_folders_do_not_conflict(writer, reader):
    snapshot(writer.api, MONOREPO)
    assert writer.api("memory.review")["waiting"] == 0
    context = HostSession(reader.agent).context_for("Add a test for web/app.ts")
    assert "vitest" in context
    assert "pytest" not in context
    found = reader.agent.recalled("How do I run the tests for web/app.ts?")
    assert found[0] == MONOREPO["web/AGENTS.md"]
    assert not any("pytest" in text for text in found)


def test_a_file_brings_its_folders_rules_or_else_its_instructions(writer, reader):
    snapshot(writer.api, MONOREPO)
    session = HostSession(reader.agent)
    assert "with pytest" not in session.hook("session_start")["context"]
    context = session.hook("file_edit", paths=["billing/tax/rates.py"])["context"]
    assert "only in billing/" in context
    assert "vitest" not in context
    assert "mkdocs" in session.hook("file_read", paths=["docs/index.md"])["context"]


def test_what_is_said_in_a_package_stays_there_unless_it_is_about_the_team(writer, reader):
    rules = ("Always run tests with pytest.", "Always write commit subjects in the imperative.")
    HostSession(writer.agent, folder="billing").play(*map(prompt, rules))
    writer.api(
        "memory.contribute", text="Always run tests with tox.", standing=True, repository=SHOP
    )
    billing, web = (
        HostSession(reader.agent, folder=f).hook("session_start")["context"]
        for f in ("billing", "web")
    )
    assert [word in billing for word in ("pytest", "imperative", "tox")] == [True, True, False]
    assert [word in web for word in ("pytest", "imperative", "tox")] == [False, True, True]


def test_a_folder_needs_a_repository(writer):
    assert (
        "needs a repository" in writer.api.refusal("memory.contribute", text="Hi.", folder="web")[1]
    )


@pytest.mark.parametrize(
    ("text", "fields", "branch"),
    [
        ("Sessions are kept in Redis.", {"kind": "decision"}, "spike"),
        ("Sessions are kept in Redis.", {"every_branch": True}, None),
        ("Never log card numbers.", {"kind": "constraint"}, None),
        ("Pull requests need two approvals.", {"kind": "decision"}, None),
        ("The VPN drops long uploads.", {}, None),
        ("The deploy hook in hooks.py skips tags.", {}, "spike"),
    ],
)
def test_only_a_claim_about_code_carries_its_branch(writer, text, fields, branch):
    assert save(on_branch(writer), text, **fields)["branch"] == branch


def test_a_rule_learns_the_branch_that_was_checked_out_when_it_was_said(writer):
    session = on_branch(writer)
    session.post(prompt("Remember: sessions are kept in Redis."))
    session.session |= {"branch": "main", "unmerged": False}
    session.play(prompt("Remember: invoices round half-even."))
    assert {claim["text"][:8]: claim["branch"] for claim in writer.api.claims()} == {
        "sessions": "spike",
        "invoices": None,
    }


@pytest.mark.parametrize("how", ["in words", "by replaces", "as a value"])
def test_a_branchs_claim_replaces_nothing_until_it_is_merged(writer, reader, how):
    typed = {"predicate": "database", "subject": "orders"} if how == "as a value" else {}
    values = [{"value": value} if typed else {} for value in ("MySQL", "Postgres")]
    old = writer.api(
        "memory.contribute", text="We use MySQL.", repository=SHOP, **typed, **values[0]
    )
    more = {"replaces": old["id"]} if how == "by replaces" else {}
    save(on_branch(writer), "We switched from MySQL to Postgres.", **typed, **values[1], **more)
    answer = reader.agent("memory.recall", query="MySQL")
    assert [item["disputed"] for item in answer["items"]] == [False, False]
    assert "UNMERGED: true only on branch spike" in answer["context"]

    assert report(writer, "merged")["merged"] == 1
    run_jobs()
    [item] = reader.agent("memory.recall", query="MySQL")["items"]
    assert (item["text"], item["branch"]) == ("We switched from MySQL to Postgres.", None)


def test_only_its_own_user_abandons_a_branch_and_a_late_merge_undoes_that(writer, teammate):
    claim = save(on_branch(writer), "Sessions are kept in Redis.")["id"]
    assert report(teammate, "abandoned", user="writer")["retired"] == 0
    assert report(teammate, "abandoned")["retired"] == 0
    assert report(writer, "abandoned")["retired"] == 1
    retired = teammate.api("memory.inspect", id=claim)
    assert (retired["status"], retired["reason_code"]) == ("forgotten", "branch_abandoned")
    assert writer.agent.recalled("Redis") == []

    assert report(teammate, "merged", user="writer")["merged"] == 1
    assert teammate.agent.recalled("Redis") == ["Sessions are kept in Redis."]


def test_restoring_an_abandoned_branchs_claim_makes_it_everyones(writer):
    claim = save(on_branch(writer), "Redis loses sessions on a restart.")["id"]
    report(writer, "abandoned")
    restored = writer.api("memory.restore", id=claim)
    assert (restored["status"], restored["branch"]) == ("active", None)


@pytest.mark.parametrize("by_rule", [True, False])
def test_a_preference_for_this_repository_stays_there(writer, by_rule):
    said = "In this repo I prefer two-space indents."
    if by_rule:
        HostSession(writer.agent).play(prompt(said))
    else:
        save(HostSession(writer.agent), said, personal=True)
    assert "two-space" in HostSession(writer.agent).hook("session_start")["context"]
    elsewhere = HostSession(writer.agent, "git.example/acme/blog")
    assert "two-space" not in elsewhere.hook("session_start")["context"]
    renamed = HostSession(writer.agent, "git.example/acme/store", formerly=[SHOP])
    assert "two-space" in renamed.hook("session_start")["context"]
