"""Asks every Vault at once whether it is usable, and stops waiting after a moment."""

from concurrent.futures import ThreadPoolExecutor, wait

import hvac
import requests
from hvac.exceptions import VaultError

from recollect_client._upstream.model import NotSent
from recollect_client._upstream.vault import keep_signed_in
from tools.connections.credentials import login_to
from tools.models import Vault

_WAIT_SECONDS = 2
_NO_ANSWER = "It does not answer. Check its address, and that it is running."
# Shared, so that reloading the page cannot pile up threads behind a server that hangs.
_PROBES = ThreadPoolExecutor(8, thread_name_prefix="vault-probe")


def vault_problems(vaults: list[Vault]) -> dict[Vault, str]:
    probes = {vault: _PROBES.submit(_problem_with, vault) for vault in vaults}
    answered, late = wait(probes.values(), timeout=_WAIT_SECONDS)
    for probe in late:
        probe.cancel()
    found = {v: probe.result() if probe in answered else _NO_ANSWER for v, probe in probes.items()}
    return {vault: problem for vault, problem in found.items() if problem}


def _problem_with(vault: Vault) -> str:
    """In fixed words, since an answer could quote the token."""
    try:
        login = login_to(vault)
        # The seal belongs to no namespace. The empty token keeps hvac from using this account's.
        if hvac.Client(login.address, "", timeout=_WAIT_SECONDS).sys.is_sealed():
            return "It is sealed. Ask its operator to unseal it."
        if login.role_id:
            keep_signed_in(login)
            return ""
        client = hvac.Client(
            login.address, login.secret, namespace=login.namespace or None, timeout=_WAIT_SECONDS
        )
        return "" if client.is_authenticated() else "It refuses the token. Enter a new one."
    except NotSent as error:
        return str(error)
    except requests.RequestException:
        return _NO_ANSWER
    except (VaultError, LookupError, TypeError, ValueError):
        return "Its answer is not that of a working Vault."
