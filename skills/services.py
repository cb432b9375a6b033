"""List, read, compare, publish, roll back, enable, disable and draft skills."""

import hashlib
import json
from collections.abc import Mapping

from django.conf import settings
from django.db import transaction
from django.utils import timezone
from django.utils.text import Truncator

from brains import audit
from brains.core.actors import Actor
from brains.core.database import Lock, advisory_lock
from brains.core.diffs import diff_of
from brains.core.errors import DomainError, Forbidden, Invalid, NotFound, StateConflict
from brains.core.scopes import resolve_scope
from brains.models import Repository
from brains.services.repositories import register_repository
from memory.access import access_claim
from memory.models import Claim
from memory.models.claims import Trait
from memory.sources.schemas import decode_base64
from recollect_client._shared.bundles import SKILL_FILE, read_zip
from recollect_client._shared.errors import RecollectError
from skills import schemas
from skills.access import access_revision, access_skill, latest_revisions, visible_installations
from skills.bundles import Bundle, to_skill_name, validate_bundle
from skills.front_matter import write_document
from skills.models import Revision, Skill

DRAFTABLE = Claim.Kind.having(Trait.SKILL_SOURCE)


def list_skills(actor: Actor, payload: schemas.ListSkillsInput) -> schemas.SkillsOutput:
    revisions = latest_revisions(actor).filter(resolve_scope(actor, payload).as_filter(actor))
    if not payload.all:
        revisions = revisions.filter(skill__status=Skill.Status.PUBLISHED)
    return schemas.SkillsOutput(items=list(revisions.defer("files")))


def fetch_file(actor: Actor, payload: schemas.FetchInput) -> schemas.FetchOutput:
    in_scope = resolve_scope(actor, payload).as_filter(actor)
    offered = latest_revisions(actor).filter(in_scope, skill__status=Skill.Status.PUBLISHED)
    revision = offered.filter(skill__name=payload.name).first()
    if revision is None:
        raise NotFound(f"No skill '{payload.name}' is offered here. skills.list shows their names.")
    path = (payload.path or revision.skill.main_file).replace("\\", "/").removeprefix("./")
    files = sorted(revision.files)
    if path not in files:
        raise NotFound(f"{payload.name} has no such file. It holds {', '.join(files)}.")
    return schemas.FetchOutput(content=revision.files[path], revision=revision.number, files=files)


def inspect_skill(actor: Actor, payload: schemas.InspectSkillInput) -> schemas.SkillDetailOutput:
    skill = access_skill(actor, payload.name)
    shown = access_revision(skill, payload.revision)
    paths = sorted(shown.files, key=lambda path: (path != skill.main_file, path))
    return schemas.SkillDetailOutput(
        **dict(schemas.SkillOutput.model_validate(shown)),
        latest=skill.revision,
        files={path: shown.files[path] for path in paths},
        revisions=list(skill.revisions.select_related("author").defer("files").order_by("-number")),
        installations=list(visible_installations(actor, skill).order_by("-reported_at")),
    )


def diff_revisions(actor: Actor, payload: schemas.DiffInput) -> schemas.DiffOutput:
    skill = access_skill(actor, payload.name)
    revision = access_revision(skill, payload.revision)
    since = payload.since or revision.number - 1
    old, new = access_revision(skill, since).files if since else {}, revision.files
    changed = sorted(path for path in {*old, *new} if old.get(path) != new.get(path))
    diffs = {path: diff_of(old.get(path, ""), new.get(path, "")) for path in changed}
    return schemas.DiffOutput(files=diffs)


def publish(actor: Actor, payload: schemas.PublishInput) -> schemas.PublishOutput:
    """Publish a bundle. A preview runs the same code and rolls back, so the two cannot differ."""
    bundle = validate_bundle(_files_of(payload), name=payload.name)
    if payload.strict and bundle.refused:
        raise Invalid(" ".join([*map(str, bundle.refused), "Drop `strict` to publish the rest."]))
    with transaction.atomic():
        published = _publish(actor, payload, bundle)
        transaction.set_rollback(payload.preview)
    return published


def roll_back(actor: Actor, payload: schemas.RollBackInput) -> schemas.SkillOutput:
    skill = _lock_skill(actor, payload.name)
    old = access_revision(skill, payload.revision)
    if old.number == skill.revision:
        raise StateConflict(f"Revision {old.number} is the latest already.")
    _check_still_valid(old)
    copy = Bundle(description=old.description, files=old.files)
    latest = access_revision(skill)
    revision = _add_revision(actor, skill, copy, latest.repository, latest.environment, old.number)
    audit.record(actor, "skills.rollback", skill, revision=revision.number, restores=old.number)
    return schemas.SkillOutput.model_validate(revision)


