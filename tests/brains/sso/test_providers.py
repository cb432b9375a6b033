import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from urllib.parse import parse_qs, urlsplit

import pytest
from allauth.account.models import EmailAddress
from allauth.socialaccount.models import SocialAccount, SocialApp
from allauth.socialaccount.providers.github.views import GitHubOAuth2Adapter
from allauth.socialaccount.providers.google.views import GoogleOAuth2Adapter
from django.contrib.auth.models import Group, Permission, User
from django.test import Client

from brains.models import AuditEvent, GroupMapping, Role
from brains.services.members import set_role
from config import env
from config.launcher.errors import LaunchError

LINK = "/accounts/providers/sso/link/"
UNLINK = "/accounts/providers/sso/unlink/"
ADD = "/admin/socialaccount/socialapp/add/"
OKTA = "/accounts/providers/okta/start/"


def groups_of(username):
    return sorted(Group.objects.filter(user__username=username).values_list("name", flat=True))


@pytest.fixture
def okta_form(idp, configure):
    client = idp.register("http://testserver/accounts/oidc/okta/callback/")
    return {
        "provider": "openid_connect",
        "name": "Okta",
        "provider_id": "okta",
        "server_url": idp.url,
        "client_id": client["client_id"],
        "client_secret": client["client_secret"],
        "allowed_domains": "@Partner.example",
    }


@pytest.fixture
def okta(superuser, okta_form):
    assert superuser.browser.post(ADD, okta_form).status_code == 302
    return SocialApp.objects.get()


def test_a_verified_address_in_an_allowed_domain_gets_one_account(arrive, who):
    first = arrive("ana", form={"next": "/new-brain/"})
    assert (first["Location"], who(first.client)) == ("/new-brain/", "ana")
    assert who(arrive("ana", email="renamed@acme.example").client) == "ana"
    user = User.objects.get()
    assert (user.email, user.is_staff) == ("renamed@acme.example", False)
    assert not user.has_usable_password()
    assert first.client.get("/accounts/password/set/")["Location"] == "/accounts/"


def test_next_cannot_lead_to_another_site(arrive):
    assert arrive("ana", form={"next": "https://elsewhere.example/"})["Location"] == "/"


@pytest.mark.parametrize(
    ("claims", "reason"),
    [
        ({"email": "ana@other.example"}, "not in a domain"),
        ({"email": "ana@notacme.example"}, "not in a domain"),
        ({"email": "ana@sub.acme.example"}, "not in a domain"),
        ({"email_verified": False}, "no verified address"),
        ({"email_verified": "false"}, "no verified address"),
        ({"email_verified": None}, "no verified address"),
        ({"email": None}, "no verified address"),
    ],
)
def test_nobody_else_gets_an_account(arrive, claims, reason):
    page = arrive("ana", **claims)
    assert (page.status_code, User.objects.count()) == (403, 0)
    assert reason in page.text


def test_with_no_allowed_domain_nobody_signs_up(arrive, settings):
    settings.SSO_ALLOWED_DOMAINS = []
    assert arrive("ana").status_code == 403


def test_a_trusted_address_signs_up_but_never_links(arrive, configure, who):
    configure(TRUST_ADDRESSES="true")
    arrive("ana")
    twin = arrive("twin", email="ana@acme.example", email_verified=None)
    assert who(twin.client) == "ana2"
    assert arrive("bo", email_verified=False).status_code == 403


def test_a_username_that_is_taken_is_not_taken_over(arrive, superuser, who):
    assert who(arrive("ana", preferred_username="SuperUser").client) == "SuperUser2"


def test_an_address_that_is_unverified_here_links_nothing(arrive, writer, who):
    User.objects.filter(username="writer").update(email="Ana@acme.example")
    page = arrive("ana")
    assert (who(page.client), SocialAccount.objects.count()) == (None, 0)
    assert "link Acme on your account page" in page.text


def test_two_providers_share_an_account_only_if_both_verified_the_address(arrive, okta, who):
    arrive("ana")
    address = "ana@acme.example"
    assert who(arrive("a-1", at=OKTA, email=address, email_verified=False).client) is None
    assert who(arrive("a-1", at=OKTA, email=address).client) == "ana"


