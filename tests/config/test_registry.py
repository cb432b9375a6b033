"""Every operation, on every surface, for every kind of caller."""

from copy import deepcopy
from functools import cache
from itertools import product
from types import SimpleNamespace

from django.apps import apps
from django.contrib.admin.models import LogEntry
from django.db import connection, transaction
from django.utils import timezone
from django_q.models import Failure

from brains.access import actor_for_user
from brains.core.actors import Surface
from brains.core.errors import DomainError
from brains.core.operation import invoke
from brains.erasure.tables import tables
from brains.models import Role, Task
from brains.operations import CREATE_INVITATION
from config.registry import OPERATIONS
from memory.models import Provider, Session, TermCount
from runners.pairing import start_pairing
from runners.schemas import StartInput
from tests.support.console import finished_job
from tests.support.people import Caller, Person
from tests.support.provider import add_provider
from tests.support.runners import ECHO
from tools.models import Runner

INSTANCE = "00000000-0000-0000-0000-000000000001"
SHOP, BLOG = "git.example/acme/shop", "git.example/acme/blog"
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
    "brain.update": (MANAGERS, lambda own: {"description": "The shop"}),
    "activity.list": (MANAGERS, lambda own: {}),
    "member.list": (ANYONE, lambda own: {}),
    "member.grant": (MANAGERS, lambda own: {"user": "outsider", "role": "reader"}),
    "member.revoke": (MANAGERS, lambda own: {"user": "reader"}),
    "invitation.create": (MANAGERS, lambda own: {"role": "reader"}),
    "invitation.list": (MANAGERS, lambda own: {}),
    "invitation.revoke": (MANAGERS, lambda own: {"id": own.invitation}),
    "token.create": (ANY_PERSON, lambda own: {"name": "CI"}),
    "token.list": (ANY_PERSON, lambda own: {}),
    "token.renew": (ANYONE, lambda own: {}),
    "token.surrender": (ANYONE, lambda own: {}),
    "token.revoke": (ANY_PERSON, lambda own: {"id": own.token}),
    "workspace.list": (ANYONE, lambda own: {}),
    "workspace.start_task": (ANYONE, lambda own: {}),
    "workspace.set_scope": (ANYONE, lambda own: {"task": own.task, "environment": "staging"}),
    "workspace.begin": (ANYONE, lambda own: {"task": own.task}),
    "workspace.inspect_task": (ANYONE, lambda own: {"task": own.task}),
    "workspace.close": (ANYONE, lambda own: {"task": own.task}),
    "memory.recall": (ANYONE, lambda own: {"query": "invoices"}),
    "memory.explain": (ANYONE, lambda own: {"query": "invoices"}),
    "memory.contribute": (WRITERS, lambda own: {"text": "Refunds take a day."}),
    "memory.inspect": (ANYONE, lambda own: {"id": own.claim}),
    "memory.list": (ANYONE, lambda own: {}),
    "memory.history": (ANYONE, lambda own: {"id": own.claim}),
    "memory.forget": (WRITERS, lambda own: {"id": own.claim}),
    "memory.feedback": (WRITERS, lambda own: {"id": own.claim, "verdict": "wrong"}),
    "memory.usage": (ANYONE, lambda own: {}),
    "memory.handover": (WRITERS, lambda own: {"goal": "Export"}),
    "memory.predicates": (ANYONE, lambda own: {}),
    "memory.review": (CURATORS, lambda own: {}),
    "memory.ask": (ANYONE, lambda own: {"question": "Who pays invoices?"}),
    "memory.undo": (CURATORS, lambda own: {}),
    **{
        f"page.{verb}": (ANYONE, lambda own: {"id": own.page})
        for verb in ("inspect", "history", "diff")
    },
    **{name: (ANYONE, lambda own: {}) for name in ("page.list", "topic.list", "topic.inspect")},
    "page.preview": (ANYONE, lambda own: {"text": "# Plan"}),
    "page.create": (CURATORS, lambda own: {"title": "Plan"}),
    "page.update": (CURATORS, lambda own: {"id": own.page, "base_revision": 1, "text": "Later."}),
    "page.restore": (CURATORS, lambda own: {"id": own.page, "revision": 1}),
    **{f"page.{verb}": (CURATORS, lambda own: {"id": own.page}) for verb in ("move", "delete")},
    "memory.accept": (CURATORS, lambda own: {"id": own.claim}),
    "memory.correct": (CURATORS, lambda own: {"id": own.claim, "text": "Other."}),
    "memory.withdraw": (CURATORS, lambda own: {"id": own.claim, "reason": "Wrong"}),
    "memory.restore": (CURATORS, lambda own: {"id": own.withdrawn}),
    "memory.pin": (CURATORS, lambda own: {"id": own.claim}),
    "memory.curate": (CURATORS, lambda own: {"action": "pin", "claims": [{"id": own.claim}]}),
    "memory.withdraw_learned": (CURATORS, lambda own: {"source": own.source, "reason": "Old"}),
    "memory.receipts": (CURATORS, lambda own: {"id": own.claim}),
    "memory.add_predicate": (MANAGERS, lambda own: {"name": "rota"}),
    "memory.erase": (CURATORS, lambda own: {"id": own.claim}),
    "memory.erase_text": (MANAGERS, lambda own: {"text": "half-even"}),
    "source.erase": (CURATORS, lambda own: {"id": own.source}),
    "policy.inspect": (ANYONE, lambda own: {}),
    "policy.set_capture": (MANAGERS, lambda own: {"retention_days": 7}),
    "policy.set_model": (MANAGERS, lambda own: {"daily_tokens": 50_000}),
    "policy.inspect_recall": (ANYONE, lambda own: {}),
    "policy.set_learning": (MANAGERS, lambda own: {"checkpoints": False}),
    "policy.set_budgets": (MANAGERS, lambda own: {"prompt_bytes": 1000}),
    "policy.set_recall": (MANAGERS, lambda own: {"threshold": 0.4}),
    "policy.retry_model": (MANAGERS, lambda own: {}),
    "source.import": (WRITERS, lambda own: {"title": "Notes", "text": "Tag, then push."}),
    "source.list": (ANYONE, lambda own: {}),
    "source.inspect": (ANYONE, lambda own: {"id": own.source}),
    "source.share": (ANY_PERSON, lambda own: {"id": own.session}),
    "source.stats": (ANYONE, lambda own: {}),
    "memory.graph_explore": (ANYONE, lambda own: {"node": own.claim}),
    "memory.graph_path": (ANYONE, lambda own: {"start": own.claim, "end": own.source}),
    "tree.open": (WRITERS, lambda own: {"folder_key": "notes"}),
    "tree.update": (WRITERS, lambda own: {"id": own.tree}),
    "tree.finish": (WRITERS, lambda own: {"id": own.tree}),
    "tree.forget": (WRITERS, lambda own: {"id": own.tree}),
    "tree.include": (MANAGERS, lambda own: {"id": own.tree, "glob": "hr"}),
    "repository.list": (ANYONE, lambda own: {}),
    "repository.identify": (ANYONE, lambda own: {"repository": SHOP}),
    "repository.merge": (MANAGERS, lambda own: {"repository": BLOG, "into": SHOP}),
    "repository.keep_apart": (MANAGERS, lambda own: {"repository": SHOP}),
    "checkout.inspect": (WRITERS, lambda own: {"repository": SHOP, "clone": "laptop"}),
    "checkout.report": (WRITERS, lambda own: {"repository": SHOP, "clone": "laptop"}),
    "index.status": (ANYONE, lambda own: {}),
    "skills.list": (ANYONE, lambda own: {}),
    "skills.fetch": (ANYONE, lambda own: {"name": "release"}),
    "skills.inspect": (ANYONE, lambda own: {"name": "release"}),
    "skills.diff": (ANYONE, lambda own: {"name": "release"}),
    "skills.sync": (ANYONE, lambda own: {}),
    "skills.report": (ANYONE, lambda own: {"host": "codex", "copies": []}),
    "skills.publish": (MANAGERS, lambda own: {"files": {"AGENTS.md": "Be brief."}}),
    "skills.rollback": (MANAGERS, lambda own: {"name": "release", "revision": 1}),
    "skills.enable": (MANAGERS, lambda own: {"name": "release"}),
    "skills.disable": (MANAGERS, lambda own: {"name": "release"}),
    "skills.draft": (MANAGERS, lambda own: {"claim": own.claim}),
    "skills.discard": (MANAGERS, lambda own: {"name": "draft"}),
    "coordination.announce": (WRITERS, lambda own: {"goal": "Export"}),
    "coordination.peers": (ANYONE, lambda own: {}),
    "coordination.board": (ANYONE, lambda own: {}),
    "coordination.send": (WRITERS, lambda own: {"to": own.peer, "text": "Hello"}),
    "coordination.inbox": (ANYONE, lambda own: {}),
    "coordination.ack": (WRITERS, lambda own: {"id": own.note}),
    "coordination.close": (WRITERS, lambda own: {}),
    # Everyone here holds every right on the tool groups. tests/tools/test_rights.py varies those.
    "group.list": (ANYONE, lambda own: {}),
    "group.create": (MANAGERS, lambda own: {"group": "new"}),
    "group.update": (ANY_PERSON, lambda own: {"group": "demo"}),
    "group.delete": (ANY_PERSON, lambda own: {"group": "empty"}),
    "group.grant": (ANY_PERSON, lambda own: {"group": "demo", "user": "reader", "right": "use"}),
    "group.revoke": (ANY_PERSON, lambda own: {"group": "demo", "user": "reader", "right": "use"}),
    "connection.list": (ANYONE, lambda own: {}),
    "connection.inspect": (ANYONE, lambda own: {"name": "demo"}),
    "connection.create": (MANAGERS, lambda own: {"name": "new", "command": "new"}),
    **{
        f"connection.{verb}": (ANY_PERSON, lambda own: {"name": "demo"})
        for verb in ("update", "refresh", "approve", "withhold", "delete")
    },
    "mcp.profiles": (ANYONE, lambda own: {}),
    "mcp.discover": (ANYONE, lambda own: {}),
    "mcp.call": (ANYONE, lambda own: {"connection": "demo", "tool": "echo"}),
    **{
        f"mcp.{verb}": (ANYONE, lambda own: {"id": own.call})
        for verb in ("status", "cancel", "reconcile")
    },
    "call.decide": (ANY_PERSON, lambda own: {"id": own.call, "approve": False, "seal": ""}),
    "call.list": (ANY_PERSON, lambda own: {}),
    "call.inspect": (ANY_PERSON, lambda own: {"id": own.call}),
    "runner.list": (ANYONE, lambda own: {}),
    "runner.remove": (ANY_PERSON, lambda own: {"id": own.runner}),
    "runner.hello": (ANY_PERSON, lambda own: {"instance": INSTANCE}),
    "runner.targets": (ANY_PERSON, lambda own: {}),
    "runner.poll": (ANY_PERSON, lambda own: {"instance": INSTANCE}),
    "runner.report": (
        ANY_PERSON,
        lambda own: {"instance": INSTANCE, "connection": "a", "version": 1},
    ),
    "runner.start": (
        ANY_PERSON,
        lambda own: {"id": own.call, "fence": 0, "digest": "", "instance": INSTANCE},
    ),
    "runner.finish": (ANY_PERSON, lambda own: {"id": own.call, "fence": 0, "state": "failed"}),
    "pairing.decide": (ANY_PERSON, lambda own: {"code": own.code, "approve": True}),
    "plugin.context": (ANYONE, lambda own: {"session": HOST_SESSION, "event": "session_start"}),
    "plugin.capture": (WRITERS, lambda own: {"session": HOST_SESSION, "events": []}),
    "plugin.backfilled": (WRITERS, lambda own: {}),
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
    assert [operation.name for operation in OPERATIONS if operation.name not in EXPECTED] == []
    assert len({operation.name for operation in OPERATIONS}) == len(EXPECTED)


