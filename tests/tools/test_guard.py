"""Where the service may connect. Every name here is made up, and leads to the test's own server."""

import pytest

from recollect_client._shared.upstream import transport
from tests.support.database import tables_holding
from tools.models import Connection

SECRET = "s3cret-KESTREL/41+x"


@pytest.fixture
def named(upstream, monkeypatch):
    """The upstream under a name."""
    monkeypatch.setattr(transport, "resolve", lambda host: ["127.0.0.1"])
    return upstream.url.replace("127.0.0.1", "tools.example")


@pytest.mark.parametrize(
    "address",
    [
        *(
            "127.0.0.1",
            "0.0.0.0",
            "10.1.2.3",
            "172.16.0.1",
            "192.168.0.1",
            "169.254.1.1",
            "100.64.0.1",
        ),
        *(
            "::1",
            "::",
            "fe80::1",
            "fd00::1",
            "fec0::1",
            "::ffff:10.0.0.1",
            "64:ff9b::a00:1",
            "2002:a00:1::",
            "224.0.0.1",
        ),
    ],
)
def test_inner_addresses_are_not_public(address):
    assert not transport.is_public(address)


def test_other_addresses_are():
    assert all(map(transport.is_public, ["93.184.216.34", "2606:2800:220:1::1"]))


def test_a_private_target_needs_an_administrator(manager, named):
    status, message = manager.api.refusal("connection.create", name="demo", url=named)
    assert (status, "administrator" in message) == (403, True)

    manager.user.is_superuser = True
    manager.user.save()

    assert "echo" in manager.api("connection.create", name="demo", url=named)["tools"]


def test_a_name_that_turns_private_is_stopped_as_the_service_connects(
    manager, named, upstream, monkeypatch
):
    with monkeypatch.context() as earlier:
        earlier.setattr(transport, "is_public", lambda address: True)
        manager.api("connection.create", name="demo", url=named)
    upstream.set(stalls=True)

    assert "administrator" in manager.api("connection.refresh", name="demo")["problem"]
    assert not (upstream.folder / "listing").exists()


def test_a_new_address_drops_the_credential_the_approvals_and_the_leave_to_go_private(
    manager, upstream
):
    manager.user.is_superuser = True
    manager.user.save()
    manager.api(
        "connection.create",
        name="demo",
        url=upstream.url,
        credential={"secret": SECRET},
        request_id="a",
    )
    manager.api("connection.approve", name="demo")
    assert not tables_holding("KESTREL")

    moved = manager.api("connection.update", name="demo", url=upstream.url + "/elsewhere")

    assert len(moved["warnings"]) == 2
    shown = manager.api("connection.inspect", name="demo")
    assert (shown["credential"], shown["approved"]) == (None, 0)
    manager.user.is_superuser = False
    manager.user.save()
    assert manager.api.refusal("connection.update", name="demo", url=upstream.url)[0] == 403


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "url, or its command"),
        ({"url": "file:///etc/hosts"}, "such as https"),
        ({"url": "https://user:pw@tools.example/"}, "hold a secret"),
        ({"command": "demo --token hunter2222"}, "hold a secret"),
        ({"command": "demo 'unclosed"}, "quotation"),
        ({"command": "demo", "runs_on": "service"}, "starts no commands"),
        ({"command": "demo", "runs_on": "lab"}, "no runner 'lab'"),
        ({"command": "demo", "credential": {"secret": SECRET}}, "finds its secrets itself"),
        ({"url": "https://tools.example", "credential": {"secret": "a\r\nb: c"}}, "one line"),
    ],
)
def test_a_bad_connection_is_explained_and_not_stored(manager, arguments, cause):
    assert cause in manager.api.refusal("connection.create", name="demo", **arguments)[1]
    assert not Connection.objects.exists()
