"""Failures that the operator can mend, and how commands report them."""

import functools
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec

_Parameters = ParamSpec("_Parameters")


class LaunchError(Exception):
    """A failure whose message is one line: the cause and the remedy."""


def reports_errors(command: Callable[_Parameters, int]) -> Callable[_Parameters, int]:
    """Turn a command's mendable failure into one line on stderr and exit status 1."""

    @functools.wraps(command)
    def run(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> int:
        try:
            return command(*args, **kwargs)
        except LaunchError as error:
            message = str(error)
        except OSError as error:
            path = error.filename or "the data folder"
            message = (
                f"Cannot use {path}: {error.strerror or error}. "
                "Check its owner, its permissions and the free space on its disk."
            )
        with suppress(OSError):  # The terminal may be gone.
            print(f"recollect: {message}", file=sys.stderr)
        return 1

    return run


def first_line(error: Exception) -> str:
    """Return the first line of an error's message. PostgreSQL goes on to quote rows."""
    return " ".join(str(error).partition("\n")[0].split())
