from datetime import timedelta

from django.utils import timezone

from memory.llm.backlog import today
from memory.models import Claim
from tests.support.runners import connect_demo
from tests.support.sessions import A_FIX, HostSession


def home(person):
    return person.browser.get("/brains/shop/").context


def test_the_checklist_ticks_itself_off_and_then_goes(manager, shop):
    def ticks():
        return [step.done for step in home(manager)["steps"]]

    def poll():
        return manager.browser.get("/brains/shop/?steps_left=2", headers={"HX-Request": "true"})

    assert ticks() == [False] * 3
    manager.agent("token.renew")
    assert ticks() == [True, False, False]
    assert poll().status_code == 204
    HostSession(manager.agent).play(*A_FIX)
    assert (ticks(), poll()["HX-Refresh"]) == ([True, True, False], "true")
    HostSession(manager.agent).context_for("AssertionError: add is wrong")
    assert ticks() == []


def test_charts_count_each_day_of_two_weeks(manager, shop):
    for text, days_ago in (("Tabs win.", 0), ("Caches are warm.", 3), ("Queues are short.", 14)):
        claim = Claim.objects.filter(pk=manager.api("memory.contribute", text=text)["id"])
        claim.update(created_at=timezone.now() - timedelta(days=days_ago))
    shop.spend.create(day=today() - timedelta(days=13), tokens=900)
    HostSession(manager.agent).context_for("Are the caches warm?")

    learned, recalled, calls, tokens = home(manager)["charts"]

    assert [bar.total for bar in learned.bars] == [0] * 10 + [1, 0, 0, 1]
    assert (learned.total, recalled.total, calls.total, tokens.bars[0].total) == (2, 1, 0, 900)


def test_a_retired_rules_claims_need_attention_until_they_are_reviewed(manager, reader):
    manager.api("memory.contribute", text="Caches are warm.")
    Claim.objects.update(by_retired_rule=True, reviewed_at=None)

    page = manager.browser.get("/brains/shop/").text

    assert "1 claim from a retired rule waits for review." in page
    assert 'href="/brains/shop/review/?retired=true"' in page
    assert home(reader)["concerns"] == []
    Claim.objects.update(reviewed_at=timezone.now())
    assert home(manager)["concerns"] == []


def test_each_reader_is_asked_only_what_is_theirs_to_see(manager, reader):
    manager.agent("memory.contribute", text="Caches are warm.", evidence=[{"quote": "Unsaid."}])
    connect_demo(manager)
    manager.api("connection.approve", name="demo", approval="manager")
    manager.api("group.grant", group="demo", user="manager", right="use")
    manager.agent("mcp.call", connection="demo", tool="echo", wait=0)
    manager.agent("coordination.announce", goal="Split the cart")

    assert [concern.text for concern in home(manager)["concerns"]] == [
        "1 claim waits for review.",
        "1 tool call waits for approval.",
    ]
    assert home(reader)["concerns"] == []
    assert "Split the cart" in reader.browser.get("/brains/shop/").text


def test_a_personal_claim_does_not_count_on_an_empty_brains_home(manager):
    manager.api.at("personal")("memory.contribute", text="I like tea.")
    context = manager.browser.get("/brains/shop/").context
    assert (context["steps"][1].done, context["charts"][0].total) == (False, 0)
