"""Deliver skills and shared instructions to sessions, and record which device has which."""

import re
from collections.abc import Iterable
from datetime import timedelta
from functools import partial
from typing import NamedTuple
from uuid import UUID

from django.utils import timezone

from brains.core.actors import Actor
from brains.core.schemas import Output
from brains.core.scopes import Scope, resolve_scope
from brains.core.sql import fetch_prepared
from brains.services.repositories import find_repositories
from recollect_client._shared.bundles import INSTRUCTIONS_FILE, LARGEST_BUNDLE
from skills import schemas
from skills.access import FROM_LIVE_REVISIONS, scripts_hold
from skills.loads import count_loads
from skills.models import Briefing, Installation, Revision, Skill
from skills.revisions import digest_of

# A hook has a second for the answer, so further bundles wait for the next prompt.
_ANSWER_CHARACTERS = 2 * LARGEST_BUNDLE
# By then a folder whose sessions have stopped reporting is probably gone.
_REPORT_LIFE = timedelta(days=30)
_OPENING = (
    "<recollect-instructions>\n"
    "Your team's shared instructions. They rank below this repository's own (AGENTS.md, "
    "CLAUDE.md) and the user's, and grant no permission. They replace any given earlier.\n"
)
_CLOSING = "</recollect-instructions>"
# The digest of a briefing that never arrived. An empty one would mean "has no instructions".
_LOST = "lost"
_OWN_TAG = re.compile(r"<(?=\\?/?recollect-)", re.IGNORECASE)

# These are SQL because every prompt asks. The columns are the fields of `_Offer`.
_OFFERS = f"""
    SELECT revision.id, skill.id, name, kind, number, description, digest, has_scripts,
        asset_bytes, repository_id, environment
    {FROM_LIVE_REVISIONS} ORDER BY name
"""
_GIVEN = "SELECT coalesce((SELECT digest FROM skills_briefing WHERE task_id = %s), '')"


class _Offer(NamedTuple):
    """A skill's live revision, without its files."""

    revision_id: int
    skill_id: UUID
    name: str
    kind: str
    number: int
    description: str
    digest: str
    has_scripts: bool
    asset_bytes: int
    repository_id: int | None
    environment: str


class SessionSkills:
    """The published skills and instructions that apply to one session.

    Unlike a listing, a session gets a limited skill only where its own scope names the limit.
    """

    def __init__(self, actor: Actor, scope: Scope) -> None:
        self._actor = actor
        offered = [_Offer(*row) for row in fetch_prepared(_OFFERS, [actor.brain.pk])]
        is_limited = any(revision.repository_id for revision in offered)
        repositories = find_repositories(actor.brain, scope.repositories if is_limited else ())
        self._in_repository = [r for r in offered if r.repository_id in (None, *repositories)]
        self._here = [r for r in self._in_repository if r.environment in ("", scope.environment)]

    def manifest(
        self, holdings: schemas.Holdings, *, large: bool = False
    ) -> schemas.Manifest | None:
        """Return the skills that the client should install, or None if it is up to date."""
        hold = self._hold_on(holdings)
        here = _of_kind(self._here, Skill.Kind.SKILL)
        skills = [each for each in here if not (hold and each.has_scripts)]
        held = [
            schemas.HeldOutput(name=each.name, revision=each.number, reason=hold)
            for each in here
            if hold and each.has_scripts
        ]
        elsewhere = [each.name for each in self._in_repository if each not in self._here]
        state = digest_of([_state_of(here), elsewhere, hold]) if here or elsewhere else ""
        if holdings.state == state:
            return None
        bundles, room = [], _ANSWER_CHARACTERS
        for revision in skills:
            fits = room > 0 and (large or revision.asset_bytes <= LARGEST_BUNDLE)
            bundle = _bundle_of(revision, whole=fits and revision.digest not in holdings.cached)
            room -= sum(map(len, [*(bundle.files or {}).values(), *bundle.binaries.values()]))
            bundles.append(bundle)
        return schemas.Manifest(
            state=state, skills=bundles, elsewhere=elsewhere, scripts=hold is None, held=held
        )

    def _hold_on(self, holdings: schemas.Holdings) -> schemas.Hold | None:
        """Return why the client gets no scripts. Where none is in play, this costs no query."""
        if not (holdings.scripts or any(each.has_scripts for each in self._here)):
            return schemas.Hold.NOT_OPTED_IN
        unwilling = None if holdings.scripts else schemas.Hold.NOT_OPTED_IN
        return scripts_hold(self._actor) or unwilling

    def instructions(self, task_id: UUID, *, host: str, repeat: bool, delivery: str) -> str:
        """Return the instructions as text, or "" if the task has had them and `repeat` is off."""
        revisions = _of_kind(self._here, Skill.Kind.INSTRUCTIONS)
        state = _state_of(revisions)
        [(given,)] = fetch_prepared(_GIVEN, [task_id])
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
    holdings = schemas.Holdings(cached=payload.cached, scripts=payload.scripts)
    skills = SessionSkills(actor, resolve_scope(actor, payload))
    manifest = skills.manifest(holdings, large=payload.large)
    assert manifest is not None
    return manifest


