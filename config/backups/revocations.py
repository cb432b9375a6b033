"""Access and trust that were taken away, which a restore or an import must not bring back.

A revocation is found in the present data, with its time, and repeated on data from before that
time. It only ever takes away: a role that was given since is not given again.
"""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from django.contrib.auth.models import Group, User
from django.db.models import Max
from pydantic import AwareDatetime, BaseModel

from brains import audit
from brains.erasure.services import stable_key
from brains.models import AuditEvent, Brain, Role
from brains.services.accounts import end_lapsed_access, handle_leaving
from brains.services.members import end_access, holder_id_field, role_held, set_role
from memory.claims.evidence import Verdict
from memory.claims.revising import reinstate_predecessors, revise
from memory.models import Claim, Comment, ProviderGrant, Source
from memory.policies.grants import revoke_grant
from memory.sources.sharing import set_shared_by, switch_sharing
from memory.wiki.comments.services import remove_comment
from skills.consent import withdraw_opt_ins
from skills.models import OptIn, ScriptGrant, Skill
from tools.connections.accounts import end_accounts
from tools.connections.catalogue import withhold
from tools.models import Account, ArgumentRule, TeamGrant, Tool, ToolRight, UserGrant

_BEGINNING = datetime.min.replace(tzinfo=UTC)
_REJECTED = (Claim.Status.WITHDRAWN, Claim.Status.FORGOTTEN)


class Revocation(BaseModel):
    """One thing that was taken away. It holds ids and fixed words, and no content."""

    kind: str
    at: AwareDatetime
    of: str
    holder: str = ""  # `user:ID` or `group:ID`.
    level: str = ""  # What is left, or which right went.
    until: AwareDatetime | None = None  # When a right is to end.


def find_all() -> list[Revocation]:
    in_access = [*_find_in_people(), *_find_in_grants(), *_find_in_limits()]
    return [*in_access, *find_in_content(since=_BEGINNING)]


def find_in_content(*, since: datetime) -> Iterator[Revocation]:
    """Yield the claims, skills, comments and shared sessions that were taken back since a time."""
    for brain in Brain.objects.filter(sharing_changed_at__gt=since):
        level = "on" if brain.share_sessions else "off"
        at = brain.sharing_changed_at
        yield Revocation(kind="sharing", at=at, of=stable_key(brain), level=level)
    claims = Claim.objects.filter(status__in=_REJECTED).annotate(at=Max("revisions__created_at"))
    for key, status, at in claims.filter(at__gt=since).values_list("pk", "status", "at"):
        yield Revocation(kind="claim", at=at, of=str(key), level=status)
    for at, key, _ in _events("session.unshare", since=since):
        if not Source.objects.filter(pk=key).exclude(shared_by="").exists():
            yield Revocation(kind="session", at=at, of=key)
    for at, key, _ in _events("skills.disable", "skills.delete", since=since):
        if not Skill.objects.filter(pk=key, status=Skill.Status.PUBLISHED).exists():
            yield Revocation(kind="skill", at=at, of=key)
    for at, _, details in _events("comment.delete", since=since):
        yield Revocation(kind="comment", at=at, of=details["comment"])


def repeat(revocations: Iterable[Revocation]) -> int:
    """Repeat revocations, and return how many changed anything. Unknown kinds are skipped."""
    return sum(_REPEATERS[each.kind](each) for each in revocations if each.kind in _REPEATERS)


def _events(*actions: str, since: datetime = _BEGINNING) -> Iterator[tuple[datetime, Any, Any]]:
    """Yield the last time, the target's id and the details of each distinct audit event."""
    events = AuditEvent.objects.filter(action__in=actions, at__gt=since).order_by()
    for target, details, at in events.values_list("target", "details").annotate(last=Max("at")):
        yield at, target.partition(":")[2], details


