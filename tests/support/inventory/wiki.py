from tests.support.inventory.callers import ANYONE, CURATORS

CALLERS = {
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
}

KEPT = {
    "memory.Page": ("brain", "slug parent lifted_from source deleted_at", ""),
    "memory.PageRevision": ("page__brain", "source page slug text note", ""),
    "memory.PageLink": ("page__brain", "page slug", ""),
}

LEFT_OUT = {}


def add_samples(manager, owned):
    for person, own in owned.items():
        own.page = own.author.api("page.create", title=f"About {person.user}")["id"]
