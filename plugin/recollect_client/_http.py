"""One JSON request with one deadline, on the standard library alone."""

from recollect_client import __version__, _direct_http
from recollect_client import _quick_json as json
from recollect_client._direct_http import Response
from recollect_client._errors import RecollectError
from recollect_client._threads import Job
from recollect_client._typing import Any

_HEADERS = {
    "Accept": "application/json",
    "Content-Type": "application/json",
    "User-Agent": f"recollect-client/{__version__}",
}


def post_json(
    url: str, payload: object, *, timeout: float, headers: dict[str, str] | None = None
) -> dict[str, Any]:
    """POST and return the answer's JSON object, within `timeout` seconds in all."""
    request = (_HEADERS | (headers or {}), json.dumps(payload).encode(), timeout + 1)
    # In a thread: a socket's timeout covers neither name lookup nor an answer that trickles in.
    if address := _direct_http.direct_address(url):
        server = f"{address.scheme}://{address.authority}"
        exchange = Job(lambda: _direct_http.post(address, *request))
    else:
        from recollect_client import _routed_http

        server = _routed_http.server_of(url)
        exchange = Job(lambda: _routed_http.post(url, *request))
    if not exchange.wait(max(timeout, 0)):
        raise RecollectError("timeout", f"{server} did not answer in time.")
    try:
        response = exchange.result()
    except Exception as error:
        raise RecollectError(
            "unreachable",
            f"Cannot reach {server} ({error}). Check the address, and that the server is running.",
        ) from error
    return _decode(response, server)


def _decode(response: Response, server: str) -> dict[str, Any]:
    status = response.status
    try:
        answer = json.loads(response.body)
    except ValueError:
        answer = None
    if status in (202, 204) and not response.body:
        return {}
    if 200 <= status < 300 and isinstance(answer, dict):
        return answer
    match answer:
        case {"error": {"code": code, "message": str(message)}}:
            pass
        case _ if 300 <= status < 400:
            code = "redirect"
            message = (
                f"{server} redirects to {response.headers.get('location')}. Use the final address."
            )
        case _:
            code = "bad_answer"
            message = f"{server} gave an answer that is not Recollect's (HTTP {status})."
    wait = response.headers.get("retry-after", "")
    raise RecollectError(
        str(code), message, status=status, retry_after=int(wait) if wait.isdecimal() else 0
    )
