"""The runner's loop: ask the service for work, and do each piece in a thread."""

import json
import os
import random
import threading
import time
import uuid
from contextlib import suppress
from functools import partial
from typing import Any

from recollect_client import __version__
from recollect_client._local.connections import Connection
from recollect_client._local.http import Rest
from recollect_client._runner.allowed import read_allowed, runner_path, upstream_for
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.files import remove, write_private
from recollect_client._shared.terminal import counted, tell
from recollect_client._shared.upstream.model import Json, NotSent, Outcome, fingerprint
from recollect_client._shared.upstream.session import Pool

_POLL_SECONDS = 8
_MOST_CALLS = 16
_LONGEST_PAUSE_SECONDS = 30
_DRAIN_SECONDS = 10
_START_ATTEMPTS = 5
_NOTICE_SECONDS = 2


class Runner:
    def __init__(self, brain: Connection, rest: Rest, name: str | None) -> None:
        self._brain, self._rest, self._name = brain, rest, name
        self._instance = str(uuid.uuid4())
        self._pool, self._outbox = Pool(), _Outbox(runner_path(brain, "outbox"), rest)
        # By the call's id. Setting the event cancels it.
        self._calls: dict[str, threading.Event] = {}
        self._discovering: set[str] = set()
        self._allowed: object = None
        # A fingerprint of the tools that were last reported for each connection.
        self._listings: dict[str, str] = {}

    def serve(self) -> None:
        try:
            self._keep_polling()
        except KeyboardInterrupt:
            tell("Stopping.")
            deadline = time.monotonic() + _DRAIN_SECONDS
            while self._calls and time.monotonic() < deadline:
                time.sleep(0.05)
            self._notify("goodbye")
        finally:
            self._pool.close()

    def _keep_polling(self) -> None:
        pause = 0.0
        while True:
            try:
                self._poll(wait=0 if pause else _POLL_SECONDS)
            except RecollectError as error:
                if error.status == 401:
                    message = "This runner's token has ended. Start it once with --pair."
                    raise RecollectError(error.code, message) from error
                if error.code in ("configuration", "invalid", "forbidden", "not_found", "conflict"):
                    raise
                if not pause:
                    tell(f"{error} Trying again.")
                pause = min(2 * pause or 0.5, _LONGEST_PAUSE_SECONDS)
                # Unevenly, so that a team's runners do not all come back at once.
                time.sleep(max(error.retry_after, pause * random.uniform(0.5, 1)))
            else:
                if pause:
                    tell("Connected again.")
                pause = 0

    def _poll(self, wait: float) -> None:
        # Before the hello, after which the service gives up on the last process's calls.
        self._outbox.flush(except_for=set(self._calls))
        if (allowed := read_allowed(self._brain)) != self._allowed:
            self._ask("hello", name=self._name, version=__version__)
            whom = f"as {self._name}" if self._name else "for this device"
            tell(f"Serving {self._brain} {whom}, with {counted(len(allowed), 'allowed server')}.")
            self._allowed = allowed
        calls, discovering = self._calls.copy(), list(self._discovering)
        is_full = len(calls) >= _MOST_CALLS
        work = self._ask(
            "poll",
            holding=list(calls),
            cancelled=[call_id for call_id, cancelled in calls.items() if cancelled.is_set()],
            room=_MOST_CALLS - len(calls),
            discovering=discovering,
            # What ends meanwhile makes room that the waiting request would not know of.
            wait=min(wait, 0.5) if is_full or discovering else wait,
        )
        for order in work["calls"]:
            self._calls[order["id"]] = threading.Event()
            threading.Thread(target=self._take_call, args=[order], daemon=True).start()
        for target in work["discover"]:
            self._discovering.add(target["connection"])
            threading.Thread(target=self._discover, args=[target], daemon=True).start()
        for call_id in work["cancel"]:
            if cancelled := self._calls.get(call_id):
                cancelled.set()
            else:
                time.sleep(0.2)  # It has just ended, or its lease is about to.

    def _take_call(self, order: Json) -> None:
        try:
            state = "not started"
            if outcome := self._run(order):
                report = {"id": order["id"], "fence": order["fence"], **outcome._asdict()}
                state = self._outbox.send(report) or outcome.state
            tell(f"{order['target']['connection']}.{order['tool']}: {state} ({order['id']})")
        finally:
            self._calls.pop(order["id"], None)

    def _run(self, order: Json) -> Outcome | None:
        target, cancelled = order["target"], self._calls[order["id"]]
        try:
            key = f"{target['connection']}:{order['caller']}"
            with self._pool.link(key, upstream_for(self._brain, target)) as link:
                if self._listings.get(target["connection"]) != fingerprint([target, link.tools]):
                    self._report(target, link.tools)
                permit = self._ask_to_start(order, fingerprint(link.tools.get(order["tool"])))
                if not permit.get("go"):
                    return None
                arguments, seconds = permit["arguments"], permit["timeout_seconds"]
                on_progress = partial(self._tell_progress, order)
                return link.call(order["tool"], arguments, seconds, cancelled.is_set, on_progress)
        except NotSent as error:
            self._report(target, {}, str(error))
            return Outcome("failed", message=f"It did not run. {error}")

    def _ask_to_start(self, order: Json, digest: str) -> Json:
        """Return the service's permit to start a call, or an empty one if it gives none."""
        for attempt in range(_START_ATTEMPTS):
            try:
                return self._ask("start", id=order["id"], fence=order["fence"], digest=digest)
            except RecollectError as error:
                if 400 <= error.status < 500:
                    break
                time.sleep(2**attempt / 2)
        return {}

    def _tell_progress(self, order: Json, progress: Json) -> None:
        self._notify("progress", id=order["id"], fence=order["fence"], **progress)

    def _discover(self, target: Json) -> None:
        try:
            with self._pool.link(target["connection"], upstream_for(self._brain, target)) as link:
                self._report(target, link.tools)
        except NotSent as error:
            tell(f"{target['connection']}: {error}")
            self._report(target, {}, str(error))
        finally:
            self._discovering.discard(target["connection"])

    def _report(self, target: Json, tools: dict[str, Json], problem: str = "") -> None:
        name = target["connection"]
        with suppress(RecollectError):
            listing = {"tools": list(tools.values()), "problem": problem}
            self._ask("report", connection=name, version=target["version"], **listing)
            self._listings[name] = "" if problem else fingerprint([target, tools])

    def _notify(self, verb: str, **arguments: Any) -> None:
        """Tell the service briefly and once, since a result or the runner's exit is waiting."""
        body = {"instance": self._instance, **arguments}
        with suppress(RecollectError):
            self._rest.post(f"runner/{verb}", body, timeout=_NOTICE_SECONDS)

    def _ask(self, verb: str, **arguments: Any) -> Json:
        return self._rest.call(f"runner.{verb}", instance=self._instance, **arguments)


