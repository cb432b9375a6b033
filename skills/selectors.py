"""List, read and compare skills."""

from brains.core.actors import Actor
from brains.core.diffs import diff_of
from brains.core.errors import NotFound
from brains.core.scopes import resolve_scope
from skills import schemas
from skills.access import access_revision, access_skill, latest_revisions, visible_installations
from skills.models import Revision, Skill


def list_skills(actor: Actor, payload: schemas.ListSkillsInput) -> schemas.SkillsOutput:
    revisions = latest_revisions(actor).filter(resolve_scope(actor, payload).as_filter(actor))
    if not payload.all:
        revisions = revisions.filter(skill__status=Skill.Status.PUBLISHED)
    return schemas.SkillsOutput(items=[describe_skill(row) for row in revisions.defer("files")])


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
        **dict(describe_skill(shown)),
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


def describe_skill(revision: Revision) -> schemas.SkillOutput:
    return schemas.SkillOutput(
        name=revision.skill.name,
        description=revision.description,
        kind=revision.skill.kind,
        status=revision.skill.status,
        revision=revision.number,
        repository=revision.repository.key if revision.repository else None,
        environment=revision.environment or None,
    )
