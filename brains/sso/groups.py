"""A provider's groups as Django groups. A group that no mapping names is never touched."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

from allauth.socialaccount.models import SocialApp
from django.contrib.auth.models import Group, User
from django.db import transaction

from brains.locks import hold_until_commit
from brains.models import AuditEvent, GroupMapping
from brains.services.accounts import record_joining, settle_leaving
from brains.sso.environment import DEFAULT_GROUPS_CLAIM
from brains.sso.providers import configured, id_of


def claimed_groups(app: SocialApp, answer: Mapping[str, Any]) -> set[str]:
    """A missing claim means no groups: many providers leave an empty one out."""
    claim = _groups_claim(app)
    groups: set[str] = set()
    for part in ("userinfo", "id_token"):
        value = _look_up(answer.get(part) or {}, claim)
        listed = value if isinstance(value, list | dict) else [value]
        groups.update(str(name) for name in listed if isinstance(name, str | int))
    return groups


def has_too_many_groups(app: SocialApp, answer: Mapping[str, Any]) -> bool:
    """Whether the provider left the claim out for its size, as Entra does beyond 200 groups."""
    claim = _groups_claim(app)
    parts = [answer.get(part) or {} for part in ("userinfo", "id_token")]
    return not claimed_groups(app, answer) and any(
        claim in (part.get("_claim_names") or {}) or (claim == "groups" and part.get("hasgroups"))
        for part in parts
    )


def sync_groups(user: User, app: SocialApp, claimed: Set[str]) -> None:
    mappings = _mappings(app)
    due = {group for theirs, group in mappings if theirs in claimed}
    held = set(user.groups.filter(pk__in=[group.pk for _, group in mappings]))
    for group in due - held:
        user.groups.add(group)
        rows = group.mappings.filter(provider=id_of(app), provider_group__in=claimed)
        is_own = _has_edited(user, rows)
        record_joining(None, user, group.pk, provider=id_of(app), self_granted=is_own)
    for group in held - due:
        user.groups.remove(group)
        settle_leaving(None, user, group.pk, provider=id_of(app))


@transaction.atomic
def release_if_unmapped(group: Group, provider: str, *, by: User) -> int:
    """Remove a provider's users from a group that it has ceased to map, as no sign-in would."""
    # A sign-in that read the old mapping must not add its user afterwards.
    hold_until_commit("identities")
    app = configured().get(provider)
    by_environment = [ours for _, ours in app.settings.get("group_map", [])] if app else []
    if group.name in by_environment or group.mappings.filter(provider=provider).exists():
        return 0
    members = list(User.objects.filter(groups=group, socialaccount__provider=provider).distinct())
    for user in members:
        user.groups.remove(group)
        settle_leaving(by, user, group.pk, provider=provider)
    return len(members)


def _groups_claim(app: SocialApp) -> str:
    return app.settings.get("groups_claim") or DEFAULT_GROUPS_CLAIM


def _has_edited(user: User, mappings: Iterable[GroupMapping]) -> bool:
    """Whoever maps a group of their own at the provider has given themselves ours."""
    targets = [f"groupmapping:{mapping.pk}" for mapping in mappings]
    return AuditEvent.objects.filter(user=user, target__in=targets).exists()


def _mappings(app: SocialApp) -> list[tuple[str, Group]]:
    rows = GroupMapping.objects.filter(provider=id_of(app)).select_related("group")
    return [(row.provider_group, row.group) for row in rows] + [
        (theirs, Group.objects.get_or_create(name=ours)[0])
        for theirs, ours in app.settings.get("group_map", [])
    ]


def _look_up(claims: Any, name: str) -> Any:
    """A claim's own name may hold dots, as a URL does. Otherwise they lead into nested claims."""
    if not isinstance(claims, dict):
        return None
    if name in claims or "." not in name:
        return claims.get(name)
    outer, inner = name.split(".", 1)
    return _look_up(claims.get(outer), inner)
