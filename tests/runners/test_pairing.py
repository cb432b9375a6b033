import pytest
from django.test import Client
from django.utils import timezone

from runners.models import Pairing
from tests.support.people import Caller


def device_posts(verb, **body):
    return Client().post(f"/api/pairing/{verb}", body, content_type="application/json")


@pytest.fixture
def started(db):
    return device_posts("start", device_name="laptop").json()


def poll(started):
    return device_posts("poll", device_code=started["device_code"]).json()


def decide(person, started, decision="approve", brain="shop"):
    form = {"code": started["user_code"], "decision": decision, "brain": brain}
    return person.browser.post("/pair/", form)


def test_an_approved_device_gets_an_agent_token_once(manager, started):
    assert poll(started) == {"status": "pending"}
    assert started["user_code"] in manager.browser.get(started["verification_url"]).text
    decide(manager, started)
    answer = poll(started)
    token = Caller(answer["token"], answer["brain"])
    assert token("workspace.list")["brain"]["slug"] == "shop"
    assert token.refusal("member.revoke", user="manager")[0] == 403
    assert poll(started) == {"status": "expired"}


def test_a_denied_device_gets_nothing(manager, started):
    decide(manager, started, "deny")
    assert poll(started) == {"status": "denied"}


def test_nobody_pairs_with_a_brain_that_is_hidden_from_them(shop, outsider, started):
    assert decide(outsider, started).status_code == 404
    assert poll(started) == {"status": "pending"}


def test_a_code_is_answered_only_once(manager, writer, started):
    decide(writer, started)
    assert decide(manager, started).status_code == 404
    assert poll(started)["username"] == "writer"


def test_a_code_expires(manager, started):
    Pairing.objects.update(expires_at=timezone.now())
    assert "expired" in manager.browser.get(started["verification_url"]).text
    assert poll(started) == {"status": "expired"}


def test_a_code_may_be_typed_loosely(manager, started):
    typed = started["user_code"].lower().replace("-", " ")
    assert "Connect laptop?" in manager.browser.get("/pair/", {"code": typed}).text


def test_a_flood_of_requests_for_codes_is_slowed(db):
    responses = [device_posts("start", device_name="laptop") for _ in range(61)]
    assert [response.status_code for response in responses[-2:]] == [200, 429]
    assert int(responses[-1]["Retry-After"]) > 0


def test_a_machine_that_pairs_again_is_the_same_device(manager, db):
    for _ in range(2):
        started = device_posts("start", device_name="desktop").json()
        decide(manager, started)
        poll(started)
    assert manager.user.devices.get(name="desktop").tokens.count() == 2


def test_the_same_answer_twice_is_one_and_the_loser_is_told(manager, writer, started):
    assert "may now use Shop" in decide(manager, started).text
    assert "unknown, used or expired" in decide(writer, started).text
    assert poll(started)["username"] == "manager"
    assert "may now use Shop" in decide(manager, started).text
    assert poll(started) == {"status": "expired"}


def test_two_laptops_with_one_name_are_two_devices(manager):
    for key in ("", "aa", "bb", "aa"):
        started = device_posts("start", device_name="macbook", device_key=key).json()
        decide(manager, started)
        poll(started)
    devices = manager.user.devices.exclude(key="").order_by("name")
    assert [(each.name, each.tokens.count()) for each in devices] == [
        ("macbook", 3),
        ("macbook (2)", 1),
    ]
