"""Where Recollect keeps its local data."""

import os
import sys


def data_home() -> str:
    """Return the absolute `RECOLLECT_HOME`, or the platform's user data folder. Creates nothing."""
    chosen = os.environ.get("RECOLLECT_HOME") or os.path.join(_platform_data_folder(), "recollect")
    return os.path.abspath(os.path.expanduser(chosen))


def _platform_data_folder() -> str:
    if sys.platform == "win32":
        return os.environ.get("LOCALAPPDATA") or "~/AppData/Local"
    if sys.platform == "darwin":
        return "~/Library/Application Support"
    # The XDG specification says to ignore a relative path.
    xdg_folder = os.environ.get("XDG_DATA_HOME", "")
    return xdg_folder if os.path.isabs(xdg_folder) else "~/.local/share"
