"""Outcomes on disk until the service has acknowledged them, so that a restart loses none."""

import json
import os
from contextlib import suppress
from typing import Any

from recollect_client._errors import RecollectError
from recollect_client._files import remove, write_private
from recollect_client._rest import Rest


class Outbox:
    def __init__(self, folder: str, rest: Rest) -> None:
        self._folder, self._rest = folder, rest

    def send(self, report: dict[str, Any]) -> None:
        """One that the service does not take now waits for `flush`."""
        path = os.path.join(self._folder, f"{report['id']}.json")
        # With a full disk it may still get through.
        with suppress(OSError):
            write_private(path, json.dumps(report), durable=True)
        with suppress(RecollectError):
            self._post(path, report)

    def flush(self, *, except_for: set[str]) -> None:
        """Raises `RecollectError` while the service cannot be reached."""
        names = os.listdir(self._folder) if os.path.isdir(self._folder) else []
        for call_id, extension in map(os.path.splitext, names):
            if extension == ".json" and call_id not in except_for:
                path = os.path.join(self._folder, call_id + extension)
                with suppress(FileNotFoundError, ValueError), open(path, encoding="utf-8") as file:
                    self._post(path, json.load(file))

    def _post(self, path: str, report: dict[str, Any]) -> None:
        try:
            self._rest.call("runner.finish", **report)
        except RecollectError as error:
            # The service will never take this one.
            if error.code not in ("invalid", "not_found", "too_large"):
                raise
        remove(path)