def enable(actor: Actor, payload: schemas.SkillInput) -> schemas.SkillOutput:
    skill = _lock_skill(actor, payload.name)
    _check_still_valid(access_revision(skill))
    return _set_status(actor, skill, Skill.Status.PUBLISHED)


def disable(actor: Actor, payload: schemas.SkillInput) -> schemas.SkillOutput:
    skill = _lock_skill(actor, payload.name)
    if skill.status == Skill.Status.DRAFT:
        raise StateConflict("A draft reaches no agent. skills.discard deletes it.")
    return _set_status(actor, skill, Skill.Status.DISABLED)


def discard(actor: Actor, payload: schemas.SkillInput) -> schemas.SkillOutput:
    skill = _lock_skill(actor, payload.name)
    if skill.status != Skill.Status.DRAFT:
        raise StateConflict(
            "Only a draft can be discarded. skills.disable takes a skill from agents."
        )
    described = schemas.SkillOutput.model_validate(access_revision(skill))
    audit.record(actor, "skills.discard", skill)
    skill.delete()
    return described


def draft_from_claim(actor: Actor, payload: schemas.DraftInput) -> schemas.SkillOutput:
    claim = access_claim(actor, payload.claim)
    if claim.brain != actor.brain:
        raise Forbidden("That claim is in your personal Brain. Draft its skill there.")
    if claim.kind not in DRAFTABLE or not claim.is_current:
        raise Invalid("Only a current procedure or fix can become a skill.")
    advisory_lock(Lock.SKILLS, actor.brain.pk)
    words = " ".join([claim.kind, *claim.text.split()[:5]])
    name = payload.name or _unused_name(actor, to_skill_name(words)[:60].strip("-"))
    bundle = validate_bundle({SKILL_FILE: _draft_text(claim)}, name=name)
    if actor.brain.skills.filter(name=bundle.name).exists():
        raise StateConflict(f"There is a skill called {bundle.name} already. Choose another name.")
    skill = actor.brain.skills.create(
        name=bundle.name, kind=bundle.kind, status=Skill.Status.DRAFT, drafted_from=claim.pk
    )
    audit.record(actor, "skills.draft", skill, claim=claim.pk)
    revision = _add_revision(actor, skill, bundle, claim.repository, claim.environment)
    return schemas.SkillOutput.model_validate(revision)


def move_skills(merged: Repository, kept: Repository) -> None:
    advisory_lock(Lock.SKILLS, kept.brain_id)
    revisions = list(Revision.objects.filter(repository=merged))
    for revision in revisions:
        revision.repository = kept
    overwrite_revisions(revisions)


def overwrite_revisions(revisions: list[Revision]) -> None:
    """Save changed revisions by deleting and inserting them, since a trigger refuses updates."""
    Revision.objects.filter(pk__in=[revision.pk for revision in revisions]).delete()
    Revision.objects.bulk_create(revisions)


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def _check_still_valid(revision: Revision) -> None:
    """Raise if today's checks refuse the revision, as they may one that was imported."""
    try:
        validate_bundle(revision.files, name=revision.skill.name)
    except DomainError as error:
        raise StateConflict(f"Revision {revision.number} cannot be used: {error.message}") from None


def _files_of(payload: schemas.PublishInput) -> Mapping[str, str | None]:
    if payload.files is not None:
        return payload.files
    try:
        return read_zip(decode_base64(payload.zip_base64 or "", "zip_base64"))
    except RecollectError as error:
        raise Invalid(error.message) from None