def _find_in_people() -> Iterator[Revocation]:
    for at, key, details in _events("member.grant", "member.revoke"):
        if brain := Brain.objects.filter(pk=key).first():
            holder = _find_holder(name := _holder_in(details))
            role = role_held(brain, holder) if holder else None
            if role is not Role.MANAGER:
                of = stable_key(brain)
                yield Revocation(kind="role", at=at, of=of, holder=name, level=role or "")
    for at, key, details in _events("user.leave_group"):
        if not User.objects.filter(pk=key, groups=details["group"]).exists():
            group = str(details["group"])
            yield Revocation(kind="membership", at=at, of=group, holder=f"user:{key}")
    for at, key, _ in _events("user.update", "user.offboard"):
        for flag in ("is_staff", "is_superuser"):
            if User.objects.filter(pk=key, **{flag: False}).exists():
                yield Revocation(kind="rank", at=at, of=flag, holder=f"user:{key}")


def _find_in_grants() -> Iterator[Revocation]:
    for at, key, details in _events("group.revoke"):
        holder, right = _holder_in(details), details["right"]
        revoked = Revocation(kind="right", at=at, of=key, holder=holder, level=right)
        if not _tool_rights(revoked).exists():
            yield revoked
    for at, key, _ in _events("provider.revoke"):
        yield Revocation(kind="provider", at=at, of=key)
    for at, key, _ in _events("scriptgrant.delete"):
        yield Revocation(kind="scripts", at=at, of=key)
    for at, key, _ in _events("skills.opt_out"):
        yield Revocation(kind="opt_in", at=at, of=key)
    for at, key, _ in _events("connection.withhold"):
        for tool in Tool.objects.filter(connection=key, approved_digest=""):
            yield Revocation(kind="tool", at=at, of=str(tool.pk))
    for at, _, details in _events("connection.unlink"):
        yield Revocation(kind="account", at=at, of=details["account"])


def _find_in_limits() -> Iterator[Revocation]:
    """Yield the expiries of Use, and the rules on arguments."""
    for at, key, details in _events("group.grant"):
        if until := details.get("expires_at"):
            ending = Revocation(
                kind="expiry", at=at, of=key, holder=_holder_in(details), level="use", until=until
            )
            if _tool_rights(ending).filter(expires_at=ending.until).exists():
                yield ending
    # A rule's values are content, so a copy that lacks the rule withholds its tools instead.
    for rule in ArgumentRule.objects.prefetch_related("connection__tools"):
        for tool in rule.connection.tools.all():
            if rule.covers(tool.name):
                yield Revocation(kind="tool", at=rule.created_at, of=str(tool.pk))


def _holder_in(details: dict[str, Any]) -> str:
    return next(f"{kind}:{details[kind]}" for kind in ("user", "group") if kind in details)


def _find_holder(name: str) -> Any:
    kind, _, key = name.partition(":")
    return (User if kind == "user" else Group).objects.filter(pk=key).first()


def _find_brain(key: str) -> Brain | None:
    brain = Brain.objects.filter(pk=key.partition("@")[0]).first()
    return brain if brain and stable_key(brain) == key else None


def _tool_rights(revoked: Revocation) -> Any:
    kind, _, key = revoked.holder.partition(":")
    return (UserGrant if kind == "user" else TeamGrant).objects.filter(
        content_object=revoked.of,
        permission__codename=ToolRight(revoked.level).codename,
        **{kind: key},
    )


def _lower_role(revoked: Revocation) -> bool:
    brain, holder = _find_brain(revoked.of), _find_holder(revoked.holder)
    was = role_held(brain, holder) if brain and holder else None
    role = Role(revoked.level) if revoked.level else None
    if not (brain and was) or (role and role.rank >= was.rank):
        return False
    set_role(brain, holder, role)
    action = "member.grant" if role else "member.revoke"
    audit.record_by(None, action, brain, role=role, was=was, **holder_id_field(holder))
    if role is None:
        end_access(None, holder, brain)
    return True


def _leave_group(revoked: Revocation) -> bool:
    user = _find_holder(revoked.holder)
    if not (user and user.groups.filter(pk=revoked.of).exists()):
        return False
    user.groups.remove(revoked.of)
    handle_leaving(None, user, int(revoked.of))
    return True


