"""A real Vault, and how an administrator sets it up."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

import hvac

from config.launcher.processes import wait_until
from tests.support.server import PATIENCE_SECONDS, free_port
from tests.support.upstreams import is_listening

PROGRAM = Path(__file__).parents[2] / ".cache/vault/bin/vault"
READER = 'path "secret/data/*" { capabilities = ["read"] }'


@contextmanager
def running_vault(folder, *, tls=False):
    """Yield a root client. With `tls`, its `authority` is the file of a private CA."""
    port, authority = free_port(), folder / "vault-ca.pem"
    options = [
        *(["-dev-tls", f"-dev-tls-cert-dir={folder}"] if tls else ["-dev"]),
        "-dev-root-token-id=root",
        "-dev-no-store-token",
        f"-dev-listen-address=127.0.0.1:{port}",
    ]
    with subprocess.Popen(
        [PROGRAM, "server", *options],
        env={"HOME": str(folder)},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as process:
        try:
            assert any("Root Token" in line for line in process.stdout)
            assert wait_until(lambda: is_listening(port), PATIENCE_SECONDS)
            address = f"{'https' if tls else 'http'}://127.0.0.1:{port}"
            client = hvac.Client(address, "root", verify=str(authority) if tls else True)
            client.process, client.authority = process, authority
            client.sys.create_or_update_policy("reader", READER)
            store(client, "KESTREL-first")
            yield client
        finally:
            process.kill()


def store(vault, token):
    vault.secrets.kv.v2.create_or_update_secret("teams/shop/demo", {"token": token})


def approle(vault, mount="approle", policy="reader"):
    vault.sys.enable_auth_method("approle", path=mount)
    roles, role = vault.auth.approle, {"role_name": "recollect", "mount_point": mount}
    roles.create_or_update_approle(**role, token_policies=[policy], token_ttl="1h")
    role_id = roles.read_role_id(**role)["data"]["role_id"]
    return role_id, roles.generate_secret_id(**role)["data"]["secret_id"]


def confine(server, browser, brain, vault, role_id, secret, *, keeps_accounts=False, **settings):
    """As an administrator does it, in admin."""
    script = f"from brains.models import Brain; print(Brain.objects.get(slug={brain.brain!r}).pk)"
    prefix = {
        "brain": server.manage("shell", "-c", script).split()[-1],
        "mount": "secret",
        "prefix": "teams/shop",
        **({"keeps_accounts": "on"} if keeps_accounts else {}),
    }
    fields = {f"prefixes-0-{name}": value for name, value in prefix.items()}
    fields |= {"prefixes-TOTAL_FORMS": 1, "prefixes-INITIAL_FORMS": 0}
    login = {"name": brain.brain, "address": vault.url, "role_id": role_id, "secret": secret}
    assert "added successfully" in browser.submit(
        f"{server.url}/admin/tools/vault/add/", **login, **fields, **settings
    )
