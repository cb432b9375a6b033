"""Erasure in this app's tables."""

import base64
from operator import attrgetter

from brains.core.actors import Actor
from brains.core.database import Lock, advisory_lock
from brains.erasure.redaction import pattern_of, redact_text
from brains.erasure.services import Erasure
from recollect_client._shared.bundles import SKILL_FILE
from skills import revisions
from skills.approvals import void_approval
from skills.bundles import to_skill_name
from skills.front_matter import read_document, write_document
from skills.models import Revision, Skill

_labels = attrgetter("description", "environment", "origin", "executables")


def erase_from_skills(actor: Actor, erasure: Erasure) -> None:
    """Delete the drafts of erased claims, and redact erased text in every revision.

    A published skill outlives the claim that it was drafted from: it is its manager's own text.
    """
    advisory_lock(Lock.SKILLS, erasure.brain.pk)
    skills = erasure.brain.skills.all()
    drafts = skills.filter(drafted_from__in=erasure.ids, status=Skill.Status.DRAFT)
    changed = set(drafts.values_list("pk", flat=True))
    drafts.delete()
    if literal := erasure.text:
        changed |= {skill.pk for skill in skills if _redact_skill(skill, literal)}
    erasure.counts["skills"] += len(changed)


def _redact_skill(skill: Skill, literal: str) -> bool:
    was_called = skill.name
    if (redacted := redact_text(skill.name, literal)) != skill.name:
        skill.name = f"{to_skill_name(redacted)[:55].strip('-')}-{skill.pk.hex[:8]}"
        skill.save(update_fields=["name"])
    changed = [revision for revision in skill.revisions.all() if _redact(revision, literal)]
    revisions.overwrite(changed)
    return bool(changed) or skill.name != was_called


def _redact(revision: Revision, literal: str) -> bool:
    """Redact a revision without saving it, and return whether that changed anything."""
    skill, digest = revision.skill, revision.digest
    before = _labels(revision)
    revision.files = dict(
        _redact_file(skill, path, text, literal) for path, text in revision.files.items()
    )
    # A mark would only corrupt a binary file, so one that holds the string goes.
    revision.binaries = {
        redact_text(path, literal): encoded
        for path, encoded in revision.binaries.items()
        if not pattern_of(literal).search(base64.b64decode(encoded).decode(errors="replace"))
    }
    executables = {redact_text(path, literal) for path in revision.executables}
    revision.executables = sorted(executables.intersection(revisions.paths_of(revision)))
    revision.description = redact_text(revision.description, literal)
    revision.environment = redact_text(revision.environment, literal)[:60]
    if revision.origin:
        revision.origin = {key: redact_text(text, literal) for key, text in revision.origin.items()}
    revisions.seal(revision)
    if revision.digest == digest:
        return before != _labels(revision)
    if revision.has_scripts:
        void_approval(revision)
    return True


def _redact_file(skill: Skill, path: str, text: str, literal: str) -> tuple[str, str]:
    """Redact a path and its text. The main file's path stays, as hosts recognise a skill by it."""
    redacted = redact_text(text, literal)
    if path == SKILL_FILE and redacted != text:
        # At the start of a value, the mark's bracket would open a list.
        fields, body, _ = read_document(redacted)
        redacted = write_document(fields | {"name": skill.name}, body)
    return path if path == skill.main_file else redact_text(path, literal), redacted