def test_mcp_offers_nothing_that_is_kept_for_people():
    offered = [operation for operation in OPERATIONS if Surface.MCP in operation.surfaces]
    assert offered
    assert all("agent" in EXPECTED[operation.name][0] for operation in offered)


def session_of(person):
    """Stored directly, since a reader may have one from their time as a writer."""
    task = Task.objects.get(pk=person.api("workspace.start_task")["id"])
    source = person.brain.sources.create(kind="session", title="Rounding", author=person.user)
    Session.objects.create(source=source, task=task, host="codex", last_event_at=timezone.now())
    return source


def belongings(person, author):
    """Things for the arguments to name. A reader can write none, so those are another's."""
    withdrawn = author.api("memory.contribute", text=f"{person.user} left.")["id"]
    author.api("memory.withdraw", id=withdrawn, reason="Wrong")
    peer = author.api("coordination.announce", task=author.api("workspace.start_task")["id"])["id"]
    for name in (SHOP, BLOG):
        author.api("repository.identify", repository=name)
    return SimpleNamespace(
        peer=peer,
        session=str(session_of(person).pk),
        page=author.api("page.create", title=f"About {person.user}")["id"],
        note=author.api("coordination.send", to=peer, text="Good morning")["id"],
        task=person.api("workspace.start_task")["id"],
        token=person.agent.id,
        claim=author.api(
            "memory.contribute", text=f"{person.user} pays invoices.", kind="procedure"
        )["id"],
        withdrawn=withdrawn,
        source=author.api("source.import", title=str(person.user), text="Round half-even.")["id"],
        tree=author.agent("tree.open", folder_key="notes")["id"],
        code=start_pairing(StartInput(device_name="laptop")).user_code,
    )


