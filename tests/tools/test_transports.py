"""Servers that redirect, or speak only the older transport."""

import gzip

import pytest
from starlette.responses import RedirectResponse, Response

from recollect_client._shared.upstream.model import NotSent, text_of_result
from recollect_client._shared.upstream.transport import ANSWER_BYTES, Challenged
from tests.support.hosted import Hosted, KeyServer, SseServer, ask_whoami
from tools.connections.sessions import use_link
from tools.models import Connection

KEY = {"credential": {"secret": "the key"}}


def whoami(person):
    return text_of_result(use_link(Connection.objects.get(), person.user.pk, ask_whoami).result)


@pytest.mark.parametrize(("given", "served"), [("/mcp", "/mcp/"), ("/mcp/", "/mcp")])
def test_a_redirect_within_the_origin_is_followed_with_the_credential(superuser, given, served):
    class Redirecting(KeyServer):
        def application(self):
            return self.mcp.streamable_http_app(streamable_http_path=served, json_response=True)

    with Redirecting("the key") as hosted:
        superuser.api("connection.create", name="demo", url=hosted.origin + given, **KEY)

        assert (whoami(superuser), hosted.callers) == ("anyone", ["anyone"])
        assert [request.url.path for request in hosted.requests[:2]] == [given, served]


def test_a_redirect_to_another_origin_is_not(superuser):
    with Hosted() as hosted, Hosted() as other:
        hosted.answers["/mcp"] = RedirectResponse(other.url, 307)

        refusal = superuser.api.refusal("connection.create", name="demo", url=hosted.url, **KEY)[1]

        assert ("not followed" in refusal, other.requests) == (True, [])


def test_a_server_that_speaks_only_sse_works_until_it_refuses_the_key(superuser):
    with SseServer("the key") as hosted:
        added = superuser.api("connection.create", name="demo", url=hosted.url, **KEY)

        assert (added["tools"], whoami(superuser), whoami(superuser)) == (
            ["whoami"],
            *["anyone"] * 2,
        )
        assert [request.method for request in hosted.requests].count("GET") == 1
        hosted.keys.clear()
        with pytest.raises(NotSent, match="HTTP 401"):
            whoami(superuser)


@pytest.mark.parametrize("kind", [KeyServer, SseServer])
def test_a_challenge_to_a_call_shows_that_it_did_not_run(superuser, kind):
    def ask_too_late(link):
        hosted.intercept = lambda request: Response(None, 401, {"WWW-Authenticate": "Bearer"})
        return ask_whoami(link)

    with kind("the key") as hosted:
        superuser.api("connection.create", name="demo", url=hosted.url, **KEY)
        with pytest.raises(Challenged):
            use_link(Connection.objects.get(), superuser.user.pk, ask_too_late)


def test_an_address_that_serves_neither_transport_says_what_it_answers(superuser):
    with Hosted() as hosted:
        refusal = superuser.api.refusal("connection.create", name="demo", url=hosted.origin)[1]
    assert "HTTP 404" in refusal


def test_a_compressed_answer_counts_at_its_full_size(superuser):
    body, headers = gzip.compress(b" " * (ANSWER_BYTES + 1)), {"Content-Encoding": "gzip"}
    with Hosted() as hosted:
        hosted.answers["/mcp"] = Response(body, headers=headers, media_type="application/json")
        refusal = superuser.api.refusal("connection.create", name="demo", url=hosted.url)
    assert "exceeds 16 MiB" in refusal[1]
