from runners.pairing import start_pairing
from runners.schemas import StartInput
from tests.support.inventory.callers import ANY_PERSON, ANYONE, INSTANCE, WRITERS

HOST_SESSION = {"host": "claude-code", "id": "one"}

CALLERS = {
    "runner.list": (ANYONE, lambda own: {}),
    "runner.remove": (ANY_PERSON, lambda own: {"id": own.runner}),
    "runner.hello": (ANY_PERSON, lambda own: {"instance": INSTANCE}),
    "runner.goodbye": (ANY_PERSON, lambda own: {"instance": INSTANCE}),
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
    "runner.progress": (
        ANY_PERSON,
        lambda own: {"id": own.call, "fence": 0, "progress": 1, "instance": INSTANCE},
    ),
    "runner.finish": (ANY_PERSON, lambda own: {"id": own.call, "fence": 0, "state": "failed"}),
    "pairing.decide": (ANY_PERSON, lambda own: {"code": own.code, "approve": True}),
    "plugin.context": (ANYONE, lambda own: {"session": HOST_SESSION, "event": "session_start"}),
    "plugin.capture": (WRITERS, lambda own: {"session": HOST_SESSION, "events": []}),
    "plugin.backfilled": (WRITERS, lambda own: {}),
}

KEPT = {
    "runners.Coverage": ("task__session__source__brain", "task live_turns backfilled_until", ""),
}

LEFT_OUT = {
    "access": "runners.Pairing",
}


def add_samples(manager, owned):
    for own in owned.values():
        own.code = start_pairing(StartInput(device_name="laptop")).user_code
