import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from memory.models import Source
from memory.templatetags.reading import from_first_match, highlight, mark_quotes
from tests.support.sessions import A_FIX, HostSession, passes, prompt, reply


@pytest.mark.parametrize(
    ("text", "query", "html"),
    [
        ("The deploys failed", "the deploying", "The <mark>deploys</mark> failed"),
        ("<b>a & amp</b>", "amp lt mark", "&lt;b&gt;a &amp; <mark>amp</mark>&lt;/b&gt;"),
        ("Run `make code`", "code", "Run <code>make <mark>code</mark></code>"),
        ("Café getUser", "cafe user", "<mark>Café</mark> <mark>getUser</mark>"),
        ("数据库迁移", "迁移", "数据库<mark>迁移</mark>"),
        ("\ufdd0plain", "(", "plain"),
    ],
)
def test_matches_are_marked_by_stem_in_escaped_text(text, query, html):
    assert highlight(text, query) == html


def test_a_long_result_begins_near_its_match():
    shown = from_first_match("filler " * 200 + "refunds", "refund")
    assert shown.startswith("…filler")
    assert len(shown) < 100


def test_overlapping_quotes_are_marked_once():
    assert mark_quotes("a<b c>", ["<b c", "b", "gone"]) == "a<mark>&lt;b c</mark>&gt;"


def search(person, **query):
    return person.browser.get("/brains/shop/search/", query, headers={"HX-Request": "true"}).text


@pytest.mark.parametrize("typed", ["dep", "deploym", "deployments"])
def test_a_half_typed_word_finds_its_matches(writer, typed):
    writer.api("memory.contribute", text="Deployment is at noon.")
    assert "<mark>Deployment</mark>" in search(writer, q=typed)


def test_a_word_is_not_completed_from_hidden_text(writer, teammate):
    HostSession(writer.agent).post(prompt("Look at kestrel."))
    assert "<mark>kestrel</mark>" in search(writer, q="kest")
    assert "kestrel" not in search(teammate, q="kest")


def test_search_filters_by_kind_and_names_a_bad_filter(writer):
    writer.api("memory.contribute", text="Refunds use Stripe.", kind="decision")
    writer.api("source.import", title="Guide", text="Refunds are slow.")
    for kind, expected in {"decision": (True, False), "passage": (False, True)}.items():
        text = search(writer, q="refunds", kind=kind)
        assert ("Stripe" in text, "slow" in text) == expected
    assert "kind" in search(writer, q="refunds", kind="rumour").partition('role="alert"')[2]


def session_page(browser, **query):
    return browser.get(Source.objects.get(kind="session").get_absolute_url(), query)


def test_a_timeline_shows_each_turn_with_its_calls_and_claims(writer):
    HostSession(writer.agent).play(prompt("Hello <b>there</b>"), reply("Hi."), *A_FIX)
    page = session_page(writer.browser)
    greeting, fixing = page.context["timeline"].turns
    assert (greeting.claims, "fix" in [claim.kind for claim in fixing.claims]) == ([], True)
    assert [(len(step.passages), step.failures) for step in fixing.steps] == [
        (1, 0),
        (3, 1),
        (1, 0),
    ]
    assert "Hello &lt;b&gt;there" in page.text
    assert '<details class="calls">' in page.text
    assert 'failed" id="p3" open' in session_page(writer.browser, at=3).text


def test_a_shared_timeline_hides_its_authors_personal_claims(manager, writer, teammate):
    manager.api("policy.set_capture", share_sessions=True)
    HostSession(writer.agent).play(prompt("I prefer tabs over spaces."))
    assert "Learned preference" in session_page(writer.browser).text
    shared = session_page(teammate.browser).text
    assert ("prefer tabs" in shared, "Learned preference" in shared) == (True, False)


def test_a_long_session_is_paged_in_a_fixed_number_of_queries(writer):
    session, browser, counts = HostSession(writer.agent), writer.browser, []
    more = [prompt("Remember: invoices round half-even."), *[passes("ls")] * 110]
    for events in (A_FIX, more):
        session.play(*events)
        with CaptureQueriesContext(connection) as queries:
            page = session_page(browser)
        counts.append(len(queries))
    assert counts[0] == counts[1]
    assert "?at=100" in page.text
    assert "Turn 2, continued" in session_page(browser, at=100).text
    assert "nothing this far in" in session_page(browser, at=900).text


def test_accepting_in_bulk_does_not_keep_both_sides_of_a_contradiction(writer):
    writer.api("memory.contribute", text="The staging port is 8100.")
    rival = writer.agent("memory.contribute", text="The staging port is 8200.")
    form = {"action": "accept", "claim": f"{rival['id']}:1"}

    def decide(**more):
        return writer.browser.post("/brains/shop/review/decide/", form | more, follow=True).text

    assert "Decide that one by itself" in decide(bulk="")
    assert "Accepted 1 claim." in decide()


def test_search_shows_a_wiki_page_as_one_without_its_markup(writer):
    text = "## Owners\n\n| Part | Who |\n|---|---|\n| Refunds | [[On call]] |"
    writer.api("page.create", title="Refunds", text=text)

    page = writer.browser.get("/brains/shop/search/", {"q": "refunds"}).text

    assert "Wiki page" in page
    assert page.count("<mark>Refunds</mark>") == 2
    assert [mark for mark in ("##", "|---", "[[") if mark in page] == []
