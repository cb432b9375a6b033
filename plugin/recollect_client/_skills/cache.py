"""Bundles by their digest, so that a session's start downloads only what has changed."""

import os
import time

from recollect_client._errors import Ignoring
from recollect_client._files import client_path, read_state, remove, write_state
from recollect_client._skills.ledger import cached_digests
from recollect_client._typing import Any

_UNUSED_SECONDS = 7 * 24 * 3600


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
