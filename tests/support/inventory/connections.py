from tests.support.inventory.callers import ANY_PERSON, ANYONE, MANAGERS

CALLERS = {
    "connection.list": (ANYONE, lambda own: {}),
    "connection.inspect": (ANYONE, lambda own: {"name": "demo"}),
    "connection.create": (MANAGERS, lambda own: {"name": "new", "command": "new"}),
    **{
        f"connection.{verb}": (ANY_PERSON, lambda own: {"name": "demo"})
        for verb in ("update", "refresh", "approve", "withhold", "delete")
    },
}

KEPT = {}

LEFT_OUT = {
    "secrets and addresses": "tools.Connection tools.Tool tools.Vault tools.VaultPrefix",
}


def add_samples(manager, owned):
    manager.api("connection.create", name="demo", command="demo")
