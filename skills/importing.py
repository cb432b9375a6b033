"""Check the revisions that a Brain's import brings, as publishing would."""

from brains.core.errors import DomainError, Invalid
from brains.core.schemas import scrub_written
from recollect_client._shared.bundles import MOST_FILES, refusal_of
from skills import revisions
from skills.bundles import Bundle, validate_bundle
from skills.models import Revision, Skill


def admit_revision(skill: Skill, revision: Revision) -> list[str]:
    """Give an unsaved revision its checked files, and return notes on what changed.

    Anyone can edit an export, so it carries no approval: no revision with scripts is live.
    """
    if len(revision.files) + len(revision.binaries) > MOST_FILES:
        raise Invalid(f"A skill may have {MOST_FILES} at most.")
    try:
        sent = revisions.contents_of(revision)
    except ValueError:
        raise Invalid("One of its binaries is not base64.") from None
    is_live = revision.number == skill.live
    # Earlier revisions keep the name that the skill then had.
    name = skill.name if revision.number in (skill.live, skill.revision) else None
    try:
        bundle = validate_bundle(sent, name=name, scripts=revision.has_scripts)
    except DomainError as error:
        return _keep_for_history(skill, revision, error)
    if bundle.kind != skill.kind:
        raise Invalid(f"There is no {skill.main_file}.")
    revisions.fill(revision, bundle)
    is_changed = revisions.contents_of(revision) != sent
    notes = [*map(str, bundle.refused), *bundle.warnings] if is_changed else []
    if is_live and revision.has_scripts:
        skill.live = 0
        skill.save(update_fields=["live"])
        notes.append("It has scripts, so it reaches no agent until it is approved here.")
    return notes


def _keep_for_history(skill: Skill, revision: Revision, error: DomainError) -> list[str]:
    """Keep the text of a revision that today's checks refuse. It reaches no agent."""
    assets = revisions.assets_of(revision)
    texts = {path: text for path, text in revision.files.items() if path not in assets}
    if skill.main_file not in texts or any(map(refusal_of, texts)):
        raise error
    notes = [f"It cannot be published as it is. {error.message}"]
    if revision.number in (skill.live, skill.revision) and skill.status == Skill.Status.PUBLISHED:
        skill.status = Skill.Status.DISABLED
        skill.save(update_fields=["status"])
        notes.append("The skill is disabled until a new revision mends that.")
    files = {path: scrub_written(text) for path, text in texts.items()}
    revisions.fill(revision, Bundle(files=files))
    return notes
