"""Access and trust that were taken away, which older data must not bring back.

An ending is found in the present data, with its time, and repeated on data from before that time.
It only ever takes away: a role that was given since is not given again.
"""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from django.contrib.auth.models import Group, User
from django.db.models import Max
from pydantic import AwareDatetime, BaseModel

from brains import audit
from brains.erasure.services import lasting_key
from brains.models import AuditEvent, Brain, Role
from brains.services.accounts import end_lapsed_access, settle_leaving
from brains.services.members import audit_naming, end_access, role_held, set_role
from memory.claims.evidence import Verdict
from memory.claims.revising import release_predecessors, revise
from memory.models import Claim, ProviderGrant, Source
from memory.policies.grants import revoke_grant
from memory.sources.sharing import set_shared_by, switch_sharing
from skills.models import Skill
from tools.connections.catalogue import withdraw_approval
from tools.models import TeamGrant, Tool, ToolRight, UserGrant

_EVER = datetime.min.replace(tzinfo=UTC)
_REJECTED = (Claim.Status.WITHDRAWN, Claim.Status.FORGOTTEN)


class Ending(BaseModel):
    """It holds ids and fixed words, and no content."""

    kind: str
    at: AwareDatetime
    of: str
    # `user:ID` or `group:ID`.
    holder: str = ""
    # What is left, or which right went.
    level: str = ""


def find_all() -> list[Ending]:
    return [*_find_in_people(), *_find_in_grants(), *find_in_content(since=_EVER)]


def find_in_content(*, since: datetime) -> Iterator[Ending]:
    for brain in Brain.objects.filter(sharing_changed_at__gt=since):
        level = "on" if brain.share_sessions else "off"
        yield Ending(
            kind="sharing", at=brain.sharing_changed_at, of=lasting_key(brain), level=level
        )
    claims = Claim.objects.filter(status__in=_REJECTED).annotate(at=Max("revisions__created_at"))
    for key, status, at in claims.filter(at__gt=since).values_list("pk", "status", "at"):
        yield Ending(kind="claim", at=at, of=str(key), level=status)
    for at, key, _ in _events("session.unshare", since=since):
        if not Source.objects.filter(pk=key).exclude(shared_by="").exists():
            yield Ending(kind="session", at=at, of=key)
    for at, key, _ in _events("skills.disable", since=since):
        if Skill.objects.filter(pk=key, status=Skill.Status.DISABLED).exists():
            yield Ending(kind="skill", at=at, of=key)


def repeat(endings: Iterable[Ending]) -> int:
    """Return how many changed anything. Kinds that only a later release knows are passed over."""
    return sum(_REPEATERS[each.kind](each) for each in endings if each.kind in _REPEATERS)


def _events(*actions: str, since: datetime = _EVER) -> Iterator[tuple[datetime, Any, Any]]:
    """Yield the last time of each, the id of its target, and its details."""
    events = AuditEvent.objects.filter(action__in=actions, at__gt=since).order_by()
    for target, details, at in events.values_list("target", "details").annotate(last=Max("at")):
        yield at, target.partition(":")[2], details


def _find_in_people() -> Iterator[Ending]:
    for at, key, details in _events("member.grant", "member.revoke"):
        if brain := Brain.objects.filter(pk=key).first():
            holder = _find_holder(name := _name_holder(details))
            role = role_held(brain, holder) if holder else None
            if role is not Role.MANAGER:
                yield Ending(
                    kind="role", at=at, of=lasting_key(brain), holder=name, level=role or ""
                )
    for at, key, details in _events("user.leave_group"):
        if not User.objects.filter(pk=key, groups=details["group"]).exists():
            yield Ending(kind="membership", at=at, of=str(details["group"]), holder=f"user:{key}")
    for at, key, _ in _events("user.update", "user.offboard"):
        for flag in ("is_staff", "is_superuser"):
            if User.objects.filter(pk=key, **{flag: False}).exists():
                yield Ending(kind="rank", at=at, of=flag, holder=f"user:{key}")


def _find_in_grants() -> Iterator[Ending]:
    for at, key, details in _events("group.revoke"):
        ending = Ending(
            kind="right", at=at, of=key, holder=_name_holder(details), level=details["right"]
        )
        if not _tool_rights(ending).exists():
            yield ending
    for at, key, _ in _events("provider.revoke"):
        yield Ending(kind="provider", at=at, of=key)
    for at, key, _ in _events("connection.withhold"):
        for tool in Tool.objects.filter(connection=key, approved_digest=""):
            yield Ending(kind="tool", at=at, of=str(tool.pk))


