"""A POST through `urllib`, for what `_direct_http` leaves out: proxies and unusual addresses."""

import ipaddress
import urllib.error
import urllib.parse
import urllib.request

from recollect_client._direct_http import Response
from recollect_client._errors import RecollectError


def post(url: str, headers: dict[str, str], body: bytes | None, timeout: float) -> Response:
    """Without a body it is a GET."""
    request = urllib.request.Request(url, data=body, headers=headers)
    try:
        with _opener(url).open(request, timeout=timeout) as response:
            fields = {name.lower(): value for name, value in response.headers.items()}
            return Response(response.status, fields, response.read())
    except urllib.error.URLError as error:
        raise OSError(error.reason) from error


def server_of(url: str) -> str:
    """Return `scheme://host:port`, or refuse what is not a plain http(s) address."""
    try:
        parts = urllib.parse.urlsplit(url)
        has_host = parts.hostname and parts.port != 0 and "@" not in parts.netloc
        if parts.scheme in ("http", "https") and has_host:
            return f"{parts.scheme}://{parts.netloc}"
    except ValueError:
        pass
    raise RecollectError(
        "configuration",
        "The server's address must look like https://recollect.example or "
        "http://127.0.0.1:8787, with no user name or password.",
    )


def is_loopback(url: str) -> bool:
    host = urllib.parse.urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def _opener(url: str) -> urllib.request.OpenerDirector:
    # No redirect handler: a redirect would carry the token to an address that nobody chose.
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.HTTPHandler())
    if not is_loopback(url):
        opener.add_handler(urllib.request.ProxyHandler())
    if url.lower().startswith("https:") or not is_loopback(url):
        opener.add_handler(urllib.request.HTTPSHandler())
    return opener