def test_an_address_that_passed_to_someone_else_links_nothing(arrive):
    arrive("ana")
    assert arrive("successor", email="ana@acme.example").status_code == 409


def test_a_signed_in_person_links_and_unlinks_a_provider(arrive, configure, writer, who):
    configure(GROUP_MAP="eng=Engineering")
    claims = {"email": "w@home.example", "groups": ["eng"]}
    browser = arrive("w", at=LINK, browser=writer.browser, **claims).client
    assert "Unlink Acme" in browser.get("/accounts/").text
    assert who(arrive("w", **claims).client) == "writer"
    assert groups_of("writer") == ["Engineering"]
    browser.post(UNLINK)
    assert (groups_of("writer"), EmailAddress.objects.count()) == ([], 0)
    assert who(arrive("w", **claims).client) is None


def test_an_identity_belongs_to_one_account(arrive, writer):
    arrive("ana")
    assert arrive("ana", at=LINK, browser=writer.browser).status_code == 409
    assert SocialAccount.objects.get().user.username == "ana"


def test_the_only_way_in_cannot_be_unlinked(arrive):
    assert "only way to sign in" in arrive("ana").client.post(UNLINK).text


def test_groups_give_and_take_roles_at_each_sign_in(arrive, configure, shop):
    configure(GROUP_MAP="eng=Engineering,contractors=Engineering")
    engineering = Group.objects.create(name="Engineering")
    set_role(shop, engineering, Role.WRITER)
    operations = Group.objects.create(name="Operations")
    GroupMapping.objects.create(provider="sso", provider_group="ops", group=operations)
    GroupMapping.objects.create(
        provider="another", provider_group="eng", group=Group.objects.create(name="Elsewhere")
    )
    browser = arrive("ana", groups=["eng", "ops", "Book club"]).client
    User.objects.get().groups.add(Group.objects.create(name="Book club"))
    assert groups_of("ana") == ["Book club", "Engineering", "Operations"]
    assert browser.get("/brains/shop/").status_code == 200
    arrive("ana", groups="contractors")
    assert groups_of("ana") == ["Book club", "Engineering"]
    arrive("ana")
    assert groups_of("ana") == ["Book club"]
    assert browser.get("/brains/shop/").status_code == 404
    assert AuditEvent.objects.filter(action="user.leave_group").count() == 2


@pytest.mark.parametrize(
    ("claim", "claims"),
    [
        ("realm_access.roles", {"realm_access": {"roles": ["cn=eng,dc=acme"]}}),
        ("https://acme.example/groups", {"https://acme.example/groups": ["cn=eng,dc=acme"]}),
    ],
)
def test_groups_may_come_in_another_claim(arrive, configure, claim, claims):
    configure(GROUPS_CLAIM=claim, GROUP_MAP='{"cn=eng,dc=acme": "Engineering"}')
    arrive("ana", **claims)
    assert groups_of("ana") == ["Engineering"]


def test_a_deactivated_account_stays_shut(arrive, who):
    arrive("ana")
    User.objects.update(is_active=False)
    page = arrive("ana")
    assert (who(page.client), "deactivated" in page.text) == (None, True)


def test_failures_on_the_way_are_explained(idp, configure, client):
    start = "/accounts/providers/sso/start/"
    assert "refused at Acme" in idp.answer(client, client.post(start), action="deny").text
    assert "another browser" in idp.answer(Client(), client.post(start), sub="ana").text
    assert client.get("/accounts/github/callback/").status_code == 404
    assert client.get("/accounts/oidc/unknown/callback/").status_code == 404
    assert client.post("/accounts/providers/unknown/start/").status_code == 404
    configure(URL=f"{idp.url}/no-such-realm")
    assert "did not answer" in client.post(start).text


