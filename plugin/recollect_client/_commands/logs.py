"""`recollect logs`: this data folder's server log and the client's failures, in order of time."""

import json
import os
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count, islice
from typing import Any

from recollect_client._shared.files import client_path, data_home
from recollect_client._shared.terminal import LEVELS, SERVER_LOG, format_log_entry, show, tell

Entry = dict[str, Any]
_FOLLOW_SECONDS = 0.25


def run(options: Namespace) -> None:
    def is_wanted(entry: Entry) -> bool:
        is_severe = _severity(entry["level"]) >= _severity(options.level)
        return is_severe and options.request in (None, entry.get("request_id"))

    def write(entries: list[Entry]) -> None:
        for entry in entries:
            show(json.dumps(entry) if options.json else format_log_entry(entry))

    logs = [
        _RotatedLog(os.path.join(data_home(), *SERVER_LOG), _server_entry),
        _RotatedLog(client_path("client.log"), _client_entry),
    ]
    latest: list[Entry] = []
    for log in logs:
        latest += reversed(list(islice(filter(is_wanted, log.backwards()), options.lines)))
    write(sorted(latest, key=_timestamp)[-options.lines :])
    if not latest and not options.follow:
        is_filtered = options.request or options.level != LEVELS[0]
        tell(f"The logs in {data_home()} have no {'such ' if is_filtered else ''}entries.")
    while options.follow:
        time.sleep(_FOLLOW_SECONDS)
        entries = (entry for log in logs for entry in log.new_entries())
        write(sorted(filter(is_wanted, entries), key=_timestamp))


class _RotatedLog:
    """A file and its predecessors, `.1` being the latest. None is held open, for Windows."""

    def __init__(self, path: str, parse: Callable[[str], Entry]) -> None:
        self._path, self._parse = path, parse
        self._inode: int | None = None
        self._offset = 0

    def backwards(self) -> Iterator[Entry]:
        yield from self._entries(self._new_lines(self._path)[::-1])
        for number in count(1):
            try:
                with open(f"{self._path}.{number}", "rb") as file:
                    lines = file.readlines()
            except FileNotFoundError:
                return
            yield from self._entries(lines[::-1])

    def new_entries(self) -> Iterator[Entry]:
        with suppress(FileNotFoundError):
            if os.stat(f"{self._path}.1").st_ino == self._inode:
                yield from self._entries(self._new_lines(f"{self._path}.1"))
        yield from self._entries(self._new_lines(self._path))

    def _new_lines(self, path: str) -> list[bytes]:
        """Return the whole lines that were added since the last call."""
        try:
            with open(path, "rb") as file:
                status = os.fstat(file.fileno())
                if status.st_ino != self._inode or status.st_size < self._offset:
                    self._inode, self._offset = status.st_ino, 0
                file.seek(self._offset)
                lines = [line for line in file if line.endswith(b"\n")]
        except FileNotFoundError:
            return []
        self._offset += sum(map(len, lines))
        return lines

    def _entries(self, lines: list[bytes]) -> Iterator[Entry]:
        for line in lines:
            try:
                entry = self._parse(line.decode("utf-8-sig", "replace").strip())
                _timestamp(entry)
            except (ValueError, LookupError, TypeError):
                continue  # A crash or a full disk cut it short.
            yield entry


def _server_entry(line: str) -> Entry:
    entry = json.loads(line)
    return {**entry, "level": str(entry["level"]), "message": entry["message"]}


def _client_entry(line: str) -> Entry:
    stamp, _, message = line.partition(" ")
    moment = datetime.strptime(stamp, "%Y-%m-%dT%H:%M:%S%z").astimezone(UTC)
    written = moment.isoformat(timespec="milliseconds")
    return {"time": written, "level": "error", "message": message, "process": "client"}


def _timestamp(entry: Entry) -> float:
    return datetime.fromisoformat(entry["time"]).timestamp()


def _severity(level: str) -> int:
    return LEVELS.index(level) if level in LEVELS else len(LEVELS)  # Such as `critical`.
