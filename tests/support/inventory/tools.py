from itertools import product

from tests.support.inventory.callers import ANY_PERSON, ANYONE, INSTANCE, MANAGERS
from tests.support.runners import ECHO, LOOK
from tools.models import Runner

RULE = {"connection": "demo", "argument": "project", "kind": "absent"}

CALLERS = {
    # Everyone here holds every right on the tool groups. tests/tools/test_rights.py varies those.
    "group.list": (ANYONE, lambda own: {}),
    "group.create": (MANAGERS, lambda own: {"group": "new"}),
    "group.update": (ANY_PERSON, lambda own: {"group": "demo"}),
    "group.delete": (ANY_PERSON, lambda own: {"group": "empty"}),
    "group.grant": (ANY_PERSON, lambda own: {"group": "demo", "user": "reader", "right": "use"}),
    "group.revoke": (ANY_PERSON, lambda own: {"group": "demo", "user": "reader", "right": "use"}),
    "rule.list": (ANYONE, lambda own: {}),
    "rule.add": (ANY_PERSON, lambda own: RULE | {"argument": "text"}),
    "rule.remove": (ANY_PERSON, lambda own: {"id": own.rule}),
    "mcp.profiles": (ANYONE, lambda own: {}),
    "mcp.discover": (ANYONE, lambda own: {}),
    "mcp.call": (ANYONE, lambda own: {"connection": "demo", "tool": "echo"}),
    "mcp.read": (ANYONE, lambda own: {"connection": "demo", "tool": "look"}),
    **{
        f"mcp.{verb}": (ANYONE, lambda own: {"id": own.call})
        for verb in ("status", "cancel", "reconcile")
    },
    "call.decide": (ANY_PERSON, lambda own: {"id": own.call, "approve": False, "seal": ""}),
    "call.list": (ANY_PERSON, lambda own: {}),
    "call.usage": (ANY_PERSON, lambda own: {}),
    "call.inspect": (ANY_PERSON, lambda own: {"id": own.call}),
}

KEPT = {}

LEFT_OUT = {
    "secrets and addresses": "tools.ToolGroup tools.UserGrant tools.TeamGrant tools.Runner "
    "tools.Call tools.ArgumentRule tools.ToolVector",
}


def add_samples(manager, owned):
    """Each person gets a runner on their device, and a call that waits for approval."""
    manager.api("group.create", group="empty")
    for person, own in owned.items():
        for group, right in product(("demo", "empty"), ("use", "manage", "share")):
            manager.api("group.grant", group=group, user=person.user.username, right=right)
        person.api("runner.hello", instance=INSTANCE)
        runner = Runner.objects.get(device__user=person.user)
        person.user.tokens.update(device=runner.device)
        tools = [ECHO, LOOK]
        person.api("runner.report", instance=INSTANCE, connection="demo", version=1, tools=tools)
        manager.api("connection.approve", name="demo", approval="caller")
        own.rule = manager.api("rule.add", **RULE)["id"]
        own.runner, own.call = (
            str(runner.pk),
            person.api("mcp.call", connection="demo", tool="echo")["id"],
        )
    # Offline, so that no discovery waits for them.
    Runner.objects.update(seen_at=runner.seen_at.replace(year=2000))
