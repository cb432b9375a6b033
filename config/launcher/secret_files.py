"""Settings that may come from a file, which is how container engines hand over secrets."""

import os
from pathlib import Path

from config.launcher.errors import LaunchError

_VARIABLES = (
    "DATABASE_URL",
    "RECOLLECT_SECRET_KEY",
    "RECOLLECT_OWNER_PASSWORD",
    "RECOLLECT_METRICS_TOKEN",
)


def load_secret_files() -> None:
    """Set NAME in the environment from each NAME_FILE, for this process and its children."""
    for name in _VARIABLES:
        if path := os.environ.get(f"{name}_FILE"):
            value = _read(f"{name}_FILE", path)
            if (os.environ.get(name) or value) != value:
                raise LaunchError(f"Both {name} and {name}_FILE are set. Unset one of them.")
            os.environ[name] = value


def _read(variable: str, path: str) -> str:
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
