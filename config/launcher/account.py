"""The system user that runs PostgreSQL, which refuses to run as root."""

import os
import pwd
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from config.launcher.errors import LaunchError

# Whoever can act as this user can read the database, so the most widely shared comes last.
_CANDIDATES = ("recollect", "postgres", "nobody")


@dataclass(frozen=True)
class Account:
    uid: int
    gid: int

    @classmethod
    def for_data(cls, data: Path) -> Self:
        """Ourselves. As root: the owner of existing data, or else an existing unprivileged user."""
        if os.geteuid() != 0:
            return cls(os.geteuid(), os.getegid())
        with suppress(FileNotFoundError):
            if (status := data.stat()).st_uid != 0:
                return cls(status.st_uid, status.st_gid)
        for name in _CANDIDATES:
            with suppress(KeyError):
                user = pwd.getpwnam(name)
                return cls(user.pw_uid, user.pw_gid)
        raise LaunchError(
            "PostgreSQL cannot run as root, and this machine has no user to run it as. "
            "Create a user named recollect, or set DATABASE_URL."
        )

    @property
    def is_borrowed(self) -> bool:
        return self.uid != os.geteuid()

    def process_options(self) -> dict[str, Any]:
        """Arguments for `subprocess` that run a program as this user."""
        # Our environment holds secrets and perhaps PG* settings; Ctrl-C is for us to handle.
        options = {
            "cwd": "/",
            "env": {"PATH": os.defpath, "LC_ALL": "C"},
            "start_new_session": True,
        }
        if self.is_borrowed:
            return {**options, "user": self.uid, "group": self.gid, "extra_groups": []}
        return options

    def can_reach(self, path: Path) -> bool:
        """Whether this user may enter a folder or run a program."""
        if not self.is_borrowed:
            return os.access(path, os.X_OK)
        return subprocess.run(["test", "-x", path], **self.process_options()).returncode == 0

    def take_over(self, folder: Path) -> None:
        if self.is_borrowed:
            os.chown(folder, self.uid, self.gid, follow_symlinks=False)
