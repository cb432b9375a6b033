"""The servers that this machine's operator has allowed. The service can only name one of them."""

import json
import os
import shlex
from pathlib import Path
from typing import Any, NamedTuple

from recollect_client._local.connections import Connection
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.files import client_path, file_key, write_private
from recollect_client._shared.text import decode_text
from recollect_client._shared.upstream.model import NotSent, Upstream

_FORMAT_VERSION = 1


class Definition(NamedTuple):
    url: str
    command: list[str]
    folder: str
    variables: dict[str, str]
    # Where each secret comes from. The values are read for every call.
    secrets: dict[str, str]

    def __str__(self) -> str:
        return self.url or shlex.join(self.command)


def runner_path(brain: Connection, *names: str) -> str:
    return client_path("runner", file_key(brain.url, brain.brain), *names)


def read_allowed(brain: Connection) -> dict[str, Definition]:
    path = runner_path(brain, "allowed.json")
    try:
        stored = json.loads(decode_text(Path(path).read_bytes()) or "")
        if stored["version"] > _FORMAT_VERSION:
            raise RecollectError("configuration", f"A newer client wrote {path}. Upgrade this one.")
        return {name: Definition(**fields) for name, fields in stored["connections"].items()}
    except FileNotFoundError:
        return {}
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise RecollectError("configuration", f"{path} is damaged. Repair or delete it.") from error


def save_allowed(brain: Connection, allowed: dict[str, Definition]) -> None:
    connections = {name: definition._asdict() for name, definition in allowed.items()}
    stored = {"version": _FORMAT_VERSION, "connections": connections}
    write_private(runner_path(brain, "allowed.json"), json.dumps(stored, indent=2))


def upstream_for(brain: Connection, target: dict[str, Any]) -> Upstream:
    """Return the allowed server that the service's `target` names, or raise `NotSent`.

    Nothing of `target` is run: it is only compared.
    """
    name = target["connection"]
    try:
        own = read_allowed(brain).get(name)
    except (RecollectError, OSError) as error:
        raise NotSent("The runner cannot read its list of allowed servers.") from error
    if own is None or (own.url, own.command) != (target["url"], target["command"]):
        raise NotSent(
            f"The runner's operator has not allowed {name} as it is defined now. They can, with "
            f"`recollect runner allow {name}`."
        )
    values = {key: _read_secret_source(source) for key, source in own.secrets.items()}
    secrets = tuple(values.values())
    if not own.url:
        variables = own.variables | values
        return Upstream(
            command=tuple(own.command), variables=variables, folder=own.folder, secrets=secrets
        )
    if not all(value.isascii() and value.isprintable() for value in secrets):
        raise NotSent("A secret for a header is not one line of ASCII.")
    headers = {
        key: f"Bearer {value}" if key.lower() == "authorization" and " " not in value else value
        for key, value in values.items()
    }
    return Upstream(own.url, headers, allows_private=True, secrets=secrets)


def _read_secret_source(source: str) -> str:
    kind, _, place = source.partition(":")
    if kind == "vault":
        return _from_vault(place)
    try:
        value = os.environ.get(place) if kind == "env" else decode_text(Path(place).read_bytes())
    except OSError:
        value = None
    if not (value and value.strip()):
        raise NotSent(f"The runner finds no secret at {source}.")
    return value.strip()


def _from_vault(place: str) -> str:
    from recollect_client._shared.upstream.vault import VaultLogin, read_secret

    address, role_id = os.environ.get("VAULT_ADDR"), os.environ.get("VAULT_ROLE_ID", "")
    secret = os.environ.get("VAULT_SECRET_ID" if role_id else "VAULT_TOKEN")
    if not (address and secret):
        raise NotSent(
            "The runner needs VAULT_ADDR, with VAULT_TOKEN or VAULT_ROLE_ID and VAULT_SECRET_ID."
        )
    location, _, key = place.partition("#")
    mount, _, path = location.partition("/")
    namespace = os.environ.get("VAULT_NAMESPACE", "")
    login = VaultLogin(
        address, secret, role_id, namespace, os.environ.get("VAULT_APPROLE_MOUNT", "")
    )
    return read_secret(login, mount, path, key)
