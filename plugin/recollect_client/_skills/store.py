"""What the client stores about skills, outside the hosts' folders.

An inventory says what was put in one skills folder, and for whom. Bundles are cached by their
digest, so that a session's start downloads only what has changed.
"""

import os
import time
from contextlib import suppress
from glob import glob
from typing import Any

from recollect_client._local.connections import Connection
from recollect_client._shared.files import client_path, file_key, read_state, remove, write_state

_UNUSED_SECONDS = 7 * 24 * 3600
_CONTENTS = ("files", "binaries", "executables")


def inventory_path(folder: str) -> str:
    return client_path("skills", "ledgers", f"{file_key(folder)}.json")


def read_inventory(folder: str) -> dict[str, Any]:
    """Return the `copies` (each skill's files and digests) and the `holders` that use them."""
    empty = {"folder": folder, "project": "", "created": [], "copies": {}, "holders": {}}
    return empty | read_state(inventory_path(folder))


def all_inventories() -> list[dict[str, Any]]:
    folder = client_path("skills", "ledgers")
    stored = (read_state(os.path.join(folder, name)) for name in glob("*.json", root_dir=folder))
    return list(filter(None, stored))


def cached_digests() -> list[str]:
    names = glob("*.json", root_dir=client_path("skills", "bundles"))
    return [name.removesuffix(".json") for name in names]


def bundle_contents(bundle: dict[str, Any]) -> dict[str, Any] | None:
    """Return a bundle's files through the cache, or None if the server has yet to send them."""
    if not bundle["digest"].isalnum():
        return None
    path = _bundle_path(bundle["digest"])
    if bundle["files"]:
        write_state(path, {key: bundle[key] for key in _CONTENTS if key in bundle})
    if (contents := read_state(path)).get("files"):
        os.utime(path)
        return {"binaries": {}, "executables": []} | contents
    remove(path)
    return None


def forget_bundle(digest: str) -> None:
    remove(_bundle_path(digest))


def scripts_choice(connection: Connection) -> bool | None:
    """Return whether this machine's user wants the Brain's scripts. None if they have not said.

    The server keeps the consent that counts. This keeps a server from installing scripts unasked.
    """
    return read_state(_choice_path(connection)).get("wanted")


def choose_scripts(connection: Connection, *, wanted: bool) -> None:
    write_state(_choice_path(connection), {"wanted": wanted})


def prune_bundles(*, everything: bool = False) -> None:
    for path in map(_bundle_path, cached_digests()):
        with suppress(OSError):
            if everything or os.path.getmtime(path) < time.time() - _UNUSED_SECONDS:
                os.remove(path)


def _bundle_path(digest: str) -> str:
    return client_path("skills", "bundles", f"{digest}.json")


def _choice_path(connection: Connection) -> str:
    return client_path("skills", "scripts", f"{file_key(connection.url, connection.brain)}.json")
