"""Which account an identity at a provider belongs to, who may have a new one, and its groups."""

import re
from collections.abc import Mapping, Set
from itertools import count
from typing import Any
from urllib.parse import urlsplit

from allauth.account.models import EmailAddress
from allauth.socialaccount.models import SocialAccount, SocialApp, SocialLogin
from django.conf import settings
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.contrib.auth.models import Group, User
from django.db import transaction
from django.db.models import QuerySet

from brains import audit
from brains.core.database import Lock, advisory_lock
from brains.core.errors import Forbidden, NotFound, StateConflict
from brains.models import AuditEvent, GroupMapping, Invitation
from brains.services.accounts import handle_leaving, record_joining
from brains.services.members import accept_invitation, may_invite_outsiders
from brains.sso import providers
from brains.sso.environment import DEFAULT_GROUPS_CLAIM


@transaction.atomic
def find_or_create_user(login: SocialLogin, invitation: Invitation | None) -> User:
    """Return the account of someone whom a provider has just authenticated."""
    user = _linked_user(login) or _user_with_same_address(login) or _new_user(login, invitation)
    if not user.is_active:
        raise Forbidden("This account is deactivated. Ask whoever runs this server.")
    _save_identity(user, login)
    if invitation:
        accept_invitation(invitation, user)
    return user


@transaction.atomic
def link(user: User, login: SocialLogin) -> None:
    """Link an identity to the user. They have signed in to both, so no address is compared."""
    name = login.provider.app.name
    owner = _linked_user(login)
    if owner and owner != user:
        raise StateConflict(f"That identity at {name} is already linked to another account.")
    if owner is None and _has_identity_at(user, login):
        raise StateConflict(f"Your account has another identity at {name}. Unlink that one first.")
    _save_identity(user, login)


@transaction.atomic
def unlink(user: User, provider: str) -> None:
    advisory_lock(Lock.IDENTITIES)
    identities = SocialAccount.objects.filter(user=user, provider__in=providers.configured())
    identity = identities.filter(provider=provider).first()
    if identity is None:
        raise NotFound("That provider is not linked to your account.")
    if not can_use_password(user) and not identities.exclude(pk=identity.pk).exists():
        raise StateConflict("That is your only way to sign in. Link another provider first.")
    audit.record_in_admin(user, "identity.unlink", user, provider=provider)
    delete_identity(identity)


def delete_identity(identity: SocialAccount) -> None:
    """Delete an identity, and the groups and addresses that no sign-in will now update."""
    if app := providers.configured().get(identity.provider):
        _sync_groups(identity.user, app, set())
    identity.delete()
    if not SocialAccount.objects.filter(user=identity.user).exists():
        EmailAddress.objects.filter(user=identity.user).delete()


def can_use_password(user: User) -> bool:
    return user.has_usable_password() and not settings.SSO_ONLY


def users_relying_on(going: set[str]) -> QuerySet[User]:
    """Return the active accounts that could not sign in without these providers."""
    linked = SocialAccount.objects.values("user")
    users = User.objects.filter(is_active=True, pk__in=linked.filter(provider__in=going))
    users = users.exclude(pk__in=linked.filter(provider__in=set(providers.configured()) - going))
    if settings.SSO_ONLY:
        return users
    return users.filter(password__startswith=UNUSABLE_PASSWORD_PREFIX)


def _linked_user(login: SocialLogin) -> User | None:
    # Two first sign-ins at once must not make two accounts.
    advisory_lock(Lock.IDENTITIES)
    key = {"provider": login.account.provider, "uid": login.account.uid}
    if identity := SocialAccount.objects.filter(**key).first():
        identity.extra_data = login.account.extra_data
        login.account = identity
    return identity.user if identity else None


def _has_identity_at(user: User, login: SocialLogin) -> bool:
    return bool(SocialAccount.objects.filter(user=user, provider=login.account.provider).exists())


def _verified_addresses(login: SocialLogin) -> list[str]:
    # Outside ASCII, two different addresses can have the same lower case.
    verified = [a.email.lower() for a in login.email_addresses if a.verified and a.email.isascii()]
    if _is_private_google_account(login):
        return [each for each in verified if each.endswith(("@gmail.com", "@googlemail.com"))]
    return verified


def _is_private_google_account(login: SocialLogin) -> bool:
    """Return whether this is a Google account outside any Workspace.

    Anyone can make one with a company's address, and keep it after they leave the company.
    """
    claims = login.account.extra_data
    parts = [claims, claims.get("userinfo") or {}, claims.get("id_token") or {}]
    issuer = urlsplit(login.provider.app.settings.get("server_url", "")).hostname
    is_google = login.account.provider == "google" or issuer == "accounts.google.com"
    return is_google and not any(part.get("hd") for part in parts)