def _publish(actor: Actor, payload: schemas.PublishInput, bundle: Bundle) -> schemas.PublishOutput:
    scope = resolve_scope(actor, payload)
    repository = register_repository(actor.brain, scope.only_repository())
    environment, warnings = scope.environment, [*map(str, bundle.refused), *bundle.warnings]
    advisory_lock(Lock.SKILLS, actor.brain.pk)
    skill, _ = actor.brain.skills.get_or_create(
        name=bundle.name or _name_of_instructions(actor, repository, environment),
        defaults={"kind": bundle.kind, "status": Skill.Status.PUBLISHED},
    )
    _check_base_revision(skill, bundle, payload.base_revision)
    latest = access_revision(skill) if skill.revision else None
    if latest:
        # Publishing a folder again must not widen a skill by accident. An explicit null does.
        if not repository and "repository" not in payload.model_fields_set:
            repository = latest.repository
        if not environment and "environment" not in payload.model_fields_set:
            environment = latest.environment
    is_moved = latest and (latest.repository, latest.environment) != (repository, environment)
    if latest and (dropped := sorted(latest.files.keys() - bundle.files.keys())):
        warnings.append(f"It no longer holds {', '.join(dropped)}.")
    if is_moved:
        place = ", in ".join(filter(None, [str(repository or "every repository"), environment]))
        warnings.append(f"Its scope changes: it now applies to {place}.")
    changed = bool(latest is None or is_moved or latest.files != bundle.files)
    if changed:
        _add_revision(actor, skill, bundle, repository, environment)
        audit.record(actor, "skills.publish", skill, revision=skill.revision)
    if skill.status == Skill.Status.DRAFT:
        _set_status(actor, skill, Skill.Status.PUBLISHED)
    elif skill.status == Skill.Status.DISABLED:
        warnings.append("It stays disabled until a manager enables it.")
    return schemas.PublishOutput(
        name=skill.name,
        revision=skill.revision,
        warnings=warnings,
        files=sorted(bundle.files),
        refused=bundle.refused,
        changed=changed,
        url=settings.PUBLIC_URL + skill.get_absolute_url(),
    )


def _check_base_revision(skill: Skill, bundle: Bundle, base: int | None) -> None:
    if skill.kind != bundle.kind:
        raise StateConflict(
            f"The name {skill} is taken by a {skill.main_file}. Pass another `name`."
        )
    if base == 0 and skill.revision:
        raise StateConflict(
            f"{skill} exists already. Edit that one, or choose another name or scope."
        )
    if base not in (None, skill.revision):
        raise StateConflict(
            f"{skill} is at revision {skill.revision}, which this change has not seen. "
            "Look at that first."
        )


def _name_of_instructions(actor: Actor, repository: Repository | None, environment: str) -> str:
    """Return the name of this scope's instructions, or a new one if it has none yet."""
    scope = {"repository": repository, "environment": environment}
    if own := latest_revisions(actor).filter(skill__kind=Skill.Kind.INSTRUCTIONS, **scope).first():
        return own.skill.name
    if not (repository or environment):
        return _unused_name(actor, "instructions")
    key = repository.key if repository else ""
    words = to_skill_name(f"instructions {key.rpartition('/')[2]} {environment}")[:55].strip("-")
    # The digest tells apart scopes whose names look alike.
    return _unused_name(actor, f"{words}-{digest_of([key, environment])[:4]}")


def _unused_name(actor: Actor, wanted: str) -> str:
    taken = set(actor.brain.skills.values_list("name", flat=True))
    names = (wanted, *(f"{wanted}-{number}" for number in range(2, len(taken) + 2)))
    return next(name for name in names if name not in taken)


def _draft_text(claim: Claim) -> str:
    occasion = "Use when this failure occurs" if claim.kind == Claim.Kind.FIX else "Use for this"
    summary = Truncator(" ".join(claim.text.partition(" Fix: ")[0].split())).chars(300)
    source = settings.PUBLIC_URL + claim.get_absolute_url()
    body = f"{claim.text}\n\nThe evidence is at {source}"
    return write_document({"description": f"{occasion}: {summary}"}, body)


def _lock_skill(actor: Actor, name: str) -> Skill:
    advisory_lock(Lock.SKILLS, actor.brain.pk)
    return access_skill(actor, name)


def _set_status(actor: Actor, skill: Skill, status: Skill.Status) -> schemas.SkillOutput:
    if skill.status != status:
        skill.status = status
        skill.save(update_fields=["status"])
        verb = "enable" if status == Skill.Status.PUBLISHED else "disable"
        audit.record(actor, f"skills.{verb}", skill)
    return schemas.SkillOutput.model_validate(access_revision(skill))


def _add_revision(
    actor: Actor,
    skill: Skill,
    bundle: Bundle,
    repository: Repository | None,
    environment: str,
    restores: int | None = None,
) -> Revision:
    skill.revision += 1
    skill.save(update_fields=["revision"])
    return skill.revisions.create(
        number=skill.revision,
        description=bundle.description,
        files=bundle.files,
        digest=digest_of(bundle.files),
        repository=repository,
        environment=environment,
        restores=restores,
        author=actor.user,
        created_at=timezone.now(),
    )
