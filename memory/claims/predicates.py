"""The registry of predicates that typed claims may use."""

import re

from brains import audit
from brains.core.actors import Actor
from brains.core.errors import StateConflict
from brains.core.schemas import Input
from brains.models import Brain
from memory.claims.schemas import AddPredicateInput, PredicateOutput, PredicatesOutput

_SELF = frozenset({"i", "me", "my", "myself", "self", "user", "the user"})


def _built_in(name: str, text: str, person: bool = False, multi: bool = False) -> PredicateOutput:
    return PredicateOutput(
        name=name, description=text, multi_valued=multi, about_person=person, built_in=True
    )


BUILT_IN = (
    _built_in("preferred_editor", "The editor that a person works in.", person=True),
    _built_in("preferred_language", "The language that a person prefers.", person=True),
    _built_in("preferred_response_style", "How a person likes to be answered.", person=True),
    _built_in("preferred_test_framework", "The test framework of choice.", person=True),
    _built_in("preferred_package_manager", "The package manager of choice.", person=True),
    _built_in("name", "What a person is called.", person=True),
    _built_in("pronouns", "A person's pronouns.", person=True),
    _built_in("time_zone", "A person's time zone.", person=True),
    _built_in("role", "A person's role in the team.", person=True),
    _built_in("project_name", "What a project is called."),
    _built_in("repository_url", "Where a project's code lives."),
    _built_in("status", "The state that a project or service is in."),
    _built_in("deployment_target", "Where something is deployed."),
    _built_in("port", "The port that a service listens on."),
    _built_in("uses_technology", "A technology in use.", multi=True),
    _built_in("constraint", "A limit that must be respected.", multi=True),
)
_SYNONYMS = {
    "editor": "preferred_editor",
    "language": "preferred_language",
    "response_style": "preferred_response_style",
    "test_framework": "preferred_test_framework",
    "package_manager": "preferred_package_manager",
    "timezone": "time_zone",
    "project_status": "status",
    "technologies_used": "uses_technology",
    "constraints": "constraint",
}


def list_predicates(actor: Actor, payload: Input) -> PredicatesOutput:
    return PredicatesOutput(items=predicates_of(actor.brain))


def add_predicate(actor: Actor, payload: AddPredicateInput) -> PredicatesOutput:
    if known := find_predicate(actor.brain, payload.name):
        raise StateConflict(f"The predicate {known.name} already covers that name. Choose another.")
    defaults = {"description": payload.description, "multi_valued": payload.multi_valued}
    predicate, _ = actor.brain.predicates.get_or_create(name=payload.name, defaults=defaults)
    audit.record(actor, "memory.add_predicate", predicate)
    return list_predicates(actor, payload)


def predicates_of(brain: Brain) -> list[PredicateOutput]:
    added = brain.predicates.values("name", "description", "multi_valued")
    own = [PredicateOutput(**row, about_person=False, built_in=False) for row in added]
    return [*BUILT_IN, *own]


def find_predicate(brain: Brain, name: str) -> PredicateOutput | None:
    name = re.sub(r"[\s-]+", "_", name.strip().casefold())
    name = _SYNONYMS.get(name, name)
    return next((known for known in predicates_of(brain) if known.name == name), None)


def normalise_subject(subject: str | None, predicate: PredicateOutput | None, username: str) -> str:
    """Return the stored spelling of a subject. "Me" and the like become the user's name."""
    subject = " ".join((subject or "").casefold().split())
    if subject in _SELF or (not subject and predicate and predicate.about_person):
        return username.casefold()
    return subject or "project"
