"""What the client has put in one skills folder, and for whom. It lies outside that folder."""

import os

from recollect_client._files import client_path, file_key, read_state
from recollect_client._typing import Any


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
