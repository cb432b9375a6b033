"""The server's environment variables: their names, defaults and checks.

Each is read when it is asked for, so that a bad value stops only the commands that use it. The
launcher imports this, so it loads no Django. RECOLLECT_HOME and RECOLLECT_AUTOSTART are the
client's too, and `recollect_client._shared` reads them.
"""

import ipaddress
import json
import logging
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from brains.sso import environment as sso
from config.launcher.errors import LaunchError
from recollect_client._shared.terminal import LEVELS

SETTINGS_MODULE = "config.settings"
BACKUP_PASSPHRASE = "RECOLLECT_BACKUP_PASSPHRASE"

# Each may be given as NAME_FILE, which is how container engines hand over secrets.
_SECRETS = (
    "DATABASE_URL",
    "RECOLLECT_SECRET_KEY",
    "RECOLLECT_OWNER_PASSWORD",
    "RECOLLECT_METRICS_TOKEN",
)
_FORKS = {"web": "RECOLLECT_WEB_PROCESSES", "worker": "RECOLLECT_JOB_WORKERS"}
_ORIGIN = re.compile(r"https?://([\w.-]+|\[[0-9a-fA-F:.]+\])(:[0-9]+)?")


# Secrets


def load_secret_files() -> None:
    """Set NAME in the environment from each NAME_FILE, for this process and its children."""
    for name in _SECRETS:
        if path := _raw(f"{name}_FILE"):
            value = _read_secret(f"{name}_FILE", path)
            if _raw(name) not in ("", value):
                raise LaunchError(f"Both {name} and {name}_FILE are set. Unset one of them.")
            os.environ[name] = value


def _read_secret(variable: str, path: str) -> str:
    try:
        value = Path(path).read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        problem = f"cannot be read: {error.strerror}"
    except UnicodeDecodeError:
        problem = "is not UTF-8 text"
    else:
        if value and "\0" not in value:
            return value
        problem = "is not UTF-8 text" if value else "is empty"
    raise LaunchError(f"{variable} names {path!r}, which {problem}. Put the value in that file.")


def secret_key() -> str:
    return _raw("RECOLLECT_SECRET_KEY")


def secret_key_file() -> str:
    return _raw("RECOLLECT_SECRET_KEY_FILE")


def metrics_token() -> str:
    return _text("RECOLLECT_METRICS_TOKEN")


def backup_passphrase() -> str:
    return _raw(BACKUP_PASSPHRASE)


def owner_credentials() -> tuple[str | None, str | None]:
    """Return the first administrator's username and password."""
    return _raw("RECOLLECT_OWNER_USERNAME") or None, _raw("RECOLLECT_OWNER_PASSWORD") or None


# Database


def database_url() -> str:
    """Return the external database's URL, or "" for the embedded database.

    It is checked here because a parser's traceback may quote parts of the password.
    """
    if not (url := _raw("DATABASE_URL")):
        return ""
    with suppress(ValueError):
        parts = urlsplit(url)
        _ = parts.port  # Raises unless it is a number.
        # An "@" further on means that a "/" or "#" in the password has cut the address short.
        is_whole = "@" not in parts.path + parts.fragment and len(unquote(parts.path)) > 1
        if parts.scheme in ("postgres", "postgresql") and is_whole:
            return url
    raise LaunchError(
        "DATABASE_URL is not a PostgreSQL URL. Write it as "
        "postgresql://USER:PASSWORD@HOST:PORT/NAME, with special characters percent-encoded."
    )


def database_label() -> str | None:
    """Return the external database's host and name, without its credentials."""
    parts = urlsplit(database_url())
    return unquote(parts.netloc.rpartition("@")[2] + parts.path) or None


# Network


def host() -> str:
    return _raw("RECOLLECT_HOST").strip("[] ") or "127.0.0.1"


def port() -> int:
    value = _unchecked_port()
    if not re.fullmatch(r"[0-9]{1,5}", value) or not 1 <= int(value) <= 65535:
        raise LaunchError(f"RECOLLECT_PORT is {value!r}. Set it to a number from 1 to 65535.")
    return int(value)


def _unchecked_port() -> str:
    return _text("RECOLLECT_PORT") or "8787"


