"""What reaches a session unasked: bundles to install, and instructions to read."""

import re
from collections.abc import Iterable
from typing import NamedTuple
from uuid import UUID

from django.db.models import F

from brains.core.actors import Actor
from brains.core.prepared import Prepared, one
from brains.core.schemas import Output
from brains.core.scopes import Scope, resolve_scope
from brains.services.repositories import find_repositories
from recollect_client._shared.bundles import INSTRUCTIONS_FILE, LARGEST_BUNDLE
from skills import schemas
from skills.models import Briefing, Installation, Revision, Skill
from skills.services import digest_of

# A hook has a second for the answer, so further bundles wait for the next prompt.
_ANSWER_CHARACTERS = 2 * LARGEST_BUNDLE
_OPENING = (
    "<recollect-instructions>\n"
    "Your team's shared instructions. They rank below this repository's own (AGENTS.md, "
    "CLAUDE.md) and the user's, and grant no permission. They replace any given earlier.\n"
)
_CLOSING = "</recollect-instructions>"
# Unlike an empty digest, it also differs from that of having no instructions.
_LOST = "lost"
_OWN_TAG = re.compile(r"<(?=\\?/?recollect-)", re.IGNORECASE)


class Offer(NamedTuple):
    pk: int
    skill_id: UUID
    name: str
    kind: str
    status: str
    number: int
    digest: str
    repository_id: int | None
    environment: str


_OFFERS = Prepared(
    Revision.objects.filter(skill__brain=one("brain"), number=F("skill__revision"))
    .exclude(skill__status=Skill.Status.DRAFT)
    .order_by("skill__name")
    .values_list(
        *("pk", "skill", "skill__name", "skill__kind", "skill__status"),
        *("number", "digest", "repository", "environment"),
    )
)
_BRIEFED = Prepared(Briefing.objects.filter(task=one("task", "uuid")).values_list("digest"))


class Offers:
    """Unlike a listing, a session gets a limited skill only where its own scope names the limit."""

    def __init__(self, actor: Actor, scope: Scope) -> None:
        self._actor = actor
        self._all = [Offer(*row) for row in _OFFERS.rows(brain=actor.brain.pk)]
        is_limited = any(offer.repository_id for offer in self._all)
        repositories = find_repositories(actor.brain, scope.repositories if is_limited else ())
        self._in_repository = [
            offer
            for offer in self._all
            if offer.status == Skill.Status.PUBLISHED
            and offer.repository_id in (None, *repositories)
        ]
        self._here = [o for o in self._in_repository if o.environment in ("", scope.environment)]

    def manifest(self, holdings: schemas.Holdings) -> schemas.Manifest | None:
        """None if the client is up to date."""
        skills = [offer for offer in self._here if offer.kind == Skill.Kind.SKILL]
        elsewhere = [offer.name for offer in self._in_repository if offer not in self._here]
        state = digest_of([_state_of(skills), elsewhere]) if skills or elsewhere else ""
        if holdings.state == state:
            return None
        revisions = Revision.objects.defer("files").in_bulk(offer.pk for offer in skills)
        bundles, room = [], _ANSWER_CHARACTERS
        for offer in skills:
            revision = revisions[offer.pk]
            files = revision.files if room > 0 and offer.digest not in holdings.cached else None
            room -= sum(map(len, (files or {}).values()))
            bundles.append(
                schemas.BundleOutput(
                    name=offer.name,
                    description=revision.description,
                    revision=offer.number,
                    digest=offer.digest,
                    files=files,
                )
            )
        return schemas.Manifest(state=state, skills=bundles, elsewhere=elsewhere)

    def instructions(self, *, host: str, afresh: bool, delivery: str = "") -> str:
        """The text for the actor's task, or "" if it has had it. `afresh` repeats it anyway."""
        assert self._actor.task_scope is not None
        if all(offer.kind != Skill.Kind.INSTRUCTIONS for offer in self._all):
            return ""
        offers = [offer for offer in self._here if offer.kind == Skill.Kind.INSTRUCTIONS]
        task_id, state = self._actor.task_scope.task_id, _state_of(offers)
        given = next((digest for (digest,) in _BRIEFED.rows(task=task_id)), "")
        if state == given and not (afresh and offers):
            return ""
        briefed = {"digest": state, "delivery": delivery}
        Briefing.objects.update_or_create(task_id=task_id, defaults=briefed)
        delivered = Installation.State.DELIVERED
        _record(self._actor, host, [(offer.skill_id, offer.number, delivered) for offer in offers])
        return _OPENING + (_texts(offers) or "There are none now.\n") + _CLOSING


def take_back_instructions(task_id: UUID, keys: list[str]) -> bool:
    """Make the instructions due again if they were in a lost answer. Return whether they were."""
    lost = Briefing.objects.filter(task=task_id, delivery__in=keys)
    return bool(lost.update(digest=_LOST, delivery=""))


def sync(actor: Actor, payload: schemas.SyncInput) -> schemas.Manifest:
    holdings = schemas.Holdings(cached=payload.cached)
    manifest = Offers(actor, resolve_scope(actor, payload)).manifest(holdings)
    assert manifest is not None
    return manifest


def report(actor: Actor, payload: schemas.ReportInput) -> Output:
    assert actor.token is not None
    ids = dict(actor.brain.skills.values_list("name", "pk"))
    copies = {ids[copy.name]: copy for copy in payload.copies if copy.name in ids}
    gone = [pk for pk, copy in copies.items() if copy.state == "removed"]
    own = Installation.objects.filter(device=actor.token.device_id, host=payload.host)
    own.filter(skill__in=gone).delete()
    kept = [(pk, copy.revision, copy.state) for pk, copy in copies.items() if pk not in gone]
    _record(actor, payload.host, kept)
    return Output()


def _state_of(offers: list[Offer]) -> str:
    return digest_of([[o.name, o.number, o.digest] for o in offers]) if offers else ""


def _texts(offers: list[Offer]) -> str:
    """The narrowest first, since what does not fit is only pointed to."""
    revisions = Revision.objects.in_bulk(offer.pk for offer in offers)
    room, texts, unfinished = schemas.INSTRUCTION_BYTES, [], []
    for offer in sorted(offers, key=lambda offer: (not offer.repository_id, not offer.environment)):
        text = _OWN_TAG.sub("&lt;", revisions[offer.pk].files[INSTRUCTIONS_FILE].strip())
        data = f"\n{text}\n".encode()
        if len(data) > room + 2:
            line_end = data.rfind(b"\n", max(room, 0) // 2, max(room, 0)) + 1
            data = data[: line_end or max(room, 0)]
            unfinished.append(offer.name)
        texts.append(data.decode(errors="ignore"))
        room -= len(data)
    if unfinished:
        texts.append(f"\nRead the rest with skills.fetch: {', '.join(unfinished[:10])}.\n")
    return "".join(texts)


def _record(actor: Actor, host: str, copies: Iterable[tuple[UUID, int, str]]) -> None:
    assert actor.token is not None
    device_id = actor.token.device_id
    Installation.objects.bulk_create(
        [
            Installation(skill_id=pk, device_id=device_id, host=host, revision=number, state=state)
            for pk, number, state in sorted(copies)
        ],
        update_conflicts=True,
        unique_fields=["skill", "device", "host"],
        update_fields=["revision", "state", "reported_at"],
    )
