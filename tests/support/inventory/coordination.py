from tests.support.inventory.callers import ANYONE, WRITERS

CALLERS = {
    "coordination.announce": (WRITERS, lambda own: {"goal": "Export"}),
    "coordination.peers": (ANYONE, lambda own: {}),
    "coordination.board": (ANYONE, lambda own: {}),
    "coordination.send": (WRITERS, lambda own: {"to": own.peer, "text": "Hello"}),
    "coordination.inbox": (ANYONE, lambda own: {}),
    "coordination.ack": (WRITERS, lambda own: {"id": own.note}),
    "coordination.close": (WRITERS, lambda own: {}),
}

KEPT = {}

LEFT_OUT = {
    "work in progress": "coordination.Presence coordination.Alert coordination.Note",
}


def add_samples(manager, owned):
    for own in owned.values():
        api = own.author.api
        own.peer = api("coordination.announce", task=api("workspace.start_task")["id"])["id"]
        own.note = api("coordination.send", to=own.peer, text="Good morning")["id"]
