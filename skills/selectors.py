"""List, read and compare skills."""

import base64
from typing import Any

from django.conf import settings
from django.db.models import QuerySet, Subquery

from brains.core.actors import Actor
from brains.core.errors import Invalid, NotFound
from brains.core.scopes import resolve_scope
from skills import access, approvals, loads, revisions, schemas
from skills.models import Revision, Skill
from skills.schemas import Approval


def list_skills(actor: Actor, payload: schemas.ListSkillsInput) -> schemas.SkillsOutput:
    """List the revisions that agents get, or with `all` every skill's latest."""
    shown = access.latest_revisions(actor) if payload.all else access.live_revisions(actor)
    rows = list(_with_reviews(shown.filter(resolve_scope(actor, payload).as_filter(actor))))
    # Only an approved revision counts as held back, since opting in would bring no other.
    approved = {row.pk for row in rows if row.has_scripts and row.number == row.skill.live}
    hold = access.scripts_hold(actor) if actor.token and approved else None
    counts = loads.monthly_loads(actor.brain)
    items = [
        schemas.ListedSkillOutput(
            **dict(schemas.SkillOutput.model_validate(row)),
            approval=approvals.approval_from(row, row.verdict),
            held_back=access.explain_hold(actor, hold) if hold and row.pk in approved else None,
            loads=counts.get(row.skill_id, 0),
        )
        for row in rows
    ]
    return schemas.SkillsOutput(items=items)


def fetch_file(actor: Actor, payload: schemas.FetchInput) -> schemas.FetchOutput:
    in_scope = resolve_scope(actor, payload).as_filter(actor)
    revision = access.live_revisions(actor).filter(in_scope, skill__name=payload.name).first()
    if revision is None:
        raise NotFound(_why_not_offered(actor, payload.name))
    if revision.has_scripts:
        access.require_no_hold(actor)
    skill = revision.skill
    path = _path_in(revision, payload.path or skill.main_file)
    if path in revision.binaries:
        raise Invalid(f"{path} is binary. Use the installed copy, or skills.download over REST.")
    if skill.kind == Skill.Kind.SKILL and path == skill.main_file:
        loads.count_loads([skill.pk])
    return schemas.FetchOutput(
        content=revision.files[path], revision=revision.number, files=revisions.paths_of(revision)
    )


def download_file(actor: Actor, payload: schemas.DownloadInput) -> schemas.DownloadOutput:
    skill = access.access_skill(actor, payload.name)
    revision = access.access_files(actor, skill, payload.revision)
    path = _path_in(revision, payload.path)
    if path in revision.binaries:
        return schemas.DownloadOutput(content_base64=revision.binaries[path])
    encoded = base64.b64encode(revision.files[path].encode())
    return schemas.DownloadOutput(content_base64=encoded.decode())


def inspect_skill(actor: Actor, payload: schemas.InspectSkillInput) -> schemas.SkillDetailOutput:
    skill = access.access_skill(actor, payload.name)
    shown = access.access_files(actor, skill, payload.revision)
    paths = sorted(shown.files, key=lambda path: (path != skill.main_file, path))
    approval = approvals.approval_of(shown)
    is_waiting = approval is Approval.WAITING
    name = revisions.name_in(shown) if is_waiting else skill.name
    return schemas.SkillDetailOutput(
        **dict(schemas.SkillOutput.model_validate(shown)),
        latest=skill.revision,
        files={path: shown.files[path] for path in paths},
        assets=_assets(shown),
        digest=shown.digest,
        origin=shown.origin,
        approval=approval,
        cannot_approve=_why_not_approve(actor, shown) if is_waiting else None,
        renames_to=name if name != skill.name else None,
        loads=loads.loads_of(skill),
        revisions=_history(skill),
        installations=list(access.visible_installations(actor, skill).order_by("-reported_at")),
    )


def diff_revisions(actor: Actor, payload: schemas.DiffInput) -> schemas.DiffOutput:
    skill = access.access_skill(actor, payload.name)
    revision = access.access_files(actor, skill, payload.revision)
    # Against the revision before, a reviewer would miss whatever that one brought in unapproved.
    is_waiting = approvals.approval_of(revision) is Approval.WAITING
    since = payload.since or (skill.live if is_waiting else revision.number - 1)
    old = access.access_files(actor, skill, since) if since else None
    return schemas.DiffOutput(since=since, files=revisions.changes(old, revision))


def _why_not_offered(actor: Actor, name: str) -> str:
    skill = access.visible_skills(actor).filter(name=name).first()
    if skill and skill.status != Skill.Status.PUBLISHED:
        return f"No agent gets {name} until a manager enables it."
    if skill and not skill.live:
        page = settings.PUBLIC_URL + skill.get_absolute_url()
        return f"No agent gets {name} until a second manager approves its scripts, at {page}"
    return f"No skill '{name}' is offered here. skills.list shows their names."


def _path_in(revision: Revision, given: str) -> str:
    path, paths = given.replace("\\", "/").removeprefix("./"), revisions.paths_of(revision)
    if path not in paths:
        raise NotFound(f"{revision.skill} has no such file. It holds {', '.join(paths)}.")
    return path


def _why_not_approve(actor: Actor, revision: Revision) -> str | None:
    if not actor.can_manage:
        return "A manager other than its author decides."
    return approvals.why_not_second_person(actor, revision)


def _assets(revision: Revision) -> list[schemas.AssetOutput]:
    return [
        schemas.AssetOutput(
            path=path,
            size=len(asset.data),
            sha256=revision.checksums[path],
            executable=asset.executable,
            binary=path in revision.binaries,
        )
        for path, asset in sorted(revisions.assets_of(revision).items())
    ]


def _history(skill: Skill) -> list[schemas.SkillRevisionOutput]:
    return [
        schemas.SkillRevisionOutput(
            number=row.number,
            author=row.author.username,
            restores=row.restores,
            created_at=row.created_at,
            approval=approvals.approval_from(row, row.verdict),
            reviewer=row.reviewer,
        )
        for row in _with_reviews(skill.revisions.select_related("author").order_by("-number"))
    ]


def _with_reviews(rows: QuerySet[Revision]) -> QuerySet[Any]:
    """Add each revision's `verdict` and `reviewer`, and leave out its files."""
    reviews = approvals.reviews_of_row()
    return rows.defer(*Revision.CONTENTS).annotate(
        verdict=Subquery(reviews.values("verdict")),
        reviewer=Subquery(reviews.values("reviewer__username")),
    )
