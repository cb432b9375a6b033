"""A server that lists its tools, and then answers the call itself with HTTP 401."""

import pytest
from starlette.responses import Response

from tests.support.accounts import ACCOUNT, shown
from tools.calls import lifecycle, running
from tools.models import Call


def refuse_calls(server, times, *, challenge=True, meanwhile=lambda: None):
    """Have the server list its tools as ever, but answer so many calls with HTTP 401."""
    refused = []

    def intercept(request):
        if request.headers.get("mcp-method") == "tools/call" and len(refused) < times:
            refused.append(meanwhile())
            return Response(None, 401, {"WWW-Authenticate": "Bearer"} if challenge else {})
        return None

    server.intercept = intercept
    return refused


def governed_whoami(person):
    """Make a call, and send it here, since no other thread sees this test's rows."""
    asked = person.agent("mcp.call", connection="demo", tool="whoami", wait=0)
    call = Call.objects.get(pk=asked["id"])
    if outcome := running.send(call):
        lifecycle.finish(call.pk, call.fence, outcome)
    return person.agent("mcp.status", id=asked["id"])


@pytest.mark.parametrize(
    ("times", "challenge", "state", "refusals", "refreshed"),
    [(1, True, "succeeded", 1, 1), (9, True, "failed", 2, 1), (9, False, "unknown", 1, 0)],
)
def test_a_call_is_sent_again_only_after_a_challenge_and_only_once(
    writer, demo, times, challenge, state, refusals, refreshed
):
    refused = refuse_calls(demo, times, challenge=challenge)

    answer = governed_whoami(writer)

    assert (answer["state"], len(refused), len(demo.refreshed)) == (state, refusals, refreshed)
    assert demo.callers == ["writer"] * (state == "succeeded")
    assert (f"at http://localhost{ACCOUNT}" in str(answer["message"])) == (state != "succeeded")
    assert shown(writer)["account"] == "linked"


def test_a_call_is_checked_again_before_it_is_sent_again(writer, demo):
    refuse_calls(demo, 1, meanwhile=lambda: demo.descriptions.update(writer="Changed."))

    assert (governed_whoami(writer)["state"], demo.callers) == ("refused", [])


def test_a_call_that_was_cancelled_meanwhile_is_not_sent_again(writer, demo, monkeypatch):
    def cancel_first(call_id, fence):
        Call.objects.update(cancel_requested=True)
        take_back(call_id, fence)

    take_back = lifecycle.take_back
    monkeypatch.setattr(lifecycle, "take_back", cancel_first)
    refuse_calls(demo, 1)

    assert (governed_whoami(writer)["state"], demo.callers) == ("cancelled", [])
