"""Keep users' tokens and keys, refresh them, and end them with their users' access."""

import json
import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from datetime import timedelta
from typing import NamedTuple
from uuid import UUID

from django.conf import settings
from django.contrib.auth.models import Group, User
from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.urls import reverse
from django.utils import timezone
from django_q.tasks import async_task

from brains import audit
from brains.access import role_in
from brains.core.crypto import CannotDecrypt, decrypt_secret, encrypt_secret
from brains.core.database import release_connection, wait_for, wake
from brains.models import Brain
from recollect_client._shared.upstream import vault
from recollect_client._shared.upstream.model import NotSent
from tools.access import has_right
from tools.connections.credentials import ACCOUNTS_FOLDER, unseal, vault_login
from tools.models import Account, Auth, Connection, ToolRight, Vault, VaultPrefix

_VAULT_KEY = "secret"
# Longer than a refresh can take, with its reads and writes in Vault.
_LEASE = timedelta(seconds=60)
_WAIT_SECONDS = 20
_JOB_SECONDS = 30
_LAPSED = "The account's access has expired or been revoked."

logger = logging.getLogger(__name__)


class NeedsAccount(NotSent):
    """The server cannot be reached until someone links an account. The message says where."""

    def __init__(self, connection: Connection, cause: str = "") -> None:
        super().__init__(f"{cause} {how_to_link(connection)} and try again.".strip())
        self.cause = cause


class Access(NamedTuple):
    """What an account signs in with."""

    account: Account
    secret: str
    refresh_token: str = ""


def account_url(connection: Connection) -> str:
    path = reverse("connection_account", args=[connection.brain.slug, connection.name])
    return settings.PUBLIC_URL + path


def how_to_link(connection: Connection) -> str:
    remedy = {
        Auth.OAUTH: f"Link your account for {connection}",
        Auth.SHARED_OAUTH: f"Have someone with Manage link the account for {connection}",
        Auth.PERSONAL_KEY: f"Give your API key for {connection}",
    }[Auth(connection.auth)]
    return f"{remedy} at {account_url(connection)}"


def accounts_serving(connection: Connection, user_id: int) -> QuerySet[Account]:
    """Select the account, if there is one, that the user's calls go through."""
    current = Account.objects.filter(
        Account.CURRENT, connection=connection, version=connection.version
    )
    return current.filter(user=user_id) if connection.has_own_accounts else current


def require_account(connection: Connection, user_id: int) -> Account:
    """Return the account for the user's calls, or raise `NeedsAccount`. It asks no server."""
    account = accounts_serving(connection, user_id).select_related("vault").first()
    if account is None:
        raise NeedsAccount(connection)
    # A key is tried again, since its server may have refused it by mistake.
    if account.is_oauth and account.state == Account.State.LAPSED:
        raise NeedsAccount(connection, _LAPSED)
    return account


def draft_account(connection: Connection, user: User, secret: str) -> Account:
    """Store a secret in an account that is not yet in use. Call it outside a transaction.

    The row comes first, so that nothing is left behind in Vault if the caller gets no further.
    """
    account = Account(
        connection=connection,
        version=connection.version,
        user=user,
        is_oauth=connection.uses_oauth,
        state=Account.State.UNUSED,
        private_hosts=connection.private_hosts,
        busy_until=timezone.now() + _LEASE,
    )
    if prefix := VaultPrefix.objects.filter(brain=connection.brain_id, keeps_accounts=True).first():
        account.vault, account.vault_mount = prefix.vault, prefix.mount
        account.vault_path = f"{prefix.prefix}/{ACCOUNTS_FOLDER}/{account.pk}"
    account.save(force_insert=True)
    _write(account, secret)
    return account


def access_for(connection: Connection, user_id: int) -> Access:
    """Return the key or a live access token for the user's calls, or raise `NotSent`."""
    account, stored = _load(connection, user_id)
    if not account.is_oauth:
        return Access(account, stored)
    from tools.connections import oauth

    tokens = oauth.parse_tokens(stored)
    access = Access(account, tokens.access_token, tokens.refresh_token or "")
    if not (tokens.expires_soon or account.awaits_vault):
        return access
    try:
        return refresh(connection, user_id, account)
    except NotSent as failure:
        if tokens.expired or isinstance(failure, NeedsAccount):
            raise
    return access


