"""A real OpenID Connect provider on loopback."""

import re
from contextlib import contextmanager

import requests
from oidc_provider_mock import run_server_in_thread


class IdentityProvider:
    def __init__(self, url):
        self.url = url
        self._http = requests.Session()
        self._http.trust_env = False

    def knows(self, sub, **claims):
        self._http.put(f"{self.url}/users/{sub}", json=claims).raise_for_status()

    def register(self, redirect_uri):
        """A client whose secret and redirect URI the provider then checks."""
        client = {
            "redirect_uris": [redirect_uri],
            "token_endpoint_auth_method": "client_secret_post",
        }
        return self._http.post(f"{self.url}/oauth2/clients", json=client).json()

    def answer(self, browser, departure, **form):
        """Follow a redirect to the provider, submit its form, and bring the answer back."""
        assert departure["Location"].startswith(self.url)
        reply = self._http.post(departure["Location"], data=form, allow_redirects=False)
        return browser.get(reply.headers["Location"])


def _without_other_hosts(response):
    """Its pages ask a CDN for their styles, and a browser would ask it for an icon."""
    if response.mimetype == "text/html":
        response.set_data(
            re.sub(rb"<link[^>]*>", b'<link rel="icon" href="data:,">', response.data)
        )
    return response


@contextmanager
def running_identity_provider():
    with run_server_in_thread() as server:
        server.app.after_request(_without_other_hosts)
        yield IdentityProvider(f"http://127.0.0.1:{server.server_port}")
