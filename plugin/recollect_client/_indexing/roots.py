"""The folders that `recollect index` remembers."""

import json
import os
from typing import NamedTuple

from recollect_client._callers import Contributor
from recollect_client._connections import Connection, environment_connection
from recollect_client._errors import RecollectError
from recollect_client._files import client_path, remove, write_private

_FORMAT_VERSION = 1


class Root(NamedTuple):
    path: str
    key: str
    url: str
    brain: str
    # The Brain of the token to use, which differs where `brain` is the personal one.
    via: str
    excludes: list[str]
    # Whether the files of a checkout belong to its repository.
    by_repository: bool = False

    def contributor(self) -> Contributor:
        connection, own = Connection(self.url, self.via), environment_connection()
        if own and own.url == self.url and own.brain == self.via:
            connection = own
        return Contributor(connection, self.brain)

    def overlaps(self, path: str) -> bool:
        first, second = os.path.join(self.path, ""), os.path.join(path, "")
        return first.startswith(second) or second.startswith(first)


def remembered_roots() -> list[Root]:
    path = client_path("folders.json")
    try:
        with open(path, encoding="utf-8-sig") as file:
            stored = json.load(file)
        if stored["version"] > _FORMAT_VERSION:
            raise RecollectError("configuration", f"A newer client wrote {path}. Upgrade this one.")
        return [Root(**entry) for entry in stored["roots"]]
    except FileNotFoundError:
        return []
    except (ValueError, LookupError, TypeError) as error:
        raise RecollectError("configuration", f"{path} is damaged. Repair or delete it.") from error


def remember(root: Root) -> None:
    _save([*(other for other in remembered_roots() if other.key != root.key), root])


def forget(root: Root) -> None:
    _save([other for other in remembered_roots() if other.key != root.key])


def _save(roots: list[Root]) -> None:
    stored = {"version": _FORMAT_VERSION, "roots": [root._asdict() for root in roots]}
    if roots:
        write_private(client_path("folders.json"), json.dumps(stored, indent=2))
    else:
        remove(client_path("folders.json"))