def add_tools(manager, owned):
    """Each person gets a runner on their device, and a call that waits for approval."""
    manager.api("connection.create", name="demo", command="demo")
    manager.api("group.create", group="empty")
    for person, own in owned.items():
        for group, right in product(("demo", "empty"), ("use", "manage", "share")):
            manager.api("group.grant", group=group, user=person.user.username, right=right)
        person.api("runner.hello", instance=INSTANCE)
        runner = Runner.objects.get(device__user=person.user)
        person.user.tokens.update(device=runner.device)
        person.api("runner.report", instance=INSTANCE, connection="demo", version=1, tools=[ECHO])
        manager.api("connection.approve", name="demo", approval="caller")
        own.runner, own.call = (
            str(runner.pk),
            person.api("mcp.call", connection="demo", tool="echo")["id"],
        )
    # Offline, so that no discovery waits for them.
    Runner.objects.update(seen_at=runner.seen_at.replace(year=2000))


def fill(manager, *people):
    """Give the manager's Brain one of everything. Return what each person owns there."""
    provider = Provider.objects.filter(name="local").first() or add_provider(manager.brain)
    provider.grants.get_or_create(brain=manager.brain)
    manager.api("policy.set_model", enabled=True, provider="local", model="m")
    owned = {
        person: belongings(person, manager if person.role == "reader" else person)
        for person in (manager, *people)
    }
    for text in ("Tag.", "Tag, then push."):
        manager.api("skills.publish", files={"release/SKILL.md": text})
    manager.api("skills.draft", claim=owned[manager].claim, name="draft")
    add_tools(manager, owned)
    actor = actor_for_user(manager.user, manager.brain.slug)
    invitation = invoke(CREATE_INVITATION, actor, {"role": "reader"})
    for own in owned.values():
        own.invitation = str(invitation.id)
    return owned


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
            status = route(operation, manager.api, manager, EXPECTED[operation.name][1](own))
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
        arguments = EXPECTED[operation.name][1](owned.get(person, owned[manager]))
        with transaction.atomic():
            status = ROUTES[surface](operation, caller, person, arguments)
            transaction.set_rollback(True)
        return status

    def allowed_statuses(surface, operation):
        if surface not in operation.surfaces:
            return {"manager": (403, 404)}
        statuses = {"manager": 200, "outsider": 404, "anonymous": 401, "revoked": 401}
        statuses |= dict.fromkeys(EXPECTED[operation.name][0], 200)
        names = people if surface is Surface.PORTAL else callers
        return {name: (statuses.get(name, 403),) for name in names}

    faults = [
        f"{operation.name} over {surface}: {name} got {status}, not {allowed}"
        for surface, operation in product(ROUTES, OPERATIONS)
        for name, allowed in allowed_statuses(surface, operation).items()
        if (status := attempt(surface, operation, *callers[name])) not in allowed
    ]
    assert not faults, "\n".join(faults)
