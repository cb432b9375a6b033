from uuid import UUID

from brains.errors import DomainError
from brains.models import Brain
from brains.text import scrub_written
from config.exports import records
from config.exports.reading import Export, Place
from config.exports.references import References
from config.exports.storing import Rows, row_of
from recollect_client._skills.paths import MOST_FILES, refusal_of
from skills.bundles import Bundle, as_name, vet_bundle
from skills.models import Revision, Skill
from skills.services import digest_of


def load_skills(export: Export, brain: Brain, known: References) -> list[str]:
    """Each revision is vetted as if it were being published. Returns what that changed."""
    rows, warnings = Rows(), []
    skills: dict[UUID | None, tuple[Place, Skill]] = {}
    for place, record in export.records(records.Skill):
        if not record.name or as_name(record.name) != record.name:
            raise place.error("name: It may hold only lower-case letters, digits and dashes.")
        skill = row_of(
            Skill,
            record,
            id=known.id(records.Skill, record.id, place),
            brain=brain,
            drafted_from=known.id(records.Claim, record.drafted_from, place),
        )
        skills[skill.pk] = (place, rows.add(place, skill))
    rows.save()

    for batch in export.batches(records.SkillRevision):
        for place, old in batch:
            _, skill = skills[known.id(records.Skill, old.skill, place)]
            if old.number > skill.revision:
                raise place.error(f"number: The latest revision of {skill} is {skill.revision}.")
            bundle, notes = _vetted(place, skill, old)
            warnings += [f"{skill}, revision {old.number}: {note}" for note in notes]
            revision = row_of(
                Revision,
                old,
                skill=skill,
                files=bundle.files,
                description=bundle.description,
                digest=digest_of(bundle.files),
                **known.owner_and_scope(old, place),
            )
            rows.add(place, revision)
        rows.save()

    for place, skill in skills.values():
        if not skill.revisions.filter(number=skill.revision).exists():
            raise place.error(f"revision: It is not in {records.SkillRevision.file}.")
    return warnings


def _vetted(place: Place, skill: Skill, old: records.SkillRevision) -> tuple[Bundle, list[str]]:
    """A revision that today's checks refuse is kept for its history, and reaches no agent."""
    if len(old.files) > MOST_FILES:
        raise place.error(f"files: A skill may have {MOST_FILES} at most.")
    try:
        bundle = vet_bundle(old.files, name=skill.name)
    except DomainError as error:
        if skill.main_file not in old.files or any(map(refusal_of, old.files)):
            raise place.error(f"files: {error.message}") from None
        notes = [f"It cannot be published as it is. {error.message}"]
        if old.number == skill.revision and skill.status == Skill.Status.PUBLISHED:
            Skill.objects.filter(pk=skill.pk).update(status=Skill.Status.DISABLED)
            notes.append("The skill is disabled until a new revision mends that.")
        files = {path: scrub_written(text) for path, text in old.files.items()}
        return Bundle(description="", files=files), notes
    if bundle.kind != skill.kind:
        raise place.error(f"files: There is no {skill.main_file}.")
    is_changed = bundle.files != old.files
    return bundle, [*map(str, bundle.refused), *bundle.warnings] if is_changed else []
