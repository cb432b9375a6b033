"""Mirrors a provider's groups as Django groups. A group that no mapping names is left alone."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

from allauth.socialaccount.models import SocialApp
from django.contrib.auth.models import Group, User
from django.db import transaction

from brains import audit
from brains.core.database import Lock, advisory_lock
from brains.models import AuditEvent, GroupMapping
from brains.services.accounts import handle_leaving, record_joining
from brains.sso.environment import DEFAULT_GROUPS_CLAIM
from brains.sso.providers import configured, id_of


def sync_from_claims(user: User, app: SocialApp, answer: Mapping[str, Any]) -> None:
    """Give the user the groups that the provider's answer lists.

    A missing claim means no groups, since many providers leave an empty one out.
    """
    name = app.settings.get("groups_claim") or DEFAULT_GROUPS_CLAIM
    parts = [answer.get(part) or {} for part in ("userinfo", "id_token")]
    claimed = {group for claims in parts for group in _groups_in(claims, name)}
    if not claimed and any(_is_left_out_for_size(claims, name) for claims in parts):
        audit.record_by_server(None, "user.groups_unknown", user, provider=id_of(app))
    else:
        sync(user, app, claimed)


def sync(user: User, app: SocialApp, claimed: Set[str]) -> None:
    """Put the user in the groups that `claimed` maps to, and in no other mapped group."""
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
        handle_leaving(None, user, group.pk, provider=id_of(app))


@transaction.atomic
def release_if_unmapped(group: Group, provider: str, *, by: User) -> int:
    """Remove a provider's users from a group that it has ceased to map, as no sign-in would."""
    # A sign-in that read the old mapping must not add its user afterwards.
    advisory_lock(Lock.IDENTITIES)
    app = configured().get(provider)
    by_environment = [ours for _, ours in app.settings.get("group_map", [])] if app else []
    if group.name in by_environment or group.mappings.filter(provider=provider).exists():
        return 0
    members = list(User.objects.filter(groups=group, socialaccount__provider=provider).distinct())
    for user in members:
        user.groups.remove(group)
        handle_leaving(by, user, group.pk, provider=provider)
    return len(members)


def _groups_in(claims: Mapping[str, Any], name: str) -> set[str]:
    value = _look_up(claims, name)
    listed = value if isinstance(value, list | dict) else [value]
    return {str(group) for group in listed if isinstance(group, str | int)}


def _is_left_out_for_size(claims: Mapping[str, Any], name: str) -> bool:
    """Return whether the provider withheld the claim, as Entra does beyond 200 groups."""
    is_flagged = name == "groups" and bool(claims.get("hasgroups"))
    return is_flagged or name in (claims.get("_claim_names") or {})


def _look_up(claims: Any, name: str) -> Any:
    """Return a claim. Dots lead into nested claims, unless the name has them, as a URL does."""
    if not isinstance(claims, dict):
        return None
    if name in claims or "." not in name:
        return claims.get(name)
    outer, inner = name.split(".", 1)
    return _look_up(claims.get(outer), inner)


def _mappings(app: SocialApp) -> list[tuple[str, Group]]:
    rows = GroupMapping.objects.filter(provider=id_of(app)).select_related("group")
    return [(row.provider_group, row.group) for row in rows] + [
        (theirs, Group.objects.get_or_create(name=ours)[0])
        for theirs, ours in app.settings.get("group_map", [])
    ]


def _has_edited(user: User, mappings: Iterable[GroupMapping]) -> bool:
    """Return whether the user wrote one of the mappings, and so gave themselves the group."""
    targets = [f"groupmapping:{mapping.pk}" for mapping in mappings]
    return AuditEvent.objects.filter(user=user, target__in=targets).exists()
