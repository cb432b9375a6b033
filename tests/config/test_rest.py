import jsonschema
import pytest
from openapi_spec_validator import validate

from brains.core.actors import Surface
from config.registry import offered_on
from memory.models import Claim

RECALL = "/api/brains/shop/memory/recall"
HOSTILE = "a\x00b \ud800 <|endoftext|>"


def test_a_reading_operation_answers_get(writer):
    writer.api("memory.contribute", text="Invoices round half-even.")
    query = {"query": "invoices", "limit": "1", "channels": "keyword"}
    answer = writer.api.client.get(RECALL, query).json()
    assert [item["text"] for item in answer["items"]] == ["Invoices round half-even."]


def test_a_writing_operation_refuses_get(writer):
    response = writer.api.client.get("/api/brains/shop/memory/contribute", {"text": "x"})
    assert response.status_code == 405
    assert "POST" in response.json()["error"]["message"]
    assert not Claim.objects.exists()


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("{broken", "not valid JSON"),
        (b'{"query": "caf\xe9"}', "not valid JSON: 'utf-8' codec can't decode"),
        ("[1]", "must be a JSON object"),
        ("[" * 100_000, "nested too deeply"),
        ("{}", "query: Field required"),
        ('{"query": "x", "limit": 101}', "limit:"),
        ('{"query": "x", "repo": "shop"}', "repo: No such argument"),
        ('{"query": "x", "as_of": "0001-01-01T00:00:00+05:00"}', "as_of:"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_gets_an_error_that_names_its_cause(writer, body, cause):
    response = writer.api.client.post(RECALL, body, content_type="application/json")
    assert response.status_code == 400
    assert response.json()["error"]["code"] == "invalid"
    assert cause in response.json()["error"]["message"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_may_come_in_any_unicode_encoding(writer, encoding):
    body = '{"query": "café"}'.encode(encoding)
    assert writer.api.client.generic("POST", RECALL, body, "application/json").status_code == 200


def test_a_body_past_the_limit_is_refused(writer, settings):
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 1 << 20
    assert writer.api.refusal("memory.recall", query="x" * (1 << 20))[0] == 413


@pytest.mark.parametrize("path", ["/api/brains/shop/memory/guess", "/api/elsewhere"])
def test_an_unknown_route_is_a_json_error(writer, path):
    response = writer.api.client.post(path)
    assert (response.status_code, response.json()["error"]["code"]) == (404, "not_found")


def test_a_browser_session_is_no_token(writer):
    assert writer.browser.get(RECALL, {"query": "x"}).status_code == 401


def test_unstorable_characters_are_replaced_in_values_keys_and_queries(writer):
    writer.api("memory.contribute", text=f"Marker {HOSTILE}")
    assert writer.api.recalled(HOSTILE) == ["Marker a\ufffdb \ufffd <|endoftext|>"]
    assert writer.api.refusal("memory.recall", query="x", **{HOSTILE: 1})[0] == 400
    assert writer.api.client.get(RECALL + "?query=a%00b%ED%A0%80").status_code == 200


def test_the_same_request_id_returns_the_first_result(writer):
    first = writer.api("workspace.start_task", title="Fix", request_id="r1")
    assert writer.api("workspace.start_task", title="Fix", request_id="r1") == first
    assert len(writer.api("workspace.list")["tasks"]) == 1


def test_a_different_request_under_one_request_id_is_a_conflict(writer):
    writer.api("memory.contribute", text="One.", request_id="r1")
    assert writer.api.refusal("memory.contribute", text="Two.", request_id="r1")[0] == 409


def test_request_ids_of_two_users_do_not_meet(writer, teammate):
    mine = writer.api("workspace.start_task", request_id="r1")
    assert teammate.api("workspace.start_task", request_id="r1")["id"] != mine["id"]


def test_the_openapi_document_is_valid_and_lists_every_rest_operation(client):
    document = client.get("/api/openapi.json").json()
    validate(document)
    for name, operation in offered_on(Surface.REST).items():
        methods = document["paths"]["/api/brains/{slug}/" + name.replace(".", "/")]
        assert "post" in methods
        assert ("get" in methods) == operation.reads_only


def test_a_pairing_that_is_not_approved_answers_as_documented(client, db):
    schema = client.get("/api/openapi.json").json()["components"]["schemas"]["PollOutput"]
    answer = client.post("/api/pairing/poll", {"device_code": ""}, "application/json").json()
    jsonschema.validate(answer, schema)


def test_health_needs_no_token(client, db):
    assert client.get("/healthz").json() == {"status": "ok", "pending_jobs": 0, "semantic": False}


@pytest.mark.parametrize(
    "arguments",
    [
        {"text": "See " + "/".join(f"{n * 7919:x}" for n in range(550)) + ".py"},
        {"text": "A note.", "environment": "\u0130" * 60},
    ],
    ids=["a long path", "a label that grows when lower-cased"],
)
def test_unusual_values_are_stored(writer, arguments):
    assert writer.api("memory.contribute", **arguments)["status"] == "active"


def test_no_two_schemas_share_a_name(client):
    """Pydantic would rename both, and generated clients would break."""
    names = client.get("/api/openapi.json").json()["components"]["schemas"]
    assert [name for name in names if "__" in name] == []
