"""The limits that docs/reference/limits.md states, over REST and MCP."""

import json
import re
import socket
from contextlib import closing
from http.client import HTTPConnection, HTTPResponse
from types import SimpleNamespace

import psycopg
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from brains.core import throttling
from brains.core.errors import Invalid, Throttled
from brains.core.operation import check_json_size
from config.api import authentication, errors, mcp_tools, rest
from config.api.parsing import LARGEST_UPLOAD
from config.registry import OPERATIONS
from recollect_client.client import Client, RecollectError
from runners.schemas import PollInput, StartInput
from tests.support.people import Caller

MIB = 1 << 20
RECALL = "/api/brains/shop/memory/recall"
MCP = "/api/brains/shop/mcp/agent"
# Another server's schema describes these, so only the limits on all JSON apply.
FREE_FORM = {
    "CallInput.arguments",
    "ReconcileInput.arguments",
    "FinishCallInput.result",
    "ListingInput.tools[]",
}


def unbounded(schema, place):
    for option in schema.get("anyOf", ()):
        yield from unbounded(option, place)
    kind = schema.get("type")
    if kind == "string":
        is_listed = {"maxLength", "enum", "const"} & set(schema)
        is_formal = schema.get("format") in ("uuid", "date", "date-time")
        is_counted = re.fullmatch(r"\^[^*+|]*\{\d+(,\d+)?\}\$", schema.get("pattern", ""))
        if not (is_listed or is_formal or is_counted):
            yield place
    elif kind == "integer" and not {"maximum", "exclusiveMaximum"} & set(schema):
        yield place
    elif kind == "array":
        yield from () if "maxItems" in schema else [place]
        yield from unbounded(schema["items"], f"{place}[]")
    elif "properties" in schema:
        for name, field in schema["properties"].items():
            yield from unbounded(field, f"{place}.{name}")
    elif kind == "object":
        if "maxProperties" in schema and "maxLength" in schema.get("propertyNames", {}):
            [values] = schema.get("patternProperties", {}).values() or [
                schema["additionalProperties"]
            ]
            yield from unbounded(values, f"{place}{{}}")
        else:
            yield place


def test_every_list_string_and_integer_of_every_input_has_a_bound():
    found = set()
    for model in [StartInput, PollInput, *(operation.input for operation in OPERATIONS)]:
        schema = model.model_json_schema()
        for name, shape in {model.__name__: schema, **schema.get("$defs", {})}.items():
            found.update(unbounded(shape, name))
    assert found == FREE_FORM


def test_a_batch_past_its_limit_is_told_the_limit(writer):
    session = {"host": "codex", "id": "one"}
    status, message = writer.api.refusal("plugin.capture", session=session, events=[{}] * 501)
    assert (status, "events: List should have at most 500 items" in message) == (400, True)


@pytest.mark.parametrize("path", [RECALL, MCP])
@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ("[" * 101 + "]" * 101, 400, "the limit is 100 levels"),
        ('{"a":' * 100_000, 400, "the limit is 100 levels"),
        (json.dumps([[0] * 1000] * 500), 413, "more than 500,000 values"),
        ('{"threshold": NaN}', 400, "not finite"),
        ('{"threshold": 1e999}', 400, "not finite"),
    ],
    ids=["deep", "deeper than Python reads", "wide", "NaN", "infinite"],
)
def test_json_past_a_limit_is_refused(writer, path, body, status, cause):
    response = writer.api.client.post(path, body, content_type="application/json")
    assert response.status_code == status
    assert cause in response.json()["error"]["message"]


def test_json_at_the_limit_passes():
    value = json.loads("[" * 100 + "1" + "]" * 100)
    check_json_size(value)
    with pytest.raises(Invalid):
        check_json_size([value])


