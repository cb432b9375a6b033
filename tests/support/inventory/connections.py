from tests.support.inventory.callers import ANY_PERSON, ANYONE, MANAGERS
from tools.models import Auth

CONFIGURATION = '{"mcpServers": {"new": {"command": "new"}}}'

CALLERS = {
    "connection.list": (ANYONE, lambda own: {}),
    "connection.inspect": (ANYONE, lambda own: {"name": "demo"}),
    "connection.create": (MANAGERS, lambda own: {"name": "new", "command": "new"}),
    "connection.import": (MANAGERS, lambda own: {"text": CONFIGURATION}),
    "connection.set_key": (ANY_PERSON, lambda own: {"name": "keyed", "key": "another key"}),
    "connection.unlink": (ANY_PERSON, lambda own: {"name": "keyed"}),
    **{
        f"connection.{verb}": (ANY_PERSON, lambda own: {"name": "demo"})
        for verb in ("update", "refresh", "approve", "withhold", "delete")
    },
}

KEPT = {}

LEFT_OUT = {
    "secrets and addresses": "tools.Connection tools.Tool tools.Vault tools.VaultPrefix "
    "tools.Account",
}


def add_samples(manager, owned):
    manager.api("connection.create", name="demo", command="demo")
    # Nobody allowed this private address, so the guard lets no request leave.
    manager.brain.connections.create(
        name="keyed",
        group=manager.brain.tool_groups.get(name="demo"),
        url="http://127.0.0.1/mcp",
        runs_on="service",
        auth=Auth.PERSONAL_KEY,
        header="X-Key",
    )
    manager.api("connection.set_key", name="keyed", key="a first key")
