"""Tells the operator where the server is and how to sign in.

A generated password waits in a private file until a command has printed it. It therefore outlives
a start that fails, and never passes through the background server's log.
"""

import os
import sys
from pathlib import Path

from config.launcher.home import read_record, write_record
from config.launcher.state import LauncherRecord

_UNSHOWN_PASSWORD = "first-password.json"


def greet(
    home: Path, server: LauncherRecord, how_to_stop: str = "Press Ctrl-C to stop it."
) -> None:
    if password := unshown_password(home):
        about_password = f"{password}\n            (shown only this once: keep it now)"
    else:
        about_password = f"to reset it, run `recollect manage changepassword {server.owner}`"
    print(
        f"\nRecollect is running at {server.url}\n\n"
        f"  Sign in:  {server.url}/accounts/login/\n"
        f"  Username: {server.owner}\n"
        f"  Password: {about_password}\n"
        f"  Data:     {home}\n\n"
        f"{how_to_stop}",
        flush=True,
    )
    if password and not _output_is_discarded():
        forget_password(home)


def _output_is_discarded() -> bool:
    null = Path(os.devnull).stat()
    return sys.stdout is None or os.path.samestat(os.fstat(sys.stdout.fileno()), null)


def keep_password(home: Path, password: str) -> None:
    write_record(home / _UNSHOWN_PASSWORD, {"password": password})


def unshown_password(home: Path) -> str | None:
    record = read_record(home / _UNSHOWN_PASSWORD)
    return str(record["password"]) if record else None


def forget_password(home: Path) -> None:
    (home / _UNSHOWN_PASSWORD).unlink(missing_ok=True)
