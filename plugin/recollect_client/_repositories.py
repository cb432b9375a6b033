"""The name by which a Brain knows a checkout's repository."""

from recollect_client._credentials import post_as_agent
from recollect_client._errors import Ignoring, RecollectError
from recollect_client._workspace import Workspace

_REQUEST_SECONDS = 10


def known_repository(workspace: Workspace) -> str | None:
    """Return its key. Where it has several remotes' names, the server says which it knows."""
    names = workspace.describe_repository(refresh=False)
    remotes = workspace.checkout.remotes() if workspace.checkout else None
    if remotes and (remotes.former or len(remotes.names) > 1):
        names = workspace.describe_repository(refresh=True)
        # If the server is down, the command's own request says so.
        with Ignoring(RecollectError):
            connection = workspace.connection
            names = post_as_agent(
                connection, "repository/identify", names, timeout=_REQUEST_SECONDS
            )
    return names.get("repository")
