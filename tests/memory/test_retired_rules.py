"""Claims that were stored under format version 1, by rules that are gone."""

from importlib import import_module

import pytest
from django.apps import apps

from memory.claims.evidence import Evidence
from memory.learning.findings import Finding, record_finding
from memory.models import Claim, Revision, Source
from tests.support.sessions import HostSession, fails, prompt, reply

ERROR = "tax.py:3:1: undefined: rate"
# What was said or run, and the claim that version 1 made of it.
RETIRED = [
    (prompt("No, the tax table is in tax.py."), "fact", "the tax table is in tax.py."),
    (prompt("Each tax row must have a button"), "constraint", "Each tax row must have a button"),
    (reply("The cause is the tax cache."), "investigation", "The cause is the tax cache."),
    (fails("make", "Files: tax.py"), "handover", "Files: tax.py"),
    (fails("make", ERROR), "fix", f"`make` failed with `{ERROR}`. Fix: in `tax.py`, added `rate`."),
]
KEPT = [
    (prompt("Remember: we chose Stripe for tax"), "decision", "we chose Stripe for tax"),
    (prompt("Never round tax twice."), "constraint", "Never round tax twice."),
    (
        fails("make", "KeyError: 'vat' in tax.py"),
        "fix",
        "`make` failed with `KeyError: 'vat'`. Fix: in `tax.py`, added `vat`. Then it passed.",
    ),
]


@pytest.fixture
def upgraded(writer):
    for event, kind, text in RETIRED + KEPT:
        HostSession(writer.agent).post(event)
        source = Source.objects.latest("created_at")
        passage = source.passages.get()
        is_copy = text in passage.text and not passage.text.startswith("Remember")
        finding = Finding(kind, text, [Evidence(text if is_copy else passage.text, passage)])
        assert record_finding(source, finding, Claim.Proposer.RULE).status == "active"
    writer.agent("memory.contribute", text="Coupons expire.", evidence=[{"quote": "Unsaid"}])
    Claim.objects.update(basis="", reason_code="")
    Revision.objects.update(reason_code="")
    import_module("memory.migrations.0009_upgrade_claims").upgrade_claims(apps, None)


def pushed(person):
    hooks = [
        HostSession(person.agent).hook("session_start"),
        HostSession(person.agent).hook("file_read", paths=["tax.py"]),
        HostSession(person.agent).hook("command_failed", command="make", output=ERROR),
    ]
    prompts = (HostSession(person.agent).context_for(text) for _, _, text in RETIRED + KEPT)
    context = "".join([*(hook["context"] for hook in hooks), *prompts])
    return [text for _, _, text in RETIRED + KEPT if text in context]


def test_they_stay_whole_and_answer_a_recall_but_are_not_pushed(upgraded, reader):
    assert pushed(reader) == [text for _, _, text in KEPT]
    for _, _, text in RETIRED:
        assert text in reader.agent.recalled(text)


def test_the_upgrade_fills_in_codes_bases_and_standing_rules(upgraded, writer):
    claims = {claim["text"]: claim for claim in writer.api.claims()}
    assert claims["Coupons expire."]["reason_code"] == "quote_not_found"
    assert Revision.objects.exclude(reason_code="").get().text == "Coupons expire."
    assert [claims[text]["basis"] for _, _, text in KEPT] == ["person", "person", "result"]
    assert [text for text, claim in claims.items() if claim["standing"]] == [KEPT[1][2]]


def test_review_offers_them_in_bulk(upgraded, writer, reader):
    assert "From retired rules" in writer.browser.get("/brains/shop/review/").text
    listed = writer.api("memory.review", retired=True)["items"]
    page = writer.browser.get("/brains/shop/review/?retired=true").text
    *others, table = keys = [f"{claim['id']}:{claim['revision']}" for claim in listed]
    assert (len(keys), all(key in page for key in keys)) == (len(RETIRED), True)

    for action, chosen in (("accept", [table]), ("withdraw", others)):
        form = {"action": action, "claim": chosen, "bulk": "", "reason": "Tidying up"}
        writer.browser.post("/brains/shop/review/decide/", form)

    assert writer.api("memory.review")["retired"] == 0
    assert pushed(reader) == [text for _, _, text in RETIRED[:1] + KEPT]