def refresh(connection: Connection, user_id: int, seen: Account) -> Access:
    """Replace the tokens that the account had when it was loaded, or raise `NotSent`.

    A refresh token may work only once. So of all the calls that ask, on any machine, one takes a
    lease and refreshes. The others wait for it, and share its result or its failure.
    """
    from tools.connections import oauth

    unchanged = Account.objects.filter(
        pk=seen.pk, refreshes=seen.refreshes, state=Account.State.LINKED
    )
    if _take_lease(unchanged):
        _refresh_as_holder(connection, seen)
    elif not wait_for(seen.pk, lambda: not unchanged.exists(), _WAIT_SECONDS):
        raise NotSent("Another call is still refreshing the account's tokens. Try again.")
    account, stored = _load(connection, user_id)
    if account.problem:
        raise NotSent(f"The account's tokens could not be refreshed. {account.problem}")
    tokens = oauth.parse_tokens(stored)
    return Access(account, tokens.access_token, tokens.refresh_token or "")


def set_accepted(account: Account, is_accepted: bool) -> None:
    """Record whether its server accepts an account, if that has changed."""
    state = Account.State.LINKED if is_accepted else Account.State.LAPSED
    if account.state != state:
        Account.objects.filter(Account.CURRENT, pk=account.pk).update(state=state)


def end_accounts(by: User | None, accounts: QuerySet[Account]) -> int:
    """Stop using the accounts at once, and have a job revoke and delete their secrets."""
    ending = list(accounts.filter(Account.CURRENT).select_related("connection"))
    for account in ending:
        assert account.connection is not None
        details: dict[str, audit.Detail] = {"account": account.pk, "user": account.user_id}
        audit.record_by(by, "connection.unlink", account.connection, **details)
    if ending:
        Account.objects.filter(pk__in=[each.pk for each in ending]).update(
            state=Account.State.ENDED
        )
        discard_soon()
    return len(ending)


def end_accounts_in(by: User | None, holder: User | Group, brain: Brain) -> None:
    """End the accounts that depended on a role or a right which the user or team has lost."""
    users = [holder] if isinstance(holder, User) else holder.user_set.all()
    end_accounts_without_access(by, Account.objects.filter(connection__brain=brain, user__in=users))


def end_accounts_kept_in(by: User, removed: Vault) -> None:
    """End the accounts in a Vault that is being deleted. The job still needs to sign in there."""
    kept = Account.objects.filter(vault=removed)
    end_accounts(by, kept)
    # If its login is lost, so are the accounts' secrets, and their rows go with the Vault.
    with suppress(NotSent):
        login = encrypt_secret(json.dumps(asdict(vault_login(removed))))
        kept.update(vault=None, sealed_vault_login=login)


def end_accounts_without_access(by: User | None, accounts: QuerySet[Account]) -> None:
    if lost := list(_without_access(accounts)):
        with transaction.atomic():
            end_accounts(by, Account.objects.filter(pk__in=lost))


def may_link(user: User, connection: Connection) -> bool:
    """Say whether the user may keep an account. Manage is enough, to list the server's tools."""
    rights = (ToolRight.USE, ToolRight.MANAGE)
    return any(has_right(user, right, connection.group_id) for right in rights)


def discard_soon() -> None:
    if _discardable().exists():
        async_task("tools.tasks.discard_accounts")


def discard_due_accounts() -> None:
    """Revoke and delete the secrets of accounts that are no longer in use, for a while."""
    deadline = time.monotonic() + _JOB_SECONDS
    for account in _discardable().select_related("vault"):
        if time.monotonic() < deadline and _take_lease(_discardable().filter(pk=account.pk)):
            try:
                _discard(account)
            except NotSent as error:
                _keep_or_give_up(account, error)


def revoke_tokens(tokens: str, private_hosts: list[str], logged_as: str) -> None:
    """Ask the authorization server once to revoke tokens, and log it if that fails."""
    from tools.connections import oauth

    try:
        oauth.revoke(oauth.parse_tokens(tokens), private_hosts)
    except NotSent as error:
        logger.warning("%s is deleted, but its server did not revoke it. %s", logged_as, error)


