"""What the client has put in one skills folder, and for whom. It lies outside that folder.

Bundles by their digest, so that a session's start downloads only what has changed.
"""

import os
import time
from typing import Any

from recollect_client._shared.errors import Ignoring
from recollect_client._shared.files import client_path, file_key, read_state, remove, write_state

_UNUSED_SECONDS = 7 * 24 * 3600


def ledger_path(folder: str) -> str:
    return client_path("skills", "ledgers", f"{file_key(folder)}.json")


def read_ledger(folder: str) -> dict[str, Any]:
    """`copies` has each skill's files with their digests, `holders` the sessions that use them."""
    empty = {"folder": folder, "project": "", "created": [], "copies": {}, "holders": {}}
    return empty | read_state(ledger_path(folder))


def all_ledgers() -> list[dict[str, Any]]:
    paths = [client_path("skills", "ledgers", name) for name in listing("ledgers")]
    return [ledger for path in paths if path.endswith(".json") and (ledger := read_state(path))]


def cached_digests() -> list[str]:
    return [name.removesuffix(".json") for name in listing("bundles") if name.endswith(".json")]


def listing(name: str) -> list[str]:
    try:
        return os.listdir(client_path("skills", name))
    except OSError:
        return []


def files_of(bundle: dict[str, Any]) -> dict[str, str] | None:
    """None if the server has yet to send them."""
    if not bundle["digest"].isalnum():
        return None
    path = _path(bundle["digest"])
    if bundle["files"]:
        write_state(path, {"files": bundle["files"]})
    if files := read_state(path).get("files"):
        os.utime(path)
    else:
        remove(path)
    return files


def prune(*, everything: bool = False) -> None:
    for path in map(_path, cached_digests()):
        with Ignoring(OSError):
            if everything or os.path.getmtime(path) < time.time() - _UNUSED_SECONDS:
                os.remove(path)


def _path(digest: str) -> str:
    return client_path("skills", "bundles", f"{digest}.json")
