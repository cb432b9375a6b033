import re
from copy import copy
from uuid import uuid4

import pytest
from django.utils import timezone

from memory.claims.revising import set_text
from memory.models import Claim
from memory.search.index import index_claim
from recollect_client._hosts.registry import host_named
from tests.support.sessions import SHOP, HostSession, edit, prompt
from tests.support.trees import snapshot

RULE = "Always write commit subjects in the imperative"
TRAP = "The sandbox of the payment provider forgets its cards each night."


def write(person, text, **more):
    return person.api("memory.contribute", text=text, **{"repository": SHOP} | more)["id"]


def briefing(person, **more):
    return HostSession(person.agent, **more).hook("session_start")["context"]


def crowd(person, count=70):
    """Contribute one claim and copy it, since comparing so many similar ones is slow."""
    text = "Widget {} is cached under key {}. " + "It is old. " * 9
    first = Claim.objects.get(pk=write(person, text.format(0, 0), files=["widgets/w0.py"]))
    copies = [copy(first) for _ in range(1, count)]
    for number, claim in enumerate(copies, 1):
        claim.pk, claim.files, claim.valid_from = uuid4(), [f"widgets/w{number}.py"], timezone.now()
        set_text(claim, text.format(number, number * 7))
    for claim in Claim.objects.bulk_create(copies):
        index_claim(claim)


def test_a_standing_rule_is_in_context_from_the_start(writer, reader):
    HostSession(writer.agent).play(prompt(f"{RULE}."))
    session = HostSession(reader.agent)
    answer = session.hook("session_start")
    assert RULE in answer["context"]
    assert answer["summary"] == "Recollect recalled 1 constraint."
    assert session.context_for("fix the typo and push") == ""


def test_other_claims_are_headlines_that_can_be_opened(writer, reader):
    named = write(writer, TRAP, applies_when="Card tests fail <in> the morning")
    plain = write(writer, "Invoices are numbered by year.\nThere is no gap.")
    context = briefing(reader)
    assert f"\n{named[:8]} Card tests fail &lt;in> the morning\n" in context
    assert f"\n{plain[:8]} Invoices are numbered by year. There is no gap.\n" in context
    assert TRAP not in context


def test_an_unverified_headline_is_marked_and_only_its_authors(writer, reader):
    writer.agent("memory.contribute", text=TRAP, repository=SHOP)
    assert f"(unverified) {TRAP}" in briefing(writer)
    assert "sandbox" not in briefing(reader)


def test_a_crowded_briefing_keeps_its_rules_and_names_what_it_leaves_out(writer, reader):
    write(writer, RULE, standing=True)
    crowd(writer)
    context = briefing(reader)
    shown = len(re.findall(r"(?m)^[0-9a-f]{8} .*Widget", context))
    assert 4000 < len(context.encode()) <= 4750
    assert f"  {RULE}\n" in context
    assert f"Left out: {70 - shown} more. memory.recall finds them. Topics: widgets/." in context


def test_claims_that_were_used_or_concern_current_work_outlast_newer_ones(writer, reader):
    used = write(writer, TRAP, files=["pay/cards.py"])
    near = write(writer, "Tax is rounded for each line.", files=["tax/rates.py"])
    idle = write(writer, "Mail goes through the relay. " * 5, files=["mail/send.py"])
    assert TRAP in HostSession(reader.agent).hook("file_read", paths=["pay/cards.py"])["context"]
    HostSession(writer.agent).post(edit("tax/totals.py"))
    crowd(writer)
    context = briefing(writer)
    assert [each[:8] in context for each in (used, near, idle)] == [True, True, False]


def test_past_its_limits_a_briefing_still_lists_what_is_used_and_counts_all(
    writer, reader, monkeypatch
):
    monkeypatch.setattr("memory.delivery.priority._MOST_CONSIDERED", 8)
    monkeypatch.setattr("memory.delivery.briefing._MOST_HEADLINES", 5)
    used = write(writer, TRAP, files=["pay/cards.py"])
    HostSession(reader.agent).hook("file_read", paths=["pay/cards.py"])
    crowd(writer, 20)
    context = briefing(reader)
    assert re.findall(r"Widget (\d+)", context) == ["19", "18", "17", "16"]
    assert (used[:8] in context, "Left out: 16 more" in context) == (True, True)


