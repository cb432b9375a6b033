"""An MCP client's side of OAuth, in process, one request at a time."""

import hashlib
import html
import re
from urllib.parse import parse_qsl, urlencode, urlsplit

from django.test import Client
from django.utils.http import urlsafe_base64_encode

from tests.support.people import Caller

CALLBACK = "http://127.0.0.1:5000/callback"
VERIFIER = "v" * 43


def resource(slug):
    return f"http://testserver/api/brains/{slug}/mcp/agent"


def register(address="127.0.0.1", **metadata):
    usual = {
        "client_name": "Editor",
        "redirect_uris": [CALLBACK],
        "token_endpoint_auth_method": "none",
    }
    return Client(REMOTE_ADDR=address).post("/oauth/register", usual | metadata, "application/json")


def answer_in(response):
    return dict(parse_qsl(urlsplit(response["Location"]).query))


class OAuthClient:
    """In its methods' arguments, None leaves a parameter out."""

    def __init__(self, **metadata):
        response = register(**metadata)
        assert response.status_code == 201, response.text
        self.registration = response.json()
        self.id, self.tokens = self.registration["client_id"], {}

    def link(self, **changes):
        query = {
            "response_type": "code",
            "client_id": self.id,
            "redirect_uri": self.registration["redirect_uris"][0],
            "state": "the state",
            "code_challenge": urlsafe_base64_encode(hashlib.sha256(VERIFIER.encode()).digest()),
            "code_challenge_method": "S256",
            "resource": resource("shop"),
        }
        return f"/oauth/authorize?{urlencode(_given(query | changes), doseq=True)}"

    def decide(self, browser, link=None, **choices):
        page = browser.get(link := link or self.link())
        assert page.status_code == 200, page.text
        form = {"action": ["grant"]}
        for name, value in re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page.text):
            form.setdefault(name, []).append(html.unescape(value))
        return browser.post(link, form | choices)

    def exchange(self, code, **changes):
        form = {
            "grant_type": "authorization_code",
            "code": code,
            "code_verifier": VERIFIER,
            "redirect_uri": self.registration["redirect_uris"][0],
        }
        return self.ask(**form | changes)

    def refresh(self, **changes):
        form = {"grant_type": "refresh_token", "refresh_token": self.tokens["refresh_token"]}
        return self.ask(**form | changes)

    def ask(self, **form):
        identity = {"client_id": self.id, "client_secret": self.registration.get("client_secret")}
        response = Client(enforce_csrf_checks=True).post("/oauth/token", _given(identity | form))
        if response.status_code == 200:
            self.tokens = response.json()
        return response

    def sign_in(self, browser, link=None, **choices):
        response = self.exchange(answer_in(self.decide(browser, link, **choices))["code"])
        assert response.status_code == 200, response.text
        return self

    @property
    def api(self):
        return Caller(self.tokens["access_token"], "shop")

    def is_cut_off(self):
        refused = self.api.rpc("tools/list", {}).status_code == 401
        return refused and self.refresh().json().get("error") == "invalid_grant"


def _given(parameters):
    return {name: value for name, value in parameters.items() if value is not None}
