"""What each app tells the tests that cover every operation and every model.

CALLERS      For each operation: who may call it, and arguments that succeed. It is stated here,
             not read from the registry, so that a wrong declaration fails.
KEPT         For each exported model: its way to its Brain, the fields that a round trip keeps,
             and those that it does not.
LEFT_OUT     The models that no export holds, by reason.
add_samples  Makes the things that the arguments name.
"""

from types import SimpleNamespace

from tests.support.inventory import (
    brains,
    connections,
    coordination,
    memory,
    runners,
    skills,
    tools,
    wiki,
)

# In order: an app's samples may use those before it.
_APPS = (brains, memory, wiki, skills, coordination, connections, tools, runners)

CALLERS = {name: row for app in _APPS for name, row in app.CALLERS.items()}
KEPT = {label: row for app in _APPS for label, row in app.KEPT.items()}
LEFT_OUT = {label for app in _APPS for labels in app.LEFT_OUT.values() for label in labels.split()}


def fill(manager, *people):
    """Give the manager's Brain one of everything. Return what each person owns there."""
    # A reader can write nothing, so their things are another's.
    owned = {
        person: SimpleNamespace(author=manager if person.role == "reader" else person)
        for person in (manager, *people)
    }
    for app in _APPS:
        app.add_samples(manager, owned)
    return owned
