"""Short ids in operations and addresses, and opening several claims at once."""

import json
from uuid import UUID

import jsonschema
import pytest

from memory.models import Claim, Source
from tests.support.sessions import HostSession, prompt

TEXT = "Parcels ship on Mondays."
TWINS = [f"abcdef12-{digit}000-4000-8000-000000000000" for digit in "12"]


def remember(caller, text=TEXT, **more):
    return caller("memory.contribute", text=text, **more)["id"]


def copy_as(model, original, new_id):
    """Ids are random, so two that begin alike have to be planted."""
    row = model.objects.get(pk=original)
    row.pk = UUID(new_id)
    row.save(force_insert=True)


@pytest.mark.parametrize(
    ("operation", "more"),
    [
        *((f"memory.{verb}", {}) for verb in ("inspect", "forget", "accept", "pin")),
        ("memory.withdraw", {"reason": "Old"}),
        ("memory.feedback", {"verdict": "helped"}),
    ],
)
def test_an_operation_takes_a_short_id(writer, operation, more):
    claim = remember(writer.api)
    assert writer.api(operation, id=claim[:8].upper(), **more)["id"] == claim


def test_short_ids_serve_in_every_other_place(manager):
    api = manager.api
    source = api("source.import", title="Days", text=TEXT)["id"]
    claim = remember(api, kind="procedure", evidence=[{"source": source[:8], "quote": TEXT}])

    assert api("source.inspect", id=source[:8])["id"] == source
    assert claim in [each["id"] for each in api.claims(source=source[:8])]
    assert api("memory.history", id=claim[:13])["items"][0]["id"] == claim
    assert api("memory.receipts", id=claim[:8])["items"] == []
    assert api("memory.curate", action="pin", claims=[{"id": claim[:8]}])["items"][0]["pinned"]
    assert api("skills.draft", claim=claim[:8], name="ship")["name"] == "ship"
    path = api("memory.graph_path", start=f"claim:{claim[:8]}", end=source[:8])
    assert [node["id"] for node in path["nodes"]] == [f"claim:{claim}", f"source:{source}"]
    assert remember(api, confirms=claim[:8]) == claim
    newer = remember(api, "Parcels ship daily.", replaces=claim[:8])
    assert api("memory.inspect", id=claim)["superseded_by"] == newer
    assert api("memory.withdraw_learned", source=source[:8], reason="Old")["items"]
    assert api("memory.erase", id=newer[:8])["claims"] == 1
    assert api("source.erase", id=source[:8])["sources"] == 1


def test_an_ambiguous_id_is_refused_with_its_matches(writer):
    for twin in TWINS:
        copy_as(Claim, remember(writer.api), twin)

    status, message = writer.api.refusal("memory.forget", id="abcdef12")

    assert (status, "ambiguous" in message) == (400, True)
    assert all(twin in message for twin in TWINS)
    assert writer.api("memory.inspect", id="abcdef12-2")["id"] == TWINS[1]
    page = writer.browser.get("/c/abcdef12")
    assert all(f"/claims/{twin}/" in page.text for twin in TWINS)


def test_a_hidden_claim_neither_answers_nor_makes_an_id_ambiguous(writer, teammate, outsider):
    copy_as(Claim, remember(teammate.api, personal=True), TWINS[0])
    assert writer.api.refusal("memory.inspect", id="abcdef12")[0] == 404
    assert writer.browser.get("/c/abcdef12").status_code == 404

    copy_as(Claim, remember(writer.api), TWINS[1])

    assert writer.api("memory.inspect", id="abcdef12")["id"] == TWINS[1]
    assert writer.browser.get("/c/abcdef12")["Location"] == f"/brains/shop/claims/{TWINS[1]}/"
    assert outsider.api.refusal("memory.inspect", id="abcdef12")[0] == 404
    assert outsider.browser.get("/c/abcdef12").status_code == 404


def test_a_passages_short_link_opens_only_for_those_who_may_read_it(writer, teammate, client):
    HostSession(writer.agent).play(prompt("My interview is on Friday."))
    short = writer.api("source.list", kind="session")["items"][0]["id"][:8]

    assert "My interview" in writer.browser.get(f"/s/{short}/0", follow=True).text
    assert teammate.browser.get(f"/s/{short}/0").status_code == 404
    assert teammate.api.refusal("source.inspect", id=short)[0] == 404
    for path in (f"/s/{short}/0", f"/c/{short}"):
        assert client.get(path)["Location"].startswith("/accounts/login/")


def test_an_ambiguous_passage_link_offers_each_source_as_text(writer):
    source = writer.api("source.import", title="<b>Days</b>", text=TEXT)["id"]
    for twin in TWINS:
        copy_as(Source, source, twin)

    page = writer.browser.get("/s/abcdef12/0").text

    assert all(f"/sources/{twin}/" in page for twin in TWINS)
    assert "<b>Days" not in page


@pytest.mark.parametrize("given", ["", "abcdef1", "not an id", "g" * 8, "a" * 33, "-" * 8])
def test_what_is_no_id_is_refused(writer, given):
    status, message = writer.api.refusal("memory.inspect", id=given)
    assert (status, "id: That is not an id" in message) == (400, True)


@pytest.mark.parametrize("arguments", [{}, {"ids": []}, {"id": TWINS[0], "ids": TWINS}])
def test_inspect_needs_either_id_or_ids(writer, arguments):
    assert writer.api.refusal("memory.inspect", **arguments)[0] == 400


def test_several_claims_open_at_once_and_a_bad_id_loses_none(writer, teammate):
    first, second = remember(writer.api), remember(writer.api, "Refunds take a day.")
    hidden = remember(teammate.api, "I like tabs.", personal=True)
    bad = ["junk", hidden[:8], f"{first[:8]}:3"]

    answer = writer.agent("memory.inspect", ids=[*bad, first[:8], second[:8], second])

    assert answer["text"] == TEXT
    [other] = answer["others"]
    assert (other["id"], other["text"]) == (second[:8], "Refunds take a day.")
    assert 3 * len(json.dumps(other)) < len(json.dumps(writer.agent("memory.inspect", id=second)))
    assert [error["id"] for error in answer["errors"]] == bad
    assert "source.inspect" in answer["errors"][2]["message"]
    assert writer.agent.refusal("memory.inspect", ids=bad)[0] == 404


def test_short_ids_and_brief_claims_fit_the_mcp_schemas(writer):
    arguments = {"ids": [remember(writer.api, text)[:8] for text in (TEXT, "Refunds take a day.")]}
    tools = writer.agent.rpc("tools/list", {}).json()["result"]["tools"]
    [tool] = [tool for tool in tools if tool["name"] == "memory.inspect"]

    reply = writer.agent.rpc("tools/call", {"name": tool["name"], "arguments": arguments})

    answer = reply.json()["result"]["structuredContent"]
    assert len(answer["others"]) == 1
    jsonschema.validate(answer, tool["outputSchema"])
    formats = jsonschema.FormatChecker()
    jsonschema.validate({"id": arguments["ids"][0]}, tool["inputSchema"], format_checker=formats)