def test_a_provider_from_admin_works_and_its_secret_is_never_shown(
    arrive, superuser, okta, okta_form, who
):
    page = f"/admin/socialaccount/socialapp/{okta.pk}/change/"
    shown = superuser.browser.get(page).text
    assert "http://testserver/accounts/oidc/okta/callback/" in shown
    assert okta.settings["sealed_secret"] not in shown
    assert okta_form["client_secret"] not in shown + str(SocialApp.objects.values().get())
    assert superuser.browser.post(page, okta_form | {"client_secret": ""}).status_code == 302
    assert "Continue with Okta" in Client().get("/accounts/login/").text
    assert who(arrive("pat", at=OKTA, email="pat@partner.example").client) == "pat"
    assert arrive("sam", email="sam@partner.example").status_code == 403
    superuser.browser.post(page, okta_form | {"client_secret": "mistyped"})
    assert "did not confirm" in arrive("pat", at=OKTA).text


def test_a_secret_from_another_key_is_asked_for_again(okta, settings, client):
    settings.SECRET_KEY = "another"
    assert "enter it again" in client.post(OKTA).text


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"provider_id": ""}, "needs a short name"),
        ({"provider_id": "github"}, "taken or reserved"),
        ({"server_url": "http://id.example"}, "https://"),
        ({"client_secret": ""}, "Give the client secret"),
        ({"allowed_domains": "*"}, "not a domain"),
    ],
)
def test_admin_names_what_is_wrong_with_a_provider(superuser, okta_form, change, error):
    page = superuser.browser.post(ADD, okta_form | change)
    assert error in page.text
    assert okta_form["client_secret"] not in page.text


def test_a_mapping_from_admin_lasts_as_long_as_its_provider(arrive, superuser, okta):
    group = Group.objects.create(name="Engineering")
    mapping = {"provider": "okta", "provider_group": "eng", "group": group.pk}
    superuser.browser.post("/admin/brains/groupmapping/add/", mapping)
    arrive("ana", at=OKTA, groups=["eng"])
    assert groups_of("ana") == ["Engineering"]
    identity = f"/admin/socialaccount/socialaccount/{SocialAccount.objects.get().pk}/change/"
    assert superuser.browser.get(identity).status_code == 200
    superuser.browser.post(f"/admin/socialaccount/socialapp/{okta.pk}/delete/", {"post": "yes"})
    assert groups_of("ana") == []
    assert (SocialAccount.objects.count(), GroupMapping.objects.count()) == (0, 0)


def test_joining_a_group_through_ones_own_mapping_is_flagged(arrive, superuser):
    group = Group.objects.create(name="Engineering")
    mapping = {"provider": "sso", "provider_group": "eng", "group": group.pk}
    superuser.browser.post("/admin/brains/groupmapping/add/", mapping)
    arrive("ana", groups=["eng"])
    arrive("root", at=LINK, browser=superuser.browser, groups=["eng"])

    assert groups_of("ana") == groups_of("superuser") == ["Engineering"]
    flagged = superuser.browser.get("/admin/brains/auditevent/", {"flag": "self"})
    assert [(event.action, event.target) for event in flagged.context["cl"].result_list] == [
        ("user.join_group", f"user:{superuser.user.pk}")
    ]


def test_only_superusers_set_providers_up_and_nobody_sees_tokens(writer, superuser):
    User.objects.filter(username="writer").update(is_staff=True)
    writer.user.user_permissions.set(Permission.objects.all())
    assert writer.browser.get(ADD).status_code == 403
    for page in ("/admin/socialaccount/socialtoken/", "/admin/mfa/authenticator/"):
        assert superuser.browser.get(page).status_code == 404


@pytest.fixture
def stand_in(monkeypatch):
    """GitHub's and Google's endpoints on loopback, answering with what the test puts here."""
    answers = {"/token": {"access_token": "token"}}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(answers[self.path]).encode())

        def do_POST(self):
            self.do_GET()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        for adapter, profile in (
            (GitHubOAuth2Adapter, "profile"),
            (GoogleOAuth2Adapter, "identity"),
        ):
            monkeypatch.setattr(adapter, "access_token_url", f"{url}/token")
            monkeypatch.setattr(adapter, f"{profile}_url", f"{url}/user")
        monkeypatch.setattr(GitHubOAuth2Adapter, "emails_url", f"{url}/emails")
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield answers
        server.shutdown()