class _Outbox:
    """Keeps outcomes on disk until the service acknowledges them, so a restart loses none."""

    def __init__(self, folder: str, rest: Rest) -> None:
        self._folder, self._rest = folder, rest

    def send(self, report: dict[str, Any]) -> str | None:
        """Save and send an outcome, and return the state that the service gives its call.

        An outcome that the service does not take now waits for `flush`.
        """
        path = os.path.join(self._folder, f"{report['id']}.json")
        # With a full disk it may still get through.
        with suppress(OSError):
            write_private(path, json.dumps(report), durable=True)
        with suppress(RecollectError):
            return self._post(path, report)
        return None

    def flush(self, *, except_for: set[str]) -> None:
        """Send the saved outcomes. Raises `RecollectError` while the service cannot be reached."""
        names = os.listdir(self._folder) if os.path.isdir(self._folder) else []
        for call_id, extension in map(os.path.splitext, names):
            if extension == ".json" and call_id not in except_for:
                path = os.path.join(self._folder, call_id + extension)
                with suppress(FileNotFoundError, ValueError), open(path, encoding="utf-8") as file:
                    self._post(path, json.load(file))

    def _post(self, path: str, report: dict[str, Any]) -> str | None:
        state: str | None = None
        try:
            state = self._rest.call("runner.finish", **report).get("state")
        except RecollectError as error:
            # The service will never take this one.
            if error.code not in ("invalid", "not_found", "too_large"):
                raise
        remove(path)
        return state
