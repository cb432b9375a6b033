"""What a client can learn and register before anybody has signed in."""

from datetime import timedelta

import pytest
from allauth.idp.oidc.models import Client
from django.utils import timezone

from brains.oauth.tasks import delete_lapsed
from tests.support.oauth import OAuthClient, answer_in, register

pytestmark = pytest.mark.django_db

MCP = "/api/brains/shop/mcp/agent"


@pytest.mark.parametrize(
    ("public_url", "host", "origin"),
    [
        ("http://127.0.0.1:8787", "127.0.0.1:8787", "http://127.0.0.1:8787"),
        ("http://127.0.0.1:8787", "localhost:8787", "http://localhost:8787"),
        ("https://brain.example", "127.0.0.1:8787", "https://brain.example"),
    ],
)
def test_a_401_leads_to_the_endpoints(client, settings, public_url, host, origin):
    settings.PUBLIC_URL, headers = public_url, {"Host": host}
    metadata = f"/.well-known/oauth-protected-resource{MCP}"

    refusal = client.post(MCP, {}, "application/json", headers=headers)
    resource = client.get(metadata, headers=headers).json()
    server = client.get("/.well-known/oauth-authorization-server", headers=headers).json()

    assert refusal["WWW-Authenticate"] == f'Bearer resource_metadata="{origin}{metadata}"'
    assert (resource["resource"], resource["authorization_servers"]) == (origin + MCP, [public_url])
    assert (server["issuer"], server["token_endpoint"]) == (public_url, f"{public_url}/oauth/token")


@pytest.mark.parametrize(
    ("registered", "asked", "receiver"),
    [
        ("http://127.0.0.1:5000/cb", "http://127.0.0.1:6000/cb", "A program on this computer"),
        ("http://localhost:5000/cb", "http://localhost:6000/cb", "A program on this computer"),
        ("http://[::1]/cb", "http://[::1]:6000/cb", "A program on this computer"),
        ("https://chat.example/cb?team=1", None, "The website chat.example"),
        ("vscode://vscode.mcp/authorize", None, "opens vscode: links"),
        ("cursor://anysphere.cursor-mcp/oauth/callback", None, "opens cursor: links"),
        ("com.example.app:/callback", None, "opens com.example.app: links"),
    ],
)
def test_the_addresses_of_real_clients_work(writer, registered, asked, receiver):
    editor, asked = OAuthClient(redirect_uris=[registered]), asked or registered
    link = editor.link(redirect_uri=asked)

    assert receiver in writer.browser.get(link).text
    answer = editor.decide(writer.browser, link)
    assert answer["Location"].startswith(asked)
    assert editor.exchange(answer_in(answer)["code"], redirect_uri=asked).status_code == 200


@pytest.mark.parametrize(
    "address",
    [
        *(
            "javascript:alert(1)",
            "javascript://x/%0aalert(1)",
            "JavaScript://x/",
            " https://a.example",
        ),
        *("data:/text/html,x", "file:///notes", "blob:/x", "vbscript://x", "/callback", "https:/x"),
        *("http://chat.example/cb", "http://localhost.chat.example/", "https://a.example/#x"),
        *("https://a.example@b.example/", "https://a.example\\.b.example/", "https://аpp.example/"),
        *("https://a.example/\njavascript:x", "http://[::1/", "http://localhost:99999/"),
        "https://a.example/" + "x" * 500,
    ],
)
def test_an_unsafe_address_is_refused(address):
    response = register(redirect_uris=[address])
    assert (response.status_code, response.json()["error"]) == (400, "invalid_redirect_uri")
    assert not Client.objects.exists()


@pytest.mark.parametrize(
    "metadata",
    [
        {"logo_uri": "x" * 9000},
        {"client_name": "x" * 101},
        {"client_name": "a\x00b"},
        {"redirect_uris": []},
        {"redirect_uris": [f"https://a.example/{number}" for number in range(11)]},
        {"response_types": "[" * 5000},
        {"grant_types": ["client_credentials"]},
        {"scope": "openid"},
    ],
)
def test_bad_metadata_is_refused(metadata):
    response = register(**metadata)
    assert (response.status_code, response.json()["error"]) == (400, "invalid_client_metadata")


@pytest.mark.parametrize("body", [b"", b"[]", b"\xff", b"[" * 5000])
def test_a_body_that_is_no_object_is_refused(client, body):
    assert client.post("/oauth/register", body, "application/json").status_code == 400


def test_a_client_gets_only_the_code_flow_and_a_plain_name():
    grants = ["authorization_code", "client_credentials"]
    given = register(
        client_name="Edi\u202etor\n 2", grant_types=grants, response_types=["token"], note="\x00"
    ).json()

    assert given["client_name"] == "Editor 2"
    assert given["grant_types"] == ["authorization_code", "refresh_token"]
    assert given["response_types"] == ["code"]
    assert register(client_name="").json()["client_name"] == "Unnamed client"


def test_registration_is_limited_for_each_address_and_in_all():
    assert [register().status_code for _ in range(21)] == [201] * 20 + [429]
    assert register("192.0.2.1").status_code == 201

    Client.objects.bulk_create(Client() for _ in range(39))
    refusal = register("192.0.2.2")
    assert (refusal.status_code, int(refusal["Retry-After"]) > 0) == (429, True)


def test_a_client_that_nobody_approved_expires(writer):
    unused, used = OAuthClient(), OAuthClient().sign_in(writer.browser)
    Client.objects.update(created_at=timezone.now() - timedelta(days=2))
    new = OAuthClient()

    delete_lapsed()

    assert {client.pk for client in Client.objects.all()} == {used.id, new.id}
    assert "registration has expired" in writer.browser.get(unused.link()).text
    assert unused.exchange("a code").json()["error"] == "invalid_client"
    assert used.refresh().status_code == 200


def test_the_providers_other_doors_are_closed(superuser):
    for path in (
        *("/.well-known/openid-configuration", "/.well-known/jwks.json", "/identity/o/device"),
        *("/identity/o/api/userinfo", "/identity/o/api/token", "/identity/o/logout"),
        *("/admin/allauth_idp_oidc/client/", "/admin/allauth_idp_oidc/token/"),
    ):
        assert superuser.browser.get(path).status_code == 404, path
    script = OAuthClient(token_endpoint_auth_method="client_secret_post")
    for grant in ("client_credentials", "password", "urn:ietf:params:oauth:grant-type:device_code"):
        assert script.ask(grant_type=grant).json()["error"] == "unsupported_grant_type"
