"""The Python API: call a Brain on a server."""

import os
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any, Self, cast

from recollect_client import results
from recollect_client._local.callers import Contributor, connection_to
from recollect_client._local.credentials import known_repository
from recollect_client._local.http import Rest
from recollect_client._local.workspace import find_workspace
from recollect_client._shared.errors import RecollectError
from recollect_client.results import Claim, Kind, Recalled, Remembered, Status, Verdict

__all__ = ["Client", "RecollectError"]

_PAGE_SIZE = 200


class Client:
    """A Brain on a server. Every method raises `RecollectError` if it fails.

    `repository` and `environment` are the scope of what is remembered, recalled and listed.
    `timeout` bounds each whole call, in seconds. Further keyword arguments of a method go to its
    operation.
    """

    def __init__(
        self,
        url: str,
        brain: str,
        token: str,
        *,
        repository: str | None = None,
        environment: str | None = None,
        timeout: float = 30,
    ) -> None:
        self.url, self.brain, self.timeout = url.rstrip("/"), brain, timeout
        self.repository, self.environment = repository, environment
        self._token: Callable[[], str] = lambda: token

    @classmethod
    def for_folder(cls, folder: str | os.PathLike[str] = ".", *, brain: str | None = None) -> Self:
        """Return a client for the Brain and repository that `recollect` would use in `folder`."""
        contributor = Contributor(connection_to(brain, os.fspath(folder)), brain)
        client = cls(contributor.connection.url, contributor.slug, "")
        client._token = contributor.token
        workspace = find_workspace(os.fspath(folder))
        if workspace and workspace.connection.brain == client.brain:
            client.repository = known_repository(workspace)
            client.environment = workspace.environment
        return client

    def call(self, operation: str, /, **arguments: Any) -> dict[str, Any]:
        """Run any operation, such as `skills.list`, with just these arguments."""
        rest = Rest(self.url, self.brain, self._token(), timeout=self.timeout)
        return rest.call(operation, **arguments)

    def remember(
        self, text: str, *, kind: Kind | None = None, personal: bool = False, **more: Any
    ) -> Remembered:
        """Store a claim. A personal one follows its user everywhere, so it takes no scope."""
        arguments = {"text": text, "kind": kind, "personal": personal}
        scope = {} if personal else self._scope
        return cast(Remembered, self._send("memory.contribute", scope | arguments | more))

    def recall(
        self, query: str, *, limit: int = 10, as_of: datetime | str | None = None, **more: Any
    ) -> Recalled:
        arguments = {"query": query, "limit": limit, "as_of": as_of}
        return cast(Recalled, self._send("memory.recall", self._scope | arguments | more))

    def show(self, claim_id: str) -> results.ClaimDetail:
        return cast(results.ClaimDetail, self.call("memory.inspect", id=claim_id))

    def list(
        self, *, status: Status | None = None, kind: Kind | None = None, **more: Any
    ) -> Iterator[Claim]:
        """Yield claims, newest first. Pages are fetched as they are needed."""
        arguments = self._scope | {"status": status, "kind": kind, "limit": _PAGE_SIZE} | more
        while True:
            page = self._send("memory.list", arguments)
            yield from page["items"]
            if not page["next"]:
                return
            arguments["cursor"] = page["next"]

    def update(self, claim_id: str, text: str, **more: Any) -> Remembered:
        """Replace a claim by a new one of the same kind and scope."""
        arguments = {"replaces": claim_id, "text": text}
        return cast(Remembered, self._send("memory.contribute", arguments | more))

    def forget(self, claim_id: str) -> Claim:
        """Drop one of your own claims from answers. It stays in history."""
        return cast(Claim, self.call("memory.forget", id=claim_id))

    def feedback(self, claim_id: str, verdict: Verdict, *, reason: str | None = None) -> Claim:
        """Say that a claim helped, or send it to Review as outdated or wrong."""
        arguments = {"id": claim_id, "verdict": verdict, "reason": reason}
        return cast(Claim, self._send("memory.feedback", arguments))

    def status(self) -> results.Workspace:
        return cast(results.Workspace, self.call("workspace.list"))

    @property
    def _scope(self) -> dict[str, Any]:
        return {"repository": self.repository, "environment": self.environment}

    def _send(self, operation: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """Run an operation without the arguments that are None, and with times as text."""
        given = {
            name: value.isoformat() if isinstance(value, datetime) else value
            for name, value in arguments.items()
            if value is not None
        }
        return self.call(operation, **given)
