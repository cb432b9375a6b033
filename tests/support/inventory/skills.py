from brains.models import Role, Token
from brains.services.members import set_role
from skills.models import ScriptGrant
from tests.support.inventory.callers import ANY_PERSON, ANYONE, MANAGERS
from tests.support.people import Person

WAITING = {"name": "lint", "revision": 1}

CALLERS = {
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
    "skills.download": (ANYONE, lambda own: {"name": "release", "path": "SKILL.md"}),
    "skills.rename": (MANAGERS, lambda own: {"name": "release", "to": "ship"}),
    "skills.delete": (MANAGERS, lambda own: {"name": "release"}),
    "skills.approve": (MANAGERS, lambda own: WAITING | {"digest": own.skill_digest}),
    "skills.reject": (MANAGERS, lambda own: WAITING),
    "skills.scripts": (ANYONE, lambda own: {}),
    "skills.opt_in": (ANY_PERSON, lambda own: {"device": own.skill_device}),
    "skills.opt_out": (ANYONE, lambda own: {"device": own.skill_device}),
}

KEPT = {
    "skills.Skill": ("brain", "name kind status revision live drafted_from", ""),
    "skills.Revision": (
        "skill__brain",
        "skill number description files binaries executables has_scripts checksums asset_bytes "
        "digest origin repository environment restores author created_at",
        "",
    ),
}

LEFT_OUT = {
    "this installation's records": "skills.Installation skills.LoadCount",
    "trust that each installation gives anew": "skills.ScriptGrant skills.Review skills.OptIn",
    "work in progress": "skills.Briefing",
}


def add_samples(manager, owned):
    for text in ("Tag.", "Tag, then push."):
        manager.api("skills.publish", files={"release/SKILL.md": text})
    manager.api("skills.draft", claim=owned[manager].claim, name="draft")
    ScriptGrant.objects.create(brain=manager.brain)
    author = Person("script-author", manager.brain, Role.MANAGER)
    files = {"lint/SKILL.md": "Run lint.sh.", "lint/lint.sh": "true"}
    digest = author.api("skills.publish", files=files)["digest"]
    set_role(manager.brain, author.user, None)
    for person, own in owned.items():
        own.skill_digest = digest
        own.skill_device = str(Token.objects.get(pk=person.api.id).device_id)
        copy = {"name": "release", "revision": 2, "state": "pinned"}
        person.agent("skills.report", host="codex", copies=[copy], folder="shop")
