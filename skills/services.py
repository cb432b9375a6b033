"""Publish, roll back, enable, disable, rename, delete and draft skills."""

from django.conf import settings
from django.db import transaction
from django.utils.text import Truncator

from brains import audit
from brains.core.actors import Actor
from brains.core.database import Lock, advisory_lock
from brains.core.errors import Forbidden, Invalid, StateConflict, invalid_argument
from brains.core.scopes import resolve_scope
from brains.models import Repository
from brains.services.repositories import register_repository
from memory.access import access_claim
from memory.models import Claim
from memory.models.claims import Trait
from memory.sources.schemas import decode_base64
from recollect_client._shared.bundles import SKILL_FILE, Asset, Files, read_zip
from recollect_client._shared.errors import RecollectError
from skills import revisions, schemas
from skills.access import (
    access_revision,
    access_skill,
    allows_scripts,
    latest_revisions,
    lock_skill,
    require_scripts_allowed,
)
from skills.approvals import approval_of
from skills.assets import is_named
from skills.bundles import Bundle, to_skill_name, validate_bundle
from skills.front_matter import write_document
from skills.models import Revision, Skill
from skills.schemas import Approval

DRAFTABLE = Claim.Kind.having(Trait.SKILL_SOURCE)


def publish(actor: Actor, payload: schemas.PublishInput) -> schemas.PublishOutput:
    """Publish a bundle. A preview runs the same code and rolls back, so the two cannot differ."""
    scripts = allows_scripts(actor.brain) and not payload.text_only
    files = _files_of(payload, scripts=scripts)
    if payload.patch and payload.name:
        files = _patched(access_revision(access_skill(actor, payload.name)), files)
    bundle = validate_bundle(files, name=payload.name, scripts=scripts)
    if payload.strict and bundle.refused:
        raise Invalid(" ".join([*map(str, bundle.refused), "Drop `strict` to publish the rest."]))
    with transaction.atomic():
        published = _publish(actor, payload, bundle)
        transaction.set_rollback(payload.preview)
    return published


def roll_back(actor: Actor, payload: schemas.RollBackInput) -> schemas.SkillOutput:
    """Copy an earlier revision's files. The skill keeps its present name and scope."""
    skill = lock_skill(actor, payload.name)
    old = access_revision(skill, payload.revision)
    if old.number == skill.revision:
        raise StateConflict(f"Revision {old.number} is the latest already.")
    revision = _copy_of(old, name=skill.name)
    revision.restores = old.number
    revisions.add(actor, revision)
    audit.record(actor, "skills.rollback", skill, revision=revision.number, restores=old.number)
    return schemas.SkillOutput.model_validate(revision)


def rename(actor: Actor, payload: schemas.RenameInput) -> schemas.SkillOutput:
    """Rename a skill. SKILL.md holds the name too, so this adds a revision, which may wait."""
    skill = lock_skill(actor, payload.name)
    if not (name := to_skill_name(payload.to)):
        raise Invalid("The new name needs Latin letters or digits, as in cut-a-release.")
    revisions.require_free_name(skill, name)
    revision = access_revision(skill)
    if name == skill.name:
        return schemas.SkillOutput.model_validate(revision)
    if skill.kind == Skill.Kind.SKILL:
        revision = revisions.add(actor, _copy_of(revision, name=name))
    if not revision.has_scripts:
        skill.name = name
        skill.save(update_fields=["name"])
    audit.record(actor, "skills.rename", skill, revision=revision.number)
    return schemas.SkillOutput.model_validate(revision)


def enable(actor: Actor, payload: schemas.SkillInput) -> schemas.SkillOutput:
    skill = lock_skill(actor, payload.name)
    latest = access_revision(skill)
    if not latest.has_scripts:
        skill.live = latest.number
        skill.save(update_fields=["live"])
    revisions.checked_again(access_revision(skill, skill.live), name=skill.name)
    return _set_status(actor, skill, Skill.Status.PUBLISHED)


def disable(actor: Actor, payload: schemas.SkillInput) -> schemas.SkillOutput:
    skill = lock_skill(actor, payload.name)
    if skill.status == Skill.Status.DRAFT:
        raise StateConflict("A draft reaches no agent. skills.discard deletes it.")
    return _set_status(actor, skill, Skill.Status.DISABLED)


def discard(actor: Actor, payload: schemas.SkillInput) -> schemas.SkillOutput:
    skill = lock_skill(actor, payload.name)
    if skill.status != Skill.Status.DRAFT:
        raise StateConflict(
            "Only a draft can be discarded. skills.disable takes a skill from agents."
        )
    return _delete(actor, skill, "skills.discard")


def delete(actor: Actor, payload: schemas.SkillInput) -> schemas.SkillOutput:
    return _delete(actor, lock_skill(actor, payload.name), "skills.delete")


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
    skill = Skill(brain=actor.brain, name=bundle.name, kind=bundle.kind, drafted_from=claim.pk)
    revisions.require_free_name(skill, skill.name)
    skill.status = Skill.Status.DRAFT
    skill.save()
    audit.record(actor, "skills.draft", skill, claim=claim.pk)
    revision = Revision(skill=skill, repository=claim.repository, environment=claim.environment)
    revisions.fill(revision, bundle)
    return schemas.SkillOutput.model_validate(revisions.add(actor, revision))


def move_skills(merged: Repository, kept: Repository) -> None:
    advisory_lock(Lock.SKILLS, kept.brain_id)
    moved = list(Revision.objects.filter(repository=merged))
    for revision in moved:
        revision.repository = kept
    revisions.overwrite(moved)