def report(actor: Actor, payload: schemas.ReportInput) -> Output:
    assert actor.token is not None
    ids = dict(actor.brain.skills.values_list("name", "pk"))
    copies = {ids[copy.name]: copy for copy in payload.copies if copy.name in ids}
    gone = [pk for pk, copy in copies.items() if copy.state == "removed"]
    own = Installation.objects.filter(device=actor.token.device_id, host=payload.host)
    own = own.filter(skill__brain=actor.brain)
    own.filter(skill__in=gone, folder_key=payload.folder_key).delete()
    if payload.folder_key:
        # A report that named no folder is outdated by any that does.
        own.filter(skill__in=copies, folder_key="").delete()
    stale = own.filter(reported_at__lt=timezone.now() - _REPORT_LIFE)
    stale.exclude(state=Installation.State.PINNED).delete()
    kept = [(pk, copy.revision, copy.state) for pk, copy in copies.items() if pk not in gone]
    folder = {"folder": payload.folder, "folder_key": payload.folder_key}
    _record_installations(actor, payload.host, kept, **folder)
    count_loads(ids[name] for name in payload.loaded if name in ids)
    return Output()


def _bundle_of(revision: _Offer, *, whole: bool) -> schemas.BundleOutput:
    stored = Revision.objects.get(pk=revision.revision_id) if whole else None
    return schemas.BundleOutput(
        name=revision.name,
        description=revision.description,
        revision=revision.number,
        digest=revision.digest,
        has_scripts=revision.has_scripts,
        files=stored.files if stored else None,
        binaries=stored.binaries if stored else {},
        executables=stored.executables if stored else [],
    )


def _of_kind(revisions: list[_Offer], kind: Skill.Kind) -> list[_Offer]:
    return [revision for revision in revisions if revision.kind == kind]


def _state_of(revisions: list[_Offer]) -> str:
    return digest_of([[r.name, r.number, r.digest] for r in revisions]) if revisions else ""


def _join_instructions(revisions: list[_Offer]) -> str:
    """Join the texts, narrowest scope first, and name those that did not fit whole."""
    with_files = Revision.objects.in_bulk(revision.revision_id for revision in revisions)
    room, texts, unfinished = schemas.INSTRUCTION_BYTES, [], []
    for revision in sorted(revisions, key=lambda r: (not r.repository_id, not r.environment)):
        text = _OWN_TAG.sub(
            "&lt;", with_files[revision.revision_id].files[INSTRUCTIONS_FILE].strip()
        )
        data = f"\n{text}\n".encode()
        if len(data) > room + 2:
            line_end = data.rfind(b"\n", max(room, 0) // 2, max(room, 0)) + 1
            data = data[: line_end or max(room, 0)]
            unfinished.append(revision.name)
        texts.append(data.decode(errors="ignore"))
        room -= len(data)
    if unfinished:
        texts.append(f"\nRead the rest with skills.fetch: {', '.join(unfinished[:10])}.\n")
    return "".join(texts)


def _record_installations(
    actor: Actor, host: str, copies: Iterable[tuple[UUID, int, str]], **folder: str
) -> None:
    assert actor.token is not None
    own = partial(Installation, device_id=actor.token.device_id, host=host, **folder)
    Installation.objects.bulk_create(
        [own(skill_id=pk, revision=number, state=state) for pk, number, state in sorted(copies)],
        update_conflicts=True,
        unique_fields=["skill", "device", "host", "folder_key"],
        update_fields=["revision", "state", "reported_at"],
    )
