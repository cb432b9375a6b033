"""Secrets in Vault's KV version 2, which are read anew for every call."""

import math
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import hvac
import requests
from hvac import exceptions
from requests.adapters import HTTPAdapter

from recollect_client._shared.upstream.model import NotSent

_REQUEST_SECONDS = 5
_OUTAGES: dict[type[Exception], str] = {
    exceptions.VaultDown: "Vault is sealed or unavailable. Ask its operator to unseal it.",
    exceptions.RateLimitExceeded: (
        "Vault answers HTTP 429: it limits the rate of requests. Try again, or raise its quota."
    ),
    exceptions.BadGateway: (
        "Vault answers HTTP 502: a proxy cannot reach it, or it cannot reach a service of its own."
    ),
    exceptions.InternalServerError: "Vault answers HTTP 500. Its operator finds why in its log.",
    exceptions.VaultNotInitialized: "Vault has not been initialised. Ask its operator.",
    exceptions.UnexpectedError: (
        "Vault answers with an HTTP error that is not its own. Check its address, and any proxy."
    ),
    requests.exceptions.SSLError: (
        "TLS with Vault fails. If a private authority signed its certificate, give that "
        "authority's: as the Vault's CA certificate in admin, or in VAULT_CACERT for a runner."
    ),
}


@dataclass(frozen=True)
class VaultLogin:
    """How to sign in: `secret` is a token, or with a `role_id` an AppRole's secret id."""

    address: str
    secret: str = field(repr=False)
    role_id: str = ""
    namespace: str = ""
    approle_mount: str = ""
    # As PEM. Without it, hvac reads the file that VAULT_CACERT names.
    ca_certificate: str = field(default="", repr=False)


class NoSuchSecret(NotSent):
    pass


def read_secret(login: VaultLogin, mount: str, path: str, key: str) -> str:
    with _explaining(f"{mount}/{path}"):
        answer = _session(login).use(
            lambda client: client.secrets.kv.v2.read_secret_version(
                path, mount_point=mount, raise_on_deleted_version=True
            )
        )
        value = dict(answer["data"]["data"]).get(key)
    if isinstance(value, bool) or not isinstance(value, str | int) or not str(value).strip():
        raise NotSent(f"Vault's secret {mount}/{path} has no text under the key {key}.")
    return str(value).strip()


def write_secret(login: VaultLogin, mount: str, path: str, key: str, value: str) -> None:
    with _explaining(f"a write to {mount}/{path}"):
        _session(login).use(
            lambda client: client.secrets.kv.v2.create_or_update_secret(
                path, {key: value}, mount_point=mount
            )
        )


def destroy_secret(login: VaultLogin, mount: str, path: str) -> None:
    """Delete a secret with all its versions."""
    with _explaining(f"the deletion of {mount}/{path}"):
        _session(login).use(
            lambda client: client.secrets.kv.v2.delete_metadata_and_all_versions(
                path, mount_point=mount
            )
        )


def missing_capabilities(login: VaultLogin, needed: dict[str, list[str]]) -> dict[str, list[str]]:
    """Return, by path, those of the needed capabilities that the login's policies do not give."""
    with _explaining("a request to sys/capabilities-self"):
        answer = _session(login).use(lambda client: client.sys.get_capabilities(list(needed)))
        given = {path: set(answer[path]) for path in needed}
    missing = {
        path: [name for name in names if given[path].isdisjoint({name, "root"})]
        for path, names in needed.items()
    }
    return {path: names for path, names in missing.items() if names}


def keep_signed_in(login: VaultLogin) -> None:
    """Renew the token once half of its life is over."""
    with _explaining("its login"):
        _session(login).refresh()


def new_client(login: VaultLogin, token: str, seconds: float) -> hvac.Client:
    """Return a client. Its token, even an empty one, keeps hvac from using this account's own."""
    session = None
    if login.ca_certificate:
        session = requests.Session()
        session.mount("https://", _TrustingAdapter(login.ca_certificate))
    return hvac.Client(
        login.address, token, namespace=login.namespace or None, timeout=seconds, session=session
    )


def describe_outage(error: Exception) -> str | None:
    """Return the cause and remedy if the error is Vault's own trouble, not that of a request."""
    return _OUTAGES.get(type(error))


class _TrustingAdapter(HTTPAdapter):
    """Trusts an authority that is given as text, where `requests` would need a file."""

    def __init__(self, certificate: str) -> None:
        self._context = ssl.create_default_context(cadata=certificate)
        super().__init__()

    def init_poolmanager(self, *arguments: Any, **options: Any) -> None:
        super().init_poolmanager(*arguments, ssl_context=self._context, **options)


class _Session:
    def __init__(self, login: VaultLogin) -> None:
        self._login = login
        self._lock = threading.Lock()
        self._refresh_at = 0.0
        self._client = new_client(login, "" if login.role_id else login.secret, _REQUEST_SECONDS)

    def use(self, request: Callable[[hvac.Client], Any]) -> Any:
        """Make a request, once signed in."""
        try:
            self.refresh()
            return request(self._client)
        except exceptions.Forbidden:
            if not self._login.role_id:
                raise
        # Its token may have been revoked.
        self._client.token, self._refresh_at = "", 0
        self.refresh()
        return request(self._client)

    def refresh(self) -> None:
        with self._lock:
            if time.monotonic() < self._refresh_at:
                return
            seconds = 0
            if self._client.token:
                # A root token, for one, cannot be renewed and need not be.
                with suppress(exceptions.InvalidRequest, exceptions.Forbidden):
                    seconds = self._client.auth.token.renew_self()["auth"]["lease_duration"]
            if self._login.role_id and not seconds:
                seconds = self._sign_in()
            self._refresh_at = time.monotonic() + (seconds / 2 or math.inf)

    def _sign_in(self) -> int:
        """Sign in with the AppRole, and return how many seconds its token lasts."""
        login, mount = self._login, self._login.approle_mount or "approle"
        try:
            answer = self._client.auth.approle.login(login.role_id, login.secret, mount_point=mount)
        except (exceptions.Forbidden, exceptions.InvalidRequest, exceptions.InvalidPath):
            raise NotSent(
                f"Vault refuses the AppRole at auth/{mount}. Check its mount and both its ids."
            ) from None
        return int(answer["auth"]["lease_duration"])


_session = lru_cache(maxsize=16)(_Session)


@contextmanager
def _explaining(what: str) -> Iterator[None]:
    """Turn Vault's errors into `NotSent`, with a message that names the remedy."""
    try:
        yield
    except tuple(_OUTAGES) as error:
        raise NotSent(describe_outage(error)) from None
    except exceptions.InvalidPath:
        raise NoSuchSecret(f"Vault has no secret at {what}. Check the path.") from None
    except (exceptions.Forbidden, exceptions.InvalidRequest, exceptions.Unauthorized):
        message = f"Vault refuses {what}. Check the token or AppRole, and its policy."
        raise NotSent(message) from None
    except requests.RequestException:
        message = "Vault cannot be reached. Check its address, and that it is running."
        raise NotSent(message) from None
    except (exceptions.VaultError, LookupError, TypeError, ValueError):
        raise NotSent(f"Vault's answer for {what} is not that of a KV version 2 engine.") from None