def _delete(actor: Actor, skill: Skill, action: str) -> schemas.SkillOutput:
    described = schemas.SkillOutput.model_validate(access_revision(skill))
    audit.record(actor, action, skill)
    skill.delete()
    return described


def _copy_of(old: Revision, *, name: str) -> Revision:
    """Return an unsaved revision with an old one's files, in the skill's present scope."""
    if old.has_scripts:
        require_scripts_allowed(old.skill.brain)
    latest = access_revision(old.skill)
    copy = Revision(
        skill=old.skill,
        repository=latest.repository,
        environment=latest.environment,
        origin=old.origin,
    )
    revisions.fill(copy, revisions.checked_again(old, name=name))
    return copy


def _files_of(payload: schemas.PublishInput, *, scripts: bool) -> Files:
    if payload.files is None:
        try:
            return read_zip(decode_base64(payload.zip_base64 or "", "zip_base64"), scripts=scripts)
        except RecollectError as error:
            raise Invalid(error.message) from None
    files: Files = {**payload.files, **payload.pointers}
    for path, encoded in payload.files_base64.items():
        if path in files:
            raise Invalid(f"{path[:200]} is in the bundle twice. Remove one.")
        files[path] = Asset(decode_base64(encoded, f"{path[:200]} in files_base64"))
    if unknown := sorted(set(payload.executables) - files.keys()):
        raise invalid_argument("executables", f"There is no file {unknown[0][:200]} in the bundle.")
    return _marked_executable(files, payload.executables)


def _marked_executable(files: Files, paths: list[str]) -> Files:
    marked = dict(files)
    for path in paths:
        if isinstance(content := files[path], str):
            marked[path] = Asset(content.encode(), executable=True)
        elif isinstance(content, Asset):
            marked[path] = content._replace(executable=True)
    return marked


def _patched(latest: Revision, changed: Files) -> Files:
    return _marked_executable({**revisions.contents_of(latest), **changed}, latest.executables)


def _publish(actor: Actor, payload: schemas.PublishInput, bundle: Bundle) -> schemas.PublishOutput:
    scope = resolve_scope(actor, payload)
    repository = register_repository(actor.brain, scope.only_repository())
    advisory_lock(Lock.SKILLS, actor.brain.pk)
    skill, _ = actor.brain.skills.get_or_create(
        name=bundle.name or _name_of_instructions(actor, repository, scope.environment),
        defaults={"kind": bundle.kind, "status": Skill.Status.PUBLISHED},
    )
    _check_base_revision(skill, bundle, payload.base_revision)
    origin = payload.origin.model_dump() if payload.origin else None
    new = Revision(skill=skill, repository=repository, environment=scope.environment, origin=origin)
    revisions.fill(new, bundle)
    warnings = [*map(str, bundle.refused), *bundle.warnings]
    if latest := access_revision(skill) if skill.revision else None:
        # Publishing a folder again must not widen a skill by accident. An explicit null does.
        if not repository and "repository" not in payload.model_fields_set:
            new.repository = latest.repository
        if not scope.environment and "environment" not in payload.model_fields_set:
            new.environment = latest.environment
        warnings += _warnings_on_replacing(latest, new)
    if skill.status == Skill.Status.DISABLED:
        warnings.append("It stays disabled until a manager enables it.")
    current = latest if latest and _is_same(latest, new) else revisions.add(actor, new)
    if current is new:
        audit.record(actor, "skills.publish", skill, revision=skill.revision)
    if skill.status == Skill.Status.DRAFT:
        enable(actor, schemas.SkillInput(name=skill.name))
    return schemas.PublishOutput(
        name=skill.name,
        revision=skill.revision,
        warnings=warnings,
        files=revisions.paths_of(new),
        refused=bundle.refused,
        changed=current is new,
        url=settings.PUBLIC_URL + skill.get_absolute_url(),
        digest=current.digest,
        waiting=approval_of(current) is Approval.WAITING,
        changes=revisions.changes(latest, new) if payload.preview and latest else {},
    )


def _warnings_on_replacing(latest: Revision, new: Revision) -> list[str]:
    warnings = []
    if dropped := sorted({*revisions.paths_of(latest)} - {*revisions.paths_of(new)}):
        warnings.append(f"It no longer holds {', '.join(dropped)}.")
    if missed := [path for path in dropped if is_named(path, new.files)]:
        warnings.append(
            f"Its text still names {', '.join(missed)}, so the skill may not work. To keep a "
            "skill's other files, publish its whole folder."
        )
    if _scope_of(latest) != _scope_of(new):
        repository = str(new.repository or "every repository")
        place = ", in ".join(filter(None, [repository, new.environment]))
        warnings.append(f"Its scope changes: it now applies to {place}.")
    return warnings


def _is_same(latest: Revision, new: Revision) -> bool:
    """Return whether publishing would change nothing. A later commit alone is no change."""
    if approval_of(latest) in (Approval.REJECTED, Approval.VOID):
        return False
    if new.origin and not latest.origin:
        return False
    return (latest.digest, _scope_of(latest)) == (new.digest, _scope_of(new))


def _scope_of(revision: Revision) -> tuple[int | None, str]:
    return revision.repository_id, revision.environment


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
    return _unused_name(actor, f"{words}-{revisions.digest_of([key, environment])[:4]}")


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


def _set_status(actor: Actor, skill: Skill, status: Skill.Status) -> schemas.SkillOutput:
    if skill.status != status:
        skill.status = status
        skill.save(update_fields=["status"])
        verb = "enable" if status == Skill.Status.PUBLISHED else "disable"
        audit.record(actor, f"skills.{verb}", skill)
    return schemas.SkillOutput.model_validate(access_revision(skill))