def _name_holder(details: dict[str, Any]) -> str:
    return next(f"{kind}:{details[kind]}" for kind in ("user", "group") if kind in details)


def _find_holder(name: str) -> Any:
    kind, _, key = name.partition(":")
    return (User if kind == "user" else Group).objects.filter(pk=key).first()


def _find_brain(key: str) -> Brain | None:
    brain = Brain.objects.filter(pk=key.partition("@")[0]).first()
    return brain if brain and lasting_key(brain) == key else None


def _tool_rights(ending: Ending) -> Any:
    kind, _, key = ending.holder.partition(":")
    return (UserGrant if kind == "user" else TeamGrant).objects.filter(
        content_object=ending.of,
        permission__codename=ToolRight(ending.level).codename,
        **{kind: key},
    )


def _lower_role(ending: Ending) -> bool:
    brain, holder = _find_brain(ending.of), _find_holder(ending.holder)
    was = role_held(brain, holder) if brain and holder else None
    role = Role(ending.level) if ending.level else None
    if not (brain and was) or (role and role.rank >= was.rank):
        return False
    set_role(brain, holder, role)
    action = "member.grant" if role else "member.revoke"
    audit.record_by(None, action, brain, role=role, was=was, **audit_naming(holder))
    if role is None:
        end_access(None, holder, brain)
    return True


def _leave_group(ending: Ending) -> bool:
    user = _find_holder(ending.holder)
    if not (user and user.groups.filter(pk=ending.of).exists()):
        return False
    user.groups.remove(ending.of)
    settle_leaving(None, user, int(ending.of))
    return True


def _lower_rank(ending: Ending) -> bool:
    user = _find_holder(ending.holder)
    if not (user and ending.of in ("is_staff", "is_superuser") and getattr(user, ending.of)):
        return False
    setattr(user, ending.of, False)
    user.save(update_fields=[ending.of])
    audit.record_by(
        None, "user.update", user, **audit.changes({ending.of: True}, {ending.of: False})
    )
    end_lapsed_access(None, user, Brain.objects.filter(owner=None))
    return True


def _revoke_right(ending: Ending) -> bool:
    if row := _tool_rights(ending).first():
        naming = audit_naming(_find_holder(ending.holder))
        audit.record_by(None, "group.revoke", row.content_object, right=ending.level, **naming)
        row.delete()
    return row is not None


def _revoke_provider(ending: Ending) -> bool:
    if grant := ProviderGrant.objects.filter(pk=ending.of).first():
        revoke_grant(None, grant)
    return grant is not None


def _withhold_tool(ending: Ending) -> bool:
    tools = Tool.objects.filter(pk=ending.of).exclude(approved_digest="")
    if tool := tools.first():
        audit.record_by(None, "connection.withhold", tool.connection, tools=1)
        withdraw_approval(tools)
    return tool is not None


def _close_sessions(ending: Ending) -> bool:
    """If it is on again now, it was off in between, and that closed these sessions."""
    brain = _find_brain(ending.of)
    if not (brain and brain.share_sessions):
        return False
    switch_sharing(brain, on=ending.level == "on")
    change = audit.changes({"share_sessions": True}, {"share_sessions": brain.share_sessions})
    audit.record_by(None, "policy.set_capture", brain, **change)
    return True


def _close_session(ending: Ending) -> bool:
    if source := Source.objects.filter(pk=ending.of).exclude(shared_by="").first():
        set_shared_by(source, "")
        audit.record_by(None, "session.unshare", source)
    return source is not None


def _reject_claim(ending: Ending) -> bool:
    status = Claim.Status(ending.level)
    claims = Claim.objects.filter(pk=ending.of).exclude(status__in=[status, Claim.Status.WITHDRAWN])
    if claim := claims.first():
        revise(claim, Verdict(status, f"It was {status} after this copy was made."), status)
        if status is Claim.Status.WITHDRAWN:
            release_predecessors(claim)
    return claim is not None


def _disable_skill(ending: Ending) -> bool:
    skills = Skill.objects.filter(pk=ending.of, status=Skill.Status.PUBLISHED)
    if skill := skills.first():
        skills.update(status=Skill.Status.DISABLED)
        audit.record_by(None, "skills.disable", skill)
    return skill is not None


_REPEATERS: dict[str, Callable[[Ending], bool]] = {
    "role": _lower_role,
    "membership": _leave_group,
    "rank": _lower_rank,
    "right": _revoke_right,
    "provider": _revoke_provider,
    "tool": _withhold_tool,
    "sharing": _close_sessions,
    "session": _close_session,
    "claim": _reject_claim,
    "skill": _disable_skill,
}
