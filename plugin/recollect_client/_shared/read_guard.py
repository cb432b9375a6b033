"""Decide which files may be read. Users can add to the refusals, but not lift any."""

import os
import stat
from fnmatch import fnmatchcase

from recollect_client._shared.errors import RecollectError
from recollect_client._shared.file_kinds import LARGEST_FILE, TOO_LARGE
from recollect_client._shared.files import client_path, data_home
from recollect_client._shared.redaction.scrubbing import is_credential_path
from recollect_client._shared.text import decode_unicode

ON_NEVER_READ_LIST = "It is on your never-read list."
_OWN_DATA = "It is Recollect's own data."
_VIRTUAL = ("/proc/", "/sys/", "/dev/")
_DATABASES = "/var/lib/recollect/"


class Refused(RecollectError):
    def __init__(self, reason: str) -> None:
        super().__init__("refused", reason)


def refusal_by_name(path: str) -> str:
    """Return why a file of this name is refused, or "". The server applies this too."""
    name = path.replace("\\", "/").strip()
    # Windows drops a trailing dot or space, so `.env.` opens `.env`.
    if is_credential_path(name) or is_credential_path(name.rstrip(". ")):
        return "Its name or folder says that it holds credentials."
    absolute = f"/{os.path.normpath(name).lstrip('/')}/" if name.startswith("/") else ""
    if absolute.startswith(_VIRTUAL):
        return "It is in a virtual filesystem."
    return _OWN_DATA if absolute.startswith(_DATABASES) else ""


class ReadGuard:
    def __init__(self) -> None:
        self._own_data = os.path.join(os.path.realpath(data_home()), "").casefold()
        self._patterns = _own_patterns()

    def refusal(self, path: str) -> str:
        """Return why the file is refused, or "". Both the path and where it leads are judged."""
        for name in dict.fromkeys((os.path.realpath(path), os.path.abspath(path))):
            if self.is_listed(name):
                return ON_NEVER_READ_LIST
            if os.path.join(name, "").casefold().startswith(self._own_data):
                return _OWN_DATA
            if reason := refusal_by_name(name):
                return reason
        return ""

    def is_listed(self, path: str) -> bool:
        return matches_any(path, self._patterns)

    def read(self, path: str) -> bytes:
        """Return the bytes. Raise `Refused`, or `RecollectError` if they cannot be read."""
        resolved = os.path.realpath(path)
        if reason := self.refusal(path):
            raise Refused(reason)
        try:
            with open(resolved, "rb", opener=_open_at_once) as file:
                status = os.fstat(file.fileno())
                if not stat.S_ISREG(status.st_mode):
                    raise RecollectError("file", "It is not a regular file.")
                data = b"" if status.st_size > LARGEST_FILE else file.read(LARGEST_FILE + 1)
        except OSError as error:
            raise RecollectError("file", f"It cannot be read: {error.strerror}.") from None
        if max(status.st_size, len(data)) > LARGEST_FILE:
            raise RecollectError("file", TOO_LARGE)
        return data


def matches_any(path: str, patterns: list[str]) -> bool:
    """Return whether a glob matches whole steps of the path, at any depth."""
    steps = f"/{path}/".replace("\\", "/").casefold()
    globs = (glob.replace("\\", "/").removeprefix("./").removeprefix("**/") for glob in patterns)
    return any(fnmatchcase(steps, f"*/{glob.strip('/').casefold()}/*") for glob in globs)


def _own_patterns() -> list[str]:
    path = client_path("never-read.txt")
    try:
        with open(path, "rb") as file:
            text = decode_unicode(file.read())
    except (FileNotFoundError, NotADirectoryError):
        return []
    if text is None:
        raise RecollectError("configuration", f"{path} is not text. Give it one glob a line.")
    # A letter in an older encoding must still keep its files from being read.
    lines = (line.strip() for line in text.replace("\ufffd", "*").split("\n"))
    return [os.path.expanduser(line) for line in lines if line and not line.startswith("#")]


def _open_at_once(path: str, flags: int) -> int:
    """Open without waiting on a pipe, or following a link made since the path was judged."""
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOFOLLOW", 0))