def public_url() -> str:
    if not (url := _text("RECOLLECT_PUBLIC_URL")):
        return f"http://127.0.0.1:{_unchecked_port()}"
    if not _ORIGIN.fullmatch(url := url.rstrip("/")):
        raise LaunchError(
            "RECOLLECT_PUBLIC_URL must be an address with no path, "
            "such as https://recollect.example.com."
        )
    return url


def has_address() -> bool:
    """Return whether the environment says where the server is."""
    return bool(_raw("RECOLLECT_PUBLIC_URL") or _raw("RECOLLECT_PORT"))


def set_public_url(url: str) -> None:
    os.environ["RECOLLECT_PUBLIC_URL"] = url


def trusted_proxies() -> list[str]:
    entries = (_raw("RECOLLECT_TRUSTED_PROXIES") or "127.0.0.1 ::1").replace(",", " ").split()
    if entries == ["*"]:
        return entries
    try:
        return [str(ipaddress.ip_network(entry, strict=False)) for entry in entries]
    except ValueError as error:
        raise LaunchError(
            f"In RECOLLECT_TRUSTED_PROXIES, {error}. List addresses or networks such as 10.0.0.0/8."
        ) from None


def rate_limit() -> int:
    return _number("RECOLLECT_RATE_LIMIT", "requests a minute", default=6000)


# Learning and embedding


def quiet_seconds() -> int:
    return _number("RECOLLECT_QUIET_SECONDS", "seconds", default=30)


def embedding_model() -> str:
    return _raw("RECOLLECT_EMBEDDING_MODEL")


def embedding_url() -> str:
    url = _text("RECOLLECT_EMBEDDING_URL")
    if url and not url.startswith(("http://", "https://")):
        raise LaunchError("RECOLLECT_EMBEDDING_URL must begin with http:// or https://.")
    if url and not embedding_model():
        raise LaunchError("Name the endpoint's model in RECOLLECT_EMBEDDING_MODEL.")
    return url


def embedding_key() -> str:
    return _text("RECOLLECT_EMBEDDING_KEY")


def embedding_prefixes() -> tuple[str, str]:
    """Return the prefix for queries and the one for passages, with their spaces."""
    return _raw("RECOLLECT_EMBEDDING_QUERY_PREFIX"), _raw("RECOLLECT_EMBEDDING_PASSAGE_PREFIX")


def embedding_timeout_ms() -> int:
    return _number("RECOLLECT_EMBEDDING_TIMEOUT_MS", "milliseconds", default=1000)


# Single sign-on


def sso_only() -> bool:
    return _switch(os.environ, "RECOLLECT_SSO_ONLY")


def sso_allowed_domains() -> list[str]:
    try:
        return sso.parse_domains(_raw("RECOLLECT_SSO_ALLOWED_DOMAINS"))
    except ValueError as error:
        raise LaunchError(f"RECOLLECT_SSO_ALLOWED_DOMAINS: {error}") from None


def sso_providers(variables: Mapping[str, str] = os.environ) -> list[dict[str, Any]]:
    """Return the fields of a SocialApp for each provider that is set up."""
    given = {name: value.strip() for name, value in variables.items()}
    found = [
        {"provider": kind, "name": name, **client}
        for kind, name in sso.BRANDS.items()
        if (client := _oauth_client(given, f"RECOLLECT_{kind.upper()}"))
    ]
    if client := _oauth_client(given, "RECOLLECT_OIDC", "URL"):
        name = given.get("RECOLLECT_OIDC_NAME") or "single sign-on"
        oidc = {"provider": sso.OIDC, "provider_id": sso.OIDC_ID, "name": name}
        found.insert(0, {**oidc, **client, "settings": _oidc_settings(given)})
    return found


def _oauth_client(given: dict[str, str], prefix: str, *also_needed: str) -> dict[str, Any] | None:
    names = [f"{prefix}_{part}" for part in ("CLIENT_ID", "CLIENT_SECRET", *also_needed)]
    if not (present := [name for name in names if given.get(name)]):
        return None
    if missing := [name for name in names if name not in present]:
        raise LaunchError(f"{present[0]} is set, so set {' and '.join(missing)} too.")
    return {"client_id": given[names[0]], "secret": given[names[1]]}