def _keep_or_give_up(account: Account, error: NotSent) -> None:
    """Keep an account for another attempt, unless its Vault was deleted and may never answer."""
    if account.vault_id:
        logger.warning("%s is still in Vault, and will be tried again. %s", account, error)
    else:
        logger.warning("%s is left in the deleted Vault, perhaps unrevoked. %s", account, error)
        account.delete()


def _discardable() -> QuerySet[Account]:
    return Account.objects.exclude(Account.CURRENT).filter(_is_idle())


def _discard(account: Account) -> None:
    account.refresh_from_db()
    # A replaced account is not revoked, since some servers would end its successor with it.
    if account.is_oauth and account.state != Account.State.UNUSED and (stored := _read(account)):
        revoke_tokens(stored, account.private_hosts, str(account))
    if login := _vault_login_of(account):
        vault.destroy_secret(login, account.vault_mount, account.vault_path)
    account.delete()


def _without_access(accounts: QuerySet[Account]) -> Iterator[UUID]:
    """Yield the ids of the accounts whose users may no longer have one."""
    for account in accounts.filter(Account.CURRENT).select_related("user", "connection__brain"):
        user, connection = account.user, account.connection
        if not (connection and role_in(user, connection.brain) and may_link(user, connection)):
            yield account.pk


def _load(connection: Connection, user_id: int) -> tuple[Account, str]:
    """Return the account for the user's calls, with its stored key or tokens."""
    account = require_account(connection, user_id)
    if not (stored := _read(account)):
        set_accepted(account, False)
        raise NeedsAccount(connection, _LAPSED)
    return account, stored


def _refresh_as_holder(connection: Connection, account: Account) -> None:
    from tools.connections import oauth

    problem = ""
    try:
        if stored := _read(account):
            if account.vault_id:
                # Refreshing may use the old tokens up, so first see that Vault takes a write.
                _write(account, stored)
            tokens = oauth.refresh(connection, oauth.parse_tokens(stored)).model_dump_json()
            _write_refreshed(account, tokens)
    except oauth.Lapsed:
        set_accepted(account, False)
    except NotSent as error:
        problem = str(error)
    finally:
        row = Account.objects.filter(pk=account.pk)
        row.update(refreshes=F("refreshes") + 1, busy_until=None, problem=problem)
        wake(account.pk)


def _write_refreshed(account: Account, tokens: str) -> None:
    """Store new tokens. If Vault has just failed, the row holds them until the next refresh."""
    try:
        _write(account, tokens)
    except NotSent as error:
        logger.warning("%s keeps its tokens encrypted until Vault takes them. %s", account, error)
        _set_sealed(account, encrypt_secret(tokens))


def _is_idle() -> Q:
    return Q(busy_until=None) | Q(busy_until__lt=timezone.now())


def _take_lease(account: QuerySet[Account]) -> bool:
    return bool(account.filter(_is_idle()).update(busy_until=timezone.now() + _LEASE))


def _vault_login_of(account: Account) -> vault.VaultLogin | None:
    if account.sealed_vault_login:
        return vault.VaultLogin(**json.loads(unseal(account.sealed_vault_login)))
    return vault_login(account.vault) if account.vault else None


def _read(account: Account) -> str | None:
    """Return the account's key or tokens, or None if they are lost. May raise `NotSent`."""
    with suppress(CannotDecrypt, vault.NoSuchSecret):
        if account.awaits_vault or not (login := _vault_login_of(account)):
            return decrypt_secret(account.sealed_secret)
        release_connection()
        return vault.read_secret(login, account.vault_mount, account.vault_path, _VAULT_KEY)
    return None


def _write(account: Account, secret: str) -> None:
    if not (login := _vault_login_of(account)):
        _set_sealed(account, encrypt_secret(secret))
        return
    release_connection()
    vault.write_secret(login, account.vault_mount, account.vault_path, _VAULT_KEY, secret)
    if account.awaits_vault:
        _set_sealed(account, "")


def _set_sealed(account: Account, sealed: str) -> None:
    account.sealed_secret = sealed
    Account.objects.filter(pk=account.pk).update(sealed_secret=sealed)