def _lower_rank(revoked: Revocation) -> bool:
    user = _find_holder(revoked.holder)
    if not (user and revoked.of in ("is_staff", "is_superuser") and getattr(user, revoked.of)):
        return False
    setattr(user, revoked.of, False)
    user.save(update_fields=[revoked.of])
    change = audit.changes({revoked.of: True}, {revoked.of: False})
    audit.record_by(None, "user.update", user, **change)
    end_lapsed_access(None, user, Brain.objects.filter(owner=None))
    return True


def _revoke_right(revoked: Revocation) -> bool:
    if row := _tool_rights(revoked).first():
        naming = holder_id_field(_find_holder(revoked.holder))
        audit.record_by(None, "group.revoke", row.content_object, right=revoked.level, **naming)
        row.delete()
    return row is not None


def _end_right_sooner(revoked: Revocation) -> bool:
    longer = _tool_rights(revoked).exclude(expires_at__lte=revoked.until)
    return bool(longer.update(expires_at=revoked.until))


def _revoke_provider(revoked: Revocation) -> bool:
    if grant := ProviderGrant.objects.filter(pk=revoked.of).first():
        revoke_grant(None, grant)
    return grant is not None


def _withhold_tool(revoked: Revocation) -> bool:
    tools = Tool.objects.filter(pk=revoked.of).exclude(approved_digest="")
    if tool := tools.first():
        audit.record_by(None, "connection.withhold", tool.connection, tools=1)
        withhold(tools)
    return tool is not None


def _end_account(revoked: Revocation) -> bool:
    return end_accounts(None, Account.objects.filter(pk=revoked.of)) > 0


def _unshare_sessions(revoked: Revocation) -> bool:
    """Stop sharing a Brain's sessions. Even if sharing is on again, it was off in between."""
    brain = _find_brain(revoked.of)
    if not (brain and brain.share_sessions):
        return False
    switch_sharing(brain, on=revoked.level == "on")
    change = audit.changes({"share_sessions": True}, {"share_sessions": brain.share_sessions})
    audit.record_by(None, "policy.set_capture", brain, **change)
    return True


def _unshare_session(revoked: Revocation) -> bool:
    if source := Source.objects.filter(pk=revoked.of).exclude(shared_by="").first():
        set_shared_by(source, "")
        audit.record_by(None, "session.unshare", source)
    return source is not None


def _reject_claim(revoked: Revocation) -> bool:
    status = Claim.Status(revoked.level)
    settled = [status, Claim.Status.WITHDRAWN]
    if claim := Claim.objects.filter(pk=revoked.of).exclude(status__in=settled).first():
        revise(claim, Verdict(status, f"It was {status} after this copy was made."), status)
        if status is Claim.Status.WITHDRAWN:
            reinstate_predecessors(claim)
    return claim is not None


def _disable_skill(revoked: Revocation) -> bool:
    skills = Skill.objects.filter(pk=revoked.of, status=Skill.Status.PUBLISHED)
    if skill := skills.first():
        skills.update(status=Skill.Status.DISABLED)
        audit.record_by(None, "skills.disable", skill)
    return skill is not None


def _delete_comment(revoked: Revocation) -> bool:
    if comment := Comment.objects.filter(pk=revoked.of).exclude(text="").first():
        remove_comment(comment)
        audit.record_by(None, "comment.delete", comment.page, comment=comment.pk)
    return comment is not None


def _revoke_scripts(revoked: Revocation) -> bool:
    if grant := ScriptGrant.objects.filter(pk=revoked.of).first():
        audit.record_by(None, "scriptgrant.delete", grant)
        grant.delete()
    return grant is not None


def _opt_out(revoked: Revocation) -> bool:
    return withdraw_opt_ins(None, OptIn.objects.filter(pk=revoked.of))


_REPEATERS: dict[str, Callable[[Revocation], bool]] = {
    "role": _lower_role,
    "membership": _leave_group,
    "rank": _lower_rank,
    "right": _revoke_right,
    "expiry": _end_right_sooner,
    "provider": _revoke_provider,
    "tool": _withhold_tool,
    "account": _end_account,
    "sharing": _unshare_sessions,
    "session": _unshare_session,
    "claim": _reject_claim,
    "skill": _disable_skill,
    "comment": _delete_comment,
    "scripts": _revoke_scripts,
    "opt_in": _opt_out,
}
