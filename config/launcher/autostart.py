"""Stores what the plugin needs to start this server again. Run as a module, this is that start.

The client that reads the file may be a separate install of another version.
"""

import os
import sys
from fnmatch import fnmatchcase
from pathlib import Path

from config import env
from config.launcher.address import Address
from config.launcher.background import up_detached
from config.launcher.errors import LaunchError, reports_errors
from config.launcher.home import server_home, write_record
from config.launcher.processes import python_command, wait_until
from config.launcher.state import running_launcher
from recollect_client._shared.local_server import AUTOSTART_FILE, is_listening, is_switched_off

# A hook has the agent's environment, so the server's own is kept: its settings, and what the
# libraries and the tool servers read. The rest of a shell may hold secrets that are not ours.
_KEPT = (
    *("RECOLLECT_*", "DATABASE_URL", "HF_*", "SSL_CERT_*", "*_CA_BUNDLE", "*_PROXY"),
    *("HOME", "USER", "LOGNAME", "SHELL", "PATH", "TMPDIR", "XDG_*_HOME", "LANG", "LC_*", "TZ"),
    *("PYTHONPATH", "PYTHONUSERBASE", "*LD_LIBRARY_PATH"),
)
# The owner exists by now, and the others are the client's.
_DROPPED = (
    "RECOLLECT_OWNER_*",
    "RECOLLECT_BACKUP_*",
    "RECOLLECT_URL",
    "RECOLLECT_BRAIN",
    "RECOLLECT_TOKEN",
)
_OTHER_LAUNCHER_SECONDS = 90


def enable_autostart(home: Path, address: Address, url: str) -> None:
    """Store this start. Call it once the server answers, so that bad settings are not repeated."""
    if is_switched_off():
        disable_autostart(home)
        return
    host = f"[{address.local_host}]" if ":" in address.local_host else address.local_host
    names = [host, "localhost"] if host in ("127.0.0.1", "[::1]") else [host]
    record = {
        "urls": sorted({url, *(f"http://{name}:{address.port}" for name in names)}),
        "host": address.local_host,
        "port": address.port,
        "command": python_command("config.launcher.autostart"),
        "folder": _working_folder(home),
        "environment": _own_environment() | {"RECOLLECT_HOME": str(home)},
    }
    write_record(home / AUTOSTART_FILE, record)


def disable_autostart(home: Path) -> None:
    (home / AUTOSTART_FILE).unlink(missing_ok=True)


def will_autostart(home: Path) -> bool:
    return (home / AUTOSTART_FILE).exists()


def _working_folder(home: Path) -> str:
    """Return the folder to start in, which matters if a setting is a relative path."""
    try:
        return str(Path.cwd())
    except FileNotFoundError:
        return str(home)


def _own_environment() -> dict[str, str]:
    def is_among(name: str, patterns: tuple[str, ...]) -> bool:
        return any(fnmatchcase(name.upper(), pattern) for pattern in patterns)

    # PostgreSQL's own variables serve only an external database, and the default model is public.
    kept = (*_KEPT, "PG*") if env.database_url() else _KEPT
    is_own_model = env.embedding_model() and not env.embedding_url()
    dropped = _DROPPED if is_own_model else (*_DROPPED, "HF_*TOKEN*")
    return {
        name: value
        for name, value in os.environ.items()
        if is_among(name, kept) and not is_among(name, dropped)
    }


@reports_errors
def _start() -> int:
    home, address = server_home(), Address(env.host(), env.port())

    def is_up() -> bool:
        return is_listening(address.local_host, address.port)

    # A launcher whose port is closed is starting or stopping.
    wait_until(lambda: not running_launcher(home) or is_up(), _OTHER_LAUNCHER_SECONDS)
    if is_up():
        return 0
    if not will_autostart(home):
        raise LaunchError("It was told to stay stopped. `recollect up` starts it.")
    return up_detached()


if __name__ == "__main__":
    sys.exit(_start())