def _user_with_same_address(login: SocialLogin) -> User | None:
    for address in _verified_addresses(login):
        known = EmailAddress.objects.filter(email=address, verified=True).first()
        # A second identity at one provider is an address that has passed to someone else.
        if known and not _has_identity_at(known.user, login):
            user: User = known.user
            return user
        if known or User.objects.filter(email__iexact=address).exists():
            raise StateConflict(
                f"An account here already has the address {address}. Sign in to it as before, "
                f"then link {login.provider.app.name} on your account page."
            )
    return None


def _new_user(login: SocialLogin, invitation: Invitation | None) -> User:
    is_vouched_for = invitation and may_invite_outsiders(invitation.created_by)
    if not is_vouched_for and not _is_in_allowed_domain(login):
        name = login.provider.app.name
        cause = (
            f"your address at {name} is not in a domain that may sign up"
            if _verified_addresses(login)
            else f"{name} gave no verified address for you"
        )
        if _is_private_google_account(login):
            cause = "your Google account does not belong to an organisation's Workspace"
        host = "a superuser" if providers.is_sign_up_restricted() else "a Brain's manager"
        raise Forbidden(f"You have no account here, and {cause}. Ask {host} for an invitation.")
    user = User.objects.create_user(
        _free_username(login.user.username or login.user.email.partition("@")[0]),
        first_name=login.user.first_name,
        last_name=login.user.last_name,
    )
    audit.record_by_server(None, "user.create", user, provider=login.account.provider)
    return user


def _is_in_allowed_domain(login: SocialLogin) -> bool:
    app = login.provider.app
    addresses = _verified_addresses(login)
    claims = login.account.extra_data.get("userinfo", {})
    if app.settings.get("trusts_addresses") and "email_verified" not in claims:
        addresses = [address.email.lower() for address in login.email_addresses]
    domains = providers.allowed_domains(app)
    return any(address.rpartition("@")[2] in domains for address in addresses)


def _free_username(wanted: str) -> str:
    stem = re.sub(r"[^\w.+-]", "", wanted.partition("@")[0])[:140] or "user"
    candidates = (stem if number == 1 else f"{stem}{number}" for number in count(1))
    return next(c for c in candidates if not User.objects.filter(username__iexact=c).exists())


def _save_identity(user: User, login: SocialLogin) -> None:
    identity, app = login.account, login.provider.app
    if identity.pk is None:
        audit.record_in_admin(user, "identity.link", user, provider=identity.provider)
    identity.user = user
    identity.save()
    _save_addresses(user, _verified_addresses(login))
    _sync_groups_from_claims(user, app, identity.extra_data)


def _save_addresses(user: User, verified: list[str]) -> None:
    """Replace the user's addresses with these, so that one that was given up links nobody."""
    if not verified:
        return
    EmailAddress.objects.filter(user=user).exclude(email__in=verified, verified=True).delete()
    for address in verified:
        EmailAddress.objects.get_or_create(email=address, verified=True, defaults={"user": user})
    if user.email != verified[0]:
        user.email = verified[0]
        user.save(update_fields=["email"])


def _sync_groups_from_claims(user: User, app: SocialApp, answer: Mapping[str, Any]) -> None:
    """Give the user the groups that the provider's answer lists.

    A missing claim means no groups, since many providers leave an empty one out.
    """
    name = app.settings.get("groups_claim") or DEFAULT_GROUPS_CLAIM
    parts = [answer.get(part) or {} for part in ("userinfo", "id_token")]
    claimed = {group for claims in parts for group in _groups_in(claims, name)}
    if not claimed and any(_is_left_out_for_size(claims, name) for claims in parts):
        audit.record_by_server(None, "user.groups_unknown", user, provider=providers.id_of(app))
    else:
        _sync_groups(user, app, claimed)


def _sync_groups(user: User, app: SocialApp, claimed: Set[str]) -> None:
    """Put the user in the groups that `claimed` maps to, and take them out of other mapped ones."""
    provider = providers.id_of(app)
    stored = GroupMapping.objects.filter(provider=provider).select_related("group")
    mappings = [(row.provider_group, row.group) for row in stored]
    for theirs, ours in app.settings.get("group_map", []):
        mappings.append((theirs, Group.objects.get_or_create(name=ours)[0]))
    due = {group for theirs, group in mappings if theirs in claimed}
    held = set(user.groups.filter(pk__in=[group.pk for _, group in mappings]))
    for group in due - held:
        user.groups.add(group)
        # Whoever wrote one of the mappings has given themselves the group.
        rows = group.mappings.filter(provider=provider, provider_group__in=claimed)
        targets = [f"groupmapping:{row.pk}" for row in rows]
        is_own = AuditEvent.objects.filter(user=user, target__in=targets).exists()
        record_joining(None, user, group.pk, provider=provider, self_granted=is_own)
    for group in held - due:
        user.groups.remove(group)
        handle_leaving(None, user, group.pk, provider=provider)


@transaction.atomic
def release_if_unmapped(group: Group, provider: str, *, by: User) -> int:
    """Remove a provider's users from a group that it has ceased to map, as no sign-in would."""
    # A sign-in that read the old mapping must not add its user afterwards.
    advisory_lock(Lock.IDENTITIES)
    app = providers.configured().get(provider)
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