@pytest.mark.parametrize("verified", [True, False])
@pytest.mark.parametrize("kind", ["github", "google"])
def test_github_and_google(db, settings, stand_in, client, who, kind, verified):
    prefix = f"RECOLLECT_{kind.upper()}_CLIENT"
    settings.SSO_PROVIDERS = env.sso_providers({f"{prefix}_ID": "a", f"{prefix}_SECRET": "b"})
    settings.SSO_ALLOWED_DOMAINS = ["acme.example"]
    address = "ana@acme.example"
    stand_in["/user"] = {"id": "7", "login": "ana", "email": address, "verified_email": verified}
    stand_in["/user"]["hd"] = "acme.example"
    stand_in["/emails"] = [{"email": address, "primary": True, "verified": verified}]
    asked = parse_qs(urlsplit(client.post(f"/accounts/providers/{kind}/start/")["Location"]).query)
    assert "email" in asked["scope"][0]
    assert asked["redirect_uri"] == [f"http://testserver/accounts/{kind}/callback/"]
    client.get(asked["redirect_uri"][0], {"code": "code", "state": asked["state"][0]})
    assert who(client) == ("ana" if verified else None)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"RECOLLECT_OIDC_URL": ""}, "set RECOLLECT_OIDC_URL too"),
        ({"RECOLLECT_OIDC_URL": "id.example"}, "https://"),
        ({"RECOLLECT_OIDC_GROUP_MAP": "eng"}, "eng=Engineering"),
        ({"RECOLLECT_OIDC_GROUP_MAP": '{"eng": 1}'}, "eng=Engineering"),
        ({"RECOLLECT_OIDC_TRUST_ADDRESSES": "maybe"}, "not true or false"),
        ({"RECOLLECT_GITHUB_CLIENT_ID": "a"}, "RECOLLECT_GITHUB_CLIENT_SECRET"),
    ],
)
def test_a_bad_variable_stops_the_start_and_is_named(change, named):
    good = {"URL": "https://id.example", "CLIENT_ID": "a", "CLIENT_SECRET": "b"}
    with pytest.raises(LaunchError, match=named):
        env.sso_providers({f"RECOLLECT_OIDC_{k}": v for k, v in good.items()} | change)


def test_a_private_google_account_with_a_company_address_gets_no_account(
    db, settings, stand_in, client
):
    variables = {"RECOLLECT_GOOGLE_CLIENT_ID": "a", "RECOLLECT_GOOGLE_CLIENT_SECRET": "b"}
    settings.SSO_PROVIDERS = env.sso_providers(variables)
    settings.SSO_ALLOWED_DOMAINS = ["acme.example"]
    stand_in["/user"] = {"id": "7", "email": "ana@acme.example", "verified_email": True}
    asked = parse_qs(urlsplit(client.post("/accounts/providers/google/start/")["Location"]).query)
    page = client.get(asked["redirect_uri"][0], {"code": "code", "state": asked["state"][0]})
    assert "Workspace" in page.text
    assert not User.objects.exists()


def test_too_many_groups_keep_the_teams_and_warn_the_administrator(configure, arrive, superuser):
    configure(GROUP_MAP="eng=Engineering")
    arrive("ana", groups=["eng"])
    arrive("ana", _claim_names={"groups": "src1"})
    assert groups_of("ana") == ["Engineering"]
    assert "more groups than their provider sends: 1" in superuser.browser.get("/admin/").text


@pytest.mark.parametrize("document", [{}, [], None])
def test_an_empty_discovery_document_is_explained(configure, stand_in, client, document):
    stand_in["/.well-known/openid-configuration"] = document
    configure(URL=GitHubOAuth2Adapter.access_token_url.removesuffix("/token"))
    page = client.post("/accounts/providers/sso/start/")
    assert (page.status_code, "did not answer as it should" in page.text) == (502, True)
