"""Link and unlink accounts: through OAuth in a browser, or by giving an API key.

OAuth's two halves are no operations, because they belong to one browser's session.
"""

from typing import NamedTuple
from uuid import UUID

from django.db import transaction
from pydantic import BaseModel, Field

from brains import audit
from brains.core.actors import Actor, Right
from brains.core.crypto import decrypt_secret, encrypt_secret
from brains.core.database import Lock, advisory_lock
from brains.core.errors import DomainError, Forbidden, Invalid, NotFound, StateConflict
from brains.services.accounts import find_user
from recollect_client._shared.upstream.model import NotSent
from recollect_client._shared.upstream.transport import Denied
from tools.access import find_connection, missing_right_message, require_right
from tools.connections import accounts, catalogue, schemas
from tools.connections.sessions import fetch_tools, try_key
from tools.models import Account, Auth, Connection, ToolRight

_CHANGED = "The connection has changed meanwhile, so nothing was linked. Look at it again."


class Attempt(BaseModel):
    """An authorization under way. It is kept in the session of the browser that began it."""

    brain: str
    name: str
    user: int
    connection: UUID
    version: int
    sealed: str


class Started(NamedTuple):
    url: str
    state: str
    attempt: Attempt


class _DraftedInput(schemas.SetKeyInput):
    """The request, and what `store_key` made and found, which stays out of its fingerprint."""

    draft: UUID = Field(exclude=True)
    problem: str | None = Field(exclude=True)


def access_linkable(actor: Actor, name: str) -> Connection:
    """Return the connection, if the actor may link an account to it."""
    actor.require(Right.ACCOUNT)
    connection = find_connection(actor, name)
    if not accounts.may_link(actor.user, connection):
        raise Forbidden(missing_right_message(ToolRight.USE, connection.group))
    if connection.auth == Auth.SHARED_OAUTH:
        require_right(actor, ToolRight.MANAGE, connection.group)
    return connection


def start_oauth(actor: Actor, name: str) -> Started:
    from tools.connections import oauth

    connection = access_linkable(actor, name)
    if not connection.uses_oauth:
        raise StateConflict(f"{connection} does not use OAuth. A manager can change that.")
    try:
        pending = oauth.start(connection)
    except NotSent as error:
        raise Invalid(f"Nothing was linked. {error}") from None
    attempt = Attempt(
        brain=actor.brain.slug,
        name=connection.name,
        user=actor.user.pk,
        connection=connection.pk,
        version=connection.version,
        sealed=encrypt_secret(pending.model_dump_json()),
    )
    return Started(pending.url, pending.state, attempt)


def finish_oauth(actor: Actor, attempt: Attempt, callback_url: str) -> schemas.AccountOutput:
    from tools.connections import oauth

    connection = access_linkable(actor, attempt.name)
    began_for = (attempt.user, attempt.connection, attempt.version)
    if began_for != (actor.user.pk, connection.pk, connection.version):
        raise StateConflict(_CHANGED)
    try:
        tokens = oauth.finish(connection, decrypt_secret(attempt.sealed), callback_url)
        linked = _link_or_revoke(actor, connection, tokens.model_dump_json())
    except NotSent as error:
        raise Invalid(f"Nothing was linked. {error}") from None
    return try_account(actor, None, linked)


def store_key(actor: Actor, payload: schemas.SetKeyInput) -> _DraftedInput:
    """Try the key and store it. Both may ask another server, so they precede the transaction."""
    connection = access_linkable(actor, payload.name)
    if connection.auth != Auth.PERSONAL_KEY:
        raise StateConflict(f"{connection} takes no personal keys. A manager can change that.")
    if payload.url not in (None, connection.url):
        raise StateConflict(_CHANGED)
    key = payload.key.get_secret_value()
    problem = _check_key(actor, connection, key)
    try:
        draft = accounts.draft_account(connection, actor.user, key)
    except NotSent as error:
        raise Invalid(f"The key was not stored. {error}") from None
    return _DraftedInput.model_construct(
        payload.model_fields_set, **dict(payload), draft=draft.pk, problem=problem
    )


def set_key(actor: Actor, payload: schemas.SetKeyInput) -> schemas.AccountOutput:
    assert isinstance(payload, _DraftedInput)
    linked = _put_to_use(actor, payload.name, payload.draft)
    return linked.model_copy(update={"problem": payload.problem})


def try_account(
    actor: Actor, payload: object, answer: schemas.AccountOutput
) -> schemas.AccountOutput:
    """List the server's tools with a new account, and add any problem to the answer."""
    if answer.problem:
        return answer
    connection = find_connection(actor, answer.name)
    try:
        tools = fetch_tools(connection, actor.user.pk)
    except accounts.NeedsAccount as error:
        # Without the address at which to link, since its user has just done that.
        return answer.model_copy(update={"problem": error.cause or str(error)})
    except NotSent as error:
        return answer.model_copy(update={"problem": str(error)})
    catalogue.record_tools_seen_by(actor.user, connection, tools)
    return answer


def unlink(actor: Actor, payload: schemas.UnlinkInput) -> schemas.AccountOutput:
    connection = find_connection(actor, payload.name)
    is_own = payload.user is None and connection.auth != Auth.SHARED_OAUTH
    if not is_own:
        require_right(actor, ToolRight.MANAGE, connection.group)
    user = find_user(payload.user) if payload.user else actor.user
    if user is None:
        raise NotFound(f"There is no user '{payload.user}'. connection.inspect shows the accounts.")
    accounts.end_accounts(actor.user, accounts.accounts_serving(connection, user.pk))
    return schemas.AccountOutput(name=connection.name, linked=False)


def _check_key(actor: Actor, connection: Connection, key: str) -> str | None:
    """Refuse a key that the server refuses. If the server could not be asked, return why."""
    try:
        try_key(connection, actor.user.pk, key)
    except Denied as denial:
        raise Invalid(
            f"The server refuses this key, with HTTP {denial.status}, so nothing was changed. "
            "Check that it is whole and still valid."
        ) from None
    except NotSent as error:
        return str(error)
    return None


def _link_or_revoke(actor: Actor, connection: Connection, tokens: str) -> schemas.AccountOutput:
    """Put new tokens to use. If that fails, revoke them now: no job may be able to read them."""
    try:
        draft = accounts.draft_account(connection, actor.user, tokens)
        with transaction.atomic():
            return _put_to_use(actor, connection.name, draft.pk)
    except (NotSent, DomainError):
        accounts.revoke_tokens(tokens, connection.private_hosts, f"A new account for {connection}")
        raise


def _put_to_use(actor: Actor, name: str, draft_id: UUID) -> schemas.AccountOutput:
    """Have a drafted account replace any earlier one, unless the connection has changed since."""
    advisory_lock(Lock.TOOLS, actor.brain.pk)
    connection = access_linkable(actor, name)
    accounts.accounts_serving(connection, actor.user.pk).update(state=Account.State.UNUSED)
    draft = connection.accounts.filter(pk=draft_id, version=connection.version)
    if not draft.update(state=Account.State.LINKED, busy_until=None):
        raise StateConflict(_CHANGED)
    audit.record(actor, "connection.link", connection, account=draft_id, auth=connection.auth)
    accounts.discard_soon()
    return schemas.AccountOutput(name=connection.name, linked=True)
