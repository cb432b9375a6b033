from tests.support.inventory.callers import ANYONE, MANAGERS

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
}

KEPT = {
    "skills.Skill": ("brain", "name kind status revision drafted_from", ""),
    "skills.Revision": (
        "skill__brain",
        "skill number description files digest repository environment restores author created_at",
        "",
    ),
}

LEFT_OUT = {
    "this installation's records": "skills.Installation",
    "work in progress": "skills.Briefing",
}


def add_samples(manager, owned):
    for text in ("Tag.", "Tag, then push."):
        manager.api("skills.publish", files={"release/SKILL.md": text})
    manager.api("skills.draft", claim=owned[manager].claim, name="draft")
