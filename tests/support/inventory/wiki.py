from memory.models import Upkeep
from tests.support.inventory.callers import ANY_PERSON, ANYONE, CURATORS, WRITERS
from tests.support.zips import zip_base64

CALLERS = {
    **{
        f"page.{verb}": (ANYONE, lambda own: {"id": own.page})
        for verb in ("inspect", "history", "diff")
    },
    **{name: (ANYONE, lambda own: {}) for name in ("page.list", "topic.list", "topic.inspect")},
    "page.preview": (ANYONE, lambda own: {"text": "# Plan"}),
    **{f"page.{verb}": (ANYONE, lambda own: {}) for verb in ("children", "find")},
    "page.merge": (
        ANYONE,
        lambda own: {"id": own.page, "base_revision": 1, "title": "A", "text": "B"},
    ),
    "page.tick": (CURATORS, lambda own: {"id": own.page, "revision": 1, "line": 1}),
    "attachment.add": (
        CURATORS,
        lambda own: {"page": own.page, "filename": "b.txt", "content_base64": "Qg=="},
    ),
    "attachment.list": (ANYONE, lambda own: {"page": own.page}),
    "attachment.fetch": (ANYONE, lambda own: {"id": own.attachment}),
    "attachment.remove": (CURATORS, lambda own: {"id": own.attachment}),
    "page.import": (CURATORS, lambda own: {"zip_base64": zip_base64({"a.md": "A."})}),
    "page.attention": (ANYONE, lambda own: {}),
    **{f"page.{verb}": (CURATORS, lambda own: {"id": own.page}) for verb in ("assign", "review")},
    "page.dismiss": (CURATORS, lambda own: {"id": own.page, "mark": own.page}),
    "page.create": (CURATORS, lambda own: {"title": "Plan"}),
    "page.update": (CURATORS, lambda own: {"id": own.page, "base_revision": 1, "text": "Later."}),
    "page.restore": (CURATORS, lambda own: {"id": own.page, "revision": 1}),
    **{f"page.{verb}": (CURATORS, lambda own: {"id": own.page}) for verb in ("move", "delete")},
    "page.propose": (WRITERS, lambda own: {"id": own.page, "text": "Sooner."}),
    "proposal.list": (CURATORS, lambda own: {}),
    **{
        f"proposal.{verb}": (CURATORS, lambda own: {"id": own.proposal})
        for verb in ("inspect", "accept", "decline")
    },
    "comment.list": (ANY_PERSON, lambda own: {"page": own.page}),
    "comment.people": (ANY_PERSON, lambda own: {}),
    "comment.add": (ANY_PERSON, lambda own: {"page": own.page, "text": "When?"}),
    "comment.edit": (ANY_PERSON, lambda own: {"id": own.comment, "text": "When?"}),
    **{
        f"comment.{verb}": (ANY_PERSON, lambda own: {"id": own.comment})
        for verb in ("delete", "resolve", "dismiss")
    },
}

KEPT = {
    "memory.Page": (
        "brain",
        "slug parent lifted_from former_parents source deleted_at"
        " imported_under import_key import_digest",
        "",
    ),
    "memory.PageRevision": ("page__brain", "source page slug text note", ""),
    "memory.PageLink": ("page__brain", "page slug target", ""),
    "memory.Upkeep": (
        "page__brain",
        "page owner review_on review_every reviewed_at reviewed_by",
        "mentions dismissed awaits_check",
    ),
    "memory.Attachment": (
        "source__brain",
        "source page media_type size content text removed_at",
        "",
    ),
    "memory.Comment": (
        "page__brain",
        "page thread author text created_at edited_at resolved_at resolved_by",
        "",
    ),
    "memory.Proposal": (
        "brain",
        "page base is_base_assumed parent title text note author by_agent created_at status "
        "decided_by decided_at result",
        "task",
    ),
}

LEFT_OUT = {
    "an import tells nobody of old comments": "memory.CommentNotice",
    "what jobs found between snapshots and claims, or have yet to check": (
        "memory.Mark memory.Removal memory.PageComparison"
    ),
}


def add_samples(manager, owned):
    for person, own in owned.items():
        own.page = own.author.api("page.create", title=f"About {person.user}", text="- [ ] Plan")[
            "id"
        ]
        Upkeep.objects.filter(page=own.page).update(dismissed=[own.page])
        file = {"filename": "a.txt", "content_base64": "QQ=="}
        own.attachment = own.author.api("attachment.add", page=own.page, **file)["id"]
        own.comment = person.api("comment.add", page=own.page, text="Why?")["id"]
        own.proposal = own.author.agent("page.propose", id=own.page, text="Round half-even.")["id"]
