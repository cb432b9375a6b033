"""Every operation, on every surface, for every kind of caller."""

from types import SimpleNamespace

import pytest
from django.db import transaction

from brains.access import actor_for_user
from brains.actors import Surface
from brains.errors import DomainError
from brains.operation import invoke
from config.registry import OPERATIONS
from runners.pairing import start_pairing
from runners.schemas import StartInput
from tests.support.people import Caller

HOST_SESSION = {"host": "claude-code", "id": "one"}

# Stated here, not read from the registry, so that a wrong declaration fails the test.
# name: (who may call it, its arguments)
ANYONE, WRITERS, ANY_PERSON, CURATORS, MANAGERS = (
    {"reader", "agent", "writer"},
    {"agent", "writer"},
    {"reader", "writer"},
    {"writer"},
    set(),
)
EXPECTED = {
    "brain.create": (ANY_PERSON, lambda own: {"name": "Billing"}),
    "member.list": (ANYONE, lambda own: {}),
    "member.grant": (MANAGERS, lambda own: {"user": "outsider", "role": "reader"}),
    "member.revoke": (MANAGERS, lambda own: {"user": "reader"}),
    "token.create": (ANY_PERSON, lambda own: {"name": "CI"}),
    "token.list": (ANY_PERSON, lambda own: {}),
    "token.renew": (ANYONE, lambda own: {}),
    "token.revoke": (ANY_PERSON, lambda own: {"id": own.token}),
    "workspace.list": (ANYONE, lambda own: {}),
    "workspace.start_task": (ANYONE, lambda own: {}),
    "workspace.set_scope": (ANYONE, lambda own: {"task": own.task, "environment": "staging"}),
    "workspace.begin": (ANYONE, lambda own: {"task": own.task}),
    "workspace.inspect_task": (ANYONE, lambda own: {"task": own.task}),
    "workspace.close": (ANYONE, lambda own: {"task": own.task}),
    "memory.recall": (ANYONE, lambda own: {"query": "invoices"}),
    "memory.contribute": (WRITERS, lambda own: {"text": "Refunds take a day."}),
    "memory.inspect": (ANYONE, lambda own: {"id": own.claim}),
    "memory.list": (ANYONE, lambda own: {}),
    "source.import": (WRITERS, lambda own: {"title": "Notes", "text": "Tag, then push."}),
    "source.list": (ANYONE, lambda own: {}),
    "source.inspect": (ANYONE, lambda own: {"id": own.source}),
    "pairing.decide": (ANY_PERSON, lambda own: {"code": own.code, "approve": True}),
    "plugin.context": (ANYONE, lambda own: {"session": HOST_SESSION, "event": "session_start"}),
    "plugin.capture": (WRITERS, lambda own: {"session": HOST_SESSION, "events": []}),
}
MCP_CODES = {"forbidden": 403, "not_found": 404, "invalid": 400, "conflict": 409}


def over_rest(operation, caller, person, arguments):
    return caller.post(operation.name, **arguments).status_code


def over_mcp(operation, caller, person, arguments):
    response = caller.rpc("tools/call", {"name": operation.name, "arguments": arguments})
    if response.status_code != 200:
        return response.status_code
    result = response.json()["result"]
    if not result.get("isError"):
        return 200
    return next(s for code, s in MCP_CODES.items() if f'"{code}"' in result["content"][0]["text"])


def in_portal(operation, caller, person, arguments):
    try:
        invoke(operation, actor_for_user(person.user, "shop"), arguments)
    except DomainError as error:
        return error.status
    return 200


ROUTES = {Surface.REST: over_rest, Surface.MCP: over_mcp, Surface.PORTAL: in_portal}


def test_every_operation_has_an_expectation():
    assert [operation.name for operation in OPERATIONS if operation.name not in EXPECTED] == []
    assert len({operation.name for operation in OPERATIONS}) == len(EXPECTED)


def test_mcp_offers_nothing_that_is_kept_for_people():
    offered = [operation for operation in OPERATIONS if Surface.MCP in operation.surfaces]
    assert offered
    assert all("agent" in EXPECTED[operation.name][0] for operation in offered)


@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda operation: operation.name)
def test_only_the_right_callers_get_through(operation, manager, writer, reader, outsider):
    allowed, arguments_for = EXPECTED[operation.name]
    revoked = manager.token(kind="personal")
    manager.api("token.revoke", id=revoked.id)
    source = manager.api("source.import", title="Guide", text="Invoices round half-even.")["id"]
    code = start_pairing(StartInput(device_name="laptop")).user_code

    def attempt(route, caller, person):
        """Each attempt is rolled back, so that all of them meet the same state."""
        with transaction.atomic():
            author = {writer: writer}.get(person, manager)
            member = manager if person is outsider else person
            own = SimpleNamespace(
                task=member.api("workspace.start_task")["id"],
                token=member.agent.id,
                claim=author.api("memory.contribute", text="Invoices are due in 30 days.")["id"],
                source=source,
                code=code,
            )
            status = route(operation, caller, person, arguments_for(own))
            transaction.set_rollback(True)
        return status

    for surface, route in ROUTES.items():
        if surface not in operation.surfaces:
            assert attempt(route, manager.api, manager) in (403, 404), surface
            continue
        callers = {
            "manager": (manager.api, manager, 200),
            "writer": (writer.api, writer, 200 if "writer" in allowed else 403),
            "reader": (reader.api, reader, 200 if "reader" in allowed else 403),
            "outsider": (outsider.api.at("shop"), outsider, 404),
        }
        if surface is not Surface.PORTAL:
            callers |= {
                "agent": (manager.agent, manager, 200 if "agent" in allowed else 403),
                "anonymous": (Caller(None, "shop"), manager, 401),
                "revoked": (revoked, manager, 401),
            }
        seen = {name: attempt(route, caller, who) for name, (caller, who, _) in callers.items()}
        assert seen == {name: status for name, (_, _, status) in callers.items()}, surface
