"""Every page of the portal, for every kind of visitor."""

import pytest
from django.test import Client
from django.urls import reverse

from config.urls import urlpatterns
from tests.support.provider import add_provider
from tests.support.runners import connect_demo
from tests.support.sessions import A_FIX, HostSession, prompt

MARKUP = "<img src=x onerror=alert(1)>"


def routes(patterns, inherited=()):
    for pattern in patterns:
        parts = [*inherited, *pattern.pattern.regex.groupindex]
        if hasattr(pattern, "url_patterns"):
            yield from routes(pattern.url_patterns, parts)
        else:
            yield pattern.name, parts


PAGES = dict(routes(entry for entry in urlpatterns if not str(entry.pattern)))


def invite(manager, label):
    manager.browser.post(
        reverse("invite", args=["shop"]), {"role": "reader", "label": label, "days": 7}
    )
    return manager.api("invitation.list")["items"][0]["id"]


@pytest.fixture
def address(manager, shop):
    shop.name = MARKUP
    shop.save()
    HostSession(manager.agent).play(prompt(f"Remember: keep `{MARKUP}` and {MARKUP}"), *A_FIX)
    manager.agent("memory.contribute", text=MARKUP + " held", evidence=[{"quote": MARKUP + "?"}])
    add_provider(manager.brain, name="local", protocol="openai")
    manager.agent("coordination.announce", goal=MARKUP, files=[MARKUP], repository=MARKUP)
    connect_demo(manager, {"name": MARKUP, "description": MARKUP})
    manager.api("group.grant", group="demo", user="manager", right="use")
    page = manager.api("page.create", title=MARKUP, text=f"{MARKUP} [[{MARKUP}]]")
    manager.api("comment.add", page=page["id"], text=f"{MARKUP} @{MARKUP}")
    parts = {
        "page_id": page["id"],
        "attachment_id": manager.api(
            "attachment.add", page=page["id"], filename=MARKUP, content_base64="QQ=="
        )["id"],
        "proposal_id": manager.agent("page.propose", id=page["id"], text=MARKUP, note=MARKUP)["id"],
        "number": 1,
        "invitation_id": invite(manager, MARKUP),
        "name": manager.api("skills.publish", files={"demo/SKILL.md": MARKUP})["name"],
        "call_id": manager.agent(
            "mcp.call", connection="demo", tool=MARKUP, arguments={MARKUP: MARKUP}, wait=0
        )["id"],
        "slug": "shop",
        "claim_id": manager.api("memory.contribute", text=MARKUP, environment=MARKUP)["id"],
        "source_id": manager.api("source.import", title=MARKUP, text=MARKUP)["id"],
        "device_id": manager.api("token.list")["items"][0]["device_id"],
        "token_id": manager.token(name=MARKUP).id,
    }
    exceptions = {"page": {"name": page["slug"]}, "cited_page": {"source_id": page["source"]}}
    parts |= {"prefix": parts["claim_id"][:8], "position": 0, "issuer": "any"}
    exceptions["short_passage"] = {"prefix": parts["source_id"][:8]}
    return lambda name: reverse(
        name, kwargs={part: parts[part] for part in PAGES[name]} | exceptions.get(name, {})
    )


def test_no_page_opens_without_signing_in(client, address):
    for name in PAGES:
        for response in (client.get(address(name)), client.post(address(name))):
            assert response["Location"].startswith("/accounts/login/"), name


def test_no_page_of_a_brain_opens_for_an_outsider(outsider, address):
    browser = outsider.browser
    for name in (name for name, parts in PAGES.items() if "slug" in parts):
        assert browser.post(address(name)).status_code == 404, name


def test_every_page_shows_users_text_as_text(manager, address):
    browser = manager.browser
    for name in PAGES:
        response = browser.get(address(name), {"q": MARKUP + "\x00"}, follow=True)
        if response.status_code != 405:
            assert response.status_code == 200, name
            assert MARKUP not in response.getvalue().decode(), name
            policy = "sandbox" if name == "attachment" else "default-src 'self'"
            assert policy in response["Content-Security-Policy"]


def test_an_expired_session_reloads_the_page_instead_of_swapping_sign_in(client, shop):
    response = client.get("/brains/shop/search/", headers={"HX-Request": "true"})
    assert response["HX-Refresh"] == "true"


def test_an_expired_session_leaves_a_typed_form_on_the_page(client, shop):
    response = client.post("/brains/shop/wiki/new/", headers={"HX-Request": "true"})
    assert (response.status_code, "signedOut" in response["HX-Trigger"]) == (204, True)


def test_a_stale_form_is_explained_and_stays_on_the_page(manager):
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(manager.user)

    assert browser.post("/new-brain/", headers={"HX-Request": "true"}).status_code == 204
    refused = browser.post("/new-brain/")
    assert (refused.status_code, "Go back and reload" in refused.text) == (403, True)


def test_sign_up_is_closed(client, db, django_user_model):
    form = {"username": "eve", "password1": "long enough 1", "password2": "long enough 1"}
    assert "closed" in client.post("/accounts/signup/", form).text.lower()
    assert not django_user_model.objects.exists()
