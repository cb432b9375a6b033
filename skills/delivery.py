"""Deliver skills and shared instructions to sessions, and record which device has which."""

import re
from collections.abc import Iterable
from functools import partial
from uuid import UUID

from django.db.models import F

from brains.core.actors import Actor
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
# The digest of a briefing that never arrived. An empty one would mean "has no instructions".
_LOST = "lost"
_OWN_TAG = re.compile(r"<(?=\\?/?recollect-)", re.IGNORECASE)


class SessionSkills:
    """The published skills and instructions that apply to one session.

    Unlike a listing, a session gets a limited skill only where its own scope names the limit.
    """

    def __init__(self, actor: Actor, scope: Scope) -> None:
        self._actor = actor
        latest = Revision.objects.filter(skill__brain=actor.brain, number=F("skill__revision"))
        latest = latest.exclude(skill__status=Skill.Status.DRAFT).select_related("skill")
        self._all = list(latest.defer("files").order_by("skill__name"))
        is_limited = any(revision.repository_id for revision in self._all)
        repositories = find_repositories(actor.brain, scope.repositories if is_limited else ())
        self._in_repository = [
            revision
            for revision in self._all
            if revision.skill.status == Skill.Status.PUBLISHED
            and revision.repository_id in (None, *repositories)
        ]
        self._here = [r for r in self._in_repository if r.environment in ("", scope.environment)]

    def manifest(self, holdings: schemas.Holdings) -> schemas.Manifest | None:
        """Return the skills that the client should install, or None if it is up to date."""
        skills = _of_kind(self._here, Skill.Kind.SKILL)
        elsewhere = [each.skill.name for each in self._in_repository if each not in self._here]
        state = digest_of([_state_of(skills), elsewhere]) if skills or elsewhere else ""
        if holdings.state == state:
            return None
        bundles, room = [], _ANSWER_CHARACTERS
        for revision in skills:
            files = revision.files if room > 0 and revision.digest not in holdings.cached else None
            room -= sum(map(len, (files or {}).values()))
            bundle = schemas.BundleOutput(
                name=revision.skill.name,
                description=revision.description,
                revision=revision.number,
                digest=revision.digest,
                files=files,
            )
            bundles.append(bundle)
        return schemas.Manifest(state=state, skills=bundles, elsewhere=elsewhere)

    def instructions(self, task_id: UUID, *, host: str, repeat: bool, delivery: str) -> str:
        """Return the instructions as text, or "" if the task has had them and `repeat` is off."""
        if not _of_kind(self._all, Skill.Kind.INSTRUCTIONS):
            return ""
        revisions = _of_kind(self._here, Skill.Kind.INSTRUCTIONS)
        state = _state_of(revisions)
        given = Briefing.objects.filter(task=task_id).values_list("digest", flat=True).first() or ""
        if state == given and not (repeat and revisions):
            return ""
        briefed = {"digest": state, "delivery": delivery}
        Briefing.objects.update_or_create(task_id=task_id, defaults=briefed)
        copies = [(each.skill_id, each.number, Installation.State.DELIVERED) for each in revisions]
        _record_installations(self._actor, host, copies)
        return _OPENING + (_join_instructions(revisions) or "There are none now.\n") + _CLOSING


def take_back_instructions(task_id: UUID, keys: list[str]) -> bool:
    """Make the instructions due again if they were in a lost answer. Return whether they were."""
    lost = Briefing.objects.filter(task=task_id, delivery__in=keys)
    return bool(lost.update(digest=_LOST, delivery=""))


def sync(actor: Actor, payload: schemas.SyncInput) -> schemas.Manifest:
    holdings = schemas.Holdings(cached=payload.cached)
    manifest = SessionSkills(actor, resolve_scope(actor, payload)).manifest(holdings)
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
    _record_installations(actor, payload.host, kept)
    return Output()


def _of_kind(revisions: list[Revision], kind: Skill.Kind) -> list[Revision]:
    return [revision for revision in revisions if revision.skill.kind == kind]


def _state_of(revisions: list[Revision]) -> str:
    return digest_of([[r.skill.name, r.number, r.digest] for r in revisions]) if revisions else ""


def _join_instructions(revisions: list[Revision]) -> str:
    """Join the texts, narrowest scope first, and name those that did not fit whole."""
    with_files = Revision.objects.in_bulk(revision.pk for revision in revisions)
    room, texts, unfinished = schemas.INSTRUCTION_BYTES, [], []
    for revision in sorted(revisions, key=lambda r: (not r.repository_id, not r.environment)):
        text = _OWN_TAG.sub("&lt;", with_files[revision.pk].files[INSTRUCTIONS_FILE].strip())
        data = f"\n{text}\n".encode()
        if len(data) > room + 2:
            line_end = data.rfind(b"\n", max(room, 0) // 2, max(room, 0)) + 1
            data = data[: line_end or max(room, 0)]
            unfinished.append(revision.skill.name)
        texts.append(data.decode(errors="ignore"))
        room -= len(data)
    if unfinished:
        texts.append(f"\nRead the rest with skills.fetch: {', '.join(unfinished[:10])}.\n")
    return "".join(texts)


def _record_installations(actor: Actor, host: str, copies: Iterable[tuple[UUID, int, str]]) -> None:
    assert actor.token is not None
    own = partial(Installation, device_id=actor.token.device_id, host=host)
    Installation.objects.bulk_create(
        [own(skill_id=pk, revision=number, state=state) for pk, number, state in sorted(copies)],
        update_conflicts=True,
        unique_fields=["skill", "device", "host"],
        update_fields=["revision", "state", "reported_at"],
    )
