"""The addresses in a sign-in: the Brain that a client asks for, and where the browser returns."""

import re
from contextlib import suppress
from urllib.parse import urlsplit

from django.conf import settings
from django.urls import Resolver404, resolve

from brains.oauth.errors import OAuthError

_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
# RFC 3986's characters, without the fragment's "#". Browsers and Python disagree about others.
_REDIRECT = re.compile(r"[a-z][a-z0-9+.-]*:/[\w.~%!$&'()*+,;=:@/?\[\]-]{1,500}", re.ASCII)
# Any other scheme is taken for an application's own, such as vscode: or com.example.app:.
_BROWSER_SCHEMES = re.compile(
    r"about|blob|chrome(-.*)?|content|data|file|filesystem|ftps?|intent|jar|javascript|livescript"
    r"|mhtml|ms-.*|resource|search(-ms)?|smb|vbscript|view-source|wss?"
)


def own_origins() -> list[str]:
    """Return the public URL and, if that is on loopback, the same server by its other names."""
    url = settings.PUBLIC_URL
    if name := _loopback_name(url):
        return [url.replace(name, other) for other in _LOOPBACK]
    return [url]


def slug_in(resources: list[str]) -> str | None:
    """Return the slug of the Brain whose MCP address is the request's `resource`, if it has one."""
    if not resources:
        return None
    origin, separator, rest = resources[0].partition("/api/")
    with suppress(Resolver404):
        match = resolve(separator + rest)
        if len(set(resources)) == 1 and origin in own_origins() and match.url_name == "mcp":
            return str(match.kwargs["slug"])
    raise OAuthError(
        "invalid_target",
        f"The resource must be the MCP address of one Brain at {settings.PUBLIC_URL}. "
        "Give the client the address from that Brain's Connect agent page.",
    )


def check_redirect(address: str) -> None:
    """Refuse an address that could run script, or send a code over the network in clear."""
    if not _is_safe_redirect(address):
        raise OAuthError(
            "invalid_redirect_uri",
            "A redirect address must use https, http on 127.0.0.1, localhost or [::1], or an "
            "application's own scheme, with no user name or fragment and at most 500 characters.",
        )


def _is_safe_redirect(address: str) -> bool:
    if not _REDIRECT.fullmatch(address):
        return False
    try:
        parts = urlsplit(address)
        if parts.port == 0 or "@" in parts.netloc:
            return False
    except ValueError:
        return False
    if parts.scheme == "http":
        return _loopback_name(address) is not None
    if parts.scheme == "https":
        return bool(parts.hostname)
    return not _BROWSER_SCHEMES.fullmatch(parts.scheme)


def with_any_port(addresses: list[str]) -> list[str]:
    """Add each localhost address without its port, which is how allauth allows any port there."""
    portless = [re.sub(r"^http://localhost:\d+", "http://localhost", each) for each in addresses]
    return list(dict.fromkeys([*addresses, *portless]))


def describe_redirect(address: str) -> str:
    """Say who receives the browser at this address, in words for the consent page."""
    parts = urlsplit(address)
    if parts.scheme not in ("http", "https"):
        return f"The application that opens {parts.scheme}: links"
    if _loopback_name(address):
        return "A program on this computer"
    return f"The website {parts.hostname}"


def _loopback_name(address: str) -> str | None:
    host = urlsplit(address).hostname
    return next((name for name in _LOOPBACK if name.strip("[]") == host), None)
