import pytest

from brains.core.errors import Invalid
from tests.support.runners import PlayedRunner, connect_demo
from tools.calls.arguments import check_arguments
from tools.connections.forms import EditConnectionForm
from tools.models import Tool


def check(schema, arguments):
    draft = {"$schema": "http://json-schema.org/draft-07/schema#"}
    check_arguments(Tool(name="t", definition={"inputSchema": draft | schema}), arguments)


@pytest.mark.parametrize(("pattern", "text"), [(r"^\p{L}+$", "Zoë"), (r"^(?<y>\d{4})$", "2026")])
def test_patterns_are_read_as_json_schema_means_them(pattern, text):
    for schema, arguments in (
        ({"properties": {"a": {"pattern": pattern}}}, lambda value: {"a": value}),
        ({"patternProperties": {pattern: {}}, "additionalProperties": False}, lambda key: {key: 1}),
    ):
        check(schema, arguments(text))
        with pytest.raises(Invalid, match="shows the tool's schema"):
            check(schema, arguments("?"))


def test_a_pattern_that_backtracks_is_stopped():
    with pytest.raises(Invalid, match="takes too long"):
        check({"properties": {"a": {"pattern": "^(a|aa)+$"}}}, {"a": "a" * 80 + "!"})


def test_a_runners_name_passes_on_no_approvals_to_someone_without_manage(manager, teammate):
    connect_demo(manager)
    manager.api("member.grant", user="teammate", role="manager")

    def approved_after_takeover(person):
        person.api("runner.remove", id=person.api("runner.list")["items"][0]["id"])
        PlayedRunner(person)
        return manager.api("connection.list")["items"][0]["approved"]

    assert [approved_after_takeover(manager), approved_after_takeover(teammate)] == [1, 0]


def edited(**typed):
    shown = {"address": "https://a.example/mcp", "header": "X-Key", "scheme": "Key"}
    limits = {"timeout_seconds": 60, "calls_per_minute": 600}
    return EditConnectionForm(shown | limits | typed, initial=shown, runners=[])


def test_a_new_secret_keeps_its_header_and_scheme():
    form = edited(secret="rotated")
    assert form.is_valid()
    assert form.cleaned_data["credential"] == {
        "secret": "rotated",
        "header": "X-Key",
        "scheme": "Key",
    }


def test_fields_that_the_chosen_sign_in_hides_count_for_nothing():
    keyed, plain = edited(auth="personal_key", secret="typed"), edited(client_id="typed")
    assert (keyed.errors, plain.errors) == ({}, {})
    assert "typed" not in f"{keyed.cleaned_data} {plain.cleaned_data}"


def test_what_the_form_cannot_apply_it_refuses():
    assert "Give the secret" in str(edited(header="X-Other").errors)
    assert "https://" in str(edited(address="a.example/mcp").errors)


def test_another_secret_makes_another_request(manager, upstream):
    manager.user.is_superuser = True  # The upstream is on loopback.
    manager.user.save()
    request = {"name": "demo", "url": upstream.url, "request_id": "once"}
    for _ in range(2):
        manager.api("connection.create", credential={"secret": "the first secret"}, **request)

    status, message = manager.api.refusal(
        "connection.create", credential={"secret": "another secret"}, **request
    )

    assert (status, "different request" in message) == (409, True)