def _oidc_settings(given: dict[str, str]) -> dict[str, Any]:
    try:
        issuer = sso.parse_issuer(given["RECOLLECT_OIDC_URL"])
    except ValueError as error:
        raise LaunchError(f"RECOLLECT_OIDC_URL: {error}") from None
    return {
        "server_url": issuer,
        "scope": sso.parse_scopes(given.get("RECOLLECT_OIDC_SCOPES", "")),
        "groups_claim": given.get("RECOLLECT_OIDC_GROUPS_CLAIM", ""),
        "group_map": _group_map(given.get("RECOLLECT_OIDC_GROUP_MAP", "")),
        "trusts_addresses": _switch(given, "RECOLLECT_OIDC_TRUST_ADDRESSES"),
    }


def _group_map(text: str) -> list[tuple[str, str]]:
    """Parse `theirs=ours` pairs, or JSON for names that hold commas, as LDAP's do."""
    with suppress(ValueError, AttributeError):
        if text.startswith("{"):
            written = list(json.loads(text).items())
        else:
            written = [pair.rsplit("=", 1) for pair in text.split(",") if pair.strip()]
        pairs = [(theirs.strip(), ours.strip()) for theirs, ours in written]
        if all(theirs and 0 < len(ours) <= 150 for theirs, ours in pairs):
            return pairs
    raise LaunchError(
        "RECOLLECT_OIDC_GROUP_MAP must look like eng=Engineering,ops=Operations "
        'or {"eng": "Engineering"}.'
    )


# Processes


def log_level() -> int:
    name = _text("RECOLLECT_LOG_LEVEL").lower() or "info"
    if name not in LEVELS:
        raise LaunchError(f"RECOLLECT_LOG_LEVEL is {name!r}. Set it to one of {', '.join(LEVELS)}.")
    return logging.getLevelNamesMapping()[name.upper()]


def web_processes() -> int:
    """Return the number of web processes, or 0 if it is left to the launcher."""
    return _process_count(_FORKS["web"])


def job_workers() -> int:
    """Return the number of job workers, or 0 if it is left to the launcher."""
    return _process_count(_FORKS["worker"])


def _process_count(name: str) -> int:
    if not (value := _text(name)):
        return 0
    if not re.fullmatch(r"[0-9]{1,2}", value) or not 1 <= int(value) <= 64:
        raise LaunchError(f"{name} is {value!r}. Set it to a number from 1 to 64, or unset it.")
    return int(value)


def process_role() -> str:
    """Return the role that the launcher gave this process, or "" if it is not its child."""
    return _raw("RECOLLECT_PROCESS")


def for_child(role: str, home: Path, forks: int) -> dict[str, str]:
    """Return the environment for one of the launcher's children."""
    environment = {
        "MALLOC_ARENA_MAX": "2",  # Or glibc keeps a heap for each of many short-lived threads.
        "OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES",  # Or macOS ends forks that look up a proxy.
        **os.environ,
        "DJANGO_SETTINGS_MODULE": SETTINGS_MODULE,
        "PYTHONUNBUFFERED": "1",
        "RECOLLECT_HOME": str(home),
        "RECOLLECT_PROCESS": role,
    }
    if role in _FORKS:
        environment[_FORKS[role]] = str(forks)
    if role != "prepare":
        environment.pop("RECOLLECT_OWNER_PASSWORD", None)
    return environment


def _raw(name: str) -> str:
    return os.environ.get(name, "")


def _text(name: str) -> str:
    return _raw(name).strip()


def _number(name: str, unit: str, *, default: int) -> int:
    value = _raw(name) or str(default)
    if not value.isdecimal():
        raise LaunchError(f"{name} is {value!r}, not a number of {unit}.")
    return int(value)


def _switch(variables: Mapping[str, str], name: str) -> bool:
    value = variables.get(name, "").strip().lower()
    if value not in ("", "0", "false", "no", "off", "1", "true", "yes", "on"):
        raise LaunchError(f"{name} is {value!r}, not true or false.")
    return value in ("1", "true", "yes", "on")
