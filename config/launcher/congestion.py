"""Lets a web process whose prompts queue up hold back the worker beside it.

A low priority is not enough: the worker still takes a quarter of two busy cores, and the database
works for it at full priority. The mark is a file, so a worker on another machine keeps its pace.
"""

import time
from contextlib import suppress
from pathlib import Path

from recollect_client._shared.files import data_home

_LASTS_SECONDS = 2.0
_LONGEST_PAUSE_SECONDS = 5.0
_POLL_SECONDS = 0.25


def mark_congested() -> None:
    with suppress(OSError):  # A full disk must not fail the prompt.
        _mark().touch(mode=0o600)


def pause_while_congested() -> None:
    """Wait until prompts no longer queue, but never so long that jobs would stop altogether."""
    deadline = time.monotonic() + _LONGEST_PAUSE_SECONDS
    while is_congested() and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)


def is_congested() -> bool:
    try:
        # The clock may have been set back since.
        return abs(time.time() - _mark().stat().st_mtime) < _LASTS_SECONDS
    except OSError:
        return False


def _mark() -> Path:
    return Path(data_home(), "congested")
