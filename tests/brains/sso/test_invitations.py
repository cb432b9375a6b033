import pytest
from allauth.socialaccount.models import SocialApp
from django.contrib.auth.models import User
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from brains.access import role_in
from brains.models import AuditEvent, Invitation, Role
from brains.services.members import set_role

NEWCOMER = {"username": "nia", "password1": "a long phrase", "password2": "a long phrase"}


def role_of(username, brain):
    return role_in(User.objects.get(username=username), brain)


def test_a_newcomer_makes_an_account_once(invite, manager, shop, client, who):
    link = invite("reader", label="Nia <b>")
    assert "as a reader" in client.get(link).text
    assert client.post(link, NEWCOMER)["Location"] == "/brains/shop/"
    assert (who(client), role_of("nia", shop)) == ("nia", Role.READER)
    assert "already been used" in Client().post(link, NEWCOMER | {"username": "twin"}).text
    assert not User.objects.filter(username="twin").exists()
    (listed,) = manager.api("invitation.list")["items"]
    assert (listed["state"], listed["accepted_by"]) == ("accepted", "nia")
    assert manager.api.refusal("invitation.revoke", id=listed["id"])[0] == 409
    actions = AuditEvent.objects.filter(brain=shop, action__startswith="invitation")
    assert [event.action for event in actions] == ["invitation.accept", "invitation.create"]


def test_the_link_is_shown_once_and_not_stored(invite, manager):
    secret = invite(label="Nia <b>").split("/")[-2]
    page = manager.browser.get("/brains/shop/members/").text
    assert "Nia &lt;b&gt;" in page
    assert (
        secret not in f"{page}{Invitation.objects.values().get()}{[*AuditEvent.objects.values()]}"
    )


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"username": "Manager"}, "already exists"),
        ({"password2": "another"}, "match"),
        ({"password1": "password", "password2": "password"}, "too common"),
    ],
)
def test_a_mistake_leaves_the_invitation_open(invite, client, change, error):
    assert error in client.post(invite(), NEWCOMER | change).text
    assert Invitation.objects.get().state == "open"


def test_a_signed_in_person_joins_only_by_asking(invite, outsider, shop):
    link = invite()
    assert "Join as outsider" in outsider.browser.get(link).text
    assert role_of("outsider", shop) is None
    outsider.browser.post(link)
    assert role_of("outsider", shop) is Role.WRITER


def test_it_never_lowers_a_role(invite, writer, shop):
    writer.browser.post(invite("reader"))
    assert (role_of("writer", shop), Invitation.objects.get().state) == (Role.WRITER, "open")


@pytest.mark.parametrize("is_restricted", [False, True])
def test_it_admits_by_single_sign_on_from_any_domain(
    invite, arrive, shop, who, settings, manager, superuser, is_restricted
):
    settings.SSO_ALLOWED_DOMAINS = ["acme.example"] if is_restricted else []
    link = invite(by=superuser if is_restricted else manager)
    claims = {"email": "guest@other.example", "email_verified": False}
    page = arrive("guest", at=link, form={"provider": "sso"}, **claims)
    assert (page["Location"], role_of("guest", shop)) == ("/brains/shop/", Role.WRITER)
    assert User.objects.get(username="guest").email == ""
    assert who(arrive("guest", **claims).client) == "guest"


@pytest.mark.parametrize("rule", ["domains", "a provider's domains", "single sign-on only"])
def test_where_sign_up_is_restricted_a_managers_link_admits_no_outsider(
    invite, arrive, settings, outsider, shop, client, rule
):
    settings.SSO_ALLOWED_DOMAINS = []
    link, accounts = invite(), User.objects.count()
    if rule == "a provider's domains":
        SocialApp.objects.create(provider="github", settings={"allowed_domains": ["acme.example"]})
    settings.SSO_ALLOWED_DOMAINS = ["acme.example"] if rule == "domains" else []
    settings.SSO_ONLY = rule == "single sign-on only"

    by_provider = arrive("guest", at=link, form={"provider": "sso"}, email="guest@other.example")
    assert "Ask a superuser for an invitation" in by_provider.text
    assert client.post(link, NEWCOMER).status_code == 403
    assert User.objects.count() == accounts

    outsider.browser.post(link)
    assert role_of("outsider", shop) is Role.WRITER


def test_a_managers_link_admits_a_newcomer_from_an_allowed_domain(invite, arrive, shop):
    arrive("ana", at=invite(), form={"provider": "sso"})
    assert role_of("ana", shop) is Role.WRITER


def test_a_superusers_link_makes_a_local_account_despite_allowed_domains(
    invite, configure, superuser, shop, client
):
    client.post(invite(by=superuser), NEWCOMER)
    assert role_of("nia", shop) is Role.WRITER


def test_revoking_it_during_the_sign_in_leaves_no_account(
    invite, idp, configure, settings, manager, client
):
    settings.SSO_ALLOWED_DOMAINS = []
    departure = client.post(invite(), {"provider": "sso"})
    manager.browser.post(f"/brains/shop/invitations/{Invitation.objects.get().pk}/revoke/")
    assert "was revoked" in idp.answer(client, departure, sub="late").text
    assert User.objects.count() == 1


def test_it_expires(invite, client):
    link = invite()
    Invitation.objects.update(expires_at=timezone.now())
    assert "has expired" in client.post(link, NEWCOMER).text
    assert client.get(link[:-3] + "/").status_code == 404


def test_it_ends_with_its_makers_role(invite, manager, shop, client):
    link = invite()
    set_role(shop, manager.user, Role.WRITER)
    assert "no longer manages" in client.post(link, NEWCOMER).text


def test_with_single_sign_on_only_it_makes_no_local_account(invite, configure, settings, client):
    settings.SSO_ONLY = True
    link = invite()
    assert "password1" not in client.get(link).text
    assert client.post(link, NEWCOMER).status_code == 403


def test_only_a_shared_brains_managers_invite(invite, manager, writer, outsider):
    invite(label="Nia")
    form = {"role": "manager", "days": 7}
    assert writer.browser.post("/brains/shop/members/invite/", form).status_code == 403
    assert "Nia" not in writer.browser.get("/brains/shop/members/").text
    assert outsider.api.refusal("invitation.revoke", id=str(Invitation.objects.get().pk))[0] == 404
    manager.browser.post("/brains/personal/members/invite/", form)
    assert Invitation.objects.count() == 1


def test_admin_lists_and_revokes(invite, superuser):
    invite(label="Nia")
    page, chosen = "/admin/brains/invitation/", Invitation.objects.get()
    assert chosen.digest not in superuser.browser.get(f"{page}{chosen.pk}/change/").text
    superuser.browser.post(page, {"action": "revoke", "_selected_action": chosen.pk})
    assert Invitation.objects.get().state == "revoked"


def test_the_members_page_makes_a_fixed_number_of_queries(invite, manager):
    browser, counts = manager.browser, []
    for size in (1, 4):
        for number in range(size):
            Client().post(invite(), NEWCOMER | {"username": f"nia-{size}-{number}"})
        with CaptureQueriesContext(connection) as queries:
            browser.get("/brains/shop/members/")
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_the_same_request_twice_joins_and_signs_in_both_times(invite, who):
    link, first, twin, guesser = invite(), Client(), Client(), Client()
    for browser in (first, first, twin):
        assert browser.post(link, NEWCOMER)["Location"] == "/brains/shop/"
        assert who(browser) == "nia"
    assert "already been used" in guesser.post(link, NEWCOMER | {"password1": "a guess"}).text
    assert who(guesser) is None