def test_mcp_takes_as_large_a_body_as_rest(writer):
    arguments = {"id": "é" * (5 * MIB // 2)}
    body = {"name": "memory.inspect", "arguments": arguments}
    result = writer.api.rpc("tools/call", body).json()["result"]
    assert "That is not an id" in result["content"][0]["text"]


def answer_to(server, path, headers, chunks=()):
    """The body is never finished, so an answer shows that the server did not wait for it."""
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as peer:
        peer.sendall(f"POST {path} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n\r\n".encode())
        for chunk in chunks:
            peer.sendall(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        with closing(HTTPResponse(peer)) as response:
            response.begin()
            return response.status, response.read().decode()


@pytest.mark.parametrize("path", [RECALL, MCP, "/api/pairing/start"])
def test_a_large_body_is_refused_before_it_has_arrived(server, path):
    for status, text in (
        answer_to(server, path, f"Content-Length: {16 * MIB + 1}"),
        answer_to(server, path, "Transfer-Encoding: chunked", [b" " * MIB] * 17),
    ):
        assert (status, json.loads(text)["error"]["code"]) == (413, "too_large")


def test_a_client_that_sends_it_all_first_still_hears_why(brain):
    with pytest.raises(RecollectError, match="larger than 16 MiB"):
        brain.call("source.import", title="Large", text="x" * (40 * MIB))


def test_the_portal_takes_larger_uploads(server):
    form = {"Content-Type": "multipart/form-data; boundary=b"}
    with closing(HTTPConnection("127.0.0.1", server.port)) as peer:
        peer.request("POST", "/accounts/login/", b" " * (17 * MIB), form)
        assert peer.getresponse().status == 403  # From Django, for want of a CSRF token.
    headers = f"Content-Type: {form['Content-Type']}\r\nContent-Length: {LARGEST_UPLOAD + 1}"
    status, text = answer_to(server, "/accounts/login/", headers)
    assert (status, "larger than 64 MiB" in text) == (413, True)


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000.0)
    time = SimpleNamespace(monotonic=lambda: clock.now, time=lambda: clock.now)
    monkeypatch.setattr(throttling, "time", time)
    return clock


def test_a_token_and_its_renewals_share_one_rate(writer, settings, clock):
    settings.RATE_LIMIT = 3
    renewed = Caller(writer.agent("token.renew")["token"], "shop")
    renewed("workspace.list")
    assert renewed.rpc("ping", {}).status_code == 200

    for response in (writer.agent.post("token.renew"), renewed.rpc("ping", {})):
        assert (response.status_code, response["Retry-After"]) == (429, "20")
        assert response.json()["error"]["code"] == "throttled"
    writer.api("workspace.list")
    clock.now += 20
    assert [renewed.post("workspace.list").status_code for _ in range(2)] == [200, 429]


def test_refused_requests_count_towards_the_rate(reader, settings, clock):
    settings.RATE_LIMIT = 2
    callers = (reader.api, reader.api.at("other"), reader.api)
    assert [caller.post("activity.list").status_code for caller in callers] == [403, 404, 429]


@pytest.mark.parametrize("limit", [7, 100, 6000])
def test_a_whole_minutes_requests_may_come_at_once(writer, settings, clock, limit):
    settings.RATE_LIMIT, token = limit, writer.user.tokens.first()
    for _ in range(limit):
        authentication.count_request(token)
    for _ in range(limit // 50 - 1):  # The rest of a batch.
        authentication.count_request(token)
    with pytest.raises(Throttled):
        authentication.count_request(token)


def test_a_rate_of_zero_is_no_limit(writer, settings):
    settings.RATE_LIMIT = 0
    assert writer.api.post("workspace.list").status_code == 200


def test_counting_asks_nothing_of_the_database(writer):
    token = writer.user.tokens.first()
    with CaptureQueriesContext(connection) as queries:
        authentication.count_request(token)
    assert not queries


def test_the_client_waits_for_a_429_to_pass(gateway, brain_and_token):
    def refuse_the_first(handler, request):
        return len(gateway.requests) == 1 and handler.answer(429, headers={"Retry-After": "1"})

    gateway.fault = refuse_the_first
    assert Client(gateway.url, *brain_and_token).remember("Round half-even.")["status"] == "active"
    assert len(gateway.requests) == 2


@pytest.mark.parametrize(
    ("cause", "status"),
    [
        (psycopg.errors.DiskFull, 503),
        (psycopg.errors.ReadOnlySqlTransaction, 503),
        (psycopg.errors.ProgramLimitExceeded, 500),
    ],
)
def test_only_a_database_that_cannot_serve_is_an_outage(writer, monkeypatch, cause, status):
    def fail(*arguments):
        with connection.wrap_database_errors:
            raise cause

    monkeypatch.setattr(rest, "invoke", fail)
    monkeypatch.setattr(mcp_tools, "invoke", fail)
    writer.api.client.raise_request_exception = False

    assert writer.api.post("workspace.list").status_code == status
    answer = writer.api.rpc("tools/call", {"name": "workspace.list"}).text
    assert ("unavailable" in answer) == (status == 503)
    assert errors.ongoing_outage() is None
