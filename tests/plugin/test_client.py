import pytest

from recollect_client.client import Client, RecollectError


def test_a_refusal_carries_the_servers_status_code_and_message(brain):
    with pytest.raises(RecollectError) as refusal:
        brain.call("memory.recall")

    assert 400 <= refusal.value.status < 500
    assert refusal.value.code != "bad_answer"
    assert "query" in refusal.value.message


def test_a_server_that_is_down_is_an_error_without_a_status(dead_url):
    with pytest.raises(RecollectError) as failure:
        Client(dead_url, "shop", "a-token").call("memory.list")

    assert (failure.value.status, failure.value.code) == (0, "unreachable")


def test_a_token_cannot_smuggle_a_header(dead_url):
    with pytest.raises(RecollectError, match="stray characters"):
        Client(dead_url, "shop", "a-token\r\nX-Admin: 1").status()
