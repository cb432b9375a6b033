"""Defaults and checks for single sign-on, shared by admin and `config.env`. It loads no models."""

import re
from urllib.parse import urlsplit

OIDC = "openid_connect"
OIDC_ID = "sso"
BRANDS = {"github": "GitHub", "google": "Google"}
DEFAULT_SCOPES = "openid profile email"
DEFAULT_GROUPS_CLAIM = "groups"


def parse_domains(text: str) -> list[str]:
    domains = [word.removeprefix("@") for word in text.lower().replace(",", " ").split()]
    for domain in domains:
        if not re.fullmatch(r"[a-z0-9-]+(\.[a-z0-9-]+)+", domain):
            raise ValueError(f"{domain!r} is not a domain, such as example.com.")
    return domains


def parse_issuer(url: str) -> str:
    """Check a provider's address. allauth relies on TLS, so only loopback may go without."""
    parts = urlsplit(url)
    is_local = parts.scheme == "http" and parts.hostname in ("127.0.0.1", "localhost", "::1")
    if not is_local and not (parts.scheme == "https" and parts.hostname):
        raise ValueError("The provider's address must begin with https://.")
    return url.rstrip("/")


def parse_scopes(text: str) -> list[str]:
    return list(dict.fromkeys(["openid", *(text or DEFAULT_SCOPES).replace(",", " ").split()]))
