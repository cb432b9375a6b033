"""Runs an extraction library in a process of its own, which is ended at a time or memory cap."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress

import psutil

SECONDS = 60
MEMORY_BYTES = 1024 * 1024 * 1024
_POLL_SECONDS = 0.02
# So that the cap on one process also bounds their sum.
_running = threading.BoundedSemaphore(2)


class Failed(Exception):
    pass


class Exceeded(Exception):
    pass


class TimedOut(Exceeded):
    pass


def convert(data: bytes, reader: str) -> tuple[list[tuple[str, int | None]], list[str]]:
    """Return each page's Markdown, with its number where the format has pages, and warnings."""
    with _running, tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as answer:
        given.write(data)
        given.seek(0)
        process = psutil.Popen(
            [sys.executable, "-P", "-m", "memory.documents.conversion", reader, str(SECONDS)],
            stdin=given,
            stdout=answer,
            stderr=subprocess.DEVNULL,
            # It parses strangers' files, so it gets none of the server's secrets.
            env={name: os.environ[name] for name in ("PYTHONPATH", "TMPDIR") if name in os.environ},
        )
        try:
            if _watch(process) != 0:
                raise Failed
        finally:
            with suppress(psutil.NoSuchProcess):
                process.kill()
            process.wait()
        answer.seek(0)
        pages, warnings = json.load(answer)
        return [(text, number) for text, number in pages], warnings


def _watch(process: psutil.Popen) -> int:
    deadline = time.monotonic() + SECONDS
    while (status := process.poll()) is None:
        if time.monotonic() > deadline:
            raise TimedOut(f"{SECONDS} seconds")
        with suppress(psutil.Error):
            if process.memory_info().rss > MEMORY_BYTES:
                raise Exceeded(f"{MEMORY_BYTES >> 20} MiB of memory")
        time.sleep(_POLL_SECONDS)
    return int(status)
