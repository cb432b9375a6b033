"""Secrets from Vault's KV version 2, read anew for every call."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache

import hvac
import requests
from hvac import exceptions

from recollect_client._shared.upstream.model import NotSent

_REQUEST_SECONDS = 5


@dataclass(frozen=True)
class VaultLogin:
    """How to sign in: `secret` is a token, or with a `role_id` an AppRole's secret id."""

    address: str
    secret: str = field(repr=False)
    role_id: str = ""
    namespace: str = ""


def read_secret(login: VaultLogin, mount: str, path: str, key: str) -> str:
    with _explaining(f"{mount}/{path}"):
        value = _session(login).read(mount, path).get(key)
    if isinstance(value, bool) or not isinstance(value, str | int) or not str(value).strip():
        raise NotSent(f"Vault's secret {mount}/{path} has no text under the key {key}.")
    return str(value).strip()


def keep_signed_in(login: VaultLogin) -> None:
    """Renew the token once half of its life is over."""
    with _explaining("its login"):
        _session(login).refresh()


class _Session:
    def __init__(self, login: VaultLogin) -> None:
        self._login = login
        self._lock = threading.Lock()
        self._refresh_at = 0.0
        # An explicit token, even an empty one, keeps hvac from using this account's own.
        token = "" if login.role_id else login.secret
        self._client = hvac.Client(
            login.address, token, namespace=login.namespace or None, timeout=_REQUEST_SECONDS
        )

    def read(self, mount: str, path: str) -> dict[str, object]:
        def attempt() -> dict[str, object]:
            self.refresh()
            answer = self._client.secrets.kv.v2.read_secret_version(
                path, mount_point=mount, raise_on_deleted_version=True
            )
            return dict(answer["data"]["data"])

        try:
            return attempt()
        except exceptions.Forbidden:
            if not self._login.role_id:
                raise
        # Its token may have been revoked.
        self._client.token, self._refresh_at = "", 0
        return attempt()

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
                answer = self._client.auth.approle.login(self._login.role_id, self._login.secret)
                seconds = answer["auth"]["lease_duration"]
            self._refresh_at = time.monotonic() + (seconds / 2 or math.inf)


_session = lru_cache(maxsize=16)(_Session)


@contextmanager
def _explaining(what: str) -> Iterator[None]:
    """Turn Vault's errors into `NotSent`, with a message that names the remedy."""
    try:
        yield
    except exceptions.VaultDown:
        raise NotSent("Vault is sealed or unavailable. Ask its operator to unseal it.") from None
    except exceptions.InvalidPath:
        raise NotSent(f"Vault has no secret at {what}. Check the path.") from None
    except (exceptions.Forbidden, exceptions.InvalidRequest, exceptions.Unauthorized):
        message = f"Vault refuses {what}. Check the token or AppRole, and its policy."
        raise NotSent(message) from None
    except requests.RequestException:
        message = "Vault cannot be reached. Check its address, and that it is running."
        raise NotSent(message) from None
    except (exceptions.VaultError, LookupError, TypeError, ValueError):
        raise NotSent(f"Vault's answer for {what} is not that of a KV version 2 engine.") from None
