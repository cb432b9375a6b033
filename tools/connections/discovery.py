"""Ask a connection's server for its tools, and find out whether it needs OAuth."""

from brains import audit
from brains.core.actors import Actor
from brains.core.database import wait_for, wake
from recollect_client._shared.upstream.model import Json, NotSent
from recollect_client._shared.upstream.transport import Denied
from tools.access import access_managed_connection
from tools.connections import accounts, catalogue, credentials, schemas
from tools.connections.sessions import fetch_tools
from tools.models import Auth, Connection, Tool

_RUNNER_SECONDS = 35
_NO_RUNNER = "Its tools are listed once its runner is online. Start `recollect runner` there."
_NEEDS_SIGN_IN = (
    "The server asks for a sign-in, with HTTP 401. Give its secret, or have it sign in with each "
    "user's own API key or with OAuth."
)


def list_tools(actor: Actor, connection: Connection) -> dict[str, Json] | None:
    """Return the tools of a server that the service calls, or None until an account is linked.

    A server that asks for OAuth, and was given no credential, is switched to it.
    """
    if connection.auth == Auth.CREDENTIAL:
        return _list_or_detect_oauth(actor, connection)
    if not accounts.accounts_serving(connection, actor.user.pk).exists():
        if connection.uses_oauth:
            from tools.connections import oauth

            oauth.prepare_client(connection)
        return None
    return fetch_tools(connection, actor.user.pk)


def await_discovery(
    actor: Actor, payload: object, answer: schemas.ToolsOutput
) -> schemas.ToolsOutput:
    """Have the tools listed if that is due, and add their names and any problem to the answer."""
    connection = access_managed_connection(actor, answer.name)
    is_due, problem = connection.wants_discovery, ""
    if is_due and connection.runs_on == Connection.SERVICE:
        problem = discover_on_service(actor, connection)
    elif is_due:
        _ask_runners(actor, connection)
    connection.refresh_from_db()
    problem = problem or (_NO_RUNNER if connection.wants_discovery else connection.problem)
    is_linked = connection.auth == Auth.CREDENTIAL or (
        accounts.accounts_serving(connection, actor.user.pk).exists()
    )
    found = {
        "tools": list(connection.tools.filter(Tool.LISTED).values_list("name", flat=True)),
        "problem": problem or None,
        "checked": (answer.checked or is_due) and is_linked and not problem,
        "account_url": None if is_linked else accounts.account_url(connection),
    }
    return answer.model_copy(update=found)


def discover_on_service(actor: Actor, connection: Connection) -> str:
    """List and record the server's tools. Return what went wrong, if anything."""
    problem = ""
    try:
        if (tools := list_tools(actor, connection)) is not None:
            catalogue.record_tools(connection, tools)
        else:
            connection.unless_changed().update(problem="")
    except NotSent as error:
        catalogue.record_failure(connection, error)
        problem = str(error)
    connection.unless_changed().update(wants_discovery=False)
    return problem


def _list_or_detect_oauth(actor: Actor, connection: Connection) -> dict[str, Json] | None:
    try:
        return fetch_tools(connection, actor.user.pk)
    except Denied as denial:
        if denial.status != 401 or credentials.describe_credential(connection):
            raise
        from tools.connections import oauth

        try:
            oauth.prepare_client(connection)
        except NotSent as error:
            raise NotSent(f"{_NEEDS_SIGN_IN} {error}") from None
    connection.auth = Auth.OAUTH
    if connection.unless_changed().filter(sealed_secret="", vault_path="").update(auth=Auth.OAUTH):
        audit.record(actor, "connection.update", connection, auth=Auth.OAUTH)
    return None


def _ask_runners(actor: Actor, connection: Connection) -> None:
    own = {"name": "", "device__user": actor.user}
    which = own if connection.runs_on == Connection.DEVICE else {"name": connection.runs_on}
    online = [runner for runner in actor.brain.runners.filter(**which) if runner.is_online]
    for runner in online:
        wake(runner.pk)
    if online:
        pending = Connection.objects.filter(pk=connection.pk, wants_discovery=True)
        wait_for(connection.pk, lambda: not pending.exists(), _RUNNER_SECONDS)