def test_rules_beyond_the_budget_become_headlines_or_are_counted(writer, reader):
    long_rule = write(writer, "Never deploy on Friday. " + "It broke. " * 300, standing=True)
    write(writer, "Never deploy at night. " + "It hurt. " * 300, standing=True)
    context = briefing(reader)
    assert context.count("It hurt.") == 300
    assert f"\n{long_rule[:8]} Never deploy on Friday." in context


@pytest.mark.parametrize(
    ("host", "shown"), [("claude-code", []), ("codex", ["fonts"]), ("gemini", ["schema", "fonts"])]
)
def test_what_the_host_loads_itself_is_left_out(writer, host, shown):
    files = {"AGENTS.md": "Never edit the schema by hand.", "CLAUDE.md": "Never add more fonts."}
    snapshot(writer.api, files)
    session = HostSession(writer.agent, host=host)
    loaded = {"loaded_files": host_named(host).loaded_files}
    context = session.hook("session_start", **loaded)["context"]
    question = "Should we never edit the schema by hand?"
    context += session.hook("prompt", prompt=question, **loaded)["context"]
    assert [word for word in ("schema", "fonts") if word in context] == shown


def test_new_claims_are_announced_once(writer, reader):
    session = HostSession(reader.agent)
    session.hook("session_start")
    trap = write(writer, TRAP, applies_when="Card tests fail")
    write(writer, RULE, standing=True)
    context = session.context_for("go on")
    assert (f"{trap[:8]} Card tests fail" in context, RULE in context) == (True, True)
    assert session.context_for("go on") == ""


def test_a_flood_of_new_claims_is_counted_and_does_not_trickle_on(writer, reader):
    session = HostSession(reader.agent)
    session.hook("session_start")
    crowd(writer, 20)
    context = session.context_for("go on")
    assert f"New and left out: {20 - context.count(' Widget ')} more" in context
    assert session.context_for("go on") == ""


def test_the_briefing_returns_after_compaction_but_not_on_resuming(writer, reader):
    write(writer, RULE, standing=True)
    session = HostSession(reader.agent)
    sources = ("startup", "resume", "compact", "resume")
    shown = [RULE in session.hook("session_start", source=each)["context"] for each in sources]
    assert shown == [True, False, True, False]


def test_each_subagent_has_a_context_of_its_own(writer, reader):
    write(writer, RULE, standing=True)
    write(writer, TRAP, files=["pay.py"])
    session = HostSession(reader.agent)
    session.hook("session_start")
    for subagent in ("first", "second"):
        assert RULE in session.hook("subagent_start", subagent=subagent)["context"]
        assert TRAP in session.hook("file_read", paths=["pay.py"], subagent=subagent)["context"]
    assert TRAP in session.hook("file_read", paths=["pay.py"])["context"]


def test_a_session_whose_start_was_missed_is_briefed_with_its_first_prompt(writer, reader):
    write(writer, RULE, standing=True)
    session = HostSession(reader.agent)
    assert [RULE in session.hook("prompt", prompt="go")["context"] for _ in "12"] == [True, False]


def test_a_late_briefing_that_is_full_still_names_the_task(writer, reader):
    crowd(writer)
    answer = HostSession(reader.agent).hook("prompt", prompt="go")
    assert "Left out: " in answer["context"]
    assert "Pass task=" in answer["context"]


def test_feedback_moves_a_headline(writer, reader):
    helped, plain, wrong = (
        write(writer, f"The {name} is blue.") for name in ("van", "logo", "cup")
    )
    writer.agent("memory.feedback", id=helped, verdict="helped")
    writer.agent("memory.feedback", id=wrong, verdict="wrong")
    assert re.findall(r"(?m)^[0-9a-f]{8}", briefing(reader)) == [helped[:8], plain[:8], wrong[:8]]
