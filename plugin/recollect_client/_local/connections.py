"""Which folders are connected to which Brains."""

import json
import os
from typing import NamedTuple

from recollect_client._shared.errors import RecollectError
from recollect_client._shared.files import client_path, file_key, write_private

_FORMAT_VERSION = 1
_VARIABLES = ("RECOLLECT_URL", "RECOLLECT_BRAIN", "RECOLLECT_TOKEN")


class Connection(NamedTuple):
    """A Brain on a server. One that comes from the environment carries its token."""

    url: str
    brain: str
    environment_token: str = ""

    def __str__(self) -> str:
        return f"{self.brain} at {self.url}"

    @property
    def key(self) -> str:
        """Return a name for this connection's files and queued events, which hides the token."""
        return file_key(*self)

    @property
    def sign_in_remedy(self) -> str:
        command = f"`recollect connect {self.url}`"
        if self.environment_token:
            return f"Set a valid RECOLLECT_TOKEN, or unset it and run {command}."
        return f"Run {command} again."

    @property
    def sign_in_notice(self) -> str:
        """Return what to say in place of a 401's message, which cannot name the right remedy."""
        return f"{self.url} no longer accepts this device. {self.sign_in_remedy}"


def environment_connection() -> Connection | None:
    """Return the connection that the RECOLLECT_ variables give, if they are set."""
    url, brain, token = values = [os.environ.get(name, "").strip() for name in _VARIABLES]
    if not (brain or token):
        return None
    if not all(values):
        raise RecollectError(
            "configuration",
            f"{_VARIABLES[values.index('')]} is not set. Set all of {', '.join(_VARIABLES)}, "
            "or none of them.",
        )
    return Connection(url.rstrip("/"), brain, token)


def connected_folders() -> dict[str, Connection]:
    path = client_path("connections.json")
    try:
        with open(path, encoding="utf-8") as file:
            stored = json.load(file)
        if stored["version"] > _FORMAT_VERSION:
            raise RecollectError("configuration", f"A newer client wrote {path}. Upgrade this one.")
        entries = stored["folders"].items()
        return {folder: Connection(entry["url"], entry["brain"]) for folder, entry in entries}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        message = f"{path} is damaged. Repair it, or delete it and connect again."
        raise RecollectError("configuration", message) from error


def connect_folder(folder: str, connection: Connection) -> None:
    save_connected_folders(connected_folders() | {folder: connection})


def save_connected_folders(connections: dict[str, Connection]) -> None:
    folders = {path: {"url": each.url, "brain": each.brain} for path, each in connections.items()}
    stored = {"version": _FORMAT_VERSION, "folders": folders}
    # Indented, because people edit this file.
    write_private(client_path("connections.json"), json.dumps(stored, indent=2))
