"""Every operation, on every surface, for every kind of caller."""

from copy import deepcopy
from functools import cache
from itertools import product

from django.apps import apps
from django.contrib.admin.models import LogEntry
from django.db import connection, transaction
from django_q.models import Failure

from brains.access import actor_for_user
from brains.core.actors import Surface
from brains.core.errors import DomainError
from brains.core.operation import invoke
from brains.erasure.tables import tables
from brains.models import Role
from config.registry import OPERATIONS
from memory.models import TermCount
from tests.support.console import finished_job
from tests.support.inventory import CALLERS, fill
from tests.support.people import Caller, Person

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


@cache
def actor_of(person):
    return actor_for_user(person.user, "shop")


def in_portal(operation, caller, person, arguments):
    try:
        # A copy, since a rollback does not undo changes to its objects.
        invoke(operation, deepcopy(actor_of(person)), arguments)
    except DomainError as error:
        return error.status
    return 200


ROUTES = {Surface.REST: over_rest, Surface.MCP: over_mcp, Surface.PORTAL: in_portal}


def test_every_operation_has_an_expectation():
    assert [operation.name for operation in OPERATIONS if operation.name not in CALLERS] == []
    assert len({operation.name for operation in OPERATIONS}) == len(CALLERS)


def test_mcp_offers_nothing_that_is_kept_for_people():
    offered = [operation for operation in OPERATIONS if Surface.MCP in operation.surfaces]
    assert offered
    assert all("agent" in CALLERS[operation.name][0] for operation in offered)


def every_row():
    """Leaves out the queue, and the counts of words, which any erasure sums up."""
    skipped = ("django_q.", "memory.TermCount", "auth.Permission", "contenttypes.")
    selects = [
        f"SELECT '{meta.label}', concat_ws(',', {key_of(meta)}), t::text FROM {meta.db_table} t"
        for meta in (model._meta for model in apps.get_models(include_auto_created=True))
        if not meta.proxy and not meta.label.startswith(skipped)
    ]
    return {(label, key): row for label, key, row in fetch(" UNION ALL ".join(selects))}


def key_of(meta):
    return ", ".join(f't."{field.column}"' for field in meta.pk_fields)


def counting_statement(brain):
    """Return SQL that counts the Brain's rows in every table."""
    return " UNION ALL ".join(
        f"SELECT '{model._meta.label}', count(*) FROM ({table.rows_of(brain).values('pk').query}) t"
        for model, table in tables().items()
        if table.brain and model is not TermCount
    )


def fetch(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)
        return cursor.fetchall()


def test_no_operation_changes_what_lies_outside_its_brain(outsider, superuser, shop):
    """Another Brain holds the very same texts and names, and so does admin's history."""
    fill(outsider)
    outsider.api.at("personal")("memory.contribute", text="Round half-even.")
    LogEntry.objects.create(user=superuser.user, object_repr="half-even", action_flag=1)
    finished_job(success=False, result="Round half-even.")
    outside = set(every_row()) - {("brains.Brain", str(shop.pk))}
    manager, reader = Person("manager", shop, Role.MANAGER), Person("reader", shop, Role.READER)
    own = fill(manager, reader)[manager]

    counting = counting_statement(outsider.brain)

    def elsewhere():
        rows = every_row()
        failures = list(Failure.objects.values_list("result"))
        return {key: rows.get(key) for key in outside} | dict(fetch(counting), failures=failures)

    before, faults = elsewhere(), {}
    for operation in (each for each in OPERATIONS if not each.reads_only):
        route = over_rest if Surface.REST in operation.surfaces else in_portal
        with transaction.atomic():
            status = route(operation, manager.api, manager, CALLERS[operation.name][1](own))
            changed = [key for key, value in elsewhere().items() if value != before[key]]
            transaction.set_rollback(True)
        if status != 200 or changed:
            faults[operation.name] = status, changed
    assert faults == {}


def test_only_the_right_callers_get_through(manager, writer, reader, outsider):
    revoked = manager.token(kind="personal")
    manager.api("token.revoke", id=revoked.id)
    owned = fill(manager, writer, reader)
    people = {
        "manager": (manager.api, manager),
        "writer": (writer.api, writer),
        "reader": (reader.api, reader),
        "outsider": (outsider.api.at("shop"), outsider),
    }
    callers = people | {
        "agent": (manager.agent, manager),
        "anonymous": (Caller(None, "shop"), manager),
        "revoked": (revoked, manager),
    }

    def attempt(surface, operation, caller, person):
        """Each attempt is rolled back, so that all of them meet the same state."""
        arguments = CALLERS[operation.name][1](owned.get(person, owned[manager]))
        with transaction.atomic():
            status = ROUTES[surface](operation, caller, person, arguments)
            transaction.set_rollback(True)
        return status

    def allowed_statuses(surface, operation):
        if surface not in operation.surfaces:
            return {"manager": (403, 404)}
        statuses = {"manager": 200, "outsider": 404, "anonymous": 401, "revoked": 401}
        statuses |= dict.fromkeys(CALLERS[operation.name][0], 200)
        names = people if surface is Surface.PORTAL else callers
        return {name: (statuses.get(name, 403),) for name in names}

    faults = [
        f"{operation.name} over {surface}: {name} got {status}, not {allowed}"
        for surface, operation in product(ROUTES, OPERATIONS)
        for name, allowed in allowed_statuses(surface, operation).items()
        if (status := attempt(surface, operation, *callers[name])) not in allowed
    ]
    assert not faults, "\n".join(faults)
