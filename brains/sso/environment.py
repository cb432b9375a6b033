"""Single sign-on as the environment sets it up. Settings import this, so it loads no models."""

import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

OIDC = "openid_connect"
OIDC_ID = "sso"
BRANDS = {"github": "GitHub", "google": "Google"}
DEFAULT_SCOPES = "openid profile email"
DEFAULT_GROUPS_CLAIM = "groups"

Variables = Mapping[str, str]


def parse_domains(text: str) -> list[str]:
    domains = [word.removeprefix("@") for word in text.lower().replace(",", " ").split()]
    for domain in domains:
        if not re.fullmatch(r"[a-z0-9-]+(\.[a-z0-9-]+)+", domain):
            raise ValueError(f"{domain!r} is not a domain, such as example.com.")
    return domains


def parse_issuer(url: str) -> str:
    """allauth takes a provider's answers on the strength of TLS, so only loopback goes without."""
    parts = urlsplit(url)
    is_local = parts.scheme == "http" and parts.hostname in ("127.0.0.1", "localhost", "::1")
    if not is_local and not (parts.scheme == "https" and parts.hostname):
        raise ValueError("The provider's address must begin with https://.")
    return url.rstrip("/")


def parse_scopes(text: str) -> list[str]:
    return list(dict.fromkeys(["openid", *(text or DEFAULT_SCOPES).replace(",", " ").split()]))


def switch(variables: Variables, name: str) -> bool:
    value = variables.get(name, "").strip().lower()
    if value not in ("", "0", "false", "no", "off", "1", "true", "yes", "on"):
        raise SystemExit(f"recollect: {name} is {value!r}, not true or false.")
    return value in ("1", "true", "yes", "on")


def allowed_domains(variables: Variables) -> list[str]:
    try:
        return parse_domains(variables.get("RECOLLECT_SSO_ALLOWED_DOMAINS", ""))
    except ValueError as error:
        raise SystemExit(f"recollect: RECOLLECT_SSO_ALLOWED_DOMAINS: {error}") from None


def providers(variables: Variables) -> list[dict[str, Any]]:
    """The fields of a SocialApp for each provider."""
    found = [
        {"provider": kind, "name": name, **client}
        for kind, name in BRANDS.items()
        if (client := _client(variables, f"RECOLLECT_{kind.upper()}"))
    ]
    if client := _client(variables, "RECOLLECT_OIDC", "URL"):
        name = variables.get("RECOLLECT_OIDC_NAME", "").strip() or "single sign-on"
        oidc = {"provider": OIDC, "provider_id": OIDC_ID, "name": name}
        found.insert(0, {**oidc, **client, "settings": _oidc_settings(variables)})
    return found


def _client(variables: Variables, prefix: str, *also_needed: str) -> dict[str, Any] | None:
    names = [f"{prefix}_{part}" for part in ("CLIENT_ID", "CLIENT_SECRET", *also_needed)]
    values = {name: variables.get(name, "").strip() for name in names}
    given = [name for name in names if values[name]]
    if not given:
        return None
    if missing := [name for name in names if not values[name]]:
        raise SystemExit(f"recollect: {given[0]} is set, so set {' and '.join(missing)} too.")
    return {"client_id": values[names[0]], "secret": values[names[1]]}


def _oidc_settings(variables: Variables) -> dict[str, Any]:
    try:
        issuer = parse_issuer(variables["RECOLLECT_OIDC_URL"].strip())
    except ValueError as error:
        raise SystemExit(f"recollect: RECOLLECT_OIDC_URL: {error}") from None
    return {
        "server_url": issuer,
        "scope": parse_scopes(variables.get("RECOLLECT_OIDC_SCOPES", "").strip()),
        "groups_claim": variables.get("RECOLLECT_OIDC_GROUPS_CLAIM", "").strip(),
        "group_map": _group_map(variables.get("RECOLLECT_OIDC_GROUP_MAP", "").strip()),
        "trusts_addresses": switch(variables, "RECOLLECT_OIDC_TRUST_ADDRESSES"),
    }


def _group_map(text: str) -> list[tuple[str, str]]:
    """JSON is for names that hold commas, as LDAP's do."""
    try:
        if text.startswith("{"):
            written = list(json.loads(text).items())
        else:
            written = [pair.rsplit("=", 1) for pair in text.split(",") if pair.strip()]
        pairs = [(theirs.strip(), ours.strip()) for theirs, ours in written]
        if all(theirs and 0 < len(ours) <= 150 for theirs, ours in pairs):
            return pairs
    except (ValueError, AttributeError):
        pass
    raise SystemExit(
        "recollect: RECOLLECT_OIDC_GROUP_MAP must look like eng=Engineering,ops=Operations "
        'or {"eng": "Engineering"}.'
    )
